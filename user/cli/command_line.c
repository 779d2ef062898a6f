#include "cli/command_line.h"

#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

/* getopt_long gives this plus the row's index for a long option. */
#define FIRST_ROW 0x100

static int find_choice(const struct option_row *row, const char *word)
{
    for (size_t i = 0; option_choice(row, i); i++)
        if (strcasecmp(option_choice(row, i), word) == 0)
            return (int)i;
    return -1;
}

static bool take_amount(const struct option_row *row, const char *text, struct typed_amount *out)
{
    bool parsed = row->kind == TAKES_NUMBER    ? parse_number(text, 0, INT32_MAX, &out->value)
                  : row->kind == TAKES_PERCENT ? parse_percent(text, &out->value)
                  : row->kind == TAKES_SIZE    ? parse_size(text, &out->value)
                                               : parse_time(text, &out->value);

    out->text = text;
    return parsed && out->value >= row->least && (!row->most || out->value <= row->most);
}

/* Returns 0, -EINVAL or -ENOMEM. */
static int take_value(const struct option_row *row, const char *text, struct arguments *arguments)
{
    void *field = (char *)arguments + row->field;
    int choice = option_choice(row, 0) ? find_choice(row, text) : 0;

    if (choice < 0)
        return -EINVAL;
    switch (row->kind) {
    case TAKES_NOTHING:
        *(bool *)field = true;
        return 0;
    case TAKES_LEVEL:
        *(unsigned *)field = MAX(*(unsigned *)field, (unsigned)row->least);
        return 0;
    case TAKES_OWN_NAME:
        *(const char **)field = row->name;
        return 0;
    case TAKES_CHOICE:
        *(unsigned *)field = (unsigned)(row->least + choice);
        return 0;
    case TAKES_TEXT:
    case TAKES_FORMAT:
        *(const char **)field = option_choice(row, (size_t)choice) ?: text;
        return 0;
    case TAKES_TEXTS:
        return array_add(&((struct text_list *)field)->texts, text);
    case TAKES_IDS:
        return parse_ids(text, field) ? 0 : -EINVAL;
    default:
        return take_amount(row, text, field) ? 0 : -EINVAL;
    }
}

static const char *describe_values(const struct option_row *row, char *text, size_t size)
{
    if (row->expects)
        return row->expects;
    if (row->kind == TAKES_IDS)
        return "ids such as 1234 or 12,34";
    if (option_choice(row, 0))
        return option_list_choices(row, text, size);
    (void)snprintf(text, size, "a whole number from %" PRId64 " to %" PRId64, row->least,
                   row->most);
    return text;
}

static int take_option(const struct option_row *row, const char *text, struct arguments *arguments)
{
    char letter[] = {row->letter, '\0'}, values[256];

    if (row->needs_unit && parse_is_bare(text))
        return cli_usage(arguments->command,
                         row->kind == TAKES_TIME
                             ? "--%1$s needs a unit, as in %2$sd, %2$sh, %2$sm or %2$ss"
                             : "--%1$s needs a unit, as in %2$sG, %2$sM or %2$sB",
                         row->name, text);
    int result = take_value(row, text, arguments);
    if (result == -EINVAL)
        return cli_usage(arguments->command, "%s%s takes %s, not '%s'", *letter ? "-" : "--",
                         *letter ? letter : row->name, describe_values(row, values, sizeof(values)),
                         text);
    return result < 0 ? cli_out_of_memory() : EXIT_SUCCESS;
}

/* The first command that has the option, written as "-x", "--name" or "--name=value". */
static const struct command *owner_of(const char *word)
{
    size_t length = strcspn(word, "=") - 2;

    for (const struct command *command = commands; command->name; command++)
        each_option_of (row, command)
            if (word[1] == '-' ? strncmp(row->name, word + 2, length) == 0 && !row->name[length]
                               : row->letter == word[1])
                return command;
    return NULL;
}

/* `result` is getopt_long's '?' or ':'. */
static int refuse(const struct command *command, int result, char **argv)
{
    char letter[] = {'-', (char)optopt, '\0'};
    const char *word = optopt && optopt < FIRST_ROW ? letter : argv[optind - 1];
    const struct command *owner = owner_of(word);

    if (result == ':')
        return cli_usage(command->name, "%s needs a value", word);
    if (optopt >= FIRST_ROW)
        return cli_usage(command->name, "--%s takes no value",
                         option_rows[optopt - FIRST_ROW].name);
    if (owner)
        return cli_usage(command->name, "unknown option %s; it is for 'dwell %s'", word,
                         owner->name);
    return cli_usage(command->name, "unknown option %s", word);
}

struct getopt_tables {
    ARRAY(struct option) names;
    char letters[2 * 128];
};

static void getopt_tables_free(struct getopt_tables *tables)
{
    array_free(&tables->names);
}

static int getopt_tables_fill(struct getopt_tables *tables, const struct command *command)
{
    char *letters = stpcpy(tables->letters, command->words == WORDS_COMMAND ? "+:" : ":");

    each_option_of (row, command) {
        struct option option = {row->name, row->value ? required_argument : no_argument, NULL,
                                FIRST_ROW + (int)(row - option_rows)};

        if (array_add(&tables->names, option) < 0)
            return -ENOMEM;
        if (row->letter)
            letters += snprintf(letters, 3, "%c%s", row->letter, row->value ? ":" : "");
    }
    return array_push(&tables->names) ? 0 : -ENOMEM;
}

