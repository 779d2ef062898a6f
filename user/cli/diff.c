/* dwell diff: compares two recordings. */
#include "base/outfile.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "diff/write.h"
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
    struct view view;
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
    } writers[] = {{"text", diff_write_text}, {"html", diff_write_html}, {"svg", diff_write_svg}};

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
        if (output_is_file(output->path, command->options.names[side]))
            return cli_fail("can't write %s: it is one of the recordings", output->path);
    if (text_ends_with(output->path, STORE_ENDING))
        return cli_usage("diff", "can't write %s: a comparison is not a recording", output->path);
    output->write = writer_of(output_format(output->path, command->given->format,
                                            command->given->outputs.texts.len <= 1));
    if (!output->write)
        return cli_usage("diff",
                         "can't tell the format of %s; use -f, or end it in .txt, .html "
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
    int result = profile_load(&command->inputs.paths.items[side], 1, &command->view, out, &error);

    if (result == -ESRCH)
        return cli_fail("%s: %s", name, error_text(&error, result));
    if (result < 0)
        return cli_fail_with(&error, result);
    return 0;
}

static int compare(const struct diff_command *command)
{
    CLEANUP(profile_free_p) struct profile *before = NULL;
    CLEANUP(profile_free_p) struct profile *after = NULL;
    CLEANUP(diff_free_p) struct diff *diff = NULL;
    int status = load(command, BEFORE, &before) ?: load(command, AFTER, &after);

    if (status)
        return status;
    if (diff_new(before, after, &command->options, &diff) < 0)
        return cli_out_of_memory();
    output_survive_failures();
    array_each (output, &command->outputs)
        status |= write_output(command, diff, output);
    for (int side = 0; side < SIDE_COUNT; side++)
        array_each (remark, &diff->profiles[side]->quality.remarks)
            if (remark->warning)
                cli_warn("%s: %s", command->options.names[side], remark->text);
    return status;
}

int command_diff(const struct arguments *arguments)
{
    if (arguments->word_count != SIDE_COUNT)
        return cli_usage("diff", "name two recordings, BEFORE and AFTER");

    CLEANUP(diff_command_release) struct diff_command command = {
        .given = arguments,
        .view = arguments->view,
        .options = {.names = {arguments->words[BEFORE], arguments->words[AFTER]},
                    .normalise = arguments->normalise,
                    .threshold = (double)arguments->threshold.value},
    };
    int status = arguments->outputs.texts.len ? 0 : open_output(&command, "-");

    command.view.timeline = true;
    array_each (path, &arguments->outputs.texts)
        status = status ?: open_output(&command, *path);
    status = status ?: inputs_open(&command.inputs, arguments, command.options.names, SIDE_COUNT);
    command.view.namer = command.inputs.namer;
    status = status ?: compare(&command);
    inputs_review(&command.inputs, arguments);
    return status;
}
