/* SPDX-License-Identifier: MIT */
/*
 * Loading and running models. Both libbraze and libbraze-rt provide all of this; the latter has
 * no compiler, so it loads only .bzp files that hold code for the machine.
 *
 * A function that can fail returns NULL or an error, and on failure leaves nothing else to free.
 * Any number of threads may use one model at once, and so may a forked child, except on "cuda".
 *
 * Structs that the caller fills in carry their size or reserved words, and zero always means the
 * default. Structs that braze hands out by pointer may grow at the end.
 */
#ifndef BRAZE_BRAZE_H
#define BRAZE_BRAZE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <braze/graph.h>
#include <braze/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BRAZE_VERSION "0.1.0"

/** The BRAZE_VERSION of the library in use. */
const char *braze_version(void);

/** NumPy's name for @dtype, and its bytes per element: NULL and 0 if there is no such type. */
const char *braze_dtype_name(enum braze_dtype dtype);
size_t braze_dtype_size(enum braze_dtype dtype);

struct braze_device {
	const char *name; /**< As braze_options takes it. */
	const char *description;
	bool usable;
};

/** Calls @visit for each device that this build knows, the preferred ones first. */
void braze_list_devices(void (*visit)(const struct braze_device *device, void *context),
			void *context);

/** In braze_options: fail rather than fall back to the CPU. */
#define BRAZE_NO_FALLBACK (1U << 0)
/** A GPU's matrix products may round float32 factors to TF32, which has 11 significant bits. */
#define BRAZE_ALLOW_TF32 (1U << 1)
/** The model is only to be explained or saved, so `device` may be a target that is not present. */
#define BRAZE_COMPILE_ONLY (1U << 2)
/** Refuse a .bzp program, whose machine code would be trusted. Set it for strangers' files. */
#define BRAZE_NO_PROGRAMS (1U << 3)
/** Share no memory, driver client or GPU worker with the process's other models. */
#define BRAZE_ISOLATED (1U << 4)
/** A CPU's matrix products may round float32 factors to bfloat16, which has 8 significant bits. */
#define BRAZE_ALLOW_BF16 (1U << 5)

/**
 * Start from BRAZE_OPTIONS_INIT. Wherever options are taken, NULL means the defaults.
 *
 * `fusion` is a level: "full", "loop", "basic" or "none". Settings may follow it, or stand alone,
 * as in "loop,gpu=off": cpu=off and gpu=off stop fusion on that kind of device, and region=N sets
 * the fewest nodes in a region.
 */
struct braze_options {
	size_t size;	      /**< Of this struct. */
	const char *device;   /**< "auto", "cpu", "cuda", or one from braze_list_devices(). */
	const char *fusion;   /**< See below. A .bzp file defaults to its own. */
	int64_t threads;      /**< The default follows the affinity mask and the cgroup's quota. */
	const char *priority; /**< On a device node's GPU: "low", "normal" or "high". */
	uint64_t flags;	      /**< The flags above, or zero. */
	const char *state;    /**< "OUTPUT=INPUT,…", where `*` is any text. See <braze/state.h>. */
};

#define BRAZE_OPTIONS_INIT { sizeof(struct braze_options), NULL, NULL, 0, NULL, 0, NULL }

struct braze_model;

/**
 * Loads an ONNX file, a text graph or a .bzp program, told apart by content. The model keeps its
 * own copy, so the file may change or go afterwards. A .bzp file holds machine code: trust it as
 * you would a shared library.
 */
struct braze_error *braze_model_load(const char *path, const struct braze_options *options,
				     struct braze_model **model);

/** The same from memory, which is copied. */
struct braze_error *braze_model_load_memory(const void *data, size_t size,
					    const struct braze_options *options,
					    struct braze_model **model);

/**
 * Compiles the gradient of @model with respect to the float inputs that @wrt names. It takes the
 * model's inputs, and for each float output NAME that output's gradient, grad_NAME; a scalar's is
 * optional, and one. It gives grad_NAME for each of @wrt. It writes to no input.
 */
