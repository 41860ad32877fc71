/* SPDX-License-Identifier: MIT */
/* The cost model, which weighs computing a value again against keeping it in memory. */
#ifndef BZ_FUSION_COST_H
#define BZ_FUSION_COST_H

#include "compiler/target/target.h"

/*
 * This estimates one element of a value, with all the elementwise work and index maps behind it
 * fused.
 */
struct bz_estimate {
	double operations;
	double bytes;		       /* read from memory */
	bool constant;		       /* It depends on no input. */
	bool quantised;		       /* It is constant, and made of 8-bit weights. */
	bool reduces_weights;	       /* It could be computed once, on loading. */
	bool reads_stored;	       /* It reads an input that a store changes. */
	const struct bz_value *source; /* the largest that it would read, through reductions too */
	size_t matmul;	  /* The last matmul that it could be the epilogue of, from 1, or 0. */
	bool reads_bytes; /* It follows a requantisation, which is the cheaper value to store. */
};

/* Whether @node rounds floats to 8-bit integers. */
bool bz_quantises(const struct bz_node *node);

/* By value. */
struct bz_estimate *bz_estimate_values(struct bz_graph *graph);

/* How a value would be computed if every group that reads it took it in. */
struct bz_demand {
	double evaluations; /* of elements, over all groups */
	size_t groups;
	bool packed;	   /* It is packed as a matmul's B, which is read once. */
	bool needs_launch; /* Storing it takes a kernel, since none of the groups can. */
};

bool bz_recomputing_pays(const struct bz_cost_model *costs, struct bz_exprs *exprs,
			 const struct bz_value *value, const struct bz_estimate *estimate,
			 const struct bz_demand *demand);

#endif
