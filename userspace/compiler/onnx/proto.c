// SPDX-License-Identifier: MIT
/* Reads the structure of a model. Tensors are in tensor.c. */
#include "compiler/onnx/proto.h"

#include <string.h>

#include "base/error.h"
#include "compiler/onnx/wire.h"

/* A two-byte field can ask for a hundred bytes of memory, so counts are bounded. */
#define MAX_ITEMS ((size_t)1 << 18)
#define MAX_ATTRIBUTES 256

/* Field numbers */
enum {
	MODEL_IR_VERSION = 1,
	MODEL_GRAPH = 7,
	MODEL_OPSET_IMPORT = 8,
	MODEL_FUNCTION = 25,
};
enum {
	FUNCTION_NAME = 1,
	FUNCTION_INPUT = 4,
	FUNCTION_OUTPUT = 5,
	FUNCTION_NODE = 7,
	FUNCTION_OPSET_IMPORT = 9,
	FUNCTION_DOMAIN = 10,
	FUNCTION_DEFAULT = 11,
	FUNCTION_OVERLOAD = 13,
};
enum {
	OPSET_DOMAIN = 1,
	OPSET_VERSION = 2
};
enum {
	GRAPH_NODE = 1,
	GRAPH_INITIALIZER = 5,
	GRAPH_INPUT = 11,
	GRAPH_OUTPUT = 12,
	GRAPH_SPARSE_INITIALIZER = 15,
};
enum {
	NODE_INPUT = 1,
	NODE_OUTPUT = 2,
	NODE_NAME = 3,
	NODE_OP_TYPE = 4,
	NODE_ATTRIBUTE = 5,
	NODE_DOMAIN = 7,
	NODE_OVERLOAD = 8,
};
enum {
	ATTRIBUTE_NAME = 1,
	ATTRIBUTE_F = 2,
	ATTRIBUTE_I = 3,
	ATTRIBUTE_S = 4,
	ATTRIBUTE_T = 5,
	ATTRIBUTE_G = 6,
	ATTRIBUTE_FLOATS = 7,
	ATTRIBUTE_INTS = 8,
	ATTRIBUTE_STRINGS = 9,
	ATTRIBUTE_GRAPHS = 11,
	ATTRIBUTE_TP = 14,
	ATTRIBUTE_TYPE = 20,
	ATTRIBUTE_REFERENCE = 21,
	ATTRIBUTE_SPARSE_TENSOR = 22,
};
enum {
	VALUE_INFO_NAME = 1,
	VALUE_INFO_TYPE = 2
};
enum {
	TYPE_TENSOR = 1,
	TYPE_SEQUENCE = 4,
	TYPE_OPTIONAL = 9,
};
enum {
	CONTAINER_ELEMENT = 1
};
enum {
	TENSOR_TYPE_ELEMENT = 1,
	TENSOR_TYPE_SHAPE = 2
};
enum {
	SHAPE_DIM = 1
};
enum {
	DIMENSION_VALUE = 1,
	DIMENSION_PARAM = 2
};

static void check_count(size_t count, size_t limit, const char *what)
{
	if (count > limit)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the model has more than %zu %s", limit, what);
}

static const char *read_domain(struct bz_arena *arena, const struct bz_wire *wire)
{
	const char *domain = bz_wire_name(arena, wire);

	return strcmp(domain, "ai.onnx") ? domain : "";
}

static void read_opset(struct bz_arena *arena, struct bz_span span, int64_t *opset)
{
	struct bz_wire wire = bz_wire_open("OperatorSetIdProto", span);
	const char *domain = "";
	int64_t version = 0;

	while (bz_wire_next(&wire)) {
		if (wire.field == OPSET_DOMAIN)
			domain = read_domain(arena, &wire);
		else if (wire.field == OPSET_VERSION)
			version = bz_wire_integer(&wire);
	}
	if (!*domain)
		*opset = version;
}

