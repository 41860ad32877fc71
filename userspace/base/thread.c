// SPDX-License-Identifier: MIT
#include "base/thread.h"

#include <signal.h>

int bz_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument)
{
	sigset_t all, previous;
	int cause;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	cause = pthread_create(thread, NULL, body, argument);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (!cause)
		pthread_setname_np(*thread, name);
	return cause;
}
