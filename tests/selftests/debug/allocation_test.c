// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each allocation of each call, and each copy of user memory, fails in turn. A call that is refused
 * for it must work when it is repeated, the job that it is part of must end, and nothing may leak.
 */
#include <sys/eventfd.h>

#include "../support/faults.h"
#include "../support/fixture.h"

/* In shared memory. */
static struct turn {
	unsigned int nth;
	bool struck, refused;
} *turn;

#define FAILING(call)                                                  \
	do {                                                           \
		int error_ = (fault_arm(turn->nth), (call));           \
                                                                       \
		turn->struck = fault_disarm();                         \
		turn->refused |= error_ != 0;                          \
		errno = error_;                                        \
		MUST(!error_ || error_ == ENOMEM || error_ == EFAULT); \
		MUST(!error_ || !(errno = (call)));                    \
	} while (0)

/* Runs @scene, which has one FAILING() call, until that gets through untouched. */
static void in_turn(void (*scene)(void))
{
	__u64 clients = sysfs_number("clients"), buffers = sysfs_number("buffers");

	MUST(faults_enable());
	/* A scene that exits with a worker in hand counts as a crash of its tenant's. */
	parameter_set("backoff_ms", 0);
	turn = shared_memory(sizeof(*turn));
	do {
		pid_t pid;

		turn->nth++;
		pid = process_fork();
		if (!pid) {
			scene();
			_exit(EXIT_SUCCESS);
		}
		MUST(!process_reap(pid));
		AWAIT(sysfs_number("clients") == clients && sysfs_number("buffers") == buffers);
	} while (turn->struck);
	MUST(turn->refused);
	ksft_print_msg("%u failures\n", turn->nth - 1);
}

#define IN_TURN(scene)           \
	static void scene(void); \
	TEST_F(braze, scene)     \
	{                        \
		in_turn(scene);  \
	}                        \
	static void scene(void)

static void expect_success(struct client client, __u64 point, struct worker *worker)
{
	worker_serve(worker);
	MUST(!await_result(client, point).status);
}

static void run_job_using(struct client client, __u32 handle)
{
	struct worker *cpu = cpu_worker_open(client);

	expect_success(client, submit_using(client, handle, READ), cpu);
}

IN_TURN(opening_for_a_new_tenant)
{
	int fd;

	cgroup_create(FORMAT("tenant%u", turn->nth));
	cgroup_enter(FORMAT("tenant%u", turn->nth));
	FAILING(ERRNO_OF(fd = open(NODE, O_RDWR)));
	MUST(tenant_info(fd).cgroup);
}

IN_TURN(querying)
{
	struct drm_braze_device_info info[2];
	int fd = node_open();

	FAILING(query(fd, DRM_BRAZE_QUERY_DEVICE, 0, info, sizeof(info)));
	MUST(info[0].version == DRM_BRAZE_VERSION);
}

IN_TURN(creating_a_buffer)
{
	struct client client = client_open();
	struct drm_braze_buffer buffer = { .size = 3 * PAGE };

	FAILING(CALL(client.fd, BUFFER_CREATE, &buffer));
	run_job_using(client, buffer.handle);
}

IN_TURN(sealing_a_buffer)
{
	static const unsigned char data[2 * PAGE] = { [PAGE] = 7 };
	struct drm_braze_buffer buffer = { .size = sizeof(data), .data = POINTER(data) };
	int fd = node_open();

	FAILING(CALL(fd, BUFFER_SEAL, &buffer));
	MUST(buffer_map(fd, buffer)[PAGE] == 7);
}

IN_TURN(exporting_a_buffer)
{
	struct client client = client_open();
	__u32 handle = buffer_create(client.fd, PAGE, 0).handle;
	int dmabuf;

	FAILING(prime_export(client.fd, handle, &dmabuf));
	MUST(!try_map(dmabuf, 0, PAGE, PROT_READ, MAP_SHARED));
}

IN_TURN(importing_a_buffer)
{
	struct client client = client_open();
	int fd = node_open(), dmabuf;
	__u32 handle;

	MUST(!prime_export(fd, buffer_create(fd, PAGE, 0).handle, &dmabuf));
	FAILING(prime_import(client.fd, dmabuf, &handle));
	run_job_using(client, handle);
}

IN_TURN(mapping_a_buffer)
{
	int fd = node_open();
	struct drm_braze_buffer buffer = buffer_create(fd, PAGE, 0);

	FAILING(try_map(fd, buffer.mmap_offset, PAGE, PROT_READ, MAP_SHARED | MAP_POPULATE));
}

