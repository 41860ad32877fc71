// SPDX-License-Identifier: GPL-2.0-only
/* Runs the driver's own policy code against simulated clients and GPUs, on a simulated clock. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "kernel/braze_policy.h"
#include "kselftest_harness.h"

#define US 1000ULL
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define NEVER (~0ULL)

#define SLICE (2 * MS)
#define HOLD (500 * US)
#define GPUS 2
#define TENANTS 3
#define MAX_PROCESSES 128

enum {
	LOW,
	NORMAL,
	HIGH
};

struct tenant {
	struct braze_share share;
	struct braze_lane lanes[GPUS][BRAZE_CLASSES];
	__u64 served_ns;
};

/* One client. Without a pause its next job is always queued already. */
struct habit {
	__u64 job_ns;	/* on average: each takes from half of this to half as much again */
	__u64 pause_ns; /* between a job's end and the next, likewise */
	bool unsliced;	/* its jobs are single commands */
	unsigned int class, gpu;
};

struct process {
	struct braze_claim claim; /* first, so that a claim is its process */
	struct habit habit;
	struct tenant *tenant;
	__u64 left_ns, submits_at, waits_since, longest_wait_ns, served_ns;
};

struct gpu {
	struct braze_runqueue rq;
	struct process *running;
	__u64 wakes_at;
};

struct world {
	__u64 now, seed;
	struct gpu gpus[GPUS];
	struct tenant tenants[TENANTS];
	struct process processes[MAX_PROCESSES];
	int process_count;
};

static __u64 next_random(__u64 *seed)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return *seed >> 33;
}

static __u64 around(struct world *w, __u64 mean)
{
	return mean / 2 + next_random(&w->seed) % (mean + 1);
}

static void create(struct world *w, const __u32 weights[TENANTS])
{
	*w = (struct world){ .now = SECOND };
	for (int g = 0; g < GPUS; g++)
		w->gpus[g] = (struct gpu){ .rq.hold_ns = HOLD, .wakes_at = NEVER };
	for (int t = 0; t < TENANTS; t++) {
		struct tenant *tenant = &w->tenants[t];

		tenant->share.weight = weights[t];
		for (int i = 0; i < GPUS * BRAZE_CLASSES; i++)
			tenant->lanes[i / BRAZE_CLASSES][i % BRAZE_CLASSES] = (struct braze_lane){
				.share = &tenant->share,
				.class = i % BRAZE_CLASSES,
			};
	}
}

static struct process *spawn(struct world *w, int tenant, struct habit habit)
{
	struct process *p = &w->processes[w->process_count++];

	*p = (struct process){ .habit = habit, .tenant = &w->tenants[tenant] };
	p->submits_at = w->now;
	return p;
}

static void claim(struct world *w, struct process *p)
{
	if (!p->left_ns)
		p->left_ns = around(w, p->habit.job_ns);
	p->submits_at = NEVER;
	p->waits_since = w->now;
	braze_policy_add(&w->gpus[p->habit.gpu].rq, &p->tenant->lanes[p->habit.gpu][p->habit.class],
			 &p->claim, w->now);
}

static void end_slice(struct world *w, struct gpu *gpu)
{
	__u64 ns = braze_policy_charge(&gpu->rq, w->now);
	struct process *p = gpu->running;

	gpu->running = NULL;
	p->left_ns -= ns;
	p->served_ns += ns;
	p->tenant->served_ns += ns;
	p->submits_at = w->now + (p->left_ns ? 0 : around(w, p->habit.pause_ns));
}

static void start_slice(struct world *w, struct gpu *gpu)
{
	struct process *p;
	__u64 retry_at;

	p = (struct process *)braze_policy_pick(&gpu->rq, w->now, &retry_at);
	gpu->running = p;
	if (!p) {
		gpu->wakes_at = retry_at ? retry_at : NEVER;
		return;
	}
	gpu->wakes_at = w->now + (p->habit.unsliced || p->left_ns < SLICE ? p->left_ns : SLICE);
	if (p->longest_wait_ns < w->now - p->waits_since)
		p->longest_wait_ns = w->now - p->waits_since;
}

