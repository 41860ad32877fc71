// SPDX-License-Identifier: MIT
/*
 * The DFT, as matmuls. A short one is a single matmul, in float64. A longer one is Stockham's FFT,
 * with a matmul for each radix. A length that does not split into small radices becomes a
 * convolution of one that does, by Bluestein's algorithm.
 */
#include "compiler/compose/fourier.h"

#include <math.h>

#include "base/error.h"
#include "compiler/compose/arithmetic.h"
#include "compiler/ir/control.h"

/* One matmul serves any length up to this, and any prime factor. */
#define LONGEST_DIRECT 128

#define RADIX 32
#define SYMBOLIC_STAGES 4

/* A length is below 2^63, and each radix of a fixed one is at least 2. */
#define MOST_STAGES 63

struct radices {
	struct bz_exprs *pool;
	const struct bz_expr *items[MOST_STAGES];
	int count;
};

/* The complex tensors of the FFT are […, 2, points]: all real parts, and then all imaginary ones.
 */
struct rotation {
	struct bz_value *cosines, *sines;
};

struct bz_value *bz_compose_turns(struct bz_builder *b, const struct bz_expr *count,
				  const struct bz_expr *period)
{
	struct bz_value *angles = bz_mul_number(b, bz_count_up(b, count, BRAZE_FLOAT64), 2 * M_PI);

	return bz_div(b, angles, bz_size_as(b, period, BRAZE_FLOAT64));
}

static struct bz_value *pad_to(struct bz_builder *b, struct bz_value *x, int axis,
			       const struct bz_expr *size)
{
	return bz_compose_pad_axis(b, x, axis, bz_expr_int(size->pool, 0), size,
				   (union bz_scalar){ 0 });
}

static struct bz_value *direct_dft(struct bz_builder *b, struct bz_value *x, struct bz_transform t)
{
	struct bz_shape shape = { 2, { t.inputs, t.outputs } };
	struct bz_value *angles = bz_compose_turns(b, t.length, t.length), *cosines, *sines, *part;
	struct bz_value *at = bz_build_iota(b, &shape, 0), *y[2];
	int last = x->shape.rank - 1;

	at = bz_mul(b, at, bz_build_iota(b, &shape, 1));
	at = bz_compose_binary(b, BZ_OP_REM, at, bz_compose_size(b, t.length));
	cosines = bz_compose_take(b, bz_build_unary(b, BZ_OP_COS, angles), at, 0);
	sines = bz_mul_number(b, bz_build_unary(b, BZ_OP_SIN, angles), t.inverse ? 1 : -1);
	sines = bz_compose_take(b, sines, at, 0);

	x = bz_compose_cast(b, x, BRAZE_FLOAT64);
	part = bz_compose_pick(b, x, last, 0);
	y[0] = bz_build_contract(b, part, cosines);
	y[1] = bz_build_contract(b, part, sines);
	if (bz_expr_is(x->shape.dims[last], 2)) {
		part = bz_compose_pick(b, x, last, 1);
		y[0] = bz_sub(b, y[0], bz_build_contract(b, part, sines));
		y[1] = bz_add(b, y[1], bz_build_contract(b, part, cosines));
	}
	return bz_compose_stack(b, y, 2, last);
}

static struct bz_value *coordinate(struct bz_builder *b, const struct bz_shape *shape, int axis)
{
	return bz_build_cast(b, bz_build_iota(b, shape, axis), BRAZE_FLOAT64);
}

static struct bz_value *over(struct bz_builder *b, struct bz_value *x, const struct bz_expr *size)
{
	return bz_div(b, x, bz_size_as(b, size, x->dtype));
}

/* Whole turns come off in float64, so that the angle is small when it is rounded to @dtype. */
static struct bz_value *angle_of(struct bz_builder *b, struct bz_value *turns,
				 enum braze_dtype dtype)
{
	turns = bz_sub(b, turns, bz_build_unary(b, BZ_OP_ROUND, turns));
	return bz_compose_cast(b, bz_mul_number(b, turns, 2 * M_PI), dtype);
}

