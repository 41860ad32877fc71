// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/serial.h"

#include "compiler/codegen/nest/sort.h"

/* Of a scatter's part. Fewer would not repay a task. */
#define MIN_PART_ROWS 256

/* Loops over the axes of @loop from number @depth on, around @emit. */
struct walk {
	const struct bz_loop *loop;
	size_t depth;
	bz_nest_fn *emit;
	void *context;
};

static void walk_on(struct bz_nest *nest, void *context)
{
	struct walk walk = *(struct walk *)context;
	const struct bz_axis *axis;

	if (walk.depth == walk.loop->axes.count) {
		walk.emit(nest, walk.context);
		return;
	}
	axis = walk.loop->axes.items[walk.depth++];
	bz_nest_along(nest, axis, bz_kir_index(nest->kir, 0), bz_kir_size(nest->kir, axis->extent),
		      walk_on, &walk);
}

static const struct bz_store *line_of(const struct bz_body *body)
{
	return &body->stores.items[0];
}

/* A scatter's first indexed axis. */
static const struct bz_axis *line_axis(const struct bz_body *body)
{
	return line_of(body)->loop->axes.items[0];
}

static enum bz_op combiner_of(const struct bz_body *body)
{
	return body->group->members.items[0]->node->attributes.combiner;
}

static struct bz_place place_of(struct bz_nest *nest, const struct bz_store *store)
{
	return bz_nest_place(nest, bz_kir_buffer(nest->kir, store->memory, true), store->index);
}

static void scan_element(struct bz_nest *nest, void *context)
{
	const struct bz_store *line = line_of(nest->body);
	bz_kir_ref total = context, next = bz_nest_value(nest, line->value);
	struct bz_kir *k = nest->kir;

	next = bz_nest_combine(nest, combiner_of(nest->body), bz_kir_get(k, total),
			       bz_kir_convert(k, next, total->type.dtype));
	bz_kir_set(k, total, next);
	bz_lower_store(k, place_of(nest, line), bz_kir_convert(k, next, line->memory->dtype));
}

enum braze_dtype bz_scan_carry_type(const struct bz_body *body)
{
	enum braze_dtype dtype = line_of(body)->memory->dtype;
	bool rounds = combiner_of(body) == BZ_OP_ADD || combiner_of(body) == BZ_OP_MUL;

	return dtype == BRAZE_FLOAT32 && rounds ? BRAZE_FLOAT64 : dtype;
}

static void scan(struct bz_nest *nest)
{
	const struct bz_axis *vector = nest->scope.vector;
	struct bz_kir_type type = { bz_scan_carry_type(nest->body),
				    vector ? nest->lanes[vector->number] : 1 };
	union bz_scalar identity = bz_scalar_identity(combiner_of(nest->body), type.dtype);
	bz_kir_ref total = bz_kir_variable(nest->kir, bz_kir_literal(nest->kir, type, identity));

	walk_on(nest, &(struct walk){ line_of(nest->body)->loop, 0, scan_element, total });
}

/* Each part looks through all of the line's updates, so it has at least as many rows as those. */
static const struct bz_expr *part_rows(const struct bz_body *body)
{
	struct bz_space *space = &body->group->space;

	return bz_expr_max(bz_loop_trips(space, body->update.loop),
			   bz_expr_int(space->exprs, MIN_PART_ROWS));
}

static void copy_element(struct bz_nest *nest, void *unused)
{
	const struct bz_store *line = line_of(nest->body);
	bz_kir_ref element = bz_nest_value(nest, line->value);

	(void)unused;
	bz_lower_store(nest->kir, place_of(nest, line), element);
}

/* The shifts that fall in a part. */
struct shifts {
	bz_kir_ref start, end;
};

static void update_element(struct bz_nest *nest, void *context)
{
	const struct bz_body *body = nest->body;
	bz_kir_ref value = bz_nest_value(nest, body->update.value), shift;
	const struct shifts *own = context;
	struct bz_kir *k = nest->kir;
	struct bz_place place;

	if (!body->update_shift)
		return;
	shift = bz_nest_value(nest, body->update_shift);
	bz_kir_if(k, bz_kir_binary(k, BZ_OP_AND, bz_kir_binary(k, BZ_OP_LE, own->start, shift),
				   bz_kir_binary(k, BZ_OP_LT, shift, own->end)));
	place = place_of(nest, &body->update);
	place.offset = bz_kir_binary(k, BZ_OP_ADD, place.offset, shift);
	if (combiner_of(body) != BZ_OP_COPY)
		value = bz_nest_combine(nest, combiner_of(body),
					bz_lower_load(k, value->type.dtype, place), value);
	bz_lower_store(k, place, value);
	bz_kir_end(k);
}

/* A part owns some rows of the result, so its updates need no atomics and keep their order. */
static void scatter(struct bz_nest *nest, bz_kir_ref part)
{
	const struct bz_body *body = nest->body;
	const struct bz_axis *axis = line_axis(body);
	struct bz_kir *k = nest->kir;
	bz_kir_ref rows = bz_kir_size(k, part_rows(body));
	bz_kir_ref stride = bz_kir_size(k, bz_index_stride(line_of(body)->index, axis));
	bz_kir_ref start = bz_kir_binary(k, BZ_OP_MUL, part, rows);
	bz_kir_ref end = bz_kir_min(k, bz_kir_binary(k, BZ_OP_ADD, start, rows),
				    bz_kir_size(k, axis->extent));
	struct shifts own = { bz_kir_binary(k, BZ_OP_MUL, start, stride),
			      bz_kir_binary(k, BZ_OP_MUL, end, stride) };

	bz_nest_along(nest, axis, start, end, walk_on,
		      &(struct walk){ line_of(body)->loop, 1, copy_element, NULL });
	walk_on(nest, &(struct walk){ body->update.loop, 0, update_element, &own });
}

const struct bz_expr *bz_serial_length(const struct bz_body *body)
{
	return bz_serial_op(body) == BZ_OP_SCATTER ? part_rows(body) : line_axis(body)->extent;
}

const struct bz_expr *bz_serial_parts(const struct bz_body *body)
{
	const struct bz_expr *one = bz_expr_int(body->group->space.exprs, 1);

	if (bz_serial_op(body) != BZ_OP_SCATTER)
		return one;
	/* Even without rows the indices must be checked. */
	return bz_expr_max(bz_expr_ceil_div(line_axis(body)->extent, part_rows(body)), one);
}

const struct bz_axis *bz_serial_vector_axis(const struct bz_body *body)
{
	bz_axes scattered = body->update_shift ? body->update_shift->axes : 0;

	if (bz_serial_op(body) == BZ_OP_ARGSORT)
		return NULL;
	bz_vec_each(axis, &body->group->space.outer.axes)
		if (bz_expr_is(bz_index_stride(line_of(body)->index, *axis), 1) &&
		    !bz_expr_is((*axis)->extent, 1) && !(scattered & bz_axis_bit(*axis)))
			return *axis;
	return NULL;
}

void bz_serial_line(struct bz_nest *nest, void *part)
{
	switch (bz_serial_op(nest->body)) {
	case BZ_OP_SCAN:
		scan(nest);
		break;
	case BZ_OP_ARGSORT:
		bz_sort_line(nest, line_of(nest->body), line_axis(nest->body));
		break;
	default:
		scatter(nest, part);
	}
}
