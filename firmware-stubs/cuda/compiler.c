// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/compiler.h"

#include <stdatomic.h>

#include "base/text.h"
#include "base/vec.h"
#include "firmware-stubs/cuda/nvidia.h"

#define MAX_LOG_BYTES 2000

struct settings {
	int major, minor; /* NVRTC's version */
	bool is_ptx;
	BZ_VEC(const char *) options;
};

struct probe {
	struct bz_arena arena;
	struct bz_cuda_source source;
};

static void check(nvrtcResult result)
{
	if (result == NVRTC_ERROR_OUT_OF_MEMORY)
		bz_raise_error(bz_error_no_memory());
	if (result != NVRTC_SUCCESS)
		bz_raise(BRAZE_ERROR_DEVICE, "NVRTC failed with error %d", result);
}

static int nearest_architecture(struct bz_arena *arena, int sm)
{
	int count, *known, nearest = 0;

	check(bz_nvrtc.nvrtcGetNumSupportedArchs(&count));
	known = bz_new_array(arena, int, count);
	check(bz_nvrtc.nvrtcGetSupportedArchs(known));
	for (int i = 0; i < count; i++)
		if (known[i] <= sm)
			nearest = BZ_MAX(nearest, known[i]);
	if (!nearest)
		bz_raise(BRAZE_ERROR_DEVICE, "NVRTC cannot compile for sm_%d", sm);
	return nearest;
}

static bool is_at_least(const struct settings *settings, int major, int minor)
{
	return settings->major > major || (settings->major == major && settings->minor >= minor);
}

/* The defaults keep denormals, and round division and square roots correctly. */
static struct settings choose_settings(struct bz_arena *arena, int sm)
{
	int architecture = nearest_architecture(arena, sm);
	/* For a GPU that is newer than NVRTC, the driver finishes the work. */
	struct settings settings = { .is_ptx = architecture != sm };

	check(bz_nvrtc.nvrtcVersion(&settings.major, &settings.minor));
	bz_vec_push(arena, &settings.options,
		    bz_format(arena, "--gpu-architecture=%s_%d", settings.is_ptx ? "compute" : "sm",
			      architecture));
	bz_vec_push(arena, &settings.options, "--std=c++17");
	if (is_at_least(&settings, 12, 4))
		bz_vec_push(arena, &settings.options, "--minimal");
	/* NVRTC's own cache would start the driver, and write files. */
	if (is_at_least(&settings, 12, 9))
		bz_vec_push(arena, &settings.options, "--no-cache");
	return settings;
}

static struct bz_span cache_key(struct bz_arena *arena, const struct settings *settings,
				const char *source)
{
	struct bz_text text = { .arena = arena };

	bz_text_printf(&text, "NVRTC %d.%d", settings->major, settings->minor);
	bz_vec_each(option, &settings->options)
		bz_text_printf(&text, " %s", *option);
	bz_text_printf(&text, "\n%s", source);
	return (struct bz_span){ text.data, text.length };
}

static void destroy_program(void *program)
{
	bz_nvrtc.nvrtcDestroyProgram(program);
}

static struct bz_span fetch(struct bz_arena *arena, nvrtcProgram program,
			    nvrtcResult (*get_size)(nvrtcProgram, size_t *),
			    nvrtcResult (*get)(nvrtcProgram, char *))
{
	size_t size;
	char *data;

	check(get_size(program, &size));
	data = bz_alloc(arena, size, 1);
	check(get(program, data));
	return (struct bz_span){ data, size };
}

static struct bz_span compile(struct bz_arena *arena, const struct settings *settings,
			      const char *source)
{
	nvrtcProgram *program = bz_new(arena, nvrtcProgram);
	nvrtcResult result;

	check(bz_nvrtc.nvrtcCreateProgram(program, source, "kernels.cu", 0, NULL, NULL));
	bz_arena_defer(arena, destroy_program, program);
	result = bz_nvrtc.nvrtcCompileProgram(*program, (int)settings->options.count,
					      settings->options.items);
	if (result != NVRTC_SUCCESS) {
		struct bz_span log = fetch(arena, *program, bz_nvrtc.nvrtcGetProgramLogSize,
					   bz_nvrtc.nvrtcGetProgramLog);

		bz_raise(result == NVRTC_ERROR_COMPILATION ? BRAZE_ERROR_MODEL : BRAZE_ERROR_DEVICE,
			 "NVRTC cannot compile the kernels (error %d): %.*s", result,
			 (int)BZ_MIN(log.size, MAX_LOG_BYTES), (const char *)log.data);
	}
	if (settings->is_ptx)
		return fetch(arena, *program, bz_nvrtc.nvrtcGetPTXSize, bz_nvrtc.nvrtcGetPTX);
	return fetch(arena, *program, bz_nvrtc.nvrtcGetCUBINSize, bz_nvrtc.nvrtcGetCUBIN);
}

struct bz_span bz_nvrtc_compile(void *context, struct bz_arena *arena,
				const struct bz_cuda_source *source)
{
	const struct bz_code_cache *cache = context;
	struct settings settings;
	struct bz_span key, image;

	bz_raise_if(bz_load_nvrtc(source->release));
	settings = choose_settings(arena, source->sm);
	key = cache_key(arena, &settings, source->text);
	if (cache && cache->load(cache->context, arena, key, &image))
		return image;
	image = compile(arena, &settings, source->text);
	if (cache)
		cache->store(cache->context, key, image);
	return image;
}

static void compile_probe(void *context)
{
	struct probe *probe = context;

	bz_nvrtc_compile(NULL, &probe->arena, &probe->source);
}

struct braze_error *bz_nvrtc_probe(int sm, int release)
{
	static atomic_int proven_sm;
	struct probe probe = { .source = { BZ_NVRTC_PROBE_SOURCE, sm, release } };
	struct braze_error *error = proven_sm == sm ? NULL : bz_try(compile_probe, &probe);

	bz_arena_release(&probe.arena);
	if (!error)
		proven_sm = sm;
	return error;
}
