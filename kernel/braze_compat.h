/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between the kernels that the module builds for. Kbuild defines the HAVE_ macros. */
#ifndef BRAZE_COMPAT_H
#define BRAZE_COMPAT_H

#include <linux/hrtimer.h>

#if !defined(CONFIG_64BIT) || !defined(CONFIG_DRM_ACCEL) || !defined(CONFIG_CGROUPS)
#error "braze needs a 64-bit kernel with CONFIG_DRM_ACCEL and CONFIG_CGROUPS"
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#endif
