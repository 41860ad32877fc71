# SPDX-License-Identifier: MIT
#
#   make plugin-root       $(BUILD)/plugin-root, the files of the device plugin's image
#   make test-kubernetes   pods under a real kubelet in the guest; slow, so no part of `make test`

PLUGIN         := $(BUILD)/plugin
PLUGIN_FOLDER  := packaging/kubernetes/plugin
PLUGIN_SOURCES := $(wildcard $(PLUGIN_FOLDER)/*.c)
PLUGIN_TIDY    := $(PLUGIN_SOURCES:%=tidy/%)

.PHONY: plugin-root test-kubernetes $(PLUGIN_TIDY)

$(PLUGIN)/deviceplugin.pb-c.c: $(PLUGIN_FOLDER)/deviceplugin.proto
	@scripts/install-packages plugin
	$(call step,GEN)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)

$(PLUGIN)/braze-device-plugin: $(PLUGIN_SOURCES) $(PLUGIN)/deviceplugin.pb-c.c \
		$(wildcard $(PLUGIN_FOLDER)/*.h) userspace/base/driver.h
	$(call step,LD)
	$(Q)$(CC) $(BZ_CFLAGS) -isystem $(PLUGIN) -pthread $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		$(filter %.c,$^) -lgrpc -lgpr -lprotobuf-c -o $@

plugin-root: $(PLUGIN)/braze-device-plugin
	@packaging/container/make-root $(BUILD)/plugin-root $^

test-kubernetes: packages
	@$(SUBMAKE) -s $(E2E_PROGRAMS) client-root plugin-root
	@tools=$$(tests/kubernetes/fetch) && PATH=$$tools:$$PATH $(IN_PLACE) \
		$(call IN_GUEST,BRAZE_VM_APPEND=norandmaps BRAZE_VM_MEMORY=2G BRAZE_VM_TIMEOUT=1800) \
		tests/kubernetes/pods.sh

C_FILES += $(wildcard $(PLUGIN_FOLDER)/*.[ch])
SCRIPTS += tests/kubernetes/fetch $(wildcard tests/kubernetes/*.sh)
LINTERS += $(PLUGIN_TIDY)

$(PLUGIN_TIDY): tidy/%: $(PLUGIN)/deviceplugin.pb-c.c
	@clang-tidy-19 --quiet $* -- $(BZ_CFLAGS) -isystem $(PLUGIN) -fno-caret-diagnostics
