// SPDX-License-Identifier: MIT
#include "cli/top_sample.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <braze/braze.h>

#include "base/clock.h"
#include "base/driver.h"
#include "base/map.h"
#include "base/printable.h"
#include "base/text.h"

#define MAX_FILE_BYTES 8192

const struct top_metric top_usages[TOP_USAGES] = {
	[TOP_GPU_NS] = { "drm-engine-gpu", "gpu_ns", "braze_client_gpu_seconds_total",
			 "Time for which its jobs held a GPU." },
	[TOP_CPU_NS] = { "drm-engine-cpu", "cpu_ns", "braze_client_cpu_seconds_total",
			 "Time for which its CPU workers had jobs." },
	[TOP_WAIT_NS] = { "braze-wait-ns", "wait_ns", "braze_client_wait_seconds_total",
			  "Time for which its finished jobs waited." },
	[TOP_JOBS] = { "braze-jobs", "jobs", "braze_client_jobs_total", "Its finished jobs." },
	[TOP_FALLBACKS] = { "braze-fallbacks", "fallbacks", "braze_client_fallbacks_total",
			    "Its jobs that went to the CPU." },
	[TOP_MEMORY_BYTES] = { "drm-total-memory", "memory_bytes", "braze_client_memory_bytes",
			       "The host's memory that its buffers take." },
	[TOP_GPU_MEMORY_BYTES] = { "drm-total-vram", "gpu_memory_bytes",
				   "braze_client_gpu_memory_bytes",
				   "The GPU memory that its workers hold." },
};

const struct top_metric top_totals[TOP_TOTALS] = {
	[TOP_GPUS] = { "engines", "gpus", "braze_gpus", "GPUs that a daemon serves." },
	[TOP_CLIENTS] = { "clients", "clients", "braze_clients", "Clients of the node." },
	[TOP_GPU_JOBS] = { "jobs_gpu", "gpu_jobs", "braze_gpu_jobs_total",
			   "Jobs that succeeded on a GPU." },
	[TOP_CPU_JOBS] = { "jobs_cpu", "cpu_jobs", "braze_cpu_jobs_total",
			   "Jobs that succeeded on the CPU." },
	[TOP_FAILED_JOBS] = { "jobs_failed", "failed_jobs", "braze_failed_jobs_total",
			      "Jobs that failed or were cancelled." },
	[TOP_ALL_FALLBACKS] = { "fallbacks", "fallbacks", "braze_fallbacks_total",
				"Jobs that went to the CPU." },
};

struct scan {
	struct bz_arena *arena;
	struct top_sample *sample;
	struct bz_map seen; /* the ids of clients, for several fds can lead to one */
};

/* "" if it cannot be read, as when its process has just gone. */
static char *read_text(struct bz_arena *arena, const char *path)
{
	char text[MAX_FILE_BYTES];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = 0;

	if (fd >= 0) {
		length = read(fd, text, sizeof(text));
		close(fd);
	}
	return bz_strndup(arena, text, BZ_MAX(length, 0));
}

static const char *made_printable(char *name)
{
	size_t length = strlen(name);

	if (length && name[length - 1] == '\n')
		name[length - 1] = 0;
	for (char *rest = name; *(rest += bz_printable_length(rest));)
		*rest = '?';
	return name;
}

static uint64_t field(struct bz_arena *arena, const char *fdinfo, const char *key)
{
	const char *label = bz_format(arena, "\n%s:", key), *found = strstr(fdinfo, label);
	uint64_t value;
	char *unit;

	if (!found)
		return 0;
	value = strtoull(found + strlen(label), &unit, 10);
	if (!strncmp(unit, " KiB", 4))
		return value << 10;
	return strncmp(unit, " MiB", 4) ? value : value << 20;
}

/* The driver knows only the cgroup's id. Unless the process has moved, it is one of those above. */
static const char *tenant_name(struct bz_arena *arena, int pid, uint64_t id)
{
	char *lines = read_text(arena, bz_format(arena, "/proc/%d/cgroup", pid)), *path = NULL;
	struct stat status;

	while (lines && !path) {
		char *line = strsep(&lines, "\n");

		if (!strncmp(line, "0::", 3))
			path = line + 3;
	}
	while (path) {
		char *slash = strrchr(path, '/');

		if (!stat(bz_format(arena, BZ_CGROUP_ROOT "%s", path), &status) &&
		    status.st_ino == id)
			return *path ? made_printable(path) : "/";
		if (!slash)
			break;
		*slash = 0;
	}
	return bz_format(arena, "%" PRIu64, id);
}

