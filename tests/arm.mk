# SPDX-License-Identifier: MIT
#
#   make arm    cross-builds the CLI and the random-graph test for AArch64, into $(BUILD)/arm
#
# tests/python/test_arm.py runs them under qemu-user. On an AArch64 machine, plain `make` will do.

ARM      := $(BUILD)/arm
ARM_ROOT ?= $(abspath $(BUILD))/arm-root
ARM_LIBS := $(ARM_ROOT)/lib/aarch64-linux-gnu:$(ARM_ROOT)/usr/lib/aarch64-linux-gnu

.PHONY: arm

$(ARM_ROOT):
	$(call step,GET)
	$(Q)scripts/make-arm-root $@

# The libraries' headers are the same for both architectures. Generated code is what is tested, so
# the C is left unoptimised, which builds fastest.
arm: | $(ARM_ROOT)
	@scripts/install-packages arm
	+@$(SUBMAKE) BUILD=$(ARM) CC=aarch64-linux-gnu-gcc CFLAGS=-O0 CPPFLAGS='-idirafter /usr/include' \
		LLVM_LIBS=-lLLVM-19 LLVM_ARCHIVES= LDFLAGS='-L$(ARM_ROOT)/link -Wl,-rpath-link,$(ARM_LIBS)' \
		$(ARM)/bin/braze $(ARM)/tests/random_test

test-programs: arm

SCRIPTS += scripts/make-arm-root
