# SPDX-License-Identifier: GPL-2.0-only

obj-m := braze.o

braze-y := \
	kernel/braze_buffer.o \
	kernel/braze_client.o \
	kernel/braze_deadline.o \
	kernel/braze_device.o \
	kernel/braze_drv.o \
	kernel/braze_engine.o \
	kernel/braze_holding.o \
	kernel/braze_job.o \
	kernel/braze_params.o \
	kernel/braze_policy.o \
	kernel/braze_query.o \
	kernel/braze_queue.o \
	kernel/braze_sched.o \
	kernel/braze_submit.o \
	kernel/braze_sysfs.o \
	kernel/braze_tenant.o \
	kernel/braze_user.o \
	kernel/braze_validate.o \
	kernel/braze_work.o \
	kernel/braze_worker.o \
	kernel/braze_worker_fd.o

ccflags-y := -I$(src)

# Distributions backport, so features are looked for and versions are not compared.
braze-have = $(shell grep -qw $(2) $(srctree)/include/$(1) && echo -DHAVE_$(3))
ccflags-y += $(call braze-have,linux/hrtimer.h,hrtimer_setup,HRTIMER_SETUP)
