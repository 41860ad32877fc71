// SPDX-License-Identifier: MIT
/* Turns Python's arguments into a request, runs it without the GIL, and hands the results back. */
#include "python/native.h"

#include <braze/cuda.h>
#include <string.h>

/* Up to this many tensors, a run's tables are on the stack. */
#define FEW 16

struct run {
	struct braze_model *model;
	struct braze_state *state; /* It may be NULL. */
	bool plans;		   /* The outputs only get their shapes. */
	struct braze_request request;

	/* Each of these is NULL if it was not given. */
	PyObject *names, *out, *workspace;

	/* They have an entry for each input, then for each output, then for the workspace. */
	struct braze_tensor *tensors;
	struct loan *loans;
	PyObject **given; /* These are the values of `out`, by output. */
	size_t loan_count;
};

/* Only the rare input that was copied, or is read-only, needs looking up. */
static bool is_fit_to_write(struct braze_model *model, const struct braze_tensor *tensor,
			    const struct loan *loan)
{
	const struct braze_port *port;

	if (!loan->copied && !loan->view.readonly)
		return true;
	for (size_t i = 0; (port = braze_model_input(model, i)); i++)
		if (port->written && !strcmp(port->name, tensor->name))
			return expect_writable(loan);
	return true;
}

static void note_device(struct run *run, const struct braze_tensor *tensor)
{
	if (tensor->flags & BRAZE_TENSOR_ON_GPU && !run->state)
		run->request.flags |= BRAZE_ON_STREAM;
}

/* Python's own lists and numbers have no element type, so they take that of their port. */
static PyObject *with_element_type(struct braze_model *model, PyObject *name, PyObject *value)
{
	const struct braze_port *port;
	const char *text;

	if (!PyList_Check(value) && !PyTuple_Check(value) && !PyLong_Check(value) &&
	    !PyFloat_CheckExact(value))
		return Py_NewRef(value);
	text = name_text(name);
	for (size_t i = 0; text && (port = braze_model_input(model, i)); i++)
		if (!strcmp(port->name, text) && !port->written)
			return PyObject_CallMethod(support_module, "as_type", "OOs", name, value,
						   braze_dtype_name(port->dtype));
	return text ? Py_NewRef(value) : NULL;
}

static bool borrow_typed_input(struct run *run, PyObject *name, PyObject *value,
			       struct braze_tensor *tensor, struct loan *loan)
{
	/* Python code that runs meanwhile could drop the dict's reference. */
	PyObject *typed = with_element_type(run->model, Py_NewRef(name), value);
	bool borrowed;

	*loan = (struct loan){ 0 };
	borrowed = typed && borrow_input(name, typed, run->request.stream, tensor, loan);
	Py_XDECREF(typed);
	Py_DECREF(name);
	return borrowed;
}

static bool borrow_inputs(struct run *run, PyObject *feeds)
{
	struct braze_request *request = &run->request;
	Py_ssize_t position = 0;
	PyObject *name, *value;

	/* Python code that runs meanwhile may change the dict. */
	while (run->loan_count < request->input_count &&
	       PyDict_Next(feeds, &position, &name, &value)) {
		struct braze_tensor *tensor = &run->tensors[run->loan_count];
		struct loan *loan = &run->loans[run->loan_count++];

		if (!borrow_typed_input(run, name, value, tensor, loan) ||
		    !is_fit_to_write(run->model, tensor, loan))
			return false;
		note_device(run, tensor);
	}
	request->inputs = run->tensors;
	request->input_count = run->loan_count;
	return true;
}

static bool borrow_outputs(struct run *run)
{
	struct braze_request *request = &run->request;
	Py_ssize_t matches = 0;

	request->outputs = run->tensors + run->loan_count;
	for (size_t i = 0; i < request->output_count; i++) {
		PyObject *name = run->names ? PyTuple_GetItem(run->names, (Py_ssize_t)i) : NULL;
		struct braze_tensor *tensor = &request->outputs[i];
		struct loan *loan = &run->loans[run->loan_count++];

		*loan = (struct loan){ 0 };
		*tensor = (struct braze_tensor){ .name = name ? name_text(name) : NULL };
		run->given[i] =
			tensor->name && run->out ? PyDict_GetItemWithError(run->out, name) : NULL;
		if (name && PyErr_Occurred())
			return false;
		if (run->given[i] &&
		    !borrow_output(name, run->given[i], request->stream, tensor, loan))
			return false;
		matches += run->given[i] != NULL;
		note_device(run, tensor);
	}
	if (!run->out || matches >= PyDict_Size(run->out))
		return true;
	Py_XDECREF(PyObject_CallMethod(support_module, "refuse_stray", "OO", run->out, run->names));
	return false;
}