static struct rotation rotation_by(struct bz_builder *b, struct bz_value *turns,
				   enum braze_dtype dtype)
{
	struct bz_value *angles = angle_of(b, turns, dtype);

	return (struct rotation){ bz_build_unary(b, BZ_OP_COS, angles),
				  bz_build_unary(b, BZ_OP_SIN, angles) };
}

/* Multiplies the complex @x by @by, which broadcasts to one of its parts. */
static struct bz_value *rotate(struct bz_builder *b, struct bz_value *x, struct rotation by)
{
	int axis = x->shape.rank - 2;
	struct bz_value *real = bz_compose_pick(b, x, axis, 0);
	struct bz_value *imaginary = bz_compose_pick(b, x, axis, 1);
	struct bz_value *parts[] = {
		bz_sub(b, bz_mul(b, real, by.cosines), bz_mul(b, imaginary, by.sines)),
		bz_add(b, bz_mul(b, real, by.sines), bz_mul(b, imaginary, by.cosines)),
	};

	return bz_compose_stack(b, parts, 2, axis);
}

/* Returns the real matrix of a DFT of @radix points. Multiplying by i is a quarter of a turn. */
static struct bz_value *dft_matrix(struct bz_builder *b, const struct bz_expr *radix, double sign,
				   enum braze_dtype dtype)
{
	const struct bz_expr *two = bz_expr_int(radix->pool, 2);
	struct bz_shape shape = { 4, { two, radix, two, radix } };
	struct bz_value *turns = bz_mul(b, coordinate(b, &shape, 1), coordinate(b, &shape, 3));
	struct bz_value *quarters = bz_sub(b, coordinate(b, &shape, 0), coordinate(b, &shape, 2));

	turns = bz_add(b, bz_mul_number(b, over(b, turns, radix), sign),
		       bz_mul_number(b, quarters, 0.25));
	turns = bz_build_unary(b, BZ_OP_COS, angle_of(b, turns, dtype));
	return bz_compose_merge_axes(b, bz_compose_merge_axes(b, turns, 2, 2), 0, 2);
}

static const struct bz_expr *product_from(const struct radices *radices, int first)
{
	const struct bz_expr *product = bz_expr_int(radices->pool, 1);

	for (int i = first; i < radices->count; i++)
		product = bz_expr_mul(product, radices->items[i]);
	return product;
}

/*
 * Transforms @x, of [rows, 2, points]. Between stages it is [rows, done, 2, left]: so many
 * transforms of the points that are left, in the order of their bins.
 */
static struct bz_value *stockham(struct bz_builder *b, struct bz_value *x,
				 const struct radices *radices, double sign)
{
	x = bz_compose_unsqueeze(b, x, 1);
	for (int stage = 0; stage < radices->count; stage++) {
		const struct bz_expr *radix = radices->items[stage];
		const struct bz_expr *rest = product_from(radices, stage + 1);
		struct bz_shape twiddles = { 2, { rest, radix } };
		struct bz_value *turns;

		/* The matmul takes and gives [rows, done, rest, 2 * radix]. */
		x = bz_compose_move_axis(b, bz_compose_split_axis(b, x, 3, radix, rest), 4, 2);
		x = bz_build_contract(b, bz_compose_merge_axes(b, x, 3, 2),
				      dft_matrix(b, radix, sign, x->dtype));
		x = bz_compose_split_axis(b, x, 3, bz_expr_int(rest->pool, 2), radix);
		if (stage + 1 < radices->count) {
			turns = bz_mul(b, coordinate(b, &twiddles, 0), coordinate(b, &twiddles, 1));
			turns = over(b, turns, product_from(radices, stage));
			x = rotate(b, x, rotation_by(b, bz_mul_number(b, turns, sign), x->dtype));
		}
		x = bz_compose_merge_axes(b, bz_compose_transpose(b, x, (int[]){ 0, 4, 1, 3, 2 }),
					  1, 2);
	}
	return bz_compose_transpose_matrix(b, bz_compose_pick(b, x, 3, 0));
}

