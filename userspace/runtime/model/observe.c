// SPDX-License-Identifier: MIT
#include "runtime/model/observe.h"

#include "firmware-stubs/validate.h"
#include "runtime/model/report.h"
#include "runtime/program/damage.h"

struct bz_stage_observer {
	struct bz_observer base;
	const struct braze_report *report;
	size_t stage;
	BZ_VEC(size_t) kernels; /* By command, these are positions in the report. */
	void (*observe)(const struct braze_event *event, void *context);
	void *context;
};

static void command_ended(struct bz_command_observer *base, uint32_t command, int64_t start_ns,
			  int64_t end_ns)
{
	const struct bz_stage_observer *o = (struct bz_stage_observer *)base;
	size_t position = o->kernels.items[command];

	o->observe(&(struct braze_event){ start_ns, end_ns, o->stage, o->report->kernels[position],
					  .position = position },
		   o->context);
}

static void job_ended(struct bz_observer *base, int64_t start_ns, int64_t end_ns,
		      const struct braze_placement *placement)
{
	const struct bz_stage_observer *o = (struct bz_stage_observer *)base;

	o->observe(&(struct braze_event){ start_ns, end_ns, o->stage, .placement = placement,
					  base->wait_ns, base->engine_ns },
		   o->context);
}

/* A model without a host program is one stage. */
static struct bz_runner *runner_of(const struct braze_model *model, size_t stage)
{
	return model->own.stages ? model->own.stages[stage] : model->own.runner;
}

/* The report lists the kernels in the order of their commands, among those that run only once. */
static struct bz_stage_observer *make_observers(struct braze_model *model, size_t count)
{
	struct bz_stage_observer *observers =
		bz_new_array(&model->arena, struct bz_stage_observer, count);
	const struct braze_report *report = bz_model_report(model);
	size_t position = 0;

	for (size_t stage = 0; stage < count; stage++) {
		struct bz_stage_observer *o = &observers[stage];

		*o = (struct bz_stage_observer){ { { command_ended }, .job_ended = job_ended },
						 report,
						 .stage = stage };
		bz_each_command(command,
				runner_of(model, stage)->executable->tables[BZ_TABLE_RUN]) {
			while (position < report->kernel_count && report->kernels[position]->once)
				position++;
			bz_program_expect(position < report->kernel_count, "report");
			bz_vec_push(&model->arena, &o->kernels, position++);
		}
	}
	return observers;
}

void bz_model_observe(struct braze_model *model,
		      void (*observe)(const struct braze_event *event, void *context),
		      void *context)
{
	size_t count =
		model->own.stages ? model->own.executable->stage_count : model->own.runner != NULL;

	if (count && !model->observers)
		model->observers = make_observers(model, count);
	for (size_t stage = 0; stage < count; stage++) {
		model->observers[stage].observe = observe;
		model->observers[stage].context = context;
		runner_of(model, stage)->observer = observe ? &model->observers[stage].base : NULL;
	}
}
