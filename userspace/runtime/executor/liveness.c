// SPDX-License-Identifier: MIT
#include "runtime/executor/liveness.h"

static size_t length_of(const struct bz_executable *executable)
{
	return bz_record_count(executable, BZ_TABLE_HOST_PROGRAM, struct bz_instruction);
}

void bz_liveness_init(struct bz_liveness *liveness, struct bz_arena *arena,
		      const struct bz_executable *executable)
{
	*liveness = (struct bz_liveness){
		.executable = executable,
		.instructions = bz_new_array(arena, bool, length_of(executable)),
		.slots = bz_new_array(arena, bool, bz_summary_of(executable)->slot_count),
		.symbols = bz_new_array(arena, bool, bz_summary_of(executable)->symbol_count),
	};
}

/* Later stages rely on a stage's guards, so those are checked whatever is wanted. */
static bool has_effects(const struct bz_executable *stage)
{
	for (size_t i = 0; i < bz_input_count(stage); i++)
		if (bz_ports_of(stage)[i].written)
			return true;
	return stage->tables[BZ_TABLE_GUARDS].size;
}

/* A walk goes backwards, from a stage's results to the stage, and on to its inputs. */
struct walk {
	size_t position,
		next_live; /* The second is the nearest live instruction after the first. */
	bool results_are_live, stage_is_live;
};

/* A branch or a loop is needed if any instruction within it is. */
static bool jump_is_live(const struct bz_liveness *l, const struct bz_instruction *jump,
			 const struct walk *walk)
{
	return jump->number > walk->position ? walk->next_live < jump->number :
					       l->instructions[jump->number];
}

static bool is_live(const struct bz_liveness *l, const struct bz_call *call,
		    const struct bz_instruction *at, struct walk *walk)
{
	switch (at->op) {
	case BZ_HOST_OUTPUT:
		return bz_wish_of(call, at->number) != BZ_WISH_NONE;
	case BZ_HOST_TAKE:
		walk->results_are_live |= l->slots[at->to];
		return l->slots[at->to];
	case BZ_HOST_RUN:
		walk->stage_is_live =
			walk->results_are_live || has_effects(&l->executable->stages[at->number]);
		walk->results_are_live = false;
		return walk->stage_is_live;
	case BZ_HOST_PASS:
	case BZ_HOST_PASS_SIZE:
		return walk->stage_is_live;
	case BZ_HOST_MOVE:
	case BZ_HOST_APPEND:
	case BZ_HOST_ZERO:
	case BZ_HOST_INCREMENT:
		return l->slots[at->to];
	case BZ_HOST_AXIS:
		return at->checks ? l->slots[at->from] : l->symbols[at->symbol];
	case BZ_HOST_SIZE:
		return at->checks || l->symbols[at->symbol];
	default:
		return jump_is_live(l, at, walk);
	}
}

static void mark(struct bz_liveness *l, bool *flag)
{
	l->has_changed |= !*flag;
	*flag = true;
}

static void mark_operands(struct bz_liveness *l, const struct bz_instruction *at)
{
	if (at->op == BZ_HOST_PASS_SIZE ||
	    (at->checks && (at->op == BZ_HOST_SIZE || at->op == BZ_HOST_AXIS)))
		mark(l, &l->symbols[at->symbol]);
	if (at->op == BZ_HOST_UNTIL)
		mark(l, &l->slots[at->to]);
	/* An instruction that reads no slot names slot 0, and that it is live does no harm. */
	mark(l, &l->slots[at->from]);
}

void bz_find_live_instructions(struct bz_liveness *l, const struct bz_call *call)
{
	const struct bz_instruction *program = l->executable->tables[BZ_TABLE_HOST_PROGRAM].data;

	memset(l->slots, false, bz_summary_of(l->executable)->slot_count);
	memset(l->symbols, false, bz_summary_of(l->executable)->symbol_count);
	memset(l->instructions, false, length_of(l->executable));
	do {
		struct walk walk = { length_of(l->executable), .next_live = SIZE_MAX };

		l->has_changed = false;
		while (walk.position--) {
			if (!is_live(l, call, &program[walk.position], &walk))
				continue;
			mark(l, &l->instructions[walk.position]);
			mark_operands(l, &program[walk.position]);
			walk.next_live = walk.position;
		}
	} while (l->has_changed);
}
