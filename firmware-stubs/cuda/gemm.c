// SPDX-License-Identifier: MIT
/*
 * cuBLASLt is column-major, and a row-major matrix is its own transpose there. So it is asked for
 * RESULT' = RIGHT' × LEFT', which also turns our row of biases into the column that it wants.
 */
#include "firmware-stubs/cuda/gemm.h"

#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"

#define MAX_PLANS 64
#define FULL_ALIGNMENT 256

/* The heuristic cannot be told the bias's alignment, so its algorithm may load 16 bytes at once. */
#define BIAS_ALIGNMENT 16

/* What NVIDIA recommends from sm_90 on, and before. */
#define LARGE_WORKSPACE ((size_t)32 << 20)
#define SMALL_WORKSPACE ((size_t)4 << 20)

/* As cuBLASLt sees it. */
struct matrix {
	int64_t rows, columns, pitch, batch_stride;
	int32_t type, transposed;
	int64_t alignment;
};

/* All that the choice of an algorithm depends on. It has no padding. */
struct problem {
	struct matrix matrices[BZ_GEMM_ROLES];
	int64_t batches;
	size_t workspace_bytes;
	int32_t compute, epilogue;
};

struct plan {
	struct problem problem;
	const struct braze_placement *refusal; /* It is NULL if the plan can be used. */
	cublasLtMatmulDesc_t operation;
	cublasLtMatrixLayout_t layouts[BZ_GEMM_BIAS];
	cublasLtMatmulHeuristicResult_t choice;
};

struct bz_multiplier {
	struct bz_cuda_context *context;
	const struct braze_placement *lacks_blas; /* It is copied from the context. */
	struct bz_buffer workspace;
	struct plan plans[MAX_PLANS]; /* a ring */
	size_t plans_made;
};

static int role_count(const struct bz_cuda_kernel *kernel)
{
	return kernel->flags & BZ_CUDA_HAS_BIAS ? BZ_GEMM_ROLES : BZ_GEMM_BIAS;
}

static void cover(uint64_t *needed, uint32_t position)
{
	*needed = BZ_MAX(*needed, (uint64_t)position + 1);
}

bool bz_gemm_check(const struct bz_cuda_kernel *kernel, uint64_t *sizes_needed)
{
	const struct bz_gemm *gemm = &kernel->gemm;

	cover(sizes_needed, BZ_MAX(gemm->rows, gemm->columns));
	cover(sizes_needed, BZ_MAX(gemm->depth, gemm->batches));
	for (int role = 0; role < role_count(kernel); role++) {
		const struct bz_gemm_matrix *matrix = &gemm->matrices[role];

		if (matrix->buffer >= kernel->buffer_count || matrix->dtype >= BZ_DTYPE_COUNT ||
		    !bz_dtype_is(matrix->dtype, BZ_CLASS_FLOAT) ||
		    matrix->column_major > (role < BZ_GEMM_RESULT))
			return false;
		cover(sizes_needed, matrix->offset);
		cover(sizes_needed, BZ_MAX(matrix->pitch, matrix->batch_stride));
	}
	return gemm->matrices[BZ_GEMM_LEFT].dtype == gemm->matrices[BZ_GEMM_RIGHT].dtype;
}

static cudaDataType_t type_of(enum braze_dtype dtype)
{
	switch (dtype) {
	case BRAZE_FLOAT16:
		return CUDA_R_16F;
	case BRAZE_BFLOAT16:
		return CUDA_R_16BF;
	case BRAZE_FLOAT64:
		return CUDA_R_64F;
	default:
		return CUDA_R_32F;
	}
}

static cublasComputeType_t compute_type(const struct bz_cuda_kernel *kernel)
{
	enum braze_dtype dtype = kernel->gemm.matrices[BZ_GEMM_LEFT].dtype;

	if (dtype == BRAZE_FLOAT64)
		return CUBLAS_COMPUTE_64F;
	if (dtype == BRAZE_FLOAT32 && kernel->flags & BZ_CUDA_ALLOWS_TF32)
		return CUBLAS_COMPUTE_32F_FAST_TF32;
	return CUBLAS_COMPUTE_32F;
}

