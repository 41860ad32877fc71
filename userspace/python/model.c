// SPDX-License-Identifier: MIT
/* The base of braze.Model. The GIL is released around every call that does real work. */
#include "python/native.h"

#include <braze/cuda.h>
#include <braze/state.h>
#include <stdlib.h>
#include <string.h>

/* Up to this many inputs and outputs, a run's tables are on the stack. */
#define FEW 8

struct model {
	PyObject base;
	struct braze_model *model;
};

struct run {
	struct braze_tensor *inputs, *outputs;
	struct loan *loans;
	size_t input_capacity, output_count;
	bool on_stream; /* the outputs stay on the GPU */
	void *stream;
	struct braze_state *state; /* or NULL */
};

static struct braze_model *model_of(PyObject *self)
{
	return ((struct model *)self)->model;
}

static PyObject *decode(const char *text)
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
	int fallback, tf32, programs;
	bool loaded;

	if (!PyArg_ParseTuple(arguments, "yy*sLzsppzp", &path, &contents, &options.device,
			      &options.threads, &options.fusion, &options.priority, &fallback,
			      &tf32, &options.state, &programs))
		return NULL;
	options.flags = (fallback ? 0 : BRAZE_NO_FALLBACK) | (tf32 ? BRAZE_ALLOW_TF32 : 0) |
			(programs ? 0 : BRAZE_NO_PROGRAMS);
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

/* With an exception set, it only frees them. */
static PyObject *adopt_outputs(const struct run *run, int gpu)
{
	PyObject *list = PyErr_Occurred() ? NULL : PyList_New((Py_ssize_t)run->output_count);

	for (size_t i = 0; i < run->output_count; i++) {
		PyObject *array;

		if (list) {
			array = run->on_stream ?
					adopt_gpu_output(&run->outputs[i], gpu, run->stream) :
					adopt_output(&run->outputs[i]);
			if (!array || PyList_SetItem(list, (Py_ssize_t)i, array))
				Py_CLEAR(list);
		} else if (run->on_stream) {
			braze_cuda_free(gpu, run->stream, run->outputs[i].data);
		} else {
			braze_output_free(run->outputs[i].data);
		}
	}
	return list;
}

/* Only the rare input that was copied, or is read-only, needs looking up. */
static bool is_fit_to_write(struct braze_model *model, const struct braze_tensor *tensor,
			    const struct loan *loan)
{
	const struct braze_port *port;

	if (!loan->copied && !loan->view.readonly)
		return true;
	for (size_t i = 0; (port = braze_model_input(model, i)); i++) {
		if (port->written && !strcmp(port->name, tensor->name)) {
			PyErr_Format(
				PyExc_ValueError,
				"%U: the model writes to it, so it must be a dense, writable array",
				loan->name);
			return false;
		}
	}
	return true;
}

static PyObject *perform(struct braze_model *model, PyObject *feeds, struct run *run)
{
	bool borrowed = true, produced = false;
	Py_ssize_t position = 0;
	PyObject *name, *value;
	size_t count = 0;

	for (; borrowed && count < run->input_capacity &&
	       PyDict_Next(feeds, &position, &name, &value);
	     count++) {
		borrowed = borrow_input(name, value, run->stream, &run->inputs[count],
					&run->loans[count]) &&
			   is_fit_to_write(model, &run->inputs[count], &run->loans[count]);
		run->on_stream |= borrowed && run->inputs[count].flags & BRAZE_TENSOR_ON_GPU;
	}
	if (borrowed) {
		struct braze_error *error;
		struct call call;

		begin_call(&call);
		run->on_stream &= !run->state;
		if (run->state)
			error = braze_state_run(run->state, run->inputs, count, run->outputs,
						run->output_count);
		else if (run->on_stream)
			error = braze_model_run_on_stream(model, run->stream, run->inputs, count,
							  run->outputs, run->output_count);
		else
			error = braze_model_run(model, run->inputs, count, run->outputs,
						run->output_count);
		produced = !error;
		end_call(&call, error);
	}
	for (size_t i = 0; i < count; i++)
		end_loan(&run->loans[i]);
	return produced ? adopt_outputs(run, braze_model_gpu(model)) : NULL;
}