static void run(struct world *w, __u64 duration)
{
	for (__u64 end = w->now + duration, next; w->now < end; w->now = next) {
		next = end;
		for (struct gpu *gpu = w->gpus; gpu < w->gpus + GPUS; gpu++)
			if (gpu->running && gpu->wakes_at == w->now)
				end_slice(w, gpu);
		for (struct process *p = w->processes; p < w->processes + w->process_count; p++) {
			if (p->submits_at == w->now)
				claim(w, p);
			next = p->submits_at < next ? p->submits_at : next;
		}
		for (struct gpu *gpu = w->gpus; gpu < w->gpus + GPUS; gpu++) {
			if (!gpu->running)
				start_slice(w, gpu);
			next = gpu->wakes_at < next ? gpu->wakes_at : next;
		}
	}
}

/* The largest relative error of any tenant's share of all that was served. */
static double unfairness(const struct world *w)
{
	double served = 0, weights = 0, worst = 0;

	for (int t = 0; t < TENANTS; t++) {
		served += w->tenants[t].served_ns;
		weights += w->tenants[t].share.weight;
	}
	for (int t = 0; t < TENANTS; t++) {
		double ratio =
			w->tenants[t].served_ns / served * weights / w->tenants[t].share.weight;
		double error = ratio > 1 ? ratio - 1 : 1 - ratio;

		worst = error > worst ? error : worst;
	}
	return worst;
}

static const __u32 one_two_four[] = { 100, 200, 400 };
static const __u32 equal[] = { 100, 100, 100 };

/* Every tenant gets a job size, a process count and a manner at random. */
static void populate(struct world *w, __u64 seed, bool all_wait)
{
	static const __u64 sizes[] = { 60 * US, 300 * US, 1500 * US, 7 * MS, 40 * MS };
	static const int counts[] = { 1, 1, 2, 17 };

	create(w, one_two_four);
	for (int t = 0; t < TENANTS; t++) {
		struct habit habit = { .class = NORMAL };

		habit.job_ns = sizes[next_random(&seed) % 5];
		habit.unsliced = next_random(&seed) % 2;
		habit.pause_ns = all_wait || next_random(&seed) % 2 ? 20 * US : 0;
		for (int i = counts[next_random(&seed) % 4]; i > 0; i--)
			spawn(w, t, habit);
	}
}

TEST(shares_follow_weights_whatever_the_jobs_and_processes)
{
	static struct world w;
	double worst = 0;

	for (int seed = 0; seed < 120; seed++) {
		populate(&w, seed, seed % 2);
		run(&w, 40 * SECOND);
		EXPECT_TRUE(unfairness(&w) < 0.02);
		worst = unfairness(&w) > worst ? unfairness(&w) : worst;
	}
	TH_LOG("the worst share is off by %.2f%%", 100 * worst);
}

TEST(clients_that_wait_for_each_job_owe_their_shares_to_the_hold)
{
	static struct world w;

	for (int hold = 0; hold < 2; hold++) {
		create(&w, one_two_four);
		w.gpus[0].rq.hold_ns = hold ? HOLD : 0;
		for (int t = 0; t < TENANTS; t++)
			spawn(&w, t, (struct habit){ .job_ns = MS, .pause_ns = 100 * US });
		run(&w, 10 * SECOND);
		EXPECT_EQ(hold, unfairness(&w) < 0.02);
	}
}

TEST(extreme_weights_keep_their_ratio)
{
	static struct world w;

	create(&w, (const __u32[]){ 1, 9999, 10000 });
	for (int t = 0; t < TENANTS; t++)
		spawn(&w, t, (struct habit){ .job_ns = 4 * US });
	run(&w, 20 * SECOND);
	EXPECT_TRUE(unfairness(&w) < 0.02);
}

