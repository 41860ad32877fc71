// SPDX-License-Identifier: MIT
/* An observer that adds up each kernel's time, and keeps a timeline for Chrome's trace format. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/pages.h"
#include "runtime/model/observe.h"
#include "runtime/model/report.h"

/* The timeline's pages are set aside first, since an observer may not raise. */
#define MOST_EVENTS 200000
#define MOST_SPANS 2000

struct event {
	const char *name;
	struct braze_event seen; /* A caller's span has only its times. */
};

struct braze_profile {
	struct bz_arena arena;
	struct braze_model *model;
	bool is_observing;
	struct braze_kernel_time *kernels;
	size_t kernel_count;
	struct event *events;
	size_t count;
	size_t job_begins; /* This is the first event of the job at hand. */
};

struct writer {
	const struct braze_profile *profile;
	const char *path;
	struct bz_arena arena;
	struct bz_json json;
	int64_t origin_ns;
};

/* A GPU's clock has an origin of its own, so its kernels are moved to the start of their job. */
static void align_kernels(struct braze_profile *profile, const struct braze_event *job)
{
	int64_t shift = job->start_ns - profile->events[profile->job_begins].seen.start_ns;

	for (size_t i = profile->job_begins; i < profile->count; i++) {
		profile->events[i].seen.start_ns += shift;
		profile->events[i].seen.end_ns += shift;
	}
}

static void note(const struct braze_event *event, void *context)
{
	struct braze_profile *profile = context;

	if (event->kernel) {
		profile->kernels[event->position].launches++;
		profile->kernels[event->position].total_ns += event->end_ns - event->start_ns;
	} else if (event->placement->on_gpu && profile->job_begins < profile->count) {
		align_kernels(profile, event);
	}
	if (profile->count < MOST_EVENTS)
		profile->events[profile->count++] =
			(struct event){ event->kernel ? event->kernel->name : "job", *event };
	if (!event->kernel)
		profile->job_begins = profile->count;
}

static void begin(void *context)
{
	struct braze_profile *profile = context;

	/* A model whose runs all take variants has no report, and its profile has only spans. */
	if (profile->model->own.executable) {
		const struct braze_report *report = bz_model_report(profile->model);

		profile->kernel_count = report->kernel_count;
		profile->kernels = bz_new_array(&profile->arena, struct braze_kernel_time,
						report->kernel_count);
		for (size_t i = 0; i < report->kernel_count; i++)
			profile->kernels[i].kernel = report->kernels[i];
	}
	profile->events =
		bz_alloc_pages(&profile->arena, (MOST_EVENTS + MOST_SPANS) * sizeof(struct event));
	bz_raise_if(bz_model_observe(profile->model, note, profile));
	profile->is_observing = true;
}

struct braze_error *braze_profile_begin(struct braze_model *model, struct braze_profile **profile)
{
	struct braze_error *error;

	*profile = calloc(1, sizeof(**profile));
	if (!*profile)
		return bz_error_no_memory();
	(*profile)->model = model;
	error = bz_try(begin, *profile);
	if (error) {
		braze_profile_free(*profile);
		*profile = NULL;
	}
	return error;
}

struct braze_error *braze_profile_end(struct braze_profile *profile)
{
	struct braze_error *error =
		profile->is_observing ? bz_model_observe(profile->model, NULL, NULL) : NULL;

	profile->is_observing = error != NULL;
	return error;
}

void braze_profile_free(struct braze_profile *profile)
{
	if (!profile)
		return;
	braze_error_free(braze_profile_end(profile));
	if (profile->is_observing)
		return;
	bz_arena_release(&profile->arena);
	free(profile);
}

void braze_profile_add_span(struct braze_profile *profile, const char *name, int64_t start_ns,
			    int64_t end_ns)
{
	if (profile->count == MOST_EVENTS + MOST_SPANS)
		return;
	profile->events[profile->count++] = (struct event){ name, { start_ns, .end_ns = end_ns } };
	profile->job_begins = profile->count;
}

const struct braze_kernel_time *braze_profile_kernel(const struct braze_profile *profile,
						     size_t position)
{
	return position < profile->kernel_count ? &profile->kernels[position] : NULL;
}

static void describe_job(struct writer *w, const struct braze_event *job)
{
	struct bz_json *json = &w->json;

	bz_json_open(json, "args", '{');
	bz_json_integer(json, "stage", (int64_t)job->stage);
	bz_json_string(json, "placement", job->placement->description);
	if (w->profile->model->site.device->id.node) {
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

static void describe(struct writer *w, const struct event *event)
{
	const struct braze_event *seen = &event->seen;
	struct bz_json *json = &w->json;

	bz_json_open(json, NULL, '{');
	bz_json_string(json, "ph", "X");
	bz_json_integer(json, "pid", 1);
	bz_json_integer(json, "tid", 1);
	bz_json_real(json, "ts", (double)(seen->start_ns - w->origin_ns) / 1e3);
	bz_json_real(json, "dur", (double)(seen->end_ns - seen->start_ns) / 1e3);
	bz_json_string(json, "name", event->name);
	if (seen->kernel)
		describe_kernel(json, seen->kernel);
	else if (seen->placement)
		describe_job(w, seen);
	bz_json_close(json, '}');
}

static void flush(struct bz_draft *draft, struct bz_text *text)
{
	bz_draft_write(draft, text->data, text->length);
	text->length = 0;
}

static void write_trace(void *context)
{
	struct writer *w = context;
	const struct braze_profile *profile = w->profile;
	struct bz_draft *draft = bz_draft_new(&w->arena, AT_FDCWD, w->path, 0666);

	w->json.text.arena = &w->arena;
	for (size_t i = 0; i < profile->count; i++)
		w->origin_ns = BZ_MIN(w->origin_ns, profile->events[i].seen.start_ns);
	bz_json_open(&w->json, NULL, '{');
	bz_json_string(&w->json, "displayTimeUnit", "ns");
	bz_json_open(&w->json, "traceEvents", '[');
	for (size_t i = 0; i < profile->count; i++) {
		describe(w, &profile->events[i]);
		if (w->json.text.length > BUFSIZ)
			flush(draft, &w->json.text);
	}
	bz_json_close(&w->json, ']');
	bz_json_close(&w->json, '}');
	bz_text_append(&w->json.text, "\n", 1);
	flush(draft, &w->json.text);
	bz_draft_close(draft, false);
	bz_draft_publish(draft);
}

struct braze_error *braze_profile_write_trace(const struct braze_profile *profile, const char *path)
{
	struct writer writer = { profile, path, .origin_ns = INT64_MAX };
	struct braze_error *error = bz_try(write_trace, &writer);

	bz_arena_release(&writer.arena);
	return error;
}
