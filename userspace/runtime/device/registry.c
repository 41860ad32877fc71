// SPDX-License-Identifier: MIT
#include "runtime/device/registry.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/lock.h"
#include "runtime/device/in_process.h"
#include "runtime/device/node/device.h"

struct entry {
	struct bz_device *device;
	size_t users;
	bool is_shared;
	LIST_ENTRY(entry) link;
};

/* BZ_LOCK_LISTS covers the list, and the counts and flags of its entries. */
static LIST_HEAD(, entry) entries;

static bool is_same(const struct bz_device_id *a, const struct bz_device_id *b)
{
	if (a->node && b->node)
		return !strcmp(a->node, b->node) && a->priority == b->priority;
	return !a->node && !b->node && a->gpu == b->gpu;
}

/* The caller holds the lock. */
static struct entry *share(const struct bz_device_id *id)
{
	for (struct entry *entry = LIST_FIRST(&entries); entry; entry = LIST_NEXT(entry, link)) {
		if (entry->is_shared && is_same(&entry->device->id, id)) {
			entry->users++;
			return entry;
		}
	}
	return NULL;
}

static void release(void *object)
{
	struct entry *entry = object;
	bool is_last;

	bz_lock(BZ_LOCK_LISTS);
	is_last = !--entry->users;
	if (is_last)
		LIST_REMOVE(entry, link);
	bz_unlock(BZ_LOCK_LISTS);
	if (is_last) {
		entry->device->close(entry->device);
		free(entry);
	}
}

static struct entry *find_usable(const struct bz_device_id *id)
{
	struct entry *entry;

	bz_lock(BZ_LOCK_LISTS);
	entry = share(id);
	bz_unlock(BZ_LOCK_LISTS);
	if (!entry || entry->device->is_usable(entry->device))
		return entry;
	bz_lock(BZ_LOCK_LISTS);
	entry->is_shared = false;
	bz_unlock(BZ_LOCK_LISTS);
	release(entry);
	return NULL;
}

/* Opening may take long, so it holds no lock, and another thread may be first. */
static struct entry *open_new(struct bz_device_id id, bool isolated)
{
	struct entry *entry, *rival;
	struct bz_device *device;

	bz_raise_if((id.node ? bz_node_device_open : bz_in_process_device_open)(id, &device));
	entry = malloc(sizeof(*entry));
	if (!entry) {
		device->close(device);
		bz_raise_error(bz_error_no_memory());
	}
	bz_lock(BZ_LOCK_LISTS);
	rival = isolated ? NULL : share(&id);
	*entry = (struct entry){ device, 1, .is_shared = !isolated && !rival };
	LIST_INSERT_HEAD(&entries, entry, link);
	bz_unlock(BZ_LOCK_LISTS);
	if (!rival)
		return entry;
	release(entry);
	return rival;
}

struct bz_device *bz_device_open(struct bz_arena *arena, struct bz_device_id id, bool isolated)
{
	struct entry *entry = (isolated ? NULL : find_usable(&id)) ?: open_new(id, isolated);

	bz_arena_defer(arena, release, entry);
	return entry->device;
}
