// SPDX-License-Identifier: MIT
/*
 * A parallel scan of a few long lines, by reduce-then-scan. Each line is cut into parts. The first
 * phase folds each part, and the second scans it, starting from the fold of the parts before.
 */
#include "compiler/codegen/cuda/schedule.h"

#include "compiler/codegen/cuda/threads.h"
#include "compiler/codegen/nest/serial.h"

/* A thread for each line does well enough with shorter lines, or with more of them. */
#define SHORTEST_LINE 1024
#define MOST_LINES 4096

#define PART_ELEMENTS 2048
#define MOST_PARTS 256
#define WARPS (BZ_CUDA_BLOCK / BZ_CUDA_WARP)

struct scan {
	struct bz_forms *forms;
	const struct bz_store *line;
	const struct bz_axis *axis;
	struct bz_numbering lines;
	enum bz_op op;
	enum braze_dtype dtype; /* of what is carried */
	const struct bz_expr *parts, *tasks, *applies;

	/* These are the current phase's. */
	struct bz_nest *nest;
	struct bz_kir *k;
	bz_kir_ref part, start, end;
	int64_t folds; /* This buffer has an element for each task. */
};

static bz_kir_ref identity(const struct scan *s)
{
	return bz_kir_literal(s->k, (struct bz_kir_type){ s->dtype, 1 },
			      bz_scalar_identity(s->op, s->dtype));
}

static bz_kir_ref combine(const struct scan *s, bz_kir_ref a, bz_kir_ref b)
{
	return bz_nest_combine(s->nest, s->op, a, b);
}

static void begin_phase(struct scan *s)
{
	const struct bz_expr *share = bz_expr_ceil_div(s->axis->extent, s->parts);
	bz_kir_ref point[2];
	struct bz_kir *k;

	s->nest = bz_forms_begin_phase(s->forms, BZ_CUDA_BLOCK);
	k = s->k = s->nest->kir;
	k->tasks = s->tasks;
	bz_kir_reserve(k, s->dtype, bz_expr_int(k->exprs, WARPS));
	s->folds = bz_forms_workspace(s->forms, s->dtype, bz_expr_mul(s->tasks, s->applies));
	bz_unflatten(k, bz_cuda_task(k), BRAZE_UINT32, (const struct bz_expr *[]){ s->parts, NULL },
		     2, point);
	bz_nest_bind_number(s->nest, &s->lines, point[1]);
	s->part = point[0];
	s->start = bz_kir_binary(k, BZ_OP_MUL, s->part, bz_kir_size(k, share));
	s->end = bz_kir_min(k, bz_kir_binary(k, BZ_OP_ADD, s->start, bz_kir_size(k, share)),
			    bz_kir_size(k, s->axis->extent));
}

/* Folds the line's element at @position into the variable @sum. */
static void take_element(const struct scan *s, bz_kir_ref position, bz_kir_ref sum)
{
	struct bz_scope outside = bz_nest_bind(s->nest, s->axis, position);
	bz_kir_ref x = bz_kir_convert(s->k, bz_nest_value(s->nest, s->line->value), s->dtype);

	bz_kir_set(s->k, sum, combine(s, bz_kir_get(s->k, sum), x));
	s->nest->scope = outside;
}

/* Returns the fold of @own over the block's threads up to this one, and stores that of all. */
static bz_kir_ref scan_block(const struct scan *s, bz_kir_ref own, bz_kir_ref *total)
{
	struct bz_kir *k = s->k;
	bz_kir_ref warp = bz_cuda_digit(k, BZ_CUDA_WARP, 0), all = own, warps;

	for (int distance = 1; distance < BZ_CUDA_WARP; distance *= 2) {
		bz_kir_ref other = bz_cuda_shuffle_xor(k, all, distance);

		own = bz_kir_select(k, bz_kir_with(k, BZ_OP_NE, bz_cuda_digit(k, distance, 2), 0),
				    combine(s, other, own), own);
		all = combine(s, all, other);
	}
	bz_kir_if(k, bz_kir_with(k, BZ_OP_EQ, bz_cuda_digit(k, 1, BZ_CUDA_WARP), 0));
	bz_kir_store(k, BZ_KIR_SCRATCH, warp, NULL, all);
	bz_kir_end(k);
	bz_kir_barrier(k);
	warps = bz_kir_load(k, BZ_KIR_SCRATCH, (struct bz_kir_type){ s->dtype, WARPS },
			    bz_kir_index(k, 0), NULL);
	bz_kir_barrier(k);
	*total = bz_kir_extract(k, warps, 0);
	for (int i = 1; i < WARPS; i++) {
		own = bz_kir_select(k, bz_kir_with(k, BZ_OP_EQ, warp, i), combine(s, *total, own),
				    own);
		*total = combine(s, *total, bz_kir_extract(k, warps, i));
	}
	return own;
}

