/* SPDX-License-Identifier: MIT */
/*
 * The locks on what a whole process shares. A fork waits for them, so a child finds each one free
 * and its data whole. While holding one, do not raise, allocate from an arena or poll the watch.
 */
#ifndef BZ_BASE_LOCK_H
#define BZ_BASE_LOCK_H

/* A thread that needs several takes them in this order. */
enum bz_lock {
	BZ_LOCK_WEIGHTS, /* It is held while released weights are unpacked. */
	BZ_LOCK_LISTS,	 /* It is held briefly, for any list or count of shared objects. */
	BZ_LOCK_COUNT
};

void bz_lock(enum bz_lock lock);
void bz_unlock(enum bz_lock lock);

#endif
