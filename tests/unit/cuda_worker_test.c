// SPDX-License-Identifier: MIT
/* The worker loop on the CUDA back end. */
#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/nvidia.h"
#include "firmware-stubs/worker/worker.h"
#include "tests/unit/fixture.h"
#include "tests/unit/gpu_fixture.h"
#include "tests/unit/work_script.h"

#define ADD "if (i < n) a[i] += b[i];"
#define LAST (SCRIPT_ELEMENTS - 1)

struct allowance {
	struct bz_budget base;
	size_t left;
};

static const struct stand_in_counts *counts;
static struct stand_in_counts before;

static bool charge(struct bz_budget *budget, size_t size)
{
	struct allowance *allowance = (struct allowance *)budget;
	bool fits = size <= allowance->left;

	allowance->left -= fits ? size : 0;
	return fits;
}

static void refund(struct bz_budget *budget, size_t size)
{
	((struct allowance *)budget)->left += size;
}

static void ignore_failure(void *context, struct braze_error *error)
{
	(void)context;
	braze_error_free(error);
}

static struct braze_error *serve_within(struct script *script, size_t quota)
{
	struct allowance allowance = { { charge, refund, false }, quota };
	struct bz_library library = BZ_LIBRARY_INIT(NULL);
	struct braze_error *error;

	if (counts)
		before = *counts;
	expect_success(bz_cuda_backend_open(0, bz_nvrtc_compile, NULL, &library.backend));
	library.backend->budget = &allowance.base;
	error = bz_worker_serve(&script->base, &library, ignore_failure, NULL);
	library.backend->close(library.backend);
	assert_int_equal(allowance.left, quota);
	assert_true(error || !counts || counts->objects == before.objects);
	return error;
}

static void serve(struct script *script)
{
	expect_success(serve_within(script, 1 << 30));
}

static void expect_uploads(size_t buffers)
{
	assert_true(!counts ||
		    counts->uploaded_bytes - before.uploaded_bytes == buffers * SCRIPT_BYTES);
}

static struct script *script_of(void **state, const char *body)
{
	return script_new(&((struct fixture *)*state)->arena, body);
}

static void a_job_writes_back_after_its_last_slice(void **state)
{
	struct script *script = script_of(state, ADD);
	uint64_t id = script_add(script, DRM_BRAZE_WORK_PREPARE)->work.id;
	struct script_step *job = script_add(script, DRM_BRAZE_WORK_RUN);

	job->work.id = id;
	job->work.slice_ns = 1;
	serve(script);
	assert_int_equal(job->report.outcome, DRM_BRAZE_OUTCOME_DONE);
	assert_int_equal(job->slices, SCRIPT_COMMANDS);
	assert_true(script->a[0] == 3 && script->a[LAST] == LAST + 3);
	assert_true(script->announcements == 1 && script->announced_a == 0);
	expect_uploads(2);
}

static void inputs_go_up_while_the_job_waits(void **state)
{
	struct script *script = script_of(state, ADD);
	uint64_t id = script_add(script, DRM_BRAZE_WORK_PREPARE)->work.id;

	serve(script);
	expect_uploads(2);
	script->next = 0;
	script_add(script, DRM_BRAZE_WORK_RUN)->work.id = id;
	serve(script);
	expect_uploads(2);
	assert_true(script->a[0] == 3);
}

/* The second job overwrites the first one's staging copies, and changes its input. */
static void an_early_upload_is_repeated_after_another_job(void **state)
{
	struct script *script = script_of(state, ADD);
	uint64_t id = script_add(script, DRM_BRAZE_WORK_PREPARE)->work.id;

	script_add(script, DRM_BRAZE_WORK_RUN);
	script_add(script, DRM_BRAZE_WORK_RUN)->work.id = id;
	serve(script);
	expect_uploads(6);
	assert_true(script->a[0] == 6);
}

/* The preparation is the job's commands on its scratch memory, and it has none of its own. */
static void add_preparing_job(struct script *script, enum drm_braze_work_kind kind)
{
	struct script_step *step = script_add(script, kind);

	for (size_t i = 0; i < BZ_COUNT_OF(step->entries); i++)
		step->entries[i] =
			(struct drm_braze_work_buffer){ .access = DRM_BRAZE_ACCESS_SCRATCH };
	step->work.scratch_bytes = SCRIPT_BYTES;
	step->work.preparation_offset = step->work.command_offset;
	step->work.preparation_bytes = step->work.command_bytes;
	step->work.command_bytes = 0;
}

static uint64_t launches_so_far(void)
{
	return counts->kernel_launches + counts->graph_launches - before.kernel_launches -
	       before.graph_launches;
}

static void preparing_commands_run_once_and_only_in_a_slice(void **state)
{
	struct script *script = script_of(state, ADD);
	uint64_t launches[3];

	for (size_t i = 0; i < BZ_COUNT_OF(launches); i++) {
		add_preparing_job(script, i ? DRM_BRAZE_WORK_RUN : DRM_BRAZE_WORK_PREPARE);
		script->next = 0;
		serve(script);
		assert_int_equal(script->steps[i].report.outcome, DRM_BRAZE_OUTCOME_DONE);
		launches[i] = counts ? launches_so_far() : 0;
	}
	assert_true(!counts || (!launches[0] && launches[1] && launches[2] == launches[1]));
}

/* The first job leaves the worker before its slice, and the second needs a larger cache. */
static void the_cache_is_laid_out_for_the_job_that_fills_it(void **state)
{
	struct script *script = script_of(state, ADD);
	struct script_step *filler = &script->steps[1];

	add_preparing_job(script, DRM_BRAZE_WORK_PREPARE);
	add_preparing_job(script, DRM_BRAZE_WORK_RUN);
	filler->entries[0].access = DRM_BRAZE_ACCESS_CACHE;
	filler->work.cache_bytes = SCRIPT_BYTES;
	serve(script);
	assert_int_equal(filler->report.outcome, DRM_BRAZE_OUTCOME_DONE);
}