static char *first_element(const struct bz_gemm_matrix *matrix, const uint64_t *buffers,
			   const int64_t *sizes)
{
	return bz_cuda_pointer(buffers[matrix->buffer] +
			       (uint64_t)sizes[matrix->offset] * bz_dtypes[matrix->dtype].size);
}

static struct matrix describe_matrix(const struct bz_gemm *gemm, int role, const char *data,
				     const int64_t *sizes)
{
	const struct bz_gemm_matrix *source = &gemm->matrices[role];
	int64_t rows = sizes[role == BZ_GEMM_RIGHT ? gemm->depth : gemm->rows];
	int64_t columns = sizes[role == BZ_GEMM_LEFT ? gemm->depth : gemm->columns];
	struct matrix matrix = {
		.rows = source->column_major ? rows : columns,
		.columns = source->column_major ? columns : rows,
		.type = type_of(source->dtype),
		.transposed = source->column_major ? CUBLAS_OP_T : CUBLAS_OP_N,
	};
	uint64_t bits;

	if (role != BZ_GEMM_BIAS) {
		/* A stride that is never taken may be anything, and cuBLASLt checks it. */
		matrix.pitch = matrix.columns > 1 ? sizes[source->pitch] : matrix.rows;
		matrix.batch_stride = sizes[gemm->batches] > 1 ? sizes[source->batch_stride] : 0;
	}
	bits = (uintptr_t)data | FULL_ALIGNMENT |
	       (uint64_t)(matrix.pitch | matrix.batch_stride) * bz_dtypes[source->dtype].size;
	matrix.alignment = (int64_t)(bits & -bits);
	return matrix;
}

/* Returns what keeps cuBLASLt from being asked about @problem, or NULL. */
static const char *obstacle_in(const struct problem *problem)
{
	const struct matrix *matrices = problem->matrices;

	for (int role = 0; role < BZ_GEMM_BIAS; role++) {
		const struct matrix *matrix = &matrices[role];

		if (matrix->rows <= 0 || matrix->columns <= 0 || matrix->columns > INT32_MAX ||
		    matrix->pitch < matrix->rows || matrix->pitch > INT32_MAX ||
		    matrix->batch_stride < 0)
			return "a matrix's sizes or strides are out of its range";
	}
	if (problem->batches <= 0 || problem->batches > INT32_MAX)
		return "the number of batches is out of its range";
	if (problem->epilogue != CUBLASLT_EPILOGUE_BIAS)
		return NULL;
	if (matrices[BZ_GEMM_BIAS].type != matrices[BZ_GEMM_RESULT].type)
		return "a bias differs from its result in type";
	return matrices[BZ_GEMM_BIAS].alignment < BIAS_ALIGNMENT ?
		       "a bias is not aligned to 16 bytes" :
		       NULL;
}

static const struct braze_placement *without_blas(const char *cause)
{
	return bz_slow_path("cuBLASLt: %s", cause);
}

/* Returns NULL if @status is success. */
static const struct braze_placement *failure_of(const char *call, cublasStatus_t status)
{
	return status ? bz_slow_path("cuBLASLt: %s gave status %d", call, status) : NULL;
}

#define SET(kind, object, attribute, type, value) \
	!bz_blas.cublasLt##kind##SetAttribute(object, attribute, &(type){ value }, sizeof(type))

static bool make_layout(struct plan *plan, int role)
{
	const struct matrix *matrix = &plan->problem.matrices[role];
	cublasLtMatrixLayout_t *layout = &plan->layouts[role];

	return !bz_blas.cublasLtMatrixLayoutCreate(layout, matrix->type, matrix->rows,
						   matrix->columns, matrix->pitch) &&
	       SET(MatrixLayout, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
		   plan->problem.batches) &&
	       SET(MatrixLayout, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
		   matrix->batch_stride);
}

static bool make_operation(struct plan *plan)
{
	const struct problem *problem = &plan->problem;
	cudaDataType_t scale = problem->compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;

	return !bz_blas.cublasLtMatmulDescCreate(&plan->operation, problem->compute, scale) &&
	       SET(MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
		   problem->matrices[BZ_GEMM_RIGHT].transposed) &&
	       SET(MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
		   problem->matrices[BZ_GEMM_LEFT].transposed) &&
	       SET(MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
		   problem->epilogue);
}

