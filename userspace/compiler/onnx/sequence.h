/* SPDX-License-Identifier: MIT */
/* What can be done with a sequence. A position is an int64 scalar, and may count from the end. */
#ifndef BZ_COMPILER_ONNX_SEQUENCE_H
#define BZ_COMPILER_ONNX_SEQUENCE_H

#include "compiler/onnx/container.h"

const struct bz_expr *bz_onnx_sequence_length(struct bz_builder *b,
					      const struct bz_onnx_container *sequence);

/* These work on the packed form, so the position may come from data. */
struct bz_value *bz_onnx_sequence_at(struct bz_builder *b, const struct bz_onnx_container *sequence,
				     struct bz_value *position);
struct bz_value *bz_onnx_sequence_erase(struct bz_builder *b,
					const struct bz_onnx_container *sequence,
					struct bz_value *position);

/* Without a @position, @x goes last. */
struct bz_value *bz_onnx_sequence_insert(struct bz_builder *b,
					 const struct bz_onnx_container *sequence,
					 struct bz_value *x, struct bz_value *position);

/* As numpy.concatenate(), or if it @stacks as numpy.stack(). */
struct bz_value *bz_onnx_sequence_concat(struct bz_builder *b,
					 const struct bz_onnx_container *sequence, int64_t axis,
					 bool stacks);

/* Returns the slices of @x along @axis, which have the int64 @lengths. */
struct bz_value *bz_onnx_sequence_split(struct bz_builder *b, struct bz_value *x, int axis,
					struct bz_value *lengths);

/* Returns the positions of the first axis of @x, each without that axis. */
struct bz_value *bz_onnx_sequence_unstack(struct bz_builder *b, struct bz_value *x);

#endif
