/* SPDX-License-Identifier: MIT */
/* The generator's state, and the shapes and operands that its steps draw on. */
#ifndef BZ_TESTS_RANDOM_VALUES_H
#define BZ_TESTS_RANDOM_VALUES_H

#include "compiler/compose/compose.h"
#include "random_data.h"
#include "random_graph.h"

#define RANDOM_SYMBOLS 2
#define RANDOM_MAX_RANK 5

/* The most elements in a tensor. A few graphs are large enough for threads and cache blocks. */
#define RANDOM_SMALL 5000
#define RANDOM_LARGE 100000

struct generator {
	struct bz_arena *arena;
	struct random *random;
	struct bz_builder *builder;
	struct random_run *runs;
	const struct bz_expr *symbols[RANDOM_SYMBOLS];
	int symbol_percent;
	size_t most_elements;
	BZ_VEC(struct bz_value *) values; /* the results of the steps so far */
};

const struct bz_expr *fixed_size(struct generator *g, int64_t size);

/* Whether @size is at least @least in every run. */
bool always_reaches(struct generator *g, const struct bz_expr *size, int64_t least);

/* Whether a tensor of @shape is small enough in every run. */
bool fits(struct generator *g, const struct bz_shape *shape);

int64_t random_extent(struct generator *g);
const struct bz_expr *random_size(struct generator *g);
struct bz_shape random_shape(struct generator *g);
enum braze_dtype random_dtype(struct generator *g, enum bz_dtype_class classes);

struct bz_value *new_input(struct generator *g, enum braze_dtype dtype,
			   const struct bz_shape *shape);

/* An input or a constant, in full where @shape allows it and otherwise broadcast. */
struct bz_value *random_source(struct generator *g, enum braze_dtype dtype,
			       const struct bz_shape *shape, bool constant);

/* An earlier value, a source, a broadcast one, an iota or a size. */
struct bz_value *random_operand(struct generator *g, enum braze_dtype dtype,
				const struct bz_shape *shape);

/* For each run, once the graph is complete. */
void random_inputs(struct generator *g);

#endif
