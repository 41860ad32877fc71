# SPDX-License-Identifier: MIT
#
#   make module        $(BUILD)/module/braze.ko, for the running kernel, KVERSION=RELEASE or KDIR=HEADERS

KVERSION ?= $(shell uname -r)
KDIR     ?= /lib/modules/$(KVERSION)/build

.PHONY: module vm-module

# The module

# $(call kbuild,HEADERS,FOLDER,ARGUMENTS). Linux 6.12 builds a module beside its sources, so FOLDER
# gets links to them. BTF would need pahole, and the lock lets several guests start at once.
define kbuild
@mkdir -p $2/kernel $2/uapi
@flock $2 sh -ec 'ln -sf $(CURDIR)/Kbuild $2; \
	ln -sf $(abspath $(wildcard kernel/*.[ch] kernel/Kbuild kernel/Makefile)) $2/kernel; \
	ln -sf $(abspath $(wildcard uapi/*.h)) $2/uapi; \
	$(SUBMAKE) -C "$$0" M=$(abspath $2) CONFIG_DEBUG_INFO_BTF_MODULES= $3 modules' $1
endef

VM_HEADERS := "$$(tests/vm/fetch kernel)/headers"

module:
	@test -d $(KDIR) || { echo "No kernel headers in $(KDIR); set KVERSION or KDIR." >&2; exit 1; }
	+$(call kbuild,$(KDIR),$(BUILD)/module)

vm-module:
	+$(call kbuild,$(VM_HEADERS),$(BUILD)/vm,-s W=1 KCFLAGS=-Werror)

SCRIPTS += $(addprefix tests/vm/,fetch init run supervise) $(wildcard tests/vm/e2e/*.sh)
