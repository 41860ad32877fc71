// SPDX-License-Identifier: MIT
/* Makes a module of fused groups: schedules each, gives its buffers storage, and compiles them. */
#include "compiler/codegen/codegen.h"

#include "base/error.h"
#include "compiler/codegen/generator.h"
#include "compiler/codegen/in_place.h"
#include "compiler/codegen/share.h"

struct generation {
	const struct bz_generator *generator;
	const struct bz_codegen_options *options;
	struct bz_module *module;
	struct bz_arena *arena;
	struct bz_storage **storages; /* by value */
	struct bz_value **homes;      /* by value: the input that it is stored over, or NULL */
	struct bz_map units;	      /* by a kernel's key */
	struct bz_text key;	      /* Each kernel's is made here in turn. */
	struct bz_map prepacked;      /* by what a preparing launch does */
};

static struct bz_storage *add_storage(struct generation *g, struct bz_storage model)
{
	struct bz_storage *storage;

	model.id = g->module->storages.count;
	storage = bz_memdup(g->arena, &model, sizeof(model));
	bz_vec_push(g->arena, &g->module->storages, storage);
	return storage;
}

static struct bz_storage *place(struct generation *g, const struct bz_value *value,
				struct bz_storage model)
{
	bz_assert(!g->storages[value->id]);
	model.bytes = bz_value_bytes(&g->module->graph->exprs, value);
	g->storages[value->id] = add_storage(g, model);
	return g->storages[value->id];
}

static void place_ports(struct generation *g)
{
	const struct bz_block *body = &g->module->graph->body;

	for (size_t i = 0; i < body->parameters.count; i++)
		place(g, body->parameters.items[i],
		      (struct bz_storage){ .role = BZ_STORAGE_INPUT, .port = i });
	for (size_t i = 0; i < body->results.count; i++)
		place(g, body->results.items[i]->value,
		      (struct bz_storage){ .role = BZ_STORAGE_OUTPUT, .port = i });
}

static struct bz_storage *storage_of(struct generation *g, const struct bz_value *value)
{
	if (g->homes[value->id])
		value = g->homes[value->id];
	if (g->storages[value->id])
		return g->storages[value->id];
	if (bz_made_by(value, BZ_OP_CONSTANT))
		return place(g, value,
			     (struct bz_storage){ .role = BZ_STORAGE_CONSTANT,
						  .data = value->node->attributes.data });
	return place(g, value, (struct bz_storage){ .role = BZ_STORAGE_TEMPORARY });
}

/* The layers of a model repeat their kernels, and each is compiled once. */
static size_t kernel_number(struct generation *g, const struct bz_kir *kir, const char *name)
{
	struct bz_text *key = &g->key;
	void **slot;

	key->length = 0;
	bz_kir_key(key, kir);
	bz_text_append(key, kir->descriptor.data, kir->descriptor.size);
	slot = bz_map_slot(g->arena, &g->units, key->data, key->length);
	if (!*slot) {
		struct bz_unit unit = { kir,
					{ bz_memdup(g->arena, key->data, key->length),
					  key->length },
					g->module->units.count,
					.blob.name = name };

		*slot = bz_memdup(g->arena, &unit, sizeof(unit));
		bz_vec_push(g->arena, &g->module->units, *slot);
	}
	return ((struct bz_unit *)*slot)->number;
}

static struct bz_launch launch_of(struct generation *g, const struct bz_kir *kir, const char *name,
				  struct bz_storage *const *packed)
{
	struct bz_launch launch = {
		.name = name,
		.kernel = kernel_number(g, kir, name),
		.sizes = { kir->sizes.items, kir->sizes.count, kir->sizes.capacity },
		.checks = { kir->checks.items, kir->checks.count, kir->checks.capacity },
		.tasks = kir->tasks,
		.grain = kir->grain,
		.scratch_bytes = kir->threads ? bz_expr_int(kir->exprs, 0) : kir->scratch_bytes,
	};

	bz_vec_each(buffer, &kir->buffers)
		bz_vec_push(g->arena, &launch.bindings,
			    (struct bz_binding){ buffer->value ? storage_of(g, buffer->value) :
								 packed[buffer->preparation],
						 buffer->written });
	return launch;
}

static bool is_fixed(const struct bz_expr *size)
{
	return bz_expr_constant(size, &(int64_t){ 0 });
}

/* Work on weights alone is done once, unless its results would take more memory than they do. */
static bool can_prepare(const struct bz_launch *launch)
{
	int64_t spare = 0, bytes;

	bz_vec_each(size, &launch->sizes)
		if (!is_fixed(*size))
			return false;
	bz_vec_each(binding, &launch->bindings) {
		enum bz_storage_role role = binding->storage->role;

		if (!bz_expr_constant(binding->storage->bytes, &bytes) ||
		    (binding->written ?
			     role != BZ_STORAGE_TEMPORARY :
			     role != BZ_STORAGE_CONSTANT && role != BZ_STORAGE_PREPACKED))
			return false;
		spare += binding->written ? -bytes : bytes;
	}
	return spare >= 0 && !launch->checks.count && is_fixed(launch->tasks);
}

/* Layers that share their weights share the prepacked copy too. */
static struct bz_storage *prepack(struct generation *g, const struct bz_preparation *preparation)
{
	struct bz_launch launch =
		launch_of(g, preparation->kernel, "pack", (struct bz_storage *[]){ NULL });
	struct bz_text key = { .arena = g->arena };
	void **prepacked;

