/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_OFFERED_H
#define SELFTESTS_OFFERED_H

#include "uapi/braze_accel.h"

/* Whether the node passes an ioctl of this number on to DRM. */
static inline int is_offered(unsigned int number)
{
	return (number >= DRM_COMMAND_BASE && number < DRM_COMMAND_END) ||
	       number == _IOC_NR(DRM_IOCTL_VERSION) || number == _IOC_NR(DRM_IOCTL_GET_CAP) ||
	       number == _IOC_NR(DRM_IOCTL_GEM_CLOSE) ||
	       number == _IOC_NR(DRM_IOCTL_PRIME_HANDLE_TO_FD) ||
	       number == _IOC_NR(DRM_IOCTL_PRIME_FD_TO_HANDLE);
}

#endif
