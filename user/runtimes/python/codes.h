/* The code objects that the walker has met lately, by their ids. One thread uses it. */
#pragma once

#include "capture/snapshot.h"
#include "python/code.h"
#include "runtimes/walkers.h"

struct python_codes;

/* For the frames of one snapshot. */
struct python_code_search {
    const struct snapshot *snapshot;
    const struct python_process *process;
    int64_t deadline_ns; /* of the wait for names; 0 until that begins */
};

/* Borrows `walkers`. NULL without memory. */
struct python_codes *python_codes_new(struct walkers *walkers);
void python_codes_free(struct python_codes *codes);

/* Takes a python_code_record. Returns 0 or -ENOMEM. */
int python_codes_receive(struct python_codes *codes, const void *record, size_t size);

/*
 * Looks up a python_frame's `code`. `*out` is NULL if its names were lost, and otherwise borrowed
 * until the next expiry. Returns 0 or -ENOMEM.
 */
int python_codes_find(struct python_codes *codes, struct python_code_search *search, uint64_t code,
                      struct script_function **out);

/* Drops those that no snapshot taken after `time_ns` can need. Call about once a second. */
void python_codes_expire(struct python_codes *codes, int64_t time_ns);
