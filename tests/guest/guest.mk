# Tests in emulated guests with Debian's kernels. See docs/development.md.

GUEST_KERNELS := 6.1 6.12

.PHONY: guest-kernels
guest-kernels:
	@for series in $(GUEST_KERNELS); do tests/guest/kernel.sh $$series >/dev/null || exit; done

GUEST_RUNS := $(GUEST_KERNELS:%=test-guest-%)
# The newest kernel is left out of CI, for time.
ALL_GUEST_RUNS := $(GUEST_RUNS) test-guest-newest
# Only the files that have such a test, since a guest is slow to import the others.
GUEST_TESTS = -m core $(shell grep -l mark.core tests/live/test_*.py) tests/guest
# Checking the runtimes' walkers takes most of dwell's start. The tests that need them unset this.
GUEST_SETTINGS = DWELL_NO_RUNTIMES=1
TEST_TARGETS += test-guest
PATIENT_TARGETS += test-guest

.PHONY: test-guest test-guest-all $(ALL_GUEST_RUNS)
test-guest:
	@$(MAKE) --no-print-directory --keep-going --output-sync -j$(words $(GUEST_RUNS)) $(GUEST_RUNS) \
		GUEST_SHARING=yes

# For time, the two kernels share out the tests, but for those of Python and of the ledger's states.
ON_OLDEST := test_time or test_python or test_objects or test_causes or test_report
ON_BOTH := (each_program or four_spinners or a_woken_thread) and not switch-out
ifdef GUEST_SHARING
test-guest-6.1: GUEST_TESTS += -k '$(ON_OLDEST) or $(ON_BOTH)'
test-guest-6.12: GUEST_TESTS += -k 'not ($(ON_OLDEST)) or $(ON_BOTH)'
endif

# Too slow for CI. It leaves out the tests of what only reads files, which no kernel bears on.
FILE_TESTS := $(patsubst %,tests/live/test_%.py,diff limits page report symbols_files viewers)
test-guest-all: node-modules
	@GUEST_TIMEOUT=14400 $(MAKE) --no-print-directory --keep-going $(GUEST_RUNS) \
		GUEST_SETTINGS= GUEST_TESTS='-m "not real_machine" tests/live tests/guest $(FILE_TESTS:%=--ignore=%)'

$(ALL_GUEST_RUNS): export GUEST_COMMAND = CI=$(CI) $(GUEST_SETTINGS) tests/guest/inside.sh $(abspath $(BUILD)) \
	$(GUEST_TESTS) $(PYTEST_ARGS)
$(ALL_GUEST_RUNS): test-guest-%: $(BUILD)/dwell workloads
	GUEST_SHARE=$(abspath $(BUILD)) tests/guest/boot.sh $* "$$GUEST_COMMAND"
