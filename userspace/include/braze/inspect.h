/* SPDX-License-Identifier: MIT */
/* What a model was compiled to, and where its runs spend their time. */
#ifndef BRAZE_INSPECT_H
#define BRAZE_INSPECT_H

#include <braze/braze.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A number of bytes or of operations, which may depend on symbolic sizes. */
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
 * Has later runs call @observe, or for NULL nothing, with each kernel and then with its job.
 * Through a device node there are only jobs, and a variant reports nothing. No run may be in
 * progress, and runs must not overlap while they are observed.
 */
struct braze_error *
braze_model_observe(struct braze_model *model,
		    void (*observe)(const struct braze_event *event, void *context), void *context);

#ifdef __cplusplus
}
#endif

#endif
