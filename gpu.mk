# SPDX-License-Identifier: MIT
#
#   make stand-in    NVIDIA's libraries as tests need them without a GPU; see tests/stand-in/

.PHONY: stand-in nvcc lint-nvidia

# The stand-in, twice: beside the unit tests, and beside their ASan builds.

STAND_IN         := $(BUILD)/tests/stand-in
STAND_IN_SOURCES := $(filter-out %/conformance.c,$(wildcard tests/stand-in/*.c))
STAND_IN_DRIVER  := $(filter-out %/nvrtc.c %/blas.c,$(STAND_IN_SOURCES))
STAND_IN_NVRTC   := tests/stand-in/nvrtc.c \
		    $(addprefix userspace/base/,arena.c error.c file.c hash.c map.c text.c vec.c)
STAND_IN_NAMES   := libcuda.so.1 libnvrtc.so.13 libcublasLt.so.13

# $(call stand_in,FOLDER,KIND,FLAGS)
define stand_in
$(call objects,tests/stand-in/nvrtc.c,$2): tests/stand-in/module.h tests/stand-in/shim.hh
$(call objects,$(STAND_IN_SOURCES),$2): BZ_CFLAGS += -fvisibility=hidden
$1/libcuda.so.1: $(call objects,$(STAND_IN_DRIVER),$2)
$1/libnvrtc.so.13: $(call objects,$(STAND_IN_NVRTC),$2)
$1/libcublasLt.so.13: $(call objects,tests/stand-in/blas.c,$2) $1/libcuda.so.1
$(STAND_IN_NAMES:%=$1/%):
	$$(call step,LD)
	$$(Q)$$(CC) -shared -Wl,-soname,$$(@F),-Bsymbolic-functions,-z,defs $3 $$(LDFLAGS) $$^ \
		-lxxhash -o $$@
stand-in: $(STAND_IN_NAMES:%=$1/%)
-include $(patsubst %.o,%.d,$(call objects,$(STAND_IN_SOURCES),$2))
endef

$(eval $(call stand_in,$(STAND_IN),obj))
$(eval $(call stand_in,$(BUILD)/tests/asan/stand-in,asan,$$(SANITIZE)))

test-programs: stand-in nvcc

# Tests check that NVIDIA's compiler takes the generated source. Without the toolkit, a wheel.

CUDA_HOME ?= /usr/local/cuda

nvcc:
ifeq ($(wildcard $(CUDA_HOME)/bin/nvcc),)
	@$(MAKE_VENV) $(BUILD)/cuda-venv scripts/requirements-cuda.txt
endif

# Linters

GPU_TIDY := $(STAND_IN_SOURCES:%=tidy/%)

C_FILES += $(STAND_IN_SOURCES) tests/stand-in/conformance.c
LINTERS += $(GPU_TIDY) $(if $(wildcard $(CUDA_HOME)/include/cublasLt.h),lint-nvidia)

.PHONY: $(GPU_TIDY)

$(GPU_TIDY): tidy/%:
	@clang-tidy-19 --quiet $* -- $(BZ_CFLAGS) -fno-caret-diagnostics

lint-nvidia:
	@$(CC) -I. -isystem $(CUDA_HOME)/include -fsyntax-only tests/stand-in/conformance.c
