// SPDX-License-Identifier: MIT
#include "provider/export.h"

#include "base/text.h"

/* A tensor of so many bytes is referred to where it lies, and not written into the model. */
#define EXTERNAL_BYTES 1024

/* From this version on, initializers need not be listed as inputs. */
#define IR_VERSION 4

/* These numbers are from onnx.proto. */
enum {
	MODEL_IR_VERSION = 1,
	MODEL_GRAPH = 7,
	MODEL_OPSET = 8
};
enum {
	OPSET_DOMAIN = 1,
	OPSET_VERSION = 2
};
enum {
	GRAPH_NODE = 1,
	GRAPH_INITIALIZER = 5,
	GRAPH_INPUT = 11,
	GRAPH_OUTPUT = 12
};
enum {
	NODE_INPUT = 1,
	NODE_OUTPUT,
	NODE_NAME,
	NODE_OP_TYPE,
	NODE_ATTRIBUTE,
	NODE_DOMAIN = 7
};
enum {
	ATTRIBUTE_NAME = 1,
	ATTRIBUTE_TYPE = 20
};
enum {
	VALUE_NAME = 1,
	VALUE_TYPE = 2
};
enum {
	TYPE_TENSOR = 1,
	TYPE_SEQUENCE = 4,
	TYPE_OPTIONAL = 9
};
enum {
	TYPE_ELEMENT = 1,
	TYPE_SHAPE = 2
};
enum {
	SHAPE_DIM = 1
};
enum {
	DIM_VALUE = 1,
	DIM_PARAM = 2
};
enum {
	TENSOR_DIMS = 1,
	TENSOR_DATA_TYPE = 2,
	TENSOR_NAME = 8,
	TENSOR_RAW_DATA = 9
};
enum {
	TENSOR_EXTERNAL_DATA = 13,
	TENSOR_DATA_LOCATION = 14
};
enum {
	ENTRY_KEY = 1,
	ENTRY_VALUE = 2
};
enum {
	LOCATION_EXTERNAL = 1
};
enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5
};

/* For each kind of attribute, this has its AttributeType and the field that holds its value. */
static const struct {
	int type, field;
} attribute_kinds[] = {
	[ORT_OP_ATTR_FLOAT] = { 1, 2 },	 [ORT_OP_ATTR_INT] = { 2, 3 },
	[ORT_OP_ATTR_STRING] = { 3, 4 }, [ORT_OP_ATTR_TENSOR] = { 4, 5 },
	[ORT_OP_ATTR_GRAPH] = { 5, 6 },	 [ORT_OP_ATTR_FLOATS] = { 6, 7 },
	[ORT_OP_ATTR_INTS] = { 7, 8 },	 [ORT_OP_ATTR_STRINGS] = { 8, 9 },
};

struct exporter {
	struct bz_arena *arena;
	const struct bz_export_request *request;
	struct bz_exported exported;
};

/* It says how the shape that is declared for a value differs from ONNX Runtime's. */
struct leeway {
	int guessed_rank;
	bool opens_batch;
};

static const struct leeway as_inferred = { .guessed_rank = BZ_NO_GUESS };

static void put_varint(struct bz_text *message, uint64_t number)
{
	uint8_t bytes[10];
	size_t count = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[count++] = (uint8_t)number | 0x80;
	bytes[count++] = (uint8_t)number;
	bz_text_append(message, bytes, count);
}

static void put_integer(struct bz_text *message, int field, int64_t number)
{
	put_varint(message, field << 3 | WIRE_VARINT);
	put_varint(message, number);
}

static void put_float(struct bz_text *message, int field, const float *number)
{
	put_varint(message, field << 3 | WIRE_FIXED32);
	bz_text_append(message, number, sizeof(*number));
}

static void put_bytes(struct bz_text *message, int field, const void *data, size_t size)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, size);
	if (size)
		bz_text_append(message, data, size);
}

static void put_string(struct bz_text *message, int field, const char *text)
{
	put_bytes(message, field, text, strlen(text));
}

static void put_message(struct bz_text *message, int field, struct bz_text inner)
{
	put_bytes(message, field, inner.data, inner.length);
}

static struct bz_text shape_proto(struct bz_arena *arena, const OrtTensorTypeAndShapeInfo *tensor,
				  bool opens_batch)
{
	struct bz_text shape = { .arena = arena };
	const char **names;
	int64_t *sizes;
	size_t rank;

	bz_ort(GetDimensionsCount, tensor, &rank);
	sizes = bz_new_array(arena, int64_t, rank);
	names = bz_new_array(arena, const char *, rank);
	bz_ort(GetDimensions, tensor, sizes, rank);
	bz_ort(GetSymbolicDimensions, tensor, names, rank);
	if (opens_batch && rank > 1 && sizes[0] == 1)
		sizes[0] = -1;
	for (size_t i = 0; i < rank; i++) {
		struct bz_text dim = { .arena = arena };

		if (sizes[i] >= 0)
			put_integer(&dim, DIM_VALUE, sizes[i]);
		else if (names[i])
			put_string(&dim, DIM_PARAM, names[i]);
		put_message(&shape, SHAPE_DIM, dim);
	}
	return shape;
}

