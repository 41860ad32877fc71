// SPDX-License-Identifier: GPL-2.0-only
/* Pins the ABI. It is compiled for 64-bit and for 32-bit callers. */
#include <stddef.h>

#include "uapi/braze_accel.h"

#define SIZE(type, size) _Static_assert(sizeof(struct type) == (size), #type)
#define FIELD(type, field, offset, size)                                    \
	_Static_assert(offsetof(struct type, field) == (offset) &&          \
			       sizeof(((struct type *)0)->field) == (size), \
		       #type "." #field)
#define NUMBER(name, number) _Static_assert(DRM_IOCTL_BRAZE_##name == (number), #name)

SIZE(braze_cmd_header, 8);
FIELD(braze_cmd_header, opcode, 0, 4);
FIELD(braze_cmd_header, length, 4, 4);

SIZE(braze_cmd_range, 16);
FIELD(braze_cmd_range, buffer, 0, 4);
FIELD(braze_cmd_range, access, 4, 4);
FIELD(braze_cmd_range, offset, 8, 4);
FIELD(braze_cmd_range, bytes, 12, 4);

SIZE(braze_cmd_dispatch, 48);
FIELD(braze_cmd_dispatch, header, 0, 8);
FIELD(braze_cmd_dispatch, kernel, 8, 4);
FIELD(braze_cmd_dispatch, tasks, 12, 4);
FIELD(braze_cmd_dispatch, grain, 16, 4);
FIELD(braze_cmd_dispatch, scratch, 20, 4);
FIELD(braze_cmd_dispatch, first_size, 24, 4);
FIELD(braze_cmd_dispatch, size_count, 28, 4);
FIELD(braze_cmd_dispatch, range_offset, 32, 4);
FIELD(braze_cmd_dispatch, range_stride, 36, 4);
FIELD(braze_cmd_dispatch, range_count, 40, 4);
FIELD(braze_cmd_dispatch, flags, 44, 4);

SIZE(braze_cmd_fault, 24);
FIELD(braze_cmd_fault, command, 0, 4);
FIELD(braze_cmd_fault, check, 4, 4);
FIELD(braze_cmd_fault, index, 8, 8);
FIELD(braze_cmd_fault, extent, 16, 8);

SIZE(braze_code_header, 48);
FIELD(braze_code_header, magic, 0, 4);
FIELD(braze_code_header, kernel_offset, 4, 4);
FIELD(braze_code_header, kernel_stride, 8, 4);
FIELD(braze_code_header, kernel_count, 12, 4);
FIELD(braze_code_header, target, 16, 32);

SIZE(braze_code_options, 8);
FIELD(braze_code_options, flags, 0, 4);
FIELD(braze_code_options, threads, 4, 4);

SIZE(braze_code_kernel, 16);
FIELD(braze_code_kernel, offset, 0, 8);
FIELD(braze_code_kernel, size, 8, 8);

SIZE(drm_braze_array, 16);
FIELD(drm_braze_array, pointer, 0, 8);
FIELD(drm_braze_array, count, 8, 4);
FIELD(drm_braze_array, stride, 12, 4);

SIZE(drm_braze_query, 24);
FIELD(drm_braze_query, type, 0, 4);
FIELD(drm_braze_query, index, 4, 4);
FIELD(drm_braze_query, pointer, 8, 8);
FIELD(drm_braze_query, size, 16, 4);
FIELD(drm_braze_query, pad, 20, 4);

SIZE(drm_braze_device_info, 80);
FIELD(drm_braze_device_info, version, 0, 4);
FIELD(drm_braze_device_info, engines, 4, 4);
FIELD(drm_braze_device_info, max_buffer_bytes, 8, 8);
FIELD(drm_braze_device_info, max_queued_bytes, 16, 8);
FIELD(drm_braze_device_info, max_time_limit_ns, 24, 8);
FIELD(drm_braze_device_info, slice_ns, 32, 8);
FIELD(drm_braze_device_info, max_buffers, 40, 4);
FIELD(drm_braze_device_info, max_queues, 44, 4);
FIELD(drm_braze_device_info, max_cpu_workers, 48, 4);
FIELD(drm_braze_device_info, queue_depth, 52, 4);
FIELD(drm_braze_device_info, kept_results, 56, 4);
FIELD(drm_braze_device_info, max_job_buffers, 60, 4);
FIELD(drm_braze_device_info, max_job_waits, 64, 4);
FIELD(drm_braze_device_info, max_parameters, 68, 4);
FIELD(drm_braze_device_info, max_command_bytes, 72, 4);
FIELD(drm_braze_device_info, max_clients, 76, 4);

SIZE(drm_braze_engine_info, 48);
FIELD(drm_braze_engine_info, target, 0, 32);
FIELD(drm_braze_engine_info, memory_bytes, 32, 8);
FIELD(drm_braze_engine_info, max_workers, 40, 4);
FIELD(drm_braze_engine_info, max_tenant_workers, 44, 4);

SIZE(drm_braze_buffer, 40);
FIELD(drm_braze_buffer, size, 0, 8);
FIELD(drm_braze_buffer, data, 8, 8);
FIELD(drm_braze_buffer, flags, 16, 4);
FIELD(drm_braze_buffer, handle, 20, 4);
FIELD(drm_braze_buffer, id, 24, 8);
FIELD(drm_braze_buffer, mmap_offset, 32, 8);

SIZE(drm_braze_queue_create, 24);
FIELD(drm_braze_queue_create, flags, 0, 4);
FIELD(drm_braze_queue_create, priority, 4, 4);
FIELD(drm_braze_queue_create, eventfd, 8, 4);
FIELD(drm_braze_queue_create, engine, 12, 4);
FIELD(drm_braze_queue_create, queue, 16, 4);
FIELD(drm_braze_queue_create, pad, 20, 4);

SIZE(drm_braze_queue, 8);
FIELD(drm_braze_queue, queue, 0, 4);
FIELD(drm_braze_queue, pad, 4, 4);

SIZE(drm_braze_stream, 64);
FIELD(drm_braze_stream, engine_class, 0, 4);
FIELD(drm_braze_stream, code, 4, 4);
FIELD(drm_braze_stream, commands, 8, 8);
FIELD(drm_braze_stream, preparation, 16, 8);
FIELD(drm_braze_stream, parameters, 24, 8);
FIELD(drm_braze_stream, command_bytes, 32, 4);
FIELD(drm_braze_stream, preparation_bytes, 36, 4);
FIELD(drm_braze_stream, parameter_count, 40, 4);
FIELD(drm_braze_stream, pad, 44, 4);
FIELD(drm_braze_stream, scratch_bytes, 48, 8);
FIELD(drm_braze_stream, cache_bytes, 56, 8);

SIZE(drm_braze_job_buffer, 24);
FIELD(drm_braze_job_buffer, handle, 0, 4);
FIELD(drm_braze_job_buffer, access, 4, 4);
FIELD(drm_braze_job_buffer, offset, 8, 8);
FIELD(drm_braze_job_buffer, size, 16, 8);

SIZE(drm_braze_point, 16);
FIELD(drm_braze_point, queue, 0, 4);
FIELD(drm_braze_point, pad, 4, 4);
FIELD(drm_braze_point, point, 8, 8);

SIZE(drm_braze_submit, 80);
FIELD(drm_braze_submit, queue, 0, 4);
FIELD(drm_braze_submit, flags, 4, 4);
FIELD(drm_braze_submit, streams, 8, 16);
FIELD(drm_braze_submit, buffers, 24, 16);
FIELD(drm_braze_submit, waits, 40, 16);
FIELD(drm_braze_submit, time_limit_ns, 56, 8);
FIELD(drm_braze_submit, wait_limit_ns, 64, 8);
FIELD(drm_braze_submit, point, 72, 8);

SIZE(drm_braze_result, 64);
FIELD(drm_braze_result, status, 0, 4);
FIELD(drm_braze_result, fallback, 4, 4);
FIELD(drm_braze_result, engine_class, 8, 4);
FIELD(drm_braze_result, engine, 12, 4);
FIELD(drm_braze_result, wait_ns, 16, 8);
FIELD(drm_braze_result, gpu_ns, 24, 8);
FIELD(drm_braze_result, cpu_ns, 32, 8);
FIELD(drm_braze_result, fault, 40, 24);

SIZE(drm_braze_wait, 88);
FIELD(drm_braze_wait, job, 0, 16);
FIELD(drm_braze_wait, deadline_ns, 16, 8);
FIELD(drm_braze_wait, result, 24, 64);

SIZE(drm_braze_worker_open, 8);
FIELD(drm_braze_worker_open, flags, 0, 4);
FIELD(drm_braze_worker_open, fd, 4, 4);

SIZE(drm_braze_shutdown, 8);
FIELD(drm_braze_shutdown, flags, 0, 4);
FIELD(drm_braze_shutdown, pad, 4, 4);

SIZE(drm_braze_engine_register, 64);
FIELD(drm_braze_engine_register, flags, 0, 4);
FIELD(drm_braze_engine_register, fd, 4, 4);
FIELD(drm_braze_engine_register, index, 8, 4);
FIELD(drm_braze_engine_register, pad, 12, 4);
FIELD(drm_braze_engine_register, info, 16, 48);

SIZE(drm_braze_tenant, 24);
FIELD(drm_braze_tenant, cgroup, 0, 8);
FIELD(drm_braze_tenant, gpu_memory_bytes, 8, 8);
FIELD(drm_braze_tenant, weight, 16, 4);
FIELD(drm_braze_tenant, max_priority, 20, 4);

SIZE(drm_braze_policy, 40);
FIELD(drm_braze_policy, tenant, 0, 24);
FIELD(drm_braze_policy, host_memory_bytes, 24, 8);
FIELD(drm_braze_policy, flags, 32, 4);
FIELD(drm_braze_policy, owner, 36, 4);

SIZE(drm_braze_notice, 256);

SIZE(drm_braze_engine_account, 24);
FIELD(drm_braze_engine_account, pid, 0, 4);
FIELD(drm_braze_engine_account, pad, 4, 4);
FIELD(drm_braze_engine_account, bytes, 8, 8);
FIELD(drm_braze_engine_account, freeing_bytes, 16, 8);

SIZE(drm_braze_engine_accept, 40);
FIELD(drm_braze_engine_accept, flags, 0, 4);
FIELD(drm_braze_engine_accept, fd, 4, 4);
FIELD(drm_braze_engine_accept, client, 8, 8);
FIELD(drm_braze_engine_accept, tenant, 16, 24);

SIZE(drm_braze_work_buffer, 48);
FIELD(drm_braze_work_buffer, id, 0, 8);
FIELD(drm_braze_work_buffer, mmap_offset, 8, 8);
FIELD(drm_braze_work_buffer, buffer_size, 16, 8);
FIELD(drm_braze_work_buffer, offset, 24, 8);
FIELD(drm_braze_work_buffer, size, 32, 8);
FIELD(drm_braze_work_buffer, access, 40, 4);
FIELD(drm_braze_work_buffer, flags, 44, 4);

SIZE(drm_braze_work, 136);
FIELD(drm_braze_work, ticket, 0, 8);
FIELD(drm_braze_work, id, 8, 8);
FIELD(drm_braze_work, kind, 16, 4);
FIELD(drm_braze_work, flags, 20, 4);
FIELD(drm_braze_work, slice_ns, 24, 8);
FIELD(drm_braze_work, first_command, 32, 4);
FIELD(drm_braze_work, buffer_offset, 36, 4);
FIELD(drm_braze_work, buffer_stride, 40, 4);
FIELD(drm_braze_work, buffer_count, 44, 4);
FIELD(drm_braze_work, parameter_offset, 48, 4);
FIELD(drm_braze_work, parameter_count, 52, 4);
FIELD(drm_braze_work, command_offset, 56, 4);
FIELD(drm_braze_work, command_bytes, 60, 4);
FIELD(drm_braze_work, preparation_offset, 64, 4);
FIELD(drm_braze_work, preparation_bytes, 68, 4);
FIELD(drm_braze_work, scratch_bytes, 72, 8);
FIELD(drm_braze_work, cache_bytes, 80, 8);
FIELD(drm_braze_work, code, 88, 48);

SIZE(drm_braze_worker_fetch, 56);
FIELD(drm_braze_worker_fetch, ticket, 0, 8);
FIELD(drm_braze_worker_fetch, outcome, 8, 4);
FIELD(drm_braze_worker_fetch, next_command, 12, 4);
FIELD(drm_braze_worker_fetch, fault, 16, 24);
FIELD(drm_braze_worker_fetch, work, 40, 8);
FIELD(drm_braze_worker_fetch, size, 48, 4);
FIELD(drm_braze_worker_fetch, flags, 52, 4);

SIZE(drm_braze_worker_announce, 8);
FIELD(drm_braze_worker_announce, ticket, 0, 8);

NUMBER(QUERY, 0xc0186440);
NUMBER(BUFFER_CREATE, 0xc0286441);
NUMBER(BUFFER_SEAL, 0xc0286442);
NUMBER(BUFFER_INFO, 0xc0286443);
NUMBER(QUEUE_CREATE, 0xc0186444);
NUMBER(QUEUE_DESTROY, 0x40086445);
NUMBER(QUEUE_ACKNOWLEDGE, 0x40086446);
NUMBER(SUBMIT, 0xc0506447);
NUMBER(WAIT, 0xc0586448);
NUMBER(WORKER_OPEN, 0xc0086449);
NUMBER(SHUTDOWN, 0x4008644a);
NUMBER(ENGINE_REGISTER, 0xc040644b);
NUMBER(TENANT_SET, 0x4018644c);
NUMBER(POLICY_SET, 0x4028644d);
NUMBER(POLICY_GET, 0xc028644e);
NUMBER(NOTICE_SET, 0x4100644f);
NUMBER(ENGINE_ACCEPT, 0xc0286480);
NUMBER(ENGINE_ACCOUNT, 0xc0186481);
NUMBER(WORKER_FETCH, 0xc0386490);
NUMBER(WORKER_ANNOUNCE, 0x40086491);
