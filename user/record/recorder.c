#include "record/recorder.h"

#include "base/clock.h"
#include "base/errand.h"
#include "record/reader.h"
#include "record/scribe.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

/* Among thousands of runnable threads, an ordinary share of the CPU wouldn't empty the ring. */
#define READER_NICE (-20)
#define SCRIBE_NICE (-10)
/* Past this even small entries wait, and the ring's own losses take over. */
#define MAX_QUEUE (96U << 20)

struct recorder {
    struct scribe_options scribe_options;
    struct reader *reader;
    struct scribe *scribe; /* until its thread takes it */
    struct store_writer *first_store;
    int64_t started_ns, started_unix_ns, deadline_ns;
    pthread_t threads[2];
    int thread_count;
    int wake_fd, news_fd;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    struct batch queue;
    size_t being_written;
    bool close_wanted, quitting;
    struct store_writer *next_store;
    int64_t closings, scribe_lost, paused_ns, paused_at_ns;
    struct recorder_status status;
    int failure;
    struct error error;
};

static void unlock_p(struct recorder **recorder)
{
    pthread_mutex_unlock(&(*recorder)->lock);
}

/* Holds the lock to the end of the scope. */
#define LOCKED(recorder)                                                 \
    CLEANUP(unlock_p) __attribute__((unused)) struct recorder *locked_ = \
        (pthread_mutex_lock(&(recorder)->lock), (recorder))

static void fail(struct recorder *recorder, int result, const struct error *error)
{
    LOCKED(recorder);

    if (!recorder->failure) {
        recorder->failure = result;
        recorder->error = *error;
    }
    recorder->quitting = true;
    pthread_cond_broadcast(&recorder->changed);
    eventfd_write(recorder->news_fd, 1);
}

static int64_t enqueue(void *context, struct batch *batch)
{
    struct recorder *recorder = context;
    LOCKED(recorder);

    while (recorder->thread_count && recorder->queue.bytes.len > MAX_QUEUE && !recorder->quitting)
        pthread_cond_wait(&recorder->changed, &recorder->lock);
    if (recorder->quitting)
        return -ECANCELED;
    if (batch_move(&recorder->queue, batch) < 0)
        return -ENOMEM;
    pthread_cond_broadcast(&recorder->changed);
    return (int64_t)(recorder->queue.bytes.len + recorder->being_written);
}

/* Reports on the last batch, and waits for the next. False when it is time to quit. */
static bool dequeue(struct recorder *recorder, const struct scribe_counters *counters,
                    struct batch *batch)
{
    LOCKED(recorder);

    if (counters->commits != recorder->status.commits) {
        recorder->status.commits = counters->commits;
        recorder->closings = counters->closings;
        recorder->scribe_lost = counters->lost_samples;
        pthread_cond_broadcast(&recorder->changed);
        eventfd_write(recorder->news_fd, 1);
    }
    recorder->being_written = 0;
    while (!recorder->queue.bytes.len && !recorder->quitting)
        pthread_cond_wait(&recorder->changed, &recorder->lock);
    if (recorder->queue.bytes.len > MAX_QUEUE)
        pthread_cond_broadcast(&recorder->changed);
    (void)batch_move(batch, &recorder->queue); /* into an empty batch, which can't fail */
    recorder->being_written = batch->bytes.len;
    return !recorder->quitting;
}

static void become(const char *name, int nice)
{
    pthread_setname_np(pthread_self(), name);
    /* Someone who has lowered dwell's priority meant it. */
    if (getpriority(PRIO_PROCESS, (id_t)gettid()) == 0)
        (void)setpriority(PRIO_PROCESS, (id_t)gettid(), nice);
}

