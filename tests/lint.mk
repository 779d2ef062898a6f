# `make lint` checks what changed since it last passed, and `make format` lays it out.
# FILES="a.c b.py" limits either to those files.

CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19
RUFF ?= $$(tests/setup/conda.sh lint)/bin/ruff
NODE_BIN := tests/node_modules/.bin
ESLINT := $(NODE_BIN)/eslint --config tests/eslint.config.mjs --max-warnings 0

OWN_FILES = $(shell find $(wildcard .ci bpf docs include tests user vmlinux) \
	-name node_modules -prune -o -type f -print)
LINTED := $(or $(FILES),$(OWN_FILES))
LINTED_C := $(filter %.c %.h,$(LINTED))
LINTED_PYTHON := $(filter %.py,$(LINTED))
LINTED_JS := $(filter %.js %.mjs %.cjs,$(LINTED))
LINTED_SHELL := $(sort $(filter %.sh %.bash,$(LINTED)) \
	$(shell grep -lE '^#!.*\b(ba)?sh\b' /dev/null $(filter-out %.c %.h %.py %.md,$(LINTED))))
LINTED_STAGES := $(filter user/% bpf/% include/%,$(LINTED_C) $(LINTED_JS) $(filter %.html,$(LINTED)))
PAGE_JS := $(filter user/%.js user/%.mjs user/%.d.ts,$(OWN_FILES))

# A stamp for each check that a file has passed.
STAMPS := $(BUILD)/lint
LINT_STAMPS := $(patsubst %,$(STAMPS)/%.tidy,$(filter %.c,$(LINTED_C))) \
	$(LINTED_C:%=$(STAMPS)/%.format) $(LINTED_SHELL:%=$(STAMPS)/%.shellcheck) \
	$(if $(filter $(PAGE_JS),$(LINTED)),$(STAMPS)/page.types)
stamp = mkdir -p $(@D) && touch $@

CI_TARGETS += lint
PATIENT_TARGETS += lint

.PHONY: lint lint-checks lint-layers lint-python lint-js format
lint:
	@$(MAKE) $(PARALLEL) --keep-going --output-sync lint-checks WERROR=1

lint-checks: $(if $(LINTED_STAGES),lint-layers) $(LINT_STAMPS) \
		$(if $(LINTED_PYTHON),lint-python) $(if $(LINTED_JS),lint-js)
	@echo "lint: $(words $(LINTED_C) $(LINTED_PYTHON) $(LINTED_JS) $(LINTED_SHELL)) files pass"

$(STAMPS)/%.format: % .clang-format
	@$(CLANG_FORMAT) --dry-run --Werror $<
	@$(stamp)

# clang-tidy also reports clang's warnings. A file that needs more flags sets TIDY_FLAGS on its
# stamp.
TIDY_FLAGS = $(DWELL_CPPFLAGS) $(WARNINGS)
$(STAMPS)/bpf/%.tidy: TIDY_FLAGS = $(BPF_CFLAGS)
# libbpf's macros declare parameters that a program need not use.
$(STAMPS)/bpf/%.tidy: TIDY_OPTIONS = --checks=-misc-unused-parameters
$(foreach file,$(LINTED_C),$(if $(filter arm64%.c,$(notdir $(file))),$(STAMPS)/$(file).tidy)): \
	TIDY_FLAGS += --target=aarch64-linux-gnu --sysroot=$$(tests/setup/sysroot.sh arm64 $(ARM64_LISTS))
JDK_HEADERS := /usr/lib/jvm/default-java/include
$(STAMPS)/tests/runtimes/java/%.tidy: TIDY_FLAGS += -isystem $(JDK_HEADERS) -isystem $(JDK_HEADERS)/linux
$(STAMPS)/%.tidy: % .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@$(CLANG) $(TIDY_FLAGS) -M -MP -MT $@ -MF $@.d $<
	@$(CLANG_TIDY) --quiet $(TIDY_OPTIONS) $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@$(stamp)

$(STAMPS)/%.shellcheck: %
	@shellcheck --external-sources $<
	@$(stamp)

$(STAMPS)/page.types: $(PAGE_JS) $(NODE_MODULES)
	@$(NODE_BIN)/tsc --allowJs --checkJs --noEmit --strict --target es2022 --module es2022 \
		--lib es2022,dom,dom.iterable --skipLibCheck $(PAGE_JS)
	@$(stamp)

# No type has another's name, leaving out one architecture's files: two are never built together.
check_type_names = ! printf '%s\n' $(LINTED_STAGES) | grep -v '/$(1)[^/]*$$' | \
	xargs -r grep -hoE '^(struct|enum) \w+ \{' | sort | uniq -d | sed 's/{/is defined twice/' | grep .

lint-layers:
	@awk -f tests/layers.awk $(LINTED_STAGES)
	@tests/circles.sh $(filter %.c %.h,$(LINTED_STAGES))
	@$(call check_type_names,arm64)
	@$(call check_type_names,x86_64)

lint-python:
	@$(RUFF) check --quiet --no-cache $(LINTED_PYTHON)
	@$(RUFF) format --quiet --no-cache --diff $(LINTED_PYTHON)

lint-js: $(NODE_MODULES)
	@$(ESLINT) $(LINTED_JS)

format:
	$(if $(LINTED_C),@$(CLANG_FORMAT) -i $(LINTED_C))
	$(if $(LINTED_PYTHON),@$(RUFF) check --quiet --no-cache --select I --fix $(LINTED_PYTHON))
	$(if $(LINTED_PYTHON),@$(RUFF) format --quiet --no-cache $(LINTED_PYTHON))

-include $(wildcard $(LINT_STAMPS:=.d))
