/* What is known of an address. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SYMBOLS_MAX_INLINES 64

struct symbol {
    const char *name;          /* demangled, or "[libfoo.so+0x1a2b0]" */
    const char *file;          /* of the function's source, or "" */
    const char *signature;     /* a C++ function's parameters, as in "(int) const"; or "" */
    const char *unit;          /* of a static function with no first_line, as in "a.c"; or "" */
    uint32_t first_line, line; /* 0 if unknown */
    bool inlined;
};

/* All its text is borrowed until the next call on the symbolizer. */
struct resolution {
    struct symbol symbols[SYMBOLS_MAX_INLINES]; /* outermost first */
    size_t count;                               /* 1 at least */
    bool named;
    /* The same address may have another answer later, as in JIT code: don't keep this one. */
    bool changeable;
    const char *module; /* the binary's path, or what stands for one */
    const char *remedy; /* if not named: what the user can do about it; or "" */
};
