/*
 * A case is one snapshot, with all that dwell read while it made a stack of it. In a file it is a
 * line an item: a word, numbers in hex, and for some kinds text or bytes. "#" starts a comment
 * line.
 */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum item_kind {
    ITEM_EXPECT,   /* text: a line of the true stack; see replay_matches() */
    ITEM_THREAD,   /* pid, tid, enum user_context, whether in a system call */
    ITEM_REGISTER, /* DWARF's number, value */
    ITEM_STACK,    /* which, address, size */
    ITEM_UNREAD,   /* which stack, a page of it that couldn't be copied */
    ITEM_SECTION,  /* bytes: what runtimes added to the snapshot */
    ITEM_NOTE,     /* its place in order; bytes: what BPF sent beside the snapshots */
    ITEM_JIT,      /* the process has had code in anonymous memory */
    ITEM_MAPPING,  /* start, end, offset, binary */
    ITEM_BINARY,   /* number, enum binary_kind, size or 0 if unreadable; text: its name */
    ITEM_COPY,     /* binary; text: a file beside the case that holds all of it */
    ITEM_MEMORY,   /* address; bytes. Other reads of the process's memory fail */
    /* Bytes that these leave out are zero. */
    ITEM_WORDS, /* which stack, offset; bytes */
    ITEM_FILE,  /* binary, offset; bytes */
    ITEM_KINDS,
};

struct case_item {
    enum item_kind kind;
    uint64_t numbers[4];
    const void *data; /* text ends with a NUL */
    size_t size;      /* of bytes */
    bool left_out;
};

/* A zeroed one is empty. */
struct replay_case {
    ARRAY(struct case_item) items;
    ARRAY(void *) owned;
};

/* Declares `item`, for each of a kind that isn't left out. */
#define case_each(item, from, wanted) \
    array_each (item, &(from)->items) \
        if (item->kind == (wanted) && !item->left_out)

/* These are tools for developers, so any failure ends the program. */
#define MUST(condition) ((condition) ? (void)0 : case_fail(#condition))
_Noreturn void case_fail(const char *what);

/* An ITEM_COPY becomes an ITEM_FILE. */
void case_read(struct replay_case *out, const char *path);
void case_free(struct replay_case *from);

void case_write_item(FILE *out, struct case_item item);
