/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between the kernels that the module builds for. Kbuild defines the HAVE_ macros. */
#ifndef BRAZE_COMPAT_H
#define BRAZE_COMPAT_H

#include <linux/eventfd.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>

#if !defined(CONFIG_64BIT) || !defined(CONFIG_CGROUPS) || !defined(CONFIG_SHMEM)
#error "braze needs a 64-bit kernel with CONFIG_CGROUPS and CONFIG_SHMEM"
#endif

#ifdef HAVE_EVENTFD_SIGNAL_COUNT
#define eventfd_signal(context) eventfd_signal(context, 1)
#endif

#ifdef HAVE_SHMEM_VMA_FLAGS
#define BRAZE_SHMEM_NORESERVE mk_vma_flags(VMA_NORESERVE_BIT)
#else
#define BRAZE_SHMEM_NORESERVE VM_NORESERVE
#endif

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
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
