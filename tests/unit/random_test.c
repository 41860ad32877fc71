// SPDX-License-Identifier: MIT
/*
 * Random graphs must give what the evaluator gives for them as they were generated: after the
 * passes, and as generated code at each fusion level on each instruction set of this machine,
 * as portable code for the others, and on the GPU.
 *
 * BRAZE_TEST_SEED is the first seed and BRAZE_TEST_COUNT the number of graphs. BRAZE_TEST_FILTER
 * picks tests by a pattern.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "compiler/codegen/codegen.h"
#include "firmware-stubs/cpu/isa.h"
#include "gpu_fixture.h"
#include "graph_fixture.h"
#include "trial.h"

#define GRAPHS_FOR_PASSES 400
#define GRAPHS_FOR_CODE 200
#define GRAPHS_FOR_ONE_WAY 14
#define GRAPHS_FOR_CUDA 100
#define PROGRAMS_FOR_CODE 50
#define PROGRAMS_FOR_CUDA 20

/* Under the sanitizers a graph takes longer, and shows little that others have not. */
#ifdef __SANITIZE_ADDRESS__
#define THINNING 3
#else
#define THINNING 1
#endif

/* Over this many graphs, the bounds must leave few outputs open, or the test would prove little. */
#define GRAPHS_FOR_COVERAGE 100
#define LEAST_COVERAGE 0.9

struct series {
	struct trial trial; /* first */
	uint64_t seed;
	struct random_case (*generate)(struct bz_arena *arena, uint64_t seed);
	void (*check)(struct trial *trial);
};

static void check_levels(struct trial *t)
{
	static const char *const levels[] = { "none", "basic", "loop", "full" };

	for (size_t i = 0; i < BZ_COUNT_OF(levels); i++)
		check_model(t, "cpu", levels[i]);
}

/* The seed picks an instruction set. If this machine lacks it, its portable form stands in. */
static const char *target_of_seed(struct trial *t)
{
	struct bz_cpu_target target = { .isa = ((struct series *)t)->seed % BZ_ISA_COUNT };
	char *name = bz_alloc(t->arena, BZ_TARGET_BYTES, 1);

	target.portable = !bz_isa_available(target.isa);
	bz_cpu_target_name(target, name);
	return bz_cpu_target_runs_here(target) ? name : "cpu";
}

static void check_code(struct trial *t)
{
	check_model(t, target_of_seed(t), "full");
	check_model(t, "cpu", "basic");
	check_model(t, "cpu", "loop");
	for (int isa = 0; isa < BZ_ISA_COUNT; isa++) {
		if (bz_isa_available(isa)) {
			check_model(t, bz_isa_target(isa), "none");
			check_model(t, bz_isa_target(isa), "full");
		}
	}
}

/* For long series, where LLVM takes nearly all the time: the seed picks one way to compile. */
static void check_passes_and_one_way(struct trial *t)
{
	static const char *const levels[] = { "full", "full", "full", "loop",
					      "full", "full", "basic" };
	uint64_t seed = ((struct series *)t)->seed;

	check_passes(t);
	check_model(t, target_of_seed(t), levels[seed % BZ_COUNT_OF(levels)]);
}

static void check_cuda(struct trial *t)
{
	check_model(t, "cuda", "full");
}

/* cmocka catches a crash, but cannot say in which graph it was. */
static struct {
	bool running;
	uint64_t seed;
} latest;

static int name_a_crash(void **state __attribute__((unused)))
{
	if (latest.running)
		fprintf(stderr, "BRAZE_TEST_SEED=%" PRIu64 " did not end\n", latest.seed);
	latest.running = false;
	return 0;
}

static void run_trial(void *context)
{
	struct series *s = context;

	latest.running = true;
	latest.seed = s->seed;
	s->trial.stage = "generating";
	s->trial.text = (struct bz_text){ 0 };
	trial_begin(&s->trial, s->generate(s->trial.arena, s->seed));
	s->check(&s->trial);
}

static uint64_t setting(const char *name, uint64_t fallback)
{
	const char *value = getenv(name);

	return value ? strtoull(value, NULL, 10) : fallback;
}

