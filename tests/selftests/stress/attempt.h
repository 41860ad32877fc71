/* SPDX-License-Identifier: GPL-2.0-only */
/* Ioctls that are now and then garbled, or made while allocations fail; and a tally of them. */
#ifndef STRESS_ATTEMPT_H
#define STRESS_ATTEMPT_H

#include "../support/client.h"

/* clang-format off */
#define EACH_CALL(X)                                                                             \
	X(BRAZE_QUERY) X(BRAZE_BUFFER_CREATE) X(BRAZE_BUFFER_SEAL) X(BRAZE_BUFFER_INFO)          \
	X(BRAZE_QUEUE_CREATE) X(BRAZE_QUEUE_DESTROY) X(BRAZE_QUEUE_ACKNOWLEDGE) X(BRAZE_SUBMIT)  \
	X(BRAZE_WAIT) X(BRAZE_WORKER_OPEN) X(BRAZE_SHUTDOWN) X(BRAZE_ENGINE_REGISTER)            \
	X(BRAZE_TENANT_SET) X(BRAZE_ENGINE_ACCEPT) X(BRAZE_WORKER_FETCH)                         \
	X(BRAZE_WORKER_ANNOUNCE) X(GEM_CLOSE) X(PRIME_HANDLE_TO_FD) X(PRIME_FD_TO_HANDLE)       \
	X(BRAZE_POLICY_SET) X(BRAZE_POLICY_GET) X(BRAZE_NOTICE_SET) X(BRAZE_ENGINE_ACCOUNT)

#define CALL_ENUMERATOR(name) CALL_##name,
enum call {
	EACH_CALL(CALL_ENUMERATOR)
	CALLS
};
/* clang-format on */

/* Room for a pointer in an argument to point to, however the size beside it is garbled. */
#define ROOM_BYTES (1 << 20)
void *room(void);

/* Changes one 32-bit word to a value that is likely to be at some edge. */
void garble(void *object, size_t size);

/* Gives zero or an errno, and ends the process if that is none of the driver's. */
int attempt(int fd, enum call call, void *argument);
#define ATTEMPT(fd, name, argument) attempt(fd, CALL_##name, argument)

/* Before any process starts. */
void attempts_begin(void);
/* In a process that is to lose the privilege that injecting faults takes. */
void attempts_stop_injecting(void);

/* Ends the process if no job can have such a result. */
void tally_result(const struct drm_braze_result *result);
__u64 tally_calls(void);
/* Whether each call has both succeeded and been refused. */
bool tally_is_complete(void);
void tally_print(void);

#endif
