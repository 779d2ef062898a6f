# Tests of the static file and of the arm64 build. See docs/development.md.

TEST_BUILDS += static
ARM64_KERNEL ?= 6.1-arm64
CI_TARGETS += test-arm64

.PHONY: test-arm64 test-arm64-runtimes test-static-guest guest-builds language-builds

# Criterion starts each test by running its own file, which only a whole arm64 system can do. The
# tests are linked with dwell's own objects, to spare a second build.
GUEST_UNIT_SOURCES ?= $(call for_arch,$(wildcard tests/unit/*.c))
GUEST_UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(GUEST_UNIT_SOURCES) \
	tests/replay/case.c tests/replay/play.c)
.SECONDEXPANSION:
$(BUILD)/workloads/unit: $(GUEST_UNIT_OBJECTS) $(filter-out %/cli/main.o,$(OBJECTS))
	mkdir -p $(@D) && $(CC) $(DWELL_LDFLAGS) $(UNIT_LDFLAGS) -o $@ $^ $(LIBS) -lcriterion

guest-builds: $(BUILD)/dwell $(BUILD)/workloads/unit $$(WORKLOADS) $(NATIVE_PROGRAMS)

language-builds: $(BUILD)/dwell-static $(NATIVE_PROGRAMS) \
	$(addprefix $(BUILD)/workloads/,Paths.class switches-debian switches-newest paths-go)

$(BUILD)/workloads/Paths.class: tests/portable/Paths.java
	javac --release 17 -d $(@D) $<

GO_FOR_ARCH = GOARCH=$(ARCH:x86_64=amd64) GOFLAGS=-buildvcs=false CC='$(CC)'
$(BUILD)/workloads/switches-debian: tests/native/switches.go
	$(GO_FOR_ARCH) CGO_ENABLED=1 go build -o $@ $<
$(BUILD)/workloads/switches-newest: tests/native/switches.go
	$(GO_FOR_ARCH) CGO_ENABLED=1 "$$(tests/setup/conda.sh go)/bin/go" build -buildmode=pie -o $@ $<
$(BUILD)/workloads/paths-go: tests/portable/paths.go
	$(GO_FOR_ARCH) CGO_ENABLED=0 go build -ldflags='-s -w' -o $@ $<

# Usage: $(call in_system,KERNEL,ARCHITECTURE,LISTS,BUILD_FOLDER,COMMAND)
in_system = GUEST_SYSTEM=$$(tests/setup/sysroot.sh $(2) $(3)) GUEST_SHARE=$(abspath $(4)) \
	tests/guest/boot.sh $(1) "$(5)"
RUNTIME_LISTS := tests/setup/systems/guest.txt tests/setup/systems/runtimes.txt
# Usage: $(call test_languages,BUILD_FOLDER)
test_languages = DWELL_PROGRAM=dwell-static tests/guest/inside.sh $(abspath $(1)) \
	tests/portable/test_languages.py $(PYTEST_ARGS)

ARM64_UNIT_ARGS ?= --filter '@(unwind|kernel_names)/*'
ARM64_TESTS ?= -m core tests/live/test_time.py
ARM64_COMMAND = DWELL_BUILD=$(ARM64_BUILD) $(ARM64_BUILD)/workloads/unit -j1 --timeout 300 $(ARM64_UNIT_ARGS); \
	status=\$$?; CI=$(CI) tests/guest/inside.sh $(abspath $(ARM64_BUILD)) $(ARM64_TESTS) $(PYTEST_ARGS) && \
	exit \$$status

test-arm64:
	+@$(FOR_ARM64) --silent guest-builds
	$(call in_system,$(ARM64_KERNEL),arm64,$(ARM64_LISTS),$(ARM64_BUILD),$(ARM64_COMMAND))

# These two are too slow for CI. Their guests have none of dwell's own libraries.
test-arm64-runtimes test-static-guest: export GUEST_TIMEOUT = 3600
test-arm64-runtimes:
	+@$(FOR_ARM64) --silent language-builds
	$(call in_system,$(ARM64_KERNEL),arm64,$(RUNTIME_LISTS),$(ARM64_BUILD),$(call test_languages,$(ARM64_BUILD)))

test-static-guest: language-builds
	$(call in_system,newest,amd64,$(RUNTIME_LISTS),$(BUILD),$(call test_languages,$(BUILD)))

-include $(wildcard $(BUILD)/obj/tests/unit/*.d)
