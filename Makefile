# `make` builds build/dwell and needs no root. Targets that test, lint or install are in the
# *.mk files included at the end.

VERSION := 0.1.0
BUILD ?= build

first_program = $(firstword $(foreach name,$(1),$(shell PATH="$$PATH:/usr/sbin" command -v $(name))) $(lastword $(1)))
ifndef CLANG
CLANG := $(call first_program,clang-19 clang)
endif
ifndef BPFTOOL
BPFTOOL := $(call first_program,bpftool)
endif

# A file named after an architecture, as x86_64*.c or arm64*.c, is built only for that one.
ARCH := $(if $(filter aarch64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),arm64,x86_64)
OTHER_ARCH := $(filter-out $(ARCH),x86_64 arm64)
for_arch = $(foreach file,$(1),$(if $(filter $(OTHER_ARCH)%,$(notdir $(file))),,$(file)))

ARCH_FLAGS_x86_64 := -fcf-protection
ARCH_FLAGS_arm64 := -mbranch-protection=standard -fsigned-char

# By their names for pkg-config; then those that it doesn't know, as header:library.
PKG_CONFIG ?= pkg-config
LIBRARIES := libbpf libcap libdw libelf liblzma sqlite3 yajl libprotobuf-c zlib libzstd ncursesw \
	libmicrohttpd libseccomp libpcre2-8
PLAIN_LIBRARIES := libiberty/demangle.h:iberty $(if $(filter x86_64,$(ARCH)),Zydis/Zydis.h:Zydis)
ask_pkg_config = $(shell $(PKG_CONFIG) $(1) $(LIBRARIES) 2>/dev/null)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(if $(WERROR),-Werror)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection $(ARCH_FLAGS_$(ARCH)) \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
DWELL_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DDWELL_VERSION='"$(VERSION)"' -Iuser -Iinclude \
	-isystem $(BUILD)/generated $(patsubst -I%,-idirafter %,$(call ask_pkg_config,--cflags-only-I))
DWELL_LDFLAGS := -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed
LIBS := $(foreach pair,$(PLAIN_LIBRARIES),-l$(lastword $(subst :, ,$(pair)))) \
	$(call ask_pkg_config,--libs) -lm -pthread

BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter \
	$(if $(WERROR),-Werror) -D__TARGET_ARCH_$(ARCH:x86_64=x86) -Iinclude -Ivmlinux \
	-ffile-prefix-map=$(CURDIR)=. $(SYSROOT:%=--sysroot=%) $(SYSROOT:%=-ffile-prefix-map=%=) \
	-idirafter $(SYSROOT)/usr/include/$(ARCH:arm64=aarch64)-linux-gnu

SOURCES := $(wildcard user/*/*.c)
# libbpf 1.1 misplaces a map that is declared in one object before another defines it.
BPF_SOURCES := bpf/state.bpf.c $(filter-out bpf/state.bpf.c,$(wildcard bpf/*.bpf.c))
# Headers that the build writes; every C file waits for them.
GENERATED := $(BUILD)/generated/dwell.skel.h

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/dwell

# A folder that generates code adds to SOURCES and GENERATED here.
include $(wildcard user/*/*.mk)

SOURCES := $(call for_arch,$(SOURCES))
BPF_SOURCES := $(call for_arch,$(BPF_SOURCES))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/obj/%.o)

# Otherwise make would delete them as intermediate files, and the next run would build again.
$(OBJECTS): | $(GENERATED)

$(GENERATED) $(BPF_OBJECTS): | $(BUILD)/generated/requirements
$(BUILD)/generated/requirements:
	@CC='$(CC) $(CPPFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' user/package/requirements.sh \
		'$(firstword $(CLANG)) $(BPFTOOL) protoc-c' '$(LIBRARIES)' '$(PLAIN_LIBRARIES)'
	@mkdir -p $(@D) && touch $@

$(BUILD)/dwell: $(OBJECTS)
	$(CC) $(CFLAGS) $(DWELL_LDFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(DWELL_CPPFLAGS) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/obj/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/generated/dwell.bpf.o: $(BPF_OBJECTS)
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $@ $^

$(BUILD)/generated/dwell.skel.h: $(BUILD)/generated/dwell.bpf.o
	$(BPFTOOL) gen skeleton $< name dwell_bpf >$@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d)
include $(wildcard tests/*.mk tests/*/*.mk docs/*.mk)
