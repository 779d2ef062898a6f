#include "cli/top_watch.h"

#include "base/clock.h"
#include "cli/signals.h"

#include <errno.h>
#include <poll.h>

#define SNAPSHOT_ROWS 15
#define SNAPSHOT_COLUMNS 160
/* A resize or a Ctrl-Z just before a poll is noticed this much later. */
#define LONGEST_POLL_MS 500

int top_follow_newer_half(struct top_command *job)
{
    job->turns_followed = job->spool.turns;
    return top_restart(&job->top, destination_path(job->spool.newer), &job->given->view,
                       &job->error);
}

static void obey_signals(struct top_command *job)
{
    job->interrupted |=
        signals_obey(job->signal_fd, &job->targets.launch, job->stopped ? NULL : job->recorder);
}

static int turn_spool(struct top_command *job)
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
static int write_out(struct top_command *job, const char *text, size_t size)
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

static int print_snapshot(struct top_command *job)
{
    CLEANUP(sheet_free) struct sheet sheet = {.width = SNAPSHOT_COLUMNS, .uncut = true};
    CLEANUP(free_p) char *text = NULL;
    size_t size = 0, limit = job->given->export.limit;
    FILE *stream = open_memstream(&text, &size);

    if (!stream)
        return -ENOMEM;
    top_snapshot(&job->top, &sheet, limit ? limit : SNAPSHOT_ROWS);
    sheet_write(&sheet, stream);
    return fclose(stream) != 0 || sheet.out_of_memory ? -ENOMEM : write_out(job, text, size);
}

static int refresh_view(struct top_command *job, const struct recorder_status *status)
{
    int moved = job->turns_followed == job->spool.turns ? 0 : top_follow_newer_half(job);

    if (moved == 0)
        moved = tally_advance(&job->top.tally, &job->error);
    if (moved < 0)
        return moved;
    job->top.elapsed_ns = status->recorded_ns;
    job->refreshes += moved;
    int result = top_update(&job->top);
    return result == 0 && moved && job->plain ? print_snapshot(job) : result;
}

static void save(struct top_command *job, bool replace)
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

static int obey_keys(struct top_command *job)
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

static int stop_recording(struct top_command *job)
{
    if (job->stopped)
        return 0;
    job->stopped = true;
    return recorder_stop(job->recorder, &job->error);
}

/* Takes in what the recorder has to show. Once the target has gone, that is all of its time. */
static int follow_recorder(struct top_command *job, bool time_is_up)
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

static void wait_for_news(struct top_command *job, int64_t left_ns)
{
    struct pollfd fds[] = {
        {job->terminal ? STDIN_FILENO : STDOUT_FILENO, job->terminal ? POLLIN : 0, 0},
        {job->signal_fd, POLLIN, 0},
        {recorder_fd(job->recorder), POLLIN, 0},
    };

    poll(fds, COUNT_OF(fds), (int)MIN(MAX(0, left_ns) / NS_PER_MS + 1, LONGEST_POLL_MS));
    job->leaving |= (fds[0].revents & (POLLHUP | POLLERR)) != 0;
}

int top_watch(struct top_command *job)
{
    int64_t deadline_ns =
        job->given->duration.value ? monotonic_ns() + job->given->duration.value : INT64_MAX;

    while (!job->leaving) {
        obey_signals(job);
        int result = job->terminal ? obey_keys(job) : 0;
        bool time_is_up = monotonic_ns() >= deadline_ns;
        if (result == 0)
            result = follow_recorder(job, time_is_up);
        if (result == 0 && job->terminal)
            result = terminal_draw(job->terminal, &job->top);
        bool bounded = job->plain || job->given->refreshes.value || job->given->duration.value;
        if (result < 0 || time_is_up || job->interrupted || (job->top.ended && bounded) ||
            (job->given->refreshes.value && job->refreshes >= job->given->refreshes.value))
            return result;
        if (!job->leaving)
            wait_for_news(job, deadline_ns - monotonic_ns());
    }
    return 0;
}