static void fold_parts(struct scan *s)
{
	bz_kir_ref sum, thread, total;
	struct bz_kir *k;

	begin_phase(s);
	k = s->k;
	thread = bz_cuda_digit(k, 1, 0);
	sum = bz_kir_variable(k, identity(s));
	take_element(
		s,
		bz_kir_loop(k, bz_kir_binary(k, BZ_OP_ADD, s->start, thread), s->end, k->threads),
		sum);
	bz_kir_end(k);
	scan_block(s, bz_kir_get(k, sum), &total);
	bz_kir_if(k, bz_kir_with(k, BZ_OP_EQ, thread, 0));
	bz_kir_store(k, s->folds, bz_cuda_task(k), NULL, total);
	bz_kir_end(k);
}

/* Returns a variable with the fold of the line's earlier parts, of which each thread reads one. */
static bz_kir_ref carry_in(const struct scan *s)
{
	struct bz_kir *k = s->k;
	bz_kir_ref own = bz_kir_variable(k, identity(s)), thread = bz_cuda_digit(k, 1, 0), total;
	bz_kir_ref first = bz_kir_binary(k, BZ_OP_SUB, bz_cuda_task(k), s->part);

	_Static_assert(MOST_PARTS <= BZ_CUDA_BLOCK, "a thread for each part");
	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, thread, s->part));
	bz_kir_set(k, own,
		   bz_kir_load(k, s->folds, own->type, bz_kir_binary(k, BZ_OP_ADD, first, thread),
			       NULL));
	bz_kir_end(k);
	scan_block(s, bz_kir_get(k, own), &total);
	return bz_kir_variable(k, total);
}

static void scan_parts(struct scan *s)
{
	bz_kir_ref carry, position, inside, own, total;
	struct bz_value *result = s->line->memory;
	struct bz_kir *k;

	begin_phase(s);
	k = s->k;
	carry = carry_in(s);
	position = bz_kir_binary(k, BZ_OP_ADD, bz_kir_loop(k, s->start, s->end, k->threads),
				 bz_cuda_digit(k, 1, 0));
	inside = bz_kir_binary(k, BZ_OP_LT, position, s->end);
	own = bz_kir_variable(k, identity(s));
	bz_kir_if(k, inside);
	take_element(s, position, own);
	bz_kir_end(k);
	own = combine(s, bz_kir_get(k, carry), scan_block(s, bz_kir_get(k, own), &total));
	bz_kir_set(k, carry, combine(s, bz_kir_get(k, carry), total));
	bz_kir_if(k, inside);
	bz_nest_bind(s->nest, s->axis, position);
	bz_lower_store(k, bz_nest_place(s->nest, bz_kir_buffer(k, result, true), s->line->index),
		       bz_kir_convert(k, own, result->dtype));
	bz_kir_end(k);
	bz_kir_end(k);
}

/* The partial products of a float could overflow where the running ones do not. */
void bz_cuda_offer_scan(struct bz_forms *forms)
{
	const struct bz_body *body = forms->body;
	struct scan s = { forms, body->stores.items,
			  .op = bz_group_root(body->group)->attributes.combiner };
	struct bz_exprs *exprs = forms->plain->exprs;
	const struct bz_expr *one = bz_expr_int(exprs, 1), *lines;
	bool is_float = bz_dtype_is(s.line->memory->dtype, BZ_CLASS_FLOAT);

	if (bz_serial_op(body) != BZ_OP_SCAN || s.line->loop->axes.count != 1 ||
	    s.line->memory->dtype == BRAZE_BOOL || (is_float && s.op == BZ_OP_MUL))
		return;
	s.axis = s.line->loop->axes.items[0];
	s.dtype = bz_scan_carry_type(body);
	s.lines = bz_number_axes(&body->group->space.outer, ~(bz_axes)0);
	lines = bz_numbering_extent(exprs, &s.lines);
	s.applies = bz_expr_mul(bz_is_at_most(lines, MOST_LINES),
				bz_expr_sub(one, bz_is_at_most(s.axis->extent, SHORTEST_LINE - 1)));
	if (bz_expr_is(s.applies, 0))
		return;
	s.parts = bz_expr_ceil_div(s.axis->extent, bz_expr_int(exprs, PART_ELEMENTS));
	s.parts = bz_expr_max(bz_expr_min(s.parts, bz_expr_int(exprs, MOST_PARTS)), one);
	s.tasks = bz_expr_mul(lines, s.parts);
	bz_forms_add_operand(forms, s.line->value);
	fold_parts(&s);
	scan_parts(&s);
	bz_forms_add(forms,
		     (struct bz_cuda_form){ is_float ? 0 : BZ_FORM_EXACT, BZ_FLOAT32_PRECISION,
					    .name = "scan" },
		     s.applies);
}