struct braze_error *braze_model_grad(const struct braze_model *model, const char *const *wrt,
				     size_t wrt_count, const struct braze_options *options,
				     struct braze_model **gradient);

/**
 * Compiles kernels for the sizes that runs have had most often, up to four sets in all. Runs with
 * other sizes keep the generic ones. Other threads may go on running meanwhile.
 */
struct braze_error *braze_model_specialize(struct braze_model *model);

/** Accepts NULL. No run may be in progress. The outputs of earlier runs stay valid. */
void braze_model_free(struct braze_model *model);

/** An input or an output. Valid until the model is freed. */
struct braze_port {
	const char *name;
	enum braze_dtype dtype;
	int rank;
	struct braze_dim dims[BRAZE_MAX_RANK];
	bool optional; /**< An input for which the model has a value of its own. */
	bool written;  /**< An input that each run changes in place. It may overlap no other. */
	bool kept;     /**< A state keeps it, so braze_state_run() does not take or give it. */
	bool seed;     /**< An optional input for which each run draws a random number. */
};

/**
 * A sequence NAME is two ports. NAME has its tensors, padded at their ends to one shape and
 * stacked. NAME#shapes has an int64 row for each, with its sizes, and -1 for any axis that it
 * lacks.
 */
#define BRAZE_SHAPES_SUFFIX "#shapes"
/** An optional NAME also has the bool port NAME#present. If that is false, NAME is ignored. */
#define BRAZE_PRESENT_SUFFIX "#present"

size_t braze_model_input_count(const struct braze_model *model);
size_t braze_model_output_count(const struct braze_model *model);

/** NULL past the last. */
const struct braze_port *braze_model_input(const struct braze_model *model, size_t index);
const struct braze_port *braze_model_output(const struct braze_model *model, size_t index);

/** Something that an ONNX file says about itself. Valid until the model is freed. */
struct braze_metadata {
	/** Unless `custom`: producer_name, producer_version, domain, version, description,
	 *  graph_name or graph_description. */
	const char *key;
	const char *value; /**< As in the file, with a null byte after it. */
	size_t size;	   /**< Of the value, without that byte. */
	bool custom;	   /**< It is one of the file's metadata_props. */
};

/** NULL past the last. A .bzp program and a text graph have none. */
const struct braze_metadata *braze_model_metadata(const struct braze_model *model, size_t index);

/** What the model runs on, such as "cpu:avx2", "cuda:0" or "/dev/accel/accel0". */
const char *braze_model_device(const struct braze_model *model);

/** In braze_tensor: `data` is in a GPU's memory. See <braze/cuda.h>. */
#define BRAZE_TENSOR_ON_GPU (1U << 0)

/** Dense, row-major elements in the host's byte order. */
struct braze_tensor {
	const char *name; /**< NULL in an input: the model's input at the same position. */
	void *data;	  /**< An input needs no alignment. Only a `written` one is changed. */
	enum braze_dtype dtype;
	int rank;
	int64_t shape[BRAZE_MAX_RANK];
	uint64_t flags;	      /**< BRAZE_TENSOR_ON_GPU, or zero. */
	uint64_t reserved[3]; /**< Zero. */
};

/**
 * Runs the model once. @output_count is braze_model_output_count(). On success each output has
 * fresh data, aligned to 64 bytes, for braze_output_free(); its name belongs to the model.
 */
struct braze_error *braze_model_run(struct braze_model *model, const struct braze_tensor *inputs,
				    size_t input_count, struct braze_tensor *outputs,
				    size_t output_count);

/** In braze_request: run as braze_model_run_on_stream() does, on its `stream`. */
#define BRAZE_ON_STREAM (1U << 0)

/**
 * A run that computes only some outputs, or uses the caller's memory. Start from
 * BRAZE_REQUEST_INIT.
 *
 * Each of `outputs` names one that is wanted; a NULL name stands for the model's output at the same
 * position. If its `data` is NULL, the run fills it in as braze_model_run() does. Otherwise the run
 * writes there, and it must have the output's type and shape, and overlap no other tensor.
 */
