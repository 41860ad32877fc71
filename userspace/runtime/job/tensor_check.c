// SPDX-License-Identifier: MIT
#include "runtime/job/tensor_check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/dtype.h"

#define SHAPE_TEXT_BYTES (BRAZE_MAX_RANK * sizeof(", -9223372036854775808"))

size_t bz_tensor_bytes(const struct braze_tensor *tensor)
{
	size_t bytes = bz_dtypes[tensor->dtype].size;

	for (int axis = 0; axis < tensor->rank; axis++)
		if (tensor->shape[axis] < 0 ||
		    __builtin_mul_overflow(bytes, tensor->shape[axis], &bytes))
			return SIZE_MAX;
	return bytes;
}

struct braze_error *bz_check_tensor(const char *name, const struct braze_tensor *tensor,
				    enum braze_dtype dtype, bool on_stream)
{
	for (size_t i = 0; i < BZ_COUNT_OF(tensor->reserved); i++)
		if (tensor->reserved[i])
			return bz_wrong_argument("%s: the tensor's reserved words must be zero",
						 name);
	if (tensor->flags & ~(uint64_t)BRAZE_TENSOR_ON_GPU)
		return bz_wrong_argument("%s: the tensor has an unknown flag", name);
	if (tensor->flags && !on_stream)
		return bz_wrong_argument("%s: a tensor on a GPU needs braze_model_run_on_stream()",
					 name);
	if (tensor->dtype != dtype)
		return bz_wrong_argument("%s: expected %s, got %s", name, bz_dtypes[dtype].name,
					 (unsigned int)tensor->dtype < BZ_DTYPE_COUNT ?
						 bz_dtypes[tensor->dtype].name :
						 "an unknown type");
	if (tensor->rank < 0 || tensor->rank > BRAZE_MAX_RANK)
		return bz_wrong_argument("%s: a tensor has at most %d axes, got %d", name,
					 BRAZE_MAX_RANK, tensor->rank);
	return NULL;
}

static const char *shape_text(char *text, const struct braze_tensor *tensor)
{
	char *end = text;

	*end = 0;
	for (int axis = 0; axis < tensor->rank; axis++)
		end += sprintf(end, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
	return text;
}

struct braze_error *bz_check_output(const struct braze_tensor *expected,
				    const struct braze_tensor *given, bool on_stream)
{
	struct braze_error *error =
		bz_check_tensor(expected->name, given, expected->dtype, on_stream);
	char wanted[SHAPE_TEXT_BYTES], got[SHAPE_TEXT_BYTES];
	bool fits = given->rank == expected->rank;

	if (error)
		return error;
	for (int axis = 0; fits && axis < given->rank; axis++)
		fits = expected->shape[axis] < 0 || expected->shape[axis] == given->shape[axis];
	if (fits && bz_tensor_bytes(given) != SIZE_MAX)
		return NULL;
	return bz_wrong_argument("%s: expected shape [%s], got [%s]", expected->name,
				 shape_text(wanted, expected), shape_text(got, given));
}

static int by_address(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct bz_extent *)left)->data;
	uintptr_t b = (uintptr_t)((const struct bz_extent *)right)->data;

	return (a > b) - (a < b);
}

static uintptr_t end_of(const struct bz_extent *extent)
{
	return (uintptr_t)extent->data + extent->size;
}

/* Up to the first fault, a written extent overlaps nothing, so it can only be the furthest one. */
struct braze_error *bz_check_apart(struct bz_extent *extents, size_t count)
{
	const struct bz_extent *furthest = NULL;

	qsort(extents, count, sizeof(*extents), by_address);
	for (const struct bz_extent *at = extents; at < extents + count; at++) {
		if (!at->size)
			continue;
		if (furthest && (uintptr_t)at->data < end_of(furthest) &&
		    (at->written || furthest->written))
			return bz_wrong_argument(
				"%s: the model writes to it, and it shares memory with %s",
				furthest->written ? furthest->name : at->name,
				furthest->written ? at->name : furthest->name);
		if (!furthest || end_of(at) > end_of(furthest))
			furthest = at;
	}
	return NULL;
}
