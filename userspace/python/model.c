// SPDX-License-Identifier: MIT
/* The base of braze.Model. The GIL is released around every call that does real work. */
#include "python/native.h"

#include <stdlib.h>
#include <string.h>

PyObject *decode(const char *text)
{
	return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

/* Takes over @model even if it was not @loaded well. */
static PyObject *adopt_model(PyTypeObject *type, struct braze_model *model, bool loaded)
{
	PyObject *self = loaded ? PyType_GenericAlloc(type, 0) : NULL;

	if (self)
		((struct model *)self)->model = model;
	else
		braze_model_free(model);
	return self;
}

static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_model *model;
	struct braze_error *error;
	struct call call;
	Py_buffer contents;
	const char *path;
	int fallback, tf32, bf16, programs, isolated;
	bool loaded;

	if (!PyArg_ParseTuple(arguments, "yy*sLzspppzpp", &path, &contents, &options.device,
			      &options.threads, &options.fusion, &options.priority, &fallback,
			      &tf32, &bf16, &options.state, &programs, &isolated))
		return NULL;
	options.flags = (fallback ? 0 : BRAZE_NO_FALLBACK) | (tf32 ? BRAZE_ALLOW_TF32 : 0) |
			(bf16 ? BRAZE_ALLOW_BF16 : 0) | (programs ? 0 : BRAZE_NO_PROGRAMS) |
			(isolated ? BRAZE_ISOLATED : 0);
	begin_call(&call);
	error = *path ? braze_model_load(path, &options, &model) :
			braze_model_load_memory(contents.buf, contents.len, &options, &model);
	loaded = end_call(&call, error);
	PyBuffer_Release(&contents);
	return adopt_model(type, model, loaded);
}

static void model_dealloc(PyObject *self)
{
	PyTypeObject *type = Py_TYPE(self);
	freefunc free_object = (freefunc)PyType_GetSlot(type, Py_tp_free);

	braze_model_free(model_of(self));
	free_object(self);
	Py_DECREF((PyObject *)type);
}

static PyObject *describe_port(const struct braze_port *port)
{
	PyObject *shape = PyTuple_New(port->rank);

	for (int axis = 0; shape && axis < port->rank; axis++) {
		const struct braze_dim *dim = &port->dims[axis];
		PyObject *size = dim->name ? decode(dim->name) : PyLong_FromLongLong(dim->size);

		if (!size || PyTuple_SetItem(shape, axis, size))
			Py_CLEAR(shape);
	}
	if (!shape)
		return NULL;
	return Py_BuildValue("NsNNNN", decode(port->name), braze_dtype_name(port->dtype), shape,
			     PyBool_FromLong(port->optional), PyBool_FromLong(port->written),
			     PyBool_FromLong(port->kept));
}

static PyObject *model_ports(PyObject *self, PyObject *wants_inputs)
{
	const struct braze_port *(*port_at)(const struct braze_model *, size_t) =
		wants_inputs == Py_True ? braze_model_input : braze_model_output;
	PyObject *list = PyList_New(0);

	for (size_t i = 0; list && port_at(model_of(self), i); i++) {
		PyObject *port = describe_port(port_at(model_of(self), i));

		if (!port || PyList_Append(list, port))
			Py_CLEAR(list);
		Py_XDECREF(port);
	}
	return list;
}

static PyObject *model_metadata(PyObject *self, PyObject *Py_UNUSED(arguments))
{
	const struct braze_metadata *entry;
	PyObject *list = PyList_New(0);

	for (size_t i = 0; list && (entry = braze_model_metadata(model_of(self), i)); i++) {
		PyObject *item = Py_BuildValue(
			"NNN", decode(entry->key),
			PyUnicode_DecodeUTF8(entry->value, (Py_ssize_t)entry->size, "replace"),
			PyBool_FromLong(entry->custom));

		if (!item || PyList_Append(list, item))
			Py_CLEAR(list);
		Py_XDECREF(item);
	}
	return list;
}

static PyObject *model_device(PyObject *self, PyObject *Py_UNUSED(arguments))
{
	return decode(braze_model_device(model_of(self)));
}

static PyObject *model_placement(PyObject *self, PyObject *Py_UNUSED(arguments))
{
	const struct braze_placement *placement = braze_model_placement(model_of(self));

	if (!placement)
		return Py_NewRef(Py_None);
	return Py_BuildValue("Nzs", PyBool_FromLong(placement->on_gpu), placement->reason,
			     placement->description);
}

static PyObject *model_explain(PyObject *self, PyObject *arguments)
{
	struct braze_error *error;
	struct call call;
	PyObject *result;
	const char *what;
	char *text;

	if (!PyArg_ParseTuple(arguments, "s", &what))
		return NULL;
	begin_call(&call);
	error = braze_model_explain(model_of(self), what, &text);
	result = end_call(&call, error) ? decode(text) : NULL;
	free(text);
	return result;
}

