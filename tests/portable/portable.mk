# Tests of the static file and of the arm64 build. See docs/development.md.

TEST_BUILDS += static
ARM64_KERNEL ?= 6.1-arm64
CI_TARGETS += test-arm64
PATIENT_TARGETS += test-arm64

.PHONY: test-arm64 test-arm64-unit test-arm64-runtimes test-static-guest
.PHONY: guest-builds arm64-guest-builds language-builds

# The tests are linked with dwell's own objects, to spare a second build.
GUEST_UNIT_SOURCES ?= $(call for_arch,$(wildcard tests/unit/*.c))
GUEST_UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(GUEST_UNIT_SOURCES) \
	tests/replay/case.c tests/replay/play.c)
.SECONDEXPANSION:
$(BUILD)/workloads/unit: $(GUEST_UNIT_OBJECTS) $(filter-out %/cli/main.o,$(OBJECTS))
	mkdir -p $(@D) && $(CC) $(DWELL_LDFLAGS) $(UNIT_LDFLAGS) -o $@ $^ $(LIBS) -lcriterion

guest-builds: $(BUILD)/dwell $(BUILD)/workloads/unit $$(WORKLOADS) $(NATIVE_PROGRAMS)

language-builds: $(BUILD)/dwell-static $(NATIVE_PROGRAMS) \
	$(addprefix $(BUILD)/workloads/,Paths.class switches-debian switches-newest paths-go \
		goroutines causes stuck)

$(BUILD)/workloads/Paths.class: tests/portable/Paths.java
	javac --release 17 -d $(@D) $<

GO_FOR_ARCH = GOARCH=$(ARCH:x86_64=amd64) GOFLAGS=-buildvcs=false CC='$(CC)'
$(BUILD)/workloads/switches-debian: tests/native/switches.go
	$(GO_FOR_ARCH) CGO_ENABLED=1 go build -o $@ $<
$(BUILD)/workloads/switches-newest: tests/native/switches.go
	$(GO_FOR_ARCH) CGO_ENABLED=1 "$$(tests/setup/conda.sh go)/bin/go" build -buildmode=pie -o $@ $<
$(BUILD)/workloads/paths-go: tests/portable/paths.go
	$(GO_FOR_ARCH) CGO_ENABLED=0 go build -ldflags='-s -w' -o $@ $<
$(BUILD)/workloads/goroutines: tests/workloads/goroutines.go
	$(GO_FOR_ARCH) CGO_ENABLED=0 go build -o $@ $<

# Usage: $(call in_system,KERNEL,ARCHITECTURE,LISTS,SHARED_FOLDERS,COMMAND)
in_system = GUEST_SYSTEM=$$(tests/setup/sysroot.sh $(2) $(3)) GUEST_SHARE=$(4) \
	tests/guest/boot.sh $(1) "$(5)"
RUNTIME_LISTS := tests/setup/systems/guest.txt tests/setup/systems/runtimes.txt
NODE_VERSIONS := 20.20.2 22.24.0 24.24.0 26.15.1
LANGUAGE_TESTS ?= tests/portable/test_languages.py \
	tests/live/test_causes.py::test_a_convoy_is_blamed_on_the_holder \
	'tests/live/test_dump.py::test_owners_and_deadlocks[host]'
# Usage: $(call test_languages,KERNEL,ARCHITECTURE,BUILD_FOLDER)
test_languages = nodes=$$(tests/setup/node.sh $(2) $(NODE_VERSIONS)) && \
	$(call in_system,$(1),$(2),$(RUNTIME_LISTS),$(abspath $(3)):$$nodes,NODES=$$nodes \
	DWELL_PROGRAM=dwell-static tests/guest/inside.sh $(abspath $(3)) $(LANGUAGE_TESTS) $(PYTEST_ARGS))

# qemu-user has no ptrace, seccomp or process_vm_readv, and its machine's programs aren't arm64's.
NEED_A_SYSTEM := @(unwind|slow_unwind|memory|processes|sandbox|symbols|python_interpreter)/*
SLOW_TO_EMULATE := @(export|failures|jit|profile|reader|regex)/*
ARM64_UNIT_ARGS ?= --filter '!($(NEED_A_SYSTEM)|$(SLOW_TO_EMULATE))'
ARM64_GUEST_UNIT_ARGS ?= --filter 'unwind/*'
ARM64_UNIT = env DWELL_BUILD=$(ARM64_BUILD) DWELL_CASES=tests/replay/cases/arm64 \
	$(ARM64_BUILD)/workloads/unit --timeout 300
ARM64_TESTS ?= -m 'core or portable' tests/live/test_time.py tests/live/test_recording.py
ARM64_COMMAND = $(ARM64_UNIT) -j1 $(ARM64_GUEST_UNIT_ARGS); status=\$$?; \
	$(ARM64_BUILD)/dwell check && CI=$(CI) DWELL_NO_RUNTIMES=1 \
	tests/guest/inside.sh $(abspath $(ARM64_BUILD)) $(ARM64_TESTS) $(PYTEST_ARGS) && \
	exit \$$status

arm64-guest-builds:
	+@$(FOR_ARM64) --silent guest-builds

test-arm64-unit: arm64-guest-builds
	timeout 1800 tests/portable/emulate.sh "$$(tests/setup/sysroot.sh arm64 $(ARM64_LISTS))" \
		$(ARM64_UNIT) $(ARM64_UNIT_ARGS)

test-arm64: test-arm64-unit
	$(call in_system,$(ARM64_KERNEL),arm64,$(ARM64_LISTS),$(abspath $(ARM64_BUILD)),$(ARM64_COMMAND))

# These two are too slow for CI. Their guests have none of dwell's own libraries.
test-arm64-runtimes test-static-guest: export GUEST_TIMEOUT = 3600
test-arm64-runtimes:
	+@$(FOR_ARM64) --silent language-builds
	$(call test_languages,$(ARM64_KERNEL),arm64,$(ARM64_BUILD))

test-static-guest: language-builds
	$(call test_languages,newest,amd64,$(BUILD))

arm64-replay-%:
	+@export GUEST_SYSTEM=$$(tests/setup/sysroot.sh arm64 $(RUNTIME_LISTS)) \
		GUEST_SHARE=$$(tests/setup/node.sh arm64 $(NODE_VERSIONS)) && $(FOR_ARM64) replay-$*

-include $(wildcard $(BUILD)/obj/tests/unit/*.d)
