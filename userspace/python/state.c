// SPDX-License-Identifier: MIT
/* The methods behind braze.State, which holds its state in a capsule. */
#include "python/native.h"

#define STATE_CAPSULE "braze.State"

static void free_state(PyObject *capsule)
{
	braze_state_free(PyCapsule_GetPointer(capsule, STATE_CAPSULE));
}

static PyObject *adopt_state(struct braze_state *state, bool made)
{
	PyObject *capsule = made ? PyCapsule_New(state, STATE_CAPSULE, free_state) : NULL;

	if (!capsule)
		braze_state_free(state);
	return capsule;
}

/* It forks the state in @original, unless that is None. */
PyObject *model_new_state(PyObject *self, PyObject *original)
{
	struct braze_state *from = NULL, *state;
	struct braze_error *error;
	struct call call;

	if (original != Py_None) {
		from = PyCapsule_GetPointer(original, STATE_CAPSULE);
		if (!from)
			return NULL;
	}
	begin_call(&call);
	error = from ? braze_state_fork(from, &state) : braze_state_new(model_of(self), &state);
	return adopt_state(state, end_call(&call, error));
}

PyObject *model_run_state(PyObject *self, PyObject *arguments)
{
	PyObject *capsule, *feeds;
	struct braze_state *state = NULL;

	if (PyArg_ParseTuple(arguments, "OO", &capsule, &feeds))
		state = PyCapsule_GetPointer(capsule, STATE_CAPSULE);
	return state ? run_state(self, state, feeds) : NULL;
}

PyObject *model_state_length(PyObject *Py_UNUSED(self), PyObject *capsule)
{
	const struct braze_state *state = PyCapsule_GetPointer(capsule, STATE_CAPSULE);

	return state ? PyLong_FromLongLong(braze_state_length(state)) : NULL;
}
