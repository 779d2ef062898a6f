#include "cli/view_options.h"

#include "cli/cli.h"

#include <errno.h>
#include <string.h>

enum {
    OPTION_MODE = EXPORTS_FIRST_OPTION,
    OPTION_COMM,
    OPTION_FROM,
    OPTION_TO,
    OPTION_BY,
    OPTION_HIDE_IDLE,
    OPTION_NO_KERNEL,
    OPTION_SCRIPT,
    OPTION_PYTHON,
    OPTION_NATIVE,
    OPTION_NO_GC,
    OPTION_LINES,
    OPTION_WAKERS,
    OPTION_ACTIVITY,
    OPTION_SORT,
    OPTION_LIMIT,
    OPTION_SPLIT_PATHS,
    OPTION_MERGE_PATHS,
};

static const struct option long_options[] = {
    {"mode", required_argument, NULL, OPTION_MODE},
    {"pid", required_argument, NULL, 'p'},
    {"tid", required_argument, NULL, 't'},
    {"comm", required_argument, NULL, OPTION_COMM},
    {"from", required_argument, NULL, OPTION_FROM},
    {"to", required_argument, NULL, OPTION_TO},
    {"by", required_argument, NULL, OPTION_BY},
    {"hide-idle", no_argument, NULL, OPTION_HIDE_IDLE},
    {"no-kernel", no_argument, NULL, OPTION_NO_KERNEL},
    {"script", no_argument, NULL, OPTION_SCRIPT},
    {"python", no_argument, NULL, OPTION_PYTHON},
    {"native", no_argument, NULL, OPTION_NATIVE},
    {"no-gc", no_argument, NULL, OPTION_NO_GC},
    {"lines", no_argument, NULL, OPTION_LINES},
    {"wakers", no_argument, NULL, OPTION_WAKERS},
    {"activity", required_argument, NULL, OPTION_ACTIVITY},
    {"sort", required_argument, NULL, OPTION_SORT},
    {"limit", required_argument, NULL, OPTION_LIMIT},
    {"split-paths", no_argument, NULL, OPTION_SPLIT_PATHS},
    {"merge-paths", no_argument, NULL, OPTION_MERGE_PATHS},
    {"format", required_argument, NULL, 'f'},
    {"output", required_argument, NULL, 'o'},
};

const char exports_view_help[] =
    "  --mode wall|cpu|off-cpu|gil  which time to show (default wall)\n"
    "  --comm REGEX                 only processes or threads with a matching name\n"
    "  --from TIME, --to TIME       a window from the start; negative counts from the end\n"
    "  --by host|process|thread|none\n"
    "                               the frames that stacks start with (default process)\n"
    "  --hide-idle                  leave out threads that never ran\n"
    "  --no-kernel                  leave out kernel frames\n"
    "  --script                     frames of interpreted and JIT-compiled languages only\n"
    "  --python                     Python frames only\n"
    "  --native                     as --script, with <native> for each run of other code\n"
    "  --no-gc                      no <GC> frames\n"
    "  --lines                      split functions by source line\n"
    "  --wakers                     continue each wait with the stack that ended it\n"
    "  --activity NAME=REGEX        count time under matching frames as an activity\n"
    "  --sort KEY                   order the functions by self, total, cpu, cpu-total,\n"
    "                               off-cpu, off-cpu-total or name\n"
    "  --limit N                    rows in each text table; 0 for all\n"
    "  --split-paths                pstats: one entry for each call path\n"
    "  --merge-paths                pstats: one entry for each function\n";

void view_options_free(struct view_options *options)
{
    array_free(&options->pids.ids);
    array_free(&options->tids.ids);
    array_free(&options->activities);
    array_free(&options->table);
}

const struct option *view_options_table(struct view_options *options, const struct option *own)
{
    options->table.len = 0;
    for (const struct option *option = own; option && option->name; option++)
        if (array_add(&options->table, *option) < 0)
            return NULL;
    for (size_t i = 0; i < COUNT_OF(long_options); i++) {
        bool taken = false;
        array_each (option, &options->table)
            taken |= strcmp(option->name, long_options[i].name) == 0;
        if (!taken && array_add(&options->table, long_options[i]) < 0)
            return NULL;
    }
    return array_push(&options->table) ? options->table.items : NULL;
}

