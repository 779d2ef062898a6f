/* dwell record */
#include "base/clock.h"
#include "base/outfile.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/exports.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/targets.h"
#include "record/destination.h"
#include "store/rows.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#define PROGRESS_INTERVAL_MS 250

struct record_command {
    const struct arguments *given;
    struct targets targets;
    struct exports exports;
    ARRAY(const char *) recording_paths;
    struct progress progress;

    struct destination *destination;
    ARRAY(struct outfile *) copies;
    struct recorder *recorder;
    int signal_fd;
    bool interrupted;
    bool moved; /* by someone else, while it was being written */
};

static int sort_outputs(struct record_command *job)
{
    int status = 0;

    array_each (path, &job->given->outputs.texts) {
        if (!text_ends_with(*path, STORE_ENDING))
            status = status ?: exports_add(&job->exports, *path);
        else if (array_add(&job->recording_paths, *path) < 0)
            return cli_out_of_memory();
    }
    if (!job->given->outputs.texts.len && array_add(&job->recording_paths, STORE_DEFAULT_PATH) < 0)
        return cli_out_of_memory();
    if (job->given->format && !job->exports.outputs.len)
        status = status ?: exports_add(&job->exports, "-");
    return status;
}

/* The first .dwell output that can be is written directly, and the others are copies of it. */
static int open_recordings(struct record_command *job, struct error *error)
{
    int result = array_reserve(&job->copies, job->recording_paths.len);

    for (size_t i = 0; i < job->recording_paths.len && result == 0; i++) {
        const char *path = job->recording_paths.items[i];

        if (!job->destination && destination_suits(path))
            result = destination_new(path, &job->destination, error);
        else if ((result = outfile_open(path, 0600, &job->copies.items[job->copies.len], error)) ==
                 0)
            job->copies.len++;
    }
    return result == 0 && !job->destination ? destination_new(NULL, &job->destination, error)
                                            : result;
}

static int prepare(struct record_command *job)
{
    struct error error = {0};
    int status = targets_open(&job->targets);

    if (status)
        return status;
    /* Opening a pipe waits for its reader, and until signals are blocked Ctrl-C can end that. */
    int result = open_recordings(job, &error);
    if (result < 0)
        return cli_fail_with(&error, result);
    status = exports_open(&job->exports);
    if (status)
        return status;
    job->signal_fd = signals_open();
    if (job->signal_fd < 0)
        return cli_fail("can't wait for signals: %s", strerror(-job->signal_fd));
    job->targets.outputs_found = true;
    /* Warnings go into the recording, and are printed once, with the outputs. */
    return targets_attach(&job->targets, &(struct warner){0}, &job->recorder);
}

static void wait_for_end(struct record_command *job)
{
    int64_t duration_ns = job->progress.duration_ns;
    int64_t deadline_ns = duration_ns ? monotonic_ns() + duration_ns : INT64_MAX;
    /* A line that redraws itself would garble a command's own output. */
    bool has_line = isatty(STDERR_FILENO) && !job->given->word_count;
    struct recorder_status status;

    for (;;) {
        job->interrupted |= signals_obey(job->signal_fd, &job->targets.launch, job->recorder);
        recorder_status(job->recorder, &status);
        int64_t left_ns = deadline_ns - monotonic_ns();
        if (job->interrupted || left_ns <= 0 || status.failed || status.target_gone ||
            launch_has_ended(&job->targets.launch))
            break;
        if (has_line || job->progress.realtime_stats)
            progress_show(&job->progress, &status);

        struct pollfd fds[] = {{job->signal_fd, POLLIN, 0},
                               {recorder_fd(job->recorder), POLLIN, 0}};
        int64_t most_ms = has_line || job->progress.realtime_stats ? PROGRESS_INTERVAL_MS : INT_MAX;
        poll(fds, COUNT_OF(fds), (int)MIN(left_ns / NS_PER_MS + 1, most_ms));
    }
    cli_status(NULL);
}

static int record(struct record_command *job)
{
    struct launch *launch = &job->targets.launch;
    struct error error = {0};
    int result = destination_create(job->destination, &error);

    if (result == 0)
        result = recorder_start(job->recorder, destination_store(job->destination),
                                job->progress.duration_ns, job->given->paused, &error);
    if (result == 0 && launch->pid)
        result = launch_release(launch, &error);
    bool started = result == 0;
    if (started) {
        if (destination_confirm(job->destination, &error) < 0)
            cli_warn("%s", error.text);
        if (!launch->pid)
            cli_note("recording %s%s", target_description(job->targets.capture.target),
                     job->given->paused ? ", paused until SIGUSR2" : "");
        wait_for_end(job);
        result = recorder_stop(job->recorder, &error);
    }
    if (result == 0)
        result = destination_follow(job->destination, &error);
    job->moved = result > 0;
    if (result >= 0)
        return EXIT_SUCCESS;
    recorder_free(TAKE(job->recorder));
    cli_fail_with(&error, result);
    if (destination_withdraw(job->destination, started))
        cli_warn("what was recorded until then is in %s", destination_path(job->destination));
    return !started && launch->ended ? launch->status : EXIT_FAILURE;
}

static int write_outputs(struct record_command *job)
{
    const char *path = destination_path(job->destination);
    struct error error = {0};
    int sealed = destination_seal(job->destination, &error);
    int status = exports_write(&job->exports, &path, 1, true);

    /* A copy of the file alone would lack the end. */
    if (sealed < 0)
        return cli_fail_with(&error, sealed);
    array_each (copy, &job->copies) {
        int result =
            output_is_file(outfile_path(*copy), path) ? 0 : outfile_copy(*copy, path, &error);
        if (result < 0 && result != -EPIPE)
            status = cli_fail_with(&error, result);
    }
    if (job->recording_paths.len > job->copies.len)
        cli_note("wrote %s; 'dwell report' shows other views of it",
                 job->moved ? path : job->recording_paths.items[0]);
    return status;
}

static int run(struct record_command *job)
{
    struct launch *launch = &job->targets.launch;
    int status = prepare(job);

    if (!status)
        status = record(job);
    if (!status)
        status = write_outputs(job);
    /* Only now, so that the outputs are written while it detaches from the kernel. */
    recorder_free(TAKE(job->recorder));
    destination_free(TAKE(job->destination));
    launch_cancel(launch);
    if (!launch->pid || (status && launch->ended))
        return status;
    if (!launch_has_ended(launch) && !job->interrupted)
        cli_note("the recording is over; waiting for %s to end", launch->program);

    int own_status = signals_wait_for(job->signal_fd, launch);
    return status ? status : own_status;
}

int command_record(const struct arguments *arguments)
{
    struct record_command job = {
        .given = arguments,
        .targets.given = arguments,
        .exports.given = arguments,
        .progress = {.duration_ns = arguments->duration.value,
                     .realtime_stats = arguments->realtime_stats},
        .signal_fd = -1,
    };
    int status = sort_outputs(&job) ?: run(&job);

    array_each (copy, &job.copies)
        outfile_free(*copy);
    array_free(&job.copies);
    array_free(&job.recording_paths);
    exports_free(&job.exports);
    targets_free(&job.targets);
    close_p(&job.signal_fd);
    return status;
}
