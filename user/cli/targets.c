#include "cli/targets.h"

#include "base/place.h"
#include "capture/broker.h"
#include "capture/privileges.h"
#include "cli/cli.h"
#include "symbols/symbols.h"

#include <errno.h>

static int check_choice(const struct arguments *given)
{
    if (!!given->pids.ids.len + !!given->tids.ids.len + given->cgroups.texts.len +
            !!given->word_count >
        1)
        return cli_usage(given->command, "choose one target: -p, -t, one --cgroup or a command");
    if (given->no_children && !given->pids.ids.len && !given->word_count)
        return cli_usage(given->command, "--no-children needs -p or a command");
    if (given->as_root && !given->word_count)
        return cli_usage(given->command, "--as-root needs a command to run");
    return EXIT_SUCCESS;
}

static int prepare_command(struct targets *targets, struct error *error)
{
    int result =
        launch_prepare(&targets->launch, targets->given->words, targets->given->as_root, error);

    if (result < 0)
        return result;
    targets->launched_pid = (uint32_t)targets->launch.pid;
    targets->command_line = launch_command_line(targets->given->words);
    targets->spec =
        (struct target_spec){TARGET_COMMAND, &targets->launched_pid, 1, targets->command_line};
    return targets->command_line ? 0 : -ENOMEM;
}

int targets_open(struct targets *targets)
{
    const struct arguments *given = targets->given;
    const struct id_list *list = given->pids.ids.len ? &given->pids : &given->tids;
    struct error error = {0};
    int result = check_choice(given);

    if (result)
        return result;
    targets->capture.frequency_hz = (uint32_t)given->frequency.value;
    targets->capture.buffer_size = (uint32_t)given->buffer_size.value;
    targets->capture.no_children = given->no_children;
    targets->capture.wakers = given->view.wakers;
    if (given->word_count)
        result = prepare_command(targets, &error);
    else if (list->ids.len)
        targets->spec =
            (struct target_spec){list == &given->pids ? TARGET_PROCESSES : TARGET_THREADS,
                                 list->ids.items, list->ids.len, NULL};
    else if (given->cgroups.texts.len)
        targets->spec = (struct target_spec){TARGET_CGROUP, NULL, 0, given->cgroups.texts.items[0]};
    else
        targets->spec = (struct target_spec){TARGET_SYSTEM, NULL, 0, NULL};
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
    free(targets->command_line);
}
