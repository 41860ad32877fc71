// SPDX-License-Identifier: MIT
#include "cli/trace.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "cli/stages.h"
#include "runtime/model/model.h"

#define MOST_RUNS 1000

/* Of jobs and kernels. Their room is set aside first, since an observer may not raise. */
#define MOST_EVENTS 200000

enum kind {
	LOAD,
	RUN,
	JOB,
	COMMAND
};

struct event {
	enum kind kind;
	int64_t start_ns, end_ns;
	struct json_object *kernel; /* of a command, unless it is a copy */

	/* Of a job */
	size_t stage;
	const struct braze_placement *placement;
	uint64_t wait_ns, engine_ns;
};

struct follower {
	struct bz_observer base;
	struct trace *trace;
	size_t stage;
};

struct trace {
	struct bz_arena *arena;
	struct bz_draft *draft;
	cli_stages stages;
	bool through_node;
	struct event *events;
	size_t count, runs;
	size_t job_begins; /* the first event of the job at hand */
};

static void note_command(struct bz_command_observer *observer, uint32_t command, int64_t start_ns,
			 int64_t end_ns)
{
	const struct follower *follower = (struct follower *)observer;
	struct trace *trace = follower->trace;

	if (trace->count < MOST_EVENTS)
		trace->events[trace->count++] = (struct event){
			COMMAND, start_ns, end_ns,
			.kernel = trace->stages.items[follower->stage].kernels.items[command]
		};
}

/* A GPU's clock has an origin of its own, so its commands are moved to the start of their job. */
static void note_job(struct bz_observer *observer, int64_t start_ns, int64_t end_ns,
		     const struct braze_placement *placement)
{
	const struct follower *follower = (struct follower *)observer;
	struct trace *trace = follower->trace;
	int64_t shift = start_ns - trace->events[trace->job_begins].start_ns;

	for (size_t i = trace->job_begins; placement->on_gpu && i < trace->count; i++) {
		trace->events[i].start_ns += shift;
		trace->events[i].end_ns += shift;
	}
	if (trace->count < MOST_EVENTS)
		trace->events[trace->count++] = (struct event){ JOB,
								start_ns,
								end_ns,
								NULL,
								follower->stage,
								placement,
								observer->wait_ns,
								observer->engine_ns };
	trace->job_begins = trace->count;
}

struct trace *trace_begin(struct cli *cli, struct braze_model *model, int64_t start_ns)
{
	struct event load = { LOAD, start_ns, .end_ns = bz_nanoseconds() };
	struct bz_arena *arena = &cli->arena;
	struct trace *trace;

	if (!cli->trace)
		return NULL;
	trace = bz_new(arena, struct trace);
	*trace = (struct trace){
		.arena = arena,
		.draft = bz_draft_new(arena, AT_FDCWD, cli->trace, 0666),
		.through_node = model->site.device->id.node,
		.events = bz_new_array(arena, struct event, MOST_EVENTS + MOST_RUNS),
		.count = 1,
		.job_begins = 1,
	};
	trace->events[0] = load;
	if (model->own.runner)
		trace->stages = cli_stages_of(arena, model);
	for (size_t i = 0; i < trace->stages.count; i++) {
		struct follower *follower = bz_new(arena, struct follower);

		*follower =
			(struct follower){ { { note_command }, .job_ended = note_job }, trace, i };
		trace->stages.items[i].runner->observer = &follower->base;
	}
	return trace;
}

static void stop_following(const struct trace *trace)
{
	bz_vec_each(stage, &trace->stages)
		stage->runner->observer = NULL;
}

void trace_run(struct trace *trace, int64_t start_ns)
{
	if (!trace || trace->runs == MOST_RUNS)
		return;
	trace->events[trace->count++] = (struct event){ RUN, start_ns, .end_ns = bz_nanoseconds() };
	trace->job_begins = trace->count;
	if (++trace->runs == MOST_RUNS)
		stop_following(trace);
}

/* json-c writes all that comes from the model. */
static const char *json_of(struct json_object *kernel, const char *key)
{
	const char *text = json_object_to_json_string_ext(json_object_object_get(kernel, key),
							  JSON_C_TO_STRING_NOSLASHESCAPE);

	if (!text)
		bz_raise_error(bz_error_no_memory());
	return text;
}

static void describe_job(struct bz_text *text, const struct trace *trace, const struct event *job)
{
	bz_text_printf(text, "\"name\":\"job\",\"args\":{\"stage\":%zu,\"placement\":", job->stage);
	bz_text_json(text, job->placement->description);
	if (trace->through_node)
		bz_text_printf(text, ",\"wait_us\":%.3f,\"engine_us\":%.3f",
			       (double)job->wait_ns / 1e3, (double)job->engine_ns / 1e3);
	bz_text_printf(text, "}");
}

static void describe(struct bz_text *text, const struct trace *trace, const struct event *event)
{
	static const char *const names[] = { [LOAD] = "load", [RUN] = "run", [COMMAND] = "copy" };

	bz_text_printf(text, "{\"ph\":\"X\",\"pid\":1,\"tid\":1,\"ts\":%.3f,\"dur\":%.3f,",
		       (double)(event->start_ns - trace->events->start_ns) / 1e3,
		       (double)(event->end_ns - event->start_ns) / 1e3);
	if (event->kind == JOB)
		describe_job(text, trace, event);
	else if (event->kernel)
		bz_text_printf(text, "\"name\":%s,\"args\":{\"nodes\":%s}",
			       json_of(event->kernel, "name"), json_of(event->kernel, "nodes"));
	else
		bz_text_printf(text, "\"name\":\"%s\"", names[event->kind]);
	bz_text_printf(text, "}");
}

void trace_finish(struct trace *trace)
{
	struct bz_text text = { 0 };

	if (!trace)
		return;
	stop_following(trace);
	text.arena = trace->arena;
	bz_text_printf(&text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n");
	for (size_t i = 0; i < trace->count; i++) {
		describe(&text, trace, &trace->events[i]);
		bz_text_printf(&text, i + 1 < trace->count ? ",\n" : "\n]}\n");
		if (text.length > BUFSIZ || i + 1 == trace->count) {
			bz_draft_write(trace->draft, text.data, text.length);
			text.length = 0;
		}
	}
	bz_draft_close(trace->draft, false);
	bz_draft_publish(trace->draft);
}
