/*
 * Tells why a thread was blocked. The kernel's functions in its stack say so, except for a futex,
 * whose meaning only the user stack has.
 */
#pragma once

#include "profile/model.h"
#include "profile/patterns.h"
#include "runtimes/runtime.h"

struct wait_rules {
    struct patterns kernel, libraries, runtimes;
};

/* Whose code a function is. */
enum wait_code {
    WAIT_IN_PASSING, /* the C library's, a built-in or a marker: it acts for its caller */
    WAIT_IN_KERNEL,
    WAIT_IN_NATIVE,
    WAIT_IN_LANGUAGE,
};

/* What a function, or a whole stack, says about a wait. Zeroed, it says nothing. */
struct wait_signs {
    uint16_t kernel; /* a bit for each rule that fits */
    uint8_t library; /* likewise */
    uint8_t told;    /* the class that a runtime's rule gives */
    uint8_t code;    /* of a stack: that of its innermost native or language frame */
    bool for_gil;    /* it is under MARKER_GIL_WAIT */
};

/* Fills zeroed rules. Returns 0 or -ENOMEM. */
int wait_rules_init(struct wait_rules *rules);
void wait_rules_free(struct wait_rules *rules);

struct wait_signs wait_signs_of(const struct wait_rules *rules, enum wait_code code,
                                const char *label);
struct wait_signs wait_signs_join(struct wait_signs callers, struct wait_signs function);

/* `runtimes` are those with a frame in the stack. */
enum wait_class wait_class_of(struct wait_signs signs, runtime_set runtimes,
                              enum thread_state state);

/*
 * Whether a runtime has parked the thread on a condition variable of the thread's own, whose
 * address says nothing of what the program waits for.
 */
bool wait_is_parked(struct wait_signs signs);
