/* The scribe's work on tasks: gives them rows, and adds up censuses from one commit to the next. */
#pragma once

#include "base/map.h"
#include "record/accounts.h"
#include "record/entries.h"
#include "record/namer.h"

struct task_book {
    struct namer *namer; /* borrowed, like the next two */
    struct accounts *accounts;
    struct store_writer *store;
    int64_t start_ns;

    struct map sums;
    int64_t unread;
    uint32_t last_id;
    bool has_running; /* then the rest is of the next sample's task */
    struct task_entry running;
    uint32_t awaiters;
};

/* For a zeroed one, or between recordings. This one has its time 0 at `start_ns` on the clock. */
void task_book_begin(struct task_book *book, struct namer *namer, struct accounts *accounts,
                     struct store_writer *store, int64_t start_ns);
void task_book_free(struct task_book *book);

/* These fail only with -ENOMEM. The second follows each sample, and adds its task to `flags`. */
int task_book_add(struct task_book *book, const struct task_entry *entry);
int task_book_mark(struct task_book *book, const struct identity *identity,
                   const struct raw_stack *stack, uint32_t *flags);

/* Call before each commit. */
void task_book_write(struct task_book *book);