static int refused_pins;

static CUresult refuse_to_pin(void *data, size_t size, unsigned int flags)
{
	(void)data, (void)size, (void)flags;
	refused_pins++;
	return CUDA_ERROR_NOT_SUPPORTED;
}

/* Replacing the call in braze's table makes pinning fail on a real driver too. */
static void memory_that_cannot_be_pinned_is_staged(void **state)
{
	struct bz_cuda_driver true_driver;
	struct script *script = script_of(state, ADD);

	script_add(script, DRM_BRAZE_WORK_RUN);
	expect_success(bz_load_driver(&(int){ 0 }));
	true_driver = bz_cuda;
	bz_cuda.cuMemHostRegister_v2 = refuse_to_pin;
	serve(script);
	bz_cuda = true_driver;
	assert_true(refused_pins > 0);
	assert_true(script->a[LAST] == LAST + 3);
	assert_true(!counts || counts->pageable_copies == before.pageable_copies);
}

static void sealed_buffers_are_uploaded_once(void **state)
{
	struct script *script = script_of(state, ADD);

	for (int i = 0; i < 3; i++)
		script_add(script, DRM_BRAZE_WORK_RUN)->entries[1].flags = DRM_BRAZE_BUFFER_SEALED;
	serve(script);
	assert_true(script->a[0] == 9);
	expect_uploads(3 + 1);
}

static void make_write_only(struct script_step *step)
{
	step->entries[0].access = BRAZE_ACCESS_WRITE;
	for (size_t i = 0; i < SCRIPT_COMMANDS; i++)
		step->commands[i].ranges[0].access = BRAZE_ACCESS_WRITE;
}

static void an_output_is_uploaded_only_if_part_of_it_stays(void **state)
{
	struct script *script = script_of(state, "if (i < n) a[i] = n;");
	struct script_step *half;

	make_write_only(script_add(script, DRM_BRAZE_WORK_RUN));
	serve(script);
	assert_true(script->a[LAST] == SCRIPT_ELEMENTS);
	expect_uploads(1);

	half = script_add(script, DRM_BRAZE_WORK_RUN);
	make_write_only(half);
	half->parameters.n /= 2;
	half->parameters.bytes /= 2;
	serve(script);
	assert_true(script->a[0] * 2 == SCRIPT_ELEMENTS && script->a[LAST] == SCRIPT_ELEMENTS);
	expect_uploads(2);
}

static void resident_buffers_stay_on_the_gpu(void **state)
{
	struct script *script = script_of(state, ADD);
	struct script_step *reader;

	for (int i = 0; i < 3; i++)
		script_add(script, DRM_BRAZE_WORK_RUN)->entries[0].flags =
			DRM_BRAZE_BUFFER_RESIDENT;
	reader = &script->steps[2];
	reader->entries[1].flags = DRM_BRAZE_BUFFER_RESIDENT;
	reader->entries[1].id = SCRIPT_A;
	reader->entries[0].flags = 0;
	reader->entries[0].id = SCRIPT_B;
	serve(script);
	assert_true(script->a[LAST] == LAST && script->b[LAST] == 1 + 3 * (LAST + 6));
	assert_int_equal(script->announcements, 3);
}

static void a_job_past_the_quota_leaves_room_for_the_next(void **state)
{
	struct script *script = script_of(state, ADD);

	script_add(script, DRM_BRAZE_WORK_RUN)->work.scratch_bytes = 1 << 20;
	script_add(script, DRM_BRAZE_WORK_RUN)->parameters.bytes = 2 * SCRIPT_BYTES;
	script_add(script, DRM_BRAZE_WORK_RUN);
	expect_success(serve_within(script, 1 << 16));
	assert_int_equal(script->steps[0].report.outcome, DRM_BRAZE_OUTCOME_OVER_QUOTA);
	assert_int_equal(script->steps[1].report.outcome, DRM_BRAZE_OUTCOME_FAILED);
	assert_int_equal(script->steps[2].report.outcome, DRM_BRAZE_OUTCOME_DONE);
	assert_true(script->a[0] == 3);
}

static void a_bad_index_leaves_the_buffers_alone(void **state)
{
	struct script *script =
		script_of(state, "a[i] = 7; if (!i) *fault = { command, 1, 9, 4 };");
	struct script_step *job = script_add(script, DRM_BRAZE_WORK_RUN);

	serve(script);
	assert_int_equal(job->report.outcome, DRM_BRAZE_OUTCOME_FAULT);
	assert_int_equal(job->report.fault.index, 9);
	assert_true(script->a[0] == 0 && !script->announcements);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_job_writes_back_after_its_last_slice),
		fixture_test(inputs_go_up_while_the_job_waits),
		fixture_test(an_early_upload_is_repeated_after_another_job),
		fixture_test(preparing_commands_run_once_and_only_in_a_slice),
		fixture_test(the_cache_is_laid_out_for_the_job_that_fills_it),
		fixture_test(memory_that_cannot_be_pinned_is_staged),
		fixture_test(sealed_buffers_are_uploaded_once),
		fixture_test(an_output_is_uploaded_only_if_part_of_it_stays),
		fixture_test(resident_buffers_stay_on_the_gpu),
		fixture_test(a_job_past_the_quota_leaves_room_for_the_next),
		fixture_test(a_bad_index_leaves_the_buffers_alone),
	};

	counts = use_test_gpu();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
