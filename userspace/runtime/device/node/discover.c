// SPDX-License-Identifier: MIT
#include "runtime/device/node/discover.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define CLASS_FOLDER "/sys/class/accel"
#define NODE_FOLDER "/dev/accel"
#define NODE_PREFIX "accel"
#define OUR_PARENT "/platform/braze"

#define MIB (1ULL << 20)

/* A node as it was found, or as it could not be used. */
struct finding {
	char path[sizeof(NODE_FOLDER "/") + NAME_MAX];
	struct bz_gpus gpus;
	struct braze_error *error;
};

/* Returns whether the search is over. */
typedef bool finding_fn(const struct finding *finding, void *context);

struct listing {
	enum bz_node_filter filter;
	void (*visit)(const struct braze_device *device, void *context);
	void *context;
};

static struct braze_error *probe(const char *path, struct bz_gpus *gpus)
{
	int fd;
	struct braze_error *error = bz_node_open(path, &fd);

	gpus->count = 0;
	if (error)
		return error;
	error = bz_node_list_gpus(fd, gpus);
	close(fd);
	return error;
}

struct braze_error *bz_node_probe(const char *path, struct bz_gpus *gpus)
{
	return bz_error_wrap(probe(path, gpus), "%s", path);
}

static int is_node(const struct dirent *entry)
{
	return !strncmp(entry->d_name, NODE_PREFIX, strlen(NODE_PREFIX));
}

/* Sysfs tells without opening it, which could wake another maker's hardware. */
static bool is_ours(const char *name)
{
	char link[sizeof(CLASS_FOLDER "/") + NAME_MAX], place[PATH_MAX] = "";

	snprintf(link, sizeof(link), CLASS_FOLDER "/%s", name);
	return readlink(link, place, sizeof(place) - 1) > 0 && strstr(place, OUR_PARENT);
}

static int is_our_node(const struct dirent *entry)
{
	return is_ours(entry->d_name);
}

static bool examine(const char *name, finding_fn *consider, void *context)
{
	struct finding finding;
	bool over;

	snprintf(finding.path, sizeof(finding.path), NODE_FOLDER "/%s", name);
	finding.error = probe(finding.path, &finding.gpus);
	over = consider(&finding, context);
	braze_error_free(finding.error);
	return over;
}

/* A container may have a node under another number than the host's. */
static int is_our_device(const struct dirent *entry)
{
	char path[sizeof(NODE_FOLDER "/") + NAME_MAX];
	struct stat status;

	snprintf(path, sizeof(path), NODE_FOLDER "/%s", entry->d_name);
	if (!is_node(entry) || stat(path, &status))
		return false;
	snprintf(path, sizeof(path), NODE_PREFIX "%u", minor(status.st_rdev));
	return is_ours(path);
}

/* Returns how many nodes there are. */
static int search(finding_fn *consider, void *context)
{
	struct dirent **entries = NULL;
	bool has_sysfs = !access(CLASS_FOLDER, R_OK), over = false;
	int count =
		scandir(NODE_FOLDER, &entries, has_sysfs ? is_our_device : is_node, versionsort);

	if (count <= 0) { /* to name the node that a container lacks */
		free(entries);
		entries = NULL;
		count = scandir(CLASS_FOLDER, &entries, is_our_node, versionsort);
	}
	for (int i = 0; i < count; i++) {
		over = over || examine(entries[i]->d_name, consider, context);
		free(entries[i]);
	}
	free(entries);
	return BZ_MAX(count, 0);
}

static bool has_gpu(const struct finding *finding)
{
	return !finding->error && finding->gpus.count;
}

static bool keep_if_it_has_gpu(const struct finding *finding, void *kept)
{
	if (has_gpu(finding))
		*(struct finding *)kept = *finding;
	return has_gpu(finding);
}

const char *bz_find_gpu_node(struct bz_arena *arena, struct bz_gpus *gpus)
{
	struct finding found = { 0 };

	search(keep_if_it_has_gpu, &found);
	*gpus = found.gpus;
	return has_gpu(&found) ? bz_strdup(arena, found.path) : NULL;
}

static void describe_gpus(const struct bz_gpus *gpus, char *text, size_t room)
{
	size_t length = 0;

	for (size_t i = 0; i < gpus->count && length < room; i++) {
		const struct bz_gpu *gpu = &gpus->items[i];

		length += snprintf(text + length, room - length, "%sGPU %u: %s, %llu MiB",
				   i ? "; " : "", gpu->index, gpu->info.target,
				   gpu->info.memory_bytes / MIB);
	}
}

static bool list_node(const struct finding *finding, void *context)
{
	const struct listing *listing = context;
	char text[4096] =
		"no GPU, so its jobs run on the CPU; start brazed on the host to serve one";
	struct braze_device device = {
		.name = finding->path,
		.description = finding->error ? braze_error_message(finding->error) : text,
		.usable = !finding->error,
	};

	describe_gpus(&finding->gpus, text, sizeof(text));
	if (has_gpu(finding) == (listing->filter == BZ_NODES_WITH_GPU))
		listing->visit(&device, listing->context);
	return false;
}

void bz_list_nodes(enum bz_node_filter filter,
		   void (*visit)(const struct braze_device *device, void *context), void *context)
{
	struct listing listing = { filter, visit, context };
	struct finding missing = { .path = BZ_FIRST_NODE };

	if (search(list_node, &listing))
		return;
	/* That name may be another maker's, so it is not opened. */
	missing.error = bz_node_absence(missing.path);
	list_node(&missing, &listing);
	braze_error_free(missing.error);
}
