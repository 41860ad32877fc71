// SPDX-License-Identifier: MIT
/*
 * Runs a kernel, with a fibre for each thread of a block. One warp at a time goes as far as the
 * next barrier, in an order that alternates, so a missing barrier shows.
 */
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/stand-in/driver.h"

#define MAX_THREADS 1024
#define STACK_BYTES ((size_t)256 << 10)
#define GUARD_BYTES 4096
#define SAVED_REGISTERS 6
#define COPY_BYTES 16
#define MAX_COPIES 128
#define SHARED_ALIGNMENT 128
#define GARBAGE 0xff
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

enum state {
	READY,
	AT_SHUFFLE,
	AT_COLLECTIVE,
	AT_BARRIER,
	DONE,
};

struct copy {
	void *to;
	const void *from; /* It is NULL for zeros. */
	unsigned int group;
};

struct fibre {
	void *stack_pointer;
	char *stack;
	enum state state;
	int line, partner_bits;
	unsigned int mask;
	unsigned long long offered, received;
	struct stand_in_lane *operands;

	/* These copies have begun, and no wait has covered them. */
	struct copy *copies;
	unsigned int copy_count, committed_groups;
};

static const int fault_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE };

static struct fibre fibres[MAX_THREADS], *running;
static const struct grid *grid;
static struct {
	void *stack_pointer;
	const void *stack;
	size_t stack_bytes;
	CUresult fault;
} scheduler;

/* swapcontext() makes a system call, and under ASan clears the whole stack's shadow. */
void switch_stack(void **saved, void *next);
__asm__(".text\n"
	".hidden switch_stack\n"
	".globl switch_stack\n"
	"switch_stack:\n"
	"	push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"	mov %rsp, (%rdi)\n"
	"	mov %rsi, %rsp\n"
	"	pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
	"	ret\n");

#ifndef __SANITIZE_ADDRESS__
#define __sanitizer_start_switch_fiber(...) ((void)0)  /* NOLINT */
#define __sanitizer_finish_switch_fiber(...) ((void)0) /* NOLINT */
#endif

static UNCHECKED void suspend(enum state state)
{
	running->state = state;
	__sanitizer_start_switch_fiber(NULL, scheduler.stack, scheduler.stack_bytes);
	switch_stack(&running->stack_pointer, scheduler.stack_pointer);
	__sanitizer_finish_switch_fiber(NULL, NULL, NULL);
}

static UNCHECKED void resume(struct fibre *fibre)
{
	running = fibre;
	grid->module->thread.x = fibre - fibres;
	__sanitizer_start_switch_fiber(NULL, fibre->stack, STACK_BYTES);
	switch_stack(&scheduler.stack_pointer, fibre->stack_pointer);
	__sanitizer_finish_switch_fiber(NULL, NULL, NULL);
}

static UNCHECKED void run_thread(void)
{
	__sanitizer_finish_switch_fiber(NULL, &scheduler.stack, &scheduler.stack_bytes);
	grid->kernel->call(grid->arguments);
	suspend(DONE);
}

static int barrier(int line, int vote)
{
	running->line = line;
	running->offered = vote != 0;
	suspend(AT_BARRIER);
	return (int)running->received;
}

static CUresult misuse(const struct fibre *fibre, const char *what)
{
	complain("%s, line %d, block %u, thread %td: %s", grid->name, fibre->line,
		 grid->module->block.x, fibre - fibres, what);
	return CUDA_ERROR_LAUNCH_FAILED;
}

/* The running thread goes no further unless @holds. */
static void demand(bool holds, const char *complaint)
{
	if (holds)
		return;
	scheduler.fault = misuse(running, complaint);
	suspend(DONE);
}

static bool is_shared_row(const void *address)
{
	uintptr_t offset = (uintptr_t)address - (uintptr_t)grid->module->dynamic_shared;

	return offset % COPY_BYTES == 0 && offset < grid->shared_bytes &&
	       offset + COPY_BYTES <= grid->shared_bytes;
}

static void collective(int line, struct stand_in_lane *operands)
{
	running->line = line;
	running->operands = operands;
	demand(operands->opcode < STAND_IN_LDMATRIX || is_shared_row(operands->row),
	       "ldmatrix is given a row that is misaligned, or outside shared memory");
	suspend(AT_COLLECTIVE);
}

