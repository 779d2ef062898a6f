# Not a workload, but a way for tests to ask dwell's symbolizer about any address. It is built
# under the sanitizers.
workloads: $(BUILD)/workloads/symbolize

SYMBOLIZE_SOURCES := tests/symbols/symbolize.c \
	$(filter $(foreach stage,base capture process unwind symbols runtimes,user/$(stage)/%),$(SOURCES))

$(BUILD)/workloads/symbolize: $(SYMBOLIZE_SOURCES:%.c=$(BUILD)/asan/%.o)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ -Wl,--as-needed $(LIBS)

-include $(BUILD)/asan/tests/symbols/symbolize.d
