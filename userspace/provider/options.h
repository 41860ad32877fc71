/* SPDX-License-Identifier: MIT */
/* What a session's options mean to braze. */
#ifndef BZ_PROVIDER_OPTIONS_H
#define BZ_PROVIDER_OPTIONS_H

#include <braze/braze.h>

#include "provider/ort.h"

/* Raises for an option that is unknown, or that would change results and cannot be honoured. */
struct braze_options bz_read_session_options(struct bz_arena *arena,
					     const OrtSessionOptions *session);

#endif