static struct bz_text open_shape_proto(struct bz_arena *arena, int rank)
{
	struct bz_text shape = { .arena = arena };

	while (rank--)
		put_string(&shape, SHAPE_DIM, "");
	return shape;
}

static void release_type(void *type)
{
	bz_ort_api->ReleaseTypeInfo(type);
}

static struct bz_text type_proto(struct bz_arena *arena, const OrtTypeInfo *info,
				 struct leeway leeway)
{
	struct bz_text type = { .arena = arena }, inner = { .arena = arena };
	const OrtTensorTypeAndShapeInfo *tensor;
	const OrtSequenceTypeInfo *sequence;
	const OrtOptionalTypeInfo *optional;
	ONNXTensorElementDataType element;
	OrtTypeInfo *held;
	ONNXType kind;

	bz_ort(GetOnnxTypeFromTypeInfo, info, &kind);
	if (kind == ONNX_TYPE_TENSOR) {
		bz_ort(CastTypeInfoToTensorInfo, info, &tensor);
		bz_ort(GetTensorElementType, tensor, &element);
		put_integer(&inner, TYPE_ELEMENT, element);
		if (bz_ort_api->TensorTypeAndShape_HasShape(tensor))
			put_message(&inner, TYPE_SHAPE,
				    shape_proto(arena, tensor, leeway.opens_batch));
		else if (leeway.guessed_rank != BZ_NO_GUESS)
			put_message(&inner, TYPE_SHAPE,
				    open_shape_proto(arena, leeway.guessed_rank));
		put_message(&type, TYPE_TENSOR, inner);
		return type;
	}
	if (kind == ONNX_TYPE_SEQUENCE) {
		bz_ort(CastTypeInfoToSequenceTypeInfo, info, &sequence);
		bz_ort(GetSequenceElementType, sequence, &held);
	} else if (kind == ONNX_TYPE_OPTIONAL) {
		bz_ort(CastTypeInfoToOptionalTypeInfo, info, &optional);
		bz_ort(GetOptionalContainedTypeInfo, optional, &held);
	} else {
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "maps and sparse tensors are not supported");
	}
	bz_arena_defer(arena, release_type, held);
	put_message(&inner, TYPE_ELEMENT, type_proto(arena, held, leeway));
	put_message(&type, kind == ONNX_TYPE_SEQUENCE ? TYPE_SEQUENCE : TYPE_OPTIONAL, inner);
	return type;
}

static void put_value(struct bz_text *graph, int field, const OrtValueInfo *value,
		      struct leeway leeway)
{
	struct bz_text info = { .arena = graph->arena };
	const OrtTypeInfo *type = bz_ort_type(value);

	put_string(&info, VALUE_NAME, bz_ort_name(value));
	if (type)
		put_message(&info, VALUE_TYPE, type_proto(graph->arena, type, leeway));
	put_message(graph, field, info);
}

static struct bz_text tensor_proto(struct exporter *e, const char *name, const OrtValue *value)
{
	struct bz_text tensor = { .arena = e->arena }, entry = { .arena = e->arena };
	ONNXTensorElementDataType element;
	struct braze_file file;
	const int64_t *shape;
	size_t rank;

	bz_ort(GetTensorElementTypeAndShapeDataReference, value, &element, &shape, &rank);
	for (size_t i = 0; i < rank; i++)
		put_integer(&tensor, TENSOR_DIMS, shape[i]);
	put_integer(&tensor, TENSOR_DATA_TYPE, element);
	put_string(&tensor, TENSOR_NAME, name);
	/* Strings have no raw data, and braze refuses them by their type. */
	if (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
		return tensor;

	bz_ort(GetTensorSizeInBytes, value, &file.size);
	bz_ort(GetTensorData, value, &file.data);
	if (file.size < EXTERNAL_BYTES) {
		put_bytes(&tensor, TENSOR_RAW_DATA, file.data, file.size);
		return tensor;
	}
	file.name = bz_format(e->arena, "%zu", e->exported.files.count);
	bz_vec_push(e->arena, &e->exported.files, file);
	put_string(&entry, ENTRY_KEY, "location");
	put_string(&entry, ENTRY_VALUE, file.name);
	put_message(&tensor, TENSOR_EXTERNAL_DATA, entry);
	put_integer(&tensor, TENSOR_DATA_LOCATION, LOCATION_EXTERNAL);
	return tensor;
}

static void put_initializer(struct exporter *e, struct bz_text *graph, const OrtValueInfo *value)
{
	const OrtValue *tensor;

	bz_ort(ValueInfo_GetInitializerValue, value, &tensor);
	if (!tensor)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "initializer '%s' has no value",
			 bz_ort_name(value));
	put_message(graph, GRAPH_INITIALIZER, tensor_proto(e, bz_ort_name(value), tensor));
}

