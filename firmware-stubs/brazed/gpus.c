// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/gpus.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xf86drm.h>

#include "base/clock.h"
#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/brazed/nvml.h"
#include "firmware-stubs/cuda/target.h"

#define NS_PER_SECOND 1000000000LL
#define TRIAL_LIMIT_SECONDS 120

/* At boot a cause soon passes, as when the fabric manager is starting. Later, it seldom does. */
#define QUICK_RETRIES 60
#define QUICK_RETRY_SECONDS 1
#define SLOW_RETRY_SECONDS 15

/* By default, contexts may take one part in so many of a GPU's memory, within these bounds. */
#define CONTEXT_PART 4
#define FEWEST_WORKERS 16
#define MOST_WORKERS 64

static void publish_notice(const struct bz_served_gpus *gpus)
{
	struct drm_braze_notice notice = { 0 };
	const char *problem = gpus->survey.problem;

	for (size_t i = 0; !*problem && i < gpus->count; i++)
		problem = gpus->items[i].proof.problem;
	memcpy(notice.text, problem, strlen(problem));
	if (drmIoctl(gpus->node, DRM_IOCTL_BRAZE_NOTICE_SET, &notice))
		bz_log_error(bz_system_error("tell clients why a GPU is missing"));
}

/* Consumes @error, which may be NULL. A problem is logged only when it changes. */
static void conclude(struct bz_served_gpus *gpus, struct bz_trial *trial, struct braze_error *error)
{
	char problem[sizeof(trial->problem)];
	int delay = trial->failures < QUICK_RETRIES ? QUICK_RETRY_SECONDS : SLOW_RETRY_SECONDS;

	snprintf(problem, sizeof(problem), "%s", error ? braze_error_message(error) : "");
	bz_make_plain(problem);
	if (error && strcmp(problem, trial->problem) != 0)
		bz_log("%s; trying again until that changes", braze_error_message(error));
	memcpy(trial->problem, problem, sizeof(problem));
	trial->failures = error ? trial->failures + 1 : 0;
	trial->due_ns = bz_nanoseconds() + delay * NS_PER_SECOND;
	braze_error_free(error);
	publish_notice(gpus);
}

static bool is_due(const struct bz_trial *trial)
{
	return !trial->pid && bz_nanoseconds() >= trial->due_ns;
}

static void begin(struct bz_served_gpus *gpus, struct bz_trial *trial, const char *role,
		  struct bz_orders orders)
{
	struct braze_error *error = bz_spawn(role, orders, -1, &trial->pid, &trial->socket);

	trial->due_ns = bz_nanoseconds() + TRIAL_LIMIT_SECONDS * NS_PER_SECOND;
	if (error) {
		trial->pid = 0;
		conclude(gpus, trial, error);
	}
}

static struct braze_error *failure_of(const struct bz_trial *trial, int status)
{
	char text[1024] = "";

	if (WIFSIGNALED(status) && bz_nanoseconds() >= trial->due_ns)
		return bz_error_new(BRAZE_ERROR_DEVICE,
				    "NVIDIA's driver did not answer within %d s",
				    TRIAL_LIMIT_SECONDS);
	if (WIFSIGNALED(status))
		return bz_error_new(BRAZE_ERROR_DEVICE, "a test process ended: %s",
				    strsignal(WTERMSIG(status)));
	if (recv(trial->socket, text, sizeof(text) - 1, MSG_DONTWAIT) <= 0)
		return bz_error_new(BRAZE_ERROR_DEVICE, "a test process exited with status %d",
				    WEXITSTATUS(status));
	return bz_error_new(BRAZE_ERROR_DEVICE, "%s", text);
}

/* Returns whether the trial has just ended, and then gives its @error or its @result. */
static bool has_ended(struct bz_trial *trial, void *result, size_t size, struct braze_error **error)
{
	int status;

	if (!trial->pid)
		return false;
	if (waitpid(trial->pid, &status, WNOHANG) <= 0) {
		if (bz_nanoseconds() >= trial->due_ns)
			kill(trial->pid, SIGKILL);
		return false;
	}
	*error = NULL;
	if (status || recv(trial->socket, result, size, MSG_DONTWAIT) != (ssize_t)size)
		*error = failure_of(trial, status);
	close(trial->socket);
	trial->pid = 0;
	return true;
}

static bool is_chosen(const struct bz_config *config, const struct bz_gpu_identity *gpu)
{
	bz_vec_each(name, &config->gpus)
		if (bz_gpu_is_named(gpu, *name))
			return true;
	return !config->gpus.count;
}

static struct braze_error *check_names(const struct bz_config *config,
				       const struct bz_survey *survey)
{
	bz_vec_each(name, &config->gpus) {
		bool found = false;

		for (int i = 0; i < survey->count; i++)
			found |= bz_gpu_is_named(&survey->gpus[i], *name);
		if (!found)
			return bz_error_new(BRAZE_ERROR_DEVICE,
					    "%s: gpus: none of the machine's %d is %s",
					    config->path, survey->count, *name);
	}
	return NULL;
}