/* It is of no use unless it is in the memory that the run's kernels use. */
static bool borrow_workspace(struct run *run)
{
	struct braze_tensor *tensor = &run->tensors[run->loan_count];
	PyObject *name;
	bool borrowed;

	if (!run->workspace)
		return true;
	name = PyUnicode_FromString("the workspace");
	borrowed = name && borrow_output(name, run->workspace, run->request.stream, tensor,
					 &run->loans[run->loan_count++]);
	Py_XDECREF(name);
	if (!borrowed || tensor->rank > BRAZE_MAX_RANK ||
	    !(tensor->flags & BRAZE_TENSOR_ON_GPU) != !(run->request.flags & BRAZE_ON_STREAM))
		return borrowed;
	run->request.workspace = tensor->data;
	run->request.workspace_bytes = braze_dtype_size(tensor->dtype);
	for (int axis = 0; axis < tensor->rank; axis++)
		run->request.workspace_bytes *= tensor->shape[axis];
	return true;
}

static PyObject *result_of(const struct run *run, size_t index)
{
	const struct braze_tensor *output = &run->request.outputs[index];

	if (run->plans)
		return Py_BuildValue("NsN", decode(output->name), braze_dtype_name(output->dtype),
				     shape_of(output));
	if (run->given[index])
		return Py_NewRef(run->given[index]);
	if (output->flags & BRAZE_TENSOR_ON_GPU)
		return adopt_gpu_output(output, braze_model_gpu(run->model), run->request.stream);
	return adopt_output(output);
}

/* With an exception set, it only frees them. */
static PyObject *adopt_outputs(const struct run *run)
{
	PyObject *list =
		PyErr_Occurred() ? NULL : PyList_New((Py_ssize_t)run->request.output_count);

	for (size_t i = 0; i < run->request.output_count; i++) {
		const struct braze_tensor *output = &run->request.outputs[i];
		PyObject *result;

		if (list) {
			result = result_of(run, i);
			if (!result || PyList_SetItem(list, (Py_ssize_t)i, result))
				Py_CLEAR(list);
		} else if (run->given[i]) {
			continue;
		} else if (output->flags & BRAZE_TENSOR_ON_GPU) {
			braze_cuda_free(braze_model_gpu(run->model), run->request.stream,
					output->data);
		} else {
			braze_output_free(output->data);
		}
	}
	return list;
}

static struct braze_error *call_braze(struct run *run)
{
	struct braze_request *request = &run->request;

	if (run->state)
		return braze_state_run(run->state, request->inputs, request->input_count,
				       request->outputs, request->output_count);
	return run->plans ? braze_model_plan(run->model, request) :
			    braze_model_run_request(run->model, request);
}

static PyObject *perform(struct run *run, PyObject *feeds)
{
	PyObject *results = NULL;

	if (borrow_inputs(run, feeds) && borrow_outputs(run) && borrow_workspace(run)) {
		struct braze_error *error;
		struct call call;
		bool produced;

		begin_call(&call);
		error = call_braze(run);
		produced = !error;
		end_call(&call, error);
		if (produced)
			results = adopt_outputs(run);
	}
	for (size_t i = 0; i < run->loan_count; i++)
		end_loan(&run->loans[i]);
	return results;
}

