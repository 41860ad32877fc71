/* SPDX-License-Identifier: MIT */
/* Element types and TensorProto. */
#ifndef BZ_ONNX_TENSOR_H
#define BZ_ONNX_TENSOR_H

#include "compiler/ir/builder.h"
#include "compiler/onnx/external.h"

struct bz_onnx_tensor {
	enum braze_dtype dtype;
	struct bz_shape shape;
	const void *data; /* It points into a file, unless that lists the elements one by one. */
	/*
	 * The elements are int4 or uint4, two to a byte. `dtype` is the 8-bit type that holds one.
	 */
	bool nibbles;
};

const char *bz_onnx_read_tensor_name(struct bz_arena *arena, struct bz_span span);

/* Returns the file that holds the tensor's elements, or NULL if the model's own does. */
const char *bz_onnx_read_tensor_location(struct bz_arena *arena, struct bz_span span);

struct bz_onnx_tensor bz_onnx_read_tensor(struct bz_onnx_files *files, struct bz_span span);

/* These are the two TensorProtos in a SparseTensorProto. The first has its name. */
struct bz_onnx_sparse_parts {
	struct bz_span values, indices;
};

struct bz_onnx_sparse_parts bz_onnx_read_sparse_parts(struct bz_span span);

/* Returns the dense tensor. */
struct bz_onnx_tensor bz_onnx_read_sparse_tensor(struct bz_onnx_files *files, struct bz_span span);

/* Builds a constant. int4 elements stay packed in memory, behind the nodes that unpack them. */
struct bz_value *bz_onnx_build_tensor(struct bz_builder *b, const struct bz_onnx_tensor *tensor);

/* Raises unless values can have the TensorProto.DataType @element_type. */
enum braze_dtype bz_onnx_dtype(int64_t element_type);

#endif
