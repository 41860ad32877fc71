// SPDX-License-Identifier: MIT
#include "runtime/model/reimport.h"

#include "base/map.h"
#include "runtime/model/variant.h"

/* An input whose value a variant is made for has at most so many elements. */
#define MAX_ELEMENTS 1024

/* A run tries these in order, for as long as a guard refuses its sizes. */
enum level {
	OPTIMISTIC, /* This is the model's own code, but for any pins. */
	GENERAL,    /* One variant serves all the sizes that the optimistic code guards against. */
	FIXED_ONES, /* The symbolic dimensions that are 1 are fixed, for that may change a rank. */
	FIXED_ALL,
};

static const enum bz_import_mode modes[] = {
	[OPTIMISTIC] = BZ_IMPORT_OPTIMISTIC,
	[GENERAL] = BZ_IMPORT_GENERAL,
	[FIXED_ONES] = BZ_IMPORT_GENERAL,
	[FIXED_ALL] = BZ_IMPORT_EXACT,
};

struct run {
	struct braze_model *model;
	const struct bz_call *call;
	const struct braze_placement **placement;
	enum level level;
	bz_fixed_sizes sizes;
	struct bz_arena scratch;

	/* Unlike the above, these last from one attempt to the next. */
	struct bz_arena *findings;
	BZ_VEC(struct bz_departure) departures;
	BZ_VEC(const char *) wrong_guesses;
};

struct compilation {
	struct run *run;
	struct bz_variant *variant;
	struct bz_onnx_source *onnx; /* It is also the variant's key. */
	struct bz_arena *scratch;
};

static const struct braze_tensor *given(const struct braze_model *model, const struct bz_call *call,
					const char *name)
{
	for (size_t i = 0; i < call->input_count; i++)
		if (!strcmp(bz_given_name(&model->ports, call->inputs, i), name))
			return &call->inputs[i];
	return NULL;
}

static bool needs_other_code(const struct braze_model *model, const struct bz_call *call)
{
	bz_vec_each(pin, &model->reimport->onnx->pins)
		if (given(model, call, pin->name))
			return true;
	return !model->own.executable;
}

static bool is_short_list(const struct braze_tensor *x)
{
	int64_t count = x->rank == 1 ? x->shape[0] : 1;

	return (x->rank == 0 || x->rank == 1) && count >= 0 && count <= MAX_ELEMENTS &&
	       (unsigned int)x->dtype < BZ_DTYPE_COUNT && (!count || x->data) && !x->flags;
}

static bool agrees(const struct run *run, const struct bz_onnx_pin *pin)
{
	const struct braze_tensor *x = given(run->model, run->call, pin->name);
	const struct bz_tensor *y = &pin->tensor;

	if (!x || !y->data)
		return !x && !y->data;
	return is_short_list(x) && x->dtype == y->dtype && x->rank == y->rank &&
	       (!x->rank || x->shape[0] == y->dims[0]) &&
	       (pin->kind == BZ_PIN_LENGTH || !bz_tensor_bytes(x) ||
		!memcmp(x->data, y->data, bz_tensor_bytes(x)));
}

/* Returns the axes of @x that cannot share a symbol with the @earlier ones, and adds the rest. */
static uint32_t own_axes(struct run *run, const struct braze_port *port,
			 const struct braze_tensor *x, struct bz_map *earlier)
{
	const uint32_t all = (1u << x->rank) - 1;
	uint32_t own = 0;

	if (x->rank != port->rank)
		return all;
	for (int axis = 0; axis < port->rank; axis++) {
		const struct braze_dim *dim = &port->dims[axis];
		void **size = dim->name ? bz_map_slot(run->findings, earlier, dim->name,
						      strlen(dim->name)) :
					  NULL;

		/* An optional port has the shape of its default value. */
		if (!size && port->optional && dim->size != x->shape[axis])
			return all;
		if (size && !*size)
			*size = (void *)&x->shape[axis];
		if (size && *(const int64_t *)*size != x->shape[axis])
			own |= 1u << axis;
	}
	return own;
}

