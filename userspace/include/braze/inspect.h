/* SPDX-License-Identifier: MIT */
/* What a model was compiled to, and where its runs spend their time. */
#ifndef BRAZE_INSPECT_H
#define BRAZE_INSPECT_H

#include <braze/braze.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A size, or a number of bytes or of operations, which may depend on symbolic sizes. */
struct braze_amount;

/** As in "4096" or "batch*1536". */
const char *braze_amount_text(const struct braze_amount *amount);

/** Returns -1 if it depends on a size that is not among the @count @sizes, or is too large. */
int64_t braze_amount_at(const struct braze_amount *amount, const struct braze_dim *sizes,
			size_t count);

struct braze_kernel {
	const char *name, *kind, *target;
	size_t stage;
	bool group;		/**< It fuses several operations. */
	bool once;		/**< It runs when the model is loaded, and not in each run. */
	const char *const *ops; /**< The primitives in it. */
	size_t op_count;
	const char *const *nodes; /**< The nodes of the source model that it computes. */
	size_t node_count;
	const size_t *reads; /**< The positions of the kernels whose results it reads. */
	size_t read_count;
	const struct braze_amount *bytes, *operations;
	enum braze_dtype dtype; /**< This and the shape are those of its last result. */
	size_t rank;
	const struct braze_amount *const *shape;
	const char *const *inputs; /**< The model's inputs that it reads. */
	size_t input_count;
	const char *const *outputs; /**< The model's outputs that it writes. */
	size_t output_count;
};

/** Whether one operation was fused into another, and why. */
struct braze_decision {
	const char *producer, *consumer, *reason;
	bool fused;
};

/** What braze_model_explain() gives as "json". */
struct braze_report {
	size_t nodes;  /**< The source model has so many. */
	size_t stages; /**< A run is so many jobs; zero if it is one, with no host program. */
	const struct braze_kernel *const *kernels; /**< In the order of launch. */
	size_t kernel_count;
	const struct braze_decision *const *decisions;
	size_t decision_count;
};

/** *@report is valid until the model is freed. A model that has no code yet has none. */
struct braze_error *braze_model_report(const struct braze_model *model,
				       const struct braze_report **report);

/** A kernel, or a whole job, that has ended. Times are nanoseconds. */
struct braze_event {
	/** A job's are on CLOCK_MONOTONIC, and so are a CPU kernel's. A GPU has its own origin. */
	int64_t start_ns, end_ns;
	size_t stage;
	const struct braze_kernel *kernel; /**< NULL for a job. */
	size_t position;		   /**< Of the kernel, in the report. */

	/* The rest is for a job. */
	const struct braze_placement *placement;
	uint64_t wait_ns, engine_ns; /**< As the driver measured them; zero in-process. */
};

/**
 * Has this thread's later runs call @observe with each kernel and then with its job, until the
 * thread calls this again with NULL. A model has one observer at a time. Through a device node
 * there are only jobs, and a variant reports nothing.
 */
struct braze_error *
braze_model_observe(struct braze_model *model,
		    void (*observe)(const struct braze_event *event, void *context), void *context);

/** The time that runs spend in each kernel, and a timeline of their first 200,000 events. */
struct braze_profile;

struct braze_kernel_time {
	const struct braze_kernel *kernel;
	uint64_t launches;
	int64_t total_ns;
};

/** Makes a profile the observer of @model, which must outlive it. */
struct braze_error *braze_profile_begin(struct braze_model *model, struct braze_profile **profile);

/** Stops observing. Call it on the thread that began the profile; a second call does nothing. */
struct braze_error *braze_profile_end(struct braze_profile *profile);

/** Adds a span of the caller's own to the timeline, on CLOCK_MONOTONIC. @name is not copied. */
void braze_profile_add_span(struct braze_profile *profile, const char *name, int64_t start_ns,
			    int64_t end_ns);

/** That of the kernel at @position in the report, or NULL past the last. */
const struct braze_kernel_time *braze_profile_kernel(const struct braze_profile *profile,
						     size_t position);

/** Writes the timeline in Chrome's trace format, whole or not at all. */
struct braze_error *braze_profile_write_trace(const struct braze_profile *profile,
					      const char *path);

/** Ends the profile first, and keeps it if that fails. Accepts NULL. */
void braze_profile_free(struct braze_profile *profile);

#ifdef __cplusplus
}
#endif

#endif
