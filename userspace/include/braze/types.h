/* SPDX-License-Identifier: MIT */
/* Element types and errors, shared by every part of braze's interface. */
#ifndef BRAZE_TYPES_H
#define BRAZE_TYPES_H

#ifdef __cplusplus
extern "C" {
#endif

/** The most axes that a tensor can have. */
#define BRAZE_MAX_RANK 12

/** Element types. Programs store these numbers, so new types are appended. */
enum braze_dtype {
	BRAZE_BOOL = 0, /**< One byte; anything but zero is true. */
	BRAZE_INT8 = 1,
	BRAZE_INT16 = 2,
	BRAZE_INT32 = 3,
	BRAZE_INT64 = 4,
	BRAZE_UINT8 = 5,
	BRAZE_UINT16 = 6,
	BRAZE_UINT32 = 7,
	BRAZE_UINT64 = 8,
	BRAZE_FLOAT16 = 9,
	BRAZE_BFLOAT16 = 10,
	BRAZE_FLOAT32 = 11,
	BRAZE_FLOAT64 = 12,
};

/** What kind of thing went wrong. Memory, file and watch errors can pass on a retry. */
enum braze_error_code {
	BRAZE_ERROR_ARGUMENT = 1,    /**< The call, or an input of a run, is wrong. */
	BRAZE_ERROR_FILE = 2,	     /**< A file cannot be read or written. */
	BRAZE_ERROR_MODEL = 3,	     /**< The model is damaged or contradicts itself. */
	BRAZE_ERROR_UNSUPPORTED = 4, /**< The model is valid, but braze lacks something. */
	BRAZE_ERROR_INDEX = 5,	     /**< An index that came from data is out of range. */
	BRAZE_ERROR_DEVICE = 6,	     /**< The device is absent or unusable. */
	BRAZE_ERROR_MEMORY = 7,	     /**< Memory or threads ran out. */
	BRAZE_ERROR_INTERNAL = 8,    /**< A fault in braze. */
	BRAZE_ERROR_CANCELLED = 9,   /**< The thread's braze_watch said to stop. */
	BRAZE_ERROR_DEADLINE = 10,   /**< Its deadline passed. */
	BRAZE_ERROR_VALUE = 11,	     /**< An operator refuses a value, such as a divisor of 0. */
};

/** A failure. Functions return NULL on success; the caller frees anything else. */
struct braze_error;

enum braze_error_code braze_error_code(const struct braze_error *error);

/** One printable line that names the file, node or field, and the cause. It goes with the error. */
const char *braze_error_message(const struct braze_error *error);

/** Accepts NULL. */
void braze_error_free(struct braze_error *error);

#ifdef __cplusplus
}
#endif

#endif
