// SPDX-License-Identifier: MIT
/* Hands a run's outputs to NumPy without a copy. */
#include "python/native.h"

/* Owns one output's memory, as the base of its array. */
struct memory {
	PyObject base;
	void *data;
	Py_ssize_t size;
};

static PyObject *memory_type, *ndarray_type;
static PyObject *numpy_dtypes[BRAZE_FLOAT64 + 1];

static int memory_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
	const struct memory *memory = (struct memory *)self;

	return PyBuffer_FillInfo(view, self, memory->data, memory->size, false, flags);
}

static void memory_dealloc(PyObject *self)
{
	braze_output_free(((struct memory *)self)->data);
	PyObject_Free(self);
	Py_DECREF(memory_type);
}

static PyType_Slot memory_slots[] = {
	{ Py_bf_getbuffer, memory_get_buffer },
	{ Py_tp_dealloc, memory_dealloc },
	{ 0 },
};

static PyType_Spec memory_spec = {
	.name = "braze._native.Memory",
	.basicsize = sizeof(struct memory),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
	.slots = memory_slots,
};

bool set_up_outputs(void)
{
	PyObject *numpy = PyImport_ImportModule("numpy");

	if (!numpy)
		return false;
	ndarray_type = PyObject_GetAttrString(numpy, "ndarray");
	Py_DECREF(numpy);
	memory_type = ndarray_type ? PyType_FromSpec(&memory_spec) : NULL;
	return memory_type;
}

/* A borrowed reference. Looked up on first use, for bfloat16 needs a further package. */
bool is_ndarray(PyObject *value)
{
	return Py_IS_TYPE(value, (PyTypeObject *)ndarray_type);
}

static PyObject *numpy_dtype(enum braze_dtype dtype)
{
	if (!numpy_dtypes[dtype])
		numpy_dtypes[dtype] = PyObject_CallMethod(support_module, "numpy_dtype", "s",
							  braze_dtype_name(dtype));
	return numpy_dtypes[dtype];
}

PyObject *shape_of(const struct braze_tensor *tensor)
{
	PyObject *shape = PyTuple_New(tensor->rank);

	for (int axis = 0; shape && axis < tensor->rank; axis++) {
		PyObject *size = PyLong_FromLongLong(tensor->shape[axis]);

		if (!size || PyTuple_SetItem(shape, axis, size))
			Py_CLEAR(shape);
	}
	return shape;
}

PyObject *adopt_output(const struct braze_tensor *tensor)
{
	struct memory *memory = PyObject_New(struct memory, (PyTypeObject *)memory_type);
	size_t size = braze_dtype_size(tensor->dtype);
	PyObject *dtype, *shape, *array = NULL;

	if (!memory) {
		braze_output_free(tensor->data);
		return NULL;
	}
	for (int axis = 0; axis < tensor->rank; axis++)
		size *= tensor->shape[axis];
	memory->data = tensor->data;
	memory->size = (Py_ssize_t)size;

	dtype = numpy_dtype(tensor->dtype);
	shape = dtype ? shape_of(tensor) : NULL;
	if (shape)
		array = PyObject_CallFunctionObjArgs(ndarray_type, shape, dtype, memory, NULL);
	Py_XDECREF(shape);
	Py_DECREF(&memory->base);
	return array;
}
