// SPDX-License-Identifier: MIT
/*
 * Calls into braze without the GIL, under a watch that heeds Ctrl-C and braze.watch(). What braze
 * logs meanwhile goes to Python's logging.
 */
#include "python/native.h"

#include <time.h>
#include <unistd.h>

/* Taking the GIL can cost 5 ms, so it is done rarely. */
#define CHECK_INTERVAL_NS 50000000

/* From braze.watch(), or zero. */
static _Thread_local long long deadline_ns;
static _Thread_local PyObject *cancel;

/* This is NULL while the thread is in no call, as when other code in the process uses libbraze. */
static _Thread_local struct call *current;

PyObject *swap_limits(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	long long deadline;
	PyObject *event, *previous;

	if (!PyArg_ParseTuple(arguments, "LO", &deadline, &event))
		return NULL;
	previous = Py_BuildValue("LO", deadline_ns, cancel ?: Py_None);
	if (previous) {
		PyObject *replaced = cancel;

		deadline_ns = deadline;
		cancel = event == Py_None ? NULL : Py_NewRef(event);
		Py_XDECREF(replaced);
	}
	return previous;
}

static void leave_python(struct call *call)
{
	call->thread = PyEval_SaveThread();
	current = call;
}

static void enter_python(const struct call *call)
{
	current = NULL;
	PyEval_RestoreThread(call->thread);
}

/* Needs the GIL. An exception counts as a yes, and is left set. */
static bool should_stop(PyObject *event)
{
	PyObject *answer;
	bool stop;

	if (PyErr_CheckSignals())
		return true;
	if (!event)
		return false;
	answer = PyObject_CallMethod(event, "is_set", NULL);
	stop = !answer || PyObject_IsTrue(answer);
	Py_XDECREF(answer);
	return stop;
}

static bool is_cancelled(void *context)
{
	struct call *call = context;
	struct timespec time;
	int64_t now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
	now = time.tv_sec * 1000000000 + time.tv_nsec;
	if (!call->next_check && !call->event)
		call->next_check = now + CHECK_INTERVAL_NS;
	if (call->stopped || now < call->next_check)
		return call->stopped;
	call->next_check = now + CHECK_INTERVAL_NS;
	/* Only the main thread handles signals. */
	if (call->event || gettid() == getpid()) {
		enter_python(call);
		call->stopped = should_stop(call->event);
		leave_python(call);
	}
	return call->stopped;
}

/* An exception from a handler, such as KeyboardInterrupt, stops the call and is left set. */
static void log_entry(const struct braze_log_entry *entry, void *Py_UNUSED(context))
{
	struct call *call = current;
	PyObject *result;

	if (!call || call->stopped || entry->total)
		return;
	enter_python(call);
	result = PyObject_CallMethod(support_module, "log", "s", entry->message);
	call->stopped = !result;
	Py_XDECREF(result);
	leave_python(call);
}

void set_up_log(void)
{
	static const struct braze_log_hook hook = { log_entry, NULL };

	braze_use_log_hook(&hook);
}

void begin_call(struct call *call)
{
	*call = (struct call){ { deadline_ns, is_cancelled, call, { 0 } },
			       .event = Py_XNewRef(cancel) };
	call->outer = braze_use_watch(&call->watch);
	leave_python(call);
}

bool end_call(struct call *call, struct braze_error *error)
{
	enter_python(call);
	braze_use_watch(call->outer);
	Py_XDECREF(call->event);
	if (call->stopped && PyErr_Occurred()) {
		braze_error_free(error);
		return false;
	}
	if (error)
		raise_error(error);
	return !error;
}
