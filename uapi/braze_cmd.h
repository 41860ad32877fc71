/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * Command buffers and code objects: what an engine is given to run.
 *
 * A job is a command buffer, a code object, a table of buffers and a parameter block, which is an
 * array of __s64. Commands hold no pointers and no sizes. They name buffers and parameters by
 * position, so a job on other data, or of another shape, reuses the same commands.
 *
 * Rules for growing this interface:
 *
 * - Fields, opcodes and flags are only ever appended. Nothing is renumbered or given a new meaning.
 * - Zero in a new field keeps the old behaviour. A reader therefore accepts a struct longer than it
 *   knows only if the excess is zero, and refuses unknown opcodes, flags and non-zero padding.
 * - An array is found by an offset and walked by a stride, so that its elements can grow too.
 * - Integers have a fixed width and are little-endian. Structs are a multiple of 8 bytes long and
 *   have no implicit padding, unions or bit-fields, so 32-bit callers see the same layout.
 */
#ifndef _UAPI_BRAZE_CMD_H
#define _UAPI_BRAZE_CMD_H

#include <linux/types.h>

/* Of command buffers, code objects, and every length, offset and stride of their structs. */
#define BRAZE_CMD_ALIGN 8

/* The most ranges that one dispatch may have. */
#define BRAZE_CMD_MAX_RANGES 2048

/* What a job may do with a buffer, and what a command does with a range. */
#define BRAZE_ACCESS_READ 0x1U
#define BRAZE_ACCESS_WRITE 0x2U

enum braze_cmd_opcode {
	BRAZE_CMD_DISPATCH = 1,
	BRAZE_CMD_COPY = 2,
};

/**
 * struct braze_cmd_header - The start of every command.
 * @opcode: An &enum braze_cmd_opcode.
 * @length: Bytes from the start of this command to the start of the next.
 *
 * Commands take effect in order: each sees all that the earlier ones wrote.
 */
struct braze_cmd_header {
	__u32 opcode;
	__u32 length;
};

/**
 * struct braze_cmd_range - Part of a buffer.
 * @buffer: A position in the job's table of buffers.
 * @access: BRAZE_ACCESS_* flags, at least one. The job must allow them on the buffer.
 * @offset: The parameter that holds the first byte's offset.
 * @bytes: The parameter that holds the length.
 */
struct braze_cmd_range {
	__u32 buffer;
	__u32 access;
	__u32 offset;
	__u32 bytes;
};

/**
 * struct braze_cmd_dispatch - Run a kernel over a number of independent tasks.
 * @header: With BRAZE_CMD_DISPATCH.
 * @kernel: A position in the code object.
 * @tasks: The parameter that holds the number of tasks, which may be zero.
 * @grain: The parameter that holds the fewest tasks worth giving a thread; positive.
 * @scratch: The parameter that holds the bytes of private memory that each thread needs.
 * @first_size: The first of the consecutive parameters that are the kernel's integer arguments.
 * @size_count: How many of those there are.
 * @range_offset: Where the kernel's memory arguments are, from the start of the command. They are
 *                an array of &struct braze_cmd_range that ends with the command.
 * @range_stride: Bytes from one range to the next.
 * @range_count: At most BRAZE_CMD_MAX_RANGES.
 * @flags: Zero.
 */
struct braze_cmd_dispatch {
	struct braze_cmd_header header;
	__u32 kernel;
	__u32 tasks;
	__u32 grain;
	__u32 scratch;
	__u32 first_size;
	__u32 size_count;
	__u32 range_offset;
	__u32 range_stride;
	__u32 range_count;
	__u32 flags;
};

/**
 * struct braze_cmd_copy - Copy bytes, with any alignment.
 * @header: With BRAZE_CMD_COPY.
 * @from: With BRAZE_ACCESS_READ alone.
 * @to: With BRAZE_ACCESS_WRITE alone, and the same parameter for its length as @from. If the two
 *      overlap, what it holds afterwards is unspecified.
 */
struct braze_cmd_copy {
	struct braze_cmd_header header;
	struct braze_cmd_range from;
	struct braze_cmd_range to;
};

#define BRAZE_FAULT_ZERO_DIVISOR (-1)
#define BRAZE_FAULT_NEGATIVE_INDEX (-2)
#define BRAZE_FAULT_BAD_VALUE (-3)

/**
 * struct braze_cmd_fault - An index or other value from data that failed a check. It ends the job.
 * @command: The position of the command, counted in commands.
 * @check: Which of the kernel's checks failed, plus one. Zero if there was no fault.
 * @index: The index.
 * @extent: The size of the axis that it was meant for, or a negative BRAZE_FAULT_ reason.
 */
struct braze_cmd_fault {
	__u32 command;
	__u32 check;
	__s64 index;
	__s64 extent;
};

#define BRAZE_CODE_MAGIC 0x4f435a42 /* "BZCO" */

/**
 * struct braze_code_header - The start of a code object.
 * @magic: BRAZE_CODE_MAGIC.
 * @kernel_offset: Where the array of &struct braze_code_kernel is, from the start of the object.
 * @kernel_stride: Bytes from one of its elements to the next.
 * @kernel_count: How many it has.
 * @target: What the code is for, such as "cpu:avx2", padded with at least one zero.
 */
struct braze_code_header {
	__u32 magic;
	__u32 kernel_offset;
	__u32 kernel_stride;
	__u32 kernel_count;
	char target[32];
};

/*
 * A worker may share what a preparing command writes with other code objects of the client that
 * have the same command over the same bytes. The code object promises that its jobs have one entry
 * for the cache; that its preparing commands write only there, and no byte twice; and that each
 * range in the cache lies within one range that an earlier command wrote.
 */
#define BRAZE_CODE_SHARES_CACHE 0x1U

/**
 * struct braze_code_options - Follows the header, if its kernel_offset leaves the room.
 * @flags: BRAZE_CODE_SHARES_CACHE, or zero.
 * @threads: How many threads may run one of its CPU kernels; zero for the worker's own number.
 *
 * A code object without it behaves as if it were all zero.
 */
struct braze_code_options {
	__u32 flags;
	__u32 threads;
};

/**
 * struct braze_code_kernel - One kernel of a code object.
 * @offset: From the start of the object. CPU code starts on a multiple of 64, and is entered there.
 * @size: In bytes.
 */
struct braze_code_kernel {
	__u64 offset;
	__u64 size;
};

#endif
