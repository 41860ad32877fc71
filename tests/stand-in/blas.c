// SPDX-License-Identifier: MIT
/* The stand-in's cuBLASLt: D = alpha op(A) op(B) + bias, column-major. */
#include <string.h>

#include "tests/stand-in/driver.h"

BZ_BLAS_CALLS(DECLARE_CALL)

#define WORKSPACE_ALIGNMENT 256
#define BIAS_ALIGNMENT 16
#define TF32_DROPPED_BITS 13

enum operand {
	A,
	B,
	C,
	D,
	OPERANDS
};

struct nvidia_blas {
	char unused;
};

struct nvidia_matmul {
	cublasComputeType_t compute;
	int32_t transposed[2];
	uint32_t epilogue;
	const void *bias;
};

struct nvidia_layout {
	cudaDataType_t type;
	int32_t batches;
	int64_t rows, columns, pitch, batch_stride;
};

struct nvidia_preference {
	uint64_t workspace_bytes;
	uint32_t reduction_schemes, alignments[OPERANDS];
};

struct product {
	struct operation base;
	struct nvidia_matmul matmul;
	struct nvidia_layout layouts[OPERANDS];
	const void *data[OPERANDS];
	double alpha;
};

static size_t element_bytes(cudaDataType_t type)
{
	return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
}

static float from_bits(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

/* To nearest, with ties to even. */
static uint32_t rounded_bits(float value, int dropped)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (value != value)
		return INT32_MAX;
	return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped << dropped;
}

static double load(cudaDataType_t type, const void *data, int64_t index)
{
	switch (type) {
	case CUDA_R_16F:
		return (float)((const _Float16 *)data)[index];
	case CUDA_R_16BF:
		return from_bits((uint32_t)((const uint16_t *)data)[index] << 16);
	case CUDA_R_32F:
		return ((const float *)data)[index];
	default:
		return ((const double *)data)[index];
	}
}

static void store(cudaDataType_t type, void *data, int64_t index, double value)
{
	if (type == CUDA_R_16F)
		((_Float16 *)data)[index] = (_Float16)(float)value;
	else if (type == CUDA_R_16BF)
		((uint16_t *)data)[index] = rounded_bits((float)value, 16) >> 16;
	else if (type == CUDA_R_32F)
		((float *)data)[index] = (float)value;
	else
		((double *)data)[index] = value;
}

static void *elements_at(const void *address, int64_t count, cudaDataType_t type)
{
	return stand_in_resolve(bz_cuda_address(address), count * element_bytes(type));
}

static void *matrix_of(const struct product *product, enum operand operand)
{
	const struct nvidia_layout *layout = &product->layouts[operand];

	return elements_at(product->data[operand],
			   (layout->batches - 1) * layout->batch_stride +
				   (layout->columns - 1) * layout->pitch + layout->rows,
			   layout->type);
}

/* One batch of a factor, with its depth as the inner axis. */
static double *unpack(const struct product *product, enum operand operand, int64_t batch)
{
	const struct nvidia_layout *layout = &product->layouts[operand];
	bool depth_is_rows = (operand == A) == (product->matmul.transposed[operand] == CUBLAS_OP_T);
	double *values = allocated(calloc(layout->rows * layout->columns, sizeof(*values)));
	const void *data = matrix_of(product, operand);

	for (int64_t column = 0; column < layout->columns; column++) {
		for (int64_t row = 0; row < layout->rows; row++) {
			double value =
				load(layout->type, data,
				     batch * layout->batch_stride + column * layout->pitch + row);

			if (product->matmul.compute == CUBLAS_COMPUTE_32F_FAST_TF32)
				value = from_bits(rounded_bits((float)value, TF32_DROPPED_BITS));
			values[depth_is_rows ? column * layout->rows + row :
					       row * layout->columns + column] = value;
		}
	}
	return values;
}

static __attribute__((no_sanitize("address", "undefined"))) double
dot(const double *a, const double *b, int64_t depth)
{
	double even = 0, odd = 0;

	for (int64_t k = 0; k + 1 < depth; k += 2) {
		even += a[k] * b[k];
		odd += a[k + 1] * b[k + 1];
	}
	return even + odd + (depth % 2 ? a[depth - 1] * b[depth - 1] : 0);
}

