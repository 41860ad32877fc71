// SPDX-License-Identifier: MIT
/* Finds the elements behind a Python object, in place wherever they are dense. */
#include "python/native.h"

#include <string.h>

/* Older DLPack headers lack kDLBool. */
#define DLPACK_BOOL 6

enum outcome {
	FAILED,
	BORROWED,
	NEEDS_COPY,
};

static const struct {
	uint8_t kind, bytes;
} element_types[] = {
	[BRAZE_BOOL] = { DLPACK_BOOL, 1 },   [BRAZE_INT8] = { kDLInt, 1 },
	[BRAZE_INT16] = { kDLInt, 2 },	     [BRAZE_INT32] = { kDLInt, 4 },
	[BRAZE_INT64] = { kDLInt, 8 },	     [BRAZE_UINT8] = { kDLUInt, 1 },
	[BRAZE_UINT16] = { kDLUInt, 2 },     [BRAZE_UINT32] = { kDLUInt, 4 },
	[BRAZE_UINT64] = { kDLUInt, 8 },     [BRAZE_FLOAT16] = { kDLFloat, 2 },
	[BRAZE_BFLOAT16] = { kDLBfloat, 2 }, [BRAZE_FLOAT32] = { kDLFloat, 4 },
	[BRAZE_FLOAT64] = { kDLFloat, 8 },
};

DLDataType dlpack_type(enum braze_dtype dtype)
{
	return (DLDataType){ element_types[dtype].kind, element_types[dtype].bytes * 8, 1 };
}

static bool find_dtype(int kind, Py_ssize_t bytes, enum braze_dtype *dtype)
{
	for (*dtype = 0; *dtype < Py_ARRAY_LENGTH(element_types); (*dtype)++)
		if (element_types[*dtype].kind == kind && element_types[*dtype].bytes == bytes)
			return true;
	return false;
}

/* The DLPack kind of a struct-module format in the host's byte order, or -1. */
static int kind_of_format(const char *format)
{
	if (*format == '@' || *format == '=' || *format == '<')
		format++;
	if (!format[0] || format[1])
		return -1;
	if (strchr("fde", *format))
		return kDLFloat;
	if (strchr("lqihb", *format))
		return kDLInt;
	if (strchr("LQIHB", *format))
		return kDLUInt;
	return *format == '?' ? DLPACK_BOOL : -1;
}

static enum outcome borrow_buffer(PyObject *value, struct braze_tensor *tensor, struct loan *loan)
{
	Py_buffer *view = &loan->view;

	if (PyObject_GetBuffer(value, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)) {
		PyErr_Clear();
		return NEEDS_COPY;
	}
	if (!find_dtype(kind_of_format(view->format ?: "B"), view->itemsize, &tensor->dtype)) {
		PyBuffer_Release(view);
		return NEEDS_COPY;
	}
	tensor->data = view->buf;
	tensor->rank = view->ndim;
	for (int axis = 0; axis < Py_MIN(view->ndim, BRAZE_MAX_RANK); axis++)
		tensor->shape[axis] = view->shape[axis];
	return BORROWED;
}

static bool is_dense(const DLTensor *source)
{
	uint64_t elements = 1;
	bool dense = true;

	for (int axis = source->ndim - 1; source->strides && axis >= 0; axis--) {
		dense &= source->shape[axis] <= 1 || (uint64_t)source->strides[axis] == elements;
		elements *= source->shape[axis];
	}
	return dense || !elements;
}

/* A producer that will not say is taken to be on the CPU, until its tensor tells otherwise. */
static bool is_on_gpu(PyObject *value)
{
	int type = kDLCPU, id;
	PyObject *device;

	/* These are the commonest inputs, and asking them would add to every run's latency. */
	if (is_ndarray(value) || PyCapsule_CheckExact(value))
		return false;
	device = PyObject_CallMethod(value, "__dlpack_device__", NULL);
	if (!device || !PyArg_ParseTuple(device, "ii", &type, &id))
		PyErr_Clear();
	Py_XDECREF(device);
	return type == kDLCUDA;
}

/* Returns a new reference to a capsule that holds @value's tensor, or NULL. */
static PyObject *export(PyObject *value, bool on_gpu, void *stream)
{
	PyObject *method, *nothing, *keywords, *capsule = NULL;

	if (PyCapsule_CheckExact(value))
		return Py_NewRef(value);
	if (!on_gpu)
		return PyObject_CallMethod(value, "__dlpack__", NULL);

	method = PyObject_GetAttrString(value, "__dlpack__");
	nothing = method ? PyTuple_New(0) : NULL;
	keywords = nothing ? Py_BuildValue("{sK}", "stream",
					   (unsigned long long)stream ?: DLPACK_DEFAULT_STREAM) :
			     NULL;
	if (keywords)
		capsule = PyObject_Call(method, nothing, keywords);
	Py_XDECREF(method);
	Py_XDECREF(nothing);
	Py_XDECREF(keywords);
	return capsule;
}

/* @loan takes over @capsule. That is left unconsumed, so dropping it calls the producer's deleter.
 */
static enum outcome borrow_dlpack(PyObject *capsule, struct braze_tensor *tensor, struct loan *loan)
{
	const DLManagedTensor *managed;
	const DLTensor *source;
	bool usable;

