# Each tests/fuzz/NAME.c is a libFuzzer target, under ASan and UBSan.
#
#   make fuzz          runs each for FUZZ_SECONDS, and keeps what it learns for the next time
#   make fuzz-brief    runs each a fixed number of times, from a fixed seed
#
# FUZZ="a b" picks some. An input that fails is kept as build/fuzz/NAME-crash-*, and
# `build/fuzz/NAME FILE` runs it again.
#
# A *.mk file in this folder sets, for each target:
#   FUZZ_USES_NAME     the folders of user/, or single C files, that it needs besides base
#                      and the runtimes, with the stages that those use
#   FUZZ_SEEDS_NAME    first inputs that the build makes, besides those in seeds/NAME/
#   FUZZ_RUNS_NAME     the length of its brief run, which should take about two seconds
#   FUZZ_FLAGS_NAME    more options for libFuzzer
# NAME.dict, if there is one, is its dictionary.

FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ ?= $(FUZZERS)
FUZZ_SECONDS ?= 300
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_CFLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all -fno-omit-frame-pointer

CI_TARGETS += fuzz-brief
PATIENT_TARGETS += fuzz-brief

fuzz_sources = $(foreach use,base capture process unwind runtimes $(FUZZ_USES_$(1)), \
	$(filter user/$(use)/% $(use),$(SOURCES)))
fuzz_objects = $(patsubst %.c,$(FUZZ_BUILD)/obj/%.o,$(sort $(call fuzz_sources,$(1))))
fuzz_seeds = $(wildcard tests/fuzz/seeds/$(1)/*) $(FUZZ_SEEDS_$(1))

# Runs target $* on its seeds and the corpus $(1), with the options $(2). It shows the whole log
# of a failure, and otherwise the number of runs.
define run_fuzzer
@mkdir -p $(1) && cp $(call fuzz_seeds,$*) $(1)
@env -u DEBUGINFOD_URLS $(FUZZ_BUILD)/$* -timeout=25 -rss_limit_mb=1024 \
	-artifact_prefix=$(FUZZ_BUILD)/$*- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
	$(FUZZ_FLAGS_$*) $(2) $(1) >$(FUZZ_BUILD)/$*.log 2>&1 \
	|| { grep -v '^#[0-9]*\s[A-Z]' $(FUZZ_BUILD)/$*.log; exit 1; }
@sed -n 's/^Done /$*: /p' $(FUZZ_BUILD)/$*.log
endef

.PHONY: fuzz fuzz-brief $(FUZZERS:%=fuzz-long-%) $(FUZZERS:%=fuzz-brief-%)
fuzz: $(FUZZ:%=fuzz-long-%)

fuzz-brief:
	@$(MAKE) $(PARALLEL) --silent --keep-going --output-sync $(FUZZ:%=fuzz-brief-%)

$(FUZZ_BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(DWELL_CPPFLAGS) $(WARNINGS) $(FUZZ_CFLAGS) -MD -MP -c -o $@ $<

.SECONDEXPANSION:
$(FUZZERS:%=fuzz-long-%): fuzz-long-%: $(FUZZ_BUILD)/% $$(call fuzz_seeds,$$*)
	$(call run_fuzzer,$(FUZZ_BUILD)/corpus/$*,-max_total_time=$(FUZZ_SECONDS))

$(FUZZERS:%=fuzz-brief-%): fuzz-brief-%: $(FUZZ_BUILD)/% $$(call fuzz_seeds,$$*)
	@rm -rf $(FUZZ_BUILD)/brief/$*
	$(call run_fuzzer,$(FUZZ_BUILD)/brief/$*,-seed=1 -reload=0 -runs=$(or $(FUZZ_RUNS_$*),2000))

# Through an archive, so that a file which the target never reaches needs nothing linked for it.
$(FUZZERS:%=$(FUZZ_BUILD)/%): $(FUZZ_BUILD)/%: $(FUZZ_BUILD)/obj/tests/fuzz/%.o \
		$$(call fuzz_objects,$$*)
	@rm -f $@.a && $(AR) rcsT $@.a $(filter-out $<,$^)
	$(CLANG) $(FUZZ_CFLAGS) -fsanitize=fuzzer -o $@ $< $@.a -Wl,--as-needed $(LIBS)

-include $(wildcard $(FUZZ_BUILD)/obj/*/*/*.d $(FUZZ_BUILD)/obj/*/*/*/*.d)
