// SPDX-License-Identifier: MIT
/* The stand-in's NVRTC. Its images are shared objects for the host, from g++. */
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "firmware-stubs/cuda/compiler.h"
#include "tests/stand-in/common.h"

BZ_NVRTC_CALLS(DECLARE_CALL)

#define DEFAULT_MOST_THREADS 1024

/* Without ASan's runtime, a misaligned access traps. */
#ifdef __SANITIZE_ADDRESS__
#define CHECKS                                                                                               \
	"-fsanitize=address,alignment,bounds,integer-divide-by-zero,shift-exponent,signed-integer-overflow " \
	"-fno-sanitize-recover=all -fno-sanitize-address-use-after-scope -fsanitize-sections=shared_memory"
#else
#define CHECKS "-fsanitize=alignment -fsanitize-undefined-trap-on-error"
#endif

/* Kernels are small and run briefly, so optimising them would cost more than it saves. */
static const char command[] =
	"exec g++ -std=c++17 -O0 -w -pipe -shared -fPIC -fvisibility=hidden -fno-gnu-unique "
	"-fno-exceptions -fno-rtti -fno-asynchronous-unwind-tables -nostdinc -nodefaultlibs " CHECKS
	" -x c++ - -lgcc -o /dev/fd/1";

extern const char shim[];
__asm__(".section .rodata\n"
	"shim:\n"
	"	.incbin \"tests/stand-in/module.h\"\n"
	"	.incbin \"tests/stand-in/shim.hh\"\n"
	"	.byte 0\n"
	".text\n");

static const int architectures[] = { 80, 86, 89, 90 };

struct nvidia_program {
	struct bz_arena arena;
	const char *source;
	int sm; /* zero for PTX */
	struct bz_span log, image;
};

/* The modules that were made beforehand, by name. A sandbox would hide them later. */
static struct bz_arena lasting;
static struct bz_map prebuilt;

static const char *modules_folder(void)
{
	const char *folder = getenv("BRAZE_STAND_IN_MODULES");

	return folder && *folder ? folder : NULL;
}

static void map_prebuilt(void *folder)
{
	for (struct dirent *entry; (entry = readdir(folder));) {
		struct bz_span *image;

		if (entry->d_name[0] == '.')
			continue;
		image = bz_new(&lasting, struct bz_span);
		*image = bz_read_file(
			&lasting, bz_format(&lasting, "%s/%s", modules_folder(), entry->d_name));
		*bz_map_slot(&lasting, &prebuilt, entry->d_name, strlen(entry->d_name)) = image;
	}
}

static __attribute__((constructor)) void find_prebuilt(void)
{
	DIR *folder = modules_folder() ? opendir(modules_folder()) : NULL;

	if (folder) {
		braze_error_free(bz_try(map_prebuilt, folder));
		closedir(folder);
	}
}

/* No real release has this version, so braze's cache never mixes the two kinds of image. */
nvrtcResult nvrtcVersion(int *major, int *minor)
{
	*major = 9999;
	*minor = (int)((bz_hash(shim, strlen(shim)) ^ bz_hash(command, sizeof(command))) >> 33);
	return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count)
{
	*count = BZ_COUNT_OF(architectures);
	return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *supported)
{
	memcpy(supported, architectures, sizeof(architectures));
	return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *result, const char *source, const char *name,
			       int header_count, const char *const *headers,
			       const char *const *header_names)
{
	if (!source || !name || header_count || headers || header_names)
		return NVRTC_ERROR_INVALID_INPUT;
	*result = allocated(calloc(1, sizeof(**result)));
	(*result)->source = allocated(strdup(source));
	return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
	bz_arena_release(&(*program)->arena);
	free((char *)(*program)->source);
	free(*program);
	*program = NULL;
	return NVRTC_SUCCESS;
}

/* A kernel's name is the word before the first bracket that is not its launch bounds'. */
static void describe_kernels(struct bz_text *text, const char *source)
{
	static const char bounds[] = "__launch_bounds__";

	while ((source = strstr(source, "__global__")) && strchr(source, '(')) {
		long most_threads = DEFAULT_MOST_THREADS;
		const char *end = strchr(source, '('), *name;

		if (memmem(source, end - source, bounds, strlen(bounds)) && strchr(end + 1, '(')) {
			most_threads = strtol(end + 1, NULL, 0);
			end = strchr(end + 1, '(');
		}
		for (name = end; isalnum(name[-1]) || name[-1] == '_';)
			name--;
		bz_text_printf(text, "STAND_IN_KERNEL(%.*s, %ld)\n", (int)(end - name), name,
			       most_threads);
		source = end;
	}
}