	loan->capsule = capsule;
	if (!loan->capsule) {
		if (!PyErr_ExceptionMatches(PyExc_BufferError))
			return FAILED;
		PyErr_Clear(); /* read-only, perhaps: NumPy knows the newer protocol */
		return NEEDS_COPY;
	}
	if (!PyCapsule_IsValid(loan->capsule, "dltensor")) {
		PyErr_Format(
			PyExc_TypeError,
			"%U: a DLPack capsule must be unused and unversioned; pass the array itself",
			loan->name);
		return FAILED;
	}
	managed = PyCapsule_GetPointer(loan->capsule, "dltensor");
	source = &managed->dl_tensor;
	usable = source->dtype.lanes == 1 && !(source->dtype.bits % 8) && is_dense(source) &&
		 find_dtype(source->dtype.code, source->dtype.bits / 8, &tensor->dtype);
	if (source->device.device_type == kDLCUDA)
		tensor->flags = BRAZE_TENSOR_ON_GPU;
	else if (source->device.device_type != kDLCPU || !usable)
		return NEEDS_COPY;
	if (!usable) {
		Py_XDECREF(
			PyObject_CallMethod(support_module, "refuse_gpu_input", "O", loan->name));
		return FAILED;
	}

	tensor->data = source->data ? (char *)source->data + source->byte_offset : NULL;
	tensor->rank = source->ndim;
	for (int axis = 0; axis < Py_MIN(source->ndim, BRAZE_MAX_RANK); axis++)
		tensor->shape[axis] = source->shape[axis];
	return BORROWED;
}

static bool borrow_copy(PyObject *value, struct braze_tensor *tensor, struct loan *loan)
{
	PyObject *pair = PyObject_CallMethod(support_module, "densify", "OO", loan->name, value);
	bool borrowed;
	PyObject *array;
	int is_bfloat16, is_view;

	if (!pair)
		return false;
	borrowed = PyArg_ParseTuple(pair, "Opp", &array, &is_bfloat16, &is_view) &&
		   borrow_buffer(array, tensor, loan) == BORROWED;
	loan->copied = !borrowed || !is_view;
	if (borrowed && is_bfloat16)
		tensor->dtype = BRAZE_BFLOAT16;
	if (!borrowed)
		PyErr_Format(PyExc_BufferError, "%U: cannot get at the elements", loan->name);
	Py_DECREF(pair);
	return borrowed;
}

const char *name_text(PyObject *name)
{
	Py_ssize_t length;
	const char *text;

	if (!PyUnicode_Check(name)) {
		PyErr_Format(PyExc_TypeError, "a tensor's name must be a str, not %R", name);
		return NULL;
	}
	text = PyUnicode_AsUTF8AndSize(name, &length);
	if (!text || strlen(text) == (size_t)length)
		return text;
	PyErr_Format(PyExc_ValueError, "the name %R has a null character", name);
	return NULL;
}

/* DLPack leaves out PyTorch's lazy negation. Returns a new reference to @value without it, or NULL.
 */
static PyObject *resolve_negation(PyObject *value)
{
	return !PyObject_CheckBuffer(value) && PyObject_HasAttrString(value, "resolve_neg") ?
		       PyObject_CallMethod(value, "resolve_neg", NULL) :
		       Py_NewRef(value);
}

bool borrow_input(PyObject *name, PyObject *given, void *stream, struct braze_tensor *tensor,
		  struct loan *loan)
{
	enum outcome outcome = NEEDS_COPY;
	bool on_gpu, is_negated;
	PyObject *value;

	*loan = (struct loan){ .name = Py_NewRef(name) };
	*tensor = (struct braze_tensor){ .name = name_text(name) };
	if (!tensor->name)
		return false;

	/* This also holds a reference, for Python code that runs below could drop the caller's. */
	value = resolve_negation(given);
	if (!value)
		return false;
	is_negated = value != given;
	/* CuPy's and JAX's arrays have the buffer protocol too, but on a GPU it only raises. */
	on_gpu = is_on_gpu(value);
	if (!on_gpu && PyObject_CheckBuffer(value))
		outcome = borrow_buffer(value, tensor, loan);
	else if (PyCapsule_CheckExact(value) || PyObject_HasAttrString(value, "__dlpack__"))
		outcome = borrow_dlpack(export(value, on_gpu, stream), tensor, loan);
	if (outcome == NEEDS_COPY)
		outcome = borrow_copy(value, tensor, loan) ? BORROWED : FAILED;
	loan->copied |= is_negated;
	Py_DECREF(value);
	return outcome == BORROWED;
}

bool expect_writable(const struct loan *loan)
{
	if (!loan->copied && !loan->view.readonly)
		return true;
	Py_XDECREF(PyObject_CallMethod(support_module, "refuse_unwritable", "O", loan->name));
	return false;
}

bool borrow_output(PyObject *name, PyObject *value, void *stream, struct braze_tensor *tensor,
		   struct loan *loan)
{
	static char nothing;

	if (!borrow_input(name, value, stream, tensor, loan) || !expect_writable(loan))
		return false;
	/* An empty tensor may have no address, which would ask the run for a new one. */
	tensor->data = tensor->data ?: &nothing;
	return true;
}

void end_loan(struct loan *loan)
{
	PyBuffer_Release(&loan->view);
	Py_XDECREF(loan->capsule);
	Py_XDECREF(loan->name);
}
