/* SPDX-License-Identifier: MIT */
/* A loaded model: its own code, the variants that it has compiled since, and where they all run. */
#ifndef BZ_RUNTIME_MODEL_MODEL_H
#define BZ_RUNTIME_MODEL_MODEL_H

#include "runtime/compiler.h"
#include "runtime/model/ports.h"
#include "runtime/model/site.h"

/* A model has it if its code depends on the values or the sizes of its inputs. See reimport.h. */
struct bz_reimport {
	const struct bz_onnx_source *onnx; /* Its pins have no values. */
	const char *reason; /* Unless NULL, it says why the model has no code of its own. */
	bool wants_sizes;   /* The import failed for want of sizes. */
};

struct braze_model {
	struct bz_arena arena; /* It holds all that follows, but for the variants. */
	const struct bz_compiler *compiler;
	const char *device_name;
	struct bz_site site;
	struct bz_ports ports;

	struct bz_compiled own;	    /* Its executable is NULL if every run needs a variant. */
	struct bz_weights *weights; /* This is NULL if the segments stay whole. */
	struct bz_reimport *reimport;
	const struct bz_onnx_source *onnx; /* It is empty unless the file was ONNX. */

	/* Variants are compiled with these. A second target is for a node's GPU. */
	bz_targets targets;
	const char *fusion, *state;
	bool tf32, bf16;

	/* BZ_LOCK_LISTS covers these. Variants share the pools, unless their own differ. */
	struct bz_variant *variants; /* The most recently used is first. */
	const struct bz_span *pools;

	_Atomic(const struct braze_placement *) placement;

	/* Each of these is NULL until it is first needed. */
	_Atomic(struct bz_read_report *) report;
	struct bz_stage_observer *observers;

	_Atomic(pthread_t) observed_thread; /* Only that thread touches the observers. */
};

#endif