static struct bz_onnx_attribute read_attribute(struct bz_arena *arena, struct bz_span span,
					       struct bz_onnx_graph *graph)
{
	struct bz_wire wire = bz_wire_open("AttributeProto", span);
	struct bz_onnx_attribute attribute = { .name = "" };
	uint64_t number;
	float real;

	while (bz_wire_next(&wire)) {
		switch (wire.field) {
		case ATTRIBUTE_NAME:
			attribute.name = bz_wire_name(arena, &wire);
			break;
		case ATTRIBUTE_TYPE:
			attribute.type = bz_wire_integer(&wire);
			break;
		case ATTRIBUTE_F:
			attribute.real = bz_wire_float(&wire);
			break;
		case ATTRIBUTE_I:
			attribute.integer = bz_wire_integer(&wire);
			break;
		case ATTRIBUTE_S:
		case ATTRIBUTE_T:
		case ATTRIBUTE_TP:
		case ATTRIBUTE_SPARSE_TENSOR:
			attribute.bytes = bz_wire_bytes(&wire);
			break;
		case ATTRIBUTE_G:
		case ATTRIBUTE_GRAPHS:
			attribute.graph = bz_wire_bytes(&wire);
			bz_vec_push(arena, &graph->subgraphs, attribute.graph);
			break;
		case ATTRIBUTE_REFERENCE:
			attribute.reference = bz_wire_name(arena, &wire);
			break;
		case ATTRIBUTE_STRINGS:
			bz_vec_push(arena, &attribute.strings, bz_wire_bytes(&wire));
			break;
		case ATTRIBUTE_FLOATS:
			while (bz_wire_take(&wire, BZ_WIRE_FIXED32, &number)) {
				memcpy(&real, &number, sizeof(real));
				bz_vec_push(arena, &attribute.reals, real);
			}
			break;
		case ATTRIBUTE_INTS:
			while (bz_wire_take(&wire, BZ_WIRE_VARINT, &number))
				bz_vec_push(arena, &attribute.integers, (int64_t)number);
			break;
		default:
			break;
		}
	}
	return attribute;
}

static const struct bz_onnx_node unnamed_node = {
	.name = "", .op_type = "", .domain = "", .overload = ""
};

static void check_node_counts(const struct bz_onnx_node *node)
{
	check_count(node->attributes.count, MAX_ATTRIBUTES, "attributes on one node");
	check_count(node->inputs.count + node->outputs.count, MAX_ITEMS,
		    "inputs and outputs on one node");
}

static struct bz_onnx_node read_node(struct bz_arena *arena, struct bz_span span,
				     struct bz_onnx_graph *graph)
{
	struct bz_wire wire = bz_wire_open("NodeProto", span);
	struct bz_onnx_node node = unnamed_node;

	while (bz_wire_next(&wire)) {
		switch (wire.field) {
		case NODE_INPUT:
			bz_vec_push(arena, &node.inputs, bz_wire_name(arena, &wire));
			break;
		case NODE_OUTPUT:
			bz_vec_push(arena, &node.outputs, bz_wire_name(arena, &wire));
			break;
		case NODE_NAME:
			node.name = bz_wire_name(arena, &wire);
			break;
		case NODE_OP_TYPE:
			node.op_type = bz_wire_name(arena, &wire);
			break;
		case NODE_DOMAIN:
			node.domain = read_domain(arena, &wire);
			break;
		case NODE_OVERLOAD:
			node.overload = bz_wire_name(arena, &wire);
			break;
		case NODE_ATTRIBUTE:
			bz_vec_push(arena, &node.attributes,
				    read_attribute(arena, bz_wire_bytes(&wire), graph));
			break;
		default:
			break;
		}
		check_node_counts(&node);
	}
	if (!*node.op_type)
		bz_raise(BRAZE_ERROR_MODEL, "node number %zu has no op_type", graph->nodes.count);
	return node;
}

