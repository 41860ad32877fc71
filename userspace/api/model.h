/* SPDX-License-Identifier: MIT */
#ifndef BZ_API_MODEL_H
#define BZ_API_MODEL_H

#include <braze/braze.h>

#include "api/site.h"
#include "runtime/compiler.h"

struct braze_model {
	struct bz_arena arena; /* holds everything below */
	struct bz_program program;
	const char *device;
	const struct bz_executable *executable;	    /* with a node, for the CPU */
	const struct bz_executable *gpu_executable; /* for a node's GPU, or NULL */
	struct bz_runner *runner;		    /* NULL with BRAZE_COMPILE_ONLY */
	struct braze_port *ports;		    /* the inputs, then the outputs */
	size_t input_count, output_count;
	struct bz_site site;
	struct bz_weights *weights;	       /* This is NULL if the segments stay whole. */
	_Atomic(struct bz_variant *) variants; /* from braze_model_specialize(), as a list */
	struct bz_pinning *pinning; /* or NULL. If it lacks values, there is no program. */
	bool tf32, compile_only;
};

/* NULL if there is none. */
const struct braze_port *bz_model_input_named(const struct braze_model *model, const char *name);

struct braze_error *bz_model_run(struct braze_model *model, const struct bz_call *call,
				 size_t output_count);

/* As braze_model_load(), from @onnx with its pins. It fails, rather than wait, if one lacks a
 * value. */
struct braze_error *bz_model_from_onnx(struct bz_onnx_source *onnx,
				       const struct braze_options *options,
				       struct braze_model **model);

/* For compiling the model's stored graph again. Raises if it has none. */
struct bz_source bz_stored_source(const struct braze_model *model);

void bz_free_variants(struct braze_model *model);

/* As braze_model_load(). It changes @graph, and keeps nothing of it. */
struct braze_error *bz_model_from_graph(struct bz_graph *graph, const struct braze_options *options,
					struct braze_model **model);

#endif