static void add_client(struct scan *scan, int pid, const char *fd)
{
	struct bz_arena *arena = scan->arena;
	const char *fdinfo = read_text(arena, bz_format(arena, "/proc/%d/fdinfo/%s", pid, fd));
	struct top_client client = { .id = field(arena, fdinfo, "drm-client-id"),
				     .tenant_id = field(arena, fdinfo, "braze-tenant"),
				     .pid = pid };
	void **seen = bz_map_slot(arena, &scan->seen, &client.id, sizeof(client.id));

	if (!client.tenant_id || *seen)
		return;
	*seen = scan;
	client.tenant = tenant_name(arena, pid, client.tenant_id);
	client.command = made_printable(read_text(arena, bz_format(arena, "/proc/%d/comm", pid)));
	for (int i = 0; i < TOP_USAGES; i++)
		client.usage[i] = field(arena, fdinfo, top_usages[i].source);
	bz_vec_push(arena, &scan->sample->clients, client);
}

/* Asks no file server, for any process may have a file of one that is down. */
static bool is_accelerator(int folder, const char *fd)
{
	struct statx status;

	return !statx(folder, fd, AT_STATX_DONT_SYNC, STATX_TYPE, &status) &&
	       S_ISCHR(status.stx_mode) &&
	       (status.stx_rdev_major == BZ_ACCEL_MAJOR || status.stx_rdev_major == BZ_MISC_MAJOR);
}

static void close_folder(void *folder)
{
	closedir(folder);
}

static void scan_process(struct scan *scan, struct bz_arena *scratch, int pid)
{
	DIR *fds = opendir(bz_format(scratch, "/proc/%d/fd", pid));
	const struct dirent *entry;

	if (!fds)
		return;
	bz_arena_defer(scratch, close_folder, fds);
	while ((entry = readdir(fds)))
		if (is_accelerator(dirfd(fds), entry->d_name))
			add_client(scan, pid, entry->d_name);
}

static void free_matches(void *matches)
{
	globfree(matches);
}

static const glob_t *match(struct bz_arena *arena, const char *pattern, int flags)
{
	glob_t *matches = bz_new(arena, glob_t);

	glob(pattern, flags, NULL, matches);
	bz_arena_defer(arena, free_matches, matches);
	return matches;
}

static void add_clients(struct bz_arena *arena, struct top_sample *sample)
{
	const glob_t *processes = match(arena, "/proc/[0-9]*", GLOB_NOSORT);
	struct bz_arena *scratch = bz_arena_within(arena);
	struct scan scan = { arena, sample, { 0 } };

	for (size_t i = 0; i < processes->gl_pathc; i++) {
		scan_process(&scan, scratch,
			     (int)strtol(basename(processes->gl_pathv[i]), NULL, 10));
		bz_arena_release(scratch);
	}
}

static void add_nodes(struct bz_arena *arena, struct top_sample *sample)
{
	const glob_t *folders = match(arena, BZ_NODE_FOLDERS, GLOB_BRACE);

	for (size_t i = 0; i < folders->gl_pathc; i++) {
		const char *folder = folders->gl_pathv[i];
		struct top_node node = { .name = bz_node_name(basename(folder)) };

		for (int k = 0; k < TOP_TOTALS; k++) {
			const char *path =
				bz_format(arena, "%s/device/%s", folder, top_totals[k].source);

			node.totals[k] = strtoull(read_text(arena, path), NULL, 10);
		}
		node.totals[TOP_GPUS] = __builtin_popcountll(node.totals[TOP_GPUS]);
		bz_vec_push(arena, &sample->nodes, node);
	}
}

static int in_order(const void *first, const void *second)
{
	const struct top_client *a = first, *b = second;

	if (a->tenant_id != b->tenant_id)
		return a->tenant_id < b->tenant_id ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static void note_absence(const struct braze_device *device, void *context)
{
	struct braze_error **error = context;

	if (!*error && !device->usable && *device->name == '/')
		*error = bz_error_new(BRAZE_ERROR_DEVICE, "%s: %s", device->name,
				      device->description);
}

struct top_sample top_take_sample(struct bz_arena *arena)
{
	struct top_sample sample = { .time_ns = bz_nanoseconds() };
	struct braze_error *absence = NULL;

	add_nodes(arena, &sample);
	add_clients(arena, &sample);
	if (sample.clients.count)
		qsort(sample.clients.items, sample.clients.count, sizeof(struct top_client),
		      in_order);
	else if (!sample.nodes.count && access(BZ_FIRST_NODE, F_OK))
		braze_list_devices(note_absence, (void *)&absence);
	bz_raise_if(absence);
	return sample;
}

const struct top_client *top_find(const struct top_sample *sample, const struct top_client *client)
{
	if (!sample->clients.count)
		return NULL;
	return bsearch(client, sample->clients.items, sample->clients.count, sizeof(*client),
		       in_order);
}
