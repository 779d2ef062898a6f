/* A binary that holds CRuby. */
#pragma once

#include "ruby/records.h"
#include "runtimes/vm_landmarks.h"

struct ruby_interpreter {
    /* With the binary's own addresses. `symbols` is 0 until some process has shown it. */
    struct ruby_process process;
    struct vm_landmarks landmarks;
    uint64_t data, data_size;
    char *path;
    bool has_warned;
};

/* As the hooks `recognise` and `forget`. */
int ruby_interpreter_new(const struct candidate *candidate, void **out);
void ruby_interpreter_free(void *opaque);
