// SPDX-License-Identifier: MIT
/* The methods behind braze.State, which holds its state in a capsule. */
#include "python/native.h"

#define STATE_CAPSULE "braze.State"

static void free_state(PyObject *capsule)
{
	braze_state_free(PyCapsule_GetPointer(capsule, STATE_CAPSULE));
}

/* This serves the format "O&". */
static int convert_state(PyObject *capsule, void *address)
{
	struct braze_state **state = address;

	*state = PyCapsule_GetPointer(capsule, STATE_CAPSULE);
	return *state != NULL;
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
	struct braze_state *state;
	PyObject *feeds;

	if (!PyArg_ParseTuple(arguments, "O&O", convert_state, &state, &feeds))
		return NULL;
	return run_state(self, state, feeds);
}

PyObject *model_state_length(PyObject *Py_UNUSED(self), PyObject *capsule)
{
	const struct braze_state *state = PyCapsule_GetPointer(capsule, STATE_CAPSULE);

	return state ? PyLong_FromLongLong(braze_state_length(state)) : NULL;
}

static PyObject *none_unless(struct call *call, struct braze_error *error)
{
	return end_call(call, error) ? Py_NewRef(Py_None) : NULL;
}

PyObject *model_reset_state(PyObject *Py_UNUSED(self), PyObject *capsule)
{
	struct braze_state *state = PyCapsule_GetPointer(capsule, STATE_CAPSULE);

	if (!state)
		return NULL;
	braze_state_reset(state);
	return Py_NewRef(Py_None);
}

PyObject *model_rewind_state(PyObject *Py_UNUSED(self), PyObject *arguments)
{
	struct braze_state *state;
	struct call call;
	long long length;

	if (!PyArg_ParseTuple(arguments, "O&L", convert_state, &state, &length))
		return NULL;
	begin_call(&call);
	return none_unless(&call, braze_state_rewind(state, length));
}

/* The rows are the bytes of an array of int64s. */
PyObject *model_select_rows(PyObject *Py_UNUSED(self), PyObject *arguments)
{
	struct braze_state *state;
	struct call call;
	PyObject *result;
	Py_buffer rows;

	if (!PyArg_ParseTuple(arguments, "O&y*", convert_state, &state, &rows))
		return NULL;
	begin_call(&call);
	result = none_unless(
		&call, braze_state_select(state, rows.buf, (size_t)rows.len / sizeof(int64_t)));
	PyBuffer_Release(&rows);
	return result;
}

PyObject *model_get_kept(PyObject *Py_UNUSED(self), PyObject *arguments)
{
	struct braze_tensor tensor = { 0 };
	struct braze_state *state;
	struct call call;
	const char *text;
	PyObject *name;

	if (!PyArg_ParseTuple(arguments, "O&O", convert_state, &state, &name))
		return NULL;
	text = name_text(name);
	if (!text)
		return NULL;
	begin_call(&call);
	if (end_call(&call, braze_state_get(state, text, &tensor)))
		return adopt_output(&tensor);
	braze_output_free(tensor.data);
	return NULL;
}

PyObject *model_set_kept(PyObject *Py_UNUSED(self), PyObject *arguments)
{
	PyObject *name, *value, *result = NULL;
	struct braze_tensor tensor = { 0 };
	struct braze_state *state;
	struct loan loan = { 0 };
	struct call call;

	if (PyArg_ParseTuple(arguments, "O&OO", convert_state, &state, &name, &value) &&
	    borrow_input(name, value, NULL, &tensor, &loan)) {
		begin_call(&call);
		result = none_unless(&call, braze_state_set(state, &tensor));
	}
	end_loan(&loan);
	return result;
}
