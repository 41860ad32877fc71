/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM braze

#if !defined(BRAZE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define BRAZE_TRACE_H

#include <linux/tracepoint.h>

#include "braze_engine.h"
#include "braze_queue.h"
#include "braze_worker.h"

/* clang-format off */
DECLARE_EVENT_CLASS(braze_job,
		    TP_PROTO(const struct braze_job *job),
		    TP_ARGS(job),
		    TP_STRUCT__entry(__field(u64, client)
				     __field(u64, id)
				     __field(u64, point)
				     __field(u32, queue)
				     __field(u32, engine_class)
				     __field(u32, engine)
				     __field(u32, command)
				     __field(u32, status)
				     __field(u32, fallback)),
		    TP_fast_assign(__entry->client = job->queue->client->id;
				   __entry->id = job->id;
				   __entry->point = job->point;
				   __entry->queue = job->queue->id;
				   __entry->engine_class = job->result.engine_class;
				   __entry->engine = job->result.engine;
				   __entry->command = job->first_command;
				   __entry->status = job->result.status;
				   __entry->fallback = job->result.fallback;),
		    TP_printk("client=%llu queue=%u point=%llu job=%llu class=%u engine=%u command=%u status=%u fallback=%u",
			      __entry->client, __entry->queue, __entry->point, __entry->id,
			      __entry->engine_class, __entry->engine, __entry->command,
			      __entry->status, __entry->fallback));

DEFINE_EVENT(braze_job, braze_job_submit, TP_PROTO(const struct braze_job *job), TP_ARGS(job));
DEFINE_EVENT(braze_job, braze_job_dispatch, TP_PROTO(const struct braze_job *job), TP_ARGS(job));
DEFINE_EVENT(braze_job, braze_job_fallback, TP_PROTO(const struct braze_job *job), TP_ARGS(job));
DEFINE_EVENT(braze_job, braze_job_finish, TP_PROTO(const struct braze_job *job), TP_ARGS(job));

TRACE_DEFINE_ENUM(BRAZE_END_CLOSED);
TRACE_DEFINE_ENUM(BRAZE_END_OVERDUE);
TRACE_DEFINE_ENUM(BRAZE_END_OFFLINE);
TRACE_DEFINE_ENUM(BRAZE_END_EVICTED);
TRACE_DEFINE_ENUM(BRAZE_END_RETIRED);

TRACE_EVENT(braze_worker_end,
	    TP_PROTO(const struct braze_worker *worker),
	    TP_ARGS(worker),
	    TP_STRUCT__entry(__field(u64, client)
			     __field(int, engine)
			     __field(pid_t, pid)
			     __field(u32, end)),
	    TP_fast_assign(__entry->client = worker->client->id;
			   __entry->engine = worker->engine ? worker->engine->index : -1;
			   __entry->pid = pid_nr(worker->process);
			   __entry->end = worker->end;),
	    TP_printk("client=%llu engine=%d pid=%d why=%s",
		      __entry->client, __entry->engine, __entry->pid,
		      __print_symbolic(__entry->end,
				       { BRAZE_END_CLOSED, "closed" },
				       { BRAZE_END_OVERDUE, "overdue" },
				       { BRAZE_END_OFFLINE, "offline" },
				       { BRAZE_END_EVICTED, "evicted" },
				       { BRAZE_END_RETIRED, "retired" })));
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH kernel
#define TRACE_INCLUDE_FILE braze_trace
#include <trace/define_trace.h>
