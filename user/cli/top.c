/* dwell top */
#include "top/top.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/targets.h"
#include "cli/view_options.h"
#include "top/spool.h"
#include "top/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#define SNAPSHOT_ROWS 15
#define SNAPSHOT_COLUMNS 160
/* A resize or a Ctrl-Z just before a poll is noticed this much later. */
#define LONGEST_POLL_MS 500

enum {
    OPTION_SINCE_START = TARGETS_NEXT_OPTION,
    OPTION_PLAIN,
    OPTION_MAX_SIZE,
};

static const struct option options[] = {
    TARGETS_LONG_OPTIONS,
    {"duration", required_argument, NULL, 'd'},
    {"count", required_argument, NULL, 'n'},
    {"since-start", no_argument, NULL, OPTION_SINCE_START},
    {"plain", no_argument, NULL, OPTION_PLAIN},
    {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct job {
    struct targets targets;
    struct view_options view;
    int64_t duration_ns, count;
    bool plain, help;

    struct spool spool;
    struct recorder *recorder;
    int signal_fd;
    struct top top;
    struct terminal *terminal;
    int64_t commits, refreshes;
    int64_t turns_followed; /* the spool's, when the view last began on a half */
    int64_t lost_samples;
    bool stopped;     /* the recorder has been */
    bool leaving;     /* the user, or the reader of the snapshots, has had enough */
    bool interrupted; /* by a signal, which the command has had too */
    struct error error;
};

static void print_help(void)
{
    printf("Usage: dwell top [TARGET] [-d TIME] [-n COUNT] [-F HZ] [VIEW] [-- COMMAND [ARG]...]\n"
           "\nShows where threads spend their time, refreshed each second. Press h for the keys.\n"
           "When not on a terminal, it prints a plain snapshot each second.\n\n%s"
           "  -d, --duration TIME    stop after 10, 500ms, 2m\n"
           "  -n, --count COUNT      stop after this many refreshes or snapshots\n"
           "      --max-size SIZE    keep about this much in TMPDIR for saving (default 64M)\n"
           "\nView:\n"
           "      --plain            print snapshots, even on a terminal\n"
           "      --since-start      show all time so far, not just the last second\n"
           "      --mode MODE        the functions' time: wall (default), cpu, off-cpu or gil\n"
           "      --comm REGEX       only processes or threads with a matching name\n"
           "      --by ROWS          a row for each thread (default) or process, or none\n"
           "      --hide-idle        leave out threads that didn't run\n"
           "      --no-kernel        leave out kernel frames\n"
           "      --script           frames of interpreted and JIT-compiled languages only\n"
           "      --python           Python frames only\n"
           "      --native           as --script, with <native> for each run of other code\n"
           "      --no-gc            no <GC> frames\n"
           "      --lines            split functions by source line\n"
           "      --activity NAME=REGEX\n"
           "                         count time under matching frames as an activity\n"
           "      --sort KEY         order the functions by self, total, cpu, cpu-total,\n"
           "                         off-cpu, off-cpu-total or name\n"
           "      --limit N          rows in each table of a snapshot (default 15); 0 for all\n"
           "  -q, --quiet            only warnings and errors on standard error\n"
           "\nExamples:\n"
           "  sudo dwell top --hide-idle                  all that runs on this machine\n"
           "  sudo dwell top -p 1234 --mode off-cpu       what a process waits for\n"
           "  sudo dwell top --python -- python3 app.py   a command; q ends it too\n"
           "  sudo dwell top -p 1234 -n 5 >top.txt        five snapshots\n",
           targets_help);
}

static int take_option(struct job *job, int option, const char *argument)
{
    if (targets_has_option(option))
        return targets_option(&job->targets, option, argument);
    switch (option) {
    case 'd':
        return targets_duration(&job->targets, argument, &job->duration_ns);
    case 'n':
        if (!parse_number(argument, 1, INT32_MAX, &job->count))
            return cli_usage("top", "-n takes a whole number above 0, not '%s'", argument);
        break;
    case OPTION_SINCE_START:
        job->top.choices.since_start = true;
        break;
    case OPTION_PLAIN:
        job->plain = true;
        break;
    case OPTION_MAX_SIZE:
        if (!parse_size(argument, &job->spool.max_bytes) ||
            job->spool.max_bytes < SPOOL_SMALLEST_SIZE)
            return cli_usage("top", "--max-size takes a size of 128K or more, not '%s'", argument);
        break;
    case 'q':
        cli_set_quiet(true);
        break;
    case 'h':
        job->help = true;
        break;
    case 'o':
    case 'f':
        return cli_usage("top", "top exports nothing; press w to save, or use 'dwell record'");
    default:
        return view_options_take(&job->view, "top", option, argument);
    }
    return EXIT_SUCCESS;
}

static int parse_arguments(struct job *job, int argc, char **argv)
{
    const struct option *table = view_options_table(&job->view, options);
    struct view *view = &job->view.view;
    int option, status = table ? EXIT_SUCCESS : cli_out_of_memory();

    while (!status && !job->help &&
           (option = getopt_long(argc, argv, "+:" TARGETS_SHORT_OPTIONS "d:n:o:f:qh", table,
                                 NULL)) != -1)
        status = option == '?' || option == ':' ? cli_bad_option("top", option, argv)
                                                : take_option(job, option, optarg);
    if (status || job->help)
        return status;
    if (view->from_ns || view->has_to || job->view.export.split_paths)
        return cli_usage("top", "--from, --to and --split-paths are for 'dwell report'");
    view->wakers = job->targets.capture.wakers;
    job->targets.capture.live = true;
    status = view_options_check(&job->view, "top");
    return status ? status : targets_finish(&job->targets, argv + optind);
}

static void choose_view(struct top *top, const struct view_options *given)
{
    top_set_mode(top, given->view.mode);
    top->choices.function_sort = given->export.sort;
    top->choices.by_process = given->view.by == BY_PROCESS;
    top->choices.hide_idle = given->view.hide_idle;
    top->choices.no_kernel = given->view.no_kernel;
    top->no_threads = given->view.by == BY_NONE;
    top->active = top->no_threads ? PANE_FUNCTIONS : PANE_THREADS;
}

/* Runs in the COMMAND's process, which would otherwise take keys and write over the screen. */
static void give_up_terminal(void)
{
    CLEANUP(close_p) int null = open("/dev/null", O_RDWR);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && null >= 0; fd++)
        if (isatty(fd))
            dup2(null, fd);
}

static int prepare(struct job *job)
{
    const char *kind = getenv("TERM");

    job->plain |= !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !kind || !*kind ||
                  strcmp(kind, "dumb") == 0;
    if (!job->plain && pthread_atfork(NULL, NULL, give_up_terminal) != 0)
        return cli_out_of_memory();
    /* All of dwell's text is UTF-8, and sudo or ssh may have dropped the user's locale. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        (void)setlocale(LC_CTYPE, "");
    choose_view(&job->top, &job->view);

    int status = targets_open(&job->targets);
    if (status)
        return status;
    job->signal_fd = signals_open();
    if (job->signal_fd < 0)
        return cli_fail("can't wait for signals: %s", strerror(-job->signal_fd));
    int result = spool_open(&job->spool, &job->error);
    if (result < 0)
        return cli_fail_with(&job->error, result);
    /* The recording holds each warning too, and the screen shows them from there. */
    return targets_attach(&job->targets, job->plain ? &cli_warner : &(struct warner){0},
                          &job->recorder);
}

static int follow_newer_half(struct job *job)
{
    job->turns_followed = job->spool.turns;
    return top_restart(&job->top, destination_path(job->spool.newer), &job->view.view, &job->error);
}

static void obey_signals(struct job *job)
{
    job->interrupted |=
        signals_obey(job->signal_fd, &job->targets.launch, job->stopped ? NULL : job->recorder);
}

static int start(struct job *job)
{
    int result = follow_newer_half(job);

    if (result == 0 && !job->plain)
        result = terminal_open(cli_wants_colour(STDOUT_FILENO), &job->terminal);
    if (result == -ENOTTY)
        return error_set(&job->error, result,
                         "can't draw on the terminal '%s'; set TERM to another, or use --plain",
                         getenv("TERM"));
    if (result == 0)
        result = recorder_start(job->recorder, destination_store(job->spool.newer),
                                job->duration_ns, false, &job->error);
    if (result == 0 && job->targets.launch.pid)
        result = launch_release(&job->targets.launch, &job->error);
    return result < 0 ? result : top_update(&job->top);
}

static int turn_spool(struct job *job)
{
    struct recorder_status status;
    int turned = job->stopped ? 0 : spool_turn(&job->spool, job->recorder, &job->error);

    if (turned <= 0)
        return turned;
    /* The turn's own commit leaves nothing to show yet. */
    recorder_status(job->recorder, &status);
    job->commits = status.commits;
    return 0;
}

/* Signals are blocked, so a write must never wait for a reader that has stalled. */
static int write_out(struct job *job, const char *text, size_t size)
{
    while (size && !job->leaving) {
        struct pollfd fds[] = {{STDOUT_FILENO, POLLOUT, 0}, {job->signal_fd, POLLIN, 0}};

        int result = poll(fds, COUNT_OF(fds), LONGEST_POLL_MS) == 0 ? turn_spool(job) : 0;
        if (result < 0)
            return result;
        job->leaving = job->interrupted && !fds[0].revents;
        obey_signals(job);
        ssize_t written = fds[0].revents ? write(STDOUT_FILENO, text, MIN(size, PIPE_BUF)) : 0;
        if (written >= 0) {
            text += written;
            size -= (size_t)written;
        } else if (errno == EPIPE) {
            job->leaving = true;
        } else if (errno != EINTR && errno != EAGAIN) {
            return error_system(&job->error, errno, "can't write to standard output");
        }
    }
    return 0;
}

static int print_snapshot(struct job *job)
{
    CLEANUP(sheet_free) struct sheet sheet = {.width = SNAPSHOT_COLUMNS};
    CLEANUP(free_p) char *text = NULL;
    size_t size = 0, limit = job->view.export.limit;
    FILE *stream = open_memstream(&text, &size);

    if (!stream)
        return -ENOMEM;
    top_snapshot(&job->top, &sheet, limit ? limit : SNAPSHOT_ROWS);
    sheet_write(&sheet, stream);
    return fclose(stream) != 0 || sheet.out_of_memory ? -ENOMEM : write_out(job, text, size);
}

static int refresh_view(struct job *job, const struct recorder_status *status)
{
    int moved = job->turns_followed == job->spool.turns ? 0 : follow_newer_half(job);

    if (moved == 0)
        moved = tally_advance(&job->top.tally, &job->error);
    if (moved < 0)
        return moved;
    job->top.elapsed_ns = status->recorded_ns;
    job->refreshes += moved;
    int result = top_update(&job->top);
    return result == 0 && moved && job->plain ? print_snapshot(job) : result;
}

static void save(struct job *job, bool replace)
{
    struct top *top = &job->top;
    const char *path = top->path[0] ? top->path : STORE_DEFAULT_PATH;
    struct error error = {0};
    int result = spool_save(&job->spool, path, replace, &error);

    if (result == -EEXIST && !replace)
        top->prompt = PROMPT_REPLACE;
    else if (result < 0)
        error_set(&top->message, 0, "Not saved: %s", error_text(&error, result));
    else if (job->spool.turns > 1)
        error_set(&top->message, 0, "Saved %s, without the oldest part; see --max-size.", path);
    else
        error_set(&top->message, 0, "Saved %s; 'dwell report' opens it.", path);
}

static int obey_keys(struct job *job)
{
    int result = 0;

    for (int key; result == 0 && !job->leaving && (key = terminal_key(job->terminal)) >= 0;) {
        enum top_action action = top_press(&job->top, key);

        job->leaving = action == TOP_QUIT;
        if (action == TOP_SAVE || action == TOP_REPLACE)
            save(job, action == TOP_REPLACE);
        result = top_update(&job->top);
    }
    return result;
}

static int stop_recording(struct job *job)
{
    if (job->stopped)
        return 0;
    job->stopped = true;
    return recorder_stop(job->recorder, &job->error);
}

/* Takes in what the recorder has to show. Once the target has gone, that is all of its time. */
static int follow_recorder(struct job *job, bool time_is_up)
{
    struct recorder_status status;
    struct top *top = &job->top;

    recorder_status(job->recorder, &status);
    top->recording_paused = status.paused;
    bool gone = status.target_gone || launch_has_ended(&job->targets.launch);
    if (gone || status.failed || time_is_up || job->interrupted) {
        int result = stop_recording(job);
        if (result < 0)
            return result;
        recorder_status(job->recorder, &status);
    }
    job->lost_samples = status.lost_samples;

    bool ending = gone && !top->ended && !top->frozen, committed = status.commits != job->commits;
    top->ended |= ending;
    top->choices.since_start |= ending && !job->plain;
    job->commits = status.commits;
    int result = (ending || committed) && !top->frozen ? refresh_view(job, &status) : 0;
    return result == 0 && committed ? turn_spool(job) : result;
}

static void wait_for_news(struct job *job, int64_t left_ns)
{
    struct pollfd fds[] = {
        {job->terminal ? STDIN_FILENO : STDOUT_FILENO, job->terminal ? POLLIN : 0, 0},
        {job->signal_fd, POLLIN, 0},
        {recorder_fd(job->recorder), POLLIN, 0},
    };

    poll(fds, COUNT_OF(fds), (int)MIN(MAX(0, left_ns) / NS_PER_MS + 1, LONGEST_POLL_MS));
    job->leaving |= (fds[0].revents & (POLLHUP | POLLERR)) != 0;
}

static int watch(struct job *job)
{
    int64_t deadline_ns = job->duration_ns ? monotonic_ns() + job->duration_ns : INT64_MAX;

    while (!job->leaving) {
        obey_signals(job);
        int result = job->terminal ? obey_keys(job) : 0;
        bool time_is_up = monotonic_ns() >= deadline_ns;
        if (result == 0)
            result = follow_recorder(job, time_is_up);
        if (result == 0 && job->terminal)
            result = terminal_draw(job->terminal, &job->top);
        bool bounded = job->plain || job->count || job->duration_ns;
        if (result < 0 || time_is_up || job->interrupted || (job->top.ended && bounded) ||
            (job->count && job->refreshes >= job->count))
            return result;
        if (!job->leaving)
            wait_for_news(job, deadline_ns - monotonic_ns());
    }
    return 0;
}

/* The screen that showed them is gone, and a snapshot's reader may not look. */
static void repeat_losses(const struct job *job)
{
    if (job->lost_samples)
        cli_warn("%" PRId64 " %s lost; lower -F, or raise --buffer-size", job->lost_samples,
                 job->lost_samples == 1 ? "sample was" : "samples were");
    array_each (loss, &job->top.tally.profile->quality.losses)
        if (loss->warning && strcmp(loss->name, LOSS_SAMPLES) != 0)
            cli_warn("%s", loss->warning);
}

static int end_command(struct job *job, int status)
{
    struct launch *launch = &job->targets.launch;

    launch_cancel(launch);
    if (!launch_has_ended(launch) && !job->interrupted) {
        if (job->leaving)
            kill(launch->pid, SIGTERM);
        else
            cli_note("waiting for %s to end", launch->program);
    }
    int own_status = signals_wait_for(job->signal_fd, launch);
    return status ? status : own_status;
}

static int run(struct job *job)
{
    struct launch *launch = &job->targets.launch;
    int status = prepare(job);

    if (status)
        return status;
    int result = start(job);
    bool never_ran = result < 0 && launch->ended;
    if (result == 0)
        result = watch(job);
    terminal_close(TAKE(job->terminal));
    recorder_free(TAKE(job->recorder));
    spool_free(&job->spool);
    if (job->top.tally.profile)
        repeat_losses(job);
    if (result < 0)
        status = cli_fail_with(&job->error, result);
    if (never_ran)
        return launch->status;
    return launch->pid ? end_command(job, status) : status;
}

int command_top(int argc, char **argv)
{
    struct job job = {
        .targets.command = "top", .spool.max_bytes = SPOOL_DEFAULT_SIZE, .signal_fd = -1};
    int status = parse_arguments(&job, argc, argv);

    if (job.help)
        print_help();
    else if (!status)
        status = run(&job);

    spool_free(&job.spool);
    top_free(&job.top);
    view_options_free(&job.view);
    targets_free(&job.targets);
    close_p(&job.signal_fd);
    return status;
}
