// SPDX-License-Identifier: MIT
#include "provider/ort.h"

const OrtApi *bz_ort_api;

void bz_ort_raise_if(OrtStatus *status)
{
	struct braze_error *error;

	if (!status)
		return;
	error = bz_error_new(BRAZE_ERROR_INTERNAL, "%s", bz_ort_api->GetErrorMessage(status));
	bz_ort_api->ReleaseStatus(status);
	bz_raise_error(error);
}

static OrtErrorCode code_of(const struct braze_error *error)
{
	switch (braze_error_code(error)) {
	case BRAZE_ERROR_ARGUMENT:
	case BRAZE_ERROR_INDEX:
	case BRAZE_ERROR_VALUE:
		return ORT_INVALID_ARGUMENT;
	case BRAZE_ERROR_UNSUPPORTED:
		return ORT_NOT_IMPLEMENTED;
	default:
		return ORT_FAIL;
	}
}

OrtStatus *bz_ort_status(struct braze_error *error)
{
	OrtStatus *status;

	if (!error)
		return NULL;
	error = bz_error_wrap(error, "braze");
	status = bz_ort_api->CreateStatus(code_of(error), braze_error_message(error));
	braze_error_free(error);
	return status;
}

void bz_ort_log(const OrtLogger *logger, const char *message)
{
	bz_ort(Logger_LogMessage, logger, ORT_LOGGING_LEVEL_INFO, message, __FILE__, __LINE__,
	       BZ_PROVIDER_NAME);
}

static void add_present(struct bz_arena *arena, bz_ort_values *present, const bz_ort_values *values)
{
	bz_vec_each(value, values)
		if (*value)
			bz_vec_push(arena, present, *value);
}

bz_ort_values bz_ort_reads(struct bz_arena *arena, const OrtNode *node)
{
	bz_ort_values inputs, captures, reads = { 0 };

	bz_ort_list(arena, &inputs, Node, Inputs, node);
	bz_ort_list(arena, &captures, Node, ImplicitInputs, node);
	add_present(arena, &reads, &inputs);
	add_present(arena, &reads, &captures);
	return reads;
}

bz_ort_values bz_ort_writes(struct bz_arena *arena, const OrtNode *node)
{
	bz_ort_values outputs, writes = { 0 };

	bz_ort_list(arena, &outputs, Node, Outputs, node);
	add_present(arena, &writes, &outputs);
	return writes;
}

const char *bz_ort_name(const OrtValueInfo *value)
{
	const char *name = "";

	if (value)
		bz_ort(GetValueInfoName, value, &name);
	return name;
}

bool bz_ort_is_constant(const OrtValueInfo *value)
{
	bool is_constant;

	bz_ort(ValueInfo_IsConstantInitializer, value, &is_constant);
	return is_constant;
}

const OrtTypeInfo *bz_ort_type(const OrtValueInfo *value)
{
	const OrtTypeInfo *type = NULL;
	OrtStatus *untyped = bz_ort_api->GetValueInfoTypeInfo(value, &type);

	if (!untyped)
		return type;
	bz_ort_api->ReleaseStatus(untyped);
	return NULL;
}

bool bz_ort_is_tensor(const OrtValueInfo *value)
{
	const OrtTypeInfo *type = bz_ort_type(value);
	ONNXType kind = ONNX_TYPE_UNKNOWN;

	if (type)
		bz_ort(GetOnnxTypeFromTypeInfo, type, &kind);
	return kind == ONNX_TYPE_TENSOR;
}

bool bz_ort_add_name(struct bz_arena *arena, struct bz_map *names, const OrtValueInfo *value)
{
	const char *name = bz_ort_name(value);
	void **slot = bz_map_slot(arena, names, name, strlen(name));
	bool is_new = !*slot;

	*slot = names;
	return is_new;
}