static void *run_scribe(void *context)
{
    struct recorder *recorder = context;
    struct scribe *scribe = TAKE(recorder->scribe);
    struct batch batch = {0};
    struct error error = {0};
    int result = scribe_start(scribe, &recorder->scribe_options, recorder->first_store,
                              recorder->started_unix_ns, &error);

    become("dwell-scribe", SCRIBE_NICE);
    errands_begin();
    while (result == 0 && dequeue(recorder, scribe_counters(scribe), &batch)) {
        result = scribe_write(scribe, &batch, &error);
        batch_clear(&batch);
    }
    if (result < 0)
        fail(recorder, result, &error);
    batch_free(&batch);
    scribe_free(scribe);
    errands_end();
    return NULL;
}

struct orders {
    bool quit, close;
    struct store_writer *next;
    int64_t paused_ns;
};

/* Publishes how the reader is doing, and takes its orders. */
static struct orders check_in(struct recorder *recorder)
{
    struct capture *capture = reader_capture(recorder->reader);
    struct recorder_status *status = &recorder->status;
    bool gone = capture_target_has_gone(capture);
    eventfd_t ignored;
    LOCKED(recorder);
    uint64_t ticks = status->counters.ticks;

    capture_count(capture, &status->counters);
    if (status->counters.ticks != ticks)
        status->counted_ns = monotonic_ns();
    status->samples = reader_samples(recorder->reader);
    if (gone && !status->target_gone)
        eventfd_write(recorder->news_fd, 1);
    status->target_gone |= gone;

    struct orders orders = {recorder->quitting, recorder->close_wanted, recorder->next_store,
                            recorder->paused_ns};
    if (status->paused)
        orders.paused_ns += MIN(monotonic_ns(), recorder->deadline_ns) - recorder->paused_at_ns;
    if (recorder->close_wanted)
        eventfd_read(recorder->wake_fd, &ignored);
    recorder->close_wanted = false;
    return orders;
}

static void *run_reader(void *context)
{
    struct recorder *recorder = context;
    struct error error = {0};
    int result = 0;

    become("dwell-reader", READER_NICE);
    errands_begin();
    for (bool done = false; !done && result == 0;) {
        struct orders orders = check_in(recorder);

        done = orders.quit || (orders.close && !orders.next);
        if (orders.close)
            result = reader_close(recorder->reader, orders.next, orders.paused_ns, &error);
        else if (!done)
            result = reader_step(recorder->reader, recorder->wake_fd, orders.paused_ns, &error);
    }
    if (result < 0 && result != -ECANCELED)
        fail(recorder, result, &error);
    capture_detach(reader_capture(recorder->reader));
    errands_end();
    return NULL;
}

