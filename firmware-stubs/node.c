// SPDX-License-Identifier: MIT
#include "firmware-stubs/node.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <xf86drm.h>

#define DRIVER_NAME "braze"
#define MODULES "/sys/module"
#define CHARACTER_DEVICES "/sys/dev/char"
#define OUR_PARENT "/platform/" DRIVER_NAME "/"
#define CANNOT_OPEN "cannot open the node: "
#define ABSENT CANNOT_OPEN "No such file or directory; "

/* What the driver means by the errnos whose usual text would mislead. */
static const char *cause_of(int number)
{
	switch (number) {
	case ENOMEM:
		return "out of memory, or past the cgroup's limit";
	case ENOSPC:
		return "past the driver's limits for one client or tenant";
	case E2BIG:
		return "past the driver's limits for one job";
	case ENODEV:
		return "the driver has let go of the device";
	default:
		return strerror(number);
	}
}

struct braze_error *bz_node_error(const char *action)
{
	return bz_error_new(errno == ENOMEM ? BRAZE_ERROR_MEMORY : BRAZE_ERROR_DEVICE,
			    "cannot %s: %s", action, cause_of(errno));
}

static struct braze_error *check_driver(int fd)
{
	drmVersion *version = drmGetVersion(fd);
	struct braze_error *error = NULL;

	if (!version)
		return bz_node_error("identify the driver");
	if (strcmp(version->name, DRIVER_NAME) != 0)
		error = bz_error_new(BRAZE_ERROR_DEVICE, "its driver is %s, not " DRIVER_NAME,
				     version->name);
	drmFreeVersion(version);
	return error;
}

/* A container often sees the host's sysfs, which tells whose turn it is to act. */
struct braze_error *bz_node_absence(const char *path)
{
	if (access(MODULES, F_OK))
		return bz_error_new(
			BRAZE_ERROR_DEVICE,
			ABSENT "load braze.ko on the host, and give a container --device %s", path);
	if (access(MODULES "/" DRIVER_NAME, F_OK))
		return bz_error_new(
			BRAZE_ERROR_DEVICE, ABSENT
			"braze.ko is not loaded: on the host, install braze-dkms, which needs Linux 6.1 or later and its headers, and run `modprobe braze`");
	if (access(BZ_DRIVER_FOLDER "/" DRIVER_NAME, F_OK))
		return bz_error_new(BRAZE_ERROR_DEVICE,
				    ABSENT "the device is unbound: write " DRIVER_NAME
					   " to %s/bind",
				    BZ_DRIVER_FOLDER);
	return bz_error_new(BRAZE_ERROR_DEVICE,
			    ABSENT "braze.ko is loaded, so give the container --device %s", path);
}

static struct braze_error *permission_failure(const struct stat *status)
{
	char advice[96] = "add a udev rule on the host, as braze-dkms does";

	if (status->st_mode & S_IRGRP && status->st_mode & S_IWGRP)
		snprintf(advice, sizeof(advice),
			 "join that group, or give a container the CDI device or --group-add %u",
			 status->st_gid);
	return bz_error_new(
		BRAZE_ERROR_DEVICE,
		CANNOT_OPEN
		"%s; it has mode %04o, owner %u and group %u, and user %u needs to read and write it: %s",
		strerror(EACCES), status->st_mode & ALLPERMS, status->st_uid, status->st_gid,
		geteuid(), advice);
}

/* For the errno of open(). @status is all zeros if the node cannot even be seen. */
static struct braze_error *open_failure(const char *path, const struct stat *status)
{
	switch (errno) {
	case EMFILE:
		return bz_error_new(BRAZE_ERROR_DEVICE, CANNOT_OPEN
				    "too many open files, or too many clients of this tenant");
	case ENOENT:
		return bz_node_absence(path);
	case EPERM:
		return bz_error_new(
			BRAZE_ERROR_DEVICE,
			CANNOT_OPEN
			"%m; this cgroup may not use it, so give the container --device %s",
			path);
	case EACCES:
		if (status->st_mode)
			return permission_failure(status);
		break;
	default:
		break;
	}
	return bz_node_error("open the node");
}

bool bz_node_may_be_ours(const struct stat *status)
{
	unsigned int kind = major(status->st_rdev);
	char link[64], place[PATH_MAX] = "";

	if (!S_ISCHR(status->st_mode) || (kind != BZ_ACCEL_MAJOR && kind != BZ_MISC_MAJOR))
		return false;
	if (access(CHARACTER_DEVICES, R_OK))
		return true;
	snprintf(link, sizeof(link), CHARACTER_DEVICES "/%u:%u", kind, minor(status->st_rdev));
	return readlink(link, place, sizeof(place) - 1) > 0 && strstr(place, OUR_PARENT);
}

struct braze_error *bz_node_open(const char *path, int *fd)
{
	struct stat status = { 0 };
	struct braze_error *error;

	*fd = -1;
	/* Merely opening some other device can have effects. */
	if (!stat(path, &status) && !bz_node_may_be_ours(&status) &&
	    (!S_ISCHR(status.st_mode) || major(status.st_rdev) != BZ_ACCEL_MAJOR))
		return bz_error_new(BRAZE_ERROR_DEVICE, "this is not an accelerator's device node");
	*fd = open(path, O_RDWR | O_CLOEXEC);
	if (*fd < 0)
		return open_failure(path, &status);
	error = check_driver(*fd);
	if (error) {
		close(*fd);
		*fd = -1;
	}
	return error;
}

static bool query(int fd, enum drm_braze_query_type type, uint32_t index, void *answer, size_t size)
{
	struct drm_braze_query call = {
		.type = type,
		.index = index,
		.pointer = (uintptr_t)answer,
		.size = (uint32_t)size,
	};

	return !drmIoctl(fd, DRM_IOCTL_BRAZE_QUERY, &call);
}

struct braze_error *bz_node_describe(int fd, struct drm_braze_device_info *info)
{
	if (!query(fd, DRM_BRAZE_QUERY_DEVICE, 0, info, sizeof(*info)))
		return bz_node_error("query the device");
	return NULL;
}

void bz_node_read_notice(int fd, struct drm_braze_notice *notice)
{
	if (!query(fd, DRM_BRAZE_QUERY_NOTICE, 0, notice, sizeof(*notice)))
		*notice = (struct drm_braze_notice){ 0 };
}

struct braze_error *bz_node_list_gpus(int fd, struct bz_gpus *gpus)
{
	struct drm_braze_device_info device = { 0 };
	struct braze_error *error = bz_node_describe(fd, &device);

	gpus->count = 0;
	for (uint32_t index = 0; index < BZ_COUNT_OF(gpus->items) && !error; index++) {
		struct bz_gpu *gpu = &gpus->items[gpus->count];

		if (!(device.engines & 1U << index))
			continue;
		gpu->index = index;
		if (query(fd, DRM_BRAZE_QUERY_ENGINE, index, &gpu->info, sizeof(gpu->info)))
			gpus->count++;
		else if (errno != ENOENT) /* it went offline just now */
			error = bz_node_error("query a GPU");
	}
	return error;
}