static struct bz_text node_proto(struct exporter *e, const OrtNode *node);

static struct bz_text subgraph_proto(struct exporter *e, const OrtGraph *subgraph)
{
	struct bz_text graph = { .arena = e->arena };
	bz_ort_values initializers, inputs, outputs;
	bz_ort_nodes nodes;

	bz_ort_list(e->arena, &nodes, Graph, Nodes, subgraph);
	bz_ort_list(e->arena, &initializers, Graph, Initializers, subgraph);
	bz_ort_list(e->arena, &inputs, Graph, Inputs, subgraph);
	bz_ort_list(e->arena, &outputs, Graph, Outputs, subgraph);
	bz_vec_each(node, &nodes)
		put_message(&graph, GRAPH_NODE, node_proto(e, *node));
	bz_vec_each(value, &initializers)
		put_initializer(e, &graph, *value);
	bz_vec_each(value, &inputs)
		if (!bz_ort_is_constant(*value))
			put_value(&graph, GRAPH_INPUT, *value, as_inferred);
	bz_vec_each(value, &outputs)
		put_value(&graph, GRAPH_OUTPUT, *value, as_inferred);
	return graph;
}

static const OrtGraph *subgraph_named(struct bz_arena *arena, const OrtNode *node, const char *name)
{
	const OrtGraph **subgraphs;
	const char **names;
	size_t count;

	bz_ort(Node_GetNumSubgraphs, node, &count);
	subgraphs = bz_new_array(arena, const OrtGraph *, count);
	names = bz_new_array(arena, const char *, count);
	bz_ort(Node_GetSubgraphs, node, subgraphs, count, names);
	for (size_t i = 0; i < count; i++)
		if (!strcmp(names[i], name))
			return subgraphs[i];
	bz_raise(BRAZE_ERROR_UNSUPPORTED, "attribute %s has no graph", name);
}

static struct bz_span read_attribute(struct bz_arena *arena, const OrtOpAttr *attribute,
				     OrtOpAttrType kind)
{
	size_t size = 0;
	/* A call with no room fails, and gives the size that is needed. */
	OrtStatus *status = bz_ort_api->ReadOpAttr(attribute, kind, &(char){ 0 }, 0, &size);
	void *data;

	if (status)
		bz_ort_api->ReleaseStatus(status);
	data = bz_alloc(arena, size + 1, 1);
	bz_ort(ReadOpAttr, attribute, kind, data, size, &size);
	return (struct bz_span){ data, size };
}

static void put_elements(struct bz_text *proto, OrtOpAttrType kind, struct bz_span span)
{
	const char *at = span.data, *end = at + span.size;
	int field = attribute_kinds[kind].field;

	if (kind == ORT_OP_ATTR_STRING)
		put_bytes(proto, field, span.data, span.size);
	else if (kind == ORT_OP_ATTR_STRINGS)
		for (; at < end; at += strlen(at) + 1)
			put_string(proto, field, at);
	else if (kind == ORT_OP_ATTR_INT || kind == ORT_OP_ATTR_INTS)
		for (; at < end; at += sizeof(int64_t))
			put_integer(proto, field, *(const int64_t *)at);
	else
		for (; at < end; at += sizeof(float))
			put_float(proto, field, (const float *)at);
}

static void release_value(void *value)
{
	bz_ort_api->ReleaseValue(value);
}

static struct bz_text attribute_proto(struct exporter *e, const OrtNode *node,
				      const OrtOpAttr *attribute)
{
	struct bz_text proto = { .arena = e->arena };
	OrtOpAttrType kind;
	OrtValue *tensor;
	const char *name;

	bz_ort(OpAttr_GetName, attribute, &name);
	bz_ort(OpAttr_GetType, attribute, &kind);
	if ((size_t)kind >= BZ_COUNT_OF(attribute_kinds) || !attribute_kinds[kind].type)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "attribute %s cannot be read", name);
	put_string(&proto, ATTRIBUTE_NAME, name);
	put_integer(&proto, ATTRIBUTE_TYPE, attribute_kinds[kind].type);
	if (kind == ORT_OP_ATTR_GRAPH) {
		put_message(&proto, attribute_kinds[kind].field,
			    subgraph_proto(e, subgraph_named(e->arena, node, name)));
	} else if (kind == ORT_OP_ATTR_TENSOR) {
		bz_ort(OpAttr_GetTensorAttributeAsOrtValue, attribute, &tensor);
		bz_arena_defer(e->arena, release_value, tensor);
		put_message(&proto, attribute_kinds[kind].field, tensor_proto(e, "", tensor));
	} else {
		put_elements(&proto, kind, read_attribute(e->arena, attribute, kind));
	}
	return proto;
}

