// SPDX-License-Identifier: MIT
/* inih cannot read this file: it cuts a section's name, which holds a path, at 49 bytes. */
#include "firmware-stubs/brazed/config.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "firmware-stubs/brazed/config_text.h"

/* Neither systemd nor useradd hands out the ids from here on. */
#define DEFAULT_FIRST_UID 0x70000000U
#define LAST_FIRST_UID 0x7ff00000U

/* The kubelet's classes of pods, by their paths under its cgroupfs and systemd drivers. */
static const struct {
	const char *paths[2];
	uint32_t weight, gpu_percent;
} pod_classes[] = {
	{ { "/kubepods", "/kubepods.slice" }, 200, 90 },
	{ { "/kubepods/burstable", "/kubepods.slice/kubepods-burstable.slice" }, 100, 50 },
	{ { "/kubepods/besteffort", "/kubepods.slice/kubepods-besteffort.slice" }, 25, 25 },
};

struct reader {
	struct bz_config *config;
	int line;
	struct bz_map paths; /* It has those of the sections so far. */
	struct bz_map keys;  /* It has those of this section so far. */
};

static int priority(const char *value)
{
	if (!strcasecmp(value, "low"))
		return DRM_BRAZE_PRIORITY_LOW;
	if (!strcasecmp(value, "normal"))
		return DRM_BRAZE_PRIORITY_NORMAL;
	if (!strcasecmp(value, "high"))
		return DRM_BRAZE_PRIORITY_HIGH;
	bz_config_mistake("max_priority: expected low, normal or high, got \"%s\"", value);
}

static void set_gpus(struct bz_config *config, char *value)
{
	if (!strcasecmp(value, "all"))
		return;
	while (value) {
		const char *name = bz_config_trim(strsep(&value, ","));
		bool is_number = *name && !name[strspn(name, "0123456789")];

		if (!is_number && (strncasecmp(name, "GPU-", 4) != 0 || !name[4]))
			bz_config_mistake("gpus: expected all, numbers or UUIDs, got \"%s\"", name);
		bz_vec_push(&config->arena, &config->gpus, name);
	}
}

static void set_general(struct bz_config *config, const char *key, char *value)
{
	if (!strcmp(key, "first_uid"))
		config->first_uid = bz_config_number(key, value, LAST_FIRST_UID);
	else if (!strcmp(key, "max_workers"))
		config->max_workers = bz_config_number(key, value, BZ_MAX_GPU_WORKERS);
	else if (!strcmp(key, "max_tenant_workers"))
		config->max_tenant_workers = bz_config_number(key, value, BZ_MAX_GPU_WORKERS);
	else if (!strcmp(key, "context_memory"))
		config->context_bytes = bz_config_size(key, value);
	else if (!strcmp(key, "worker_memory"))
		config->worker_memory_bytes = bz_config_size(key, value);
	else if (!strcmp(key, "gpus"))
		set_gpus(config, value);
	else
		bz_config_mistake("unknown setting %s; use gpus, first_uid, max_workers, "
				  "max_tenant_workers, context_memory or worker_memory",
				  key);
}

/* The driver takes zero for no limit, the opposite of what an operator would mean by it. */
static uint64_t limit(const char *key, const char *value)
{
	uint64_t bytes = bz_config_size(key, value);

	if (!bytes)
		bz_config_mistake("%s: a limit cannot be 0; leave the line out for the default",
				  key);
	return bytes;
}

static void set_quota(struct bz_tenant_config *tenant, const char *key, char *value)
{
	char *percent = strchr(value, '%');

	if (percent && !percent[1]) {
		*percent = '\0';
		tenant->gpu_percent = bz_config_number(key, bz_config_trim(value), 100);
	} else if (strcasecmp(value, "none") != 0) {
		tenant->policy.tenant.gpu_memory_bytes = limit(key, value);
	}
}

static void set_policy(struct bz_tenant_config *tenant, const char *key, char *value)
{
	if (!strcmp(key, "weight"))
		tenant->policy.tenant.weight = bz_config_number(key, value, DRM_BRAZE_WEIGHT_MAX);
	else if (!strcmp(key, "max_priority"))
		tenant->policy.tenant.max_priority = priority(value);
	else if (!strcmp(key, "gpu_memory"))
		set_quota(tenant, key, value);
	else if (!strcmp(key, "host_memory"))
		tenant->policy.host_memory_bytes = limit(key, value);
	else
		bz_config_mistake("unknown setting %s of a tenant; use weight, max_priority, "
				  "gpu_memory or host_memory",
				  key);
}

/* Returns whether @name is new to the @set. */
static bool add_name(struct reader *reader, struct bz_map *set, const char *name)
{
	void **slot = bz_map_slot(&reader->config->arena, set, name, strlen(name));
	bool is_new = !*slot;

	*slot = reader;
	return is_new;
}

