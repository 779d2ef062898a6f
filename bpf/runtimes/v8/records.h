/* What the walker is told about V8, and what it sends back. */
#pragma once

#include "section.h"

/* Different closures in one stack. Any more are read late. */
#define V8_MAX_CLOSURES 512

/* A pointer to an object is its address plus this. A small integer is in a word's upper half. */
#define V8_TAG 1
#define V8_IS_OBJECT(word) (((word) & 7) == V8_TAG)
#define V8_SCRIPT_ID 64

/* Offsets in objects. */
struct v8_process {
    __u16 closure_shared;
    __u16 shared_script;
    __u32 unused;
};

/* Three words of a SharedFunctionInfo. */
struct v8_shared_part {
    __u64 script, unused;
    __u32 flags, number; /* its place among its script's functions */
};

/* A JSFunction that was on the stack. */
struct v8_closure {
    __u64 address, shared;
    __u64 identity; /* tells its SharedFunctionInfo from any other that may take its place */
};

static inline __u64 v8_identity(__u64 script_id, const struct v8_shared_part *shared)
{
    return (script_id & ~0xffffffffULL) | shared->number;
}

/* A snapshot's section; its size says how many closures there are. */
struct v8_stack {
    struct section_header header;
    struct v8_closure closures[V8_MAX_CLOSURES];
};
