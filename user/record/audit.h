/*
 * A net under every way to miss a thread: compares each process's ledgers with the CPU time that
 * the kernel counts for it, from sweep to sweep, and warns if the kernel's is the greater.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "records.h"

struct audit {
    bool enabled;
    struct map processes; /* by process_key */
    struct map threads;   /* by identity id */
    int64_t stopped_ns;
    int warnings;
};

/* It can be enabled only if the target is made of whole processes. */
void audit_init(struct audit *audit, bool enabled);
void audit_free(struct audit *audit);

/* Fails only with -ENOMEM. */
int audit_add_ledger(struct audit *audit, const struct ledger_record *record);

/* `stopped_ns` grows while the recording's clock stands still. */
void audit_before_sweep(struct audit *audit);
void audit_after_sweep(struct audit *audit, int64_t stopped_ns, const struct warner *warner);
