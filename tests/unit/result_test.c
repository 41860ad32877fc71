// SPDX-License-Identifier: MIT
/* The words for a job's result, those of a newer driver included. */
#include <string.h>

#include "runtime/device/node/result.h"
#include "tests/unit/fixture.h"

static const char *reason_for(uint32_t fallback)
{
	const struct braze_placement *placement = bz_result_placement(&(struct drm_braze_result){
		.fallback = fallback, .engine_class = DRM_BRAZE_CLASS_CPU });

	assert_false(placement->on_gpu);
	assert_non_null(strstr(placement->description, placement->reason));
	return placement->reason;
}

static struct braze_error *error_for(uint32_t status)
{
	return bz_result_error(&(struct drm_braze_result){ .status = status,
							   .fallback = DRM_BRAZE_FALLBACK_QUOTA });
}

static void each_reason_has_words_of_its_own(void **state)
{
	(void)state;
	for (uint32_t a = 0; a <= DRM_BRAZE_FALLBACK_DECLINED + 1; a++)
		for (uint32_t b = 0; b < a; b++)
			assert_string_not_equal(reason_for(a), reason_for(b));
	assert_non_null(strstr(reason_for(UINT32_MAX), "does not know"));
}

static void each_failure_has_words(void **state)
{
	(void)state;
	for (uint32_t status = DRM_BRAZE_STATUS_OK + 1; status <= DRM_BRAZE_STATUS_EXPIRED;
	     status++)
		expect_failure(error_for(status), BRAZE_ERROR_DEVICE, " ");
	expect_failure(error_for(DRM_BRAZE_STATUS_NO_CPU_WORKER), BRAZE_ERROR_DEVICE,
		       "the tenant's quota, and this process has no CPU worker");
	expect_failure(error_for(77), BRAZE_ERROR_DEVICE, "status 77");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_reason_has_words_of_its_own),
		cmocka_unit_test(each_failure_has_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
