/* SPDX-License-Identifier: MIT */
/*
 * Building a model by calls. Only libbraze has these.
 *
 * A graph remembers its first error: from then on every call returns NULL, and
 * braze_graph_compile() returns the error. So only that one result needs checking. One thread uses
 * a graph at a time. Arguments are copied. A negative axis counts from the end.
 */
#ifndef BRAZE_GRAPH_H
#define BRAZE_GRAPH_H

#include <stdbool.h>
#include <stdint.h>

#include <braze/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct braze_graph;
struct braze_model;
struct braze_options;
struct braze_value; /* belongs to its graph */

/** The size of an axis: `size`, unless it has a `name`, which stands for a size set by each run. */
struct braze_dim {
	int64_t size; /**< In what braze hands out, -1 where there is a name. */
	const char *name;
};

/** NULL if memory ran out, which the other calls take as a graph with that error. */
struct braze_graph *braze_graph_new(void);

/** Only for a graph that is not going to be compiled. Accepts NULL. */
void braze_graph_free(struct braze_graph *graph);

/** Consumes @graph, whether it succeeds or not. */
struct braze_error *braze_graph_compile(struct braze_graph *graph,
					const struct braze_options *options,
					struct braze_model **model);

struct braze_value *braze_graph_input(struct braze_graph *graph, const char *name,
				      enum braze_dtype dtype, int rank,
				      const struct braze_dim *dims);
void braze_graph_output(struct braze_graph *graph, const char *name, struct braze_value *x);

struct braze_value *braze_graph_constant(struct braze_graph *graph, enum braze_dtype dtype,
					 int rank, const int64_t *shape, const void *data);
struct braze_value *braze_graph_scalar(struct braze_graph *graph, enum braze_dtype dtype,
				       double value);

/** @op is an elementwise primitive, such as "exp" or "add". Operands broadcast as in NumPy. */
struct braze_value *braze_graph_unary(struct braze_graph *graph, const char *op,
				      struct braze_value *x);
struct braze_value *braze_graph_binary(struct braze_graph *graph, const char *op,
				       struct braze_value *x, struct braze_value *y);
struct braze_value *braze_graph_select(struct braze_graph *graph, struct braze_value *condition,
				       struct braze_value *x, struct braze_value *y);
struct braze_value *braze_graph_cast(struct braze_graph *graph, struct braze_value *x,
				     enum braze_dtype dtype);

/** One of @dims may be an unnamed -1: whatever is left. */
struct braze_value *braze_graph_reshape(struct braze_graph *graph, struct braze_value *x, int rank,
					const struct braze_dim *dims);

/** Axis i of the result is axis @axes[i] of @x. */
struct braze_value *braze_graph_transpose(struct braze_graph *graph, struct braze_value *x,
					  int rank, const int *axes);

/** @count positions of @axis, from @start. */
struct braze_value *braze_graph_slice(struct braze_graph *graph, struct braze_value *x, int axis,
				      int64_t start, int64_t count);
struct braze_value *braze_graph_concat(struct braze_graph *graph, struct braze_value *const *parts,
				       int count, int axis);

/** As NumPy's take(). An index out of range fails the run. */
struct braze_value *braze_graph_take(struct braze_graph *graph, struct braze_value *x,
				     struct braze_value *indices, int axis);

/** @combiner is "add", "mul", "min" or "max". With @keep, the axis stays, with size 1. */
struct braze_value *braze_graph_reduce(struct braze_graph *graph, const char *combiner,
				       struct braze_value *x, int axis, bool keep);

/** As NumPy's matmul(). */
struct braze_value *braze_graph_matmul(struct braze_graph *graph, struct braze_value *x,
				       struct braze_value *y);

/**
 * Overwrites @target with @source, which broadcasts to it, and returns @target. Reshapes,
 * transposes and slices are views: a write to one shows in all that share its memory, from this
 * call on. A run changes an input that is written to in place. The unary "copy" gives a value
 * memory of its own.
 */
struct braze_value *braze_graph_write(struct braze_graph *graph, struct braze_value *target,
				      struct braze_value *source);

/** Returns @x, and counts its shapes under @name: see braze_model_explain(). */
struct braze_value *braze_graph_profile(struct braze_graph *graph, const char *name,
					struct braze_value *x);

/** Has @x computed on a "cpu" or a "gpu". A model that is loaded on the CPU computes all there. */
void braze_graph_place(struct braze_graph *graph, struct braze_value *x, const char *device);

/** Has @later computed no sooner than @earlier, which was made before it. */
void braze_graph_after(struct braze_graph *graph, struct braze_value *later,
		       struct braze_value *earlier);

#ifdef __cplusplus
}
#endif

#endif
