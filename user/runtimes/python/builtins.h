/* The names that Python code knows a file's C functions by, such as "zlib.compress". */
#pragma once

#include "python/code.h"
#include "python/code_graph.h"

struct python_builtin {
    uint64_t start; /* of a function, or of a part of one */
    struct script_function *code;
};

/* A zeroed one is empty. Both lists are in address order. */
struct python_builtins {
    ARRAY(struct python_builtin) functions;
    python_addresses direct_calls; /* of those functions, as a caller's frame is numbered */
};

/* Needs freeing either way. Returns 0 or -ENOMEM. */
int python_builtins_find(struct python_builtins *builtins, struct code_graph *graph);
void python_builtins_free(struct python_builtins *builtins);

/*
 * The built-in that is running when the function at `start` is on the stack, or NULL. `call` is the
 * address of its caller's frame, or 0 if that is in another file.
 */
struct script_function *python_builtins_at(const struct python_builtins *builtins, uint64_t start,
                                           uint64_t call);
