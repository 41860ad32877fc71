// SPDX-License-Identifier: MIT
#include "tests/fuzz/fence.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/pages.h"
#include "firmware-stubs/processor.h"
#include "firmware-stubs/validate.h"
#include "firmware-stubs/workspace.h"
#include "tests/fuzz/fuzz.h"

#define TICK_MS 10
#define HANG_MS 8000

/* Wide, so that a wild offset does not land in a neighbour. */
#define MOAT_BYTES ((size_t)1 << 30)

struct yard {
	char *mapping, *data;
	size_t mapped;
};

struct fenced_stream {
	struct bz_stream base, *inner;
	const struct bz_job *job;
};

static enum fence_mode mode;
static volatile sig_atomic_t milliseconds_left, in_kernel;
static sigjmp_buf escape;

/* During a dispatch: the memory to give the engine, and where it keeps that. */
static char *scratch;
static struct bz_workspace **scratch_holder;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(bz_process_slice) __real_bz_process_slice, __wrap_bz_process_slice;
__typeof__(bz_workspace_reserve) __real_bz_workspace_reserve, __wrap_bz_workspace_reserve;
__typeof__(bz_pages_reserve) __real_bz_pages_reserve, __wrap_bz_pages_reserve;
/* NOLINTEND(bugprone-reserved-identifier) */

static void tick(int signal)
{
	(void)signal;
	milliseconds_left -= TICK_MS;
	if (milliseconds_left < -HANG_MS)
		found("the watch is not heeded");
	if (milliseconds_left < 0 && in_kernel)
		siglongjmp(escape, 1);
}

static bool is_over(void *context)
{
	(void)context;
	return milliseconds_left < 0;
}

static void set_ticks(suseconds_t microseconds)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, microseconds }, { 0, microseconds } },
		  NULL);
}

void fence_allow(enum fence_mode new_mode, int milliseconds)
{
	static const struct braze_watch watch = { .cancelled = is_over };

	mode = new_mode;
	milliseconds_left = milliseconds;
	sigaction(SIGPROF,
		  &(struct sigaction){ .sa_handler = tick, .sa_flags = SA_RESTART | SA_NODEFER },
		  NULL);
	set_ticks(TICK_MS * 1000);
	braze_use_watch(&watch);
}

void fence_end(void)
{
	set_ticks(0);
	braze_use_watch(NULL);
}

static struct yard open_yard(const void *contents, size_t size, bool writable)
{
	size_t usable = bz_round_up(size, getpagesize());
	struct yard yard = { .mapped = usable + 2 * MOAT_BYTES };

	yard.mapping = mmap(NULL, yard.mapped, PROT_NONE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (yard.mapping == MAP_FAILED ||
	    mprotect(yard.mapping + MOAT_BYTES, usable, PROT_READ | PROT_WRITE))
		found("no room for a fence");
	yard.data = yard.mapping + MOAT_BYTES + (mode == FENCE_AFTER ? usable - size : 0);
	if (contents)
		memcpy(yard.data, contents, size);
	if (!writable)
		mprotect(yard.mapping + MOAT_BYTES, usable, PROT_READ);
	return yard;
}

static struct braze_error *run_kernel(struct bz_stream *stream, const struct bz_dispatch *dispatch,
				      struct braze_cmd_fault *fault)
{
	struct braze_error *error;

	if (sigsetjmp(escape, false)) {
		error = NULL;
	} else {
		in_kernel = true;
		error = mode == FENCE_NO_KERNELS ? NULL : stream->dispatch(stream, dispatch, fault);
	}
	in_kernel = false;
	if (scratch_holder)
		*scratch_holder = NULL;
	scratch_holder = NULL;
	scratch = NULL;
	return error || !is_over(NULL) ? error : bz_error_new(BRAZE_ERROR_CANCELLED, "too slow");
}

static const struct braze_cmd_header *command_numbered(struct bz_span commands, uint32_t number)
{
	size_t offset = 0;

	while (number--)
		offset += bz_command_at(commands, offset)->length;
	return bz_command_at(commands, offset);
}

static struct braze_error *dispatch(struct bz_stream *base, const struct bz_dispatch *given,
				    struct braze_cmd_fault *fault)
{
	static struct yard yards[BRAZE_CMD_MAX_RANGES + 1];
	static void *addresses[BRAZE_CMD_MAX_RANGES];
	const struct fenced_stream *stream = (struct fenced_stream *)base;
	const struct bz_job *job = stream->job;
	const struct braze_cmd_header *command = command_numbered(job->commands, given->command);
	struct bz_dispatch fenced = *given;
	uint32_t count = given->buffer_count;
	struct braze_error *error;

	if (given->scratch_bytes > FENCE_MOST_BYTES)
		return bz_error_no_memory();
	for (uint32_t i = 0; i < count; i++) {
		const struct braze_cmd_range *range = bz_range_at(command, i);

		yards[i] = open_yard(given->buffers[i], job->parameters[range->bytes],
				     range->access & BRAZE_ACCESS_WRITE);
		addresses[i] = yards[i].data;
	}
	yards[count] = open_yard(NULL, bz_round_up(given->scratch_bytes, BZ_CACHE_LINE), true);
	scratch = yards[count].data;
	fenced.buffers = addresses;
	error = run_kernel(stream->inner, &fenced, fault);

	for (uint32_t i = 0; i < count; i++) {
		const struct braze_cmd_range *range = bz_range_at(command, i);

		if (range->access & BRAZE_ACCESS_WRITE && given->buffers[i])
			memcpy(given->buffers[i], addresses[i], job->parameters[range->bytes]);
	}
	for (uint32_t i = 0; i <= count; i++)
		munmap(yards[i].mapping, yards[i].mapped);
	return error;
}

static struct braze_error *finish(struct bz_stream *base, struct braze_cmd_fault *fault)
{
	struct bz_stream *inner = ((struct fenced_stream *)base)->inner;

	return inner->finish(inner, fault);
}

struct braze_error *__wrap_bz_process_slice(struct bz_stream *stream, const struct bz_job *job,
					    struct bz_slice *slice, struct braze_cmd_fault *fault)
{
	/* The CPU's other methods do not look at their stream. */
	struct fenced_stream fenced = { *stream, stream, job };

	fenced.base.dispatch = dispatch;
	fenced.base.finish = finish;
	return __real_bz_process_slice(&fenced.base, job, slice, fault);
}

struct braze_error *__wrap_bz_workspace_reserve(struct bz_workspace_pool *pool,
						struct bz_workspace **held, size_t bytes,
						const char *purpose)
{
	static struct bz_workspace fenced;

	if (!scratch)
		return __real_bz_workspace_reserve(pool, held, bytes, purpose);
	fenced.memory = (struct bz_buffer){ scratch, bytes, false };
	*held = &fenced;
	scratch_holder = held;
	return NULL;
}

bool __wrap_bz_pages_reserve(struct bz_pages *pages, size_t size)
{
	return __real_bz_pages_reserve(pages, size > FENCE_MOST_BYTES ? SIZE_MAX : size);
}
