#include "record/handover.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

/* Past this even small entries wait, and the ring's own losses take over. */
#define MAX_QUEUE (96U << 20)

enum handover_state {
    PREPARING,
    RUNNING,
    CLOSE_ASKED,
    CLOSING,
    OVER,
};

struct handover {
    int order_fd, news_fd;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    enum handover_state state;
    struct batch queue;
    size_t being_written;
    struct store_writer *next;
    struct pauses pauses;
    struct handover_news news;
    int failure;
    struct error error;
};

DEFINE_CLEANUP(struct handover, handover_free)

static void unlock_p(struct handover **handover)
{
    pthread_mutex_unlock(&(*handover)->lock);
}

/* Holds the lock to the end of the scope. */
#define LOCKED(handover)                                                 \
    CLEANUP(unlock_p) __attribute__((unused)) struct handover *locked_ = \
        (pthread_mutex_lock(&(handover)->lock), (handover))

static void enter(struct handover *handover, enum handover_state state)
{
    eventfd_t ignored;

    if (handover->state == OVER)
        return;
    handover->state = state;
    if (state == CLOSE_ASKED || state == OVER)
        eventfd_write(handover->order_fd, 1);
    else
        eventfd_read(handover->order_fd, &ignored);
    pthread_cond_broadcast(&handover->changed);
}

int handover_new(struct handover **out, struct error *error)
{
    CLEANUP(handover_free_p) struct handover *handover = calloc(1, sizeof(*handover));

    if (!handover)
        return -ENOMEM;
    handover->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    handover->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    handover->order_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    handover->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (handover->order_fd < 0 || handover->news_fd < 0)
        return error_system(error, errno, "can't make an eventfd");
    *out = TAKE(handover);
    return 0;
}

void handover_free(struct handover *handover)
{
    if (!handover)
        return;
    batch_free(&handover->queue);
    close_p(&handover->order_fd);
    close_p(&handover->news_fd);
    free(handover);
}

void handover_start(struct handover *handover)
{
    LOCKED(handover);

    enter(handover, RUNNING);
}

void handover_set_pauses(struct handover *handover, struct pauses pauses)
{
    LOCKED(handover);

    handover->pauses = pauses;
}

int handover_news_fd(const struct handover *handover)
{
    return handover->news_fd;
}

struct handover_news handover_read_news(struct handover *handover)
{
    eventfd_t ignored;
    LOCKED(handover);

    eventfd_read(handover->news_fd, &ignored);
    return handover->news;
}

int handover_close(struct handover *handover, struct store_writer *next, struct error *error)
{
    LOCKED(handover);

    handover->next = next;
    enter(handover, CLOSE_ASKED);
    while (handover->state == CLOSE_ASKED || handover->state == CLOSING)
        pthread_cond_wait(&handover->changed, &handover->lock);
    if (handover->failure)
        *error = handover->error;
    return handover->failure;
}

void handover_dismiss(struct handover *handover)
{
    LOCKED(handover);

    enter(handover, OVER);
}

int handover_order_fd(const struct handover *handover)
{
    return handover->order_fd;
}

struct order handover_take_order(struct handover *handover, const struct reader_report *report)
{
    LOCKED(handover);

    if (report->target_gone && !handover->news.reader.target_gone)
        eventfd_write(handover->news_fd, 1);
    handover->news.reader = *report;
    if (handover->state != CLOSE_ASKED)
        return (struct order){handover->state == OVER ? ORDER_QUIT : ORDER_STEP, NULL,
                              handover->pauses};
    enter(handover, CLOSING);
    return (struct order){ORDER_CLOSE, TAKE(handover->next), handover->pauses};
}

int64_t handover_send(void *context, struct batch *batch)
{
    struct handover *handover = context;
    LOCKED(handover);

    while (handover->queue.bytes.len > MAX_QUEUE && handover->state != PREPARING &&
           handover->state != OVER)
        pthread_cond_wait(&handover->changed, &handover->lock);
    if (handover->state == OVER)
        return -ECANCELED;
    if (batch_move(&handover->queue, batch) < 0)
        return -ENOMEM;
    pthread_cond_broadcast(&handover->changed);
    return (int64_t)(handover->queue.bytes.len + handover->being_written);
}

bool handover_receive(struct handover *handover, const struct scribe_counters *counters,
                      struct batch *batch)
{
    LOCKED(handover);

    if (counters->closings != handover->news.scribe.closings)
        enter(handover, RUNNING);
    if (counters->commits != handover->news.scribe.commits)
        eventfd_write(handover->news_fd, 1);
    handover->news.scribe = *counters;
    handover->being_written = 0;
    while (!handover->queue.bytes.len && handover->state != OVER)
        pthread_cond_wait(&handover->changed, &handover->lock);
    if (handover->queue.bytes.len > MAX_QUEUE)
        pthread_cond_broadcast(&handover->changed);
    (void)batch_move(batch, &handover->queue); /* into an empty batch, which can't fail */
    handover->being_written = batch->bytes.len;
    return handover->state != OVER;
}

void handover_fail(struct handover *handover, int result, const struct error *error)
{
    LOCKED(handover);

    if (!handover->failure) {
        handover->failure = result;
        handover->error = *error;
    }
    handover->news.failed = true;
    enter(handover, OVER);
    eventfd_write(handover->news_fd, 1);
}