struct braze_request {
	size_t size; /**< Of this struct. */
	const struct braze_tensor *inputs;
	size_t input_count;
	struct braze_tensor *outputs;
	size_t output_count;
	/** Memory for intermediate results, on the GPU for BRAZE_ON_STREAM. If it is too small, or
	 *  NULL, the run borrows the device's. */
	void *workspace;
	size_t workspace_bytes;
	uint64_t flags; /**< BRAZE_ON_STREAM, or zero. */
	void *stream;
};

#define BRAZE_REQUEST_INIT { sizeof(struct braze_request), NULL, 0, NULL, 0, NULL, 0, 0, NULL }

/** A wrong output is refused by name before any is written. On failure no tensor's fields change.
 */
struct braze_error *braze_model_run_request(struct braze_model *model,
					    const struct braze_request *request);

/**
 * Gives each of the request's outputs its type and shape, and sets `workspace_bytes` to what a run
 * needs, or to 0 if that is not known, without running. A size that depends on the data is -1.
 * Inputs need `data` only if their values set a size, a rank or an axis.
 */
struct braze_error *braze_model_plan(struct braze_model *model, struct braze_request *request);

/**
 * Stops calls that take too long: loading, compiling and running of every kind. It is looked at
 * between steps, on the calling thread. A stopped run may have changed its `written` inputs.
 */
struct braze_watch {
	int64_t deadline_ns; /**< On CLOCK_MONOTONIC; zero for none. */
	/** Or NULL. Asked very often. Once true, it must stay true until braze's call returns. */
	bool (*cancelled)(void *context);
	void *context;
	uint64_t reserved[3]; /**< Zero. */
};

/** Puts this thread's later calls under @watch, which is not copied, or none. Returns the last. */
const struct braze_watch *braze_use_watch(const struct braze_watch *watch);

/** A line of the log, or a step of a long task. It is valid during the hook's call. */
struct braze_log_entry {
	const char *message; /**< One printable line. */
	size_t done, total;  /**< Unless `total` is zero, the task has come so far. */
};

/** `log` is called on the thread that called braze, and may itself call braze. */
struct braze_log_hook {
	void (*log)(const struct braze_log_entry *entry, void *context);
	void *context;
};

/**
 * Has the process's loads, compilations and fallbacks told to @hook, which is not copied, or to
 * none. Returns the last. Calls that are in progress may still use that.
 */
const struct braze_log_hook *braze_use_log_hook(const struct braze_log_hook *hook);

/** Where a run took place. */
struct braze_placement {
	bool on_gpu;
	const char *reason;	 /**< Why it fell back to the CPU; NULL if it did not. */
	const char *description; /**< Both, as in "ran on the CPU: there is no GPU". */
};

/** That of the latest run to succeed, on any thread; NULL before the first. It stays valid. */
const struct braze_placement *braze_model_placement(const struct braze_model *model);

/** Frees the `data` of one output. Accepts NULL. */
void braze_output_free(void *data);

/**
 * Describes the compiled model in *@text, for free(). @what is one of:
 *   "json"                   the kernels, and why each pair of operations was fused or not
 *   "shapes"                 JSON: how many runs had each shape, at inputs and profile nodes
 *   "graph"                  the graph after its passes, in text form
 *   "kernel", "llvm", "asm"  the generated code at that stage; these need the compiler
 *   "cuda"                   the source of its kernels for a GPU, likewise
 */
struct braze_error *braze_model_explain(const struct braze_model *model, const char *what,
					char **text);

/**
 * Writes the model as a .bzp file, whole or not at all. It holds code for each of @targets, such
 * as "cpu:avx2" or "cuda:sm_80", which need not be present; with none, for the device in use.
 */
struct braze_error *braze_model_save(const struct braze_model *model, const char *path,
				     const char *const *targets, size_t target_count);

#ifdef __cplusplus
}
#endif

#endif
