# SPDX-License-Identifier: MIT
#
#   make fuzz          each target under libFuzzer, for FUZZ_SECONDS; fuzz-onnx and so on run one
#   make test-random   RANDOM_GRAPHS random graphs against the evaluator, from RANDOM_SEED on
#   make test-scaling  how time and memory grow with a model's nodes, batch and length
#
# Corpora and findings are kept in $(BUILD)/fuzz. `$(BUILD)/fuzz/bin/TARGET FILE` tries one again.

FUZZ_SECONDS  ?= 1200
FUZZ_ARGS     ?=
RANDOM_GRAPHS ?= 100000
RANDOM_SEED   ?= 100000

FUZZ          := $(BUILD)/fuzz
FUZZ_SOURCES  := $(wildcard tests/fuzz/*.c)
FUZZ_TARGETS  := $(patsubst tests/fuzz/%_fuzz.c,%,$(filter %_fuzz.c,$(FUZZ_SOURCES)))
FUZZ_COMMON   := $(addprefix tests/fuzz/,common.c driver_validator.c exercise.c fence.c)
FUZZ_LIBRARY  := $(RUNTIME) $(COMPILER) $(addprefix userspace/cli/,npy.c npz.c) \
		 $(addprefix firmware-stubs/brazed/,config.c config_text.c)
FUZZ_LIBS      = $(WITH_COMPILER) \
		 -Wl,--wrap=bz_process_slice,--wrap=bz_workspace_reserve,--wrap=bz_pages_reserve $(LIBS) $(CLI_LIBS)

.PHONY: fuzz fuzz-programs test-random test-scaling $(FUZZ_TARGETS:%=fuzz-%)
.SECONDARY: $(foreach kind,asan fuzz/obj,$(call objects,$(FUZZ_SOURCES),$(kind)))

-include $(patsubst %.o,%.d,$(call objects,$(FUZZ_SOURCES) $(FUZZ_LIBRARY),fuzz/obj) \
	   $(call objects,$(FUZZ_SOURCES),asan) $(call objects,$(FUZZ_SOURCES)))

# For `make test`: the targets on the unit tests' objects, with replay.c in libFuzzer's place.

test-programs: $(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/%) $(BUILD)/tests/fuzz/random-seeds

$(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/%): $(BUILD)/tests/fuzz/%: $(BUILD)/asan/tests/fuzz/%_fuzz.o \
		$(call objects,$(FUZZ_COMMON) tests/fuzz/replay.c,asan) $(BUILD)/asan/internals.a
	$(call step,LD)
	$(Q)$(CC) $(SANITIZE) $(LDFLAGS) $^ $(FUZZ_LIBS) -o $@

$(BUILD)/tests/fuzz/random-seeds: $(call objects,tests/fuzz/random_seeds.c) $(BUILD)/obj/internals.a
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

# Under libFuzzer. Without strict flexible arrays, a struct's last array would go unchecked.

$(FUZZ)/obj/%.o $(FUZZ)/bin/%: CC := clang-19

$(FUZZ)/obj/%.o: %.c
	$(call step,CC)
	$(Q)$(COMPILE) -O1 $(SANITIZE) -fstrict-flex-arrays=3 $(CODEGEN_ID) $(COVERAGE) -c $< -o $@

# Tracing comparisons finds magic numbers, which is worth its time only in the small parsers.
$(call objects,$(FUZZ_LIBRARY) tests/fuzz/driver_validator.c,fuzz/obj): \
	COVERAGE := -fsanitize=fuzzer-no-link
$(call objects,$(COMPILER) $(call sources,userspace/base),fuzz/obj): \
	COVERAGE += -fno-sanitize-coverage=trace-cmp

$(call objects,userspace/compiler/codegen/cpu/compile.c,fuzz/obj): $(CODEGEN_FILES)

$(FUZZ_TARGETS:%=$(FUZZ)/bin/%): $(FUZZ)/bin/%: $(FUZZ)/obj/tests/fuzz/%_fuzz.o \
		$(call objects,$(FUZZ_COMMON) $(FUZZ_LIBRARY),fuzz/obj)
	$(call step,LD)
	$(Q)$(CC) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) $^ $(FUZZ_LIBS) -o $@

$(FUZZ)/seeds: tests/fuzz/seeds.py | python $(BUILD)/tests/fuzz/random-seeds
	$(call step,GEN)
	$(Q)rm -rf $@ && $(IN_PLACE):tests/python $(VENV)/bin/python $< $@

fuzz-programs: deps
	@scripts/install-packages fuzz
	@$(SUBMAKE) $(FUZZ_TARGETS:%=$(FUZZ)/bin/%) $(FUZZ)/seeds

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

# With no -max_len, inputs may grow as long as the longest seed, and no seed is cut.
$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: fuzz-programs
	@mkdir -p $(FUZZ)/corpus/$*
	BRAZE_VERIFY=1 BRAZE_CACHE_DIR=$(FUZZ)/cache $(FUZZ)/bin/$* -max_total_time=$(FUZZ_SECONDS) \
		-entropic_scale_per_exec_time=1 -print_final_stats=1 -artifact_prefix=$(FUZZ)/$*- \
		$(FUZZ_ARGS) $(FUZZ)/corpus/$* $(FUZZ)/seeds/$*

test-random: packages
	@$(SUBMAKE) stand-in $(BUILD)/tests/random_test
	BRAZE_VERIFY=1 BRAZE_TEST_FILTER=one_way_agrees BRAZE_TEST_SEED=$(RANDOM_SEED) \
		BRAZE_TEST_COUNT=$(RANDOM_GRAPHS) $(BUILD)/tests/random_test

test-scaling: deps
	@$(SUBMAKE) all
	@$(IN_PLACE):tests/python $(VENV)/bin/python tests/soak/scaling.py $(BUILD)/bin/braze

# For tests/python/test_soak.py. ThreadSanitizer watches what threads share, so not the compiler.

SOAK_SOURCES := $(wildcard tests/soak/*.c)
WATCHED      := $(filter-out firmware-stubs/cuda/% firmware-stubs/worker/% userspace/runtime/device/node/%, \
		  $(RUNTIME)) tests/soak/threads.c tests/soak/probe.c
FAILING      := mmap munmap bz_alloc bz_memdup bz_strndup bz_strdup

test-programs: $(BUILD)/tests/soak/allocations $(BUILD)/tests/soak/threads

-include $(patsubst %.o,%.d,$(call objects,$(WATCHED),tsan) $(call objects,$(SOAK_SOURCES),asan))

$(BUILD)/tsan/%.o: %.c
	$(call step,CC)
	$(Q)$(COMPILE) -O1 -fsanitize=thread -c $< -o $@

$(BUILD)/tests/soak/threads: $(call objects,$(WATCHED),tsan) \
		$(call objects,$(filter-out $(WATCHED),$(RUNTIME) $(COMPILER)))
	$(call step,LD)
	$(Q)$(CC) -fsanitize=thread $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/tests/soak/allocations: $(call objects,tests/soak/allocations.c tests/soak/probe.c,asan) \
		$(BUILD)/asan/internals.a
	$(call step,LD)
	$(Q)$(CC) $(SANITIZE) $(LDFLAGS) $(WITH_COMPILER) $^ $(FAILING:%=-Wl,--wrap=%) $(LIBS) -o $@

# Linters

FUZZ_TIDY := $(addprefix tidy/,$(FUZZ_SOURCES) $(SOAK_SOURCES))

C_FILES += $(FUZZ_SOURCES) $(SOAK_SOURCES)
LINTERS += $(FUZZ_TIDY)

.PHONY: $(FUZZ_TIDY)

$(FUZZ_TIDY): tidy/%:
	@clang-tidy-19 --quiet $* -- $(BZ_CFLAGS) -fno-caret-diagnostics
