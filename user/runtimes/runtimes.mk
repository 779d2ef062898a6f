# A runtime's folder here, and in bpf/runtimes/ if it has one, joins the build by being there.

SOURCES += $(wildcard user/runtimes/*/*.c)
BPF_SOURCES += $(wildcard bpf/runtimes/*.bpf.c bpf/runtimes/*/*.bpf.c)
DWELL_CPPFLAGS += -Iuser/runtimes -Ibpf/runtimes
BPF_CFLAGS += -Ibpf -Ibpf/runtimes

# A runtime that has a file for the other architecture and none for this one is refused with a
# warning: unported.c stands in for its NAME_process_hooks, and the linker drops the real ones.
folders_with = $(notdir $(patsubst %/,%,$(dir $(wildcard user/runtimes/*/$(1)*.c))))
UNPORTED := $(filter-out $(call folders_with,$(ARCH)),$(call folders_with,$(OTHER_ARCH)))
$(foreach name,$(UNPORTED),$(eval %/user/runtimes/$(name)/runtime.o: \
	DWELL_CPPFLAGS += -D$(name)_process_hooks=unported_process_hooks))
DWELL_LDFLAGS += $(if $(UNPORTED),-Xlinker --gc-sections)
