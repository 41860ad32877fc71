// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/tuner.h"

#include <stdlib.h>

#include "base/text.h"
#include "firmware-stubs/cuda/check.h"

/* A later candidate must take less than this share of the time, so that noise seldom decides. */
#define WINNING_SHARE 0.85

/* After so many checks that proved nothing, a kernel's next such one is the last of its class. */
#define MOST_BLANK_CHECKS 8

/* The list of choices stops growing here. */
#define MAX_LIST_BYTES (1 << 20)

struct contest {
	struct bz_launcher *launcher;
	struct bz_cuda_launch *launch;
	struct bz_cuda_context *context;
	struct bz_cuda_function *function;
	unsigned int rivals;

	struct bz_arena arena;
	const struct bz_code_cache *cache;
	struct bz_span key;
	struct bz_check *check; /* It is NULL until a candidate needs it. */
	int suspect;
	bool is_provisional; /* The choice is for this launch alone. */
	struct bz_text account;
};

static const struct bz_cuda_form *form_of(const struct bz_cuda_function *function, int candidate)
{
	return candidate == BZ_LIBRARY || candidate == BZ_PLAIN ?
		       NULL :
		       &function->kernel.forms[candidate - BZ_FIRST_FORM];
}

static const char *name_of(const struct bz_cuda_function *function, int candidate)
{
	if (form_of(function, candidate))
		return form_of(function, candidate)->name;
	return candidate == BZ_LIBRARY ? "cuBLASLt" : "plain";
}

static bool applies(const struct bz_launcher *launcher, const struct bz_cuda_launch *launch,
		    const struct bz_cuda_form *form)
{
	const uint64_t *sizes =
		launch->words + bz_function_of(launcher, launch)->kernel.buffer_count;

	for (uint32_t i = 0; i < form->phase_count; i++) {
		uint64_t blocks = sizes[form->phases[i].blocks];

		if (!blocks || blocks > (uint64_t)launcher->engine->context->max_blocks)
			return false;
	}
	return true;
}

static bool is_barred(struct bz_launcher *launcher, struct bz_cuda_function *function,
		      int candidate)
{
	if (!function->verdicts || !function->verdicts->refusals[candidate][0])
		return false;
	if (!function->slow_paths[candidate])
		function->slow_paths[candidate] = bz_slow_path(
			"the %s form of %s: %s", name_of(function, candidate),
			function->kernel.name, function->verdicts->refusals[candidate]);
	bz_note_slow_path(launcher, function->slow_paths[candidate]);
	return true;
}

/* With K = 0 the plain form only stores the bias, and loses no time. */
static bool library_applies(struct bz_launcher *launcher, const struct bz_cuda_launch *launch)
{
	struct bz_gemm_call call = bz_gemm_call_of(launcher, launch);
	const struct braze_placement *refusal;

	if (!(call.kernel->flags & BZ_CUDA_HAS_GEMM) || !call.sizes[call.kernel->gemm.depth] ||
	    is_barred(launcher, bz_function_of(launcher, launch), BZ_LIBRARY))
		return false;
	refusal = bz_multiplier_refusal(launcher->multiplier, &call);
	bz_note_slow_path(launcher, refusal);
	return !refusal;
}

static unsigned int find_rivals(struct bz_launcher *launcher, const struct bz_cuda_launch *launch)
{
	struct bz_cuda_function *function = bz_function_of(launcher, launch);
	bool takes_forms = launcher->engine->context->policy.forms != BZ_FORMS_PLAIN;
	unsigned int rivals = 0;

	for (uint32_t i = 0; takes_forms && i < function->kernel.form_count; i++) {
		const struct bz_cuda_form *form = &function->kernel.forms[i];
		int candidate = BZ_FIRST_FORM + (int)i;

		if (!applies(launcher, launch, form) || is_barred(launcher, function, candidate))
			continue;
		if (form->flags & BZ_FORM_UNRIVALLED)
			return bz_rival_bit(candidate);
		rivals |= bz_rival_bit(candidate);
	}
	return rivals | (library_applies(launcher, launch) ? bz_rival_bit(BZ_LIBRARY) : 0);
}

static int size_class(const struct bz_cuda_launch *launch)
{
	return (31 - __builtin_clz(launch->blocks | 1)) / 2;
}

/* Returns the candidate that needs no check. */
static int without_forms(unsigned int rivals)
{
	return rivals & bz_rival_bit(BZ_LIBRARY) ? BZ_LIBRARY : BZ_PLAIN;
}

