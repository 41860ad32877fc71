/* SPDX-License-Identifier: MIT */
/* Follows an executable's script, for one run at a time. */
#ifndef BZ_RUNTIME_SCRIPT_H
#define BZ_RUNTIME_SCRIPT_H

#include "runtime/runner.h"

struct bz_interpreter;

/* @stages has a runner for each of the executable's. It goes with @arena. Raises. */
struct bz_interpreter *bz_interpreter_new(struct bz_arena *arena,
					  const struct bz_executable *executable,
					  struct bz_runner *const *stages);

/* Takes the inputs that @binder has bound. @placement is that of the last stage, if any ran. */
struct braze_error *bz_interpret(struct bz_interpreter *interpreter, const struct bz_binder *binder,
				 struct braze_tensor *outputs,
				 const struct braze_placement **placement);

#endif
