/*
 * Tells the user, while there is still time to do something about it, that much of what is being
 * recorded runs in a runtime whose frames have no names. Reports judge this again for themselves.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/runtimes.h"

/* What a stack shows of the runtime that it ran in. */
struct runtime_signs {
    runtime_set runtimes;
    bool named_generated, unnamed_generated; /* it holds such generated code */
};

/* Starts zeroed. */
struct unread {
    struct map processes; /* by pid */
    int64_t samples;
    runtime_set settled; /* those that need no warning, or have had theirs */
};

void unread_free(struct unread *unread);

void unread_add_command(struct unread *unread, const char *command);

/* Returns 0 or -ENOMEM. */
int unread_add_sample(struct unread *unread, uint32_t pid, struct runtime_signs signs);

/* Warns of each runtime once. Call each second. */
void unread_review(struct unread *unread, const struct warner *warner);
