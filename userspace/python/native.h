/* SPDX-License-Identifier: MIT */
/*
 * braze._native. It uses only the stable ABI and the buffer protocol, so one build serves every
 * later Python and any NumPy. Rare and slow cases go to braze._support, which is Python.
 */
#ifndef BZ_PYTHON_NATIVE_H
#define BZ_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <braze/braze.h>
#include <dlpack/dlpack.h>

/* What __dlpack__() takes in place of a CUDA stream */
#define DLPACK_DEFAULT_STREAM 1
#define DLPACK_NO_WAIT (-1)

#pragma GCC visibility push(hidden)

extern PyObject *support_module;
extern PyType_Spec model_spec;

/* Consumes @error, sets the matching exception, and returns NULL. */
PyObject *raise_error(struct braze_error *error);

/* Between begin_call() and end_call(), the GIL is released. */
struct call {
	struct braze_watch watch;
	const struct braze_watch *outer;
	PyThreadState *thread;
	PyObject *event;
	int64_t next_check;
	bool stopped;
};

void begin_call(struct call *call);

/* Consumes @error. False, with an exception set, if there was one or a signal's handler raised. */
bool end_call(struct call *call, struct braze_error *error);

PyObject *swap_limits(PyObject *module, PyObject *arguments);

/* What keeps an input's name and memory alive while the GIL is released. */
struct loan {
	PyObject *name, *capsule;
	Py_buffer view;
	bool copied;
};

/*
 * False, with an exception set, on failure. Either way, @loan is to be ended. A tensor on a GPU is
 * ready for work on @stream.
 */
bool borrow_input(PyObject *name, PyObject *value, void *stream, struct braze_tensor *tensor,
		  struct loan *loan);
void end_loan(struct loan *loan);

DLDataType dlpack_type(enum braze_dtype dtype);

/* From None or an integer, to NULL for the default stream. */
bool parse_stream(PyObject *number, void **stream);

bool set_up_outputs(void);
bool set_up_gpu_arrays(PyObject *module);
bool is_ndarray(PyObject *value);
PyObject *shape_of(const struct braze_tensor *tensor);

/* A NumPy array over @tensor's data, which it takes over even if it fails. */
PyObject *adopt_output(const struct braze_tensor *tensor);

/* Likewise a braze.GpuArray. */
PyObject *adopt_gpu_output(const struct braze_tensor *tensor, int gpu, void *stream);

#pragma GCC visibility pop

#endif