/* Splits @length into radices of about equal size. Returns false if a prime factor is too large. */
static bool split_fixed(int64_t length, struct radices *radices)
{
	while (length > 1) {
		double stages = ceil(log2((double)length) / log2(RADIX));
		int64_t even = (int64_t)ceil(pow((double)length, 1 / stages) - 1e-9);
		int64_t radix = even;

		while (radix <= BZ_MIN(2 * even, LONGEST_DIRECT) && length % radix)
			radix++;
		if (length % radix)
			for (radix = BZ_MIN(length, LONGEST_DIRECT); length % radix; radix--)
				;
		if (radix == 1)
			return false;
		radices->items[radices->count++] = bz_expr_int(radices->pool, radix);
		length /= radix;
	}
	return true;
}

/* Returns radices whose product is at least @length, and less than twice that. */
static struct radices split_at_least(const struct bz_expr *length)
{
	const struct bz_expr *full = bz_expr_int(length->pool, RADIX);
	struct radices radices = { .pool = length->pool };

	length = bz_expr_max(length, bz_expr_int(length->pool, 1));
	while (radices.count + 1 < SYMBOLIC_STAGES && !bz_expr_proves_le(length, full)) {
		radices.items[radices.count++] = bz_expr_min(length, full);
		length = bz_expr_ceil_div(length, full);
	}
	radices.items[radices.count++] = length;
	return radices;
}

/* Returns n² / (2 @length) turns for each n of the int64 @points, less whole ones. */
static struct bz_value *chirp(struct bz_builder *b, struct bz_value *points,
			      const struct bz_expr *length, double sign)
{
	const struct bz_expr *period = bz_expr_scale(length, 2);
	struct bz_value *squares = bz_compose_binary(b, BZ_OP_REM, bz_mul(b, points, points),
						     bz_compose_size(b, period));

	return bz_mul_number(b, over(b, bz_build_cast(b, squares, BRAZE_FLOAT64), period), sign);
}

/* As n k = (n² + k² - (k - n)²) / 2, a DFT is a convolution with a chirp, between two others. */
static struct bz_value *bluestein(struct bz_builder *b, struct bz_value *x, struct bz_transform t,
				  double sign)
{
	struct radices radices =
		split_at_least(bz_expr_offset(bz_expr_add(t.inputs, t.outputs), -1));
	const struct bz_expr *size = product_from(&radices, 0);
	struct bz_value *lags = bz_count_up(b, size, BRAZE_INT64), *filter;
	struct rotation by;

	lags = bz_build_select(b, bz_lt(b, lags, bz_compose_size(b, t.outputs)), lags,
			       bz_sub(b, lags, bz_compose_size(b, size)));
	by = rotation_by(b, chirp(b, lags, t.length, -sign), x->dtype);
	filter = bz_compose_stack(b, (struct bz_value *[]){ by.cosines, by.sines }, 2, 0);
	filter = over(b, stockham(b, bz_compose_unsqueeze(b, filter, 0), &radices, -1), size);

	by = rotation_by(b, chirp(b, bz_count_up(b, t.inputs, BRAZE_INT64), t.length, sign),
			 x->dtype);
	x = stockham(b, pad_to(b, rotate(b, x, by), 2, size), &radices, -1);
	by = (struct rotation){ bz_compose_pick(b, filter, 1, 0),
				bz_compose_pick(b, filter, 1, 1) };
	x = pad_to(b, stockham(b, rotate(b, x, by), &radices, 1), 2, t.outputs);
	lags = bz_count_up(b, t.outputs, BRAZE_INT64);
	return rotate(b, x, rotation_by(b, chirp(b, lags, t.length, sign), x->dtype));
}

/* The product of @radices must be the transform's length. */
static struct bz_value *exact_fft(struct bz_builder *b, struct bz_value *x, struct bz_transform t,
				  const struct radices *radices, double sign)
{
	x = pad_to(b, x, 2, product_from(radices, 0));
	return pad_to(b, stockham(b, x, radices, sign), 2, t.outputs);
}

