// SPDX-License-Identifier: MIT
#include "base/free_list.h"

/* Reading first spares an empty slot the cost of an atomic write. */
static void *take_slot(_Atomic(void *) *slot)
{
	return atomic_load_explicit(slot, memory_order_relaxed) ? atomic_exchange(slot, NULL) :
								  NULL;
}

void *bz_free_list_take(struct bz_free_list *list)
{
	void *object = NULL;

	for (size_t i = 0; i < BZ_FREE_LIST_SLOTS && !object; i++)
		object = take_slot(&list->slots[i]);
	return object;
}

bool bz_free_list_put(struct bz_free_list *list, void *object)
{
	for (size_t i = 0; i < BZ_FREE_LIST_SLOTS; i++)
		if (atomic_compare_exchange_strong(&list->slots[i], &(void *){ NULL }, object))
			return true;
	return false;
}

size_t bz_free_list_take_all(struct bz_free_list *list, void **objects)
{
	size_t count = 0;

	for (size_t i = 0; i < BZ_FREE_LIST_SLOTS; i++) {
		void *object = take_slot(&list->slots[i]);

		if (object)
			objects[count++] = object;
	}
	return count;
}
