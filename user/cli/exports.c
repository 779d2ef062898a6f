#include "cli/exports.h"

#include "base/outfile.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/view_options.h"
#include "store/rows.h"

#include <errno.h>
#include <string.h>

struct output {
    const char *path;
    const struct format *format;
    struct outfile *file;
};

struct exports {
    const char *command;
    struct view_options options;
    const struct format *format; /* from -f */
    ARRAY(struct output) outputs;
};

struct exports *exports_new(const char *command)
{
    struct exports *exports = calloc(1, sizeof(*exports));

    if (exports)
        exports->command = command;
    return exports;
}

void exports_free(struct exports *exports)
{
    if (!exports)
        return;
    array_each (output, &exports->outputs)
        outfile_free(output->file);
    array_free(&exports->outputs);
    view_options_free(&exports->options);
    free(exports);
}

const struct option *exports_long_options(struct exports *exports, const struct option *own)
{
    return view_options_table(&exports->options, own);
}

static const char *list_formats(char *text, size_t size, bool endings)
{
    size_t used = 0;

    for (const struct format *format = formats; format->name && used < size; format++)
        used += (size_t)snprintf(text + used, size - used, "%s%s", used ? ", " : "",
                                 endings ? format->endings[0] : format->name);
    return text;
}

int exports_option(struct exports *exports, int option, const char *argument)
{
    char list[256];

    if (option == 'o')
        return array_add(&exports->outputs, (struct output){.path = argument}) < 0
                   ? cli_out_of_memory()
                   : 0;
    if (option != 'f')
        return view_options_take(&exports->options, exports->command, option, argument);
    exports->format = format_named(argument);
    if (exports->format)
        return 0;
    return cli_usage(exports->command, "unknown format '%s'; choose from %s", argument,
                     list_formats(list, sizeof(list), false));
}

static int choose_format(struct exports *exports, struct output *output)
{
    char list[256];

    if (text_ends_with(output->path, STORE_ENDING))
        return cli_usage(exports->command, "can't write %s: only 'dwell record' makes recordings",
                         output->path);
    output->format = output_format(output->path, exports->format, exports->outputs.len == 1);
    if (!output->format)
        return cli_usage(exports->command, "can't tell the format of %s; use -f, or end it in %s",
                         output->path, list_formats(list, sizeof(list), true));
    if (output->format->binary && isatty(output_fd(output->path)))
        return cli_usage(exports->command, "%s is binary; write it to a file with -o",
                         output->format->name);
    return 0;
}

int exports_open(struct exports *exports)
{
    int status = view_options_check(&exports->options, exports->command);

    if (!status && exports->format && !exports->outputs.len)
        status = exports_option(exports, 'o', "-");
    array_each (output, &exports->outputs)
        status = status ? status : choose_format(exports, output);
    if (status)
        return status;
    array_each (output, &exports->outputs) {
        struct error error = {""};
        int result = outfile_open(output->path, 0666, &output->file, &error);
        if (result < 0)
            return cli_fail_with(&error, result);
        exports->options.view.timeline |= output->format->timeline;
    }
    return 0;
}

static int write_output(const struct exports *exports, const struct profile *profile,
                        const struct output *output)
{
    struct export_options options =
        output_options(&exports->options.export, output_fd(output->path));
    struct error error = {""};

    int result = output->format->write(profile, &options, outfile_stream(output->file), &error);
    if (result == 0)
        result = outfile_commit(output->file, &error);
    return result < 0 && result != -EPIPE ? cli_fail_with(&error, result) : 0;
}

/* Standard error is unbuffered, so the summary is put together first. */
static int write_summary(const struct exports *exports, const struct profile *profile)
{
    struct export_options options = output_options(&exports->options.export, STDERR_FILENO);
    struct error error = {""};
    CLEANUP(free_p) char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return cli_fail_with(&error, -ENOMEM);
    int result = export_text(profile, &options, out, &error);
    if (fclose(out) != 0 || result < 0)
        return cli_fail_with(&error, -ENOMEM);
    (void)fwrite(text, 1, size, stderr);
    return 0;
}

int exports_write(struct exports *exports, const char *const *recordings, size_t count,
                  bool summarise)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    struct error error = {""};
    int status = 0;

    array_each (output, &exports->outputs)
        for (size_t i = 0; i < count; i++)
            if (output_is_file(output->path, recordings[i]))
                return cli_fail("can't write %s: it is the recording", output->path);
    output_survive_failures();
    int result = profile_load(recordings, count, &exports->options.view, &profile, &error);
    if (result < 0)
        return cli_fail_with(&error, result);
    array_each (output, &exports->outputs)
        status |= write_output(exports, profile, output);
    if (summarise && !cli_is_quiet())
        status |= write_summary(exports, profile);
    array_each (remark, &profile->quality.remarks)
        if (remark->warning)
            cli_warn_once(remark->text);
    return status;
}

bool exports_has_output(const struct exports *exports)
{
    return exports->outputs.len || exports->format;
}

void exports_show_wakers(struct exports *exports)
{
    exports->options.view.wakers = true;
}
