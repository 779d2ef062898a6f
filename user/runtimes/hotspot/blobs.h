/* The code cache: heaps of blobs, each a compiled method, the interpreter or some stubs. */
#pragma once

#include "hotspot/vm.h"

/* Part of the process's memory, copied a page at a time as it is needed. */
struct hotspot_excerpt {
    uint64_t start, size;
    uint8_t **pages;
};

enum blob_kind {
    BLOB_COMPILED,
    BLOB_NATIVE, /* calls a native method, or is one that the JVM builds in */
    BLOB_INTERPRETER,
    BLOB_ADAPTER,  /* moves arguments, between interpreted and compiled code */
    BLOB_DISPATCH, /* chooses a call's target, and jumps there */
    BLOB_THAW,     /* brings a virtual thread's frames from the heap, a few at a time */
    BLOB_STUB,
};

struct hotspot_blob {
    struct stamped stamped;
    enum blob_kind kind;
    struct hotspot_excerpt code;
    uint64_t frame_size;              /* in bytes, with the return address; 0 if it has none */
    struct script_function *function; /* NULL for the interpreter */
    struct map rules;                 /* a stub's struct rule, by address */

    /* The rest is a compiled method's. */
    int64_t read_ns;            /* of the latest of its methods */
    uint64_t stubs;             /* where its own code ends */
    uint64_t deopt_handlers[2]; /* what its return addresses become once its code is invalid */
    int32_t original_pc;        /* where its frame then has the real one */
    struct hotspot_excerpt pcs, scopes, metadata;
    struct script_function **inlined; /* by index in the metadata, once needed */
};

/* An address at which the compiler recorded which methods are running. */
struct hotspot_point {
    uint64_t pc;
    uint32_t scope;
};

/* Reads where the heaps are. Returns whether the JVM has made them yet. */
bool hotspot_heaps_read(struct hotspot_vm *vm);
const struct hotspot_heap *hotspot_heap_at(const struct hotspot_vm *vm, uint64_t pc);

/* The blob whose code holds `pc`, or NULL. It lasts until the cache is trimmed. */
struct hotspot_blob *hotspot_blob_at(struct hotspot_vm *vm, uint64_t pc);
void hotspot_blob_free(void *self);

/* Returns how many bytes there were. The rest of `out` is zeroed. */
size_t hotspot_excerpt_read(const struct hotspot_vm *vm, struct hotspot_excerpt *excerpt,
                            uint64_t address, void *out, size_t size);

/* The first point at or after `pc`; its own `pc` is 0 if there is none. */
struct hotspot_point hotspot_point_from(const struct hotspot_vm *vm, struct hotspot_blob *blob,
                                        uint64_t pc);

/* A scope's function and line. Moves `*scope` to its caller's, or to 0. NULL if it is damaged. */
struct script_function *hotspot_scope_read(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                           uint32_t *scope, uint32_t *line);

/* The piece of the interpreter that holds `pc`, if it is one that enters methods; or NULL. */
const struct hotspot_range *hotspot_entry_at(struct hotspot_vm *vm,
                                             struct hotspot_blob *interpreter, uint64_t pc);
