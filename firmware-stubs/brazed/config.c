// SPDX-License-Identifier: MIT
/* inih cannot read this file: it cuts a section's name, which holds a cgroup's path, at 49 bytes.
 */
#include "firmware-stubs/brazed/config.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/* Neither systemd nor useradd hands out the ids from here on. */
#define DEFAULT_FIRST_UID 0x70000000U
#define LAST_FIRST_UID 0x7ff00000U

#define wrong(...) bz_raise(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

struct reader {
	struct bz_config *config;
	const char *path;
	int line;
};

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static uint64_t number(const char *key, const char *value, uint64_t most)
{
	char *end;
	uint64_t result = strtoull(value, &end, 10);

	if (!isdigit((unsigned char)*value) || *end || result < 1 || result > most)
		wrong("%s: expected a number from 1 to %" PRIu64 ", got \"%s\"", key, most, value);
	return result;
}

static uint64_t bytes(const char *key, const char *value)
{
	static const char units[] = "KMGT";
	char *end;
	uint64_t result = strtoull(value, &end, 10);
	const char *unit = *end ? strchr(units, *end) : NULL;
	int shift = unit ? 10 * (int)(unit - units + 1) : 0;

	if (!isdigit((unsigned char)*value) || end[unit != NULL] ||
	    result > (uint64_t)BZ_MAX_SIZE >> shift)
		wrong("%s: expected a size such as 512M or 4G, got \"%s\"", key, value);
	return result << shift;
}

static int priority(const char *value)
{
	if (!strcmp(value, "low"))
		return DRM_BRAZE_PRIORITY_LOW;
	if (!strcmp(value, "normal"))
		return DRM_BRAZE_PRIORITY_NORMAL;
	if (!strcmp(value, "high"))
		return DRM_BRAZE_PRIORITY_HIGH;
	wrong("max_priority: expected low, normal or high, got \"%s\"", value);
}

static void set_general(struct bz_config *config, const char *key, const char *value)
{
	if (!strcmp(key, "first_uid"))
		config->first_uid = number(key, value, LAST_FIRST_UID);
	else if (!strcmp(key, "max_workers"))
		config->max_workers = number(key, value, BZ_MAX_GPU_WORKERS);
	else if (!strcmp(key, "max_tenant_workers"))
		config->max_tenant_workers = number(key, value, BZ_MAX_GPU_WORKERS);
	else if (!strcmp(key, "context_memory"))
		config->context_bytes = bytes(key, value);
	else
		wrong("unknown setting %s; use first_uid, max_workers, max_tenant_workers or context_memory",
		      key);
}

static void set_policy(struct drm_braze_tenant *policy, const char *key, const char *value)
{
	if (!strcmp(key, "weight"))
		policy->weight = number(key, value, DRM_BRAZE_WEIGHT_MAX);
	else if (!strcmp(key, "max_priority"))
		policy->max_priority = priority(value);
	else if (!strcmp(key, "gpu_memory"))
		policy->gpu_memory_bytes = bytes(key, value);
	else
		wrong("unknown setting %s of a tenant; use weight, max_priority or gpu_memory",
		      key);
}

static void start_tenant(struct bz_config *config, char *heading)
{
	static const char start[] = "[tenant /";
	struct bz_tenant_config tenant = { .policy.weight = DRM_BRAZE_WEIGHT_DEFAULT };
	char *last = heading + strlen(heading) - 1;

	if (strncmp(heading, start, strlen(start)) != 0 || *last != ']')
		wrong("expected [tenant /CGROUP], got %s", heading);
	*last = '\0';
	tenant.path = trim(strchr(heading, '/'));
	bz_vec_each(earlier, &config->tenants)
		if (!strcmp(earlier->path, tenant.path))
			wrong("the tenant %s is given twice", tenant.path);
	bz_vec_push(&config->arena, &config->tenants, tenant);
}

static void read_line(struct bz_config *config, char *line)
{
	char *equals = strchr(line, '=');

	if (!*line || *line == '#')
		return;
	if (*line == '[') {
		start_tenant(config, line);
		return;
	}
	if (!equals)
		wrong("expected KEY = VALUE, got %s", line);
	*equals = '\0';
	if (config->tenants.count)
		set_policy(&config->tenants.items[config->tenants.count - 1].policy, trim(line),
			   trim(equals + 1));
	else
		set_general(config, trim(line), trim(equals + 1));
}

static void read_file(void *context)
{
	struct reader *reader = context;
	struct bz_arena *arena = &reader->config->arena;
	struct bz_span file = bz_read_file(arena, reader->path);
	char *rest = bz_strndup(arena, file.size ? file.data : "", file.size);

	while (rest) {
		reader->line++;
		read_line(reader->config, trim(strsep(&rest, "\n")));
	}
}

struct braze_error *bz_config_read(const char *path, struct bz_config *config)
{
	struct reader reader = { config, path, 0 };
	struct braze_error *error;

	*config = (struct bz_config){ .first_uid = DEFAULT_FIRST_UID,
				      .max_workers = 16,
				      .max_tenant_workers = 4,
				      .context_bytes = 512 << 20 };
	error = path ? bz_try(read_file, &reader) : NULL;
	if (error)
		bz_arena_release(&config->arena);
	return reader.line ? bz_error_wrap(error, "%s:%d", path, reader.line) : error;
}
