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
#include <braze/state.h>
#include <dlpack/dlpack.h>

/* What __dlpack__() takes in place of a CUDA stream */
#define DLPACK_DEFAULT_STREAM 1
#define DLPACK_NO_WAIT (-1)

#pragma GCC visibility push(hidden)

extern PyObject *support_module;
extern PyType_Spec model_spec;

struct model {
	PyObject base;
	struct braze_model *model;
};

static inline struct braze_model *model_of(PyObject *self)
{
	return ((struct model *)self)->model;
}

/* These are methods of braze._native.Model. */
PyObject *model_run(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *model_run_on_stream(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *model_plan(PyObject *self, PyObject *arguments);
PyObject *model_new_state(PyObject *self, PyObject *original);
PyObject *model_run_state(PyObject *self, PyObject *arguments);
PyObject *model_state_length(PyObject *self, PyObject *capsule);
PyObject *model_reset_state(PyObject *self, PyObject *capsule);
PyObject *model_rewind_state(PyObject *self, PyObject *arguments);
PyObject *model_select_rows(PyObject *self, PyObject *arguments);
PyObject *model_get_kept(PyObject *self, PyObject *arguments);
PyObject *model_set_kept(PyObject *self, PyObject *arguments);
PyObject *model_begin_profile(PyObject *self, PyObject *arguments);
PyObject *model_end_profile(PyObject *self, PyObject *capsule);
PyObject *model_write_trace(PyObject *self, PyObject *arguments);

PyObject *run_state(PyObject *self, struct braze_state *state, PyObject *feeds);

/* Names come from files, so they may not be valid UTF-8. */
PyObject *decode(const char *text);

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

/* It is as borrow_input(), for a tensor that a run writes to. That cannot be a copy. */
bool borrow_output(PyObject *name, PyObject *value, void *stream, struct braze_tensor *tensor,
		   struct loan *loan);

/* Returns false, with an exception set, if what was borrowed is a copy or is read-only. */
bool expect_writable(const struct loan *loan);

/* Returns NULL, with an exception set, unless @name is a str that C can hold. */
const char *name_text(PyObject *name);

/* It accepts a zeroed @loan. */
void end_loan(struct loan *loan);

DLDataType dlpack_type(enum braze_dtype dtype);

/* From None or an integer, to NULL for the default stream. */
bool parse_stream(PyObject *number, void **stream);

void set_up_log(void);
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
