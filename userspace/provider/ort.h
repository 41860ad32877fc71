/* SPDX-License-Identifier: MIT */
/* ONNX Runtime's C API, with its statuses raised as errors and its lists put in an arena. */
#ifndef BZ_PROVIDER_ORT_H
#define BZ_PROVIDER_ORT_H

#include <onnxruntime_c_api.h>

#include "base/map.h"
#include "base/vec.h"

#define BZ_PROVIDER_NAME "BrazeExecutionProvider"

/* The provider keeps to the API of ONNX Runtime 1.24, whatever the version of the headers. */
#define BZ_ORT_API_VERSION 24

_Static_assert(ORT_API_VERSION >= BZ_ORT_API_VERSION, "ONNX Runtime 1.24 or later is needed");

/* It is set when ONNX Runtime loads the library. */
extern const OrtApi *bz_ort_api;

/* Calls a function of the API that returns a status, and raises if it fails. */
#define bz_ort(function, ...) bz_ort_raise_if(bz_ort_api->function(__VA_ARGS__))

void bz_ort_raise_if(OrtStatus *status);

/* Consumes @error, and returns a status for ONNX Runtime. NULL stays NULL. */
OrtStatus *bz_ort_status(struct braze_error *error);

void bz_ort_log(const OrtLogger *logger, const char *message);

typedef BZ_VEC(const OrtNode *) bz_ort_nodes;
typedef BZ_VEC(const OrtValueInfo *) bz_ort_values;

/* Sets the vector @list to what the pair OWNER_GetNumWHAT and OWNER_GetWHAT give for @object. */
#define bz_ort_list(arena, list, owner, what, object)                                    \
	do {                                                                             \
		bz_ort(owner##_GetNum##what, object, &(list)->count);                    \
		(list)->capacity = (list)->count;                                        \
		(list)->items = bz_alloc(arena, (list)->count, sizeof(*(list)->items));  \
		if ((list)->count)                                                       \
			bz_ort(owner##_Get##what, object, (list)->items, (list)->count); \
	} while (0)

/* Returns the inputs that @node has, and then the values that its subgraphs capture. */
bz_ort_values bz_ort_reads(struct bz_arena *arena, const OrtNode *node);

/* Returns the outputs that @node has. */
bz_ort_values bz_ort_writes(struct bz_arena *arena, const OrtNode *node);

/* The name is "" for NULL, which stands for an input or output that is left out. */
const char *bz_ort_name(const OrtValueInfo *value);

/* Adds the name of @value to the set @names, and returns whether it is new there. */
bool bz_ort_add_name(struct bz_arena *arena, struct bz_map *names, const OrtValueInfo *value);

bool bz_ort_is_constant(const OrtValueInfo *value);

/* Returns NULL if ONNX Runtime has inferred no type. */
const OrtTypeInfo *bz_ort_type(const OrtValueInfo *value);

/* Returns whether @value is known to be a dense tensor. */
bool bz_ort_is_tensor(const OrtValueInfo *value);

#endif
