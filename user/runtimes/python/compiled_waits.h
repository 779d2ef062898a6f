/*
 * Why a greenlet waits, when that is inside gevent's compiled code, which has no Python frames. Its
 * saved C stack is unwound as far as the interpreter, and the module that was called gives the
 * reason.
 */
#pragma once

#include "python/interpreter.h"
#include "python/readings.h"

/* For one process. The rest starts zeroed. */
struct compiled_waits {
    struct python_interpreter *interpreter; /* borrowed, like the next */
    const struct warner *warner;
    uint32_t return_word; /* where a saved stack has its first return address, plus 1 */
    uint32_t failures;    /* in looking for that */
};

/* `library` is an address in greenlet's data. Sets `*reason` if it can. Returns 0 or -ENOMEM. */
int compiled_waits_explain(struct compiled_waits *waits, struct census *census, uint64_t library,
                           const struct python_c_stack *stack, const char **reason);
