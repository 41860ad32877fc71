// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/roles.h"

#include <braze/braze.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "firmware-stubs/brazed/cgroups.h"
#include "firmware-stubs/brazed/gpu_worker.h"
#include "firmware-stubs/brazed/ledger.h"
#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/brazed/spawn.h"
#include "firmware-stubs/worker/fd_channel.h"

/* Where the sandbox hides the other GPUs, CUDA is shown only ours, which becomes its first. */
static struct braze_error *follow_orders(struct bz_orders orders, struct bz_gpu_worker *worker)
{
	*worker = (struct bz_gpu_worker){ .gpu = orders.minor < 0 ? orders.ordinal : 0,
					  .uid = orders.uid,
					  .context_bytes = orders.context_bytes,
					  .minor = orders.minor };
	if (orders.minor >= 0 && setenv("CUDA_VISIBLE_DEVICES", orders.uuid, true))
		return bz_error_no_memory();
	return *orders.cgroup ? bz_cgroup_enter(orders.cgroup) : NULL;
}

static int be_worker(struct bz_orders orders)
{
	struct bz_ledger_budget budget = bz_ledger_budget(BZ_DAEMON_FD);
	struct bz_fd_channel channel;
	struct bz_gpu_worker worker;
	struct braze_error *error = follow_orders(orders, &worker);

	bz_fd_channel_init(&channel, BZ_WORKER_FD);
	worker.channel = &channel.base;
	worker.budget = &budget.base;
	error = error ?: bz_gpu_worker_run(&worker);
	return bz_log_error(bz_error_wrap(error, "worker %d", getpid()));
}

static int report(struct braze_error *error, struct bz_span result)
{
	int status = error ? EXIT_FAILURE : EXIT_SUCCESS;

	if (error)
		result = (struct bz_span){ braze_error_message(error),
					   strlen(braze_error_message(error)) };
	if (send(BZ_DAEMON_FD, result.data, result.size, MSG_NOSIGNAL) < 0)
		status = EXIT_FAILURE;
	braze_error_free(error);
	return status;
}

static int be_proof(struct bz_orders orders)
{
	struct bz_gpu_worker worker;
	struct braze_error *error = follow_orders(orders, &worker);

	return report(error ?: bz_gpu_worker_prove(&worker), (struct bz_span){ "", 0 });
}

static int be_survey(struct bz_orders orders)
{
	struct bz_survey survey;

	(void)orders;
	return report(bz_survey_take(&survey), (struct bz_span){ &survey, sizeof(survey) });
}

int bz_play_role(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*play)(struct bz_orders orders);
	} roles[] = { { BZ_ROLE_WORKER, be_worker },
		      { BZ_ROLE_PROOF, be_proof },
		      { BZ_ROLE_SURVEY, be_survey } };
	sigset_t none;

	for (size_t i = 0; argc == BZ_ROLE_ARGUMENTS && i < BZ_COUNT_OF(roles); i++) {
		if (strcmp(argv[1], roles[i].name) != 0)
			continue;
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		return roles[i].play(bz_orders_parse(argv));
	}
	return -1;
}
