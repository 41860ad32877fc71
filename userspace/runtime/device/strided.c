// SPDX-License-Identifier: MIT
#include "runtime/device/strided.h"

#include "base/dtype.h"
#include "base/error.h"

struct bz_strided bz_strided_of(const struct braze_tensor *dense)
{
	struct bz_strided view = { dense->data, bz_is_on_gpu(dense), bz_dtypes[dense->dtype].size,
				   .rank = dense->rank };
	size_t stride = view.element_bytes;

	for (int axis = dense->rank; axis-- > 0; stride *= (size_t)dense->shape[axis])
		view.axes[axis] = (struct bz_strided_axis){ (size_t)dense->shape[axis], stride };
	return view;
}

struct bz_strided bz_strided_narrow(struct bz_strided view, int axis, int64_t start, int64_t size)
{
	view.data += (size_t)start * view.axes[axis].stride;
	view.axes[axis].size = (size_t)size;
	return view;
}

/* Takes into the element every axis that goes on from its end, in both views. */
static void merge_dense_axes(struct bz_strided *to, struct bz_strided *from)
{
	for (int axis = to->rank; axis-- > 0;) {
		if (to->axes[axis].size != 1 && (to->axes[axis].stride != to->element_bytes ||
						 from->axes[axis].stride != to->element_bytes))
			continue;
		to->element_bytes *= to->axes[axis].size;
		for (int i = axis; i + 1 < to->rank; i++) {
			to->axes[i] = to->axes[i + 1];
			from->axes[i] = from->axes[i + 1];
		}
		axis = --to->rank;
	}
}

void bz_strided_copy(const struct bz_gpu_place *place, struct bz_strided to, struct bz_strided from)
{
	size_t runs = 1;

	merge_dense_axes(&to, &from);
	for (int axis = 0; axis < to.rank; axis++)
		runs *= to.axes[axis].size;
	for (size_t run = 0; to.element_bytes && run < runs; run++) {
		struct bz_buffer target = { to.data, to.element_bytes, to.on_gpu };
		struct bz_buffer source = { from.data, to.element_bytes, from.on_gpu };
		size_t rest = run;

		for (int axis = to.rank; axis-- > 0; rest /= to.axes[axis].size) {
			target.data += rest % to.axes[axis].size * to.axes[axis].stride;
			source.data += rest % to.axes[axis].size * from.axes[axis].stride;
		}
		bz_raise_if(bz_buffer_copy(place, target, source));
	}
}
