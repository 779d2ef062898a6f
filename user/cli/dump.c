/* dwell dump: records for a moment, and prints where that left each thread. */
#include "base/clock.h"
#include "base/errand.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/targets.h"
#include "dump/write.h"
#include "record/destination.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

/* Long and fast enough for each running thread to be sampled near the end. */
#define MOMENT_NS (30 * NS_PER_MS)
#define TASKS_MOMENT_NS (300 * NS_PER_MS) /* for about 50 censuses */
#define FREQUENCY_HZ 999
#define COMMAND_DELAY_NS NS_PER_S
#define USUAL_THREADS 12

struct dump_command {
    const struct arguments *given;
    struct targets targets;
    struct destination *destination;
    struct recorder *recorder;
    int signal_fd;
    struct dump dump;
    struct error error;
};

static void wait_for(struct dump_command *job, int64_t ns)
{
    for (int64_t until = monotonic_ns() + ns; monotonic_ns() < until;) {
        poll(&(struct pollfd){job->signal_fd, POLLIN, 0}, 1,
             (int)MIN((until - monotonic_ns()) / NS_PER_MS + 1, 1000));
        if (signals_obey(job->signal_fd, &job->targets.launch, NULL) ||
            launch_has_ended(&job->targets.launch))
            break;
    }
}

static int record(struct dump_command *job)
{
    struct launch *launch = &job->targets.launch;
    int64_t delay_ns = job->given->duration.value ?: launch->pid ? COMMAND_DELAY_NS : 0;
    int result = destination_create(job->destination, &job->error)
                     ?: recorder_start(job->recorder, destination_store(job->destination), 0, true,
                                       &job->error);

    if (result == 0 && launch->pid)
        result = launch_release(launch, &job->error);
    if (result < 0)
        return result;
    wait_for(job, delay_ns);
    recorder_set_paused(job->recorder, false);
    wait_for(job, job->given->view.tasks ? TASKS_MOMENT_NS : MOMENT_NS);
    return recorder_stop(job->recorder, &job->error);
}

static int show_tasks(struct dump_command *job)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    const char *path = destination_path(job->destination);
    struct view view = job->given->view;

    view.lines = true;
    view.by = BY_THREAD;
    int result = profile_load(&path, 1, &view, &profile, &job->error);
    if (result < 0)
        return result;
    if (!profile->threads.len)
        return error_set(&job->error, ESRCH, "%s has no task to show; leave out --tasks",
                         profile->target);
    result =
        dump_write_tasks(profile, job->given->export.limit ?: USUAL_THREADS,
                         job->given->format && strcmp(job->given->format, "json") == 0, stdout);
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return error_system(&job->error, errno, "can't write to standard output");
    return result;
}

/* Owners are known by the C library's frames, so those are looked for before the view hides any. */
static int show(struct dump_command *job)
{
    CLEANUP(profile_free_p) struct profile *whole = NULL;
    CLEANUP(profile_free_p) struct profile *shown = NULL;
    const char *path = destination_path(job->destination);
    struct view view = job->given->view;

    view.timeline = view.lines = view.may_be_empty = true;
    int result = profile_load(&path, 1, &(struct view){.timeline = true}, &whole, &job->error)
                     ?: profile_load(&path, 1, &view, &shown, &job->error);
    if (result != 0)
        return result;
    errands_begin();
    result = dump_fill(&job->dump, whole, shown);
    errands_end();
    if (result < 0)
        return result;
    if (!job->dump.threads.len)
        return error_set(&job->error, ESRCH, "%s has no thread to show; it may have ended",
                         shown->target);
    result = job->given->format && strcmp(job->given->format, "json") == 0
                 ? dump_write_json(&job->dump, stdout)
                 : dump_write_text(&job->dump, job->given->export.limit ?: USUAL_THREADS, stdout);
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return error_system(&job->error, errno, "can't write to standard output");
    array_each (loss, &shown->quality.losses)
        if (loss->warning)
            cli_warn("%s", loss->warning);
    return result;
}

static int run(struct dump_command *job)
{
    int status = targets_open(&job->targets);

    if (status)
        return status;
    job->targets.capture.frequency_hz = FREQUENCY_HZ;
    job->targets.capture.observer = (struct wait_observer){dump_observe, &job->dump};
    job->signal_fd = signals_open();
    int result =
        job->signal_fd < 0 ? job->signal_fd : destination_new(NULL, &job->destination, &job->error);
    if (result < 0)
        return cli_fail_with(&job->error, result);
    status = targets_attach(&job->targets, &cli_warner, &job->recorder);
    if (status)
        return status;
    result = record(job) ?: (job->given->view.tasks ? show_tasks : show)(job);
    return result < 0 ? cli_fail_with(&job->error, result) : EXIT_SUCCESS;
}

int command_dump(const struct arguments *arguments)
{
    struct dump_command job = {.given = arguments, .targets.given = arguments, .signal_fd = -1};
    struct launch *launch = &job.targets.launch;
    int status = run(&job);

    recorder_free(job.recorder);
    destination_free(job.destination);
    launch_cancel(launch);
    if (launch->pid && job.signal_fd >= 0) {
        if (!launch_has_ended(launch))
            cli_note("waiting for %s to end", launch->program);

        int own_status = signals_wait_for(job.signal_fd, launch);
        status = own_status ?: status;
    }
    dump_free(&job.dump);
    targets_free(&job.targets);
    close_p(&job.signal_fd);
    return status;
}
