/* What the recorder lends to every runtime. */
#pragma once

#include "base/error.h"
#include "process/memory.h"
#include "runtimes/walkers.h"

struct services {
    const struct warner *warner;
    struct walkers *walkers;
    struct memory *memory; /* it is reading the process that a hook is called for */
};
