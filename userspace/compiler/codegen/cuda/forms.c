// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/forms.h"

/* The errors of many roundings to these types add up to well under so many bits. */
#define FLOAT16_PRECISION 8
#define BFLOAT16_PRECISION 5

const struct bz_expr *bz_is_at_most(const struct bz_expr *size, int64_t limit)
{
	const struct bz_expr *zero = bz_expr_int(size->pool, 0), *one = bz_expr_int(size->pool, 1);
	struct bz_range range = bz_expr_range(size);

	if (range.high <= limit || range.low > limit)
		return range.high <= limit ? one : zero;
	return bz_expr_min(bz_expr_max(bz_expr_offset(bz_expr_scale(size, -1), limit + 1), zero),
			   one);
}

/* The plain form has all the buffers but for a workspace. */
bool bz_forms_have_room(const struct bz_forms *forms)
{
	return forms->plain->buffers.count < BZ_CUDA_FORM_BUFFERS;
}

static void take_parameters(struct bz_kir *k, const struct bz_kir *from)
{
	k->buffers = from->buffers;
	k->sizes = from->sizes;
	k->checks = from->checks;
	k->in_place = from->in_place;
}

struct bz_nest *bz_forms_begin_phase(struct bz_forms *forms, int threads)
{
	struct bz_nest *nest = bz_new(forms->plain->arena, struct bz_nest);

	forms->plain_checks = forms->plain->checks.count;
	bz_nest_init(nest, forms->body, forms->target);
	take_parameters(nest->kir, forms->last);
	nest->kir->threads = threads;
	forms->last = forms->last->next_form = nest->kir;
	return nest;
}

int64_t bz_forms_workspace(struct bz_forms *forms, enum braze_dtype dtype,
			   const struct bz_expr *count)
{
	const struct bz_expr *bytes = bz_expr_scale(count, (int64_t)bz_dtypes[dtype].size);

	bz_assert(!forms->workspace_bytes || forms->workspace_dtype == dtype);
	forms->workspace_dtype = dtype;
	forms->workspace_bytes = bz_expr_max(forms->workspace_bytes ?: bytes, bytes);
	return bz_kir_prepacked(forms->last, 0, true);
}

void bz_forms_add_operand(struct bz_forms *forms, const struct bz_formula *f)
{
	if (f->kind == BZ_FORMULA_LOAD && f->dtype != BRAZE_BOOL)
		bz_vec_push(forms->plain->arena, &forms->operands, f->memory);
	else if (f->kind == BZ_FORMULA_APPLY && f->op == BZ_OP_CAST)
		bz_forms_add_operand(forms, f->operands[0]);
	else if (f->kind == BZ_FORMULA_APPLY && f->op == BZ_OP_SELECT)
		for (int arm = 1; arm <= 2; arm++)
			bz_forms_add_operand(forms, f->operands[arm]);
}

void bz_forms_add(struct bz_forms *forms, struct bz_cuda_form form, const struct bz_expr *applies)
{
	for (; forms->claimed != forms->last; forms->claimed = forms->claimed->next_form) {
		const struct bz_kir *k = forms->claimed->next_form;
		int64_t shared = 0;

		bz_assert(form.phase_count < BZ_CUDA_MAX_PHASES);
		bz_assert(bz_expr_constant(k->scratch_bytes, &shared) &&
			  shared <= (int64_t)BZ_CUDA_MAX_SHARED_BYTES);
		form.phases[form.phase_count++] = (struct bz_cuda_phase){
			(uint32_t)k->threads, (uint32_t)shared,
			(uint32_t)bz_kir_argument(forms->last, bz_expr_mul(k->tasks, applies))
		};
	}
	bz_assert(forms->kernel->form_count < BZ_CUDA_MAX_FORMS);
	forms->kernel->forms[forms->kernel->form_count++] = form;
}

static struct bz_cuda_buffer describe(const struct bz_forms *forms,
				      const struct bz_kir_buffer *buffer)
{
	enum bz_cuda_role role = buffer->written ? BZ_ROLE_RESULT : BZ_ROLE_GIVEN;

	if (!buffer->value)
		return (struct bz_cuda_buffer){ BZ_ROLE_WORKSPACE, forms->workspace_dtype };
	bz_vec_each(operand, &forms->operands)
		if (*operand == buffer->value)
			role = BZ_ROLE_OPERAND;
	return (struct bz_cuda_buffer){ role, buffer->value->dtype };
}

void bz_forms_finish(struct bz_forms *forms)
{
	struct bz_cuda_kernel *kernel = forms->kernel;

	for (struct bz_kir *k = forms->plain; k != forms->last; k = k->next_form)
		take_parameters(k, forms->last);
	kernel->threads = (uint32_t)forms->plain->threads;
	kernel->buffer_count = (uint32_t)forms->last->buffers.count;
	kernel->size_count = (uint32_t)forms->last->sizes.count;
	bz_assert(!kernel->form_count || kernel->buffer_count <= BZ_CUDA_FORM_BUFFERS);
	for (size_t i = 0; kernel->form_count && i < kernel->buffer_count; i++)
		kernel->buffers[i] = describe(forms, &forms->last->buffers.items[i]);
}

/* A fast form's check blames the same node as one of the plain form's, whose origin is this
 * layer's. */
static const char *own_origin(const struct bz_forms *forms, const struct bz_forms *twin,
			      size_t check)
{
	const char *const *origins = twin->plain->checks.items;
	size_t same = 0;

	while (same < twin->plain_checks && origins[same] != origins[check])
		same++;
	bz_assert(same < twin->plain_checks);
	return forms->plain->checks.items[same];
}

void bz_forms_adopt(struct bz_forms *forms, const struct bz_forms *twin)
{
	struct bz_kir *k = forms->plain;

	*forms->kernel = *twin->kernel;
	forms->workspace_bytes = twin->workspace_bytes;
	k->next_form = twin->plain->next_form;
	k->sizes = twin->plain->sizes;
	if (twin->workspace_bytes)
		bz_kir_prepacked(k, 0, true);
	for (size_t i = k->checks.count; i < twin->plain->checks.count; i++)
		bz_vec_push(k->arena, &k->checks, own_origin(forms, twin, i));
}

bool bz_stores_floats(const struct bz_body *body, bool halves)
{
	bz_vec_each(store, &body->stores)
		if (halves ? !bz_dtype_is_half(store->memory->dtype) :
			     !bz_dtype_is(store->memory->dtype, BZ_CLASS_FLOAT))
			return false;
	return true;
}

uint32_t bz_precision_of(enum braze_dtype dtype)
{
	if (bz_dtype_is_half(dtype))
		return dtype == BRAZE_FLOAT16 ? FLOAT16_PRECISION : BFLOAT16_PRECISION;
	return BZ_FLOAT32_PRECISION;
}
