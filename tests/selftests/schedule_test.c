// SPDX-License-Identifier: GPL-2.0-only
/* The order in which a GPU's slices are given away. */
#include "support/fixture.h"

/* A tenant with one client, whose worker is idle. */
struct party {
	struct client client;
	struct worker *gpu;
};

static struct party party_in(struct engine engine, const char *cgroup)
{
	struct client client = client_open_in(cgroup);

	return (struct party){ client, engine_warm_up(engine, client) };
}

static struct party party_new(struct engine engine, int fd, const char *cgroup, __u32 weight)
{
	/* Or an idle engine might wait for the party that ran last, and the test's speed decide. */
	parameter_set("hold_us", 0);
	TENANT(fd, cgroup, .weight = weight, .max_priority = DRM_BRAZE_PRIORITY_HIGH);
	return party_in(engine, cgroup);
}

static void submit_many(struct client client, int count)
{
	while (count--)
		submit(client);
}

/* Serves @count jobs of two parties, and spells out whose they were, as in "abba". */
static const char *serve_both(struct party a, struct party b, size_t count)
{
	static char order[16];

	memset(order, 0, sizeof(order));
	for (size_t i = 0; i < count; i++) {
		bool a_runs, b_runs;

		AWAIT((a_runs = worker_has_run(a.gpu)) | (b_runs = worker_has_run(b.gpu)));
		MUST(a_runs != b_runs);
		order[i] = a_runs ? 'a' : 'b';
		worker_done(a_runs ? a.gpu : b.gpu);
	}
	return order;
}

/* Runs a job that puts the party's tenant far behind any that only runs quick ones. */
static void use_up_share(struct party party)
{
	submit(party.client);
	sleep_ns(100 * MS);
	worker_serve(party.gpu);
}

TEST_F(braze, higher_class_goes_first_whatever_its_share)
{
	struct engine engine = engine_register();
	struct party a = party_new(engine, self->fd, "a", DRM_BRAZE_WEIGHT_MAX);
	struct party b = party_new(engine, self->fd, "b", 1);

	submit(a.client);
	submit_many(WITH_QUEUE(b.client, .priority = DRM_BRAZE_PRIORITY_LOW), 1);
	submit_many(a.client, 2);
	submit_many(WITH_QUEUE(b.client, .priority = DRM_BRAZE_PRIORITY_HIGH), 3);
	EXPECT_STREQ("abbbaab", serve_both(a, b, 7));
}

TEST_F(braze, higher_class_goes_first_on_the_cpu)
{
	struct client low = WITH_QUEUE(self->client, .priority = DRM_BRAZE_PRIORITY_LOW);

	submit(low);
	EXPECT_FALLBACK(submit(self->client), NO_GPU);
	EXPECT_TRUE(is_pending(low, 1));
}

TEST_F(braze, high_priority_waits_for_one_slice_and_the_long_job_resumes)
{
	struct engine engine = engine_register();
	struct party a = party_new(engine, self->fd, "a", 100);
	struct party b = party_new(engine, self->fd, "b", 100);
	__u64 id;

	parameter_set("slice_us", 1234);
	submit(a.client);
	id = worker_await_run(a.gpu)->id;
	EXPECT_EQ(1234 * US, a.gpu->work.slice_ns);
	submit(WITH_QUEUE(b.client, .priority = DRM_BRAZE_PRIORITY_HIGH));
	EXPECT_FALSE(worker_has_run(b.gpu));

	worker_yield(a.gpu, 3);
	EXPECT_STREQ("b", serve_both(a, b, 1));
	EXPECT_EQ(3, worker_await_run(a.gpu)->first_command);
	EXPECT_EQ(id, a.gpu->work.id);
}

TEST_F(braze, weight_decides_who_goes_next)
{
	struct engine engine = engine_register();
	struct party a = party_new(engine, self->fd, "a", 1);
	struct party b = party_new(engine, self->fd, "b", DRM_BRAZE_WEIGHT_MAX);

	/* b has had the same time, but that counts for less. */
	use_up_share(b);
	use_up_share(a);
	submit_many(a.client, 3);
	submit_many(b.client, 4);
	EXPECT_STREQ("abbbbaa", serve_both(a, b, 7));
}

TEST_F(braze, more_clients_and_child_cgroups_win_no_more)
{
	struct engine engine = engine_register();
	struct party a = party_new(engine, self->fd, "a", 1);
	struct party child = (cgroup_create("a/child"), party_in(engine, "a/child"));
	struct party b = party_new(engine, self->fd, "b", 100);

	/* Only its sibling's job stands between the child, which asks first, and the engine. */
	submit(a.client);
	submit(child.client);
	submit_many(b.client, 3);
	sleep_ns(200 * MS);
	worker_serve(a.gpu);
	EXPECT_STREQ("bbba", serve_both(child, b, 4));
}

TEST_F(braze, restarting_does_not_clear_a_debt)
{
	struct engine engine = engine_register();
	struct party a = (cgroup_create("a"), party_in(engine, "a"));
	struct party b = party_new(engine, self->fd, "b", DRM_BRAZE_WEIGHT_MAX);

	use_up_share(a);
	close(a.client.fd);
	ASSERT_TRUE(worker_was_killed(a.gpu));
	AWAIT(sysfs_number("clients") == 2);

	/* A new tenant would start level with b, and have its turn after one job of b's. */
	a.client = client_open_in("a");
	submit_many(b.client, 4);
	submit(a.client);
	a.gpu = engine_accept(engine);
	EXPECT_STREQ("bbbba", serve_both(a, b, 5));
}

