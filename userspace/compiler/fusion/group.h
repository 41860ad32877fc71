/* SPDX-License-Identifier: MIT */
/* A group: the nodes that become one kernel, each at the elements where the kernel needs it. */
#ifndef BZ_FUSION_GROUP_H
#define BZ_FUSION_GROUP_H

#include "compiler/fusion/access.h"

enum bz_group_kind {
	BZ_GROUP_LOOP,	    /* elementwise work and index maps */
	BZ_GROUP_ROW,	    /* those, around reductions */
	BZ_GROUP_OUTPUT,    /* a contraction and its epilogue */
	BZ_GROUP_ATTENTION, /* only as reported, of a chain of groups */
	BZ_GROUP_SERIAL,    /* a scan, sort or scatter, and the work on its operands */
};

/* Where in the kernel a member is computed. */
enum bz_kernel_part {
	BZ_IN_BODY,
	BZ_IN_A, /* It is part of a matmul's A, and read in the innermost loop. */
	BZ_IN_B, /* It is part of B, and computed while that is packed. */
};

struct bz_read {
	struct bz_value *value; /* NULL if the operand is not needed at this access */
	struct bz_access access;
	const struct bz_condition *applies; /* where the reader takes this operand */
	enum bz_kernel_part part;
	struct bz_member *reader;
	struct bz_member *source; /* NULL for a read from memory */
	struct bz_axis *position; /* that an index operand drives */
};

/* One node at one access. A node read at several accesses is a member several times. */
struct bz_member {
	size_t number; /* in the group's list */
	struct bz_group *group;
	struct bz_node *node;
	struct bz_access access;
	struct bz_read *reads; /* one per operand */
	struct bz_loop
		*loop; /* that a reduction or contraction folds away, or a scatter's updates take */
	const struct bz_member *reader; /* the first, or NULL for one that is only stored */
	bool stored;
};

/* The two reductions of a softmax. */
struct bz_softmax {
	const struct bz_member *row_max, *row_sum;
};

struct bz_group {
	size_t number; /* in order of creation: a higher one runs earlier */
	enum bz_group_kind kind;
	enum bz_placement placement; /* of the members that have one */
	bool in_place;		     /* it stores over memory that it may read */
	bool runs_once;		     /* when the model is loaded */
	bool by_winograd;	     /* Its schedule takes 16 multiplications for every 36. */
	struct bz_space space;
	BZ_VEC(struct bz_member *) members; /* readers before what they read; the root first */
	const struct bz_node *matmul;	    /* Only an output group has one. */
	size_t last_matmul;		    /* This is the `matmul` of the root's estimate. */
	struct bz_axis *columns;	    /* This is the matmul's N axis. */
	struct bz_loop
		*weight_loops[3]; /* These walk a block contraction's fields, scales and zeros. */

	/* In attention, three groups are one kernel, which goes by the last. */
	struct bz_group *feeder;       /* This is the group before, or NULL. */
	bool feeds;		       /* There is a group after this one. */
	const struct bz_expr *segment; /* In the last, this many rows share K and V. */
	struct bz_softmax softmax;     /* The middle one may be a softmax. */

	struct bz_access destination; /* of a scatter's updates */
};

#define bz_each_memory_read(read, member)                                        \
	for (const struct bz_read *read = (member)->reads;                       \
	     (read) < (member)->reads + (member)->node->operand_count; (read)++) \
		if (!(read)->value || (read)->source) {                          \
		} else

static inline struct bz_node *bz_group_root(const struct bz_group *group)
{
	return group->members.items[0]->node;
}

/* Returns the member that is an output group's matmul. */
const struct bz_member *bz_group_matmul(const struct bz_group *group);

/* What an access depends on. */
struct bz_dependence {
	bz_axes axes;
	bool irregular; /* on data or on a condition, or through a window */
};

struct bz_dependence bz_access_dependence(const struct bz_access *access);

/* A group that computes and stores all of @root. */
struct bz_group *bz_group_new(struct bz_graph *graph, size_t number, struct bz_node *root);

/* Adds @node at @access, which the rules have accepted. Its reads are from memory so far. */
struct bz_member *bz_group_add(struct bz_group *group, struct bz_node *node,
			       const struct bz_access *access, enum bz_kernel_part part);

/* The loop whose iterations are exactly those of @axes, or NULL. */
struct bz_loop *bz_group_loop_of(struct bz_group *group, bz_axes axes);

/* Whether @access reaches each element of its value exactly once, in a loop that can store it. */
bool bz_group_covers(struct bz_group *group, const struct bz_access *access);

/* The axis that @index is, if it is nothing more. */
struct bz_axis *bz_index_axis(const struct bz_expr *index);

const char *bz_group_kind_name(enum bz_group_kind kind);

/* After its operations in order, as in "mul_add_cast", and shortened when long. */
const char *bz_group_name(const struct bz_group *group);

#endif
