#include "cli/targets.h"

#include "base/place.h"
#include "capture/broker.h"
#include "capture/privileges.h"
#include "cli/cli.h"
#include "symbols/symbols.h"

#include <errno.h>

#define DEFAULT_FREQUENCY_HZ 99

const char targets_help[] =
    "Target (the whole system, without one):\n"
    "  -p, --pid PID,...      these processes, and the threads and children that they start\n"
    "  -t, --tid TID,...      just these threads\n"
    "      --cgroup PATH      a cgroup v2 subtree\n"
    "  -- COMMAND [ARG]...    a command and its descendants; under sudo it runs as you\n"
    "      --as-root          run the command as root all the same\n"
    "\n"
    "Capture:\n"
    "  -F, --frequency HZ     samples a second (default 99)\n"
    "      --wakers           also record who ended each sampled wait\n"
    "      --buffer-size SIZE the kernel's buffer, such as 64M; raise it if samples are lost\n";

bool targets_has_option(int option)
{
    return option == 'p' || option == 't' || option == 'F' ||
           (option >= OPTION_CGROUP && option < TARGETS_NEXT_OPTION);
}

int targets_option(struct targets *targets, int option, const char *argument)
{
    int64_t number;

    switch (option) {
    case 'p':
    case 't':
        if (!parse_ids(argument, option == 'p' ? &targets->pids : &targets->tids))
            return cli_usage(targets->command, "-%c takes ids such as 1234 or 12,34, not '%s'",
                             option, argument);
        break;
    case 'F':
        if (!parse_number(argument, 1, CAPTURE_MAX_FREQUENCY, &number))
            return cli_usage(targets->command, "-F takes a whole number from 1 to %d, not '%s'",
                             CAPTURE_MAX_FREQUENCY, argument);
        targets->capture.frequency_hz = (uint32_t)number;
        break;
    case OPTION_BUFFER_SIZE:
        if (!parse_size(argument, &number) || number < CAPTURE_MIN_BUFFER ||
            number > CAPTURE_MAX_BUFFER)
            return cli_usage(targets->command, "--buffer-size takes a size from 1M to 1G, not '%s'",
                             argument);
        targets->capture.buffer_size = (uint32_t)number;
        break;
    case OPTION_CGROUP:
        if (targets->cgroup)
            return cli_usage(targets->command, "--cgroup can be given only once");
        targets->cgroup = argument;
        break;
    case OPTION_AS_ROOT:
        targets->as_root = true;
        break;
    default:
        targets->capture.wakers = true;
    }
    return EXIT_SUCCESS;
}

int targets_duration(const struct targets *targets, const char *argument, int64_t *duration_ns)
{
    if (parse_time(argument, duration_ns) && *duration_ns > 0)
        return EXIT_SUCCESS;
    return cli_usage(targets->command, "-d takes a time such as 10, 500ms or 2m, not '%s'",
                     argument);
}

int targets_finish(struct targets *targets, char **words)
{
    targets->argv = *words ? words : NULL;
    if (!!targets->pids.ids.len + !!targets->tids.ids.len + !!targets->cgroup + !!targets->argv > 1)
        return cli_usage(targets->command, "choose one target: -p, -t, --cgroup or a command");
    if (targets->as_root && !targets->argv)
        return cli_usage(targets->command, "--as-root needs a command to run");
    if (!targets->capture.frequency_hz)
        targets->capture.frequency_hz = DEFAULT_FREQUENCY_HZ;
    return EXIT_SUCCESS;
}

static int prepare_command(struct targets *targets, struct error *error)
{
    int result = launch_prepare(&targets->launch, targets->argv, targets->as_root, error);

    if (result < 0)
        return result;
    targets->launched_pid = (uint32_t)targets->launch.pid;
    targets->command_line = launch_command_line(targets->argv);
    targets->spec =
        (struct target_spec){TARGET_COMMAND, &targets->launched_pid, 1, targets->command_line};
    return targets->command_line ? 0 : -ENOMEM;
}

int targets_open(struct targets *targets)
{
    const struct id_list *list = targets->pids.ids.len ? &targets->pids : &targets->tids;
    struct error error = {0};
    int result = 0;

    if (targets->argv)
        result = prepare_command(targets, &error);
    else if (list->ids.len)
        targets->spec =
            (struct target_spec){list == &targets->pids ? TARGET_PROCESSES : TARGET_THREADS,
                                 list->ids.items, list->ids.len, NULL};
    else
        targets->spec = (struct target_spec){targets->cgroup ? TARGET_CGROUP : TARGET_SYSTEM, NULL,
                                             0, targets->cgroup};
    if (result == 0)
        result = target_open(&targets->spec, &targets->capture.target, &error);
    if (result == 0)
        result = kernel_check_privileges(&error);
    if (result == 0)
        result = broker_start(&error);
    if (result == 0)
        result = symbols_start(&error);
    return result < 0 ? cli_fail_with(&error, result) : EXIT_SUCCESS;
}

int targets_drop_privileges(const struct targets *targets, struct error *error)
{
    unsigned needs = NEED_RECORDING;

    if (targets->launch.pid)
        needs |= NEED_SIGNALS;
    if (!targets->outputs_found || place_any_is_foreign())
        needs |= NEED_OTHERS_FILES;
    if (targets->attaches_later)
        needs |= NEED_BPF;
    return privileges_keep_only(needs, error);
}

int targets_attach(struct targets *targets, const struct warner *warner, struct recorder **out)
{
    struct recorder_options options = {targets->capture, *warner};
    struct error error = {0};
    int result = recorder_new(&options, out, &error);

    if (result == 0)
        result = targets_drop_privileges(targets, &error);
    return result < 0 ? cli_fail_with(&error, result) : EXIT_SUCCESS;
}

void targets_free(struct targets *targets)
{
    launch_cancel(&targets->launch);
    broker_stop();
    symbols_stop();
    target_free(targets->capture.target);
    array_free(&targets->pids.ids);
    array_free(&targets->tids.ids);
    free(targets->command_line);
}
