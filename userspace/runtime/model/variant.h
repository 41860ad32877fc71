/* SPDX-License-Identifier: MIT */
/*
 * The cache of a model's variants: its code compiled again, for certain sizes or values of inputs.
 * They run on the model's device, and share its weights, both as they are and prepacked.
 */
#ifndef BZ_RUNTIME_MODEL_VARIANT_H
#define BZ_RUNTIME_MODEL_VARIANT_H

#include "runtime/model/model.h"

/* Past so many that are not permanent, the least recently used one goes. */
#define BZ_MOST_VARIANTS 16

struct bz_variant {
	struct bz_arena arena;
	struct bz_compiled code;
	const void *key;   /* It is what lookups compare. With NULL, none finds the variant. */
	bool is_permanent; /* It stays for as long as the model. */

	size_t users;
	struct bz_variant *next;
};

/* The caller holds the new, empty variant until @scratch is released. Raises. */
struct bz_variant *bz_variant_new(struct bz_arena *scratch);

/* Compiles @source into @variant and loads it. The weights stay whole until @scratch goes. Raises.
 */
void bz_variant_compile(struct braze_model *model, struct bz_variant *variant,
			struct bz_arena *scratch, const struct bz_source *source);

void bz_variant_add(struct braze_model *model, struct bz_variant *variant);

/* Returns one that @fits, for the caller to release, or NULL. @fits is called under a lock. */
struct bz_variant *bz_variant_find(struct braze_model *model,
				   bool (*fits)(const void *key, const void *context),
				   const void *context);
void bz_variant_release(void *variant);

void bz_variants_free(struct braze_model *model);

/* Returns the model's stored graph, which is whole until @scratch goes. Raises if it has none. */
struct bz_source bz_stored_source(const struct braze_model *model, struct bz_arena *scratch);

/* Raises unless the model has code of its own. */
void bz_expect_own_code(const struct braze_model *model);

#endif