TEST(processes_of_a_tenant_take_turns)
{
	static struct world w;

	create(&w, equal);
	for (int i = 0; i < 4; i++)
		spawn(&w, 0, (struct habit){ .job_ns = SECOND });
	run(&w, SECOND / 4);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(3 * SLICE, w.processes[i].longest_wait_ns);
}

TEST(high_priority_waits_for_at_most_one_slice)
{
	const struct habit urgent = { .job_ns = 200 * US, .pause_ns = 3 * MS, .class = HIGH };
	static struct world w;
	struct process *p;

	create(&w, one_two_four);
	p = spawn(&w, 0, urgent);
	for (int i = 0; i < 60; i++)
		spawn(&w, i % TENANTS, (struct habit){ .job_ns = 50 * MS, .class = i % 2 });
	run(&w, 20 * SECOND);
	EXPECT_GT(p->served_ns, SECOND / 2);
	EXPECT_GT(p->longest_wait_ns, SLICE / 2);
	EXPECT_LE(p->longest_wait_ns, SLICE);
	EXPECT_EQ(0ULL, w.processes[1].served_ns); /* a low one */
}

TEST(high_priority_ends_a_hold_at_once)
{
	struct braze_share share = { .weight = 100 };
	struct braze_lane held = { .share = &share, .class = NORMAL }, other = held;
	struct braze_lane high = { .share = &share, .class = HIGH };
	struct braze_runqueue rq = { .hold_ns = HOLD };
	struct braze_claim claims[3];
	__u64 retry_at;

	other.vtime = SECOND;
	braze_policy_add(&rq, &held, &claims[0], MS);
	braze_policy_add(&rq, &other, &claims[1], MS);
	ASSERT_EQ(&claims[0], braze_policy_pick(&rq, MS, &retry_at));
	braze_policy_charge(&rq, 2 * MS);
	ASSERT_EQ(NULL, braze_policy_pick(&rq, 2 * MS, &retry_at));
	EXPECT_EQ(2 * MS + HOLD, retry_at);
	braze_policy_add(&rq, &high, &claims[2], 2 * MS + 1);
	EXPECT_EQ(&claims[2], braze_policy_pick(&rq, 2 * MS + 1, &retry_at));
}

TEST(tiny_jobs_with_long_pauses_cannot_stall_the_gpu)
{
	static const __u64 pauses[] = { 300 * US, 5 * MS };
	static struct world w;

	for (int i = 0; i < 2; i++) {
		create(&w, equal);
		spawn(&w, 0, (struct habit){ .job_ns = 2 * US, .pause_ns = pauses[i] });
		spawn(&w, 1, (struct habit){ .job_ns = MS });
		run(&w, 10 * SECOND);
		EXPECT_GT(w.tenants[1].served_ns, i ? 9900 * MS : 4900 * MS);
	}
}

TEST(credit_for_a_long_absence_is_bounded)
{
	static struct world w;
	struct process *steady, *visitor;

	create(&w, equal);
	steady = spawn(&w, 0, (struct habit){ .job_ns = SECOND });
	visitor = spawn(&w, 1, (struct habit){ .job_ns = 200 * MS, .pause_ns = 5 * SECOND });
	run(&w, 30 * SECOND);
	EXPECT_GT(visitor->served_ns, 400 * MS);
	EXPECT_GE(steady->longest_wait_ns, BRAZE_CREDIT_NS - 2 * SLICE);
	EXPECT_LE(steady->longest_wait_ns, BRAZE_CREDIT_NS + 2 * SLICE);
}

