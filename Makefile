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
TRIPLET := $(shell $(CC) -dumpmachine)
ARCH := $(if $(filter aarch64-%,$(TRIPLET)),arm64,x86_64)
OTHER_ARCH := $(filter-out $(ARCH),x86_64 arm64)
for_arch = $(foreach file,$(1),$(if $(filter $(OTHER_ARCH)%,$(notdir $(file))),,$(file)))

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(if $(WERROR),-Werror)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
DWELL_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DDWELL_VERSION='"$(VERSION)"' -Iuser -Iinclude \
	-isystem $(BUILD)/generated
DWELL_LDFLAGS := -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed
LIBS := -lbpf -lcap -ldw -lelf -llzma -liberty -lsqlite3 -lyajl -lprotobuf-c -lz -lzstd -lncursesw \
	-ltinfo -lmicrohttpd -lZydis -lseccomp -lpcre2-8 -lm -pthread

BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter \
	$(if $(WERROR),-Werror) -D__TARGET_ARCH_$(ARCH:x86_64=x86) -Iinclude -Ivmlinux \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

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