static bool set_bias(const struct plan *plan, const char *bias)
{
	return !bias || SET(MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
			    const void *, bias);
}

/* The other reduction schemes round partial sums to the result's type. */
static bool set_preferences(cublasLtMatmulPreference_t preference, const struct problem *problem)
{
	const struct matrix *matrices = problem->matrices;

	return SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
		   problem->workspace_bytes) &&
	       SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
		   uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) &&
	       SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
		   uint32_t, matrices[BZ_GEMM_RIGHT].alignment) &&
	       SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
		   uint32_t, matrices[BZ_GEMM_LEFT].alignment) &&
	       SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
		   uint32_t, matrices[BZ_GEMM_RESULT].alignment) &&
	       SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
		   uint32_t, matrices[BZ_GEMM_RESULT].alignment);
}

static cublasStatus_t choose_algorithm(const struct bz_multiplier *multiplier, struct plan *plan)
{
	const cublasLtMatrixLayout_t *layouts = plan->layouts;
	cublasLtMatmulPreference_t preference;
	cublasStatus_t status = bz_blas.cublasLtMatmulPreferenceCreate(&preference);
	int found = 0;

	if (status)
		return status;
	if (!set_preferences(preference, &plan->problem))
		status = CUBLAS_STATUS_INVALID_VALUE;
	else
		status = bz_blas.cublasLtMatmulAlgoGetHeuristic(
			multiplier->context->blas, plan->operation, layouts[BZ_GEMM_RIGHT],
			layouts[BZ_GEMM_LEFT], layouts[BZ_GEMM_RESULT], layouts[BZ_GEMM_RESULT],
			preference, 1, &plan->choice, &found);
	bz_blas.cublasLtMatmulPreferenceDestroy(preference);
	if (status)
		return status;
	return found ? plan->choice.state : CUBLAS_STATUS_NOT_SUPPORTED;
}

/* Returns why @plan cannot be used, or NULL. */
static const struct braze_placement *complete_plan(const struct bz_multiplier *multiplier,
						   struct plan *plan, const char *bias)
{
	const char *obstacle = obstacle_in(&plan->problem);

	if (obstacle)
		return without_blas(obstacle);
	if (!make_operation(plan) || !set_bias(plan, bias) || !make_layout(plan, BZ_GEMM_LEFT) ||
	    !make_layout(plan, BZ_GEMM_RIGHT) || !make_layout(plan, BZ_GEMM_RESULT))
		return without_blas("it refused the description of a matmul");
	return failure_of("its heuristic", choose_algorithm(multiplier, plan));
}

static void drop_plan(struct plan *plan)
{
	if (plan->operation)
		bz_blas.cublasLtMatmulDescDestroy(plan->operation);
	for (int role = 0; role < BZ_GEMM_BIAS; role++)
		if (plan->layouts[role])
			bz_blas.cublasLtMatrixLayoutDestroy(plan->layouts[role]);
}

static struct plan *plan_for(struct bz_multiplier *multiplier, const struct problem *problem,
			     const char *bias)
{
	struct plan *plan;

	for (size_t i = 0; i < BZ_MIN(multiplier->plans_made, MAX_PLANS); i++)
		if (!memcmp(&multiplier->plans[i].problem, problem, sizeof(*problem)))
			return &multiplier->plans[i];
	plan = &multiplier->plans[multiplier->plans_made++ % MAX_PLANS];
	drop_plan(plan);
	*plan = (struct plan){ .problem = *problem };
	plan->refusal = complete_plan(multiplier, plan, bias);
	return plan;
}

static cublasStatus_t launch(const struct bz_multiplier *multiplier, const struct plan *plan,
			     char *const *data, CUstream stream)
{
	static const float narrow[] = { 0, 1 };
	static const double wide[] = { 0, 1 };
	bool is_wide = plan->problem.compute == CUBLAS_COMPUTE_64F;
	const void *zero = is_wide ? (const void *)&wide[0] : &narrow[0];
	const void *one = is_wide ? (const void *)&wide[1] : &narrow[1];
	const cublasLtMatrixLayout_t *layouts = plan->layouts;

	return bz_blas.cublasLtMatmul(
		multiplier->context->blas, plan->operation, one, data[BZ_GEMM_RIGHT],
		layouts[BZ_GEMM_RIGHT], data[BZ_GEMM_LEFT], layouts[BZ_GEMM_LEFT], zero,
		data[BZ_GEMM_RESULT], layouts[BZ_GEMM_RESULT], data[BZ_GEMM_RESULT],
		layouts[BZ_GEMM_RESULT], &plan->choice.algorithm, multiplier->workspace.data,
		plan->problem.workspace_bytes, stream);
}