/* Powers of two need no convolution, which would take six times as long, so the run chooses. */
static struct bz_value *symbolic_fft(struct bz_builder *b, struct bz_value *x,
				     struct bz_transform t, double sign)
{
	struct bz_builder exact = bz_builder_inside(b), other = bz_builder_inside(b);
	struct radices radices = split_at_least(t.length);
	struct bz_value *splits = bz_eq(b, bz_compose_size(b, product_from(&radices, 0)),
					bz_compose_size(b, t.length));

	bz_block_add_result(b->graph, exact.block, exact_fft(&exact, x, t, &radices, sign));
	bz_block_add_result(b->graph, other.block, bluestein(&other, x, t, sign));
	return bz_build_if(b, splits, exact.block, other.block)->results;
}

static struct bz_value *fast_dft(struct bz_builder *b, struct bz_value *x, struct bz_transform t)
{
	struct bz_exprs *pool = t.length->pool;
	struct bz_shape result = x->shape;
	struct radices radices = { .pool = pool };
	double sign = t.inverse ? 1 : -1;
	int64_t length;

	result.dims[result.rank - 2] = t.outputs;
	result.dims[result.rank - 1] = bz_expr_int(pool, 2);
	x = bz_compose_merge_axes(b, bz_compose_transpose_matrix(b, x), 0, result.rank - 2);
	x = pad_to(b, x, 1, bz_expr_int(pool, 2));
	if (!bz_expr_constant(t.length, &length))
		x = symbolic_fft(b, x, t, sign);
	else if (split_fixed(length, &radices))
		x = exact_fft(b, x, t, &radices, sign);
	else
		x = bluestein(b, x, t, sign);
	return bz_build_reshape(b, bz_compose_transpose_matrix(b, x), &result);
}

static struct bz_value *dft_by(struct bz_builder *b, bool is_short, struct bz_value *x,
			       struct bz_transform t)
{
	struct bz_value *y = (is_short ? direct_dft : fast_dft)(b, x, t);

	return bz_compose_cast(b, t.inverse ? over(b, y, t.length) : y, x->dtype);
}

/* A short length gives the same results whether it is fixed or symbolic. */
static struct bz_value *dft_of_any_length(struct bz_builder *b, struct bz_value *x,
					  struct bz_transform t)
{
	struct bz_builder brief = bz_builder_inside(b), other = bz_builder_inside(b);
	struct bz_value *is_short = bz_le_number(b, bz_compose_size(b, t.length), LONGEST_DIRECT);

	bz_block_add_result(b->graph, brief.block, dft_by(&brief, true, x, t));
	bz_block_add_result(b->graph, other.block, dft_by(&other, false, x, t));
	return bz_build_if(b, is_short, brief.block, other.block)->results;
}

struct bz_value *bz_compose_dft(struct bz_builder *b, struct bz_value *x, struct bz_transform t)
{
	const struct bz_expr *two = bz_expr_int(t.length->pool, 2);
	int last = x->shape.rank - 1;
	int64_t parts = 2;
	struct bz_range lengths = bz_expr_range(t.length);

	/* If only the run tells whether the signal is real, it gets imaginary parts of zero. */
	if (!bz_expr_constant(x->shape.dims[last], &parts)) {
		bz_graph_require(
			b->graph, b->block,
			(struct bz_guard){ x->shape.dims[last], BZ_BROADCASTS_TO, two, b->origin });
		x = pad_to(b, x, last, two);
	}
	if (parts != 1 && parts != 2)
		bz_raise(BRAZE_ERROR_MODEL, "the last axis must have size 1 or 2");
	if (!bz_dtype_is(x->dtype, BZ_CLASS_FLOAT))
		x = bz_build_cast(b, x, BRAZE_FLOAT64);
	x = pad_to(b, bz_compose_widen(b, x), last - 1, t.inputs);
	if (lengths.low <= LONGEST_DIRECT && lengths.high > LONGEST_DIRECT)
		return dft_of_any_length(b, x, t);
	return dft_by(b, lengths.high <= LONGEST_DIRECT, x, t);
}
