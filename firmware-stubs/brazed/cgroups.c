// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "firmware-stubs/brazed/log.h"

#define TENANT_PREFIX "tenant-"
#define UNIFIED_PREFIX "0::"

static struct braze_error *write_file(const char *folder, const char *name, const char *text)
{
	struct braze_error *error = NULL;
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		error = bz_error_wrap(bz_system_error("write to it"), "%s", path);
	if (fd >= 0)
		close(fd);
	return error;
}

static struct braze_error *write_number(const char *folder, const char *name, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	return write_file(folder, name, text);
}

static struct braze_error *make_cgroup(const char *folder, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s", folder, name);
	if (mkdir(path, 0755) && errno != EEXIST)
		return bz_error_wrap(bz_system_error("make the cgroup"), "%s", path);
	return NULL;
}

struct braze_error *bz_cgroup_enter(const char *path)
{
	return write_file(path, "cgroup.procs", "0");
}

static struct braze_error *find_own(char folder[PATH_MAX])
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX / 2];
	bool found = false;

	while (file && !found && fgets(line, sizeof(line), file))
		found = bz_starts_with(line, UNIFIED_PREFIX);
	if (file)
		fclose(file);
	if (!found)
		return bz_error_new(BRAZE_ERROR_DEVICE, "the daemon is in no cgroup of version 2");
	line[strcspn(line, "\n")] = '\0';
	snprintf(folder, PATH_MAX, BZ_CGROUP_ROOT "%s", line + strlen(UNIFIED_PREFIX));
	return NULL;
}

struct braze_error *bz_cgroups_start(char folder[PATH_MAX])
{
	char leaf[PATH_MAX];
	struct braze_error *error = find_own(folder) ?: make_cgroup(folder, "daemon", leaf);

	return error			     ?:
		       bz_cgroup_enter(leaf) ?:
		       write_file(folder, "cgroup.subtree_control", "+memory +cpu");
}

struct braze_error *bz_cgroups_provide(const char *folder, const struct drm_braze_tenant *tenant,
				       uint64_t memory_bytes, char path[PATH_MAX])
{
	struct braze_error *error;
	char name[32];

	snprintf(name, sizeof(name), TENANT_PREFIX "%llu", tenant->cgroup);
	error = make_cgroup(folder, name, path) ?: write_number(path, "cpu.weight", tenant->weight);
	return error ?: write_number(path, "memory.max", memory_bytes ?: BZ_MAX_SIZE);
}

static bool has_worker(struct bz_children *children, uint64_t tenant)
{
	bz_each_child(child, children)
		if (child->tenant.cgroup == tenant)
			return true;
	return false;
}

/* A compiler outlives its worker by a moment, and its cgroup then goes at a later call. */
void bz_cgroups_prune(const char *folder, struct bz_children *children)
{
	char pattern[PATH_MAX];
	glob_t found = { 0 };

	snprintf(pattern, sizeof(pattern), "%s/" TENANT_PREFIX "*", folder);
	glob(pattern, GLOB_NOESCAPE | GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *id = basename(found.gl_pathv[i]) + strlen(TENANT_PREFIX);

		if (!has_worker(children, strtoull(id, NULL, 10)))
			rmdir(found.gl_pathv[i]);
	}
	globfree(&found);
}
