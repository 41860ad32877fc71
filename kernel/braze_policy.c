// SPDX-License-Identifier: GPL-2.0-only
/*
 * Weighted fair queueing on measured engine time, under strict priorities.
 *
 * A slice's length is known only afterwards, so the lane with the least virtual time runs and is
 * charged when it stops. Lanes belong to tenants, so more clients or queues win no more.
 *
 * A client that waits for each job has nothing queued at the very moment when the next slice is
 * given away, and would get every other one whatever its weight. Its lane therefore keeps its
 * place in the heap for a moment, and if that place is the first the GPU idles for it. A lane that
 * came late last time is not waited for, and idling for longer than its slice took is charged.
 */
#include "braze_policy.h"

static unsigned int rank_of(const struct braze_lane *lane)
{
	return lane ? lane->rank : 0;
}

/* Puts the shallower child on the right. Returns whether the rank changed. */
static bool rebalance(struct braze_lane *lane)
{
	struct braze_lane *left = lane->left;
	unsigned int rank = lane->rank;

	if (rank_of(left) < rank_of(lane->right)) {
		lane->left = lane->right;
		lane->right = left;
	}
	lane->rank = rank_of(lane->right) + 1;
	return lane->rank != rank;
}

/* Walks only the right spines, which are O(log n) long. On a tie @a stays first. */
static struct braze_lane *merge(struct braze_lane *a, struct braze_lane *b)
{
	struct braze_lane *root, **link = &root, *last = NULL;

	while (a && b) {
		struct braze_lane **least = b->vtime < a->vtime ? &b : &a;

		*link = *least;
		(*link)->parent = last;
		last = *link;
		link = &last->right;
		*least = last->right;
	}
	*link = a ? a : b;
	if (*link)
		(*link)->parent = last;
	for (; last; last = last->parent)
		rebalance(last);
	return root;
}

static void heap_insert(struct braze_class *class, struct braze_lane *lane)
{
	lane->left = NULL;
	lane->right = NULL;
	lane->rank = 1;
	class->heap = merge(class->heap, lane);
}

static void heap_remove(struct braze_class *class, struct braze_lane *lane)
{
	struct braze_lane *parent = lane->parent, *children = merge(lane->left, lane->right);

	if (children)
		children->parent = parent;
	if (!parent)
		class->heap = children;
	else if (parent->left == lane)
		parent->left = children;
	else
		parent->right = children;
	while (parent && rebalance(parent))
		parent = parent->parent;
	lane->rank = 0;
}

static void end_hold(struct braze_runqueue *rq, __u64 now)
{
	struct braze_lane *lane = rq->held;

	if (lane && now - rq->since > lane->last_ns)
		lane->unbilled_ns += now - rq->since - lane->last_ns;
	rq->held = NULL;
}

/* A lane that comes back keeps a bounded part of what it missed. A new one has missed nothing. */
static void rejoin(struct braze_class *class, struct braze_lane *lane)
{
	__u64 credit = lane->paused_at ? BRAZE_CREDIT_NS / lane->share->weight : 0;

	if (lane->vtime + credit < class->floor)
		lane->vtime = class->floor - credit;
	heap_insert(class, lane);
}

/* Queues @claim, which waits nowhere yet, behind the others of @lane. */
void braze_policy_add(struct braze_runqueue *rq, struct braze_lane *lane, struct braze_claim *claim,
		      __u64 now)
{
	struct braze_class *class = &rq->classes[lane->class];

	claim->lane = lane;
	class->claims++;
	if (lane->claims) {
		claim->next = lane->claims;
		claim->previous = lane->claims->previous;
		claim->previous->next = claim;
		claim->next->previous = claim;
		return;
	}

	claim->next = claim;
	claim->previous = claim;
	lane->claims = claim;
	lane->slow = lane != rq->running && lane->paused_at && now - lane->paused_at > rq->hold_ns;
	if (lane != rq->running && !lane->rank)
		rejoin(class, lane);
}

