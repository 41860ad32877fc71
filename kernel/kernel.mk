# SPDX-License-Identifier: MIT
#
#   make module              $(BUILD)/module/braze.ko, for the running kernel, KVERSION or KDIR
#   make test-kernel         the driver's tests, in a QEMU guest; SELFTESTS="queue worker" picks some
#   make test-kernel-debug   its selftests, on a kernel that it builds once with sanitizers
#   make test-chaos          10,000 jobs while workers, clients and brazed are killed
#   make test-crowd          32 pods on one GPU that has places for 16
#   make bench-kernel        its latency and its fair shares
#
# With KERNEL=cloud, the guest is Debian 12's 6.1 cloud kernel, which has no DRM.

KVERSION ?= $(shell uname -r)
KDIR     ?= /lib/modules/$(KVERSION)/build

.PHONY: module vm-module kernel-test-programs test-kernel test-kernel-debug test-chaos test-crowd \
	bench-kernel

# The module

# $(call kbuild,HEADERS,FOLDER,ARGUMENTS). Linux 6.12 builds a module beside its sources, so FOLDER
# gets links to them. BTF would need pahole, and the lock lets several guests start at once.
define kbuild
@mkdir -p $2/kernel $2/uapi
@flock $2 sh -ec 'ln -sf $(CURDIR)/Kbuild $2; \
	ln -sf $(abspath $(wildcard kernel/*.[ch])) $2/kernel; \
	ln -sf $(abspath $(wildcard uapi/*.h)) $2/uapi; \
	$(SUBMAKE) -C "$$0" M=$(abspath $2) CONFIG_DEBUG_INFO_BTF_MODULES= $3 modules' $1
endef

VM_KERNEL ?= $(call once,VM_KERNEL,tests/vm/fetch $(or $(KERNEL),kernel))
VM_KBUILD  = $(call kbuild,$(VM_KERNEL)/headers,$(BUILD)/vm/$(notdir $(VM_KERNEL)), \
	     -s W=1 KCFLAGS=-Werror $1)

module:
	@test -d $(KDIR) || { echo "No kernel headers in $(KDIR); set KVERSION or KDIR." >&2; exit 1; }
	+$(call kbuild,$(KDIR),$(BUILD)/module)

vm-module:
	+$(call VM_KBUILD)

# Selftests and benchmarks

