/* A binary that holds V8. Its addresses are its own, as a native frame has them. */
#pragma once

#include "base/map.h"
#include "runtimes/candidate.h"
#include "v8/layout.h"

#define V8_EXPORT "_ZN2v88internal7Version6major_E"
#define V8_OPERAND_SCALES 3

enum v8_landmark {
    V8_COLLECT,
    V8_MARK_STEP,
    V8_WORKER_RUN,
    V8_LANDMARKS,
};

struct v8_program {
    const struct v8_layout *layout;
    struct binary *binary; /* a reference */
    struct elf_file elf;
    uint64_t builtins_start, builtins_end;
    struct map builtin_states; /* an address in those to its struct v8_frame_state */

    uint64_t landmarks[V8_LANDMARKS]; /* 0 for one that has been stripped */
    uint8_t bytecode_sizes[V8_OPERAND_SCALES][UINT8_MAX + 1];
};

/* These are the hooks `recognise` and `forget`. */
int v8_program_recognise(const struct candidate *candidate, void **out);
void v8_program_free(void *self);
