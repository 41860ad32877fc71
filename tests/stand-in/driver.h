/* SPDX-License-Identifier: MIT */
/* The inside of the stand-in's libcuda.so.1. One lock covers all of it, running kernels too. */
#ifndef BZ_STAND_IN_DRIVER_H
#define BZ_STAND_IN_DRIVER_H

#include "tests/stand-in/common.h"
#include "tests/stand-in/module.h"
#include "tests/stand-in/stand_in.h"

BZ_DRIVER_CALLS(DECLARE_CALL)

/* braze never captures, but tests do, as its callers would. */
DECLARE_CALL(cuStreamBeginCapture_v2, CUstream stream, CUstreamCaptureMode mode)
DECLARE_CALL(cuStreamEndCapture, CUstream stream, CUgraph *graph)

extern EXPORT struct stand_in_counts stand_in_counts;

/* context.c */

#define MAX_GPUS 4

struct nvidia_context {
	int ordinal, references;
	CUresult sticky;
	size_t used_bytes;
};

enum kind {
	MEMORY,
	POOL,
	MODULE,
	STREAM,
	EVENT,
	GRAPH,
	EXECUTABLE_GRAPH,
};

/* The start of every handle. */
struct object {
	enum kind kind;
	CUcontext context;
};

CUresult take_lock(void);
void drop_lock(const CUresult *unused);

/* The thread's current context, which ENTER() has checked. */
CUcontext current(void);
int gpu_sm(void);
size_t gpu_memory_bytes(void);

/* Starts a call that needs a sound context, and holds the lock to the end of the block. */
#define ENTER()                                                                 \
	const CUresult entry __attribute__((cleanup(drop_lock))) = take_lock(); \
	if (entry)                                                              \
	return entry

void *object_new(enum kind kind, size_t size);
bool object_is(const void *handle, enum kind kind); /* live, and of the current context */
void object_retire(void *handle);		    /* the caller frees it, now or later */

/* memory.c */

/* Where the host has the @size bytes at @address, or NULL unless one allocation holds them all. */
EXPORT void *stand_in_resolve(CUdeviceptr address, size_t size);

/* stream.c */

/* Work on a stream. It is copied bytewise, so it owns nothing. */
struct operation {
	CUresult (*run)(const struct operation *operation);
	size_t size;
};

CUresult enqueue(CUstream stream, const struct operation *operation);
CUresult run_stream(CUstream stream);
bool is_capturing(CUstream stream);

/* Fails, and spoils them, if there are captures that forbid this thread to allocate or wait. */
CUresult check_unsafe_call(void);

struct nvidia_node {
	struct nvidia_node *next;
	_Alignas(16) struct operation operation; /* and the rest of it */
};

struct list {
	struct nvidia_node *first, *last;
};

void append(struct list *list, const struct operation *operation);

/* graph.c */

struct nvidia_graph {
	struct object object;
	struct list nodes;
	CUgraph original; /* An executable graph was made from this one. */
};

void append_all(struct list *list, const struct list *source);
CUresult destroy_graph(CUgraph graph, enum kind kind);

/* module.c */

/* On success, the caller frees *@operation. */
CUresult make_launch(const CUDA_KERNEL_NODE_PARAMS *launch, struct operation **operation);

/* These take the lock, for cuBLASLt. */
EXPORT CUresult stand_in_enqueue(CUstream stream, const struct operation *operation);
EXPORT bool stand_in_has_context(void);

/* block.c */

struct grid {
	const char *name;
	struct stand_in_module *module;
	const struct stand_in_kernel *kernel;
	const unsigned long long *arguments;
	unsigned int blocks, threads, shared_bytes;
};

CUresult run_grid(const struct grid *grid);

/* matrix.c */

#define WARP 32

/* Runs one instruction for a warp. ldmatrix's rows have been checked. */
void run_collective(struct stand_in_lane *const lanes[WARP]);

/*
 * The tables that it goes by, for a test to compare with another source. The first returns where
 * element @i of a lane's fragment of @matrix, which is 'a', 'b' or 'c', lies in row-major order.
 * The second returns which 16-bit element ldmatrix gives as @i, counting through the 32 rows.
 */
EXPORT int stand_in_fragment_position(enum stand_in_opcode opcode, char matrix, int lane, int i);
EXPORT int stand_in_ldmatrix_source(enum stand_in_opcode opcode, int lane, int i);

#endif