static CUresult run_product(const struct operation *operation)
{
	const struct product *product = (const struct product *)operation;
	const struct nvidia_layout *a = &product->layouts[A], *d = &product->layouts[D];
	int64_t depth = product->matmul.transposed[A] ? a->rows : a->columns;
	bool has_bias = product->matmul.epilogue == CUBLASLT_EPILOGUE_BIAS;
	const void *bias = elements_at(product->matmul.bias, d->rows, d->type);
	void *result = matrix_of(product, D);

	if (!matrix_of(product, A) || !matrix_of(product, B) || !result || (has_bias && !bias))
		return CUDA_ERROR_ILLEGAL_ADDRESS;
	for (int64_t batch = 0; batch < d->batches; batch++) {
		double *left = unpack(product, A, batch), *right = unpack(product, B, batch);

		for (int64_t j = 0; j < d->columns; j++)
			for (int64_t i = 0; i < d->rows; i++)
				store(d->type, result, batch * d->batch_stride + j * d->pitch + i,
				      product->alpha * dot(left + i * depth, right + j * depth,
							   depth) +
					      (has_bias ? load(d->type, bias, i) : 0));
		free(left);
		free(right);
	}
	stand_in_counts.products++;
	stand_in_counts.tf32_products += product->matmul.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
	return CUDA_SUCCESS;
}

static bool types_agree(cublasComputeType_t compute, cudaDataType_t factor, cudaDataType_t result)
{
	if (compute == CUBLAS_COMPUTE_64F || factor == CUDA_R_64F)
		return compute == CUBLAS_COMPUTE_64F && factor == CUDA_R_64F && result == factor;
	if (compute == CUBLAS_COMPUTE_32F_FAST_TF32 && factor != CUDA_R_32F)
		return false;
	return result == factor || result == CUDA_R_32F;
}

static cublasStatus_t check_problem(const struct nvidia_matmul *matmul,
				    const cublasLtMatrixLayout_t *layouts)
{
	const struct nvidia_layout *a = layouts[A], *b = layouts[B], *d = layouts[D];
	bool turn_a = matmul->transposed[A], turn_b = matmul->transposed[B];

	for (int operand = 0; operand < OPERANDS; operand++)
		if (layouts[operand]->pitch < layouts[operand]->rows ||
		    layouts[operand]->batches != d->batches || d->batches < 1)
			return CUBLAS_STATUS_INVALID_VALUE;
	if ((turn_a ? a->columns : a->rows) != d->rows ||
	    (turn_b ? b->rows : b->columns) != d->columns ||
	    (turn_a ? a->rows : a->columns) != (turn_b ? b->columns : b->rows) ||
	    memcmp(layouts[C], d, sizeof(*d)) != 0)
		return CUBLAS_STATUS_INVALID_VALUE;
	return a->type == b->type && types_agree(matmul->compute, a->type, d->type) ?
		       CUBLAS_STATUS_SUCCESS :
		       CUBLAS_STATUS_NOT_SUPPORTED;
}

/* braze would hide a mistake here behind its generated kernel. */
static cublasStatus_t insist(cublasStatus_t status, const char *what)
{
	if (status == CUBLAS_STATUS_INVALID_VALUE)
		forbid("cuBLASLt was given %s", what);
	return status;
}

static cublasStatus_t set(void *field, size_t field_size, const void *value, size_t size)
{
	if (!field || size != field_size)
		return insist(CUBLAS_STATUS_INVALID_VALUE, "an unknown attribute, or a wrong size");
	memcpy(field, value, size);
	return CUBLAS_STATUS_SUCCESS;
}

#define SET(field) set(&(field), sizeof(field), value, size)

