# Criterion tests of everything that needs no kernel, under ASan and UBSan.
# `make unit UNIT_ARGS="--filter 'map/*'"` runs some of them.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_SOURCES := $(call for_arch,$(wildcard tests/unit/*.c)) $(filter-out user/cli/main.c,$(SOURCES))
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/asan/%.o)

$(BUILD)/asan/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(DWELL_CPPFLAGS) $(WARNINGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/unit: $(UNIT_OBJECTS)
	$(CC) $(SANITIZE) $(UNIT_LDFLAGS) -o $@ $^ $(LIBS) -lcriterion

# Criterion has counted a test as passed by the time LeakSanitizer reports, so leaks are found
# in the output.
.PHONY: unit
unit: $(BUILD)/unit
	DWELL_BUILD=$(abspath $(BUILD)) $(BUILD)/unit --timeout 120 $(UNIT_ARGS) >$(BUILD)/unit.log 2>&1; \
		status=$$?; cat $(BUILD)/unit.log; \
		[ $$status = 0 ] && ! grep -q 'ERROR: LeakSanitizer' $(BUILD)/unit.log

-include $(UNIT_OBJECTS:.o=.d)
