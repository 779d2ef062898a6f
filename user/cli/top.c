/* dwell top: what comes before and after its loop. */
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/top_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>

static void choose_view(struct top *top, const struct arguments *given)
{
    top->choices.since_start = given->since_start;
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

static int prepare(struct top_command *job)
{
    const char *kind = getenv("TERM");

    job->plain |= !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !kind || !*kind ||
                  strcmp(kind, "dumb") == 0;
    if (!job->plain && pthread_atfork(NULL, NULL, give_up_terminal) != 0)
        return cli_out_of_memory();
    /* All of dwell's text is UTF-8, and sudo or ssh may have dropped the user's locale. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        (void)setlocale(LC_CTYPE, "");
    choose_view(&job->top, job->given);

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

static int start(struct top_command *job)
{
    int result = top_follow_newer_half(job);

    if (result == 0 && !job->plain)
        result = terminal_open(cli_wants_colour(STDOUT_FILENO), &job->terminal);
    if (result == -ENOTTY)
        return error_set(&job->error, result,
                         "can't draw on the terminal '%s'; set TERM to another, or use --plain",
                         getenv("TERM"));
    if (result == 0)
        result = recorder_start(job->recorder, destination_store(job->spool.newer),
                                job->given->duration.value, false, &job->error);
    if (result == 0 && job->targets.launch.pid)
        result = launch_release(&job->targets.launch, &job->error);
    return result < 0 ? result : top_update(&job->top);
}

/* The screen that showed them is gone, and a snapshot's reader may not look. */
static void repeat_losses(const struct top_command *job)
{
    if (job->lost_samples)
        cli_warn("%" PRId64 " %s lost; lower -F, or raise --buffer-size", job->lost_samples,
                 job->lost_samples == 1 ? "sample was" : "samples were");
    array_each (loss, &job->top.tally.profile->quality.losses)
        if (loss->warning && strcmp(loss->name, LOSS_SAMPLES) != 0)
            cli_warn("%s", loss->warning);
}

static int end_command(struct top_command *job, int status)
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

static int run(struct top_command *job)
{
    struct launch *launch = &job->targets.launch;
    int status = prepare(job);

    if (status)
        return status;
    int result = start(job);
    bool never_ran = result < 0 && launch->ended;
    if (result == 0)
        result = top_watch(job);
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

int command_top(const struct arguments *arguments)
{
    struct top_command job = {
        .given = arguments,
        .targets = {.given = arguments, .capture.live = true},
        .plain = arguments->plain,
        .spool.max_bytes = arguments->max_size.value,
        .signal_fd = -1,
    };
    int status = run(&job);

    spool_free(&job.spool);
    top_free(&job.top);
    targets_free(&job.targets);
    close_p(&job.signal_fd);
    return status;
}