static cublasStatus_t destroy(void *object)
{
	free(object);
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
	if (!stand_in_has_context() || setting("BRAZE_STAND_IN_NO_BLAS", 0))
		return CUBLAS_STATUS_NOT_INITIALIZED;
	*handle = allocated(malloc(sizeof(**handle)));
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
	return destroy(handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation,
					cublasComputeType_t compute, cudaDataType_t scale)
{
	if (scale != (compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F))
		return insist(CUBLAS_STATUS_INVALID_VALUE, "a scale of the wrong type");
	*operation = allocated(malloc(sizeof(**operation)));
	**operation = (struct nvidia_matmul){ compute, .epilogue = CUBLASLT_EPILOGUE_DEFAULT };
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation)
{
	return destroy(operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
					      cublasLtMatmulDescAttributes_t attribute,
					      const void *value, size_t size)
{
	switch (attribute) {
	case CUBLASLT_MATMUL_DESC_TRANSA:
		return SET(operation->transposed[A]);
	case CUBLASLT_MATMUL_DESC_TRANSB:
		return SET(operation->transposed[B]);
	case CUBLASLT_MATMUL_DESC_EPILOGUE:
		return SET(operation->epilogue);
	case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
		return SET(operation->bias);
	default:
		return set(NULL, 0, value, size);
	}
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType_t type,
					  uint64_t rows, uint64_t columns, int64_t pitch)
{
	*layout = allocated(malloc(sizeof(**layout)));
	**layout = (struct nvidia_layout){ type, 1, (int64_t)rows, (int64_t)columns, pitch, 0 };
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout)
{
	return destroy(layout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
						cublasLtMatrixLayoutAttribute_t attribute,
						const void *value, size_t size)
{
	if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
		return SET(layout->batches);
	if (attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
		return SET(layout->batch_stride);
	return set(NULL, 0, value, size);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference)
{
	*preference = allocated(malloc(sizeof(**preference)));
	**preference = (struct nvidia_preference){ .alignments = { 256, 256, 256, 256 } };
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference)
{
	return destroy(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
						    cublasLtMatmulPreferenceAttributes_t attribute,
						    const void *value, size_t size)
{
	int operand = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;

	if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
		return SET(preference->workspace_bytes);
	if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
		return SET(preference->reduction_schemes);
	if (operand >= 0 && operand < OPERANDS)
		return SET(preference->alignments[operand]);
	return set(NULL, 0, value, size);
}

/* The algorithm takes all that it is offered: the whole workspace, and every alignment. */
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
					      cublasLtMatmulDesc_t operation,
					      cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
					      cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
					      cublasLtMatmulPreference_t preference, int wanted,
					      cublasLtMatmulHeuristicResult_t *results, int *found)
{
	cublasStatus_t status =
		handle && wanted > 0 ?
			check_problem(operation, (cublasLtMatrixLayout_t[]){ a, b, c, d }) :
			CUBLAS_STATUS_INVALID_VALUE;

	*found = !status;
	if (status)
		return insist(status, "matrices that do not fit together");
	*results =
		(cublasLtMatmulHeuristicResult_t){ .workspace_bytes = preference->workspace_bytes };
	for (int operand = 0; operand < OPERANDS; operand++)
		results->algorithm.data[operand] = preference->alignments[operand];
	results->algorithm.data[OPERANDS] = preference->workspace_bytes;
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
			      const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
			      const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
			      const void *c, cublasLtMatrixLayout_t c_layout, void *d,
			      cublasLtMatrixLayout_t d_layout,
			      const cublasLtMatmulAlgo_t *algorithm, void *workspace,
			      size_t workspace_bytes, CUstream stream)
{
	cublasLtMatrixLayout_t layouts[] = { a_layout, b_layout, c_layout, d_layout };
	cudaDataType_t scale = operation->compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
	struct product product = { { run_product, sizeof(product) },
				   *operation,
				   .data = { a, b, c, d },
				   .alpha = load(scale, alpha, 0) };
	cublasStatus_t status = check_problem(operation, layouts);

	if (status)
		return insist(status, "matrices that do not fit together");
	if (!handle || load(scale, beta, 0) != 0 || workspace_bytes < algorithm->data[OPERANDS] ||
	    (uintptr_t)workspace % WORKSPACE_ALIGNMENT)
		return insist(CUBLAS_STATUS_INVALID_VALUE, "a bad handle, beta or workspace");
	if ((uintptr_t)operation->bias % BIAS_ALIGNMENT)
		return insist(CUBLAS_STATUS_INVALID_VALUE, "a misaligned bias");
	for (int operand = 0; operand < OPERANDS; operand++) {
		product.layouts[operand] = *layouts[operand];
		if ((uintptr_t)product.data[operand] % algorithm->data[operand])
			return insist(CUBLAS_STATUS_INVALID_VALUE, "less alignment than promised");
	}
	return stand_in_enqueue(stream, &product.base) ? CUBLAS_STATUS_EXECUTION_FAILED :
							 CUBLAS_STATUS_SUCCESS;
}
