/* Loads and attaches the BPF programs, with the best switch-in hook that this kernel has. */
#pragma once

#include "capture/kernel.h"
#include "capture/target.h"

struct dwell_bpf;

struct programs_options {
    const struct target *target;
    int64_t tick_ns;
    uint32_t ring_size; /* a power of two */
    bool wakers, no_children, thrifty;
};

/*
 * The recording's clock starts stopped, at 0. The caller destroys the skeleton, and the programs
 * also go when dwell dies. DWELL_HOOK in the environment forces a hook.
 */
int programs_load(const struct programs_options *options, struct dwell_bpf **out, enum hook *hook,
                  struct error *error);

/*
 * The `interrupt` hook has the tracepoint as a backstop, where the kernel has both. This attaches
 * that only while no CPU switches so fast that it would cost much. Call it often.
 */
void programs_tend_backstop(struct dwell_bpf *bpf);
