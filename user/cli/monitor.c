/* dwell monitor */
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/targets.h"
#include "monitor/endpoints.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define DEFAULT_KEEP "24h"
#define DEFAULT_MAX_SIZE "1G"
#define DEFAULT_ROTATE_NS (60 * NS_PER_S)
#define DEFAULT_MAX_SERIES 5000
#define MOST_SERIES 1000000

enum {
    OPTION_DIR = TARGETS_NEXT_OPTION,
    OPTION_KEEP,
    OPTION_MAX_SIZE,
    OPTION_ROTATE,
    OPTION_LISTEN,
    /* From here on they need --listen. */
    OPTION_TOKEN_FILE,
    OPTION_NO_AUTH,
    OPTION_PER_THREAD,
    OPTION_MAX_SERIES,
    OPTION_ACTIVITY,
};

static const struct option options[] = {
    TARGETS_LONG_OPTIONS,
    {"dir", required_argument, NULL, OPTION_DIR},
    {"keep", required_argument, NULL, OPTION_KEEP},
    {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
    {"rotate", required_argument, NULL, OPTION_ROTATE},
    {"listen", required_argument, NULL, OPTION_LISTEN},
    {"token-file", required_argument, NULL, OPTION_TOKEN_FILE},
    {"no-auth", no_argument, NULL, OPTION_NO_AUTH},
    {"per-thread", no_argument, NULL, OPTION_PER_THREAD},
    {"max-series", required_argument, NULL, OPTION_MAX_SERIES},
    {"activity", required_argument, NULL, OPTION_ACTIVITY},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct job {
    struct targets targets;
    struct monitor_options monitoring;
    struct counters_options counting;
    const char *keep, *max_size; /* as they were typed */
    ARRAY(const char *) activities;
    char host[256];
    const char *port, *token_file;
    const char *needs_listen; /* the name of such an option */
    bool no_auth, help;

    struct token token;
    struct endpoints served;
    int signal_fd;
};

static void print_help(void)
{
    printf(
        "Usage: dwell monitor [TARGET] --dir DIR [--listen ADDR:PORT (--token-file FILE | "
        "--no-auth)]\n"
        "\nRecords until stopped into a folder of rotating recordings, which 'dwell report DIR' "
        "reads.\n\n%s"
        "\nFolder:\n"
        "      --dir DIR          made if need be; only a monitor's own files are ever deleted\n"
        "      --keep TIME        delete recordings older than this, such as 90m or 7d (default "
        "24h)\n"
        "      --max-size SIZE    delete the oldest to stay under this, such as 500M (default 1G)\n"
        "      --rotate TIME      start a new recording this often (default 1m)\n"
        "  -q, --quiet            only warnings and errors\n"
        "\nHTTP (/metrics and /debug/pprof/profile?seconds=N):\n"
        "      --listen ADDR:PORT such as 127.0.0.1:9935 or [::1]:9935; port 0 picks a free one\n"
        "      --token-file FILE  requests need this token, as a bearer token or a password\n"
        "      --no-auth          let anyone who can connect see what every user runs\n"
        "      --per-thread       add a thread label to the counters\n"
        "      --max-series N     count the rest under \"other\" (default 5000)\n"
        "      --activity NAME=REGEX  also count time under matching frames; may be repeated\n"
        "\nExamples:\n"
        "  sudo dwell monitor --dir history --keep 6h\n"
        "  dwell report history --from -5m\n",
        targets_help);
}

static int take_address(struct job *job, const char *text)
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

static int take_time(const char *name, const char *text, int64_t *out)
{
    if (parse_time(text, out) && *out >= NS_PER_S)
        return EXIT_SUCCESS;
    return cli_usage("monitor", "--%s takes a time of 1s or more, such as 10m or 7d, not '%s'",
                     name, text);
}

static int take_option(struct job *job, int option, const char *argument)
{
    struct monitor_options *monitoring = &job->monitoring;
    int64_t number;

    switch (option) {
    case OPTION_DIR:
        monitoring->dir = argument;
        break;
    case OPTION_KEEP:
        job->keep = argument;
        break;
    case OPTION_ROTATE:
        return take_time("rotate", argument, &monitoring->rotate_ns);
    case OPTION_MAX_SIZE:
        job->max_size = argument;
        break;
    case OPTION_LISTEN:
        return take_address(job, argument);
    case OPTION_TOKEN_FILE:
        job->token_file = argument;
        break;
    case OPTION_NO_AUTH:
        job->no_auth = true;
        break;
    case OPTION_PER_THREAD:
        job->counting.per_thread = true;
        break;
    case OPTION_MAX_SERIES:
        if (!parse_number(argument, COUNTERS_FEWEST_SERIES, MOST_SERIES, &number))
            return cli_usage("monitor", "--max-series takes a number from %d to %d, not '%s'",
                             COUNTERS_FEWEST_SERIES, MOST_SERIES, argument);
        job->counting.max_series = (size_t)number;
        break;
    case OPTION_ACTIVITY:
        return array_add(&job->activities, argument) < 0 ? cli_out_of_memory() : EXIT_SUCCESS;
    case 'q':
        cli_set_quiet(true);
        break;
    case 'h':
        job->help = true;
        break;
    default:
        return targets_option(&job->targets, option, argument);
    }
    return EXIT_SUCCESS;
}

/* These decide what is deleted, so no unit is guessed. */
static int take_bounds(struct job *job)
{
    struct monitor_options *monitoring = &job->monitoring;

    if (parse_is_bare(job->keep))
        return cli_usage("monitor", "--keep needs a unit, as in %1$sd, %1$sh, %1$sm or %1$ss",
                         job->keep);
    if (parse_is_bare(job->max_size))
        return cli_usage("monitor", "--max-size needs a unit, as in %1$sG, %1$sM or %1$sB",
                         job->max_size);
    if (!parse_size(job->max_size, &monitoring->max_bytes) ||
        monitoring->max_bytes < MONITOR_SMALLEST_SIZE)
        return cli_usage("monitor", "--max-size takes a size of 1M or more, not '%s'",
                         job->max_size);
    int status = take_time("keep", job->keep, &monitoring->keep_ns);
    if (status)
        return status;
    /* Only whole files are deleted, so one must be short beside --keep. */
    if (monitoring->rotate_ns > monitoring->keep_ns)
        return cli_usage("monitor",
                         "--keep %s is shorter than --rotate, and only whole recordings are "
                         "deleted; raise --keep, or lower --rotate",
                         job->keep);
    if (!monitoring->rotate_ns)
        monitoring->rotate_ns = MIN(DEFAULT_ROTATE_NS, monitoring->keep_ns / 4);
    return EXIT_SUCCESS;
}

static int check_options(struct job *job)
{
    struct monitor_options *monitoring = &job->monitoring;
    struct view view = {.activities = job->activities.items, .activity_count = job->activities.len};
    struct error error = {0};

    if (!monitoring->dir || !*monitoring->dir)
        return cli_usage("monitor", "--dir must name a folder for the recordings");
    if (job->needs_listen && !job->port)
        return cli_usage("monitor", "--%s needs --listen", job->needs_listen);
    if (job->token_file && job->no_auth)
        return cli_usage("monitor", "choose one of --token-file and --no-auth");
    if (job->port && !job->token_file && !job->no_auth)
        return cli_usage("monitor", "--listen needs --token-file, since stacks reveal what other "
                                    "users run; or say --no-auth");
    int result = view_check(&view, &error);
    if (result < 0)
        return cli_usage("monitor", "%s", error_text(&error, result));
    job->counting.activities = view.activities;
    job->counting.activity_count = view.activity_count;
    return take_bounds(job);
}

static int parse_arguments(struct job *job, int argc, char **argv)
{
    int option, index = 0, status = EXIT_SUCCESS;

    while (!status && !job->help &&
           (option = getopt_long(argc, argv, "+:" TARGETS_SHORT_OPTIONS "qh", options, &index)) !=
               -1) {
        if (option >= OPTION_TOKEN_FILE)
            job->needs_listen = options[index].name;
        status = option == '?' || option == ':' ? cli_bad_option("monitor", option, argv)
                                                : take_option(job, option, optarg);
    }
    if (status || job->help)
        return status;
    /* Or a folder given without --dir would be run. */
    if (argv[optind] && strcmp(argv[optind - 1], "--") != 0)
        return cli_usage("monitor", "unexpected '%s'; a folder follows --dir, and a command --",
                         argv[optind]);
    status = check_options(job);
    return status ? status : targets_finish(&job->targets, argv + optind);
}

static int open_server(struct job *job, struct error *error)
{
    struct http_options serving = {job->host, job->port, job->no_auth ? NULL : &job->token,
                                   endpoints_handle, &job->served};
    int result = job->no_auth ? 0 : token_load(job->token_file, &job->token, error);

    if (result < 0)
        return result;
    if (job->token.exposed)
        cli_warn("every user can read %s; run 'chmod o-r' on it", job->token_file);
    job->served.counters = counters_new(&job->counting);
    return job->served.counters ? http_new(&serving, &job->served.http, error) : -ENOMEM;
}

static void say_what_is_deleted(const struct job *job, const struct folder_deletions *deleted)
{
    cli_note("recordings are deleted once older than %s (--keep), or to stay under %s (--max-size)",
             job->keep, job->max_size);
    if (deleted->too_old)
        cli_note("deleted %zu recording%s older than %s", deleted->too_old,
                 deleted->too_old == 1 ? "" : "s", job->keep);
    if (deleted->for_room)
        cli_note("deleted %zu recording%s, oldest first, to stay under %s", deleted->for_room,
                 deleted->for_room == 1 ? "" : "s", job->max_size);
}

static int start(struct job *job, struct error *error)
{
    struct launch *launch = &job->targets.launch;
    struct folder_deletions deleted;
    int result = job->port ? open_server(job, error) : 0;

    if (result < 0)
        return result;
    job->signal_fd = signals_open();
    if (job->signal_fd < 0)
        return error_system(error, job->signal_fd, "can't wait for signals");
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

static bool should_stop(struct job *job)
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

static int serve(struct job *job, struct error *error)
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

static int run(struct job *job)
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

int command_monitor(int argc, char **argv)
{
    struct job job = {
        .targets.command = "monitor",
        .keep = DEFAULT_KEEP,
        .max_size = DEFAULT_MAX_SIZE,
        .counting.max_series = DEFAULT_MAX_SERIES,
        .signal_fd = -1,
    };
    int status = parse_arguments(&job, argc, argv);

    if (job.help)
        print_help();
    else if (!status)
        status = run(&job);

    counters_free(job.served.counters);
    array_free(&job.activities);
    targets_free(&job.targets);
    close_p(&job.signal_fd);
    return status;
}
