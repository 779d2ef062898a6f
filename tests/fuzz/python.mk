# The targets for what is read from an interpreter's memory and from its binary.

FUZZ_RUNS_python_code := 50000
FUZZ_RUNS_python_stack := 50000
FUZZ_RUNS_python_binary := 3000
FUZZ_SEEDS_python_binary := $(addprefix $(BUILD)/fuzz/seeds/python-,shared stripped fixed)
FUZZ_RUNS_python_tables := 3000
FUZZ_SEEDS_python_tables := $(BUILD)/fuzz/seeds/python-extension

$(BUILD)/fuzz/seeds/python-extension: tests/python/extension.c
	mkdir -p $(@D) && $(CC) -O2 -s -shared -fPIC $(PYTHON_INCLUDES) -Wl,-z,noseparate-code,-z,norelro -o $@ $<

MINIATURE = mkdir -p $(@D) && $(CC) -O0 -nostdlib -Wl,-z,noseparate-code,-z,norelro,-E -o $@ $<

$(BUILD)/fuzz/seeds/python-shared: tests/python/miniature.c
	$(MINIATURE) -shared -fPIC

$(BUILD)/fuzz/seeds/python-stripped: tests/python/miniature.c
	$(MINIATURE) -shared -fPIC -s

$(BUILD)/fuzz/seeds/python-fixed: tests/python/miniature.c
	$(MINIATURE) -DWITH_COLD_PART -no-pie -fno-pie -s -e host_function -Wl,--no-as-needed -lc
