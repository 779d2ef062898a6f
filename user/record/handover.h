/*
 * All that the recorder's three threads share, behind one lock: the caller, the reader, the scribe.
 *
 * Who owns what:
 *
 *   struct reader    the caller until the start; then the reader's thread until it is joined
 *   struct capture   goes with the reader. Its clock alone is set by the caller, and read by all
 *   struct scribe    the caller until the start; then the scribe's thread, which frees it
 *   a batch          the reader until handover_send(); the scribe from handover_receive(). The
 *                    references that its stacks hold go with it
 *   a store          the caller makes and frees it. The scribe has it from the start, or from the
 *                    handover_close() that passes it in, until the next handover_close() returns 0.
 *                    After a failure, the scribe has every store until its thread is joined
 *
 * A store travels from the caller to the reader as an order, and on to the scribe as an entry, so
 * that it takes over at one exact place among the entries.
 *
 *   PREPARING    no thread runs; what the reader sends while it adopts the target just queues
 *      │ handover_start()
 *   RUNNING ◄──────────────────────────────────────────────────────────────────┐
 *      │ handover_close(), in which the caller waits                           │
 *   CLOSE_ASKED                                                                │
 *      │ handover_take_order(): the reader makes a closing sweep               │
 *   CLOSING ── handover_receive(), once the scribe has finished the store ─────┘
 *
 *   OVER         from any of these, by handover_dismiss() or handover_fail(); every wait ends
 */
#pragma once

#include "record/scribe.h"

/* By monotonic_ns(). */
struct pauses {
    int64_t ended_ns; /* the length of those that are over */
    int64_t since_ns; /* the start of the present one, or 0 */
};

enum order_kind {
    ORDER_STEP,
    ORDER_CLOSE,
    ORDER_QUIT,
};

struct order {
    enum order_kind kind;
    struct store_writer *next; /* to go on in after closing, or NULL */
    struct pauses pauses;
};

struct reader_report {
    int64_t samples;
    struct capture_counters counters;
    int64_t counted_ns;
    bool target_gone;
};

struct handover_news {
    struct reader_report reader;
    struct scribe_counters scribe;
    bool failed;
};

struct handover;

int handover_new(struct handover **out, struct error *error);
void handover_free(struct handover *handover);

/* For the caller. */

void handover_start(struct handover *handover);
void handover_set_pauses(struct handover *handover, struct pauses pauses);

/* Readable after a commit, the target's end or a failure, until the news is next read. */
int handover_news_fd(const struct handover *handover);
struct handover_news handover_read_news(struct handover *handover);

/* Waits until the present store is finished, or returns the first failure of either thread. */
int handover_close(struct handover *handover, struct store_writer *next, struct error *error);
void handover_dismiss(struct handover *handover);

/* For the reader. */

/* Readable while there is an order other than to step. */
int handover_order_fd(const struct handover *handover);
struct order handover_take_order(struct handover *handover, const struct reader_report *report);

/* An outlet's `send`, with the handover as its context. It waits only if the queue is full. */
int64_t handover_send(void *context, struct batch *batch);

/* For the scribe. */

/* Reports on the last batch, and waits to fill the empty `batch`. False once it is over. */
bool handover_receive(struct handover *handover, const struct scribe_counters *counters,
                      struct batch *batch);

/* For either of the two. */

void handover_fail(struct handover *handover, int result, const struct error *error);