/* Declared shapes are only hints. Those of caches are not, for a state goes by them. */
static void find_departures(void *context)
{
	struct run *run = context;
	const struct bz_ports *ports = &run->model->ports;
	struct bz_map sizes = { 0 };

	for (size_t i = 0; !ports->cache_count && i < ports->input_count; i++) {
		const struct braze_port *port = &ports->inputs[i];
		const struct braze_tensor *x = given(run->model, run->call, port->name);
		struct bz_departure departure = { .name = port->name };

		if (!x || x->rank < 0 || x->rank > BRAZE_MAX_RANK || x->dtype != port->dtype)
			continue;
		departure.rank = x->rank;
		departure.own_axes = own_axes(run, port, x, &sizes);
		if (departure.own_axes || x->rank != port->rank)
			bz_vec_push(run->findings, &run->departures, departure);
	}
}

/* They are in the order of the ports. Tensors of a wrong rank or size are for the run to refuse. */
static void choose_sizes(struct run *run)
{
	const struct bz_departure *next = run->departures.items;
	size_t left = run->departures.count;

	for (size_t i = 0; run->level >= FIXED_ONES && i < run->model->ports.input_count; i++) {
		const struct braze_port *port = &run->model->ports.inputs[i];
		const struct braze_tensor *x = given(run->model, run->call, port->name);
		uint32_t own = 0;

		if (left && next->name == port->name) {
			own = next++->own_axes;
			left--;
		}
		for (int axis = 0; x && (own || x->rank == port->rank) && axis < x->rank; axis++) {
			struct braze_dim size = { x->shape[axis], port->dims[axis].name };

			if (own >> axis & 1)
				size.name = bz_own_symbol(&run->scratch, port->name, axis);
			if (size.name && size.size >= 0 && size.size <= BZ_MAX_SIZE &&
			    (size.size == 1 || run->level == FIXED_ALL))
				bz_vec_push(&run->scratch, &run->sizes, size);
		}
	}
}

static bool has_findings(const struct bz_onnx_source *onnx, const struct run *run)
{
	if (onnx->departures.count != run->departures.count ||
	    onnx->wrong_guesses.count != run->wrong_guesses.count)
		return false;
	for (size_t i = 0; i < run->departures.count; i++) {
		const struct bz_departure *a = &onnx->departures.items[i],
					  *b = &run->departures.items[i];

		if (a->name != b->name || a->rank != b->rank || a->own_axes != b->own_axes)
			return false;
	}
	for (size_t i = 0; i < run->wrong_guesses.count; i++)
		if (strcmp(onnx->wrong_guesses.items[i], run->wrong_guesses.items[i]) != 0)
			return false;
	return true;
}

static bool fits(const void *key, const void *context)
{
	const struct bz_onnx_source *onnx = key;
	const struct run *run = context;

	if (onnx->mode != modes[run->level] || onnx->sizes.count != run->sizes.count ||
	    !has_findings(onnx, run))
		return false;
	for (size_t i = 0; i < run->sizes.count; i++)
		if (onnx->sizes.items[i].size != run->sizes.items[i].size ||
		    strcmp(onnx->sizes.items[i].name, run->sizes.items[i].name) != 0)
			return false;
	bz_vec_each(pin, &onnx->pins)
		if (!agrees(run, pin))
			return false;
	return true;
}

static void give_values(const struct compilation *c)
{
	bz_vec_each(pin, &c->onnx->pins) {
		const struct braze_tensor *x = given(c->run->model, c->run->call, pin->name);

		if (!x)
			continue;
		if (!is_short_list(x))
			bz_raise(
				BRAZE_ERROR_ARGUMENT,
				"%s: its value decides the model's code, so it must be a list of at most %d numbers in the host's memory",
				pin->name, MAX_ELEMENTS);
		pin->tensor = (struct bz_tensor){ x->dtype,
						  x->rank,
						  { x->shape[0] },
						  bz_memdup(&c->variant->arena, x->data,
							    bz_tensor_bytes(x)) };
	}
}

