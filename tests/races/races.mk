# The commands that run several threads, under ThreadSanitizer.

TSAN := -O1 -gline-tables-only -fsanitize=thread
TSAN_OBJECTS := $(patsubst %.c,$(BUILD)/tsan/%.o,$(SOURCES) tests/races/privileged.c)
CI_TARGETS += test-races

$(BUILD)/tsan/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@$(CLANG) $(DWELL_CPPFLAGS) $(TSAN) -MD -MP -c -o $@ $<

$(BUILD)/tsan/dwell: $(TSAN_OBJECTS)
	@$(CLANG) $(TSAN) $(call wrap,privileges_keep_only) -o $@ $^ $(LIBS)

.PHONY: test-races
test-races: $(BUILD)/tsan/dwell workloads
	@$(need_root)
	DWELL=$(abspath $<) $(PYTEST) tests/races

-include $(TSAN_OBJECTS:.o=.d)