/* For PyMem_Free(). The strings belong to the tuple @names. */
static const char **strings_of(PyObject *names)
{
	const char **strings = PyMem_Calloc(PyTuple_Size(names), sizeof(*strings));

	if (!strings)
		PyErr_NoMemory();
	for (Py_ssize_t i = 0; strings && i < PyTuple_Size(names); i++) {
		if (!PyArg_Parse(PyTuple_GetItem(names, i), "s", &strings[i])) {
			PyMem_Free(strings);
			return NULL;
		}
	}
	return strings;
}

static PyObject *model_save(PyObject *self, PyObject *arguments)
{
	const char *path, **targets;
	struct braze_error *error;
	struct call call;
	Py_ssize_t count;
	PyObject *names;
	bool saved;

	if (!PyArg_ParseTuple(arguments, "yO!", &path, &PyTuple_Type, &names))
		return NULL;
	count = PyTuple_Size(names);
	targets = strings_of(names);
	if (!targets)
		return NULL;
	begin_call(&call);
	error = braze_model_save(model_of(self), path, targets, count);
	saved = end_call(&call, error);
	PyMem_Free(targets);
	return saved ? Py_NewRef(Py_None) : NULL;
}

static PyObject *model_grad(PyObject *self, PyObject *arguments)
{
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_model *gradient;
	struct braze_error *error;
	struct call call;
	Py_ssize_t count;
	const char **wrt;
	PyObject *names;
	bool loaded;

	if (!PyArg_ParseTuple(arguments, "O!sLz", &PyTuple_Type, &names, &options.device,
			      &options.threads, &options.fusion))
		return NULL;
	count = PyTuple_Size(names);
	wrt = strings_of(names);
	if (!wrt)
		return NULL;
	begin_call(&call);
	error = braze_model_grad(model_of(self), wrt, count, &options, &gradient);
	loaded = end_call(&call, error);
	PyMem_Free(wrt);
	return adopt_model(Py_TYPE(self), gradient, loaded);
}

static PyObject *model_specialize(PyObject *self, PyObject *Py_UNUSED(arguments))
{
	struct call call;

	begin_call(&call);
	return end_call(&call, braze_model_specialize(model_of(self))) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef model_methods[] = {
	{ "run", (PyCFunction)(void (*)(void))model_run, METH_VARARGS | METH_KEYWORDS,
	  "run($self, inputs, /, outputs=None, *, out=None, workspace=None)\n--\n\nRun once on a mapping from names to arrays, and return the outputs in order.\n\n`outputs` names those to compute, and `out` maps names to the arrays to write them to." },
	{ "run_on_stream", (PyCFunction)(void (*)(void))model_run_on_stream,
	  METH_VARARGS | METH_KEYWORDS,
	  "run_on_stream($self, inputs, /, stream=None, outputs=None, *, out=None, workspace=None)\n--\n\nRun in order with the other work on a CUDA stream, and leave the outputs on the GPU." },
	{ "_plan", model_plan, METH_VARARGS, NULL },
	{ "specialize", model_specialize, METH_NOARGS,
	  "specialize($self, /)\n--\n\nCompile kernels for the sizes that runs have had most often." },
	{ "_new_state", model_new_state, METH_O, NULL },
	{ "_run_state", model_run_state, METH_VARARGS, NULL },
	{ "_state_length", model_state_length, METH_O, NULL },
	{ "_reset_state", model_reset_state, METH_O, NULL },
	{ "_rewind_state", model_rewind_state, METH_VARARGS, NULL },
	{ "_select_rows", model_select_rows, METH_VARARGS, NULL },
	{ "_get_kept", model_get_kept, METH_VARARGS, NULL },
	{ "_set_kept", model_set_kept, METH_VARARGS, NULL },
	{ "_begin_profile", model_begin_profile, METH_NOARGS, NULL },
	{ "_end_profile", model_end_profile, METH_O, NULL },
	{ "_write_trace", model_write_trace, METH_VARARGS, NULL },
	{ "_grad", model_grad, METH_VARARGS, NULL },
	{ "_ports", model_ports, METH_O, NULL },
	{ "_metadata", model_metadata, METH_NOARGS, NULL },
	{ "_device", model_device, METH_NOARGS, NULL },
	{ "_placement", model_placement, METH_NOARGS, NULL },
	{ "_explain", model_explain, METH_VARARGS, NULL },
	{ "_save", model_save, METH_VARARGS, NULL },
	{ 0 },
};

static PyType_Slot model_slots[] = {
	{ Py_tp_new, model_new },
	{ Py_tp_dealloc, model_dealloc },
	{ Py_tp_methods, model_methods },
	{ 0 },
};

PyType_Spec model_spec = {
	.name = "braze._native.Model",
	.basicsize = sizeof(struct model),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.slots = model_slots,
};
