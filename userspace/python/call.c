// SPDX-License-Identifier: MIT
/* Calls into braze without the GIL, under a watch that heeds Ctrl-C and braze.watch(). */
#include "python/native.h"

#include <time.h>
#include <unistd.h>

/* Taking the GIL can cost 5 ms, so it is done rarely. */
#define CHECK_INTERVAL_NS 50000000

/* From braze.watch(), or zero. */
static _Thread_local long long deadline_ns;
static _Thread_local PyObject *cancel;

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
		PyEval_RestoreThread(call->thread);
		call->stopped = should_stop(call->event);
		call->thread = PyEval_SaveThread();
	}
	return call->stopped;
}

void begin_call(struct call *call)
{
	*call = (struct call){ { deadline_ns, is_cancelled, call, { 0 } },
			       .event = Py_XNewRef(cancel) };
	call->outer = braze_use_watch(&call->watch);
	call->thread = PyEval_SaveThread();
}

bool end_call(struct call *call, struct braze_error *error)
{
	PyEval_RestoreThread(call->thread);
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
