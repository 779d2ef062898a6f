/* dwell monitor */
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/command_line.h"
#include "cli/signals.h"
#include "cli/targets.h"
#include "monitor/endpoints.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define DEFAULT_ROTATE_NS (60 * NS_PER_S)

struct monitor_command {
    const struct arguments *given;
    struct targets targets;
    struct monitor_options monitoring;
    struct counters_options counting;
    char host[256];
    const char *port;

    struct token token;
    struct endpoints served;
    int signal_fd;
};

static int take_address(struct monitor_command *job, const char *text)
{
    const char *colon = strrchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    int64_t port;

    if (!length || length >= sizeof(job->host) || !parse_number(colon + 1, 0, 65535, &port) ||
        (!bracketed && strcspn(text, ":[]") < length))
        return cli_usage("monitor",
                         "--listen takes an address and a port, such as 127.0.0.1:9935, "
                         "[::1]:9935 or, for all networks, 0.0.0.0:9935, not '%s'",
                         text);
    (void)snprintf(job->host, sizeof(job->host), "%.*s", (int)length - 2 * bracketed,
                   text + bracketed);
    job->port = colon + 1;
    return EXIT_SUCCESS;
}

static int check_options(struct monitor_command *job)
{
    const struct arguments *given = job->given;

    /* Or a folder given without --dir would be run. */
    if (given->word_count && !given->after_dashes)
        return cli_usage("monitor", "unexpected '%s'; a folder follows --dir, and a command --",
                         given->words[0]);
    if (!given->dir || !*given->dir)
        return cli_usage("monitor", "--dir must name a folder for the recordings");
    /* Only whole files are deleted, so one must be short beside --keep. */
    if (given->rotate.value > given->keep.value)
        return cli_usage("monitor",
                         "--keep %s is shorter than --rotate, and only whole recordings are "
                         "deleted; raise --keep, or lower --rotate",
                         given->keep.text);
    if (!given->listen)
        return given->last_given[GROUP_HTTP]
                   ? cli_usage("monitor", "--%s needs --listen", given->last_given[GROUP_HTTP])
                   : EXIT_SUCCESS;
    if (given->token_file && given->no_auth)
        return cli_usage("monitor", "choose one of --token-file and --no-auth");
    if (!given->token_file && !given->no_auth)
        return cli_usage("monitor", "--listen needs --token-file, since stacks reveal what other "
                                    "users run; or say --no-auth");
    return take_address(job, given->listen);
}

static int open_server(struct monitor_command *job, struct error *error)
{
    struct http_options serving = {job->host, job->port, job->given->no_auth ? NULL : &job->token,
                                   endpoints_handle, &job->served};
    int result = job->given->no_auth ? 0 : token_load(job->given->token_file, &job->token, error);

    if (result < 0)
        return result;
    if (job->token.exposed)
        cli_warn("every user can read %s; run 'chmod o-r' on it", job->given->token_file);
    job->served.with_view = command_line_with_view;
    job->served.counters = counters_new(&job->counting);
    return job->served.counters ? http_new(&serving, &job->served.http, error) : -ENOMEM;
}

static void say_what_is_deleted(const struct monitor_command *job,
                                const struct folder_deletions *deleted)
{
    cli_note("recordings are deleted once older than %s (--keep), or to stay under %s (--max-size)",
             job->given->keep.text, job->given->max_size.text);
    if (deleted->too_old)
        cli_note("deleted %zu recording%s older than %s", deleted->too_old,
                 deleted->too_old == 1 ? "" : "s", job->given->keep.text);
    if (deleted->for_room)
        cli_note("deleted %zu recording%s, oldest first, to stay under %s", deleted->for_room,
                 deleted->for_room == 1 ? "" : "s", job->given->max_size.text);
}

