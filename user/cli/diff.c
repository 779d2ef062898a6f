/* dwell diff: compares two recordings. */
#include "base/outfile.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/cli.h"
#include "cli/command_line.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "diff/rank.h"
#include "diff/write.h"
#include "profile/origins.h"
#include "store/rows.h"

#include <errno.h>
#include <string.h>

struct diff_output {
    const char *path;
    diff_writer *write;
    struct outfile *file;
};

struct diff_command {
    const struct arguments *given;
    struct inputs inputs;
    struct view views[SIDE_COUNT];
    char windows[SIDE_COUNT][128]; /* the texts that those borrow */
    char titles[SIDE_COUNT][TEXT_MAX];
    const char *names[SIDE_COUNT];
    struct diff_options options;
    ARRAY(struct diff_output) outputs;
};

static void diff_command_release(struct diff_command *command)
{
    array_each (output, &command->outputs)
        outfile_free(output->file);
    array_free(&command->outputs);
    inputs_free(&command->inputs);
}

static diff_writer *writer_of(const struct format *format)
{
    static const struct {
        const char *name;
        diff_writer *write;
    } writers[] = {{"text", diff_write_text},
                   {"json", diff_write_json},
                   {"html", diff_write_html},
                   {"svg", diff_write_svg}};

    for (size_t i = 0; format && i < COUNT_OF(writers); i++)
        if (strcmp(format->name, writers[i].name) == 0)
            return writers[i].write;
    return NULL;
}

static int open_output(struct diff_command *command, const char *path)
{
    struct diff_output *output = array_push(&command->outputs);
    struct error error = {""};

    if (!output)
        return cli_out_of_memory();
    output->path = path;
    for (int side = 0; side < SIDE_COUNT; side++)
        if (output_is_file(output->path, command->names[side]))
            return cli_fail("can't write %s: it is one of the recordings", output->path);
    if (text_ends_with(output->path, STORE_ENDING))
        return cli_usage("diff", "can't write %s: a comparison is not a recording", output->path);
    output->write = writer_of(output_format(output->path, command->given->format,
                                            command->given->outputs.texts.len <= 1));
    if (!output->write)
        return cli_usage("diff",
                         "can't tell the format of %s; use -f, or end it in .txt, .json, .html "
                         "or .svg",
                         output->path);
    int result = outfile_open(output->path, 0666, &output->file, &error);
    return result < 0 ? cli_fail_with(&error, result) : 0;
}

static int write_output(const struct diff_command *command, const struct diff *diff,
                        const struct diff_output *output)
{
    struct export_options options =
        output_options(&command->given->export, output_fd(output->path));
    struct error error = {""};

    int result = output->write(diff, &options, outfile_stream(output->file))
                     ?: outfile_commit(output->file, &error);
    return result < 0 && result != -EPIPE ? cli_fail_with(&error, result) : 0;
}

static int load(const struct diff_command *command, enum diff_side side, struct profile **out)
{
    const char *name = command->options.names[side];
    struct error error = {""};
    int result =
        profile_load(&command->inputs.paths.items[MIN(side, command->inputs.paths.len - 1)], 1,
                     &command->views[side], out, &error);

    if (result == -ESRCH || result == -ERANGE)
        return cli_fail("%s: %s", name, error_text(&error, result));
    if (result < 0)
        return cli_fail_with(&error, result);
    return 0;
}

static int judge(const struct arguments *given, const struct diff *diff)
{
    const struct diff_row *row =
        given->fail_over.text
            ? diff_find_slowdown(diff, (double)given->fail_over.value / PERCENT_UNITS)
            : NULL;

    if (!row)
        return 0;
    cli_fail("%s is significantly slower (%s), by more than --fail-over %s",
             diff->frames.items[diff->nodes.items[row->node].frame].label,
             diff_measure(diff, row->kind), given->fail_over.text);
    return EXIT_SLOWER;
}

static int compare(const struct diff_command *command)
{
    CLEANUP(profile_free_p) struct profile *before = NULL;
    CLEANUP(profile_free_p) struct profile *after = NULL;
    CLEANUP(diff_free_p) struct diff *diff = NULL;
    int status = load(command, BEFORE, &before) ?: load(command, AFTER, &after);

    if (status)
        return status;
    if (!origins_agree(&before->origin, &after->origin))
        return cli_fail("%s and %s don't measure the same, so they can't be compared",
                        origin_words(&before->origin).text, origin_words(&after->origin).text);
    if (diff_new(before, after, &command->options, &diff) < 0)
        return cli_out_of_memory();
    output_survive_failures();
    array_each (output, &command->outputs)
        status |= write_output(command, diff, output);
    for (int side = 0; side < SIDE_COUNT; side++)
        array_each (remark, &diff->profiles[side]->quality.remarks)
            if (remark->warning)
                cli_warn("%s: %s", command->options.names[side], remark->text);
    return status ?: judge(command->given, diff);
}

/* `window` is "FROM..TO", where either may be left out; or NULL. */
static int choose_side(struct diff_command *command, enum diff_side side, const char *window)
{
    const struct arguments *given = command->given;
    const char *option = side == BEFORE ? "--before" : "--after";
    char *from = command->windows[side];
    struct error error = {""};

    command->names[side] = given->words[given->word_count == 1 ? 0 : side];
    command->options.names[side] = command->names[side];
    command->views[side] = given->view;
    command->views[side].timeline = command->views[side].stacks_only = true;
    if (!window)
        return 0;
    if (given->from || given->to)
        return cli_usage("diff", "give %s, or --from and --to, but not both", option);
    (void)snprintf(from, sizeof(command->windows[side]), "%s", window);
    (void)snprintf(command->titles[side], TEXT_MAX, "%s %s", command->names[side], window);
    command->options.names[side] = command->titles[side];

    char *dots = strstr(from, "..");
    if (!dots)
        return cli_usage("diff", "%s takes two times, as in 10:00..10:05, not '%s'", option,
                         window);
    *dots = '\0';
    if (command_line_set_window(&command->views[side], (const char *[]){option, option},
                                *from ? from : NULL, dots[2] ? dots + 2 : NULL, &error) < 0)
        return cli_usage("diff", "%s", error.text);
    return 0;
}

int command_diff(const struct arguments *arguments)
{
    size_t count = arguments->word_count;

    if (count != SIDE_COUNT && !(count == 1 && arguments->before && arguments->after))
        return cli_usage("diff",
                         "name two recordings, BEFORE and AFTER, or one with --before and --after");

    CLEANUP(diff_command_release) struct diff_command command = {
        .given = arguments,
        .options = {.normalise = arguments->normalise,
                    .threshold = (double)arguments->threshold.value / PERCENT_UNITS},
    };
    int status = choose_side(&command, BEFORE, arguments->before)
                     ?: choose_side(&command, AFTER, arguments->after);

    if (!status && !arguments->outputs.texts.len)
        status = open_output(&command, "-");
    array_each (path, &arguments->outputs.texts)
        status = status ?: open_output(&command, *path);
    status = status ?: inputs_open(&command.inputs, arguments, command.names, count);
    command.views[BEFORE].namer = command.views[AFTER].namer = command.inputs.namer;
    status = status ?: compare(&command);
    inputs_review(&command.inputs, arguments);
    return status;
}