/* The word's place in a list such as "a, b or c", or -1. */
static int find_choice(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, ", ");
        if (length == strlen(word) && strncmp(choices, word, length) == 0)
            return index;
        choices += length + strspn(choices + length, ", ");
        choices += strncmp(choices, "or ", 3) == 0 ? 3 : 0;
    }
    return -1;
}

/* Each list is in the order of its enum. */
static int take_choice(struct view_options *options, const char *command, int option,
                       const char *word)
{
    const char *name = option == OPTION_MODE ? "mode" : option == OPTION_BY ? "by" : "sort";
    const char *choices = option == OPTION_MODE ? "wall, cpu, off-cpu or gil"
                          : option == OPTION_BY
                              ? "host, process, thread or none"
                              : "self, total, cpu, cpu-total, off-cpu, off-cpu-total or name";
    int index = find_choice(choices, word);

    if (index < 0)
        return cli_usage(command, "--%s takes %s, not '%s'", name, choices, word);
    if (option == OPTION_MODE)
        options->view.mode = (enum view_mode)(MODE_WALL + index);
    else if (option == OPTION_BY)
        options->view.by = (enum view_roots)(BY_HOST + index);
    else
        options->export.sort = (enum export_sort)(SORT_SELF + index);
    return 0;
}

static int take_ids(struct view_options *options, const char *command, int option, const char *text)
{
    if (!parse_ids(text, option == 'p' ? &options->pids : &options->tids))
        return cli_usage(command, "-%c takes ids such as 12,34, not '%s'", option, text);
    options->view.pids = options->pids.ids.items;
    options->view.pid_count = options->pids.ids.len;
    options->view.tids = options->tids.ids.items;
    options->view.tid_count = options->tids.ids.len;
    return 0;
}

static int take_value(struct view_options *options, const char *command, int option,
                      const char *text)
{
    struct view *view = &options->view;
    int64_t limit;

    switch (option) {
    case 'p':
    case 't':
        return take_ids(options, command, option, text);
    case OPTION_COMM:
        view->comm = text;
        return 0;
    case OPTION_FROM:
    case OPTION_TO:
        view->has_to |= option == OPTION_TO;
        if (parse_time(text, option == OPTION_TO ? &view->to_ns : &view->from_ns))
            return 0;
        return cli_usage(command, "--%s takes a time such as 1.5, 500ms or -5m, not '%s'",
                         option == OPTION_TO ? "to" : "from", text);
    case OPTION_ACTIVITY:
        if (array_add(&options->activities, text) < 0)
            return cli_out_of_memory();
        view->activities = options->activities.items;
        view->activity_count = options->activities.len;
        return 0;
    case OPTION_LIMIT:
        if (!parse_number(text, 0, INT32_MAX, &limit))
            return cli_usage(command, "--limit takes a number of rows, not '%s'", text);
        options->export.limit = limit ? (size_t)limit : SIZE_MAX;
        return 0;
    default:
        return take_choice(options, command, option, text);
    }
}

int view_options_take(struct view_options *options, const char *command, int option,
                      const char *argument)
{
    struct view *view = &options->view;
    const struct {
        int option;
        bool *flag;
    } flags[] = {
        {OPTION_HIDE_IDLE, &view->hide_idle},
        {OPTION_NO_KERNEL, &view->no_kernel},
        {OPTION_NO_GC, &view->no_gc},
        {OPTION_LINES, &view->lines},
        {OPTION_WAKERS, &view->wakers},
        {OPTION_SPLIT_PATHS, &options->export.split_paths},
        {OPTION_MERGE_PATHS, &options->export.merge_paths},
    };

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].option == option) {
            *flags[i].flag = true;
            return 0;
        }
    }
    if (option == OPTION_PYTHON)
        view->language = "python";
    else if (option != OPTION_SCRIPT && option != OPTION_NATIVE)
        return take_value(options, command, option, argument);
    view->code = MAX(view->code, option == OPTION_NATIVE ? CODE_SCRIPT_AND_NATIVE : CODE_SCRIPT);
    return 0;
}

int view_options_check(const struct view_options *options, const char *command)
{
    struct error error = {""};
    int result = view_check(&options->view, &error);

    if (options->export.split_paths && options->export.merge_paths)
        return cli_usage(command, "give --split-paths or --merge-paths, not both");
    if (result == -EINVAL)
        return cli_usage(command, "%s", error.text);
    return result < 0 ? cli_fail_with(&error, result) : 0;
}