static int start(struct monitor_command *job, struct error *error)
{
    struct launch *launch = &job->targets.launch;
    struct folder_deletions deleted = {0};
    int result = job->port ? open_server(job, error) : 0;

    if (result < 0)
        return result;
    job->signal_fd = signals_open();
    if (job->signal_fd < 0)
        return error_system(error, job->signal_fd, "can't wait for signals");
    job->targets.capture.thrifty = true;
    job->monitoring.recorder = (struct recorder_options){job->targets.capture, cli_warner};
    job->monitoring.counters = job->served.counters;
    job->targets.outputs_found = job->targets.attaches_later = true;
    result = monitor_new(&job->monitoring, &job->served.monitor, error);
    if (result == 0)
        result = targets_drop_privileges(&job->targets, error);
    if (result == 0)
        result = monitor_start(job->served.monitor, &deleted, error);
    if (result < 0)
        return result;
    say_what_is_deleted(job, &deleted);
    cli_note("recording %s into %s", target_description(job->targets.capture.target),
             job->monitoring.dir);
    if (job->served.http)
        cli_note("listening on http://%s", http_address(job->served.http));
    return launch->pid ? launch_release(launch, error) : 0;
}

static bool should_stop(struct monitor_command *job)
{
    struct launch *launch = &job->targets.launch;
    struct monitor_status status;
    enum signal_meaning meaning;

    while ((meaning = signals_take(job->signal_fd, launch)) != SIGNAL_NONE) {
        if (meaning == SIGNAL_STOP)
            return true;
        if (meaning == SIGNAL_PAUSE)
            cli_warn("SIGUSR1 is ignored: a monitor can't be paused");
    }
    monitor_status(job->served.monitor, &status);
    if (status.target_gone && !launch->pid)
        cli_note("the target has ended");
    return status.target_gone || launch_has_ended(launch);
}

static int serve(struct monitor_command *job, struct error *error)
{
    struct monitor *monitor = job->served.monitor;
    struct http *http = job->served.http;

    for (int64_t tend_at_ns = 0;;) {
        struct pollfd fds[] = {{job->signal_fd, POLLIN, 0},
                               {monitor_fd(monitor), POLLIN, 0},
                               {http ? http_fd(http) : -1, POLLIN, 0}};
        int64_t ms = MAX(tend_at_ns - monotonic_ns(), 0) / NS_PER_MS + 1;

        poll(fds, COUNT_OF(fds), (int)(http ? MIN(ms, http_timeout_ms(http)) : ms));
        if (fds[0].revents || fds[1].revents || monotonic_ns() >= tend_at_ns) {
            int result = monitor_tend(monitor, error);
            if (result < 0 || should_stop(job))
                return result;
            endpoints_tend(&job->served);
            tend_at_ns = monotonic_ns() + NS_PER_S;
        }
        if (http)
            http_run(http);
    }
}

static int run(struct monitor_command *job)
{
    struct launch *launch = &job->targets.launch;
    struct error error = {0};
    int status = targets_open(&job->targets);

    if (status)
        return status;
    int result = start(job, &error);
    bool started = result == 0;
    if (started)
        result = serve(job, &error);
    if (result == 0)
        result = monitor_stop(job->served.monitor, &error);
    endpoints_dismiss(&job->served);
    http_free(job->served.http);
    monitor_free(job->served.monitor);
    if (result < 0)
        status = cli_fail_with(&error, result);
    if (!started)
        return launch->ended ? launch->status : status;

    int own_status = launch->pid ? signals_wait_for(job->signal_fd, launch) : EXIT_SUCCESS;
    return status ? status : own_status;
}

int command_monitor(const struct arguments *arguments)
{
    int64_t keep_ns = arguments->keep.value;
    struct monitor_command job = {
        .given = arguments,
        .targets.given = arguments,
        .monitoring = {.dir = arguments->dir,
                       .keep_ns = keep_ns,
                       .rotate_ns = arguments->rotate.value ?: MIN(DEFAULT_ROTATE_NS, keep_ns / 4),
                       .max_bytes = arguments->max_size.value},
        .counting = {.per_cgroup = arguments->per_cgroup,
                     .max_series = (size_t)arguments->max_series.value,
                     .per_thread = arguments->per_thread,
                     .activities = arguments->view.activities,
                     .activity_count = arguments->view.activity_count},
        .signal_fd = -1,
    };
    int status = check_options(&job) ?: run(&job);

    counters_free(job.served.counters);
    targets_free(&job.targets);
    close_p(&job.signal_fd);
    return status;
}
