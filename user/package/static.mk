# `make static` links one file that needs no library, `make arm64` builds for arm64 on any machine,
# and `make dist` packs the static file of each architecture. See docs/install.md.

STATIC_OBJECT := $(BUILD)/obj/user/package/static/stand_ins.o
STATIC_LIBS = $(patsubst -lyajl,-lyajl_s,$(filter-out -lZydis,$(LIBS))) -lbz2
STATIC_ZYDIS := $(if $(filter x86_64,$(ARCH)),$(BUILD)/static/libZydis.a)
LLD_FOLDER = $(dir $(shell $(CLANG) -print-prog-name=ld.lld))

.PHONY: static arm64 dist dist-archive
static: $(BUILD)/dwell-static

# The HTTP library is built for TLS, which dwell never asks it for, and Debian has no static build
# of all that GnuTLS needs.
NO_TLS = $$(nm --quiet -u "$$($(CC) -print-file-name=libmicrohttpd.a)" | sort -u | \
	sed -En '/gnutls_global_/d; s/.* (gnutls_.*)/-Wl,--defsym=\1=abort/p')

.SECONDEXPANSION:
$(BUILD)/dwell-static: $$(OBJECTS) $(STATIC_OBJECT) $(STATIC_ZYDIS)
	$(CC) $(CFLAGS) $(filter-out -pie,$(DWELL_LDFLAGS)) -static-pie -B$(LLD_FOLDER) -fuse-ld=lld \
		-Wl,--strip-debug,--build-id=sha1,--wrap=dlopen $(NO_TLS) $(LDFLAGS) -o $@ $^ $(STATIC_LIBS)

$(BUILD)/static/libZydis.a: user/package/static/zydis.sh
	CC='$(CC)' $< $@

# Debian's arm64 packages are unpacked into the cache. Used as: $(FOR_ARM64) TARGET...
ARM64_LISTS := tests/setup/systems/libraries.txt tests/setup/systems/guest.txt
ARM64_BUILD = $(BUILD)/arm64
FOR_ARM64 = root=$$(tests/setup/sysroot.sh arm64 $(ARM64_LISTS)) && \
	PKG_CONFIG_SYSROOT_DIR=$$root \
	PKG_CONFIG_LIBDIR=$$root/usr/lib/aarch64-linux-gnu/pkgconfig:$$root/usr/share/pkgconfig \
	$(MAKE) $(PARALLEL) BUILD=$(ARM64_BUILD) SYSROOT=$$root \
	CC="$(CLANG) --target=aarch64-linux-gnu --sysroot=$$root --start-no-unused-arguments -fuse-ld=lld --end-no-unused-arguments"

arm64:
	+@$(FOR_ARM64) all static

dist: dist-archive
ifeq ($(ARCH),x86_64)
	+@$(FOR_ARM64) DIST=$(DIST) dist-archive
endif
	cd $(DIST) && sha256sum dwell-$(VERSION)-*.tar.xz >SHA256SUMS

DIST ?= $(BUILD)/dist
dist-archive: $(BUILD)/dwell-static $$(SHARE)/dwell.1
	user/package/static/archive.sh $(DIST)/dwell-$(VERSION)-$(ARCH) $^ '$(SYSROOT)'
