// SPDX-License-Identifier: MIT
#include "python/native.h"

PyObject *support_module;

PyObject *raise_error(struct braze_error *error)
{
	Py_XDECREF(PyObject_CallMethod(support_module, "raise_error", "iy",
				       (int)braze_error_code(error), braze_error_message(error)));
	braze_error_free(error);
	return NULL;
}

static void append_device(const struct braze_device *device, void *context)
{
	PyObject **list = context, *entry;

	if (!*list)
		return;
	entry = Py_BuildValue("ssN", device->name, device->description,
			      PyBool_FromLong(device->usable));
	if (!entry || PyList_Append(*list, entry))
		Py_CLEAR(*list);
	Py_XDECREF(entry);
}

static PyObject *devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
	PyObject *list = PyList_New(0);

	braze_list_devices(append_device, (void *)&list);
	return list;
}

static PyMethodDef functions[] = {
	{ "devices", devices, METH_NOARGS, "A (name, description, usable) tuple per device." },
	{ "swap_limits", swap_limits, METH_VARARGS,
	  "Set this thread's deadline and event, and return the last." },
	{ 0 },
};

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "braze._native",
	.m_size = -1,
	.m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module, *model_type;

	support_module = PyImport_ImportModule("braze._support");
	if (!support_module || !set_up_outputs())
		return NULL;
	set_up_log();
	module = PyModule_Create(&definition);
	if (!module)
		return NULL;
	model_type = PyType_FromSpec(&model_spec);
	if (PyModule_AddObjectRef(module, "Model", model_type) || !set_up_gpu_arrays(module) ||
	    PyModule_AddStringConstant(module, "version", braze_version()))
		Py_CLEAR(module);
	Py_XDECREF(model_type);
	return module;
}
