// SPDX-License-Identifier: MIT
#include "cli/trace.h"

#include <braze/inspect.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"

#define MOST_RUNS 1000

/* So many jobs and kernels fit. Their memory is set aside first, since an observer may not raise.
 */
#define MOST_EVENTS 200000

struct event {
	const char *name;
	struct braze_event seen; /* A load or a run has only its times. */
};

struct trace {
	struct bz_arena *arena;
	struct bz_draft *draft;
	struct braze_model *model;
	struct event *events;
	size_t count, runs;
	size_t job_begins; /* This is the first event of the job at hand. */
};

/* A GPU's clock has an origin of its own, so its kernels are moved to the start of their job. */
static void align_kernels(struct trace *trace, const struct braze_event *job)
{
	int64_t shift = job->start_ns - trace->events[trace->job_begins].seen.start_ns;

	for (size_t i = trace->job_begins; i < trace->count; i++) {
		trace->events[i].seen.start_ns += shift;
		trace->events[i].seen.end_ns += shift;
	}
}

static void note(const struct braze_event *event, void *context)
{
	struct trace *trace = context;

	if (!event->kernel && event->placement->on_gpu)
		align_kernels(trace, event);
	if (trace->count < MOST_EVENTS)
		trace->events[trace->count++] =
			(struct event){ event->kernel ? event->kernel->name : "job", *event };
	if (!event->kernel)
		trace->job_begins = trace->count;
}

struct trace *trace_begin(struct cli *cli, struct braze_model *model, int64_t start_ns)
{
	struct event load = { "load", { start_ns, .end_ns = bz_nanoseconds() } };
	struct bz_arena *arena = &cli->arena;
	struct trace *trace;

	if (!cli->trace)
		return NULL;
	trace = bz_new(arena, struct trace);
	*trace = (struct trace){
		.arena = arena,
		.draft = bz_draft_new(arena, AT_FDCWD, cli->trace, 0666),
		.model = model,
		.events = bz_new_array(arena, struct event, MOST_EVENTS + MOST_RUNS),
		.count = 1,
		.job_begins = 1,
	};
	trace->events[0] = load;
	bz_raise_if(braze_model_observe(model, note, trace));
	return trace;
}

void trace_run(struct trace *trace, int64_t start_ns)
{
	if (!trace || trace->runs == MOST_RUNS)
		return;
	trace->events[trace->count++] =
		(struct event){ "run", { start_ns, .end_ns = bz_nanoseconds() } };
	trace->job_begins = trace->count;
	if (++trace->runs == MOST_RUNS)
		bz_raise_if(braze_model_observe(trace->model, NULL, NULL));
}

static void describe_job(struct bz_json *json, const struct trace *trace,
			 const struct braze_event *job)
{
	bz_json_open(json, "args", '{');
	bz_json_integer(json, "stage", (int64_t)job->stage);
	bz_json_string(json, "placement", job->placement->description);
	if (cli_runs_through_node(trace->model)) {
		bz_json_real(json, "wait_us", (double)job->wait_ns / 1e3);
		bz_json_real(json, "engine_us", (double)job->engine_ns / 1e3);
	}
	bz_json_close(json, '}');
}

static void describe_kernel(struct bz_json *json, const struct braze_kernel *kernel)
{
	bz_json_open(json, "args", '{');
	bz_json_open(json, "nodes", '[');
	for (size_t i = 0; i < kernel->node_count; i++)
		bz_json_string(json, NULL, kernel->nodes[i]);
	bz_json_close(json, ']');
	bz_json_close(json, '}');
}

static void describe(struct bz_json *json, const struct trace *trace, const struct event *event)
{
	const struct braze_event *seen = &event->seen;

	bz_json_open(json, NULL, '{');
	bz_json_string(json, "ph", "X");
	bz_json_integer(json, "pid", 1);
	bz_json_integer(json, "tid", 1);
	bz_json_real(json, "ts", (double)(seen->start_ns - trace->events->seen.start_ns) / 1e3);
	bz_json_real(json, "dur", (double)(seen->end_ns - seen->start_ns) / 1e3);
	bz_json_string(json, "name", event->name);
	if (seen->kernel)
		describe_kernel(json, seen->kernel);
	else if (seen->placement)
		describe_job(json, trace, seen);
	bz_json_close(json, '}');
}

static void flush(const struct trace *trace, struct bz_text *text)
{
	bz_draft_write(trace->draft, text->data, text->length);
	text->length = 0;
}

void trace_finish(struct trace *trace)
{
	struct bz_json json = { 0 };

	if (!trace)
		return;
	bz_raise_if(braze_model_observe(trace->model, NULL, NULL));
	json.text.arena = trace->arena;
	bz_json_open(&json, NULL, '{');
	bz_json_string(&json, "displayTimeUnit", "ns");
	bz_json_open(&json, "traceEvents", '[');
	for (size_t i = 0; i < trace->count; i++) {
		describe(&json, trace, &trace->events[i]);
		if (json.text.length > BUFSIZ)
			flush(trace, &json.text);
	}
	bz_json_close(&json, ']');
	bz_json_close(&json, '}');
	bz_text_append(&json.text, "\n", 1);
	flush(trace, &json.text);
	bz_draft_close(trace->draft, false);
	bz_draft_publish(trace->draft);
}
