/* A binary that holds PHP's engine. */
#pragma once

#include "php/records.h"
#include "runtimes/vm_landmarks.h"

struct php_interpreter {
    struct php_process process; /* with the binary's own addresses */
    struct vm_landmarks landmarks;
    struct rule loop_rule; /* in the body of the evaluation loop; may be unknown */
};

/* As the hooks `recognise` and `forget`. */
int php_interpreter_new(const struct candidate *candidate, void **out);
void php_interpreter_free(void *interpreter);
