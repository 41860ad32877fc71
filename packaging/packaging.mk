# SPDX-License-Identifier: MIT
#
#   make install           the programs, libraries, headers and manuals, under PREFIX and DESTDIR
#   make install-driver    the module's source for DKMS, its udev rule, and brazed's unit
#   make uninstall         removes what the first installed, and uninstall-driver the second
#   make wheel             $(DIST)/braze-*.whl, which needs no LLVM where it is installed
#   make deb               $(DIST)/*.deb
#   make client-root       $(BUILD)/client-root, the files of packaging/Containerfile's image
#   make test-packages     installs each of those as a user would; slow, so no part of `make test`

VERSION := $(shell sed -n 's/^\#define BRAZE_VERSION "\(.*\)"/\1/p' userspace/include/braze/braze.h)
DIST    ?= $(BUILD)/dist

PREFIX  ?= /usr/local
LIBDIR  ?= $(PREFIX)/lib
STRIP   ?= --strip

override PREFIX := $(abspath $(PREFIX))

# Outside /usr, the dynamic linker would need telling where the libraries are.
ifneq ($(PREFIX),/usr)
RPATH := -Wl,-rpath,$${libdir}
endif

.PHONY: install install-driver uninstall uninstall-driver wheel wheel-files deb client-root test-packages

# Installing. Each list has entries of the form SOURCE:FOLDER.

into = $(addsuffix :$2,$1)

TEMPLATES  := packaging/templates
LIBRARIES  := libbraze libbraze-rt
CMAKE      := $(addprefix $(TEMPLATES)/,braze-config.cmake.in braze-config-version.cmake.in)
DKMS       := /usr/src/braze-$(VERSION)

BINARIES = $(call into,$(BUILD)/bin/braze $(BUILD)/bin/brazed,$(PREFIX)/bin) \
	   $(call into,$(LIBRARIES:%=$(BUILD)/lib/%.so.$(ABI)) $(if $(ORT_HEADER),$(PROVIDER)),$(LIBDIR))