static struct bz_onnx_function *read_function(struct bz_arena *arena, struct bz_span span)
{
	struct bz_onnx_function *function = bz_new(arena, struct bz_onnx_function);
	struct bz_wire wire = bz_wire_open("FunctionProto", span);
	struct bz_onnx_node *signature = &function->signature;
	struct bz_onnx_graph *body = &function->body;

	*signature = unnamed_node;
	while (bz_wire_next(&wire)) {
		switch (wire.field) {
		case FUNCTION_NAME:
			signature->op_type = bz_wire_name(arena, &wire);
			break;
		case FUNCTION_DOMAIN:
			signature->domain = read_domain(arena, &wire);
			break;
		case FUNCTION_OVERLOAD:
			signature->overload = bz_wire_name(arena, &wire);
			break;
		case FUNCTION_INPUT:
			bz_vec_push(arena, &signature->inputs, bz_wire_name(arena, &wire));
			break;
		case FUNCTION_OUTPUT:
			bz_vec_push(arena, &signature->outputs, bz_wire_name(arena, &wire));
			break;
		case FUNCTION_DEFAULT:
			bz_vec_push(arena, &signature->attributes,
				    read_attribute(arena, bz_wire_bytes(&wire), body));
			break;
		case FUNCTION_NODE:
			bz_vec_push(arena, &body->nodes,
				    read_node(arena, bz_wire_bytes(&wire), body));
			break;
		case FUNCTION_OPSET_IMPORT:
			read_opset(arena, bz_wire_bytes(&wire), &function->opset);
			break;
		default:
			break;
		}
		check_node_counts(signature);
		check_count(body->nodes.count, BZ_ONNX_MAX_NODES, "nodes");
	}
	return function;
}

/* Names hold no control characters, so a newline keeps them apart. */
static const char *function_key(struct bz_arena *arena, const struct bz_onnx_node *node)
{
	return bz_format(arena, "%s\n%s\n%s", node->domain, node->op_type, node->overload);
}

static void add_function(struct bz_arena *arena, struct bz_onnx_model *model,
			 struct bz_onnx_function *function)
{
	const char *key = function_key(arena, &function->signature);
	void **slot = bz_map_slot(arena, &model->functions, key, strlen(key));

	if (*slot)
		bz_raise(BRAZE_ERROR_MODEL, "function '%s' is defined twice",
			 function->signature.op_type);
	*slot = function;
}

const struct bz_onnx_function *bz_onnx_find_function(struct bz_arena *arena,
						     const struct bz_onnx_model *model,
						     const struct bz_onnx_node *node)
{
	const char *key = model->functions.count ? function_key(arena, node) : "";

	return bz_map_get(&model->functions, key, strlen(key));
}

struct bz_onnx_model bz_onnx_read_model(struct bz_arena *arena, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("ModelProto", span);
	struct bz_onnx_model model = { 0 };

	while (bz_wire_next(&wire)) {
		if (wire.field == MODEL_IR_VERSION)
			model.ir_version = bz_wire_integer(&wire);
		else if (wire.field == MODEL_GRAPH)
			model.graph = bz_wire_bytes(&wire);
		else if (wire.field == MODEL_OPSET_IMPORT)
			read_opset(arena, bz_wire_bytes(&wire), &model.opset);
		else if (wire.field == MODEL_FUNCTION)
			add_function(arena, &model, read_function(arena, bz_wire_bytes(&wire)));
	}
	return model;
}

struct bz_onnx_graph bz_onnx_read_graph(struct bz_arena *arena, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("GraphProto", span);
	struct bz_onnx_graph graph = { 0 };

	while (bz_wire_next(&wire)) {
		switch (wire.field) {
		case GRAPH_NODE:
			bz_vec_push(arena, &graph.nodes,
				    read_node(arena, bz_wire_bytes(&wire), &graph));
			break;
		case GRAPH_INITIALIZER:
			bz_vec_push(arena, &graph.initializers, bz_wire_bytes(&wire));
			break;
		case GRAPH_INPUT:
			bz_vec_push(arena, &graph.inputs, bz_wire_bytes(&wire));
			break;
		case GRAPH_OUTPUT:
			bz_vec_push(arena, &graph.outputs, bz_wire_bytes(&wire));
			break;
		case GRAPH_SPARSE_INITIALIZER:
			bz_vec_push(arena, &graph.sparse_initializers, bz_wire_bytes(&wire));
			break;
		default:
			break;
		}
		check_count(graph.nodes.count, BZ_ONNX_MAX_NODES, "nodes");
		check_count(graph.initializers.count + graph.sparse_initializers.count +
				    graph.inputs.count + graph.outputs.count,
			    MAX_ITEMS, "initializers, inputs and outputs");
	}
	return graph;
}

