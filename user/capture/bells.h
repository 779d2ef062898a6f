/* The event on each CPU through which bpf/switch.bpf.c interrupts it. */
#pragma once

#include "base/error.h"

struct bells;

/* Borrows the BPF map. NULL without memory. */
struct bells *bells_new(int map_fd, int cpu_count);
void bells_free(struct bells *bells);

/* Replaces the CPU's. -ENODEV if it is offline. */
int bells_start(struct bells *bells, int cpu, struct error *error);
