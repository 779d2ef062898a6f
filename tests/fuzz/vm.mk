# The targets for what is read of Ruby and PHP.

FUZZ_RUNS_vm_binary := 5000
FUZZ_SEEDS_vm_binary := $(BUILD)/fuzz/seeds/vm-miniature
FUZZ_RUNS_vm_stack := 10000
FUZZ_RUNS_vm_memory := 20000

$(BUILD)/fuzz/vm_memory: LIBS += -Wl,--wrap=memory_read

$(BUILD)/fuzz/seeds/vm-miniature: tests/fuzz/vm_miniature.S
	mkdir -p $(@D) && $(CC) -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro -o $@ $<
