# Programs that embed Debian's Python, as a shared library and linked in.

PYTHON_CONFIG ?= /usr/bin/python3-config
PYTHON_INCLUDES = $(patsubst -I%,-isystem %,$(shell $(PYTHON_CONFIG) --includes))
PYTHON_HOST = mkdir -p $(@D) && $(CC) $(WORKLOAD_CFLAGS) $(WARNINGS) $(PYTHON_INCLUDES) -o $@ $<

workloads: $(BUILD)/workloads/host_shared $(BUILD)/workloads/host_static $(BUILD)/workloads/states.so

$(BUILD)/workloads/host_shared: tests/python/host.c
	$(PYTHON_HOST) $$($(PYTHON_CONFIG) --embed --ldflags)

# Debian 13's archive lacks the library behind the SHA-2 module, which the program never imports.
$(BUILD)/workloads/host_static: tests/python/host.c
	$(PYTHON_HOST) -no-pie -rdynamic $$($(PYTHON_CONFIG) --configdir)/libpython3.*[0-9].a \
		-lexpat -lz -lm -Wl,--unresolved-symbols=ignore-in-object-files

$(BUILD)/workloads/states.so: tests/python/states.c
	mkdir -p $(@D) && $(CC) $(WORKLOAD_CFLAGS) $(WARNINGS) -shared -fPIC -o $@ $<

$(BUILD)/lint/tests/python/%.tidy: TIDY_FLAGS = $(DWELL_CPPFLAGS) $(WARNINGS) $(PYTHON_INCLUDES)