static struct bz_onnx_dimension read_dimension(struct bz_arena *arena, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("Dimension", span);
	struct bz_onnx_dimension dimension = { .name = "", .size = -1 };

	while (bz_wire_next(&wire)) {
		if (wire.field == DIMENSION_VALUE)
			dimension.size = bz_wire_integer(&wire);
		else if (wire.field == DIMENSION_PARAM)
			dimension.name = bz_wire_name(arena, &wire);
	}
	return dimension;
}

static void read_shape(struct bz_arena *arena, struct bz_span span, struct bz_onnx_value_info *info)
{
	struct bz_wire wire = bz_wire_open("TensorShapeProto", span);

	info->has_shape = true;
	while (bz_wire_next(&wire)) {
		if (wire.field == SHAPE_DIM)
			bz_vec_push(arena, &info->dims,
				    read_dimension(arena, bz_wire_bytes(&wire)));
		check_count(info->dims.count, BRAZE_MAX_RANK, "axes in one tensor");
	}
}

static void read_tensor_type(struct bz_arena *arena, struct bz_span span,
			     struct bz_onnx_value_info *info)
{
	struct bz_wire wire = bz_wire_open("TypeProto.Tensor", span);

	while (bz_wire_next(&wire)) {
		if (wire.field == TENSOR_TYPE_ELEMENT)
			info->element_type = bz_wire_integer(&wire);
		else if (wire.field == TENSOR_TYPE_SHAPE)
			read_shape(arena, bz_wire_bytes(&wire), info);
	}
}

static void read_container_type(struct bz_arena *arena, struct bz_span span,
				struct bz_onnx_value_info *info)
{
	struct bz_wire wire = bz_wire_open("TypeProto", span);

	while (bz_wire_next(&wire))
		if (wire.field == CONTAINER_ELEMENT)
			bz_onnx_read_type(arena, bz_wire_bytes(&wire), info);
}

/* Only an optional may hold a sequence, which bounds the recursion. */
void bz_onnx_read_type(struct bz_arena *arena, struct bz_span span, struct bz_onnx_value_info *info)
{
	struct bz_wire wire = bz_wire_open("TypeProto", span);

	while (bz_wire_next(&wire)) {
		if (wire.field == TYPE_TENSOR) {
			read_tensor_type(arena, bz_wire_bytes(&wire), info);
		} else if (wire.field == TYPE_SEQUENCE && !info->is_sequence) {
			info->is_sequence = true;
			read_container_type(arena, bz_wire_bytes(&wire), info);
		} else if (wire.field == TYPE_OPTIONAL && !info->is_sequence &&
			   !info->is_optional) {
			info->is_optional = true;
			read_container_type(arena, bz_wire_bytes(&wire), info);
		}
	}
}

struct bz_onnx_value_info bz_onnx_read_value_info(struct bz_arena *arena, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("ValueInfoProto", span);
	struct bz_onnx_value_info info = { .name = "" };

	while (bz_wire_next(&wire)) {
		if (wire.field == VALUE_INFO_NAME)
			info.name = bz_wire_name(arena, &wire);
		else if (wire.field == VALUE_INFO_TYPE)
			bz_onnx_read_type(arena, bz_wire_bytes(&wire), &info);
	}
	if (!*info.name)
		bz_raise(BRAZE_ERROR_MODEL, "an input or output of the graph has no name");
	return info;
}
