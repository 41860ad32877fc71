/* SPDX-License-Identifier: MIT */
/*
 * A kernel's fast forms, while they are being scheduled. Each does the plain form's work at some
 * sizes, and the engine uses it only after it has checked that. See firmware-stubs/cuda/abi.h.
 */
#ifndef BZ_COMPILER_CODEGEN_CUDA_FORMS_H
#define BZ_COMPILER_CODEGEN_CUDA_FORMS_H

#include "compiler/codegen/nest/nest.h"
#include "firmware-stubs/cuda/abi.h"

/* The largest GPUs have about this many multiprocessors. */
#define BZ_MULTIPROCESSORS 132

struct bz_forms {
	const struct bz_body *body;
	const struct bz_target *target;
	struct bz_cuda_kernel *kernel;
	struct bz_kir *plain;

	struct bz_kir *claimed, *last; /* The phases after the first belong to no form yet. */
	BZ_VEC(const struct bz_value *) operands;
	size_t plain_checks;		       /* The plain form has so many checks of its own. */
	const struct bz_expr *workspace_bytes; /* It is NULL if no form has a workspace. */
	enum braze_dtype workspace_dtype;
};

/* Returns one where @size is at most @limit, and zero elsewhere. */
const struct bz_expr *bz_is_at_most(const struct bz_expr *size, int64_t limit);

/* Whether the kernel has room for the buffers of a fast form. */
bool bz_forms_have_room(const struct bz_forms *forms);

/* Begins the next phase, of so many @threads. Its schedule sets the kernel IR's tasks. */
struct bz_nest *bz_forms_begin_phase(struct bz_forms *forms, int threads);

/* Returns the number of a buffer of @count elements, in which phases pass on partial results. */
int64_t bz_forms_workspace(struct bz_forms *forms, enum braze_dtype dtype,
			   const struct bz_expr *count);

/* Lets the check make up what @formula loads, except for indices. */
void bz_forms_add_operand(struct bz_forms *forms, const struct bz_formula *formula);

/* Makes a form of the phases begun since the last one. It runs where @applies is one, not zero. */
void bz_forms_add(struct bz_forms *forms, struct bz_cuda_form form, const struct bz_expr *applies);

/* Gives all forms the same parameters, and describes those to the engine. */
void bz_forms_finish(struct bz_forms *forms);

/* In place of that, gives @forms those of a finished @twin, whose plain form is the same. */
void bz_forms_adopt(struct bz_forms *forms, const struct bz_forms *twin);

/* Whether all that @body stores is of a float type, and with @halves of a 16-bit one. */
bool bz_stores_floats(const struct bz_body *body, bool halves);

/* Returns the precision of a form that rounds what it multiplies to @dtype. */
uint32_t bz_precision_of(enum braze_dtype dtype);

#endif