static int take_moment(const char *option, const char *text, int64_t *ns, struct clock_time *clock,
                       struct error *error)
{
    *ns = 0;
    clock->text = NULL;
    if (!text || parse_time(text, ns) || clock_time_parse(text, clock))
        return 0;
    return error_set(error, EINVAL,
                     "%s takes a time such as 1.5, -5m, 10:42, '2026-03-01 10:42 UTC' or "
                     "@1772361720, not '%.60s'",
                     option, text);
}

int command_line_set_window(struct view *view, const char *const options[2], const char *from,
                            const char *to, struct error *error)
{
    int result = take_moment(options[0], from, &view->from_ns, &view->from_clock, error)
                     ?: take_moment(options[1], to, &view->to_ns, &view->to_clock, error);

    view->has_to = to && !view->to_clock.text;
    return result ?: view_check(view, error);
}

/* Fills in what follows from the options, and checks the view's patterns and window. */
static int finish_view(const struct command *command, struct arguments *arguments,
                       struct error *error)
{
    struct view *view = &arguments->view;

    if (command->words == WORDS_RECORDINGS) {
        view->pids = arguments->pids.ids.items;
        view->pid_count = arguments->pids.ids.len;
        view->tids = arguments->tids.ids.items;
        view->tid_count = arguments->tids.ids.len;
    }
    view->activities = arguments->activities.texts.items;
    view->activity_count = arguments->activities.texts.len;
    if (view->language)
        view->code = MAX(view->code, CODE_SCRIPT);
    if (arguments->limit.text)
        arguments->export.limit = (size_t)arguments->limit.value ?: SIZE_MAX;
    if (arguments->export.split_paths && arguments->export.merge_paths)
        return error_set(error, EINVAL, "give --split-paths or --merge-paths, not both");
    return command_line_set_window(view, (const char *[]){"--from", "--to"}, arguments->from,
                                   arguments->to, error);
}

/* The options that choose samples and frames, rather than how a format lays them out. */
static bool is_for_query(const struct option_row *row)
{
    size_t field = row->field - offsetof(struct arguments, view);

    return row->group == GROUP_VIEW &&
           (field < sizeof(struct view) || row->kind == TAKES_IDS || row->kind == TAKES_TEXT);
}

static int take_parameter(const struct command *report, const struct http_parameter *parameter,
                          struct arguments *out, struct error *error)
{
    char values[256];

    each_option_of (row, report) {
        if (!is_for_query(row) || strcmp(row->name, parameter->name) != 0)
            continue;
        int wanted = row->value ? true : http_parameter_is_on(parameter);
        int result = wanted > 0 ? take_value(row, parameter->value, out) : wanted;
        if (result != -EINVAL)
            return result;
        return error_set(error, EINVAL, "%s takes %s, not '%.60s'", row->name,
                         row->value ? describe_values(row, values, sizeof(values)) : "1 or 0",
                         parameter->value);
    }
    return error_set(error, EINVAL, "unknown parameter '%.60s'", parameter->name);
}

int command_line_with_view(const struct http_parameter *parameters, size_t count,
                           int (*use)(struct view *view, void *context, struct error *error),
                           void *context, struct error *error)
{
    CLEANUP(arguments_free) struct arguments arguments = {0};
    const struct command *report = command_named("report");
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result = take_parameter(report, &parameters[i], &arguments, error);
    return result ?: finish_view(report, &arguments, error) ?: use(&arguments.view, context, error);
}

int command_line_parse(const struct command *command, int argc, char **argv, struct arguments *out)
{
    CLEANUP(getopt_tables_free) struct getopt_tables tables = {0};
    int found, status = getopt_tables_fill(&tables, command) < 0 ? cli_out_of_memory() : 0;

    *out = (struct arguments){.command = command->name};
    each_option_of (row, command)
        if (row->initial && !status)
            status = take_option(row, row->initial, out);
    /* -h doesn't end the loop, or "-hide-idle" would ask for help. */
    while (!status &&
           (found = getopt_long(argc, argv, tables.letters, tables.names.items, NULL)) != -1) {
        if (found == '?' || found == ':')
            return refuse(command, found, argv);
        each_option_of (row, command) {
            if (found == row->letter || found == FIRST_ROW + row - option_rows) {
                status = take_option(row, optarg, out);
                out->last_given[row->group] = row->name;
            }
        }
    }
    if (status || out->help)
        return status;
    out->words = argv + optind;
    out->word_count = (size_t)(argc - optind);
    out->after_dashes = strcmp(argv[optind - 1], "--") == 0;
    if (command->words == WORDS_NONE && out->word_count)
        return cli_usage(command->name, "unexpected argument '%s'", out->words[0]);

    struct error error = {""};
    int result = finish_view(command, out, &error);
    if (result == -EINVAL)
        return cli_usage(command->name, "%s", error.text);
    return result < 0 ? cli_fail_with(&error, result) : EXIT_SUCCESS;
}

void arguments_free(struct arguments *arguments)
{
    for (const struct option_row *row = option_rows; row->name; row++) {
        void *field = (char *)arguments + row->field;

        if (row->kind == TAKES_TEXTS)
            array_free(&((struct text_list *)field)->texts);
        else if (row->kind == TAKES_IDS)
            array_free(&((struct id_list *)field)->ids);
    }
}
