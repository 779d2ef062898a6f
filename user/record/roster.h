/*
 * The threads and processes that are being recorded, and their rows. A row is written when there is
 * first something to say of it, and again when its name changes.
 */
#pragma once

#include "base/map.h"
#include "record/containers.h"
#include "records.h"
#include "store/writer.h"

/* A stack that waits for the sample that it belongs to. */
struct kept_stack {
    uint64_t wait; /* 0 if there is none */
    uint32_t stack, flags, thread;
    struct cause_row cause; /* a wait's object, or a waker's ending; its texts are the accounts' */
};

struct member {
    struct identity identity;
    uint32_t row;
    char *title; /* NULL if it has none */

    /* The rest is for the accounts. */
    struct totals written;
    uint64_t finished_wait;
    struct kept_stack held, waker;
    struct sample_part ongoing[SAMPLE_PARTS];
    uint8_t open_part;
    bool is_ongoing, has_ongoing_row, ongoing_changed;
    bool ended;
    uint8_t absences; /* sweeps since it ended, or closing sweeps that it has missed */
};

struct roster {
    struct store_writer *store;
    struct map members;   /* by identity id; pointers, as most slots may be empty */
    struct map processes; /* by process_key */
    struct containers containers;
};

void roster_init(struct roster *roster);
void roster_free(struct roster *roster);

/* Rows go to this recording from now on. */
void roster_begin(struct roster *roster, struct store_writer *store);

/* The thread, or NULL. A member is valid until it is removed. */
struct member *roster_find(const struct roster *roster, __u64 id);

/* Finds or adds the thread; NULL without memory. */
struct member *roster_enter(struct roster *roster, const struct identity *identity);

/* Empty texts leave what is known as it is. Both fail only with -ENOMEM. */
int roster_describe(struct roster *roster, const struct identity *identity, const char *command,
                    const char *cgroup, const char *title);
int roster_title_thread(struct roster *roster, const struct identity *identity, const char *title);

uint32_t roster_row(struct roster *roster, struct member *member);
uint32_t roster_process_row(struct roster *roster, const struct process_key *key); /* or 0 */

void roster_remove_if(struct roster *roster, bool (*doomed)(void *member, void *context),
                      void *context);
