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

enum {
    OPTION_PAUSED = TARGETS_NEXT_OPTION,
    OPTION_REALTIME_STATS
};

static const struct option options[] = {
    TARGETS_LONG_OPTIONS,
    {"duration", required_argument, NULL, 'd'},
    {"output", required_argument, NULL, 'o'},
    {"format", required_argument, NULL, 'f'},
    {"paused", no_argument, NULL, OPTION_PAUSED},
    {"realtime-stats", no_argument, NULL, OPTION_REALTIME_STATS},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct job {
    struct targets targets;
    struct exports *exports;
    ARRAY(const char *) recording_paths;
    bool has_output, paused, help;
    struct progress progress;

    struct destination *destination;
    ARRAY(struct outfile *) copies;
    struct recorder *recorder;
    int signal_fd;
    bool interrupted;
    bool moved; /* by someone else, while it was being written */
};

static void print_help(void)
{
    printf(
        "Usage: dwell record [TARGET] [-d TIME] [-F HZ] [VIEW] [-o FILE]... [-- COMMAND [ARG]...]\n"
        "\nRecords where threads spend their time, on and off the CPU, and prints a summary.\n\n%s"
        "  -d, --duration TIME    10, 500ms, 2m; otherwise until the target ends, or Ctrl-C\n"
        "      --paused           start paused; SIGUSR1 pauses and SIGUSR2 resumes\n"
        "      --realtime-stats   print the rate, the losses and dwell's own CPU use each second\n"
        "\nOutput:\n"
        "  -o, --output FILE      may be repeated; the ending picks the format (default "
        "profile.dwell)\n"
        "  -f, --format FORMAT    for standard output, or a file whose ending says nothing\n"
        "  -q, --quiet            only warnings and errors\n"
        "  'dwell report --help' lists the formats. A .dwell file holds everything, whatever the "
        "view.\n"
        "\nView:\n%s\nExamples:\n"
        "  sudo dwell record -- python3 app.py\n"
        "  sudo dwell record -p 1234 -d 10 -o r.dwell -o r.speedscope.json -o r.pstats\n"
        "  sudo dwell record -d 30 --hide-idle -o system.collapsed\n",
        targets_help, exports_view_help);
}

static int take_option(struct job *job, int option, const char *argument)
{
    if (targets_has_option(option))
        return targets_option(&job->targets, option, argument);
    switch (option) {
    case 'd':
        return targets_duration(&job->targets, argument, &job->progress.duration_ns);
    case 'o':
        job->has_output = true;
        if (!text_ends_with(argument, STORE_ENDING))
            return exports_option(job->exports, option, argument);
        return array_add(&job->recording_paths, argument) < 0 ? cli_out_of_memory() : EXIT_SUCCESS;
    case 'q':
        cli_set_quiet(true);
        return EXIT_SUCCESS;
    case 'h':
        job->help = true;
        return EXIT_SUCCESS;
    case OPTION_PAUSED:
        job->paused = true;
        return EXIT_SUCCESS;
    case OPTION_REALTIME_STATS:
        job->progress.realtime_stats = true;
        return EXIT_SUCCESS;
    default:
        return exports_option(job->exports, option, argument);
    }
}

static int parse_arguments(struct job *job, int argc, char **argv)
{
    const struct option *table = job->exports ? exports_long_options(job->exports, options) : NULL;
    int option, status = table ? EXIT_SUCCESS : cli_out_of_memory();

    while (!status && !job->help &&
           (option = getopt_long(argc, argv, "+:" TARGETS_SHORT_OPTIONS "d:o:f:qh", table, NULL)) !=
               -1)
        status = option == '?' || option == ':' ? cli_bad_option("record", option, argv)
                                                : take_option(job, option, optarg);
    if (status || job->help)
        return status;
    if (job->targets.capture.wakers)
        exports_show_wakers(job->exports);
    if (!job->has_output && array_add(&job->recording_paths, STORE_DEFAULT_PATH) < 0)
        return cli_out_of_memory();
    return targets_finish(&job->targets, argv + optind);
}

/* The first .dwell output that can be is written directly, and the others are copies of it. */
static int open_recordings(struct job *job, struct error *error)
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

static int prepare(struct job *job)
{
    struct error error = {0};
    int status = targets_open(&job->targets);

    if (status)
        return status;
    /* Opening a pipe waits for its reader, and until signals are blocked Ctrl-C can end that. */
    int result = open_recordings(job, &error);
    if (result < 0)
        return cli_fail_with(&error, result);
    status = exports_open(job->exports);
    if (status)
        return status;
    job->signal_fd = signals_open();
    if (job->signal_fd < 0)
        return cli_fail("can't wait for signals: %s", strerror(-job->signal_fd));
    job->targets.outputs_found = true;
    /* Warnings go into the recording, and are printed once, with the outputs. */
    return targets_attach(&job->targets, &(struct warner){0}, &job->recorder);
}

static void wait_for_end(struct job *job)
{
    int64_t duration_ns = job->progress.duration_ns;
    int64_t deadline_ns = duration_ns ? monotonic_ns() + duration_ns : INT64_MAX;
    /* A line that redraws itself would garble a command's own output. */
    bool has_line = isatty(STDERR_FILENO) && !job->targets.argv;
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

static int record(struct job *job)
{
    struct launch *launch = &job->targets.launch;
    struct error error = {0};
    int result = destination_create(job->destination, &error);

    if (result == 0)
        result = recorder_start(job->recorder, destination_store(job->destination),
                                job->progress.duration_ns, job->paused, &error);
    if (result == 0 && launch->pid)
        result = launch_release(launch, &error);
    bool started = result == 0;
    if (started) {
        if (destination_confirm(job->destination, &error) < 0)
            cli_warn("%s", error.text);
        if (!launch->pid)
            cli_note("recording %s%s", target_description(job->targets.capture.target),
                     job->paused ? ", paused until SIGUSR2" : "");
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

static int write_outputs(struct job *job)
{
    const char *path = destination_path(job->destination);
    struct error error = {0};
    int sealed = destination_seal(job->destination, &error);
    int status = exports_write(job->exports, &path, 1, true);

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

static int run(struct job *job)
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

int command_record(int argc, char **argv)
{
    struct job job = {
        .targets.command = "record", .exports = exports_new("record"), .signal_fd = -1};
    int status = parse_arguments(&job, argc, argv);

    if (job.help)
        print_help();
    else if (!status)
        status = run(&job);

    array_each (copy, &job.copies)
        outfile_free(*copy);
    array_free(&job.copies);
    array_free(&job.recording_paths);
    exports_free(job.exports);
    targets_free(&job.targets);
    close_p(&job.signal_fd);
    return status;
}
