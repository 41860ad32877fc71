// SPDX-License-Identifier: MIT
/* Outputs that stay on a GPU, and go to other libraries through DLPack. */
#include "python/native.h"

#include <braze/cuda.h>
#include <stdlib.h>

#define CAPSULE_NAME "dltensor"

struct gpu_array {
	PyObject base;
	struct braze_tensor tensor;
	int gpu;
	void *stream;
	void **readers; /* other streams that it was lent to */
	size_t reader_count;
};

static PyObject *array_type;

bool parse_stream(PyObject *number, void **stream)
{
	*stream = number == Py_None ? NULL : PyLong_AsVoidPtr(number);
	if ((uintptr_t)*stream == DLPACK_DEFAULT_STREAM)
		*stream = NULL;
	return !PyErr_Occurred();
}

static void array_dealloc(PyObject *self)
{
	struct gpu_array *array = (struct gpu_array *)self;

	for (size_t i = 0; i < array->reader_count; i++)
		braze_error_free(braze_cuda_wait(array->gpu, array->stream, array->readers[i]));
	braze_cuda_free(array->gpu, array->stream, array->tensor.data);
	PyMem_Free((void *)array->readers);
	PyObject_Free(self);
	Py_DECREF(array_type);
}

/* Any thread may call it, even once Python has ended. */
static void end_export(DLManagedTensor *managed)
{
	if (Py_IsInitialized()) {
		PyGILState_STATE state = PyGILState_Ensure();

		Py_DECREF((PyObject *)managed->manager_ctx);
		PyGILState_Release(state);
	}
	free(managed);
}

/* A consumer renames the capsule, and then owns the tensor. */
static void drop_capsule(PyObject *capsule)
{
	if (PyCapsule_IsValid(capsule, CAPSULE_NAME))
		end_export(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static bool lend_to(struct gpu_array *array, void *stream)
{
	struct braze_error *error;
	void **readers;

	if (stream == array->stream || (intptr_t)stream == DLPACK_NO_WAIT)
		return true;
	readers = PyMem_Realloc((void *)array->readers, (array->reader_count + 1) * sizeof(stream));
	if (!readers)
		return PyErr_NoMemory();
	array->readers = readers;
	error = braze_cuda_wait(array->gpu, stream, array->stream);
	if (error)
		return raise_error(error);
	readers[array->reader_count++] = stream;
	return true;
}

static PyObject *array_device(PyObject *self, PyObject *Py_UNUSED(arguments))
{
	return Py_BuildValue("ii", kDLCUDA, ((struct gpu_array *)self)->gpu);
}

/* The array API has a producer raise BufferError for a copy or a device that it cannot give. */
static bool check_request(PyObject *self, PyObject *device, int wants_copy)
{
	PyObject *own = array_device(self, NULL);
	int same =
		own ? PyObject_RichCompareBool(device == Py_None ? own : device, own, Py_EQ) : -1;

	Py_XDECREF(own);
	if (same < 0)
		return false;
	if (!same || wants_copy)
		PyErr_SetString(PyExc_BufferError,
				"a GpuArray is exported only in place, on its own GPU");
	return same && !wants_copy;
}

/* The tensor is unversioned, which the array API allows whatever `max_version` is. */
static PyObject *array_dlpack(PyObject *self, PyObject *arguments, PyObject *keywords)
{
	static char *names[] = { "stream", "max_version", "dl_device", "copy", NULL };
	struct gpu_array *array = (struct gpu_array *)self;
	PyObject *number = Py_None, *device = Py_None, *max_version, *capsule;
	int wants_copy = false;
	DLManagedTensor *managed;
	void *stream;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOp", names, &number,
					 &max_version, &device, &wants_copy) ||
	    !check_request(self, device, wants_copy) || !parse_stream(number, &stream) ||
	    !lend_to(array, stream))
		return NULL;
	managed = malloc(sizeof(*managed));
	if (!managed)
		return PyErr_NoMemory();
	*managed = (DLManagedTensor){
		.dl_tensor = { .data = array->tensor.data,
			       .device = { kDLCUDA, array->gpu },
			       .ndim = array->tensor.rank,
			       .dtype = dlpack_type(array->tensor.dtype),
			       .shape = array->tensor.shape },
		.manager_ctx = Py_NewRef(self),
		.deleter = end_export,
	};
	capsule = PyCapsule_New(managed, CAPSULE_NAME, drop_capsule);
	if (!capsule)
		end_export(managed);
	return capsule;
}

static PyObject *array_shape(PyObject *self, void *Py_UNUSED(closure))
{
	return shape_of(&((struct gpu_array *)self)->tensor);
}

static PyObject *array_dtype(PyObject *self, void *Py_UNUSED(closure))
{
	return PyUnicode_FromString(braze_dtype_name(((struct gpu_array *)self)->tensor.dtype));
}

static PyMethodDef array_methods[] = {
	{ "__dlpack__", (PyCFunction)(void (*)(void))array_dlpack, METH_VARARGS | METH_KEYWORDS,
	  NULL },
	{ "__dlpack_device__", array_device, METH_NOARGS, NULL },
	{ 0 },
};

static PyGetSetDef array_properties[] = {
	{ .name = "shape", .get = array_shape },
	{ .name = "dtype", .get = array_dtype },
	{ 0 },
};

static PyType_Slot array_slots[] = {
	{ Py_tp_doc, "An output on a GPU, for torch.from_dlpack() and the like." },
	{ Py_tp_dealloc, array_dealloc },
	{ Py_tp_methods, array_methods },
	{ Py_tp_getset, array_properties },
	{ 0 },
};

static PyType_Spec array_spec = {
	.name = "braze.GpuArray",
	.basicsize = sizeof(struct gpu_array),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
	.slots = array_slots,
};

bool set_up_gpu_arrays(PyObject *module)
{
	array_type = PyType_FromSpec(&array_spec);
	return !PyModule_AddObjectRef(module, "GpuArray", array_type);
}

PyObject *adopt_gpu_output(const struct braze_tensor *tensor, int gpu, void *stream)
{
	struct gpu_array *array = PyObject_New(struct gpu_array, (PyTypeObject *)array_type);

	if (!array) {
		braze_cuda_free(gpu, stream, tensor->data);
		return NULL;
	}
	*array = (struct gpu_array){ array->base, *tensor, gpu, stream, NULL, 0 };
	return &array->base;
}
