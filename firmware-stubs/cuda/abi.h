/* SPDX-License-Identifier: MIT */
/*
 * What a kernel of a CUDA code object is, and how the engine calls it. Stored programs depend on
 * it.
 *
 * A kernel is a struct bz_cuda_kernel followed by CUDA C. The texts of all kernels, in order, are
 * one program with no #include, so the first may define what the others use. Each defines
 *
 *	extern "C" __global__ void NAME(struct braze_cmd_fault *fault, unsigned int command,
 *					T *buffer…, long long size…);
 *
 * A task is a block, numbered by blockIdx.x. It has no scratch memory, and its shared memory is
 * static. Every buffer starts on a multiple of BZ_CUDA_ALIGN bytes.
 *
 * That function is the plain form, which suits all sizes. A kernel may also have fast forms, whose
 * texts follow in order, each after a zero byte. Each is a program of its own, with a function of
 * the same parameters for each of its phases: NAME_FORM, and then NAME_FORM_finish.
 *
 * The first thread to meet a bad index fills in `fault`, which the engine has zeroed. The kernel
 * then goes on with a valid index, and so may the commands after it.
 */
#ifndef BZ_FIRMWARE_CUDA_ABI_H
#define BZ_FIRMWARE_CUDA_ABI_H

#include <stdint.h>

#define BZ_CUDA_ALIGN 16
#define BZ_CUDA_WARP 32
#define BZ_CUDA_NAME_BYTES 96

/* `gemm` says the same as the source, so the engine may call a library instead. */
#define BZ_CUDA_HAS_GEMM 0x1U
/* That library may round float32 factors to TF32. */
#define BZ_CUDA_ALLOWS_TF32 0x2U
/* `gemm` adds a bias. */
#define BZ_CUDA_HAS_BIAS 0x4U

/* For each batch, RESULT[rows, columns] = LEFT[rows, depth] × RIGHT[depth, columns] + BIAS. */
enum bz_gemm_role {
	BZ_GEMM_LEFT,
	BZ_GEMM_RIGHT,
	BZ_GEMM_RESULT,
	BZ_GEMM_BIAS, /* one dense row, for all rows and batches */
	BZ_GEMM_ROLES
};

/* `offset`, `pitch` and `batch_stride` are positions among the dispatch's sizes, of elements. */
struct bz_gemm_matrix {
	uint32_t buffer;       /* a position among the dispatch's ranges */
	uint32_t dtype;	       /* an enum braze_dtype; LEFT and RIGHT have the same */
	uint32_t column_major; /* zero or one; RESULT is row-major */
	uint32_t offset;       /* of the first element */
	uint32_t pitch;	       /* from one row to the next, or with `column_major` one column */
	uint32_t batch_stride; /* may be zero, but not for RESULT */
};

/* Sums are float32, or float64 for float64 factors. */
struct bz_gemm {
	uint32_t rows, columns, depth, batches; /* positions among the sizes; depth may be zero */
	struct bz_gemm_matrix matrices[BZ_GEMM_ROLES];
};

#define BZ_CUDA_MAX_FORMS 4
#define BZ_CUDA_MAX_PHASES 2
#define BZ_CUDA_FORM_NAME_BYTES 16
#define BZ_CUDA_FINISH_SUFFIX "_finish"

/* A kernel with more buffers than this has no fast forms. */
#define BZ_CUDA_FORM_BUFFERS 32

/* Every GPU from sm_80 on lets a block have this much dynamic shared memory. */
#define BZ_CUDA_MAX_SHARED_BYTES (99 * 1024)

/* The form gives the plain form's very result if the operands hold small integers. */
#define BZ_FORM_EXACT 0x1U
/* Where the form applies, nothing else comes close, so it is not timed. */
#define BZ_FORM_UNRIVALLED 0x2U

/* Two float32 sums of the same terms, in different orders, agree to well over this many bits. */
#define BZ_FLOAT32_PRECISION 13

/* One launch of a fast form. */
struct bz_cuda_phase {
	uint32_t threads;
	uint32_t shared_bytes; /* A fast form's shared memory is dynamic. */
	uint32_t blocks; /* This is a position among the sizes. With no blocks, a form does not
			    apply. */
};

struct bz_cuda_form {
	uint32_t flags;	    /* BZ_FORM_* */
	uint32_t precision; /* So many bits of the largest result agree with the plain form. */
	uint32_t phase_count;
	struct bz_cuda_phase phases[BZ_CUDA_MAX_PHASES];
	char name[BZ_CUDA_FORM_NAME_BYTES]; /* It is padded with at least one zero. */
};

/* A buffer's role tells the check what to put in its place. */
enum bz_cuda_role {
	BZ_ROLE_GIVEN,	   /* It may hold indices or a mask, so the check reads it as it is. */
	BZ_ROLE_OPERAND,   /* Any numbers will do. */
	BZ_ROLE_RESULT,	   /* All forms write the same to it. */
	BZ_ROLE_WORKSPACE, /* One phase leaves partial results there for the next. */
	BZ_ROLE_COUNT
};

struct bz_cuda_buffer {
	uint8_t role;  /* an enum bz_cuda_role */
	uint8_t dtype; /* an enum braze_dtype */
};

struct bz_cuda_kernel {
	uint32_t source_offset; /* of the plain form's text, from the start of this struct */
	uint32_t flags;		/* BZ_CUDA_* */
	uint32_t threads;	/* in a block */
	uint32_t buffer_count;	/* equal to the dispatch's number of ranges */
	uint32_t size_count;	/* that the function takes: the first of the dispatch's */
	uint32_t form_count;
	struct bz_gemm gemm;
	struct bz_cuda_form forms[BZ_CUDA_MAX_FORMS];	     /* The likely fastest is first. */
	struct bz_cuda_buffer buffers[BZ_CUDA_FORM_BUFFERS]; /* Only fast forms need these. */
	char name[BZ_CUDA_NAME_BYTES]; /* of the function, padded with at least one zero */
};

#endif