static struct bz_span take_contents(struct bz_arena *arena, int fd)
{
	size_t size = lseek(fd, 0, SEEK_END);
	char *data = bz_alloc(arena, size + 1, 1);

	if (pread(fd, data, size, 0) != (ssize_t)size)
		forbid("cannot read the compiler's output");
	close(fd);
	return (struct bz_span){ data, size + 1 };
}

static void run_compiler(nvrtcProgram program, const struct bz_text *text)
{
	char *const arguments[] = { "sh", "-c", (char *)command, NULL };
	posix_spawn_file_actions_t actions;
	int fds[3], status = -1;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < 3; i++) {
		fds[i] = memfd_create("stand-in compiler", MFD_CLOEXEC);
		posix_spawn_file_actions_adddup2(&actions, fds[i], i);
	}
	if (pwrite(fds[0], text->data, text->length, 0) == (ssize_t)text->length &&
	    !posix_spawn(&pid, "/bin/sh", &actions, NULL, arguments, environ))
		waitpid(pid, &status, 0);
	posix_spawn_file_actions_destroy(&actions);
	close(fds[0]);
	program->image = take_contents(&program->arena, fds[1]);
	program->log = take_contents(&program->arena, fds[2]);
	if (status)
		bz_raise(BRAZE_ERROR_MODEL, "%s",
			 status < 0 ? "the module is not prebuilt, and g++ cannot be run" :
				      (const char *)program->log.data);
}

static void keep(struct bz_arena *arena, const char *name, struct bz_span image)
{
	struct bz_draft *draft;

	bz_make_folders(arena, modules_folder(), 0755);
	draft = bz_draft_new(arena, AT_FDCWD, bz_format(arena, "%s/%s", modules_folder(), name),
			     0644);
	bz_draft_write(draft, image.data, image.size);
	bz_draft_close(draft, false);
	bz_draft_publish(draft);
}

static void compile(void *context)
{
	nvrtcProgram program = context;
	struct bz_text text = { .arena = &program->arena };
	const struct bz_span *found;
	const char *name;

	/* braze never loads its probe's image, and running g++ for it would slow every test. */
	if (!strcmp(program->source, BZ_NVRTC_PROBE_SOURCE)) {
		program->image = (struct bz_span){ "", 1 };
		return;
	}
	bz_text_printf(&text, "// %s\n#define STAND_IN_SM %d\n%s#line 1 \"kernels.cu\"\n%s\n",
		       command, program->sm, shim, program->source);
	describe_kernels(&text, program->source);
	name = bz_format(text.arena, "%016" PRIx64 ".so", bz_hash(text.data, text.length));
	found = bz_map_get(&prebuilt, name, strlen(name));
	if (found) {
		program->image = *found;
		return;
	}
	run_compiler(program, &text);
	if (modules_folder())
		keep(text.arena, name, program->image);
}

static bool take_option(nvrtcProgram program, const char *option)
{
	char known[64];

	for (size_t i = 0; i < BZ_COUNT_OF(architectures); i++) {
		snprintf(known, sizeof(known), "--gpu-architecture=sm_%d", architectures[i]);
		if (!strcmp(option, known)) {
			program->sm = architectures[i];
			return true;
		}
		snprintf(known, sizeof(known), "--gpu-architecture=compute_%d", architectures[i]);
		if (!strcmp(option, known))
			return true;
	}
	return !strcmp(option, "--std=c++17") || !strcmp(option, "--minimal") ||
	       !strcmp(option, "--no-cache");
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options)
{
	struct braze_error *error;
	const char *log;

	program->log = (struct bz_span){ "", 1 };
	for (int i = 0; i < count; i++)
		if (!take_option(program, options[i]))
			return NVRTC_ERROR_INVALID_OPTION;
	error = bz_try(compile, program);
	if (!error)
		return NVRTC_SUCCESS;
	log = bz_strdup(&program->arena, braze_error_message(error));
	program->log = (struct bz_span){ log, strlen(log) + 1 };
	program->image.size = 0;
	braze_error_free(error);
	return NVRTC_ERROR_COMPILATION;
}

static nvrtcResult copy_out(struct bz_span span, char *to)
{
	if (!span.size)
		return NVRTC_ERROR_INVALID_PROGRAM;
	memcpy(to, span.data, span.size);
	return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size)
{
	*size = program->log.size;
	return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log)
{
	return copy_out(program->log, log);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size)
{
	*size = program->sm ? program->image.size : 0;
	return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image)
{
	return program->sm ? copy_out(program->image, image) : NVRTC_ERROR_INVALID_PROGRAM;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size)
{
	*size = program->image.size;
	return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *image)
{
	return copy_out(program->image, image);
}