static void compile_once(void *context)
{
	const struct compilation *c = context;
	struct braze_model *model = c->run->model;

	give_values(c);
	bz_variant_compile(model, c->variant, c->scratch,
			   &(struct bz_source){ c->onnx->file, .onnx = c->onnx,
						.orders_caches = model->ports.has_ordered_caches,
						.state = model->state, .fusion = model->fusion,
						.threads = model->site.threads });
}

/* With some values known, the import gets further, and may find that it needs more. */
static struct bz_variant *compile(struct run *run)
{
	const struct bz_onnx_source *original = run->model->reimport->onnx;
	struct bz_variant *variant = bz_variant_new(&run->scratch);
	struct bz_arena *arena = &variant->arena;
	struct compilation c = { run, variant, bz_new(arena, struct bz_onnx_source),
				 bz_arena_within(&run->scratch) };
	struct braze_error *error = NULL;
	size_t known;

	*c.onnx = (struct bz_onnx_source){ original->file,
					   .lasting = arena,
					   .external = original->external,
					   .mode = modes[run->level],
					   .has_state = original->has_state,
					   .is_for_run = true };
	bz_vec_each(pin, &original->pins)
		if (pin->kind != BZ_PIN_DEFAULT)
			bz_vec_push(arena, &c.onnx->pins, *pin);
	for (size_t i = 0; i < run->call->input_count; i++)
		bz_vec_push(
			arena, &c.onnx->given,
			bz_strdup(arena, bz_given_name(&run->model->ports, run->call->inputs, i)));
	bz_vec_each(size, &run->sizes)
		bz_vec_push(arena, &c.onnx->sizes,
			    (struct braze_dim){ size->size, bz_strdup(arena, size->name) });
	bz_vec_each(departure, &run->departures)
		bz_vec_push(arena, &c.onnx->departures, *departure);
	bz_vec_each(origin, &run->wrong_guesses)
		bz_vec_push(arena, &c.onnx->wrong_guesses, bz_strdup(arena, *origin));
	do {
		braze_error_free(error);
		known = c.onnx->pins.count;
		error = bz_try(compile_once, &c);
	} while (error && c.onnx->pins.count > known);
	bz_arena_release(c.scratch);
	bz_raise_if(error);
	variant->key = c.onnx;
	bz_variant_add(run->model, variant);
	return variant;
}

static const struct bz_variant *find_or_compile(struct run *run)
{
	struct bz_variant *variant;

	choose_sizes(run);
	if (run->level == FIXED_ONES && !run->sizes.count) {
		run->level = FIXED_ALL;
		choose_sizes(run);
	}
	variant = bz_variant_find(run->model, fits, run);
	if (!variant)
		return compile(run);
	bz_arena_defer(&run->scratch, bz_variant_release, variant);
	return variant;
}

static bool is_constant(const struct bz_onnx_source *onnx, const char *name)
{
	bz_vec_each(pin, &onnx->pins)
		if (!strcmp(pin->name, name))
			return pin->kind != BZ_PIN_LENGTH;
	return false;
}

static void run_variant(void *context)
{
	struct run *run = context;
	const struct bz_variant *variant = find_or_compile(run);
	struct braze_tensor *rest =
		bz_new_array(&run->scratch, struct braze_tensor, run->call->input_count);
	struct bz_call call = *run->call;

	call.inputs = rest;
	call.input_count = 0;
	for (size_t i = 0; i < run->call->input_count; i++) {
		rest[call.input_count] = run->call->inputs[i];
		rest[call.input_count].name =
			bz_given_name(&run->model->ports, run->call->inputs, i);
		call.input_count += !is_constant(variant->key, rest[call.input_count].name);
	}
	bz_raise_if(bz_runner_run(variant->code.runner, &call, run->placement));
}

static struct braze_error *attempt(struct run run, enum level level)
{
	struct braze_error *error;

	if (level == OPTIMISTIC && !run.departures.count && !run.wrong_guesses.count &&
	    !needs_other_code(run.model, run.call))
		return bz_runner_run(run.model->own.runner, run.call, run.placement);
	run.level = level;
	error = bz_try(run_variant, &run);
	bz_arena_release(&run.scratch);
	return error;
}