/* Takes back a @claim that waits. An empty lane leaves the heap when it reaches the top. */
void braze_policy_withdraw(struct braze_runqueue *rq, struct braze_claim *claim)
{
	struct braze_lane *lane = claim->lane;

	claim->previous->next = claim->next;
	claim->next->previous = claim->previous;
	if (lane->claims == claim)
		lane->claims = claim->next == claim ? NULL : claim->next;
	rq->classes[lane->class].claims--;
	claim->lane = NULL;
}

static struct braze_class *highest_class(struct braze_runqueue *rq)
{
	for (int i = BRAZE_CLASSES - 1; i >= 0; i--)
		if (rq->classes[i].claims)
			return &rq->classes[i];
	return NULL;
}

/**
 * braze_policy_pick() - Give away the next slice of an idle GPU.
 * @rq: The GPU's.
 * @now: The time.
 * @retry_at: Set to when to ask again even if nothing is added, or to zero.
 *
 * Return: The claim, which no longer waits, or NULL to idle.
 */
struct braze_claim *braze_policy_pick(struct braze_runqueue *rq, __u64 now, __u64 *retry_at)
{
	struct braze_class *class = highest_class(rq);
	struct braze_claim *claim;
	struct braze_lane *lane;

	*retry_at = 0;
	if (!class) {
		end_hold(rq, now);
		return NULL;
	}

	for (lane = class->heap; !lane->claims; lane = class->heap) {
		if (!lane->slow && now - lane->paused_at < rq->hold_ns)
			break;
		heap_remove(class, lane);
	}
	if (lane->claims || lane != rq->held) {
		end_hold(rq, now);
		rq->since = now;
	}
	if (!lane->claims) {
		rq->held = lane;
		*retry_at = lane->paused_at + rq->hold_ns;
		return NULL;
	}

	if (class->floor < lane->vtime)
		class->floor = lane->vtime;
	heap_remove(class, lane);
	rq->running = lane;
	claim = lane->claims;
	braze_policy_withdraw(rq, claim);
	return claim;
}

/* The lane is not in the heap. */
static void add_service(struct braze_lane *lane, __u64 ns)
{
	__u64 *service = &lane->share->service[lane->class];
	__u64 own, foreign = *service - lane->seen;

	lane->unbilled_ns += ns;
	own = lane->unbilled_ns / lane->share->weight;
	lane->unbilled_ns %= lane->share->weight;

	if (foreign > own * BRAZE_FOREIGN_RATIO)
		foreign = own * BRAZE_FOREIGN_RATIO;
	lane->vtime += own + foreign;
	*service += own;
	lane->seen = *service;
}

/* Ends the slice that was picked last, and returns its length. */
__u64 braze_policy_charge(struct braze_runqueue *rq, __u64 now)
{
	struct braze_lane *lane = rq->running;

	lane->last_ns = now - rq->since;
	lane->paused_at = now;
	add_service(lane, lane->last_ns);
	rq->running = NULL;
	heap_insert(&rq->classes[lane->class], lane);
	return lane->last_ns;
}

/* Charges @lane for @ns in which it used the GPU out of turn. */
void braze_policy_bill(struct braze_runqueue *rq, struct braze_lane *lane, __u64 ns)
{
	struct braze_class *class = &rq->classes[lane->class];
	bool in_heap = lane->rank;

	if (in_heap)
		heap_remove(class, lane);
	add_service(lane, ns);
	if (in_heap)
		heap_insert(class, lane);
}

/* Lets go of a @lane that neither runs nor has claims, so that it can be freed. */
void braze_policy_remove(struct braze_runqueue *rq, struct braze_lane *lane)
{
	if (rq->held == lane)
		rq->held = NULL;
	if (lane->rank)
		heap_remove(&rq->classes[lane->class], lane);
}
