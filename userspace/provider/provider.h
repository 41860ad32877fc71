/* SPDX-License-Identifier: MIT */
/* The execution provider of one session. */
#ifndef BZ_PROVIDER_PROVIDER_H
#define BZ_PROVIDER_PROVIDER_H

#include "provider/ort.h"

/* @ort_minor is the N of the ONNX Runtime 1.N that has loaded the library. */
struct braze_error *bz_provider_new(const OrtSessionOptions *session, const OrtLogger *logger,
				    unsigned long ort_minor, OrtEp **ep);
void bz_provider_free(OrtEp *ep);

#endif