IN_TURN(creating_a_queue)
{
	struct drm_braze_queue_create queue = { DRM_BRAZE_QUEUE_EVENTFD, .eventfd = eventfd(0, 0) };
	struct client client = client_open();
	eventfd_t count;

	FAILING(CALL(client.fd, QUEUE_CREATE, &queue));
	client.queue = queue.queue;
	run_job_using(client, buffer_create(client.fd, PAGE, 0).handle);
	MUST(!eventfd_read(queue.eventfd, &count) && count == 1);
}

IN_TURN(opening_a_worker)
{
	struct drm_braze_worker_open opened = { 0 };
	struct client client = client_open();

	FAILING(CALL(client.fd, WORKER_OPEN, &opened));
	expect_success(client, submit(client), &(struct worker){ .fd = opened.fd });
}

/* It is the GPU's first, so it needs a worker, for want of which it falls back. */
IN_TURN(submitting)
{
	struct client client = client_open(), other = WITH_QUEUE(client);
	struct worker *cpu = cpu_worker_open(client);
	__u64 earlier = submit(other);
	struct engine engine;
	struct job job;

	worker_serve(cpu);
	engine = engine_register();
	job_init(&job, client);
	job_add_buffer(&job, buffer_create(client.fd, PAGE, 0).handle, WRITE);
	job_add_wait(&job, other, earlier);
	FAILING(job_try(&job));
	expect_success(client, 1, engine_wants_worker(engine) ? engine_accept(engine) : cpu);
}

IN_TURN(waiting)
{
	struct client client = client_open();
	__u64 point = submit(client);

	FAILING(try_wait(client, point, 0));
}

IN_TURN(fetching_on_the_cpu)
{
	struct client client = client_open();
	struct worker *cpu = cpu_worker_open(client);
	__u64 point = submit_using(client, buffer_create(client.fd, PAGE, 0).handle, READ);

	FAILING(FETCH(cpu));
	expect_success(client, point, cpu);
}

IN_TURN(registering_an_engine)
{
	struct drm_braze_engine_register engine = { .info = test_engine_info };
	int fd = node_open();

	FAILING(CALL(fd, ENGINE_REGISTER, &engine));
	MUST(device_info(fd).engines & 1U << engine.index);
}

IN_TURN(accepting_a_client)
{
	struct drm_braze_engine_accept accepted = { .flags = DRM_BRAZE_NONBLOCK };
	struct engine engine = engine_register();
	struct client client = client_open();

	submit(client);
	FAILING(CALL(engine.fd, ENGINE_ACCEPT, &accepted));
	MUST(accepted.client == fdinfo_number(client.fd, "drm-client-id"));
}

IN_TURN(setting_a_policy)
{
	struct drm_braze_tenant policy = { cgroup_create(FORMAT("tenant%u", turn->nth)), 0, 7, 0 };
	int fd = node_open();

	FAILING(CALL(fd, TENANT_SET, &policy));
	MUST(tenant_info(client_open_in(FORMAT("tenant%u", turn->nth)).fd).weight == 7);
}

/* In the GPU worker's process. A report that is repeated is ignored. */
static int report_and_fetch(struct worker *gpu)
{
	struct drm_braze_worker_fetch report = {
		.ticket = gpu->work.ticket,
		.outcome = gpu->work.ticket ? DRM_BRAZE_OUTCOME_YIELDED : 0,
		.next_command = gpu->work.ticket ? 1 : 0,
		.work = POINTER(gpu->room),
		.size = sizeof(gpu->room),
	};

	FAILING(CALL(gpu->fd, WORKER_FETCH, &report));
	return 0;
}

IN_TURN(fetching_on_a_gpu)
{
	struct engine engine = engine_register();
	struct client client = client_open();
	__u64 point = submit_using(client, buffer_create(client.fd, PAGE, 0).handle, READ);
	struct worker *gpu = engine_accept(engine);

	MUST(!worker_order(gpu, report_and_fetch));
	expect_success(client, point, gpu);
}

IN_TURN(yielding)
{
	struct engine engine = engine_register();
	struct client client = client_open();
	__u64 point = submit(client);
	struct worker *gpu = engine_start(engine);

	MUST(!worker_order(gpu, report_and_fetch) && gpu->work.first_command == 1);
	expect_success(client, point, gpu);
}

static int map_code(struct worker *gpu)
{
	FAILING(try_map(gpu->fd, gpu->work.code.mmap_offset, PAGE, PROT_READ,
			MAP_SHARED | MAP_POPULATE));
	return 0;
}

IN_TURN(mapping_on_a_gpu)
{
	struct engine engine = engine_register();

	submit(client_open());
	MUST(!worker_order(engine_start(engine), map_code));
}

TEST_HARNESS_MAIN