static void run_trials(struct random_case (*generate)(struct bz_arena *arena, uint64_t seed),
		       void (*check)(struct trial *trial), uint64_t default_count)
{
	uint64_t first = setting("BRAZE_TEST_SEED", 1);
	uint64_t count = setting("BRAZE_TEST_COUNT", default_count / THINNING), failures = 0;
	struct bz_arena arena = { 0 };
	struct series s = { .trial.arena = &arena, .generate = generate, .check = check };

	for (s.seed = first; s.seed < first + count; s.seed++) {
		struct braze_error *error = bz_try(run_trial, &s);

		latest.running = false;
		if (error) {
			fprintf(stderr, "BRAZE_TEST_SEED=%" PRIu64 " (%s): %s\n%s\n", s.seed,
				s.trial.stage, braze_error_message(error),
				bz_text_string(&s.trial.text));
			failures++;
		}
		braze_error_free(error);
		bz_arena_release(&arena);
	}
	if (failures)
		fail_msg("%" PRIu64 " of %" PRIu64 " graphs failed", failures, count);
	if (count >= GRAPHS_FOR_COVERAGE && s.trial.coverage < LEAST_COVERAGE * s.trial.outputs)
		fail_msg("only %.2f of the outputs had a bound",
			 s.trial.coverage / s.trial.outputs);
}

static void passes_keep_results(void **state __attribute__((unused)))
{
	run_trials(random_case, check_passes, GRAPHS_FOR_PASSES);
}

static void generated_code_agrees(void **state __attribute__((unused)))
{
	run_trials(random_case, check_code, GRAPHS_FOR_CODE);
}

static void one_way_agrees(void **state __attribute__((unused)))
{
	run_trials(random_case, check_passes_and_one_way, GRAPHS_FOR_ONE_WAY);
}

static void cuda_code_agrees(void **state __attribute__((unused)))
{
	run_trials(random_case, check_cuda, GRAPHS_FOR_CUDA);
}

static void passes_keep_effects(void **state __attribute__((unused)))
{
	run_trials(random_program, check_passes, GRAPHS_FOR_PASSES);
}

static void programs_agree_at_each_level(void **state __attribute__((unused)))
{
	run_trials(random_program, check_levels, PROGRAMS_FOR_CODE);
}

static void drop_placements(struct bz_block *block)
{
	bz_vec_each(parameter, &block->parameters)
		(*parameter)->placement = BZ_PLACE_UNKNOWN;
	bz_each_node(node, block) {
		for (size_t i = 0; i < node->result_count; i++)
			node->results[i].placement = BZ_PLACE_UNKNOWN;
		bz_vec_each(inner, &node->blocks)
			drop_placements(*inner);
	}
}

static struct random_case random_program_for_gpu_alone(struct bz_arena *arena, uint64_t seed)
{
	struct random_case random = random_program(arena, seed);

	drop_placements(&random.graph->body);
	return random;
}

static void ask_for_cpu_target(void *unused __attribute__((unused)))
{
	bz_codegen_knows(bz_isa_target(BZ_ISA_BASELINE));
}

/* A build without LLVM cannot compile the stages that a program places on the CPU. */
static void cuda_programs_agree(void **state __attribute__((unused)))
{
	struct braze_error *error = bz_try(ask_for_cpu_target, NULL);
	bool lacks_llvm = error;

	braze_error_free(error);
	run_trials(lacks_llvm ? random_program_for_gpu_alone : random_program, check_cuda,
		   PROGRAMS_FOR_CUDA);
}

#define series_test(function) cmocka_unit_test_teardown(function, name_a_crash)

int main(void)
{
	const struct CMUnitTest tests[] = {
		series_test(passes_keep_results), series_test(generated_code_agrees),
		series_test(one_way_agrees),	  series_test(cuda_code_agrees),
		series_test(passes_keep_effects), series_test(programs_agree_at_each_level),
		series_test(cuda_programs_agree),
	};

	/* No folder, so no cache: each kernel is really compiled. */
	setenv("BRAZE_CACHE_DIR", "", true);
	use_test_gpu_throughout();
	cmocka_set_test_filter(getenv("BRAZE_TEST_FILTER"));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