/* @run says only how it is to go. */
static PyObject *run_dict(struct braze_model *model, PyObject *feeds, struct run run)
{
	struct braze_tensor inputs[FEW], outputs[FEW];
	struct loan loans[FEW];
	PyObject *result;

	run.inputs = inputs;
	run.outputs = outputs;
	run.loans = loans;
	run.input_capacity = PyDict_Size(feeds);
	run.output_count =
		run.state ? braze_state_output_count(run.state) : braze_model_output_count(model);
	if (run.input_capacity <= FEW && run.output_count <= FEW)
		return perform(model, feeds, &run);

	run.inputs = PyMem_Calloc(run.input_capacity, sizeof(*run.inputs));
	run.outputs = PyMem_Calloc(run.output_count, sizeof(*run.outputs));
	run.loans = PyMem_Calloc(run.input_capacity, sizeof(*run.loans));
	result = run.inputs && run.outputs && run.loans ? perform(model, feeds, &run) :
							  PyErr_NoMemory();
	PyMem_Free(run.inputs);
	PyMem_Free(run.outputs);
	PyMem_Free(run.loans);
	return result;
}

static PyObject *run_mapping(PyObject *self, PyObject *feeds, struct run run)
{
	PyObject *dict, *result;

	if (PyDict_Check(feeds))
		return run_dict(model_of(self), feeds, run);
	dict = PyObject_CallMethod(support_module, "as_dict", "(O)", feeds);
	result = dict ? run_dict(model_of(self), dict, run) : NULL;
	Py_XDECREF(dict);
	return result;
}

static PyObject *model_run(PyObject *self, PyObject *feeds)
{
	return run_mapping(self, feeds, (struct run){ 0 });
}

static PyObject *model_run_on_stream(PyObject *self, PyObject *arguments)
{
	PyObject *feeds, *number = Py_None;
	void *stream;

	if (!PyArg_ParseTuple(arguments, "O|O", &feeds, &number) || !parse_stream(number, &stream))
		return NULL;
	return run_mapping(self, feeds, (struct run){ .on_stream = true, .stream = stream });
}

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
static PyObject *model_new_state(PyObject *self, PyObject *original)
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

static PyObject *model_run_state(PyObject *self, PyObject *arguments)
{
	PyObject *capsule, *feeds;
	struct run run = { 0 };

	if (PyArg_ParseTuple(arguments, "OO", &capsule, &feeds))
		run.state = PyCapsule_GetPointer(capsule, STATE_CAPSULE);
	return run.state ? run_mapping(self, feeds, run) : NULL;
}

static PyObject *model_state_length(PyObject *Py_UNUSED(self), PyObject *capsule)
{
	const struct braze_state *state = PyCapsule_GetPointer(capsule, STATE_CAPSULE);

	return state ? PyLong_FromLongLong(braze_state_length(state)) : NULL;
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
	return Py_BuildValue("NsNNN", decode(port->name), braze_dtype_name(port->dtype), shape,
			     PyBool_FromLong(port->optional), PyBool_FromLong(port->written));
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
	{ "run", model_run, METH_O,
	  "run($self, inputs, /)\n--\n\nRun once on a mapping from names to arrays, and return the outputs in order." },
	{ "run_on_stream", model_run_on_stream, METH_VARARGS,
	  "run_on_stream($self, inputs, stream=None, /)\n--\n\nRun in order with the other work on a CUDA stream, and leave the outputs on the GPU." },
	{ "specialize", model_specialize, METH_NOARGS,
	  "specialize($self, /)\n--\n\nCompile kernels for the sizes that runs have had most often." },
	{ "_new_state", model_new_state, METH_O, NULL },
	{ "_run_state", model_run_state, METH_VARARGS, NULL },
	{ "_state_length", model_state_length, METH_O, NULL },
	{ "_grad", model_grad, METH_VARARGS, NULL },
	{ "_ports", model_ports, METH_O, NULL },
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