/* The target is garbage until the wait, which shows an early read and an early copy alike. */
static void copy_async(int line, void *to, const void *from, int bytes)
{
	running->line = line;
	demand(is_shared_row(to) && (uintptr_t)from % COPY_BYTES == 0 && bytes % COPY_BYTES == 0 &&
		       bytes <= COPY_BYTES,
	       "cp.async is misaligned, or outside shared memory");
	demand(running->copy_count < MAX_COPIES, "too many copies are in flight");
	if (!running->copies)
		running->copies = allocated(calloc(MAX_COPIES, sizeof(*running->copies)));
	running->copies[running->copy_count++] =
		(struct copy){ to, bytes ? from : NULL, running->committed_groups };
	memset(to, GARBAGE, COPY_BYTES);
}

static void commit_copies(void)
{
	running->committed_groups++;
}

/* It completes all groups but the latest @pending. A copy that is not committed is in none. */
static void wait_copies(int pending)
{
	static const char zeros[COPY_BYTES];
	unsigned int kept = 0;

	for (unsigned int i = 0; i < running->copy_count; i++) {
		struct copy copy = running->copies[i];

		if (copy.group + pending < running->committed_groups)
			memcpy(copy.to, copy.from ?: zeros, COPY_BYTES);
		else
			running->copies[kept++] = copy;
	}
	running->copy_count = kept;
}

static unsigned long long shuffle(int line, unsigned int mask, unsigned long long value,
				  int partner_bits)
{
	running->line = line;
	running->mask = mask;
	running->offered = value;
	running->partner_bits = partner_bits;
	suspend(AT_SHUFFLE);
	return running->received;
}

static UNCHECKED void start_fibre(struct fibre *fibre)
{
	void **top;

	if (!fibre->stack) {
		fibre->stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (fibre->stack == MAP_FAILED || mprotect(fibre->stack, GUARD_BYTES, PROT_NONE))
			forbid("cannot map a stack");
	}
	/* Staggered, or all the stacks' tops would share one set of the cache. */
	top = (void **)(fibre->stack + STACK_BYTES - (fibre - fibres) % 64 * BZ_CACHE_LINE);
	top[-1] = NULL;
	top[-2] = run_thread;
	fibre->stack_pointer = top - 2 - SAVED_REGISTERS;
	fibre->state = READY;
	fibre->copy_count = fibre->committed_groups = 0;
}

static const struct fibre *first_at_collective(const struct fibre *warp, int lanes)
{
	for (int lane = 0; lane < lanes; lane++)
		if (warp[lane].state == AT_COLLECTIVE)
			return &warp[lane];
	return NULL;
}

static CUresult join_lanes(struct fibre *warp, int lanes, const struct fibre *first)
{
	struct stand_in_lane *operands[WARP];

	for (int lane = 0; lane < WARP; lane++) {
		if (lane >= lanes || warp[lane].state != AT_COLLECTIVE ||
		    warp[lane].line != first->line)
			return misuse(first,
				      "not all of a warp's lanes reach a matrix instruction");
		operands[lane] = warp[lane].operands;
		warp[lane].state = READY;
	}
	run_collective(operands);
	return CUDA_SUCCESS;
}

/* The lanes that have exited, or wait at the same shuffle as @fibre. */
static unsigned int lanes_with(const struct fibre *fibre, const struct fibre *warp, int lanes)
{
	unsigned int bits = lanes < WARP ? ~0U << lanes : 0;

	for (int lane = 0; lane < lanes; lane++)
		if (warp[lane].state == DONE ||
		    (warp[lane].state == AT_SHUFFLE && warp[lane].line == fibre->line &&
		     warp[lane].mask == fibre->mask))
			bits |= 1U << lane;
	return bits;
}

static CUresult exchange(struct fibre *warp, int lanes, unsigned int mask)
{
	for (int lane = 0; lane < lanes; lane++) {
		int partner = lane ^ warp[lane].partner_bits;

		if (!(mask >> lane & 1) || warp[lane].state == DONE)
			continue;
		if (partner < 0 || partner >= lanes || !(mask >> partner & 1) ||
		    warp[partner].state == DONE)
			return misuse(&warp[lane], "a shuffle reads a lane that takes no part");
		warp[lane].received = warp[partner].offered;
		warp[lane].state = READY;
	}
	return CUDA_SUCCESS;
}

