# SPDX-License-Identifier: MIT
#
#   make test-gpu    the tests on a real GPU; they need no LLVM and no network. TEST_GPU_ARGS picks parts
#   make bench-gpu   braze beside its peers on one; BENCH_GPU_ARGS picks the workloads
#   make gpu-kit     $(BUILD)/kit, with which a machine that has no packages can build those
#   make stand-in    NVIDIA's libraries as tests need them without a GPU; see tests/stand-in/

.PHONY: test-gpu bench-gpu gpu-kit gpu-test-programs stand-in nvcc lint-nvidia

# The stand-in, twice: beside the unit tests, and beside their ASan builds.

STAND_IN         := $(BUILD)/tests/stand-in
STAND_IN_SOURCES := $(filter-out %/conformance.c,$(wildcard tests/stand-in/*.c))
STAND_IN_DRIVER  := $(filter-out %/nvrtc.c %/blas.c %/nvml.c,$(STAND_IN_SOURCES))
STAND_IN_NVRTC   := tests/stand-in/nvrtc.c \
		    $(addprefix userspace/base/,arena.c error.c file.c hash.c map.c pages.c printable.c \
		      text.c vec.c watch.c)
STAND_IN_NAMES   := libcuda.so.1 libnvrtc.so.13 libcublasLt.so.13 libnvidia-ml.so.1

# $(call stand_in,FOLDER,KIND,FLAGS)
define stand_in
$(call objects,tests/stand-in/nvrtc.c,$2): tests/stand-in/module.h tests/stand-in/shim.hh
$(call objects,$(STAND_IN_SOURCES),$2): BZ_CFLAGS += -fvisibility=hidden
$1/libcuda.so.1: $(call objects,$(STAND_IN_DRIVER),$2)
$1/libnvrtc.so.13: $(call objects,$(STAND_IN_NVRTC),$2)
$1/libcublasLt.so.13: $(call objects,tests/stand-in/blas.c,$2) $1/libcuda.so.1
$1/libnvidia-ml.so.1: $(call objects,tests/stand-in/nvml.c,$2)
$(STAND_IN_NAMES:%=$1/%):
	$$(call step,LD)
	$$(Q)$$(CC) -shared -Wl,-soname,$$(@F),-Bsymbolic-functions,-z,defs $3 $$(LDFLAGS) $$^ \
		-lxxhash -o $$@
stand-in: $(STAND_IN_NAMES:%=$1/%)
-include $(patsubst %.o,%.d,$(call objects,$(STAND_IN_SOURCES),$2))
endef

$(eval $(call stand_in,$(STAND_IN),obj))
$(eval $(call stand_in,$(BUILD)/tests/asan/stand-in,asan,$$(SANITIZE)))

test-programs: stand-in nvcc $(BUILD)/without-llvm/braze

# Tests check that NVIDIA's compilers take the generated source. Without the toolkit, wheels.

CUDA_HOME ?= /usr/local/cuda

ifeq ($(wildcard $(CUDA_HOME)/bin/nvcc),)
WITH_NVRTC = LD_LIBRARY_PATH=$$(echo $(abspath $(BUILD))/cuda-venv/lib/*/*/nvidia/cu13/lib)

nvcc:
	@$(MAKE_VENV) $(BUILD)/cuda-venv scripts/requirements-cuda.txt
endif

# What tests/vm/e2e/brazed.sh needs. A sandboxed worker cannot run g++, so modules are made here.

SABOTAGED := $(E2E)/faulting.bzp $(E2E)/endless.bzp
MODULES   := $(STAND_IN)/modules

E2E_PROGRAMS += $(BUILD)/bin/brazed $(MODULES) $(E2E)/sharing-test

$(E2E)/tenant $(E2E)/sabotage: $(E2E)/%: $(BUILD)/obj/$(E2E_SUPPORT)/%.o $(E2E_RUNTIME)
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $^ $(RT_LIBS) -o $@

$(E2E)/sandbox-test: $(call objects,$(E2E_SUPPORT)/sandbox_test.c) $(BUILD)/obj/internals.a
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $^ $(RT_LIBS) -lseccomp -lcmocka -o $@

$(E2E)/sharing-test: $(E2E_RUNTIME) \
		$(call objects,$(addprefix $(E2E_SUPPORT)/,sharing_test.c models.c) tests/unit/fixture.c)
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $^ -Wl,--wrap=memcpy $(RT_LIBS) -lcmocka -o $@

$(E2E)/faulting.bzp: STATEMENT := *(volatile int *)16 = 0;
$(E2E)/endless.bzp: STATEMENT := for (volatile int forever = 1; forever;) {}
$(SABOTAGED): $(E2E)/encoder.bzp $(E2E)/sabotage
	$(call step,BZP)
	$(Q)$(E2E)/sabotage $< $@ '$(STATEMENT)'

$(MODULES): $(patsubst %,$(E2E)/%.bzp,encoder stepped staged decoder) $(SABOTAGED) \
		$(E2E)/tenant $(E2E)/sandbox-test $(STAND_IN_NAMES:%=$(STAND_IN)/%)
	$(call step,GEN)
	$(Q)rm -rf $@ && export LD_LIBRARY_PATH=$(STAND_IN) BRAZE_STAND_IN_MODULES=$@ BRAZE_CACHE_DIR= && \
		$(patsubst %,$(E2E)/tenant % load &&,$(filter %.bzp,$^)) $(E2E)/sandbox-test --load

# On a real GPU. The Python at hand may be the only one that has the packages, and PyTorch.

GPU_PYTHON ?= $(firstword $(wildcard $(VENV)/bin/python) $(PYTHON))
GPU_TESTS  := random_test brazed_test $(basename $(notdir $(wildcard tests/unit/cuda_*_test.c)))

gpu-test-programs: all stand-in $(GPU_TESTS:%=$(BUILD)/tests/%) $(E2E)/sandbox-test

test-gpu:
	@$(SUBMAKE) gpu-test-programs
	@$(IN_PLACE) PYTHON=$(GPU_PYTHON) CUDA_HOME=$(CUDA_HOME) tests/gpu/run $(TEST_GPU_ARGS)

bench-gpu:
	@$(SUBMAKE) all
	@$(IN_PLACE) $(or $(BENCH_PYTHON),$(GPU_PYTHON)) tests/bench/gpu.py $(BENCH_GPU_ARGS)

gpu-kit: packages
	@scripts/make-kit $(abspath $(BUILD))/kit

# Linters

GPU_TIDY := $(STAND_IN_SOURCES:%=tidy/%)

C_FILES += $(STAND_IN_SOURCES) tests/stand-in/conformance.c
SCRIPTS += scripts/make-kit tests/gpu/run
LINTERS += $(GPU_TIDY) $(if $(wildcard $(CUDA_HOME)/include/cublasLt.h),lint-nvidia)

.PHONY: $(GPU_TIDY)

$(GPU_TIDY): tidy/%:
	@clang-tidy-19 --quiet $* -- $(BZ_CFLAGS) -fno-caret-diagnostics

lint-nvidia:
	@$(CC) -I. -isystem $(CUDA_HOME)/include -fsyntax-only tests/stand-in/conformance.c
