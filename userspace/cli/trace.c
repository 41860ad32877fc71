// SPDX-License-Identifier: MIT
#include "cli/trace.h"

#include "base/clock.h"
#include "cli/profile.h"

#define MOST_RUNS 1000

struct trace {
	struct braze_profile *profile;
	const char *path;
	size_t runs;
};

struct trace *trace_begin(struct cli *cli, struct braze_model *model, int64_t start_ns)
{
	int64_t end_ns = bz_nanoseconds();
	struct trace *trace;

	if (!cli->trace)
		return NULL;
	trace = bz_new(&cli->arena, struct trace);
	*trace = (struct trace){ profile_begin(&cli->arena, model), .path = cli->trace };
	braze_profile_add_span(trace->profile, "load", start_ns, end_ns);
	return trace;
}

void trace_run(struct trace *trace, int64_t start_ns)
{
	if (!trace || trace->runs == MOST_RUNS)
		return;
	braze_profile_add_span(trace->profile, "run", start_ns, bz_nanoseconds());
	if (++trace->runs == MOST_RUNS)
		bz_raise_if(braze_profile_end(trace->profile));
}

void trace_finish(struct trace *trace)
{
	if (trace)
		bz_raise_if(braze_profile_end(trace->profile) ?:
				    braze_profile_write_trace(trace->profile, trace->path));
}