static CUresult run_warp(struct fibre *warp, int lanes, bool backwards)
{
	for (;;) {
		const struct fibre *waiting = NULL, *complete = NULL;
		CUresult result;

		for (int i = 0; i < lanes; i++) {
			struct fibre *fibre = &warp[backwards ? lanes - 1 - i : i];

			if (fibre->state == READY)
				resume(fibre);
			if (scheduler.fault)
				return scheduler.fault;
		}
		for (int lane = 0; lane < lanes && !complete; lane++) {
			if (warp[lane].state != AT_SHUFFLE)
				continue;
			waiting = &warp[lane];
			if (waiting->mask >> lane & 1 &&
			    !(waiting->mask & ~lanes_with(waiting, warp, lanes)))
				complete = waiting;
		}
		if (waiting && !complete)
			return misuse(waiting, "the lanes at a shuffle are not those of its mask");
		waiting = waiting ?: first_at_collective(warp, lanes);
		if (!waiting)
			return CUDA_SUCCESS;
		result = complete ? exchange(warp, lanes, complete->mask) :
				    join_lanes(warp, lanes, waiting);
		if (result)
			return result;
	}
}

static CUresult run_to_barrier(bool backwards)
{
	unsigned int warps = (grid->threads + WARP - 1) / WARP;
	CUresult result = CUDA_SUCCESS;

	for (unsigned int i = 0; i < warps && !result; i++) {
		unsigned int first = (backwards ? warps - 1 - i : i) * WARP;

		result = run_warp(&fibres[first], (int)BZ_MIN(WARP, grid->threads - first),
				  backwards);
	}
	for (const struct fibre *fibre = fibres; fibre < fibres + grid->threads && !result; fibre++)
		if (fibre->state != fibres->state ||
		    (fibre->state == AT_BARRIER && fibre->line != fibres->line))
			result = misuse(fibre->state == AT_BARRIER ? fibre : fibres,
					"not all of the block's threads reach a barrier");
	return result;
}

static void open_barrier(void)
{
	bool any = false;

	for (unsigned int i = 0; i < grid->threads; i++)
		any |= fibres[i].offered;
	for (unsigned int i = 0; i < grid->threads; i++) {
		fibres[i].received = any;
		fibres[i].state = READY;
	}
}

static CUresult run_block(bool backwards)
{
	CUresult result;

	for (unsigned int i = 0; i < grid->threads; i++)
		start_fibre(&fibres[i]);
	while (!(result = run_to_barrier(backwards)) && fibres->state != DONE)
		open_barrier();
	return result;
}

/* ASan's red zones lie among the variables. */
static UNCHECKED void spoil_shared_memory(void)
{
	for (volatile unsigned char *byte = grid->module->shared_start;
	     byte < grid->module->shared_end; byte++)
		*byte = GARBAGE;
}

static CUresult run_blocks(void)
{
	static unsigned int launches;
	bool backwards = launches++ % 2;
	CUresult result = CUDA_SUCCESS;
	void *shared;

	if (posix_memalign(&shared, SHARED_ALIGNMENT, BZ_MAX(grid->shared_bytes, 1)))
		forbid("out of memory");
	grid->module->dynamic_shared = shared;
	spoil_shared_memory();
	for (unsigned int i = 0; i < grid->blocks && !result; i++) {
		grid->module->block.x = backwards ? grid->blocks - 1 - i : i;
		memset(shared, GARBAGE, grid->shared_bytes);
		result = run_block((i + backwards) % 2);
	}
	free(shared);
	stand_in_counts.most_blocks = BZ_MAX(stand_in_counts.most_blocks, grid->blocks);
	return result;
}

/* It runs on the fibre, which is never resumed. */
static UNCHECKED void catch_fault(int signal)
{
	complain("%s, block %u, thread %u: %s", grid->name, grid->module->block.x,
		 grid->module->thread.x, strsignal(signal));
	scheduler.fault = signal == SIGSEGV ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_LAUNCH_FAILED;
	suspend(DONE);
}

CUresult run_grid(const struct grid *launched)
{
	struct sigaction action = { .sa_handler = catch_fault, .sa_flags = SA_NODEFER };
	struct sigaction saved[BZ_COUNT_OF(fault_signals)];
	CUresult result;

	grid = launched;
	scheduler.fault = CUDA_SUCCESS;
	grid->module->barrier = barrier;
	grid->module->shuffle = shuffle;
	grid->module->collective = collective;
	grid->module->copy_async = copy_async;
	grid->module->commit_copies = commit_copies;
	grid->module->wait_copies = wait_copies;
	for (size_t i = 0; i < BZ_COUNT_OF(fault_signals); i++)
		sigaction(fault_signals[i], &action, &saved[i]);
	result = run_blocks();
	for (size_t i = 0; i < BZ_COUNT_OF(fault_signals); i++)
		sigaction(fault_signals[i], &saved[i], NULL);
	for (unsigned int i = 0; result && i < grid->threads; i++)
		ASAN_UNPOISON_MEMORY_REGION(fibres[i].stack, STACK_BYTES);
	return result;
}
