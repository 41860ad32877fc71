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

static size_t stage_count(const struct braze_model *model)
{
	return model->own.stages ? model->own.executable->stage_count : model->own.runner != NULL;
}

static void prepare_observers(void *context)
{
	struct braze_model *model = context;

	if (stage_count(model) && !model->observers)
		model->observers = make_observers(model, stage_count(model));
}

struct braze_error *
bz_model_observe(struct braze_model *model,
		 void (*observe)(const struct braze_event *event, void *context), void *context)
{
	pthread_t thread = pthread_self(), holder = 0;
	struct braze_error *error = NULL;

	if (!atomic_compare_exchange_strong(&model->observed_thread, &holder, thread) &&
	    (observe || holder != thread))
		return bz_error_new(BRAZE_ERROR_ARGUMENT, "%s is observing the model already",
				    holder == thread ? "this thread" : "another thread");
	if (observe)
		error = bz_try(prepare_observers, model);
	if (error || !observe)
		thread = 0;
	for (size_t stage = 0; model->observers && stage < stage_count(model); stage++) {
		model->observers[stage].observe = observe;
		model->observers[stage].context = context;
		runner_of(model, stage)->observer = &model->observers[stage].base;
		runner_of(model, stage)->observed_thread = thread;
	}
	model->observed_thread = thread;
	return error;
}
