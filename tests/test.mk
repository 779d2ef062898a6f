# `sudo make demo` and `sudo make test` install what they need first. Their parts, such as `make
# unit` and `sudo make test-live PYTEST_ARGS='-k sleep'`, don't.
#
# Other *.mk files add to these with +=:
#   TEST_BUILDS      what to build, in parallel, before any test runs
#   TEST_TARGETS     what `make test` runs, one after another
#   CI_TARGETS       what only .ci/run runs
#   PATIENT_TARGETS  those of either that don't mind waiting for a CPU
# .ci/run runs those beside the rest, so a target may build only what no other needs.

TEST_BUILDS += $(BUILD)/dwell $(BUILD)/unit workloads node-modules
TEST_TARGETS += test-live unit
CI_TARGETS += test-runtimes

PACKAGES := tests/setup/packages
TEST_PACKAGES := $(filter-out $(addprefix %/,lint.txt fuzz.txt bench.txt bare.txt),\
	$(wildcard $(PACKAGES)/*.txt))
DEMO := $(BUILD)/demo

# Live tests mostly wait. A file's tests share recordings, so they stay together.
TEST_JOBS ?= 2
SIDE_BY_SIDE = --numprocesses $(TEST_JOBS) --dist loadfile

.PHONY: demo demo-build test test-builds test-live test-runtimes ci-targets patient-targets

# Each builds in a sub-make, which finds the tools that were just installed.
demo:
	@$(need_root)
	@tests/setup/install.sh $(PACKAGES)/build.txt
	@$(KEEP_OWNER) $(MAKE) $(PARALLEL) --silent demo-build
	$(BUILD)/dwell record $(addprefix -o $(DEMO)/demo.,dwell speedscope.json collapsed pstats) \
		-- $(BUILD)/workloads/demo

demo-build: $(BUILD)/dwell $(BUILD)/workloads/demo
	mkdir -p $(DEMO)

test:
	@$(need_root)
	@tests/setup/install.sh $(TEST_PACKAGES)
	@$(KEEP_OWNER) $(MAKE) $(PARALLEL) --silent test-builds
	@$(KEEP_OWNER) $(MAKE) --no-print-directory --keep-going -j1 $(TEST_TARGETS)

# Expanded late, once every file has added to the list.
.SECONDEXPANSION:
test-builds: $$(TEST_BUILDS)

test-live: $(BUILD)/dwell workloads node-modules
	@$(need_root)
	$(PYTEST) $(SIDE_BY_SIDE) tests/live

test-runtimes:
	@$(need_root)
	@tests/setup/install.sh $(TEST_PACKAGES)
	@tests/setup/conda.sh >/dev/null
	@$(KEEP_OWNER) $(MAKE) $(PARALLEL) --silent $(BUILD)/dwell workloads node-modules
	@$(KEEP_OWNER) env $(PYTEST) tests/runtimes

ci-targets:
	@echo $(filter-out $(PATIENT_TARGETS),$(TEST_TARGETS) $(CI_TARGETS)) $(PATIENT_TARGETS)

patient-targets:
	@echo $(PATIENT_TARGETS)