static PyObject *run_dict(struct run *run, PyObject *feeds)
{
	struct braze_request *request = &run->request;
	struct braze_tensor tensors[FEW];
	struct loan loans[FEW];
	PyObject *given[FEW], *results;
	size_t count;

	request->size = sizeof(*request);
	request->input_count = PyDict_Size(feeds);
	if (run->names)
		request->output_count = PyTuple_Size(run->names);
	else
		request->output_count = run->state ? braze_state_output_count(run->state) :
						     braze_model_output_count(run->model);
	count = request->input_count + request->output_count + 1;
	run->tensors = count <= FEW ? tensors : PyMem_Calloc(count, sizeof(*tensors));
	run->loans = count <= FEW ? loans : PyMem_Calloc(count, sizeof(*loans));
	run->given = count <= FEW ? given : PyMem_Calloc(count, sizeof(*given));
	results = run->tensors && run->loans && run->given ? perform(run, feeds) : PyErr_NoMemory();
	if (count > FEW) {
		PyMem_Free(run->tensors);
		PyMem_Free(run->loans);
		PyMem_Free((void *)run->given);
	}
	run->tensors = NULL;
	run->loans = NULL;
	run->given = NULL;
	return results;
}

static PyObject *all_output_names(const struct braze_model *model)
{
	PyObject *names = PyTuple_New((Py_ssize_t)braze_model_output_count(model));

	for (size_t i = 0; names && braze_model_output(model, i); i++) {
		PyObject *name = decode(braze_model_output(model, i)->name);

		if (!name || PyTuple_SetItem(names, (Py_ssize_t)i, name))
			Py_CLEAR(names);
	}
	return names;
}

/* Returns a dict that nothing else can change, if it is to be @private. */
static PyObject *as_dict(PyObject *mapping, bool private)
{
	if (!PyDict_Check(mapping))
		return PyObject_CallMethod(support_module, "as_dict", "(O)", mapping);
	return private ? PyDict_Copy(mapping) : Py_NewRef(mapping);
}

/* @run says only how it is to go. @outputs and @out may be None. */
static PyObject *run_arguments(struct run *run, PyObject *feeds, PyObject *outputs, PyObject *out)
{
	PyObject *inputs = as_dict(feeds, false), *results = NULL;

	if (inputs && out != Py_None)
		run->out = as_dict(out, true);
	if (outputs != Py_None && !PyErr_Occurred())
		run->names = PyUnicode_Check(outputs) ? PyTuple_Pack(1, outputs) :
							PySequence_Tuple(outputs);
	else if (run->out)
		run->names = all_output_names(run->model);
	if (run->workspace == Py_None)
		run->workspace = NULL;
	if (!PyErr_Occurred())
		results = run_dict(run, inputs);
	Py_XDECREF(inputs);
	Py_XDECREF(run->out);
	Py_XDECREF(run->names);
	return results;
}

PyObject *model_run(PyObject *self, PyObject *arguments, PyObject *keywords)
{
	static char *names[] = { "", "outputs", "out", "workspace", NULL };
	PyObject *feeds, *outputs = Py_None, *out = Py_None;
	struct run run = { .model = model_of(self) };

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O$OO:run", names, &feeds, &outputs,
					 &out, &run.workspace))
		return NULL;
	return run_arguments(&run, feeds, outputs, out);
}

PyObject *model_run_on_stream(PyObject *self, PyObject *arguments, PyObject *keywords)
{
	static char *names[] = { "", "stream", "outputs", "out", "workspace", NULL };
	PyObject *feeds, *stream = Py_None, *outputs = Py_None, *out = Py_None;
	struct run run = { .model = model_of(self), .request.flags = BRAZE_ON_STREAM };

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|OO$OO:run_on_stream", names,
					 &feeds, &stream, &outputs, &out, &run.workspace) ||
	    !parse_stream(stream, &run.request.stream))
		return NULL;
	return run_arguments(&run, feeds, outputs, out);
}

PyObject *model_plan(PyObject *self, PyObject *arguments)
{
	struct run run = { .model = model_of(self), .plans = true };
	PyObject *feeds, *outputs, *shapes;

	if (!PyArg_ParseTuple(arguments, "OO", &feeds, &outputs))
		return NULL;
	shapes = run_arguments(&run, feeds, outputs, Py_None);
	return shapes ? Py_BuildValue("Nn", shapes, (Py_ssize_t)run.request.workspace_bytes) : NULL;
}

PyObject *run_state(PyObject *self, struct braze_state *state, PyObject *feeds)
{
	return run_arguments(&(struct run){ model_of(self), .state = state }, feeds, Py_None,
			     Py_None);
}