static char *unquoted(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* One cgroup must have one spelling, or two sections could fight over it. */
static const char *canonical_path(struct bz_arena *arena, char *path)
{
	struct bz_text text = { .arena = arena };

	if (bz_starts_with(path, BZ_CGROUP_ROOT "/"))
		path += strlen(BZ_CGROUP_ROOT);
	while (path) {
		const char *name = strsep(&path, "/");

		if (!strcmp(name, ".") || !strcmp(name, ".."))
			bz_config_mistake("a cgroup's path cannot hold \"%s\"", name);
		if (*name)
			bz_text_printf(&text, "/%s", name);
	}
	return text.length ? bz_text_string(&text) : "/";
}

static void start_section(struct reader *reader, char *heading)
{
	struct bz_tenant_config tenant = { .line = reader->line,
					   .policy.tenant.weight = DRM_BRAZE_WEIGHT_DEFAULT };
	struct bz_config *config = reader->config;
	size_t length = strlen(heading);
	char *path = bz_config_trim(bz_strndup(&config->arena, heading + 1, BZ_MAX(length, 2) - 2));
	const char *kind = strsep(&path, " \t");

	path = path ? unquoted(bz_config_trim(path)) : "";
	if (!strcasecmp(kind, "children"))
		tenant.policy.flags = DRM_BRAZE_POLICY_EACH_CHILD;
	if (heading[length - 1] != ']' || *path != '/' ||
	    (!tenant.policy.flags && strcasecmp(kind, "tenant") != 0))
		bz_config_mistake("expected [tenant /CGROUP] or [children /CGROUP], got %s",
				  heading);
	tenant.path = canonical_path(&config->arena, path);
	if (!add_name(reader, &reader->paths, tenant.path))
		bz_config_mistake("the cgroup %s is given twice", tenant.path);
	bz_vec_push(&config->arena, &config->tenants, tenant);
	reader->keys = (struct bz_map){ 0 };
}

/* A cgroup's name may hold either sign, so a comment cannot start within a heading. */
static char *without_comment(char *line)
{
	char *rest = *line == '[' ? strchrnul(line, ']') : line;

	rest[strcspn(rest, "#;")] = '\0';
	return bz_config_trim(line);
}

static void read_line(struct reader *reader, char *line)
{
	struct bz_config *config = reader->config;
	char *value = strchr(line, '='), *key;

	if (!*line)
		return;
	if (*line == '[') {
		start_section(reader, line);
		return;
	}
	if (!value)
		bz_config_mistake("expected KEY = VALUE, got %s", line);
	*value = '\0';
	value = unquoted(bz_config_trim(value + 1));
	key = bz_config_trim(line);
	for (char *c = key; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	if (!add_name(reader, &reader->keys, key))
		bz_config_mistake("%s is given twice", key);
	if (config->tenants.count)
		set_policy(&config->tenants.items[config->tenants.count - 1], key, value);
	else
		set_general(config, key, value);
}

/* A section of the file's with the same path takes the place of a built-in one. */
static void add_pod_classes(struct reader *reader)
{
	for (size_t i = 0; i < BZ_COUNT_OF(pod_classes); i++) {
		for (size_t j = 0; j < BZ_COUNT_OF(pod_classes[i].paths); j++) {
			struct bz_tenant_config tenant = {
				.path = pod_classes[i].paths[j],
				.policy.tenant.weight = pod_classes[i].weight,
				.policy.flags = DRM_BRAZE_POLICY_EACH_CHILD,
				.gpu_percent = pod_classes[i].gpu_percent,
			};

			if (add_name(reader, &reader->paths, tenant.path))
				bz_vec_push(&reader->config->arena, &reader->config->tenants,
					    tenant);
		}
	}
}

static void read_file(void *context)
{
	struct reader *reader = context;
	struct bz_config *config = reader->config;
	char *rest = NULL;

	if (config->path) {
		struct bz_span file = bz_read_file(&config->arena, config->path);

		reader->line = 1;
		rest = bz_config_decode(&config->arena, file);
	}
	for (; rest; reader->line++)
		read_line(reader, without_comment(bz_config_trim(strsep(&rest, "\n"))));
	add_pod_classes(reader);
}

struct braze_error *bz_config_read(const char *path, struct bz_config *config)
{
	struct reader reader = { .config = config };
	struct braze_error *error;

	*config = (struct bz_config){ .path = path,
				      .first_uid = DEFAULT_FIRST_UID,
				      .max_tenant_workers = 8,
				      .context_bytes = 512 << 20,
				      .worker_memory_bytes = 8ULL << 30 };
	error = bz_try(read_file, &reader);
	if (error)
		bz_arena_release(&config->arena);
	return reader.line ? bz_error_wrap(error, "%s:%d", path, reader.line) : error;
}
