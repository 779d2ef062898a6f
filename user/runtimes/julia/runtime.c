/*
 * Julia. Its functions are compiled to ordinary frames on the task's stack, and are named by a
 * jitdump, or by the symbols of a system image.
 */
#include "runtimes/runtime.h"

#define JULIA_COMPILER                                                              \
    "jl_compile_method_internal*|jl_type_infer*|ijl_type_infer*|jl_generate_fptr*|" \
    "jl_compile_codeinst*|_jl_compile_codeinst*"
/* It spins on its own locks, and sleeps on those of C++, where the kernel's frame tells. */
#define JULIA_LOCK "_jl_mutex_wait*|jl_mutex_wait*|futex_wait|*lll_lock_wait|*pthread_cond_wait*"
#define JULIA_COLLECTOR "ijl_gc_collect*|jl_gc_collect*|_jl_gc_collect*"
/* Stopped while another thread collects. */
#define JULIA_SAFEPOINT "jl_safepoint_wait_gc*"
#define JULIA_PAUSE JULIA_COLLECTOR "|" JULIA_SAFEPOINT

static const struct activity_rule activities[] = {
    {"compile", ANY_STATE, .frames = JULIA_COMPILER, .unless = JULIA_LOCK},
    /* As in Julia's own count, a collection that interrupts the compiler is compile time too. */
    {"compile", ANY_STATE, .frames = JULIA_COMPILER, .and_frames = JULIA_PAUSE},
    {"gc", ANY_STATE, .frames = JULIA_COLLECTOR, .unless = JULIA_SAFEPOINT},
    {"compile-wait", ANY_STATE, .frames = JULIA_COMPILER, .and_frames = JULIA_LOCK,
     .unless = JULIA_PAUSE},
    {"gc", RUNNABLE, .frames = "gc_mark_loop_parallel*|gc_sweep_pool_parallel*"},
    {0},
};

const struct runtime julia_runtime = {
    .activities = activities,
    .files = {"libjulia*.so*"},
    .frames = FRAMES_FROM_MAP,
    .warning = "Julia's functions have no names without a jitdump: start it with "
               "ENABLE_JITPROFILING=1",
};
