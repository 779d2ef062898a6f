# Replay tests; see docs/development.md. `sudo make replay-NAME` saves the case NAME anew.

wrap = $(foreach name,$(1),-Xlinker --wrap=$(name))
REPLAY_WRAPS := $(call wrap,processes_find image_info image_mapping image_find memory_read \
	memory_gather capture_map_fd ring_buffer__new ring_buffer__consume ring_buffer__free)
SAVE_WRAPS := $(call wrap,stacks_new stacks_unwind processes_find memory_read memory_gather \
	ring_buffer__new)
REPLAY := $(BUILD)/replay
REPLAY_OBJECTS := $(BUILD)/obj/tests/replay
REPLAY_CASES := tests/replay/cases/$(ARCH)

UNIT_LDFLAGS += $(REPLAY_WRAPS)
$(BUILD)/unit: $(BUILD)/asan/tests/replay/case.o $(BUILD)/asan/tests/replay/play.o
unit: export DWELL_CASES = $(abspath $(REPLAY_CASES))

.PHONY: replay-tools
replay-tools: $(REPLAY)/dwell $(REPLAY)/replay
workloads: replay-tools $(REPLAY)/signal

$(REPLAY)/dwell: $(OBJECTS) $(REPLAY_OBJECTS)/case.o $(REPLAY_OBJECTS)/save.o
	mkdir -p $(@D) && $(CC) $(DWELL_LDFLAGS) $(SAVE_WRAPS) -o $@ $^ $(LIBS)

$(REPLAY)/replay: $(filter-out %/cli/main.o,$(OBJECTS)) $(addprefix $(REPLAY_OBJECTS)/,case.o play.o main.o)
	mkdir -p $(@D) && $(CC) $(DWELL_LDFLAGS) $(REPLAY_WRAPS) -o $@ $^ $(LIBS)

$(REPLAY)/signal: tests/replay/programs/signal.c
	mkdir -p $(@D) && $(CC) $(WORKLOAD_CFLAGS) $(WARNINGS) -o $@ $<

$(REPLAY)/goroutine: tests/replay/programs/goroutine.go
	$(GO_FOR_ARCH) CGO_ENABLED=0 "$$(tests/setup/conda.sh go)/bin/go" build -trimpath -ldflags='-s -w' -o $@ $<

$(REPLAY)/Reading.class: tests/replay/programs/Reading.java
	javac --release 17 -g -d $(@D) $<

# With -c, the case holds no path of this machine's.
CALLBACK = -c "$$(cat tests/replay/programs/callback.py)"

REPLAY_COMMAND_signal = $(REPLAY)/signal
REPLAY_COMMAND_goroutine = $(REPLAY)/goroutine
REPLAY_COMMAND_python3.11-stripped = /usr/bin/python3 $(CALLBACK)
REPLAY_COMMAND_python3.14t = "$$(tests/setup/conda.sh python3.14t)/bin/python3" $(CALLBACK)
# Pass the other JVM, as in `make replay-java21 JAVA21=/usr/lib/jvm/java-21/bin/java`.
JAVA_READING = -Xbatch -XX:-UsePerfData -cp $(REPLAY) Reading
REPLAY_COMMAND_java17 = /usr/lib/jvm/java-17-openjdk-$(ARCH:x86_64=amd64)/bin/java $(JAVA_READING)
REPLAY_COMMAND_java21 = $(JAVA21) $(JAVA_READING)
NODE_x86_64 = "$$(tests/setup/conda.sh $(1))/bin/node"
NODE_arm64 = "$$(tests/setup/node.sh arm64 $(NODE_VERSIONS))/$(1)"
NODE_TIERS = $(NODE_$(ARCH)) --allow-natives-syntax \
	-e "$$(cat tests/replay/programs/tiers.cjs)"
REPLAY_COMMAND_node22 = $(call NODE_TIERS,node22)
REPLAY_COMMAND_node24 = $(call NODE_TIERS,node24)
REPLAY_COMMAND_node25 = $(call NODE_TIERS,node25)
REPLAY_COMMAND_php8.2-stripped = /usr/bin/php8.2 -n -r "$$(cat tests/replay/programs/callback.php)"
REPLAY_COMMAND_ruby3.1-stripped = /usr/bin/ruby --disable-gems -e "$$(cat tests/replay/programs/callback.rb)"
replay-java17 replay-java21: $(REPLAY)/Reading.class
replay-signal: $(REPLAY)/signal
replay-goroutine: $(REPLAY)/goroutine

REPLAY_NAMES = $(patsubst REPLAY_COMMAND_%,replay-%,$(filter REPLAY_COMMAND_%,$(.VARIABLES)))
.PHONY: $(REPLAY_NAMES)
$(REPLAY_NAMES): replay-tools
	mkdir -p $(REPLAY_CASES) && DWELL_BUILD=$(abspath $(BUILD)) python3 -B tests/replay/make_case.py \
		$(REPLAY_CASES)/$(@:replay-%=%).case $(REPLAY_COMMAND_$(@:replay-%=%))

-include $(wildcard $(BUILD)/*/tests/replay/*.d)
