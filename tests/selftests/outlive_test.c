// SPDX-License-Identifier: GPL-2.0-only
/* A GPU worker's mappings must end with it, whatever process it has handed them to. */
#include <sched.h>
#include <sys/prctl.h>

#include "support/fixture.h"

#define STACK_BYTES (16 * PAGE)

/* In shared memory. */
static struct heir {
	int clone_flags;
	pid_t pid;
	bool has_mapping;
	volatile unsigned char *data;
	_Atomic bool may_write;
} *heir;

static int write_when_told(void *unused)
{
	AWAIT(heir->may_write);
	*heir->data = 2;
	return EXIT_SUCCESS;
}

static int leave_an_heir(struct worker *worker)
{
	static char stack[STACK_BYTES];
	void *data = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, worker->fd,
			  worker_entry(worker, 1).mmap_offset);

	if (data == MAP_FAILED)
		return errno;
	/* Newer kernels refuse the advice, and then a forked child has no mapping at all. */
	heir->has_mapping = !madvise(data, PAGE, MADV_DOFORK) || heir->clone_flags & CLONE_VM;
	heir->data = data;
	*heir->data = 1;
	heir->pid = clone(write_when_told, stack + STACK_BYTES, heir->clone_flags | SIGCHLD, NULL);
	return ERRNO_OF(heir->pid);
}

/* Returns what the job's output holds once it has been replayed and the heir has tried to write. */
static unsigned char output_after_heir(struct client client, struct worker *cpu, int clone_flags)
{
	struct engine engine = engine_register();
	struct drm_braze_buffer output = buffer_create(client.fd, PAGE, 0);
	__u64 point = submit_using(client, output.handle, WRITE);
	struct worker *gpu;

	heir = shared_memory(sizeof(*heir));
	heir->clone_flags = clone_flags;
	MUST(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	gpu = engine_start(engine);
	MUST(!worker_order(gpu, leave_an_heir));
	worker_kill(gpu);

	worker_await_run(cpu);
	worker_write(cpu, 1, 3);
	worker_done(cpu);
	MUST(!await_result(client, point).status);
	heir->may_write = true;
	MUST(process_reap(heir->pid) == (heir->has_mapping ? -SIGBUS : -SIGSEGV));
	return *buffer_map(client.fd, output);
}

TEST_F(braze, forked_child_cannot_write_what_was_replayed)
{
	EXPECT_EQ(3, output_after_heir(self->client, self->cpu, 0));
}

TEST_F(braze, process_that_shares_its_memory_cannot_either)
{
	EXPECT_EQ(3, output_after_heir(self->client, self->cpu, CLONE_VM));
}

TEST_HARNESS_MAIN
