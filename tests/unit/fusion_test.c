// SPDX-License-Identifier: MIT
/* Which groups the engine forms, and the reasons that it logs. */
#include <string.h>

#include "compiler/codegen/formula.h"
#include "compiler/fusion/fusion.h"
#include "compiler/target/target.h"
#include "tests/unit/graph_fixture.h"

#define SOFTMAX                                              \
	"input x: float32[n, m]\n"                           \
	"%0: float32[n] = reduce %x combiner=max axes=[1]\n" \
	"%1: float32[n, m] = broadcast %0 axes=[0]\n"        \
	"%2: float32[n, m] = sub %x, %1\n"                   \
	"%3: float32[n, m] = exp %2\n"                       \
	"%4: float32[n] = reduce %3 combiner=add axes=[1]\n" \
	"%5: float32[n, m] = broadcast %4 axes=[0]\n"        \
	"%6: float32[n, m] = div %3, %5\n"                   \
	"output y = %6\n"

#define PRODUCT                      \
	"input x: float32[n, 64]\n"  \
	"input w: float32[64, 96]\n" \
	"%0: float32[n, 96] = contract %x, %w\n"

static struct bz_fusion *fuse_at(struct bz_arena *arena, enum bz_fusion_level level,
				 const char *lines)
{
	return bz_fuse(parse_lines(arena, lines),
		       &(struct bz_fusion_setup){ .options.level = level,
						  .target = bz_target_named(arena, "cpu:avx2") });
}

static struct bz_fusion *fuse(struct bz_arena *arena, const char *lines)
{
	return fuse_at(arena, BZ_FUSION_FULL, lines);
}

/* @expected is like "loop:exp row:sum", in the order of launch. */
static void expect_groups(const struct bz_fusion *fusion, const char *expected)
{
	struct bz_text text = { .arena = fusion->graph->arena };

	bz_vec_each(group, &fusion->groups)
		bz_text_printf(&text, "%s%s:%s", text.length ? " " : "",
			       bz_group_kind_name((*group)->kind), bz_group_name(*group));
	assert_string_equal(bz_text_string(&text), expected);
}

static void expect_refusal(const struct bz_fusion *fusion, enum bz_op producer, const char *words)
{
	bz_vec_each(decision, &fusion->decisions)
		if (decision->producer->op == producer && !decision->fused &&
		    strstr(decision->reason, words))
			return;
	fail_msg("%s was never refused with \"%s\"", bz_ops[producer].name, words);
}

static void softmax_is_one_row_group_with_one_exponential(struct bz_arena *arena)
{
	struct bz_fusion *fusion = fuse(arena, SOFTMAX);
	int exponentials = 0;

	expect_groups(fusion, "row:amax_sub_exp_sum_div");
	bz_vec_each(member, &fusion->groups.items[0]->members)
		exponentials += (*member)->node->op == BZ_OP_EXP;
	assert_int_equal(exponentials, 1);
}

static void level_none_launches_each_operation(struct bz_arena *arena)
{
	struct bz_fusion *fusion = fuse_at(arena, BZ_FUSION_NONE, SOFTMAX);

	expect_groups(fusion, "row:amax loop:sub loop:exp row:sum loop:div");
	expect_refusal(fusion, BZ_OP_EXP, "fusion is off");
}

static void an_inner_output_is_stored_on_the_way(struct bz_arena *arena)
{
	struct bz_fusion *fusion = fuse(arena, SOFTMAX "output top = %0\noutput e = %3\n");

	expect_groups(fusion, "row:amax_sub_exp_sum_div");
	assert_int_equal(bz_body_of(fusion->groups.items[0])->stores.count, 3);
}

static void a_product_takes_its_epilogue(struct bz_arena *arena)
{
	expect_groups(fuse(arena, PRODUCT "%1: float32[n, 96] = tanh %0\n"
					  "%2: float32[n, 96] = mul %1, %0\n"
					  "output y = %2\n"),
		      "output:contract_tanh_mul");
}

static void a_product_stays_out_of_a_row_group(struct bz_arena *arena)
{
	struct bz_fusion *fusion =
		fuse(arena, PRODUCT "%1: float32[n] = reduce %0 combiner=add axes=[1]\n"
				    "output y = %1\n");

	expect_groups(fusion, "output:contract row:sum");
	expect_refusal(fusion, BZ_OP_CONTRACT, "whole rows");
}