/* Signals are the caller's. Returns as pthread_create does. */
static int start_thread(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

/* Returns the scribe, or NULL without memory. */
static void *make_scribe(void *warner)
{
    struct scribe *scribe = NULL;

    (void)scribe_new(warner, &scribe);
    return scribe;
}

/* The kernel's symbols are read while its verifier checks the programs: both are slow. */
static int make_both(struct recorder *recorder, const struct recorder_options *options,
                     struct error *error)
{
    struct warner warner = options->warner;
    void *scribe = NULL;
    pthread_t thread;
    int result = start_thread(&thread, make_scribe, &warner);

    if (result)
        return error_system(error, result, "can't start a thread");
    errands_begin();
    result = reader_new(&options->capture, &(struct outlet){enqueue, recorder}, &recorder->reader,
                        error);
    errands_end(); /* the helper has the privileges that dwell is about to drop */
    pthread_join(thread, &scribe);
    recorder->scribe = scribe;
    return result == 0 && !scribe ? -ENOMEM : result;
}

/* Each file that the target has mapped is held open. */
static void allow_many_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int recorder_new(const struct recorder_options *options, struct recorder **out, struct error *error)
{
    CLEANUP(recorder_free_p) struct recorder *recorder = calloc(1, sizeof(*recorder));

    if (!recorder)
        return -ENOMEM;
    recorder->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    recorder->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    recorder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    recorder->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (recorder->wake_fd < 0 || recorder->news_fd < 0)
        return error_system(error, errno, "can't make an eventfd");
    allow_many_files();

    int result = make_both(recorder, options, error);
    if (result < 0)
        return result;
    recorder->scribe_options = (struct scribe_options){
        .target = target_description(options->capture.target),
        .hook = capture_hook(reader_capture(recorder->reader)),
        .frequency_hz = options->capture.frequency_hz,
        .wakers = options->capture.wakers,
    };
    *out = TAKE(recorder);
    return 0;
}

static void dismiss_threads(struct recorder *recorder)
{
    LOCKED(recorder);

    recorder->quitting = true;
    pthread_cond_broadcast(&recorder->changed);
    eventfd_write(recorder->wake_fd, 1);
}

static void join_threads(struct recorder *recorder)
{
    dismiss_threads(recorder);
    for (int i = 0; i < recorder->thread_count; i++)
        pthread_join(recorder->threads[i], NULL);
    recorder->thread_count = 0;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    join_threads(recorder);
    errands_begin(); /* to close the target's files */
    batch_free(&recorder->queue);
    scribe_free(recorder->scribe);
    reader_free(recorder->reader);
    errands_end();
    close_p(&recorder->wake_fd);
    close_p(&recorder->news_fd);
    free(recorder);
}

int recorder_start(struct recorder *recorder, struct store_writer *store, int64_t duration_ns,
                   bool paused, struct error *error)
{
    void *(*const mains[])(void *) = {run_scribe, run_reader};
    int result = 0;
    LOCKED(recorder);

    recorder->first_store = store;
    recorder->started_unix_ns = clock_ns(CLOCK_REALTIME);
    recorder->paused_at_ns = recorder->started_ns = monotonic_ns();
    recorder->deadline_ns = duration_ns ? recorder->started_ns + duration_ns : INT64_MAX;
    recorder->status.paused = paused;
    if (!paused)
        capture_resume(reader_capture(recorder->reader), duration_ns ? duration_ns : INT64_MAX);

    for (size_t i = 0; i < COUNT_OF(mains) && result == 0; i++) {
        result = start_thread(&recorder->threads[i], mains[i], recorder);
        recorder->thread_count += result == 0;
    }
    return result ? error_system(error, result, "can't start a thread") : 0;
}

void recorder_set_paused(struct recorder *recorder, bool paused)
{
    struct capture *capture = reader_capture(recorder->reader);
    LOCKED(recorder);
    int64_t now = monotonic_ns();

    if (paused == recorder->status.paused || now >= recorder->deadline_ns)
        return;
    recorder->status.paused = paused;
    if (paused) {
        capture_pause(capture);
        recorder->paused_at_ns = now;
    } else {
        capture_resume(capture, recorder->deadline_ns == INT64_MAX ? INT64_MAX
                                                                   : recorder->deadline_ns - now);
        recorder->paused_ns += now - recorder->paused_at_ns;
    }
}

int recorder_fd(const struct recorder *recorder)
{
    return recorder->news_fd;
}

void recorder_status(struct recorder *recorder, struct recorder_status *out)
{
    eventfd_t ignored;
    LOCKED(recorder);

    eventfd_read(recorder->news_fd, &ignored);
    *out = recorder->status;
    out->recorded_ns = capture_now(reader_capture(recorder->reader));
    out->lost_samples = (int64_t)out->counters.losses[LOST_SAMPLES] + recorder->scribe_lost;
    out->failed = recorder->failure != 0;
}

int recorder_rotate(struct recorder *recorder, struct store_writer *next, struct error *error)
{
    LOCKED(recorder);
    int64_t closings = recorder->closings;

    recorder->close_wanted = true;
    recorder->next_store = next;
    eventfd_write(recorder->wake_fd, 1);
    while (recorder->closings == closings && !recorder->failure)
        pthread_cond_wait(&recorder->changed, &recorder->lock);
    if (recorder->failure)
        *error = recorder->error;
    return recorder->failure;
}

int recorder_stop(struct recorder *recorder, struct error *error)
{
    capture_pause(reader_capture(recorder->reader));

    int result = recorder_rotate(recorder, NULL, error);
    /* After a failure the scribe may still be using the store. */
    if (result < 0)
        join_threads(recorder);
    else
        dismiss_threads(recorder);
    return result;
}