static int settled_choice(const struct bz_cuda_function *function,
			  const struct bz_cuda_launch *launch, unsigned int rivals)
{
	return rivals & ~bz_rival_bit(BZ_LIBRARY) ? function->choices[rivals][size_class(launch)] :
						    without_forms(rivals);
}

bool bz_recall_form(struct bz_launcher *launcher, struct bz_cuda_launch *launch)
{
	unsigned int rivals;

	pthread_mutex_lock(&launcher->engine->lock);
	rivals = find_rivals(launcher, launch);
	launch->candidate = settled_choice(bz_function_of(launcher, launch), launch, rivals);
	pthread_mutex_unlock(&launcher->engine->lock);
	return launch->candidate;
}

/* A verdict holds for one text on one kind of GPU, with one driver and one NVRTC. */
static void open_cache(struct contest *c)
{
	const struct bz_cuda_function *function = c->function;
	struct bz_text key = { .arena = &c->arena };
	int driver = 0, major = 0, minor = 0;

	c->cache = c->context->policy.open_cache ? c->context->policy.open_cache(&c->arena) : NULL;
	if (!c->cache)
		return;
	bz_cuda.cuDriverGetVersion(&driver);
	bz_nvrtc.nvrtcVersion(&major, &minor);
	bz_text_printf(&key, "verdicts by policy %d on %s, sm_%d, driver %d, NVRTC %d.%d\n%s",
		       c->context->policy.forms, c->context->gpu.name, c->context->gpu.sm, driver,
		       major, minor, function->source);
	for (uint32_t i = 0; i < function->kernel.form_count; i++)
		bz_text_printf(&key, "%s", function->forms[i].source);
	bz_text_append(&key, &function->kernel, sizeof(function->kernel));
	c->key = (struct bz_span){ key.data, key.length };
	if (!function->has_read_cache)
		bz_verdicts_load(function->verdicts, c->cache, &c->arena, c->key);
	c->function->has_read_cache = true;
}

static void set_suspect(struct contest *c, int candidate)
{
	c->suspect = candidate;
	bz_verdicts_store(c->function->verdicts, candidate, c->cache, c->key);
}

static void bar(struct contest *c, int candidate, const char *refusal)
{
	bz_verdicts_bar(c->function->verdicts, candidate, "%s", refusal);
	set_suspect(c, BZ_UNDECIDED);
}

/* A lack of memory or time, or a lost GPU, is not the form's fault. */
static bool load(struct contest *c, int candidate)
{
	struct braze_error *error;

	if (!form_of(c->function, candidate))
		return true;
	error = bz_cuda_load_form(c->launcher->engine, c->function, candidate - BZ_FIRST_FORM);
	if (!error)
		return true;
	if (c->context->sticky || (braze_error_code(error) != BRAZE_ERROR_MODEL &&
				   braze_error_code(error) != BRAZE_ERROR_DEVICE))
		bz_raise_error(error);
	bz_arena_keep_error(&c->arena, error);
	bar(c, candidate, braze_error_message(error));
	return false;
}

static bool passes(struct contest *c, int candidate)
{
	const char *refusal;

	if (!load(c, candidate))
		return false;
	set_suspect(c, candidate);
	refusal = bz_check_candidate(c->check, candidate, form_of(c->function, candidate));
	if (refusal)
		bar(c, candidate, refusal);
	else
		set_suspect(c, BZ_UNDECIDED);
	return !refusal;
}

/* Returns BZ_UNDECIDED if a candidate has failed, since that changes who the rivals are. */
static int find_winner(struct contest *c)
{
	int winner = BZ_UNDECIDED;
	double best = 0;

	for (int candidate = BZ_LIBRARY; candidate <= BZ_PLAIN; candidate++) {
		const struct bz_cuda_form *form = form_of(c->function, candidate);
		double seconds;

		if (candidate != BZ_PLAIN && !(c->rivals & bz_rival_bit(candidate)))
			continue;
		if (candidate != BZ_PLAIN && !passes(c, candidate))
			return BZ_UNDECIDED;
		if (c->context->policy.forms != BZ_FORMS_TUNED ||
		    (form && form->flags & BZ_FORM_UNRIVALLED)) {
			bz_text_printf(&c->account, "; it passed its check");
			return candidate;
		}
		seconds = bz_check_time(c->check, candidate);
		bz_text_printf(&c->account, "; %s %stakes %.1f us", name_of(c->function, candidate),
			       candidate == BZ_PLAIN ? "" : "passed its check and ", seconds * 1e6);
		if (!winner || seconds < WINNING_SHARE * best) {
			winner = candidate;
			best = seconds;
		}
	}
	return winner;
}

