// SPDX-License-Identifier: GPL-2.0-only
#include "attempt.h"

#include <string.h>
#include <sys/mman.h>

#include "../support/chance.h"
#include "../support/faults.h"
#include "../support/system.h"

#define MAX_ARGUMENT_BYTES 256

#define CALL_ROW(name) { #name, DRM_IOCTL_##name },
static const struct {
	const char *name;
	unsigned int request;
} calls[] = { EACH_CALL(CALL_ROW) };

static struct {
	_Atomic __u64 done[CALLS], refused[CALLS], out_of_memory;
	_Atomic __u64 statuses[DRM_BRAZE_STATUS_EXPIRED + 1];
	_Atomic __u64 fallbacks[DRM_BRAZE_FALLBACK_DECLINED + 1];
} *tally;

static bool injecting;

void attempts_begin(void)
{
	tally = shared_memory(sizeof(*tally));
	injecting = faults_enable();
}

void attempts_stop_injecting(void)
{
	injecting = false;
}

/*
 * The driver writes through pointers to this, garbled ones too. Up among the other mappings, a
 * round low half would be the start of one of malloc()'s heaps.
 */
void *room(void)
{
	static _Thread_local char *memory;

	if (!memory)
		memory = mmap(NULL, ROOM_BYTES + 2 * PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	MUST(memory != MAP_FAILED);
	return memory + PAGE;
}

/* Half of a pointer that is garbled so stays within a byte, or points to nothing. */
void garble(void *object, size_t size)
{
	char *place = (char *)object + below(size / sizeof(__u32)) * sizeof(__u32);
	__u32 word;

	memcpy(&word, place, sizeof(word));
	word = PICK(0, 1, 2, 8, word - 1, word + 1, PAGE, PAGE + 1, INT32_MAX, INT32_MIN, -8, -1);
	memcpy(place, &word, sizeof(word));
}

/* EBADF and ENOTTY come of an fd that another thread has closed, and of what took its number. */
static bool is_stated(int error)
{
	static const int stated[] = { 0,	 E2BIG,	 EACCES,    EAGAIN, EBADF,  EBUSY,
				      EFAULT,	 EINTR,	 EINVAL,    EIO,    EMFILE, ENODEV,
				      ENOENT,	 ENOMEM, ENOSPC,    ENOTTY, EPERM,  ETIME,
				      ESHUTDOWN, EXDEV,	 ECANCELED, ESRCH };

	for (size_t i = 0; i < COUNT_OF(stated); i++)
		if (error == stated[i])
			return true;
	return false;
}

static unsigned int with_other_size(unsigned int request)
{
	return (request & ~IOCSIZE_MASK) | below(MAX_ARGUMENT_BYTES) << IOCSIZE_SHIFT;
}

int attempt(int fd, enum call call, void *argument)
{
	unsigned int request = calls[call].request;
	size_t size = _IOC_SIZE(request);
	char copy[MAX_ARGUMENT_BYTES] = { 0 };
	bool failing = injecting && one_in(16);
	int error;

	memcpy(copy, argument, size);
	if (one_in(12))
		garble(copy, size);
	if (one_in(128))
		request = with_other_size(request);

	if (failing)
		faults_at_random(true);
	error = ERRNO_OF(ioctl(fd, request, one_in(128) ? BAD_POINTER : POINTER(copy)));
	if (failing)
		faults_at_random(false);

	errno = error;
	must(is_stated(error), __FILE__, __LINE__, calls[call].name);
	(error ? tally->refused : tally->done)[call]++;
	tally->out_of_memory += error == ENOMEM;
	/* A shorter request brings back only part of the answer. */
	if (_IOC_SIZE(request) < size)
		return error ?: EINVAL;
	if (!error)
		memcpy(argument, copy, size);
	return error;
}

void tally_result(const struct drm_braze_result *result)
{
	bool on_cpu = result->engine_class == DRM_BRAZE_CLASS_CPU;
	bool on_gpu = result->engine_class == DRM_BRAZE_CLASS_GPU;

	MUST(result->status < COUNT_OF(tally->statuses));
	MUST(result->fallback < COUNT_OF(tally->fallbacks));
	MUST(result->status || (on_gpu && !result->fallback) || (on_cpu && result->fallback));
	MUST((__s64)result->wait_ns >= 0);
	tally->statuses[result->status]++;
	tally->fallbacks[result->fallback]++;
}

__u64 tally_calls(void)
{
	__u64 total = 0;

	for (int call = 0; call < CALLS; call++)
		total += tally->done[call] + tally->refused[call];
	return total;
}

bool tally_is_complete(void)
{
	for (int call = 0; call < CALLS; call++)
		if (!tally->done[call] || !tally->refused[call])
			return false;
	return true;
}

static void print_counts(const char *name, const _Atomic __u64 *counts, size_t length)
{
	dprintf(STDOUT_FILENO, "# results by %s:", name);
	for (size_t i = 0; i < length; i++)
		dprintf(STDOUT_FILENO, " %llu", counts[i]);
	dprintf(STDOUT_FILENO, "\n");
}

void tally_print(void)
{
	for (int call = 0; call < CALLS; call++)
		dprintf(STDOUT_FILENO, "# %-24s %9llu done %9llu refused\n", calls[call].name,
			tally->done[call], tally->refused[call]);
	dprintf(STDOUT_FILENO, "# %llu calls, of which %llu had no memory\n", tally_calls(),
		tally->out_of_memory);
	print_counts("status", tally->statuses, COUNT_OF(tally->statuses));
	print_counts("fallback", tally->fallbacks, COUNT_OF(tally->fallbacks));
}
