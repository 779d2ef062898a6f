# `sudo make bench` runs every row beside its peers; BENCH_ARGS='switch redis' only those.

BENCH_PROGRAMS := $(BUILD)/bench/floor $(BUILD)/bench/floor.bpf.o $(BUILD)/bench/scan $(BUILD)/bench/amplified

$(BUILD)/bench/amplified: $(OBJECTS) $(BUILD)/obj/tests/bench/amplify.o
	@mkdir -p $(@D)
	$(CC) $(DWELL_LDFLAGS) $(call wrap,ring_buffer__new ring_buffer__consume) -o $@ $^ $(LIBS)

$(BUILD)/bench/%: tests/bench/%.c tests/workloads/workload.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) $(WARNINGS) -o $@ $< -Wl,--as-needed -lbpf -lsqlite3

$(BUILD)/bench/floor.bpf.o: tests/bench/floor.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

$(BUILD)/lint/tests/bench/floor.bpf.c.tidy: TIDY_FLAGS = $(BPF_CFLAGS)

.PHONY: bench bench-builds
bench-builds: $(BUILD)/dwell workloads $(BENCH_PROGRAMS)

bench:
	@$(need_root)
	@tests/setup/install.sh tests/setup/packages/build.txt tests/setup/packages/bench.txt
	@$(KEEP_OWNER) $(MAKE) $(PARALLEL) --silent bench-builds
	@DWELL_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/live PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) tests/bench/run.py $(BENCH_ARGS)