static struct bz_text node_proto(struct exporter *e, const OrtNode *node)
{
	struct bz_text proto = { .arena = e->arena };
	BZ_VEC(const OrtOpAttr *) attributes;
	const char *name, *op_type, *domain;
	bz_ort_values inputs, outputs;

	bz_ort(Node_GetName, node, &name);
	bz_ort(Node_GetOperatorType, node, &op_type);
	bz_ort(Node_GetDomain, node, &domain);
	bz_ort_list(e->arena, &inputs, Node, Inputs, node);
	bz_ort_list(e->arena, &outputs, Node, Outputs, node);
	bz_ort_list(e->arena, &attributes, Node, Attributes, node);
	bz_vec_each(value, &inputs)
		put_string(&proto, NODE_INPUT, bz_ort_name(*value));
	bz_vec_each(value, &outputs)
		put_string(&proto, NODE_OUTPUT, bz_ort_name(*value));
	put_string(&proto, NODE_NAME, name);
	put_string(&proto, NODE_OP_TYPE, op_type);
	put_string(&proto, NODE_DOMAIN, domain);
	bz_vec_each(attribute, &attributes)
		put_message(&proto, NODE_ATTRIBUTE, attribute_proto(e, node, *attribute));
	return proto;
}

/*
 * A file whose batch was made dynamic after its export often still declares a batch of 1 for the
 * values inside it. ONNX Runtime checks no such shape, and so runs that file.
 */
static struct leeway leeway_of(const struct bz_export_request *request, const OrtValueInfo *input)
{
	const char *name = bz_ort_name(input);

	return (struct leeway){ request->guessed_rank,
				!bz_map_get(request->checked, name, strlen(name)) };
}

static struct bz_text graph_proto(struct exporter *e)
{
	const bz_ort_nodes *nodes = &e->request->nodes;
	struct bz_text graph = { .arena = e->arena };
	struct bz_map defined = { 0 };

	bz_vec_each(node, nodes) {
		bz_ort_values writes = bz_ort_writes(e->arena, *node);

		bz_vec_each(value, &writes)
			bz_ort_add_name(e->arena, &defined, *value);
	}
	bz_vec_each(node, nodes) {
		bz_ort_values reads = bz_ort_reads(e->arena, *node);

		put_message(&graph, GRAPH_NODE, node_proto(e, *node));
		bz_vec_each(value, &reads) {
			if (!bz_ort_add_name(e->arena, &defined, *value))
				continue;
			if (bz_ort_is_constant(*value))
				put_initializer(e, &graph, *value);
			else
				bz_vec_push(e->arena, &e->exported.inputs, *value);
		}
	}
	bz_vec_each(value, &e->exported.inputs)
		put_value(&graph, GRAPH_INPUT, *value, leeway_of(e->request, *value));
	bz_vec_each(value, &e->request->outputs)
		put_value(&graph, GRAPH_OUTPUT, *value, as_inferred);
	return graph;
}

static void put_opsets(struct bz_text *model, const OrtGraph *graph)
{
	const char **domains;
	int64_t *versions;
	size_t count;

	bz_ort(Graph_GetNumOperatorSets, graph, &count);
	domains = bz_new_array(model->arena, const char *, count);
	versions = bz_new_array(model->arena, int64_t, count);
	bz_ort(Graph_GetOperatorSets, graph, domains, versions, count);
	for (size_t i = 0; i < count; i++) {
		struct bz_text opset = { .arena = model->arena };

		put_string(&opset, OPSET_DOMAIN, domains[i]);
		put_integer(&opset, OPSET_VERSION, versions[i]);
		put_message(model, MODEL_OPSET, opset);
	}
}

struct bz_exported bz_export(struct bz_arena *arena, const struct bz_export_request *request)
{
	struct bz_text model = { .arena = arena };
	struct exporter e = { arena, .request = request };

	bz_vec_push(arena, &e.exported.files, (struct braze_file){ 0 });
	put_integer(&model, MODEL_IR_VERSION, IR_VERSION);
	put_message(&model, MODEL_GRAPH, graph_proto(&e));
	put_opsets(&model, request->graph);
	e.exported.files.items[0] = (struct braze_file){ NULL, model.data, model.length };
	return e.exported;
}