/* An application's graph may run beside any later run, so it gets no share of the workspace. */
static const struct plan *find_plan(struct bz_multiplier *multiplier,
				    const struct bz_gemm_call *call, char **data)
{
	const struct bz_cuda_kernel *kernel = call->kernel;
	struct problem problem = {
		.batches = call->sizes[kernel->gemm.batches],
		.workspace_bytes = call->is_captured ? 0 : multiplier->workspace.size,
		.compute = compute_type(kernel),
		.epilogue = kernel->flags & BZ_CUDA_HAS_BIAS ? CUBLASLT_EPILOGUE_BIAS :
							       CUBLASLT_EPILOGUE_DEFAULT,
	};

	for (int role = 0; role < role_count(kernel); role++) {
		data[role] =
			first_element(&kernel->gemm.matrices[role], call->buffers, call->sizes);
		problem.matrices[role] =
			describe_matrix(&kernel->gemm, role, data[role], call->sizes);
	}
	return plan_for(multiplier, &problem, data[BZ_GEMM_BIAS]);
}

const struct braze_placement *bz_multiplier_refusal(struct bz_multiplier *multiplier,
						    const struct bz_gemm_call *call)
{
	char *data[BZ_GEMM_ROLES] = { 0 };

	return multiplier->lacks_blas ?: find_plan(multiplier, call, data)->refusal;
}

const struct braze_placement *bz_multiply(struct bz_multiplier *multiplier,
					  const struct bz_gemm_call *call, CUstream stream)
{
	char *data[BZ_GEMM_ROLES] = { 0 };
	const struct plan *plan = find_plan(multiplier, call, data);

	if (plan->refusal)
		return plan->refusal;
	if (!set_bias(plan, data[BZ_GEMM_BIAS]))
		return without_blas("it refused the address of a bias");
	return failure_of("cublasLtMatmul", launch(multiplier, plan, data, stream));
}

/* Returns why @context has no cuBLASLt handle, or NULL. */
static const struct braze_placement *start_blas(struct bz_cuda_context *context)
{
	const struct braze_placement *lacking;

	pthread_mutex_lock(&context->lock);
	if (!context->blas && !context->lacks_blas) {
		struct braze_error *error = bz_load_blas(context->release);

		if (error)
			context->lacks_blas = without_blas(braze_error_message(error));
		else
			context->lacks_blas = failure_of("cublasLtCreate",
							 bz_blas.cublasLtCreate(&context->blas));
		braze_error_free(error);
	}
	lacking = context->lacks_blas;
	pthread_mutex_unlock(&context->lock);
	return lacking;
}

struct braze_error *bz_multiplier_open(struct bz_cuda_context *context,
				       struct bz_multiplier **result)
{
	struct bz_multiplier *multiplier = calloc(1, sizeof(*multiplier));

	if (!multiplier)
		return bz_error_no_memory();
	multiplier->context = context;
	multiplier->lacks_blas = start_blas(context);
	/* With no room for a workspace, it chooses among the algorithms that need none. */
	if (!multiplier->lacks_blas)
		braze_error_free(context->base.reserve(
			&context->base, &multiplier->workspace,
			context->gpu.sm >= 90 ? LARGE_WORKSPACE : SMALL_WORKSPACE, "cuBLASLt"));
	*result = multiplier;
	return NULL;
}

void bz_multiplier_close(struct bz_multiplier *multiplier)
{
	if (!multiplier)
		return;
	for (size_t i = 0; i < MAX_PLANS; i++)
		drop_plan(&multiplier->plans[i]);
	multiplier->context->base.release(&multiplier->context->base, &multiplier->workspace);
	free(multiplier);
}