SELF         := $(BUILD)/selftests
KERNEL_TOOLS := $(BUILD)/linux-tools
SELFTESTS    ?= $(patsubst tests/selftests/%_test.c,%,$(wildcard tests/selftests/*_test.c))
GUEST_TESTS  := $(SELFTESTS:%=$(SELF)/%_test)
CHAOS        := tests/vm/e2e/chaos.sh
CROWD        := tests/vm/e2e/crowd.sh
E2E_SCRIPTS  := $(filter-out $(CHAOS) $(CROWD),$(wildcard tests/vm/e2e/*.sh))
E2E_TESTS    := $(if $(filter file,$(origin SELFTESTS)),$(E2E_SCRIPTS))
DEBUG_TESTS  := $(if $(filter file,$(origin SELFTESTS)),$(SELF)/debug/allocation_test)
GUEST_BENCH  := $(addprefix $(SELF)/,latency_bench neighbour_bench shares_bench endless_bench)
SELF_SOURCES := $(call sources,tests/selftests)
FOR_GUEST    := $(sort $(GUEST_TESTS) $(DEBUG_TESTS)) $(GUEST_BENCH)

# The harness gives each test parameters that it may not need.
SELF_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -Wno-unused-parameter -I. \
	      -Iuserspace/include $(DRM_CFLAGS) -isystem $(KERNEL_TOOLS)/tools/testing/selftests

$(KERNEL_TOOLS):
	$(call step,GET)
	$(Q)tools=$$(tests/vm/fetch tools) && ln -sfn "$$tools" $@

$(SELF)/obj/%.o: %.c | $(KERNEL_TOOLS)
	$(call step,CC)
	$(Q)$(CC) $(SELF_CFLAGS) -MD -MP $(CPPFLAGS) $(CFLAGS) $(SELF_LEVEL) -c $< -o $@

self_objects = $(call objects,$1,selftests/obj)

# The harness's macros are slow to optimise, and the tests gain nothing by it.
$(call self_objects,$(filter %_test.c,$(SELF_SOURCES))): SELF_LEVEL := -O0

-include $(patsubst %.o,%.d,$(call self_objects,$(SELF_SOURCES) kernel/braze_policy.c))

$(FOR_GUEST): $(call self_objects,$(call sources,tests/selftests/support))
$(SELF)/query_test: $(call self_objects,tests/selftests/layout.c) | $(SELF)/caller32
$(SELF)/stress_test: $(call self_objects,$(call sources,tests/selftests/stress))
$(SELF)/policy_sim: $(call self_objects,kernel/braze_policy.c)

$(FOR_GUEST) $(SELF)/policy_sim: $(SELF)/%: $(SELF)/obj/tests/selftests/%.o
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $^ -lm -o $@

# The kernel's headers for x86 serve both widths, but only multilib puts them on the 32-bit path.
$(SELF)/caller32: tests/selftests/caller32.c tests/selftests/layout.c $(wildcard uapi/*.h)
	$(call step,CC32)
	$(Q)$(CC) $(SELF_CFLAGS) -m32 -idirafter /usr/include/$$($(CC) -print-multiarch) -static \
		-nostdlib -fno-pie -fno-stack-protector -e run_job $(filter %.c,$^) -o $@

# It runs the real daemon and runtime, with a program that the stand-in has compiled beforehand.
$(SELF)/chaos: $(call self_objects,tests/selftests/chaos.c $(call sources,tests/selftests/support)) \
		$(E2E_RUNTIME)
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $^ $(RT_LIBS) -o $@

$(E2E)/without-landlock: $(call objects,$(E2E_SUPPORT)/without_landlock.c)
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $^ -lseccomp -o $@

$(MODULES): $(E2E)/chaos.bzp
E2E_PROGRAMS += $(SELF)/chaos $(E2E)/without-landlock

kernel-test-programs: $(GUEST_TESTS) $(SELF)/policy_sim $(if $(E2E_TESTS),$(E2E_PROGRAMS))

# The slab allocator's checks turn a use after free, or an overrun, into a warning. QEMU translates
# a library anew for each address, and is then very slow to reuse its pages. So addresses are not
# random, and the scripts do not share a guest with the selftests, which fill its memory.
IN_GUEST     = env BUILD=$(BUILD) $1 tests/vm/run
CHECKED      = $(call IN_GUEST,BRAZE_VM_APPEND=\"slab_debug=FZP norandmaps\" BRAZE_VM_TIMEOUT=1200) \
	       tests/vm/tap
KERNEL_SUITE = tests/vm/tap $(SELF)/policy_sim "$(CHECKED) $(GUEST_TESTS)" \
	       $(if $(E2E_TESTS),"$(CHECKED) $(E2E_TESTS)")
CLOUD_SUITE  = $(call IN_GUEST,KERNEL=cloud) tests/vm/tap $(GUEST_TESTS)
TAP_SUITES   = --tap '$(KERNEL_SUITE)' --tap '$(CLOUD_SUITE)'

test-programs: kernel-test-programs

test-kernel: packages
	@$(SUBMAKE) kernel-test-programs
	@$(IN_PLACE) $(KERNEL_SUITE)

test-kernel-debug: packages
	@$(SUBMAKE) $(GUEST_TESTS) $(DEBUG_TESTS)
	@kernel=$$(tests/vm/debug-kernel) && \
		$(call IN_GUEST,BRAZE_VM_KERNEL="$$kernel" BRAZE_VM_TIMEOUT=7200) \
		tests/vm/tap $(GUEST_TESTS) $(DEBUG_TESTS)

# Debian's kernel would zero every page by itself, and hide it if the driver did not.
test-chaos: packages
	@$(SUBMAKE) $(E2E_PROGRAMS)
	@$(IN_PLACE) $(call IN_GUEST,BRAZE_VM_APPEND='init_on_alloc=0 norandmaps' BRAZE_VM_TIMEOUT=3600) \
		$(CHAOS)

test-crowd: packages
	@$(SUBMAKE) $(E2E_PROGRAMS)
	@$(IN_PLACE) $(call IN_GUEST,BRAZE_VM_APPEND=norandmaps BRAZE_VM_TIMEOUT=900) $(CROWD)

bench-kernel: packages
	@$(SUBMAKE) $(GUEST_BENCH)
	@$(IN_GUEST) sh -c '$(GUEST_BENCH:%=% || failed=1; echo;) exit $${failed:-0}'

# Linters

KERNEL_FILES   := $(wildcard kernel/*.[ch])
SELF_TIDY      := $(SELF_SOURCES:%=tidy/%)
KERNEL_LINTERS := lint-checkpatch lint-sparse $(SELF_TIDY)

C_FILES += $(KERNEL_FILES) $(SELF_SOURCES)
SCRIPTS += $(addprefix tests/vm/,debug-kernel fetch init run supervise tap) $(wildcard tests/vm/e2e/*.sh)
LINTERS += $(KERNEL_LINTERS)

.PHONY: $(KERNEL_LINTERS)

lint-checkpatch: | $(KERNEL_TOOLS)
	@$(KERNEL_TOOLS)/scripts/checkpatch.pl --strict --no-tree --quiet --terse --no-summary \
		--file $(KERNEL_FILES) $(wildcard uapi/*.h)

lint-sparse:
	@scripts/install-packages vm
	+$(call VM_KBUILD,C=2 CF=-Wsparse-error)

# The harness's macros end in empty statements, and multiply the paths that the analyser follows.
$(filter %_test.c %_sim.c,$(SELF_TIDY)): SELF_CHECKS := -clang-analyzer-*,-bugprone-suspicious-semicolon

$(SELF_TIDY): tidy/%: | $(KERNEL_TOOLS)
	@clang-tidy-19 --quiet --checks='$(SELF_CHECKS)' $* -- $(SELF_CFLAGS) -fno-caret-diagnostics
