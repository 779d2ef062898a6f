# The programs that the unwinder's tests run, each built in the ways that change how it unwinds.

NATIVE := $(BUILD)/native
NATIVE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -fomit-frame-pointer -pthread $(WARNINGS)
NATIVE_PROGRAMS := $(addprefix $(NATIVE)/steps-,bfd lld mold static musl musl-static no-cfi debug) \
	$(addprefix $(NATIVE)/places-,bfd other no-id other-no-id static static-other musl 32) \
	$(NATIVE)/plugin-one.so $(NATIVE)/plugin-two.so
ifeq ($(ARCH),arm64)
NATIVE_PROGRAMS := $(addprefix $(NATIVE)/steps-,signed no-cfi lld)
endif
NATIVE_CC = $(CC)

$(NATIVE)/%-musl $(NATIVE)/%-musl-static: NATIVE_CC = musl-gcc
$(NATIVE)/%-static: NATIVE_FLAGS += -static
$(NATIVE)/%-static-other: NATIVE_FLAGS += -static
$(NATIVE)/%-lld: NATIVE_FLAGS += -B/usr/lib/llvm-19/bin -fuse-ld=lld
$(NATIVE)/%-mold: NATIVE_FLAGS += -fuse-ld=mold
$(NATIVE)/%-signed: NATIVE_FLAGS += -static -mbranch-protection=pac-ret+leaf
$(NATIVE)/%-no-cfi: NATIVE_FLAGS += -static -fno-asynchronous-unwind-tables -fno-unwind-tables -g0
$(NATIVE)/%-debug: NATIVE_FLAGS += -static -fno-asynchronous-unwind-tables -gz
$(NATIVE)/%-no-id: NATIVE_FLAGS += -Wl,--build-id=none
$(NATIVE)/%-other $(NATIVE)/%-other-no-id: NATIVE_FLAGS += -Dspin_here=spin_elsewhere
$(NATIVE)/places-other-no-id: NATIVE_FLAGS += -Wl,--build-id=none
$(NATIVE)/places-static-other: NATIVE_FLAGS += -Dspin_here=spin_elsewhere
$(NATIVE)/%-32: NATIVE_FLAGS += -m32

$(NATIVE)/steps-%: tests/native/steps.c tests/workloads/workload.h
	@mkdir -p $(@D)
	$(NATIVE_CC) $(NATIVE_CFLAGS) $(NATIVE_FLAGS) -o $@ $<

$(NATIVE)/places-%: tests/native/places.c tests/workloads/workload.h
	@mkdir -p $(@D)
	$(NATIVE_CC) $(NATIVE_CFLAGS) -fno-optimize-sibling-calls $(NATIVE_FLAGS) -o $@ $< \
		$(if $(findstring static,$@),-DSTATIC)

$(NATIVE)/plugin-%.so: tests/native/plugin.c tests/workloads/workload.h
	@mkdir -p $(@D)
	$(CC) $(NATIVE_CFLAGS) -fno-optimize-sibling-calls -shared -fPIC -Dspin=spin_$* -o $@ $<

workloads unit: $(NATIVE_PROGRAMS)