TEST(time_on_one_gpu_counts_on_another)
{
	static struct world w;

	/* The heaviest tenant uses both, and the others one each. */
	create(&w, (const __u32[]){ 100, 100, 150 });
	for (int g = 0; g < GPUS; g++) {
		spawn(&w, g, (struct habit){ .job_ns = 5 * MS, .gpu = g });
		spawn(&w, 2, (struct habit){ .job_ns = 5 * MS, .gpu = g });
	}
	run(&w, 40 * SECOND);
	EXPECT_TRUE(unfairness(&w) < 0.02);
}

TEST(a_gpu_of_ones_own_does_not_starve_a_queue_elsewhere)
{
	static struct world w;
	struct process *shared;

	create(&w, equal);
	spawn(&w, 0, (struct habit){ .job_ns = SECOND, .gpu = 1 });
	shared = spawn(&w, 0, (struct habit){ .job_ns = SECOND });
	spawn(&w, 1, (struct habit){ .job_ns = SECOND });
	run(&w, 10 * SECOND);
	EXPECT_LE(shared->longest_wait_ns, (BRAZE_FOREIGN_RATIO + 2) * SLICE);
	EXPECT_LT(shared->served_ns, 2 * SECOND);
}

/* Many tenants with a queue each. */
#define CROWD 10000

struct member {
	struct braze_claim claim;
	struct braze_lane lane;
	struct braze_share share;
};

struct crowd {
	struct braze_runqueue rq;
	struct member members[CROWD];
	__u64 now, seed;
	int count;
};

static void gather(struct crowd *c, int count)
{
	*c = (struct crowd){ .now = SECOND, .count = count };
	for (struct member *m = c->members; m < c->members + count; m++) {
		m->share.weight = 1 + next_random(&c->seed) % 1000;
		m->lane.share = &m->share;
		braze_policy_add(&c->rq, &m->lane, &m->claim, c->now);
	}
}

/* Serves one member, while another leaves and comes back. Returns the first's virtual time. */
static __u64 decide(struct crowd *c)
{
	struct member *m;
	__u64 retry_at, vtime;

	m = (struct member *)braze_policy_pick(&c->rq, c->now, &retry_at);
	vtime = m->lane.vtime;
	c->now += 1 + next_random(&c->seed) % SLICE;
	braze_policy_charge(&c->rq, c->now);
	braze_policy_add(&c->rq, &m->lane, &m->claim, c->now);

	m = &c->members[next_random(&c->seed) % c->count];
	braze_policy_withdraw(&c->rq, &m->claim);
	braze_policy_remove(&c->rq, &m->lane);
	braze_policy_add(&c->rq, &m->lane, &m->claim, c->now);
	return vtime;
}

TEST(the_least_virtual_time_is_always_served)
{
	static struct crowd c;

	gather(&c, 300);
	for (int i = 0; i < 20000; i++) {
		__u64 least = NEVER;

		for (int m = 0; m < c.count; m++)
			least = c.members[m].lane.vtime < least ? c.members[m].lane.vtime : least;
		ASSERT_EQ(least, decide(&c));
	}
}

/* Counts instructions by single-stepping, which unlike a clock gives the same answer every time. */
static long instructions_per_decision(int members)
{
	const int decisions = 20;
	static struct crowd c;
	long steps = 0;
	pid_t child;
	int status;

	gather(&c, members);
	for (int i = 0; i < 10 * CROWD; i++)
		decide(&c);
	child = fork();
	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		kill(getpid(), SIGSTOP);
		for (int i = 0; i < decisions; i++)
			decide(&c);
		_exit(0);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
		steps++;
	}
	return steps / decisions;
}

TEST(a_decision_costs_the_logarithm_of_the_queues)
{
	long few = instructions_per_decision(100), many = instructions_per_decision(CROWD);

	/* The logarithm doubles, where a scan would take a hundred times as long. */
	TH_LOG("%ld instructions among 100 queues, %ld among %d", few, many, CROWD);
	EXPECT_GT(many, few);
	EXPECT_LT(many, 3 * few);
}

TEST_HARNESS_MAIN
