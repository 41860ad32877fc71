# SPDX-License-Identifier: MIT
#
#   make provider         $(BUILD)/lib/libbraze-ort.so, the execution provider for ONNX Runtime
#   make onnxruntime      installs ONNX Runtime's headers and library in ORT_PREFIX, with micromamba
#   make bench-provider   MiniLM, or MODEL, through the provider beside braze's own interface
#
# `make` builds the provider if it finds the headers, of version 1.24 or later, under one of
# ORT_PREFIX, the active conda environment, /usr/local and /usr.

ORT_PREFIX  ?= $(dir $(VENV))onnxruntime
ORT_PACKAGE := onnxruntime-cpp=1.24.2=*cpu

# Microsoft's archives, CMake's installation and conda-forge's package each have their own folder.
ORT_FOLDERS := include include/onnxruntime include/onnxruntime/core/session
ORT_HEADER  := $(firstword $(shell grep -lsE 'define ORT_API_VERSION (2[4-9]|[3-9][0-9])' \
		 $(foreach prefix,$(ORT_PREFIX) $(CONDA_PREFIX) /usr/local /usr, \
		   $(ORT_FOLDERS:%=$(prefix)/%/onnxruntime_c_api.h))))
ORT_LIB     := $(abspath $(firstword $(subst /include/, ,$(ORT_HEADER)))/lib)

PROVIDER     := $(BUILD)/lib/libbraze-ort.so
ORT_SOURCES  := $(call sources,userspace/provider)
ORT_EXPORTS  := userspace/provider/exports.map
ORT_PROGRAMS := examples/provider/session.c tests/bench/provider.c

# The provider has its own copy of the containers. ONNX Runtime unloads a library when it is
# unregistered, but braze's threads outlive its models, so the library must stay.
ORT_OBJECTS   := $(call objects,$(ORT_SOURCES) \
		   $(patsubst %,userspace/base/%.c,arena error hash map printable text vec watch))
LINK_PROVIDER  = $(CC) -shared -Wl,--version-script=$(ORT_EXPORTS),-z,defs,-z,nodelete $(LDFLAGS) \
		 $(filter-out %.map,$^) -Wl,--as-needed -lxxhash -Wl,-rpath,'$$ORIGIN' -o $@

FETCH_MINILM := from huggingface_hub import hf_hub_download; \
		print(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

.PHONY: provider onnxruntime bench-provider

provider: $(if $(ORT_HEADER),$(PROVIDER))
ifeq ($(ORT_HEADER),)
	$(error ONNX Runtime's headers are missing; run `make onnxruntime`, or set ORT_PREFIX)
endif

onnxruntime:
ifeq ($(ORT_HEADER),)
	@if command -v micromamba >/dev/null; then \
		echo "Installing $(ORT_PACKAGE) into $(ORT_PREFIX)"; \
		micromamba create --quiet --yes --prefix $(abspath $(ORT_PREFIX)) \
			--override-channels --channel conda-forge '$(ORT_PACKAGE)' >/dev/null; \
	else \
		echo "Without micromamba, the provider for ONNX Runtime is left out. See docs/provider.md."; \
	fi
endif

deps: onnxruntime

C_FILES += $(ORT_SOURCES) $(ORT_PROGRAMS)

ifneq ($(ORT_HEADER),)
ORT_TIDY := $(addprefix tidy/,$(ORT_SOURCES) $(ORT_PROGRAMS))

$(call objects,$(ORT_SOURCES) $(ORT_PROGRAMS)) $(ORT_TIDY): BZ_CFLAGS += -isystem $(dir $(ORT_HEADER))

-include $(patsubst %.o,%.d,$(call objects,$(ORT_SOURCES) $(ORT_PROGRAMS)))

$(PROVIDER): $(ORT_OBJECTS) $(BUILD)/lib/libbraze.so.$(ABI) $(ORT_EXPORTS)
	$(call step,LD)
	$(Q)$(LINK_PROVIDER)

# The package finds the provider in its own folder, as it does in a wheel.
$(BUILD)/python/braze/libbraze-ort.so: $(PROVIDER)
	$(call step,LN)
	$(Q)ln -sfr $< $@

libraries: $(PROVIDER)
python: $(BUILD)/python/braze/libbraze-ort.so

# An RPATH, unlike a RUNPATH, also gives libbraze the newer libstdc++ that ONNX Runtime may bring.
LINK_ORT = $(LINK_EXAMPLE) -L$(ORT_LIB) -lonnxruntime -Wl,-rpath,$(ORT_LIB),--disable-new-dtags

$(BUILD)/examples/session: $(call objects,examples/provider/session.c) | $(PROVIDER)
	$(call step,LD)
	$(Q)$(LINK_ORT)

$(BUILD)/tests/provider-bench: $(call objects,tests/bench/provider.c) $(BUILD)/lib/libbraze.so \
		| $(PROVIDER)
	$(call step,LD)
	$(Q)$(LINK_ORT) -lm

$(BUILD)/examples/mood.onnx: examples/provider/mood.onnxtxt
	$(call step,GEN)
	$(Q)$(MAKE_VENV) $(VENV) scripts/requirements.txt
	$(Q)$(VENV)/bin/python -W ignore -c 'import onnx; onnx.save(onnx.load("$<"), "$@")'

examples: $(BUILD)/examples/session
test-programs: $(BUILD)/tests/provider-bench
E2E_PROGRAMS += $(BUILD)/examples/session $(BUILD)/examples/mood.onnx

bench-provider: $(BUILD)/tests/provider-bench
	@$< $(abspath $(PROVIDER)) $(or $(MODEL),$$($(VENV)/bin/python -c '$(FETCH_MINILM)'))

LINTERS += $(ORT_TIDY)
.PHONY: $(ORT_TIDY)

$(ORT_TIDY): tidy/%:
	@$(TIDY)
endif
