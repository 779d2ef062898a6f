/*
 * The table of walkers, for BPF and userspace alike. A walker reads a runtime's frames while a
 * snapshot is taken, so only a runtime whose frames can't be had from the stack's copy needs one.
 *
 * NAME/records.h defines struct NAME_process, which is what userspace says of a process, and
 * struct NAME_stack, which starts with a section_header and goes into the snapshot.
 */
#pragma once

#include "go/records.h"
#include "php/records.h"
#include "python/records.h"
#include "ruby/records.h"
#include "v8/records.h"

#define WALKERS(ROW) ROW(python) ROW(go) ROW(php) ROW(ruby) ROW(v8)

#define WALKER_TAG(name) WALKER_##name,
#define WALKER_SETTINGS(name) struct name##_process name;

/* Tags a snapshot's sections and the notes. Recordings don't store them. */
enum walker {
    WALKER_NONE,
    WALKERS(WALKER_TAG) WALKER_END
};

/* A value of the walked_processes map, whose key is a pid in dwell's namespace. */
struct walked_process {
    __u64 walkers; /* a bit for each that is attached */
    WALKERS(WALKER_SETTINGS)
};

/* Starts each record in the walker_notes ring, which is for what needn't be in every snapshot. */
struct note_tag {
    __u64 walker;
};
