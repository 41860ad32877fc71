/* SPDX-License-Identifier: MIT */
/* Idle objects that wait to be used again. It takes no lock, so a fork can leave none held. */
#ifndef BZ_BASE_FREE_LIST_H
#define BZ_BASE_FREE_LIST_H

#include <stdatomic.h>

#include "base/util.h"

#define BZ_FREE_LIST_SLOTS 64

/* A zeroed one is empty. One thread that takes and puts in turn always gets the same object. */
struct bz_free_list {
	_Atomic(void *) slots[BZ_FREE_LIST_SLOTS];
};

/* Returns NULL if the list is empty. */
void *bz_free_list_take(struct bz_free_list *list);

/* Returns false if the list is full, and then the caller still owns @object. */
bool bz_free_list_put(struct bz_free_list *list, void *object);

/* Empties the list into @objects, which has BZ_FREE_LIST_SLOTS places, and returns their number. */
size_t bz_free_list_take_all(struct bz_free_list *list, void **objects);

#endif