static int decide(struct contest *c)
{
	uint8_t *verdict = &c->function->verdicts->choices[c->rivals][size_class(c->launch)];

	if (*verdict == BZ_PLAIN ||
	    (*verdict && *verdict < BZ_PLAIN && c->rivals & bz_rival_bit(*verdict))) {
		bz_text_printf(&c->account, "; the code cache says so");
		return load(c, *verdict) ? *verdict : BZ_UNDECIDED;
	}
	c->check = c->check ?: bz_check_begin(&c->arena, c->launcher, c->launch);
	if (bz_check_is_blank(c->check)) {
		bz_text_printf(&c->account,
			       "; its results were all alike, so no form could be checked");
		c->is_provisional = c->function->blank_checks++ < MOST_BLANK_CHECKS;
		return without_forms(c->rivals);
	}
	*verdict = find_winner(c);
	set_suspect(c, BZ_UNDECIDED);
	return *verdict;
}

static void list_choice(struct contest *c, int choice)
{
	struct bz_text line = { .arena = &c->arena };
	struct bz_cuda_context *context = c->context;
	size_t length;
	char *longer;

	bz_text_printf(&line, "%s, at %u plain blocks, runs as %s%s", c->function->kernel.name,
		       c->launch->blocks, name_of(c->function, choice),
		       bz_text_string(&c->account));
	for (int candidate = BZ_LIBRARY; candidate < BZ_PLAIN; candidate++)
		if (c->function->verdicts->refusals[candidate][0])
			bz_text_printf(&line, "; %s is barred: %s", name_of(c->function, candidate),
				       c->function->verdicts->refusals[candidate]);
	bz_text_printf(&line, "\n");
	pthread_mutex_lock(&context->lock);
	length = context->choices ? strlen(context->choices) : 0;
	longer = length < MAX_LIST_BYTES ? realloc(context->choices, length + line.length + 1) :
					   NULL;
	if (longer) {
		memcpy(longer + length, bz_text_string(&line), line.length + 1);
		context->choices = longer;
	}
	pthread_mutex_unlock(&context->lock);
}

static void hold_contest(void *argument)
{
	struct contest *c = argument;
	int choice = BZ_UNDECIDED;

	open_cache(c);
	while (!choice) {
		c->rivals = find_rivals(c->launcher, c->launch);
		c->account = (struct bz_text){ .arena = &c->arena };
		choice = settled_choice(c->function, c->launch, c->rivals) ?: decide(c);
	}
	if (!c->is_provisional)
		c->function->choices[c->rivals][size_class(c->launch)] = choice;
	c->launch->candidate = choice;
	list_choice(c, choice);
}

static void go_unchecked(struct contest *c, const char *cause)
{
	c->launch->candidate = without_forms(c->rivals);
	bz_note_slow_path(c->launcher, bz_slow_path("the fast forms of %s: %s",
						    c->function->kernel.name, cause));
}

/* Running out of memory for a check is no reason to fail a run. */
static struct braze_error *recover(struct contest *c, struct braze_error *error)
{
	if (c->suspect && c->context->sticky)
		bar(c, c->suspect, "it faulted during its check");
	else if (c->suspect)
		set_suspect(c, BZ_UNDECIDED);
	if (braze_error_code(error) != BRAZE_ERROR_MEMORY)
		return bz_error_wrap(error, "checking the forms of %s", c->function->kernel.name);
	braze_error_free(error);
	go_unchecked(c, "there is no memory to check them");
	return NULL;
}

struct braze_error *bz_choose_form(struct bz_launcher *launcher, struct bz_cuda_launch *launch)
{
	struct contest c = { launcher, launch, launcher->engine->context,
			     .function = bz_function_of(launcher, launch) };
	struct braze_error *error = NULL;

	pthread_mutex_lock(&launcher->engine->lock);
	c.rivals = find_rivals(launcher, launch);
	launch->candidate = settled_choice(c.function, launch, c.rivals);
	if (!launch->candidate && launcher->is_capturing)
		go_unchecked(&c, "run the model once at these sizes before capturing it");
	else if (!launch->candidate)
		error = bz_try(hold_contest, &c);
	if (error)
		error = recover(&c, error);
	pthread_mutex_unlock(&launcher->engine->lock);
	bz_arena_release(&c.arena);
	return error;
}