static void part_of_a_product_is_no_epilogue(struct bz_arena *arena)
{
	struct bz_fusion *fusion =
		fuse(arena, PRODUCT "%1: float32[n, 48] = slice %0 starts=[0, 0] steps=[1, 2]\n"
				    "output y = %1\n");

	expect_groups(fusion, "output:contract loop:slice");
	expect_refusal(fusion, BZ_OP_CONTRACT, "each element");
}

/* exp -> contract -> add <- exp: with exp and add in one group, that group would wait on itself. */
static void a_path_out_and_back_makes_no_cycle(struct bz_arena *arena)
{
	expect_groups(fuse(arena, "input x: float32[64, 64]\n"
				  "%0: float32[64, 64] = exp %x\n"
				  "%1: float32[64, 64] = contract %0, %x\n"
				  "%2: float32[64, 64] = add %1, %0\n"
				  "output y = %2\n"),
		      "loop:exp output:contract_add");
}

static const char *outer_sum_of(struct bz_arena *arena, const char *op)
{
	return bz_format(arena,
			 "input x: float32[512, 512]\ninput v: float32[512]\n"
			 "%%0: float32[512] = %s %%v\n"
			 "%%1: float32[512, 512] = broadcast %%0 axes=[1]\n"
			 "%%2: float32[512, 512] = add %%x, %%1\noutput y = %%2\n",
			 op);
}

static void a_dear_value_that_is_read_often_is_stored(struct bz_arena *arena)
{
	struct bz_fusion *fusion = fuse(arena, outer_sum_of(arena, "exp"));

	expect_groups(fusion, "loop:exp loop:add");
	expect_refusal(fusion, BZ_OP_EXP, "cost more");
	expect_groups(fuse(arena, outer_sum_of(arena, "copy")), "loop:add");
}

static void a_reshape_splits_axes_but_never_divides(struct bz_arena *arena)
{
	struct bz_fusion *fusion;

	expect_groups(fuse(arena, "input x: float32[n, 4, m]\n"
				  "%0: float32[n, m, 4] = transpose %x axes=[0, 2, 1]\n"
				  "%1: float32[4*n*m] = reshape %0\n"
				  "%2: float32[4*n*m] = exp %1\noutput y = %2\n"),
		      "loop:exp");
	fusion = fuse(arena, "input x: float32[5, 6]\n"
			     "%0: float32[6, 5] = transpose %x axes=[1, 0]\n"
			     "%1: float32[5, 6] = reshape %0\n"
			     "%2: float32[5, 6] = exp %1\noutput y = %2\n");
	expect_groups(fusion, "loop:transpose loop:exp");
	expect_refusal(fusion, BZ_OP_TRANSPOSE, "division");
}

static void dense_axes_are_walked_as_one(struct bz_arena *arena)
{
	struct bz_fusion *fusion =
		fuse(arena, "input x: float32[n, m, 8]\ninput b: float32[8]\n"
			    "%0: float32[n, m, 8] = broadcast %b axes=[2]\n"
			    "%1: float32[n, m, 8] = add %x, %0\noutput y = %1\n");
	const struct bz_loop *outer = &bz_body_of(fusion->groups.items[0])->group->space.outer;

	assert_int_equal(outer->axes.count, 2);
	assert_string_equal(bz_expr_string(outer->axes.items[0]->extent), "n*m");
}

static void a_long_chain_is_cut_into_bounded_groups(struct bz_arena *arena)
{
	struct bz_text lines = { .arena = arena };
	struct bz_fusion *fusion;

	bz_text_printf(&lines, "input x: float32[n]\n%%0: float32[n] = neg %%x\n");
	for (int i = 1; i < 1000; i++)
		bz_text_printf(&lines, "%%%d: float32[n] = abs %%%d\n", i, i - 1);
	bz_text_printf(&lines, "output y = %%999\n");
	fusion = fuse(arena, bz_text_string(&lines));
	assert_int_equal(fusion->groups.count, 4);
	expect_refusal(fusion, BZ_OP_ABS, "full");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		arena_test(softmax_is_one_row_group_with_one_exponential),
		arena_test(level_none_launches_each_operation),
		arena_test(an_inner_output_is_stored_on_the_way),
		arena_test(a_product_takes_its_epilogue),
		arena_test(a_product_stays_out_of_a_row_group),
		arena_test(part_of_a_product_is_no_epilogue),
		arena_test(a_path_out_and_back_makes_no_cycle),
		arena_test(a_dear_value_that_is_read_often_is_stored),
		arena_test(a_reshape_splits_axes_but_never_divides),
		arena_test(dense_axes_are_walked_as_one),
		arena_test(a_long_chain_is_cut_into_bounded_groups),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
