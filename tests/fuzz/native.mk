# The targets for what unwinding and naming read.

FUZZ_RUNS_unwind := 3000
FUZZ_FLAGS_unwind := -max_len=8300
FUZZ_RUNS_cfi := 400
FUZZ_USES_symbols := symbols
FUZZ_RUNS_symbols := 1500
FUZZ_RUNS_go_table := 5000
FUZZ_USES_perf_map := user/symbols/perf_map.c user/symbols/code_history.c
FUZZ_RUNS_perf_map := 10000
FUZZ_USES_jitdump := user/symbols/jitdump.c user/symbols/code_history.c
FUZZ_RUNS_jitdump := 10000

ELF_SEEDS := $(BUILD)/fuzz/seeds/elf
FUZZ_SEEDS_cfi := $(addprefix $(ELF_SEEDS)/steps-,plain no-index debug-frame no-cfi)
FUZZ_SEEDS_symbols := $(addprefix $(ELF_SEEDS)/,program-plain program-compressed program-32 \
	program-mini c++)
FUZZ_SEEDS_go_table := $(ELF_SEEDS)/go-0 $(ELF_SEEDS)/go-1

# Without padding or start-up code, so that most changes hit something that is read.
SEED_FLAGS := -O2 -D_GNU_SOURCE -nostdlib -Wl,--build-id,-z,noseparate-code,-z,norelro
SEED_LIBRARY = mkdir -p $(@D) && $(CC) $(SEED_FLAGS) -shared -fPIC -o $@ $<

$(ELF_SEEDS)/steps-no-index: SEED_FLAGS += -Wl,--no-eh-frame-hdr
$(ELF_SEEDS)/steps-debug-frame: SEED_FLAGS += -fno-asynchronous-unwind-tables -g1 -gz
$(ELF_SEEDS)/steps-no-cfi: SEED_FLAGS += -fno-asynchronous-unwind-tables
$(ELF_SEEDS)/steps-%: tests/native/steps.c
	$(SEED_LIBRARY)

$(ELF_SEEDS)/program-compressed: SEED_FLAGS += -gdwarf-4 -gz
$(ELF_SEEDS)/program-32: SEED_FLAGS += -m32
$(ELF_SEEDS)/program-%: tests/symbols/program.c
	$(SEED_LIBRARY) -g

$(ELF_SEEDS)/program-mini: $(ELF_SEEDS)/program-plain
	objcopy --strip-debug $< $@ && xz --force $@
	objcopy --strip-all --add-section .gnu_debugdata=$@.xz --add-gnu-debuglink=$< $< $@

$(ELF_SEEDS)/c++: tests/symbols/program.cpp
	$(SEED_LIBRARY) -g1

$(ELF_SEEDS)/go-%: tests/fuzz/go_table.S
	mkdir -p $(@D) && $(CC) $(SEED_FLAGS) -static -s -DNEWER=$* -o $@ $<
