# A runtime's folder here, and in bpf/runtimes/ if it has one, joins the build by being there.

SOURCES += $(wildcard user/runtimes/*/*.c)
BPF_SOURCES += $(wildcard bpf/runtimes/*.bpf.c bpf/runtimes/*/*.bpf.c)
DWELL_CPPFLAGS += -Iuser/runtimes -Ibpf/runtimes
BPF_CFLAGS += -Ibpf -Ibpf/runtimes