	bz_text_append(&key, &launch.kernel, sizeof(launch.kernel));
	bz_text_append(&key, &launch.tasks, sizeof(launch.tasks));
	bz_vec_each(size, &launch.sizes)
		bz_text_append(&key, size, sizeof(*size));
	bz_vec_each(binding, &launch.bindings)
		bz_text_append(&key, &binding->storage, sizeof(binding->storage));
	prepacked = bz_map_slot(g->arena, &g->prepacked, key.data, key.length);
	if (*prepacked)
		return *prepacked;
	*prepacked = add_storage(g, (struct bz_storage){ .role = BZ_STORAGE_PREPACKED,
							 .bytes = preparation->bytes });
	bz_vec_each(binding, &launch.bindings)
		binding->storage = binding->storage ?: *prepacked;
	launch.panels = preparation->panels;
	bz_vec_push(g->arena, &g->module->preparations, launch);
	return *prepacked;
}

/* Returns a schedule for each group, of which those that feed another have none. */
static struct bz_schedule *schedule_groups(struct generation *g, const struct bz_fusion *fusion)
{
	struct bz_schedule *schedules =
		bz_new_array(g->arena, struct bz_schedule, fusion->groups.count);
	BZ_VEC(struct bz_kir *) kernels = { 0 };

	for (size_t i = 0; i < fusion->groups.count; i++) {
		if (fusion->groups.items[i]->feeds)
			continue;
		schedules[i] =
			g->generator->schedule(bz_body_of(fusion->groups.items[i]), g->options);
		if (!g->options->target->shares_kernels)
			continue;
		bz_vec_push(g->arena, &kernels, schedules[i].kernel);
		for (size_t j = 0; j < BZ_MAX_PREPARATIONS; j++)
			if (schedules[i].preparations[j].kernel)
				bz_generalise_kernel(schedules[i].preparations[j].kernel);
	}
	bz_share_kernels(g->arena, kernels.items, kernels.count);
	return schedules;
}

static void launch_group(struct generation *g, struct bz_group *group, struct bz_schedule schedule)
{
	struct bz_storage *packed[BZ_MAX_PREPARATIONS] = { 0 };
	struct bz_launch launch;

	for (size_t i = 0; i < BZ_MAX_PREPARATIONS; i++)
		if (schedule.preparations[i].kernel)
			packed[i] = prepack(g, &schedule.preparations[i]);
	if (schedule.workspace_bytes)
		packed[0] =
			add_storage(g, (struct bz_storage){ .role = BZ_STORAGE_TEMPORARY,
							    .bytes = schedule.workspace_bytes });
	launch = launch_of(g, schedule.kernel, bz_group_name(group), packed);
	if (!can_prepare(&launch)) {
		bz_vec_push(g->arena, &g->module->launches, launch);
		return;
	}
	bz_vec_each(binding, &launch.bindings)
		if (binding->written)
			binding->storage->role = BZ_STORAGE_PREPACKED;
	bz_vec_push(g->arena, &g->module->preparations, launch);
	group->runs_once = true;
}

static const struct bz_generator *generator_of(const struct bz_target *target)
{
	if (target->placement == BZ_PLACE_GPU)
		return &bz_cuda_generator;
	if (!bz_cpu_generator.schedule)
		bz_raise(
			BRAZE_ERROR_UNSUPPORTED,
			"cannot compile for %s: this braze was built without LLVM; use cuda, or a .bzp program with code for the CPU",
			target->name);
	return &bz_cpu_generator;
}

bool bz_codegen_knows(const char *name)
{
	struct bz_target target;

	return bz_target_find(name, &target) && generator_of(&target);
}

struct bz_module *bz_codegen(struct bz_fusion *fusion, const struct bz_codegen_options *options)
{
	const struct bz_generator *generator = generator_of(options->target);
	struct bz_graph *graph = fusion->graph;
	struct bz_codegen_options with_memo = *options;
	struct bz_schedule *schedules;
	struct generation g = {
		.generator = generator,
		.options = &with_memo,
		.module = bz_new(graph->arena, struct bz_module),
		.arena = graph->arena,
		.key.arena = graph->arena,
		.storages = bz_new_array(graph->arena, struct bz_storage *, graph->value_count),
	};

	with_memo.memo = bz_new(graph->arena, struct bz_map);
	g.module->graph = graph;
	g.module->target = options->target->name;
	g.module->fusion = fusion;
	g.homes = bz_store_in_place(fusion);
	place_ports(&g);
	schedules = schedule_groups(&g, fusion);
	for (size_t i = 0; i < fusion->groups.count; i++)
		if (schedules[i].kernel)
			launch_group(&g, fusion->groups.items[i], schedules[i]);
	return g.module;
}

static void gather_code(struct bz_module *module, enum bz_listing kind)
{
	struct bz_text listing = { .arena = module->graph->arena };

	bz_vec_each(at, &module->units) {
		const struct bz_unit *unit = *at;

		bz_vec_push(listing.arena, &module->kernels, unit->blob);
		if (unit->listing)
			bz_text_printf(&listing, "%s kernel %zu: %s\n%s\n",
				       kind == BZ_LIST_CUDA ? "//" : "#", unit->number,
				       unit->blob.name, unit->listing);
	}
	module->listing = bz_text_string(&listing);
}

void bz_compile_modules(struct bz_arena *arena, struct bz_module *const *modules, size_t count,
			const struct bz_codegen_options *options)
{
	BZ_VEC(struct bz_module *) chosen = { 0 };
	BZ_VEC(struct bz_unit *) units = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (strcmp(modules[i]->target, options->target->name) != 0)
			continue;
		bz_vec_push(arena, &chosen, modules[i]);
		bz_vec_each(unit, &modules[i]->units)
			bz_vec_push(arena, &units, *unit);
	}
	if (chosen.count)
		generator_of(options->target)->compile(arena, units.items, units.count, options);
	bz_vec_each(module, &chosen)
		gather_code(*module, options->listing);
}
