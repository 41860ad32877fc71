// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/compile.h"
#include "compiler/codegen/cpu/schedule.h"

static struct bz_schedule schedule(const struct bz_body *body,
				   const struct bz_codegen_options *options)
{
	const struct bz_target *target = options->target;
	struct bz_schedule special;

	if (body->group->kind == BZ_GROUP_SERIAL)
		return bz_schedule_serial(body, target);
	if (body->feeder)
		return bz_schedule_attention(body, target, options->decodes);
	if (body->matmul && bz_op_contracts_blocks(body->group->matmul->op))
		return bz_schedule_block_matmul(body, target);
	special = (body->matmul ? bz_schedule_winograd : bz_schedule_transpose)(body, target);
	if (!special.kernel && !body->matmul)
		special = bz_schedule_stencil(body, target);
	if (special.kernel)
		return special;
	return body->matmul ? bz_schedule_matmul(body, target, options->decodes) :
			      bz_schedule_loops(body, target);
}

const struct bz_generator bz_cpu_generator = { schedule, bz_cpu_compile };