TEST_F(braze, slice_past_its_limit_goes_on_while_other_tenants_run)
{
	struct engine engine = engine_register();
	struct party hog = party_new(engine, self->fd, "a", 100), sibling = party_in(engine, "a");
	struct party other = party_new(engine, self->fd, "b", 100);
	__u64 used;

	parameter_set("slice_limit_ms", 20);
	parameter_set("time_limit_ms", NEVER_MS);
	submit(hog.client);
	submit(sibling.client);
	submit(other.client);
	worker_serve(other.gpu);
	EXPECT_RESULT(other.client, 2, OK, NONE, GPU);
	EXPECT_FALSE(worker_has_run(sibling.gpu));

	used = fdinfo_number(hog.client.fd, "drm-engine-gpu");
	AWAIT(fdinfo_number(hog.client.fd, "drm-engine-gpu") > used + 50 * MS);
	worker_serve(hog.gpu);
	EXPECT_RESULT(hog.client, 2, OK, NONE, GPU);
	worker_serve(sibling.gpu);
}

TEST_F(braze, killed_worker_that_is_slow_to_exit_does_not_keep_the_engine)
{
	struct engine engine = engine_register();
	struct party hog = party_new(engine, self->fd, "a", 100);
	struct party other = party_new(engine, self->fd, "b", 100);

	parameter_set("slice_limit_ms", 20);
	parameter_set("grace_ms", NEVER_MS);
	process_freeze(hog.gpu->pid);
	submit(hog.client);
	close(hog.client.fd);
	submit(other.client);
	worker_serve(other.gpu);
	EXPECT_RESULT(other.client, 2, OK, NONE, GPU);
}

TEST_F(braze, job_that_is_alone_gets_long_slices)
{
	struct worker *gpu = engine_warm_up(engine_register(), self->client);

	EXPECT_EQ(20 * MS, gpu->work.slice_ns);
	WITH_QUEUE(self->client);
	submit(self->client);
	EXPECT_EQ(2 * MS, worker_await_run(gpu)->slice_ns);
}

TEST_F(braze, queues_of_one_client_take_turns)
{
	struct worker *gpu = engine_warm_up(engine_register(), self->client);
	struct client other = WITH_QUEUE(self->client);

	submit_many(self->client, 2);
	submit_many(other, 2);
	worker_serve(gpu);
	worker_serve(gpu);
	EXPECT_FALSE(is_pending(other, 1));
	EXPECT_TRUE(is_pending(self->client, 3));
}

TEST_F(braze, engine_waits_briefly_for_a_synchronous_client_whose_turn_it_is)
{
	struct engine engine = engine_register();
	struct party a = party_new(engine, self->fd, "a", DRM_BRAZE_WEIGHT_MAX);
	struct party b = party_new(engine, self->fd, "b", 1);
	__u64 finishing_at;

	use_up_share(b);
	parameter_set("hold_us", PATIENCE / US);
	/* A tenant is waited for only once it has come back in time. */
	submit(a.client);
	worker_serve(a.gpu);
	submit(a.client);
	submit(b.client);
	for (int i = 0; i < 3; i++) {
		EXPECT_STREQ("a", serve_both(a, b, 1));
		EXPECT_FALSE(worker_has_run(b.gpu));
		submit(a.client);
	}

	parameter_set("hold_us", 20000);
	finishing_at = now_ns();
	EXPECT_STREQ("ab", serve_both(a, b, 2));
	EXPECT_LE(20 * MS, now_ns() - finishing_at);
}

TEST_F(braze, waiting_job_uploads_early_and_is_forgotten_if_cancelled)
{
	struct engine engine = engine_register();
	struct worker *gpu = engine_warm_up(engine, self->client);
	__u64 id;

	submit(client_open());
	engine_start(engine);
	submit(self->client);
	id = worker_await(gpu, DRM_BRAZE_WORK_PREPARE)->id;
	EXPECT_EQ(EAGAIN, FETCH(gpu, .ticket = gpu->work.ticket));
	ASSERT_EQ(0, queue_destroy(self->client));
	EXPECT_EQ(id, worker_await(gpu, DRM_BRAZE_WORK_FORGET)->id);
}

TEST_F(braze, cancelled_job_finishes_its_slice_and_gets_no_other)
{
	struct worker *gpu = engine_warm_up(engine_register(), self->client);
	struct client other = WITH_QUEUE(self->client);
	__u64 id = (submit(self->client), worker_await_run(gpu)->id);

	submit(other);
	ASSERT_EQ(0, queue_destroy(self->client));
	EXPECT_EQ(id, worker_await_run(gpu)->id);
	worker_yield(gpu, 1);
	EXPECT_EQ(id, worker_await(gpu, DRM_BRAZE_WORK_FORGET)->id);
	worker_serve(gpu);
	EXPECT_RESULT(other, 1, OK, NONE, GPU);
	EXPECT_FALSE(worker_has_run(gpu));
}

TEST_HARNESS_MAIN
