// SPDX-License-Identifier: MIT
/* The methods behind braze.Model.profile(). A capsule holds the profile, and keeps its model alive.
 */
#include "python/native.h"

#include <braze/inspect.h>

#define PROFILE_CAPSULE "braze.Profile"

static void free_profile(PyObject *capsule)
{
	braze_profile_free(PyCapsule_GetPointer(capsule, PROFILE_CAPSULE));
	Py_DECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *model_begin_profile(PyObject *self, PyObject *Py_UNUSED(arguments))
{
	struct braze_profile *profile;
	struct braze_error *error = braze_profile_begin(model_of(self), &profile);
	PyObject *capsule;

	if (error)
		return raise_error(error);
	capsule = PyCapsule_New(profile, PROFILE_CAPSULE, free_profile);
	if (capsule)
		PyCapsule_SetContext(capsule, Py_NewRef(self));
	else
		braze_profile_free(profile);
	return capsule;
}

/* Returns (position, launches, nanoseconds) for each kernel that has run. */
PyObject *model_end_profile(PyObject *Py_UNUSED(self), PyObject *capsule)
{
	struct braze_profile *profile = PyCapsule_GetPointer(capsule, PROFILE_CAPSULE);
	struct braze_error *error = profile ? braze_profile_end(profile) : NULL;
	const struct braze_kernel_time *time;
	PyObject *list;

	if (error)
		return raise_error(error);
	list = profile ? PyList_New(0) : NULL;
	for (size_t i = 0; list && (time = braze_profile_kernel(profile, i)); i++) {
		PyObject *item;

		if (!time->launches)
			continue;
		item = Py_BuildValue("nKL", (Py_ssize_t)i, (unsigned long long)time->launches,
				     (long long)time->total_ns);
		if (!item || PyList_Append(list, item))
			Py_CLEAR(list);
		Py_XDECREF(item);
	}
	return list;
}

PyObject *model_write_trace(PyObject *Py_UNUSED(self), PyObject *arguments)
{
	const struct braze_profile *profile;
	PyObject *capsule;
	struct call call;
	const char *path;

	if (!PyArg_ParseTuple(arguments, "Oy", &capsule, &path))
		return NULL;
	profile = PyCapsule_GetPointer(capsule, PROFILE_CAPSULE);
	if (!profile)
		return NULL;
	begin_call(&call);
	return end_call(&call, braze_profile_write_trace(profile, path)) ? Py_NewRef(Py_None) :
									   NULL;
}
