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
	kernel/braze_node.o \
	kernel/braze_params.o \
	kernel/braze_place.o \
	kernel/braze_policy.o \
	kernel/braze_prime.o \
	kernel/braze_query.o \
	kernel/braze_queue.o \
	kernel/braze_sched.o \
	kernel/braze_slice.o \
	kernel/braze_submit.o \
	kernel/braze_sysfs.o \
	kernel/braze_tenant.o \
	kernel/braze_user.o \
	kernel/braze_validate.o \
	kernel/braze_work.o \
	kernel/braze_worker.o \
	kernel/braze_worker_fd.o

braze-y += kernel/braze_front_$(if $(CONFIG_DRM_ACCEL),accel,misc).o

# Linux has allowed declarations among statements, as guard() makes them, only since 6.5.
ccflags-y := -I$(src) -Wno-declaration-after-statement

# Distributions backport, so features are looked for and versions are not compared.
braze-have = $(shell grep -qsw '$(2)' $(srctree)/include/$(1) && echo -DHAVE_$(3))
ccflags-y += $(call braze-have,drm/drm_file.h,client_id,DRM_CLIENT_ID)
ccflags-y += $(call braze-have,linux/eventfd.h,eventfd_signal.*__u64 n,EVENTFD_SIGNAL_COUNT)
ccflags-y += $(call braze-have,linux/hrtimer.h,hrtimer_setup,HRTIMER_SETUP)
ccflags-y += $(call braze-have,linux/mm.h,vm_flags_set,VM_FLAGS_SET)
ccflags-y += $(call braze-have,linux/shmem_fs.h,vma_flags_t,SHMEM_VMA_FLAGS)
