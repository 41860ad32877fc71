// SPDX-License-Identifier: MIT
#include "compiler/codegen/generator.h"

#include <stdio.h>
#include <string.h>

#include "compiler/codegen/cuda/emit.h"
#include "compiler/codegen/cuda/schedule.h"

/* Kernels are the same code only if this is equal too, so the forms' IR need not be compared. */
struct descriptor {
	struct bz_cuda_kernel kernel;
	const struct bz_kir *forms; /* This is the first phase, or NULL. */
};

static void offer_forms(struct bz_forms *forms)
{
	const struct bz_body *body = forms->body;

	if (body->feeder) {
		if (!bz_cuda_offer_flash(forms))
			bz_cuda_offer_split_attention(forms);
	} else if (body->matmul) {
		bz_cuda_offer_gemv(forms);
		bz_cuda_offer_mma(forms);
	} else {
		bz_cuda_offer_scan(forms);
	}
}

/* Equal plain forms at equal sizes do the same work, so the same fast forms serve both. */
static const struct bz_forms **find_twin(struct bz_map *memo, const struct bz_forms *forms)
{
	struct bz_kir *k = forms->plain;
	struct bz_text key = { .arena = k->arena };

	bz_kir_key(&key, k);
	bz_text_append(&key, forms->kernel, sizeof(*forms->kernel));
	bz_text_append(&key, &k->tasks, sizeof(k->tasks));
	bz_vec_each(size, &k->sizes)
		bz_text_append(&key, size, sizeof(*size));
	return (const struct bz_forms **)bz_map_slot(k->arena, memo, key.data, key.length);
}

/* A model's layers repeat their kernels, and the fast forms are many times the plain one's size. */
static void add_forms(struct bz_map *memo, struct bz_forms *forms)
{
	bool may_have_forms = forms->body->matmul || forms->body->group->kind == BZ_GROUP_SERIAL;
	const struct bz_forms **twin;

	if (!may_have_forms || !bz_forms_have_room(forms)) {
		bz_forms_finish(forms);
		return;
	}
	twin = find_twin(memo, forms);
	if (*twin) {
		bz_forms_adopt(forms, *twin);
		return;
	}
	offer_forms(forms);
	bz_forms_finish(forms);
	*twin = forms;
}

static struct bz_schedule schedule(const struct bz_body *body,
				   const struct bz_codegen_options *options)
{
	struct bz_arena *arena = body->group->space.exprs->arena;
	struct descriptor *descriptor = bz_new(arena, struct descriptor);
	struct bz_forms *forms = bz_new(arena, struct bz_forms);
	struct bz_nest nest;
	struct bz_kir *k;

	descriptor->kernel.source_offset = sizeof(descriptor->kernel);
	bz_nest_init(&nest, body, options->target);
	k = nest.kir;
	if (body->feeder) {
		bz_cuda_schedule_attention(&nest);
	} else if (body->matmul) {
		bz_cuda_schedule_matmul(&nest);
		bz_cuda_describe_gemm(&nest, &descriptor->kernel);
	} else if (body->group->kind == BZ_GROUP_SERIAL) {
		bz_cuda_schedule_serial(&nest);
	} else if (!bz_cuda_schedule_transpose(&nest)) {
		bz_cuda_schedule_loops(&nest);
	}
	*forms = (struct bz_forms){ body, options->target, &descriptor->kernel,
				    k,	  .claimed = k,	   .last = k };
	add_forms(options->memo, forms);
	descriptor->forms = k->next_form;
	k->descriptor = (struct bz_span){ descriptor, sizeof(*descriptor) };
	k->grain = bz_expr_int(k->exprs, 1);
	return (struct bz_schedule){ .kernel = k, .workspace_bytes = forms->workspace_bytes };
}

/* Appends each fast form to @code as a program of its own, and its functions alone to @listing. */
static void write_forms(struct bz_text *code, struct bz_text *listing,
			const struct bz_cuda_kernel *kernel, const struct bz_kir *k)
{
	for (const struct bz_cuda_form *form = kernel->forms;
	     form < kernel->forms + kernel->form_count; form++) {
		size_t start;

		bz_text_append(code, "", 1);
		bz_text_printf(code, "%s%s", bz_cuda_prelude, bz_cuda_form_prelude);
		start = code->length;
		for (uint32_t phase = 0; phase < form->phase_count; phase++) {
			k = k->next_form;
			bz_cuda_emit(code, k,
				     bz_format(code->arena, "%s_%s%s", kernel->name, form->name,
					       phase ? BZ_CUDA_FINISH_SUFFIX : ""),
				     kernel);
		}
		if (listing)
			bz_text_printf(listing,
				       "\n// This fast form runs once it has passed its check.\n%s",
				       code->data + start);
	}
}

static void print_kernels(struct bz_text *text, const struct bz_kir *k)
{
	bz_kir_print(text, k);
	if (k->next_form) {
		bz_text_printf(text, "# a phase of a fast form\n");
		print_kernels(text, k->next_form);
	}
}

/* The code is source. The engine compiles it, for the GPU that it finds. */
static void write_unit(struct bz_arena *arena, struct bz_unit *unit, enum bz_listing listing)
{
	struct bz_cuda_kernel kernel =
		((const struct descriptor *)unit->kir->descriptor.data)->kernel;
	struct bz_text code = { .arena = arena }, text = { .arena = arena };
	size_t number = unit->number, start;

	(void)snprintf(kernel.name, sizeof(kernel.name), "k%zu_%s", number, unit->blob.name);
	bz_text_append(&code, &kernel, sizeof(kernel));
	if (!number)
		bz_text_printf(&code, "%s", bz_cuda_prelude);
	start = code.length;
	bz_cuda_emit(&code, unit->kir, kernel.name, &kernel);
	if (listing == BZ_LIST_CUDA) {
		if (!number)
			bz_text_printf(&text, "%s%s", bz_cuda_prelude, bz_cuda_form_prelude);
		if (kernel.flags & BZ_CUDA_HAS_GEMM)
			bz_text_printf(&text, "// cuBLASLt runs in its place, where present.\n");
		bz_text_printf(&text, "%s", code.data + start);
	} else if (listing == BZ_LIST_KERNEL) {
		print_kernels(&text, unit->kir);
	}
	write_forms(&code, listing == BZ_LIST_CUDA ? &text : NULL, &kernel, unit->kir);
	unit->blob.code = code.data;
	unit->blob.size = code.length;
	unit->listing = text.length ? bz_text_string(&text) : NULL;
}

static void compile(struct bz_arena *arena, struct bz_unit *const *units, size_t count,
		    const struct bz_codegen_options *options)
{
	if (options->listing == BZ_LIST_LLVM || options->listing == BZ_LIST_ASSEMBLY)
		bz_raise(BRAZE_ERROR_ARGUMENT, "target %s has only kernel IR and CUDA source",
			 options->target->name);
	for (size_t i = 0; i < count; i++)
		write_unit(arena, units[i], options->listing);
}

const struct bz_generator bz_cuda_generator = { schedule, compile };
