// SPDX-License-Identifier: MIT
#include "runtime/device/node/discover.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NODE_FOLDER "/dev/accel"
#define NODE_PREFIX "accel"

#define MIB (1ULL << 20)

/* A node as it was found, or as it could not be used. */
struct finding {
	char path[sizeof(NODE_FOLDER "/") + NAME_MAX];
	struct bz_gpus gpus;
	struct drm_braze_notice notice;
	struct braze_error *error;
};

/* Returns whether the search is over. */
typedef bool finding_fn(const struct finding *finding, void *context);

struct listing {
	enum bz_node_filter filter;
	void (*visit)(const struct braze_device *device, void *context);
	void *context;
};

static struct braze_error *probe(const char *path, struct bz_gpus *gpus,
				 struct drm_braze_notice *notice)
{
	int fd;
	struct braze_error *error = bz_node_open(path, &fd);

	gpus->count = 0;
	if (error)
		return error;
	error = bz_node_list_gpus(fd, gpus);
	bz_node_read_notice(fd, notice);
	close(fd);
	return error;
}

struct braze_error *bz_node_probe(const char *path, struct bz_gpus *gpus)
{
	return bz_error_wrap(probe(path, gpus, &(struct drm_braze_notice){ 0 }), "%s", path);
}

static bool examine(const char *name, finding_fn *consider, void *context)
{
	struct finding finding = { 0 };
	bool over;

	snprintf(finding.path, sizeof(finding.path), NODE_FOLDER "/%s", name);
	finding.error = probe(finding.path, &finding.gpus, &finding.notice);
	over = consider(&finding, context);
	braze_error_free(finding.error);
	return over;
}

/* Returns how many nodes there are. A container may number them differently from the host. */
static int search(finding_fn *consider, void *context)
{
	glob_t present = { 0 }, known = { 0 };
	struct stat status;
	bool over = false;
	int count = 0;

	glob(NODE_FOLDER "/" NODE_PREFIX "*", 0, NULL, &present);
	for (size_t i = 0; !over && i < present.gl_pathc; i++) {
		if (stat(present.gl_pathv[i], &status) || !bz_node_may_be_ours(&status))
			continue;
		over = examine(basename(present.gl_pathv[i]), consider, context);
		count++;
	}
	globfree(&present);

	/* Sysfs names the node that a container lacks. */
	if (!count && !glob(BZ_NODE_FOLDERS, GLOB_BRACE, NULL, &known)) {
		examine(bz_node_name(basename(known.gl_pathv[0])), consider, context);
		count++;
	}
	globfree(&known);
	return count;
}

static enum bz_node_filter kind_of(const struct finding *finding)
{
	if (finding->error)
		return BZ_NODES_UNUSABLE;
	return finding->gpus.count ? BZ_NODES_WITH_GPU : BZ_NODES_WITHOUT_GPU;
}

struct choice {
	enum bz_node_filter filter;
	struct finding found; /* Its path is empty until one is found. */
};

static bool keep_if_it_suits(const struct finding *finding, void *context)
{
	struct choice *choice = context;

	if (kind_of(finding) == choice->filter)
		choice->found = *finding;
	return *choice->found.path;
}

const char *bz_find_node(enum bz_node_filter filter, struct bz_arena *arena, struct bz_gpus *gpus)
{
	struct choice choice = { .filter = filter };

	search(keep_if_it_suits, &choice);
	*gpus = choice.found.gpus;
	return *choice.found.path ? bz_strdup(arena, choice.found.path) : NULL;
}

static void describe(const struct finding *finding, char *text, size_t room)
{
	const struct bz_gpus *gpus = &finding->gpus;
	size_t length = 0;

	for (size_t i = 0; i < gpus->count && length < room; i++) {
		const struct bz_gpu *gpu = &gpus->items[i];

		length += snprintf(text + length, room - length, "%sGPU %u: %s, %llu MiB",
				   i ? "; " : "", gpu->index, gpu->info.target,
				   gpu->info.memory_bytes / MIB);
	}
	if (!gpus->count)
		length = snprintf(text, room, "no GPU, so its jobs run on the CPU");
	if (length < room && *finding->notice.text)
		snprintf(text + length, room - length, "; brazed says: %s", finding->notice.text);
	else if (!gpus->count)
		snprintf(text + length, room - length, "; start brazed on the host to serve one");
}

static bool list_node(const struct finding *finding, void *context)
{
	const struct listing *listing = context;
	char text[4096];
	struct braze_device device = {
		.name = finding->path,
		.description = finding->error ? braze_error_message(finding->error) : text,
		.usable = !finding->error,
	};

	describe(finding, text, sizeof(text));
	if (kind_of(finding) == listing->filter)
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
