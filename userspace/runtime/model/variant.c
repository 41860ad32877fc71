// SPDX-License-Identifier: MIT
#include "runtime/model/variant.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/pages.h"
#include "runtime/device/name.h"
#include "runtime/device/weights.h"

void bz_expect_own_code(const struct braze_model *model)
{
	if (!model->own.executable)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "%s", model->reimport->reason);
}

struct bz_source bz_stored_source(const struct braze_model *model, struct bz_arena *scratch)
{
	bz_expect_own_code(model);
	bz_weights_borrow(model->weights, scratch);
	return (struct bz_source){ .program = &model->own.program,
				   .fusion = model->own.program.fusion,
				   .threads = model->site.threads,
				   .orders_caches = model->ports.has_ordered_caches };
}

void bz_variant_release(void *object)
{
	struct bz_variant *variant = object;
	bool is_last;

	bz_lock(BZ_LOCK_LISTS);
	is_last = !--variant->users;
	bz_unlock(BZ_LOCK_LISTS);
	if (is_last) {
		bz_arena_release(&variant->arena);
		free(variant);
	}
}

struct bz_variant *bz_variant_new(struct bz_arena *scratch)
{
	struct bz_variant *variant = calloc(1, sizeof(*variant));

	if (!variant)
		bz_raise_error(bz_error_no_memory());
	variant->users = 1;
	bz_arena_defer(scratch, bz_variant_release, variant);
	return variant;
}

/* Devices know weights by their addresses, so equal constants must be in one place to be shared. */
static void share_pools(struct braze_model *model, struct bz_program *program)
{
	const struct bz_span *pools;

	bz_lock(BZ_LOCK_LISTS);
	pools = model->pools;
	bz_unlock(BZ_LOCK_LISTS);
	for (size_t i = 0; pools && i < BZ_POOL_COUNT; i++) {
		struct bz_span *own = &program->segments.items[i];

		if (own->size != pools[i].size || memcmp(own->data, pools[i].data, own->size) != 0)
			continue;
		bz_pages_discard((char *)own->data, own->size);
		*own = pools[i];
	}
}

void bz_variant_compile(struct braze_model *model, struct bz_variant *variant,
			struct bz_arena *scratch, const struct bz_source *source)
{
	struct bz_compiled *code = &variant->code;
	int64_t start = bz_nanoseconds();

	bz_weights_borrow(model->weights, scratch);
	code->program = model->compiler->compile(&variant->arena, source, &model->targets);
	code->executable = code->program.executables.items;
	if (model->targets.count > 1)
		code->gpu_executable = bz_executable_for(&code->program, model->targets.items[1]);
	if (bz_output_count(code->executable) !=
	    model->ports.output_count - model->ports.cache_count)
		bz_raise(BRAZE_ERROR_MODEL,
			 "compiled for these inputs, the model has other outputs or caches");
	share_pools(model, &code->program);
	bz_site_load(&model->site, &variant->arena, code, NULL);
	bz_weights_keep(model->weights, scratch, &code->program, code->executable);
	bz_log_line("compiled a variant for certain inputs in %.3f s", bz_seconds_since(start));
}

/* The caller holds the lock. Returns the variant that it has taken off the list, or NULL. */
static struct bz_variant *evict(struct braze_model *model)
{
	size_t count = 0;

	for (struct bz_variant **link = &model->variants, *at; (at = *link); link = &at->next) {
		if (!at->is_permanent && ++count > BZ_MOST_VARIANTS) {
			*link = at->next;
			return at;
		}
	}
	return NULL;
}

void bz_variant_add(struct braze_model *model, struct bz_variant *variant)
{
	struct bz_variant *evicted;

	bz_lock(BZ_LOCK_LISTS);
	if (!model->pools) {
		model->pools = variant->code.program.segments.items;
		variant->is_permanent = true;
	}
	variant->users++;
	variant->next = model->variants;
	model->variants = variant;
	evicted = evict(model);
	bz_unlock(BZ_LOCK_LISTS);
	if (evicted)
		bz_variant_release(evicted);
}

struct bz_variant *bz_variant_find(struct braze_model *model,
				   bool (*fits)(const void *key, const void *context),
				   const void *context)
{
	struct bz_variant **link = &model->variants, *found;

	bz_lock(BZ_LOCK_LISTS);
	while ((found = *link) && !(found->key && fits(found->key, context)))
		link = &found->next;
	if (found) {
		*link = found->next;
		found->next = model->variants;
		model->variants = found;
		found->users++;
	}
	bz_unlock(BZ_LOCK_LISTS);
	return found;
}

/* The one whose pools the others share goes last. */
void bz_variants_free(struct braze_model *model)
{
	struct bz_variant *lender = NULL;

	for (struct bz_variant *variant = model->variants, *next; variant; variant = next) {
		next = variant->next;
		if (variant->code.program.segments.items == model->pools)
			lender = variant;
		else
			bz_variant_release(variant);
	}
	if (lender)
		bz_variant_release(lender);
}
