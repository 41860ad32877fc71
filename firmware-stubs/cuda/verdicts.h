/* SPDX-License-Identifier: MIT */
/* What checking and timing have shown about one kernel on one GPU, and its place in the cache. */
#ifndef BZ_FIRMWARE_CUDA_VERDICTS_H
#define BZ_FIRMWARE_CUDA_VERDICTS_H

#include <sys/types.h>

#include "base/code_cache.h"
#include "firmware-stubs/cuda/abi.h"

/* The candidates are the ways to run a kernel, from the likely fastest on. */
enum {
	BZ_UNDECIDED,
	BZ_LIBRARY,
	BZ_FIRST_FORM,
	BZ_PLAIN = BZ_FIRST_FORM + BZ_CUDA_MAX_FORMS,
	BZ_CANDIDATES
};

/* The plain form's rivals are the other candidates that apply to a launch, with a bit each. */
#define BZ_RIVAL_SETS (1 << (BZ_PLAIN - BZ_LIBRARY))

static inline unsigned int bz_rival_bit(int candidate)
{
	return 1u << (candidate - BZ_LIBRARY);
}

/* Launches are of one class if the plain form's blocks are within the same power of four. */
#define BZ_SIZE_CLASSES 16

#define BZ_REFUSAL_BYTES 160

/* It is stored as it is. All zero knows nothing. */
struct bz_verdicts {
	char refusals[BZ_CANDIDATES][BZ_REFUSAL_BYTES]; /* A candidate that has one is barred. */
	uint8_t choices[BZ_RIVAL_SETS][BZ_SIZE_CLASSES];

	/* This mark is stored before a candidate's first launch, in case the process ends there. */
	int32_t suspect;
	pid_t checker;
};

void bz_verdicts_bar(struct bz_verdicts *verdicts, int candidate, const char *format, ...)
	BZ_PRINTF(3, 4);

/* Reads @verdicts from @cache, if it has them, and bars the suspect of a process that has ended. */
void bz_verdicts_load(struct bz_verdicts *verdicts, const struct bz_code_cache *cache,
		      struct bz_arena *arena, struct bz_span key);

/* @cache may be NULL, and @suspect BZ_UNDECIDED. */
void bz_verdicts_store(struct bz_verdicts *verdicts, int suspect, const struct bz_code_cache *cache,
		       struct bz_span key);

#endif
