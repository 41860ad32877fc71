/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Who runs next on a GPU. This is plain C that reads no clock and allocates nothing, so that a
 * simulation can run the very same code. The caller serialises all calls.
 */
#ifndef BRAZE_POLICY_H
#define BRAZE_POLICY_H

#include <linux/types.h>
#ifndef __KERNEL__
#include <stdbool.h>
#include <stddef.h>
#endif

/* Priority classes, lowest first. */
#define BRAZE_CLASSES 3

/* The most engine time that a tenant can catch up on after a pause. */
#define BRAZE_CREDIT_NS 20000000ULL

/* Time on other GPUs delays a slice by at most this many times its length, so none starves. */
#define BRAZE_FOREIGN_RATIO 8

/**
 * struct braze_share - A tenant's account, over all GPUs.
 * @weight: Positive. It may change at any time.
 * @service: Engine time so far, divided by the weight, per class.
 */
struct braze_share {
	__u32 weight;
	__u64 service[BRAZE_CLASSES];
};

/**
 * struct braze_claim - One contender's wish for a slice. Those of a lane take turns.
 * @lane: Where it waits, or NULL.
 * @next: In the lane's ring.
 * @previous: Likewise.
 */
struct braze_claim {
	struct braze_lane *lane;
	struct braze_claim *next;
	struct braze_claim *previous;
};

/**
 * struct braze_lane - One tenant, in one class, on one GPU. It starts zeroed, but for two fields.
 * @share: Set by the caller.
 * @class: Set by the caller.
 * @slow: The tenant's last pause was too long to wait for.
 * @rank: The distance to its nearest missing child in the heap; zero outside the heap.
 * @parent: In the heap.
 * @left: Likewise.
 * @right: Likewise.
 * @claims: The one whose turn is next, or NULL.
 * @vtime: The heap's key: weighted engine time.
 * @seen: The share's service at the last charge.
 * @unbilled_ns: Engine time that is not in @vtime yet.
 * @last_ns: The length of its last slice.
 * @paused_at: When that ended.
 */
struct braze_lane {
	struct braze_share *share;
	unsigned int class;
	bool slow;
	unsigned int rank;
	struct braze_lane *parent;
	struct braze_lane *left;
	struct braze_lane *right;
	struct braze_claim *claims;
	__u64 vtime;
	__u64 seen;
	__u64 unbilled_ns;
	__u64 last_ns;
	__u64 paused_at;
};

/**
 * struct braze_class - The lanes of one priority on one GPU.
 * @heap: A leftist heap of them, least virtual time first.
 * @claims: In all of them.
 * @floor: The latest virtual time that was served.
 */
struct braze_class {
	struct braze_lane *heap;
	unsigned long claims;
	__u64 floor;
};

/**
 * struct braze_runqueue - All that waits for one GPU. It starts zeroed.
 * @hold_ns: How long the GPU may idle for a tenant's next claim. It may change at any time.
 * @classes: By priority.
 * @running: The lane that was picked and is not yet charged.
 * @held: The lane that the GPU idles for.
 * @since: When the slice or the hold began.
 */
struct braze_runqueue {
	__u64 hold_ns;
	struct braze_class classes[BRAZE_CLASSES];
	struct braze_lane *running;
	struct braze_lane *held;
	__u64 since;
};

void braze_policy_add(struct braze_runqueue *rq, struct braze_lane *lane, struct braze_claim *claim,
		      __u64 now);
void braze_policy_withdraw(struct braze_runqueue *rq, struct braze_claim *claim);
struct braze_claim *braze_policy_pick(struct braze_runqueue *rq, __u64 now, __u64 *retry_at);
__u64 braze_policy_charge(struct braze_runqueue *rq, __u64 now);
void braze_policy_bill(struct braze_runqueue *rq, struct braze_lane *lane, __u64 ns);
void braze_policy_remove(struct braze_runqueue *rq, struct braze_lane *lane);

#endif
