#include "record/recorder.h"

#include "base/clock.h"
#include "base/errand.h"
#include "record/handover.h"
#include "record/reader.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

/* Among thousands of runnable threads, an ordinary share of the CPU wouldn't empty the ring. */
#define READER_NICE (-20)
#define SCRIBE_NICE (-10)

/* The threads only read this, and change nothing but what handover.h says is theirs. */
struct recorder {
    struct handover *handover;
    struct reader *reader;
    struct scribe *scribe; /* until its thread takes it */
    struct scribe_options scribe_options;
    struct store_writer *first_store;
    int64_t started_unix_ns, deadline_ns;

    /* The caller's alone. */
    struct pauses pauses;
    pthread_t threads[2];
    int thread_count;
};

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
    while (result == 0 && handover_receive(recorder->handover, scribe_counters(scribe), &batch)) {
        result = scribe_write(scribe, &batch, &error);
        batch_clear(&batch);
    }
    if (result < 0)
        handover_fail(recorder->handover, result, &error);
    batch_free(&batch);
    scribe_free(scribe);
    errands_end();
    return NULL;
}

static void update_report(struct reader *reader, struct reader_report *report)
{
    struct capture *capture = reader_capture(reader);
    uint64_t ticks = report->counters.ticks;

    report->target_gone |= capture_target_has_gone(capture);
    capture_count(capture, &report->counters);
    if (report->counters.ticks != ticks)
        report->counted_ns = monotonic_ns();
    report->samples = reader_samples(reader);
}

static int64_t time_paused(const struct recorder *recorder, struct pauses pauses)
{
    int64_t now = MIN(monotonic_ns(), recorder->deadline_ns);

    return pauses.ended_ns + (pauses.since_ns ? now - pauses.since_ns : 0);
}

static void *run_reader(void *context)
{
    struct recorder *recorder = context;
    struct reader_report report = {0};
    struct error error = {0};
    int order_fd = handover_order_fd(recorder->handover), result = 0;

    become("dwell-reader", READER_NICE);
    errands_begin();
    for (bool done = false; !done && result == 0;) {
        update_report(recorder->reader, &report);
        struct order order = handover_take_order(recorder->handover, &report);
        int64_t paused_ns = time_paused(recorder, order.pauses);

        if (order.kind == ORDER_STEP)
            result = reader_step(recorder->reader, order_fd, paused_ns, &error);
        else if (order.kind == ORDER_CLOSE)
            result = reader_close(recorder->reader, order.next, paused_ns, &error);
        done = order.kind != ORDER_STEP && !order.next;
    }
    if (result < 0 && result != -ECANCELED)
        handover_fail(recorder->handover, result, &error);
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
    result = reader_new(&options->capture, &(struct outlet){handover_send, recorder->handover},
                        &recorder->reader, error);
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
    allow_many_files();

    int result = handover_new(&recorder->handover, error);
    if (result == 0)
        result = make_both(recorder, options, error);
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

static void join_threads(struct recorder *recorder)
{
    if (recorder->thread_count)
        handover_dismiss(recorder->handover);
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
    handover_free(recorder->handover);
    scribe_free(recorder->scribe);
    reader_free(recorder->reader);
    errands_end();
    free(recorder);
}

int recorder_start(struct recorder *recorder, struct store_writer *store, int64_t duration_ns,
                   bool paused, struct error *error)
{
    void *(*const mains[])(void *) = {run_scribe, run_reader};
    int result = 0;

    recorder->first_store = store;
    recorder->started_unix_ns = clock_ns(CLOCK_REALTIME);
    int64_t now = monotonic_ns();
    recorder->deadline_ns = duration_ns ? now + duration_ns : INT64_MAX;
    recorder->pauses.since_ns = paused ? now : 0;
    if (!paused)
        capture_resume(reader_capture(recorder->reader), duration_ns ? duration_ns : INT64_MAX);
    handover_set_pauses(recorder->handover, recorder->pauses);
    handover_start(recorder->handover);

    for (size_t i = 0; i < COUNT_OF(mains) && result == 0; i++) {
        result = start_thread(&recorder->threads[i], mains[i], recorder);
        recorder->thread_count += result == 0;
    }
    return result ? error_system(error, result, "can't start a thread") : 0;
}

void recorder_set_paused(struct recorder *recorder, bool paused)
{
    struct capture *capture = reader_capture(recorder->reader);
    struct pauses *pauses = &recorder->pauses;
    int64_t now = monotonic_ns();

    if (paused == (pauses->since_ns != 0) || now >= recorder->deadline_ns)
        return;
    if (paused) {
        capture_pause(capture);
    } else {
        capture_resume(capture, recorder->deadline_ns == INT64_MAX ? INT64_MAX
                                                                   : recorder->deadline_ns - now);
        pauses->ended_ns += now - pauses->since_ns;
    }
    pauses->since_ns = paused ? now : 0;
    handover_set_pauses(recorder->handover, *pauses);
}

int recorder_fd(const struct recorder *recorder)
{
    return handover_news_fd(recorder->handover);
}

void recorder_status(struct recorder *recorder, struct recorder_status *out)
{
    struct handover_news news = handover_read_news(recorder->handover);

    *out = (struct recorder_status){
        .recorded_ns = capture_now(reader_capture(recorder->reader)),
        .samples = news.reader.samples,
        .lost_samples =
            (int64_t)news.reader.counters.losses[LOST_SAMPLES] + news.scribe.lost_samples,
        .commits = news.scribe.commits,
        .counters = news.reader.counters,
        .counted_ns = news.reader.counted_ns,
        .paused = recorder->pauses.since_ns != 0,
        .target_gone = news.reader.target_gone,
        .failed = news.failed,
    };
}

int recorder_rotate(struct recorder *recorder, struct store_writer *next, struct error *error)
{
    return handover_close(recorder->handover, next, error);
}

int recorder_stop(struct recorder *recorder, struct error *error)
{
    capture_pause(reader_capture(recorder->reader));

    int result = handover_close(recorder->handover, NULL, error);
    /* After a failure the scribe may still be using the store. */
    if (result < 0)
        join_threads(recorder);
    else
        handover_dismiss(recorder->handover);
    return result;
}