LINKS    = $(call into,$(LIBRARIES:%=$(BUILD)/lib/%.so),$(LIBDIR))
DATA     = $(call into,$(wildcard userspace/include/braze/*.h uapi/*.h),$(PREFIX)/include/braze) \
	   $(call into,$(LIBRARIES:lib%=$(TEMPLATES)/%.pc.in),$(LIBDIR)/pkgconfig) \
	   $(call into,$(CMAKE),$(LIBDIR)/cmake/braze) \
	   packaging/man/braze.1:$(PREFIX)/share/man/man1 \
	   packaging/man/brazed.8:$(PREFIX)/share/man/man8 \
	   packaging/completion/braze:$(PREFIX)/share/bash-completion/completions

# systemd reads these folders under /usr and /usr/local, and DKMS only under /usr.
DRIVER_SCRIPTS = packaging/system/write-cdi:$(PREFIX)/libexec/braze
DRIVER_DATA    = $(call into,Kbuild $(TEMPLATES)/dkms.conf.in,$(DKMS)) \
		 $(call into,$(KERNEL_FILES),$(DKMS)/kernel) \
		 $(call into,$(wildcard uapi/*.h),$(DKMS)/uapi) \
		 packaging/system/cdi.json:$(PREFIX)/libexec/braze \
		 packaging/system/braze.conf:$(PREFIX)/lib/modules-load.d \
		 $(TEMPLATES)/70-braze.rules.in:$(PREFIX)/lib/udev/rules.d \
		 $(TEMPLATES)/brazed.service.in:$(PREFIX)/lib/systemd/system

source_of   = $(firstword $(subst :, ,$1))
folder_of   = '$(DESTDIR)$(lastword $(subst :, ,$1))'
sources_of  = $(foreach entry,$1,$(call source_of,$(entry)))
installed   = $(call folder_of,$1)/$(patsubst %.in,%,$(notdir $(call source_of,$1)))

# Straight into place, so that `sudo make install` leaves nothing of root's in $(BUILD).
CONFIGURE = sed -i -e 's|@VERSION@|$(VERSION)|; s|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|' \
	    -e 's|@RPATH@|$(RPATH)|'

# $(call place,COMMAND,ENTRIES)
define place
$(foreach entry,$2,
	$(Q)mkdir -p $(call folder_of,$(entry)) && $1 $(call source_of,$(entry)) $(call installed,$(entry)) \
		$(if $(filter $(TEMPLATES)/%,$(entry)),&& $(CONFIGURE) $(call installed,$(entry))))
endef

# $(call remove,ENTRIES,FOLDERS)
define remove
	$(Q)rm -f $(foreach entry,$1,$(call installed,$(entry)))
	$(Q)for folder in $2; do [ ! -d '$(DESTDIR)'$$folder ] || rmdir '$(DESTDIR)'$$folder; done
endef

install: $(call sources_of,$(BINARIES) $(LINKS))
	$(call place,install $(STRIP),$(BINARIES))
	$(call place,cp -PT,$(LINKS))
	$(call place,install -m 644,$(DATA))

install-driver:
	$(call place,install,$(DRIVER_SCRIPTS))
	$(call place,install -m 644,$(DRIVER_DATA))

uninstall:
	$(call remove,$(BINARIES) $(PROVIDER):$(LIBDIR) $(LINKS) $(DATA), \
		$(PREFIX)/include/braze $(LIBDIR)/cmake/braze)

uninstall-driver:
	$(call remove,$(DRIVER_SCRIPTS) $(DRIVER_DATA), \
		$(DKMS)/kernel $(DKMS)/uapi $(DKMS) $(PREFIX)/libexec/braze)

# The wheel. Its extension, its CLI and its provider share one private library, with LLVM linked in.

WHEEL       := $(BUILD)/wheel
WHEEL_CORE  := $(WHEEL)/libbraze-core.so
WHEEL_TAG   := manylinux_2_34
BESIDE      := -s -Wl,-rpath,'$$ORIGIN'

wheel-files: $(WHEEL_CORE) $(addprefix $(WHEEL)/,_native.abi3.so braze $(if $(ORT_HEADER),libbraze-ort.so))

$(WHEEL_CORE): $(call objects,$(RUNTIME) $(COMPILER) $(OLD_GLIBC)) packaging/wheel/exports.map
	$(call step,LD)
	$(Q)$(CC) -shared -s -Wl,-soname,$(@F),--version-script=$(filter %.map,$^),-z,defs \
		$(LDFLAGS) $(filter %.o,$^) $(STATIC_LLVM) $(RT_LIBS) -o $@

$(WHEEL)/_native.abi3.so: $(call objects,$(EXTENSION)) $(WHEEL_CORE)
	$(call step,LD)
	$(Q)$(CC) -shared $(LDFLAGS) $^ $(BESIDE) -o $@

$(WHEEL)/braze: $(call objects,$(CLI)) $(WHEEL_CORE)
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $^ -Wl,--as-needed $(RT_LIBS) $(CLI_LIBS) $(BESIDE) -o $@

$(WHEEL)/libbraze-ort.so: $(ORT_OBJECTS) $(WHEEL_CORE) $(ORT_EXPORTS)
	$(call step,LD)
	$(Q)$(LINK_PROVIDER) -s

PACKAGING_VENV := $(BUILD)/packaging-venv

# auditwheel copies in the few small libraries that are left, and fails if any needs a newer system.
wheel: packages onnxruntime
	@$(MAKE_VENV) $(PACKAGING_VENV) scripts/requirements-packaging.txt
	@rm -rf $(WHEEL)/unrepaired $(DIST)/braze-*.whl
	@BUILD=$(abspath $(BUILD)) ORT_PREFIX=$(abspath $(ORT_PREFIX)) \
		$(PACKAGING_VENV)/bin/hatchling build -t wheel -d $(WHEEL)/unrepaired
	@PATH=$(abspath $(PACKAGING_VENV))/bin:$$PATH auditwheel repair -w $(DIST) \
		--plat $(WHEEL_TAG)_$$(uname -m) $(WHEEL)/unrepaired/*.whl

# Debian's tools want their folder at the top of a tree of their own.
deb: packages
	@scripts/install-packages deb
	@rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/braze $(DIST)
	@cp -a Kbuild LICENSE Makefile firmware-stubs kernel packaging packaging/debian tests uapi \
		userspace $(BUILD)/deb/braze
	@cd $(BUILD)/deb/braze && env -u BUILD MAKEFLAGS= dpkg-buildpackage -b -uc -d
	@cp $(BUILD)/deb/*.deb $(DIST)

client-root: $(BUILD)/without-llvm/braze $(BUILD)/lib/libbraze-rt.so.$(ABI)
	@packaging/container/make-root $(BUILD)/client-root $^

test-packages: deps
	@scripts/install-packages debian-guest
	@$(SUBMAKE) all examples client-root $(MODULES) $(E2E)/product.bzp
	@$(MAKE) --no-print-directory -j1 wheel deb
	@$(IN_PLACE) BRAZE_DIST=$(abspath $(DIST)) ORT_PREFIX=$(abspath $(ORT_PREFIX)) \
		$(VENV)/bin/python -m pytest -v tests/packaging

.PHONY: cmake

cmake:
	@scripts/install-packages cmake

test-programs: cmake

SCRIPTS += packaging/system/write-cdi packaging/container/make-root packaging/completion/braze \
	   $(wildcard packaging/debian/*.postinst packaging/debian/*.prerm tests/packaging/*.sh)

include packaging/kubernetes/kubernetes.mk
