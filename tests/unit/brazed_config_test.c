// SPDX-License-Identifier: MIT
/* brazed's configuration file. */
#include <string.h>

#include "base/text.h"
#include "firmware-stubs/brazed/config.h"
#include "tests/unit/fixture.h"

#define MIB ((uint64_t)1 << 20)
#define CLEAN \
	"max_workers = 3\ngpus = 0, GPU-ab\n[tenant /a b]\nweight = 7\ngpu_memory = 1536M\nmax_priority = low\n"

static struct braze_error *read_bytes(struct fixture *fixture, const void *bytes, size_t size,
				      struct bz_config *config)
{
	fixture_write(fixture, "brazed.conf", bytes, size);
	return bz_config_read(fixture_path(fixture, "brazed.conf"), config);
}

static struct braze_error *read_text(struct fixture *fixture, const char *text,
				     struct bz_config *config)
{
	return read_bytes(fixture, text, strlen(text), config);
}

static const struct bz_tenant_config *section(const struct bz_config *config, const char *path)
{
	const struct bz_tenant_config *found = NULL;

	bz_vec_each(tenant, &config->tenants) {
		if (!strcmp(tenant->path, path)) {
			assert_null(found);
			found = tenant;
		}
	}
	assert_non_null(found);
	return found;
}

static void expect_clean_settings(struct fixture *fixture, const void *bytes, size_t size)
{
	struct drm_braze_policy wanted = { .tenant = { 0, 1536 * MIB, 7, DRM_BRAZE_PRIORITY_LOW } };
	struct bz_config config;

	expect_success(read_bytes(fixture, bytes, size, &config));
	assert_true(config.max_workers == 3 && config.context_bytes == 512 * MIB);
	assert_int_equal(config.gpus.count, 2);
	assert_string_equal(config.gpus.items[1], "GPU-ab");
	assert_memory_equal(&section(&config, "/a b")->policy, &wanted, sizeof(wanted));
	bz_arena_release(&config.arena);
}

static void any_editor_gives_the_same_settings(void **state)
{
	static const char *const texts[] = {
		CLEAN,
		"\xef\xbb\xbf" CLEAN,
		"max_workers=3\r\ngpus=0,GPU-ab\r\n[tenant /a b]\r\nweight=7\r\ngpu_memory=1.5G\r\nmax_priority=low",
		"max_workers=3\rgpus=0,GPU-ab\r[tenant /a b]\rweight=7\rgpu_memory=1.5 GiB\rmax_priority=low\r",
		"; Ours\n\tMax_Workers\t=\xc2\xa0"
		"3 # few\ngpus = \"0, GPU-ab\"\n[ Tenant  /sys/fs/cgroup/a b/ ] # batch\n"
		"weight = 7;\ngpu_memory = '1536Mi'\nmax_priority = Low  \n\n",
	};

	for (size_t i = 0; i < BZ_COUNT_OF(texts); i++)
		expect_clean_settings(*state, texts[i], strlen(texts[i]));
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		unsigned char utf16[2 * sizeof(CLEAN)] = { 0xff - big_endian, 0xfe + big_endian };

		for (size_t i = 0; i < strlen(CLEAN); i++)
			utf16[2 + 2 * i + big_endian] = CLEAN[i];
		expect_clean_settings(*state, utf16, sizeof(utf16));
	}
}

static void sizes_take_the_units_of_kubernetes(void **state)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} cases[] = {
		{ "8Gi", 8192 * MIB }, { "8G", 8192 * MIB }, { "0.5Ti", 524288 * MIB },
		{ "2048Ki", 2 * MIB }, { "2000k", 2000000 }, { "129e6", 129000000 },
		{ "1048576", MIB },    { "none", 0 },
	};
	struct fixture *fixture = *state;
	struct bz_config config;

	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++) {
		expect_success(read_text(
			fixture,
			bz_format(&fixture->arena, "[tenant /]\ngpu_memory=%s", cases[i].text),
			&config));
		assert_int_equal(section(&config, "/")->policy.tenant.gpu_memory_bytes,
				 cases[i].bytes);
		bz_arena_release(&config.arena);
	}
}

static void a_section_takes_the_place_of_a_built_in_class_of_pods(void **state)
{
	const struct bz_tenant_config *own, *built_in;
	struct bz_config config;

	expect_success(read_text(
		*state, "[children /kubepods/burstable]\ngpu_memory = 10%\nhost_memory = 1Gi",
		&config));
	own = section(&config, "/kubepods/burstable");
	built_in = section(&config, "/kubepods.slice/kubepods-besteffort.slice");
	assert_true(own->gpu_percent == 10 && own->policy.host_memory_bytes == 1024 * MIB);
	assert_true(built_in->gpu_percent == 25 && built_in->policy.tenant.weight == 25);
	assert_true(own->policy.flags & built_in->policy.flags & DRM_BRAZE_POLICY_EACH_CHILD);
	bz_arena_release(&config.arena);
}

static void mistakes_are_named_with_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ "\nweight = 1", "brazed.conf:2: unknown setting weight" },
		{ "\r\r\nmax_workers", "brazed.conf:3: expected KEY = VALUE" },
		{ "first_uid = 0", "first_uid: expected a number from 1 to" },
		{ "context_memory = 1MB", "expected a size" },
		{ "context_memory = 512m", "expected a size" },
		{ "context_memory = 1,5G", "expected a size" },
		{ "context_memory = 0x10G", "expected a size" },
		{ "context_memory = 99999999999T", "expected a size" },
		{ "gpus = 0 1", "expected all, numbers or UUIDs" },
		{ "gpus =", "expected all, numbers or UUIDs" },
		{ "[", "expected [tenant /CGROUP]" },
		{ "[tenant a]", "expected [tenant /CGROUP]" },
		{ "[tenant /a/../b]", "cannot hold" },
		{ "[tenant /a]\n[children //a/]", ":2: the cgroup /a is given twice" },
		{ "[tenant /a]\nweight = 1\nweight = 2", ":3: weight is given twice" },
		{ "[tenant /a]\ngpu_memory = 8", ":2: gpu_memory: 8 is less than 1Mi" },
		{ "[tenant /a]\ngpu_memory = 0", ":2: gpu_memory: a limit cannot be 0" },
		{ "[tenant /a]\nhost_memory = 0Gi", ":2: host_memory: a limit cannot be 0" },
		{ "[tenant /a]\ngpu_memory = 101%", "expected a number from 1 to 100" },
		{ "[tenant /a]\nweight = -1", "weight: expected a number from 1 to 10000" },
		{ "[tenant /a]\nmax_priority = top", "expected low, normal or high" },
		{ "[tenant /a]\nmax_workers = 1", "unknown setting max_workers of a tenant" },
	};
	struct bz_config config;

	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++)
		expect_failure(read_text(*state, cases[i][0], &config), BRAZE_ERROR_ARGUMENT,
			       cases[i][1]);
	expect_failure(read_bytes(*state, "#\0\n\0", 4, &config), BRAZE_ERROR_ARGUMENT,
		       "save it as UTF-8");
	expect_failure(bz_config_read(fixture_path(*state, "absent"), &config), BRAZE_ERROR_FILE,
		       "absent");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(any_editor_gives_the_same_settings),
		fixture_test(sizes_take_the_units_of_kubernetes),
		fixture_test(a_section_takes_the_place_of_a_built_in_class_of_pods),
		fixture_test(mistakes_are_named_with_their_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
