/* Goes on with a stack where Go's runtime moved from a goroutine's to the thread's own, or back. */
#pragma once

#include "unwind/unwind.h"

/* Where each of the two stacks goes on, in the unwinding that is under way. It starts zeroed. */
struct go_switches {
    uint64_t walk;
    uint64_t program_sp, system_sp;
};

enum step_result go_switches_step(struct go_switches *switches, struct step *step);
