/* The functions that a walker of vm_records.h has named, kept for as long as it may mention them.
 */
#pragma once

#include "base/map.h"
#include "runtimes/function.h"
#include "runtimes/services.h"
#include "vm_records.h"

/*
 * Writes a function's name as the language's users would, from a note whose texts end with NULs and
 * may be empty. It may tidy the file and the line too.
 */
typedef void vm_spell(struct vm_note *note, char *out, size_t size);

struct vm_names {
    const struct services *services; /* borrowed */
    const struct language *language;
    vm_spell *spell;
    struct map known; /* by a note's id */
    size_t size;
    int64_t expiry_ns;
};

void vm_names_init(struct vm_names *names, const struct services *services,
                   const struct language *language, vm_spell *spell);
void vm_names_free(struct vm_names *names);
void vm_names_expire(struct vm_names *names, int64_t time_ns);

/* Ignores a note that is malformed. Returns 0 or -ENOMEM, like the functions below. */
int vm_names_receive(struct vm_names *names, const void *bytes, size_t size);

/* For the frames of one snapshot. Zero the rest. */
struct vm_search {
    uint32_t pid;
    int64_t deadline_ns;
};

/* `*out` is borrowed until the next expiry, and NULL if the names were lost. */
int vm_names_find(struct vm_names *names, struct vm_search *search, const struct vm_frame *frame,
                  struct script_function **out);

/* Likewise for a note without an id, whose texts are read from the target now. */
int vm_names_read(struct vm_names *names, struct vm_note *note, struct script_function **out);
