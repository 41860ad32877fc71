/* SPDX-License-Identifier: MIT */
/* Computing a value again against keeping it in memory. The unit is one simple operation. */
#ifndef BZ_FUSION_COST_H
#define BZ_FUSION_COST_H

#include "compiler/target/target.h"

/* Of one element of a value, if all the elementwise work and index maps behind it were fused. */
struct bz_estimate {
	double operations;
	double bytes;		       /* read from memory */
	bool constant;		       /* depends on no input */
	bool quantised;		       /* and is made of weights that are bytes */
	bool reduces_weights;	       /* and so could be computed once, on loading */
	bool reads_stored;	       /* an input that a store changes */
	const struct bz_value *source; /* the largest that it would read, through reductions too */
};

/* By value. */
struct bz_estimate *bz_estimate_values(struct bz_graph *graph);

/* How a value would be computed if every group that reads it took it in. */
struct bz_demand {
	double evaluations; /* of elements, over all groups */
	size_t groups;
	bool packed;	   /* as the right operand of a matrix product, which is read once */
	bool needs_launch; /* to be kept in memory, since none of the groups can store it */
};

bool bz_recomputing_pays(const struct bz_cost_model *costs, struct bz_exprs *exprs,
			 const struct bz_value *value, const struct bz_estimate *estimate,
			 const struct bz_demand *demand);

#endif
