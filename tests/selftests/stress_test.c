// SPDX-License-Identifier: GPL-2.0-only
/*
 * The other tests decide the order of events. Here clients, daemons and workers do what they like,
 * and are stopped, killed or have the device taken away at any moment. Any call may be refused, but
 * every job must end, nothing may be left, and tests/vm/run fails if the kernel warns.
 *
 * It goes on for BRAZE_STRESS_SECONDS. Each round has a seed, counted from BRAZE_STRESS_SEED.
 */
#include <fcntl.h>
#include <kselftest.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "stress/actors.h"
#include "stress/attempt.h"
#include "support/chance.h"
#include "support/system.h"

#define DEFAULT_SECONDS 4
#define CLIENTS 3
#define DAEMONS 2
#define CALLS_PER_EVENT 500
#define EVENTS_PER_ROUND 12
#define MAX_TICK_NS (20 * MS)
#define ROUNDS_TO_MAKE_EVERY_CALL 20

static const char *const cgroups[] = { "stress/a", "stress/a/inner", "stress/b" };

struct stage *stage;
__u64 tick_ns;
static pid_t actors[CLIENTS + DAEMONS];
static __u64 kills, unbinds;

static void start(size_t actor)
{
	actors[actor] = seeded_fork();
	if (actors[actor])
		return;
	cgroup_enter(ANY_OF(cgroups));
	if (actor < CLIENTS)
		act_as_client(!one_in(4));
	act_as_daemon();
}

static void end(size_t actor)
{
	MUST(process_kill(actors[actor]));
	kills++;
}

static void set_scene(void)
{
	*stage = (struct stage){ 0 };
	cgroup_create("stress");
	for (size_t i = 0; i < COUNT_OF(cgroups); i++)
		cgroup_create(cgroups[i]);
	parameter_set("slice_us", PICK(0, 100, 2000, 2000));
	parameter_set("hold_us", PICK(0, 500, 20000));
	parameter_set("time_limit_ms", PICK(10, 100, 300, 300) * tick_ns / MS);
	parameter_set("start_limit_ms", PICK(10, 300, 300, 300) * tick_ns / MS);
	parameter_set("prepare_limit_ms", PICK(10, 300, 300, 300) * tick_ns / MS);
	parameter_set("grace_ms", PICK(1, 20, 300, 300) * tick_ns / MS);
	parameter_set("slice_limit_ms", PICK(1, 3, 50) * tick_ns / MS);
	parameter_set("place_wait_ms", PICK(0, 10, 100) * tick_ns / MS);
	parameter_set("idle_ms", PICK(0, 5, 50) * tick_ns / MS);
	parameter_set("tenure_ms", PICK(1, 20, 200) * tick_ns / MS);
	parameter_set("tenant_memory_mb", PICK(1, 0, 0));
	parameter_set("backoff_ms", PICK(0, 0, 5));
	parameter_set("client_memory_mb", 4);
	parameter_set("tenant_buffers", PICK(24, 65536, 65536));
	parameter_set("tenant_depth", PICK(0, 3, 3, 4));
}

static void let_them_act(void)
{
	int status;

	sleep_ns(10 * tick_ns);
	if (waitpid(-1, &status, WNOHANG))
		ksft_exit_fail_msg("a process has ended by itself, with status %#x\n", status);
}

static bool have_made_calls(__u64 count)
{
	let_them_act();
	return tally_calls() > count;
}

static bool clients_are_calm(void)
{
	let_them_act();
	return stage->calm_clients == CLIENTS;
}

static void disturb(void)
{
	__u64 calls = tally_calls() + below(2 * CALLS_PER_EVENT);
	size_t actor = below(COUNT_OF(actors));

	AWAIT(have_made_calls(calls));
	if (one_in(4)) {
		end(actor);
		start(actor);
	} else if (one_in(4)) {
		kill(actors[actor], SIGSTOP);
		sleep_ns(below(50 * tick_ns));
		kill(actors[actor], SIGCONT);
	}
}

/* While the old device has open files, the new one gets another number. */
static void replace_device(void)
{
	device_unbind();
	sleep_ns(below(100 * tick_ns));
	device_bind();
	sleep_ns(below(50 * tick_ns));
	device_unbind();
	unbinds++;
}

/* With their clients still there, so that no job is merely cancelled. */
static void let_jobs_end(void)
{
	stage->calm = true;
	AWAIT(clients_are_calm());
	AWAIT(!sysfs_number("jobs"));
}

/*
 * No counter of the driver's would show a page that has kept a reference. Reclaim that falls short
 * empties the processors' own batches of pages.
 */
static bool pages_are_free(void)
{
	const char *stat = CGROUP_PATH("stress", "memory.stat");
	int reclaim = open(CGROUP_PATH("stress", "memory.reclaim"), O_WRONLY);

	MUST(dprintf(reclaim, "1T") < 0 && errno == EAGAIN && !close(reclaim));
	return !file_number(stat, "\nunevictable ") && !file_number(stat, "\nactive_anon ") &&
	       !file_number(stat, "\ninactive_anon ");
}

static void play_round(__u32 seed)
{
	size_t first;

	chance_seed(seed);
	set_scene();
	for (size_t i = 0; i < COUNT_OF(actors); i++)
		start(i);
	for (int i = 0; i < EVENTS_PER_ROUND; i++)
		disturb();
	if (one_in(2))
		let_jobs_end();
	else if (one_in(2))
		replace_device();

	first = below(COUNT_OF(actors));
	for (size_t i = 0; i < COUNT_OF(actors); i++)
		end((first + i) % COUNT_OF(actors));
	MUST(!stage->worker_failed);
	AWAIT(!file_number(CGROUP_PATH("stress", "cgroup.events"), "populated "));
	AWAIT(pages_are_free());
	system_restore();
}

static __u64 measure_tick(void)
{
	int fd = node_open();
	__u64 start = now_ns(), time;

	for (int i = 0; i < 4; i++)
		MUST(!buffer_close(fd, buffer_create(fd, PAGE, 0).handle));
	time = now_ns() - start;
	close(fd);
	return MIN(MAX(time / 2, MS), MAX_TICK_NS);
}

int main(void)
{
	__u64 end_ns = now_ns() + setting("BRAZE_STRESS_SECONDS", DEFAULT_SECONDS) * SECOND;
	__u32 first = setting("BRAZE_STRESS_SEED", 1), seed = first;

	ksft_print_header();
	ksft_set_plan(1);
	stage = shared_memory(sizeof(*stage));
	tick_ns = measure_tick();
	attempts_begin();
	while (now_ns() < end_ns ||
	       (!tally_is_complete() && seed - first < ROUNDS_TO_MAKE_EVERY_CALL)) {
		ksft_print_msg("seed %u, after %llu calls\n", seed, tally_calls());
		play_round(seed++);
	}
	tally_print();
	ksft_print_msg("%u rounds, %llu kills, %llu unbinds\n", seed - first, kills, unbinds);
	ksft_test_result(tally_is_complete(), "every job ends and nothing is left\n");
	ksft_finished();
}