static bool may_help(const struct run *run, enum level level)
{
	const struct braze_model *model = run->model;
	const struct bz_onnx_source *onnx = model->reimport->onnx;

	if (level == GENERAL)
		return onnx->has_assumptions || run->departures.count ||
		       needs_other_code(model, run->call);
	/* Which tensors are caches follows from which dimensions are symbolic. */
	return onnx->is_specialisable && !model->ports.cache_count;
}

/* Consumes @first, the error that wants sizes. */
static struct braze_error *retry(struct run run, struct braze_error *first)
{
	struct braze_error *error = NULL;

	for (enum level level = GENERAL; level <= FIXED_ALL; level++) {
		if (!may_help(&run, level))
			continue;
		braze_error_free(error);
		error = attempt(run, level);
		if (!error) {
			braze_error_free(first);
			return NULL;
		}
		if (!bz_error_wants_sizes(error))
			break;
	}
	/* If the model makes no sense at these sizes, the first guard says so best. */
	if (!error || bz_error_wants_sizes(error) ||
	    (braze_error_code(error) == BRAZE_ERROR_MODEL &&
	     braze_error_code(first) == BRAZE_ERROR_ARGUMENT)) {
		braze_error_free(error);
		return first;
	}
	braze_error_free(first);
	return error;
}

static struct braze_error *climb_levels(const struct run *run)
{
	bool wants_sizes = run->model->reimport->wants_sizes;
	struct braze_error *error = attempt(*run, wants_sizes ? FIXED_ALL : OPTIMISTIC);

	return bz_error_wants_sizes(error) && !wants_sizes ? retry(*run, error) : error;
}

struct guessing {
	struct run *run;
	struct braze_error *error;
};

/* A guess that is wrong both ways, as from one trip of a loop to the next, ends the run. */
static void guess_again(void *context)
{
	struct guessing *g = context;
	struct run *run = g->run;
	const char *origin;

	while ((origin = bz_error_guess(g->error))) {
		bz_vec_each(wrong, &run->wrong_guesses)
			if (!strcmp(*wrong, origin))
				bz_raise(
					BRAZE_ERROR_UNSUPPORTED,
					"node %.*s gives results of different ranks within one run",
					(int)(strstr(origin, BZ_GUESS) - origin), origin);
		bz_vec_push(run->findings, &run->wrong_guesses, bz_strdup(run->findings, origin));
		braze_error_free(g->error);
		g->error = climb_levels(run);
	}
}

static struct braze_error *run_until_guessed(struct run *run)
{
	struct guessing g = { run, climb_levels(run) };
	struct braze_error *error = bz_error_guess(g.error) ? bz_try(guess_again, &g) : NULL;

	if (error)
		braze_error_free(g.error);
	return error ?: g.error;
}

static bool blames_input(const struct braze_error *error)
{
	return error && (braze_error_code(error) == BRAZE_ERROR_ARGUMENT ||
			 braze_error_code(error) == BRAZE_ERROR_MODEL);
}

/* Consumes @first, which stands unless the inputs as they are make sense to the model. */
static struct braze_error *run_as_fed(struct run *run, struct braze_error *first)
{
	struct braze_error *error = bz_try(find_departures, run);

	if (!error && first && !run->departures.count)
		return first;
	error = error ?: run_until_guessed(run);
	if (first && blames_input(error)) {
		braze_error_free(error);
		return first;
	}
	braze_error_free(first);
	return error;
}

struct braze_error *bz_reimport_run(struct braze_model *model, const struct bz_call *call,
				    const struct braze_placement **placement)
{
	struct bz_arena findings = { 0 };
	struct run run = { model, call, placement, .findings = &findings };
	struct braze_error *error = model->own.executable ? run_until_guessed(&run) : NULL;

	if (!model->own.executable || blames_input(error))
		error = run_as_fed(&run, error);
	bz_arena_release(&findings);
	return error;
}
