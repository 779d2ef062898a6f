# The commands that run several threads, under ThreadSanitizer.

TSAN := -O1 -g -fsanitize=thread
TSAN_OBJECTS := $(SOURCES:%.c=$(BUILD)/tsan/%.o)
CI_TARGETS += test-races

$(BUILD)/tsan/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@$(CLANG) $(DWELL_CPPFLAGS) $(TSAN) -MD -MP -c -o $@ $<

$(BUILD)/tsan/dwell: $(TSAN_OBJECTS)
	@$(CLANG) $(TSAN) -o $@ $^ $(LIBS)

.PHONY: test-races
test-races: $(BUILD)/tsan/dwell workloads
	@$(need_root)
	DWELL=$(abspath $<) $(PYTEST) tests/races

-include $(TSAN_OBJECTS:.o=.d)