/* A GPU that has gone missing must not keep the other chosen ones from being served. */
static struct braze_error *choose(struct bz_served_gpus *gpus, const struct bz_survey *survey)
{
	for (int i = 0; i < survey->count; i++)
		if (is_chosen(gpus->config, &survey->gpus[i]))
			gpus->items[gpus->count++] =
				(struct bz_served_gpu){ survey->gpus[i], .engine = -1 };
	return check_names(gpus->config, survey);
}

static uint32_t max_workers(const struct bz_config *config, const struct bz_cuda_gpu *gpu)
{
	uint64_t fitting = gpu->memory_bytes / CONTEXT_PART / BZ_MAX(config->context_bytes, 1);

	return config->max_workers ?: BZ_MIN(BZ_MAX(fitting, FEWEST_WORKERS), MOST_WORKERS);
}

static struct braze_error *offer(struct bz_served_gpus *gpus, struct bz_served_gpu *served)
{
	const struct bz_cuda_gpu *gpu = &served->identity.cuda;
	struct drm_braze_engine_register call = { 0 };
	bool is_first = true;

	for (size_t i = 0; i < gpus->count; i++)
		is_first &= gpus->items[i].engine < 0;
	if (!gpus->has_tried_nvml)
		bz_log_error(bz_error_wrap(bz_nvml_start(),
					   "quotas cover only the memory that workers ask for"));
	gpus->has_tried_nvml = true;

	bz_cuda_target_name((struct bz_cuda_target){ .sm = gpu->sm }, call.info.target);
	call.info.memory_bytes = gpu->memory_bytes;
	call.info.max_workers = max_workers(gpus->config, gpu);
	call.info.max_tenant_workers =
		BZ_MIN(gpus->config->max_tenant_workers, call.info.max_workers);
	if (drmIoctl(gpus->node, DRM_IOCTL_BRAZE_ENGINE_REGISTER, &call))
		return bz_system_error("register it");
	served->engine = call.fd;
	bz_log("engine %u is cuda:%d: %s, sm_%d, %zu MiB", call.index, gpu->ordinal, gpu->name,
	       gpu->sm, gpu->memory_bytes >> 20);
	if (is_first)
		bz_log("ready");
	return NULL;
}

struct bz_orders bz_gpus_orders(const struct bz_served_gpus *gpus, const struct bz_served_gpu *gpu)
{
	return (struct bz_orders){ .ordinal = gpu->identity.cuda.ordinal,
				   .minor = gpu->identity.minor,
				   .uid = gpus->config->first_uid,
				   .context_bytes = gpus->config->context_bytes,
				   .uuid = gpu->identity.uuid };
}

static void tend_gpu(struct bz_served_gpus *gpus, struct bz_served_gpu *gpu)
{
	struct bz_orders orders = bz_gpus_orders(gpus, gpu);
	struct braze_error *error;

	if (has_ended(&gpu->proof, NULL, 0, &error))
		conclude(gpus, &gpu->proof,
			 bz_error_wrap(error ?: offer(gpus, gpu), "cuda:%d", orders.ordinal));
	orders.uid += BZ_MAX_CHILDREN + (gpu - gpus->items);
	if (gpu->engine < 0 && is_due(&gpu->proof))
		begin(gpus, &gpu->proof, BZ_ROLE_PROOF, orders);
}

void bz_gpus_tend(struct bz_served_gpus *gpus)
{
	struct braze_error *error;
	struct bz_survey survey;

	if (has_ended(&gpus->survey, &survey, sizeof(survey), &error))
		conclude(gpus, &gpus->survey, error ?: choose(gpus, &survey));
	if (!gpus->count && is_due(&gpus->survey))
		begin(gpus, &gpus->survey, BZ_ROLE_SURVEY, (struct bz_orders){ .minor = -1 });
	for (size_t i = 0; i < gpus->count; i++)
		tend_gpu(gpus, &gpus->items[i]);
}

void bz_gpus_withdraw(struct bz_served_gpu *gpu)
{
	if (gpu->engine >= 0)
		close(gpu->engine);
	gpu->engine = -1;
}

static void abandon(const struct bz_trial *trial)
{
	if (trial->pid) {
		kill(trial->pid, SIGKILL);
		waitpid(trial->pid, NULL, 0);
	}
}

void bz_gpus_close(struct bz_served_gpus *gpus)
{
	for (size_t i = 0; i < gpus->count; i++) {
		bz_gpus_withdraw(&gpus->items[i]);
		abandon(&gpus->items[i].proof);
	}
	abandon(&gpus->survey);
}

uint64_t bz_gpus_memory(const struct bz_served_gpus *gpus)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < gpus->count; i++)
		bytes += gpus->items[i].identity.cuda.memory_bytes;
	return bytes;
}
