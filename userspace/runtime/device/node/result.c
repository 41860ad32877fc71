// SPDX-License-Identifier: MIT
#include "runtime/device/node/result.h"

#include "base/error.h"

#define FELL_BACK(reason) { false, reason, "ran on the CPU: " reason }

static const struct braze_placement on_gpu = { true, NULL, "ran on the GPU" };
static const struct braze_placement unexplained =
	FELL_BACK("the driver gave a reason that this release does not know");

static const struct braze_placement fallbacks[] = {
	[DRM_BRAZE_FALLBACK_NONE] = FELL_BACK("the driver gave no reason"),
	[DRM_BRAZE_FALLBACK_NO_GPU] = FELL_BACK("there is no GPU"),
	[DRM_BRAZE_FALLBACK_NO_GPU_STREAM] =
		FELL_BACK("the model was loaded with no code for the GPU"),
	[DRM_BRAZE_FALLBACK_NO_WORKER] =
		FELL_BACK("the GPU is full, or this client's last workers on it crashed"),
	[DRM_BRAZE_FALLBACK_WORKER_LOST] = FELL_BACK("the GPU worker died"),
	[DRM_BRAZE_FALLBACK_TIME_LIMIT] = FELL_BACK("the GPU worker ran past its time limit"),
	[DRM_BRAZE_FALLBACK_WAIT_LIMIT] = FELL_BACK("the wait for the GPU was too long"),
	[DRM_BRAZE_FALLBACK_QUOTA] =
		FELL_BACK("the job needs more GPU memory than the tenant's quota"),
	[DRM_BRAZE_FALLBACK_DECLINED] = FELL_BACK("the GPU worker could not run the job"),
};

static const struct {
	const char *text;
	bool follows_reason; /* it reads on from why the job left the GPU */
} failures[] = {
	[DRM_BRAZE_STATUS_FAULT] = { "an index or other value was out of range", false },
	[DRM_BRAZE_STATUS_FAILED] = { "the CPU worker could not run the job", false },
	[DRM_BRAZE_STATUS_CANCELLED] = { "the job was cancelled", false },
	[DRM_BRAZE_STATUS_DEPENDENCY] = { "a job that this one depends on failed", false },
	[DRM_BRAZE_STATUS_NO_FALLBACK] = { "fallback is forbidden", true },
	[DRM_BRAZE_STATUS_NO_CPU_STREAM] = { "the job has no code for the CPU", true },
	[DRM_BRAZE_STATUS_NO_CPU_WORKER] = { "this process has no CPU worker", true },
	[DRM_BRAZE_STATUS_NOT_REPLAYABLE] = { "the job had begun to overwrite what it reads",
					      true },
	[DRM_BRAZE_STATUS_BAD_BUFFER] = { "a buffer was lost or poisoned while the job waited",
					  false },
	[DRM_BRAZE_STATUS_STUCK] = { "the GPU worker was killed, but did not exit", false },
	[DRM_BRAZE_STATUS_EXPIRED] = { "the driver no longer has the job's result", false },
};

static const struct braze_placement *fallback_of(const struct drm_braze_result *result)
{
	return result->fallback < BZ_COUNT_OF(fallbacks) ? &fallbacks[result->fallback] :
							   &unexplained;
}

const struct braze_placement *bz_result_placement(const struct drm_braze_result *result)
{
	return result->engine_class == DRM_BRAZE_CLASS_GPU ? &on_gpu : fallback_of(result);
}

struct braze_error *bz_result_error(const struct drm_braze_result *result)
{
	if (result->status >= BZ_COUNT_OF(failures))
		return bz_error_new(
			BRAZE_ERROR_DEVICE,
			"the job ended with status %u, which this release does not know",
			result->status);
	if (failures[result->status].follows_reason)
		return bz_error_new(BRAZE_ERROR_DEVICE, "%s, and %s", fallback_of(result)->reason,
				    failures[result->status].text);
	return bz_error_new(BRAZE_ERROR_DEVICE, "%s", failures[result->status].text);
}
