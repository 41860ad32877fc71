/* SPDX-License-Identifier: MIT */
/* The messages of onnx.proto, as far as braze reads them. Absent names are "". */
#ifndef BZ_ONNX_PROTO_H
#define BZ_ONNX_PROTO_H

#include "compiler/ir/graph.h"

/* In a model, with its subgraphs, and with its functions written out at each call. */
#define BZ_ONNX_MAX_NODES ((size_t)1 << 18)

/* AttributeProto.AttributeType */
enum bz_onnx_attribute_type {
	BZ_ONNX_FLOAT = 1,
	BZ_ONNX_INT = 2,
	BZ_ONNX_STRING = 3,
	BZ_ONNX_TENSOR = 4,
	BZ_ONNX_GRAPH = 5,
	BZ_ONNX_FLOATS = 6,
	BZ_ONNX_INTS = 7,
	BZ_ONNX_STRINGS = 8,
	BZ_ONNX_SPARSE_TENSOR = 11,
	BZ_ONNX_TYPE = 13,
};

struct bz_onnx_attribute {
	const char *name;
	/* In a function, it names the caller's attribute to use. Otherwise it is NULL. */
	const char *reference;
	int64_t type;
	float real;
	int64_t integer;
	struct bz_span bytes; /* a string, a tensor or a TypeProto */
	struct bz_span graph; /* one of the enclosing graph's subgraphs */
	BZ_VEC(float) reals;
	BZ_VEC(int64_t) integers;
	BZ_VEC(struct bz_span) strings;
};

typedef BZ_VEC(struct bz_onnx_attribute) bz_onnx_attributes;

struct bz_onnx_node {
	const char *name, *op_type, *domain; /* the default domain is "" */
	const char *overload;
	BZ_VEC(const char *) inputs, outputs;
	bz_onnx_attributes attributes;
};

struct bz_onnx_graph {
	BZ_VEC(struct bz_onnx_node) nodes;
	BZ_VEC(struct bz_span) initializers;	    /* TensorProtos */
	BZ_VEC(struct bz_span) inputs, outputs;	    /* ValueInfoProtos */
	BZ_VEC(struct bz_span) subgraphs;	    /* the GraphProtos in the nodes' attributes */
	BZ_VEC(struct bz_span) sparse_initializers; /* SparseTensorProtos */
};

struct bz_onnx_function {
	struct bz_onnx_node signature; /* Its attributes are the default values. */
	struct bz_onnx_graph body;
	int64_t opset; /* This is as in a model. */
};

struct bz_onnx_model {
	int64_t ir_version;
	int64_t opset; /* This is the default domain's version, or zero. */
	struct bz_span graph;
	struct bz_map functions;
};

/* Either `name` is set, or `size` is at least zero, or nothing is known. */
struct bz_onnx_dimension {
	const char *name;
	int64_t size;
};

struct bz_onnx_value_info {
	const char *name;
	bool is_sequence, is_optional; /* The rest is then about the tensors in it. */
	int64_t element_type; /* This is zero unless it is declared as a tensor, or to hold them. */
	bool has_shape;
	BZ_VEC(struct bz_onnx_dimension) dims;
};

struct bz_onnx_model bz_onnx_read_model(struct bz_arena *arena, struct bz_span span);
struct bz_onnx_graph bz_onnx_read_graph(struct bz_arena *arena, struct bz_span span);
struct bz_onnx_value_info bz_onnx_read_value_info(struct bz_arena *arena, struct bz_span span);
void bz_onnx_read_type(struct bz_arena *arena, struct bz_span span,
		       struct bz_onnx_value_info *info);

/* Returns the model's own function that @node calls, or NULL. */
const struct bz_onnx_function *bz_onnx_find_function(struct bz_arena *arena,
						     const struct bz_onnx_model *model,
						     const struct bz_onnx_node *node);

#endif
