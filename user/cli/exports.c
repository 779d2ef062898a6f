#include "cli/exports.h"

#include "cli/cli.h"
#include "cli/output.h"

#include <errno.h>
#include <string.h>

void exports_free(struct exports *exports)
{
    array_each (output, &exports->outputs)
        outfile_free(output->file);
    array_free(&exports->outputs);
    profile_free(exports->tasks);
}

int exports_add(struct exports *exports, const char *path)
{
    return array_add(&exports->outputs, (struct export_output){.path = path}) < 0
               ? cli_out_of_memory()
               : 0;
}

static const char *list_endings(char *text, size_t size)
{
    size_t used = 0;

    for (const struct format *format = formats; format->name && used < size; format++)
        used += (size_t)snprintf(text + used, size - used, "%s%s", used ? ", " : "",
                                 format->endings[0]);
    return text;
}

static int choose_format(struct exports *exports, struct export_output *output)
{
    char list[256];

    output->format = output_format(output->path, exports->given->format, exports->outputs.len == 1);
    if (!output->format)
        return cli_usage(exports->given->command,
                         "can't tell the format of %s; use -f, or end it in %s", output->path,
                         list_endings(list, sizeof(list)));
    if (output->format->binary && isatty(output_fd(output->path)))
        return cli_usage(exports->given->command, "%s is binary; write it to a file with -o",
                         output->format->name);
    return 0;
}

int exports_open(struct exports *exports)
{
    int status = 0;

    array_each (output, &exports->outputs)
        status = status ? status : choose_format(exports, output);
    if (status)
        return status;
    array_each (output, &exports->outputs) {
        struct error error = {""};
        int result = outfile_open(output->path, 0666, &output->file, &error);
        if (result < 0)
            return cli_fail_with(&error, result);
    }
    return 0;
}

static int write_output(const struct exports *exports, const struct profile *profile,
                        const struct export_output *output)
{
    struct export_options options =
        output_options(&exports->given->export, output_fd(output->path));
    struct error error = {""};

    options.tasks = exports->tasks;
    int result =
        format_write(output->format, profile, &options, outfile_stream(output->file), &error);
    if (result == 0)
        result = outfile_commit(output->file, &error);
    return result < 0 && result != -EPIPE ? cli_fail_with(&error, result) : 0;
}

/* Standard error is unbuffered, so the summary is put together first. */
static int write_summary(const struct exports *exports, const struct profile *profile)
{
    struct export_options options = output_options(&exports->given->export, STDERR_FILENO);
    struct error error = {""};
    CLEANUP(free_p) char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return cli_fail_with(&error, -ENOMEM);
    options.tasks = exports->tasks;
    int result = export_text(profile, &options, out, &error);
    if (fclose(out) != 0 || result < 0)
        return cli_fail_with(&error, -ENOMEM);
    (void)fwrite(text, 1, size, stderr);
    return 0;
}

/* Reads the recordings for the outputs that want call sites, or for the others, and writes those.
 */
static int write_group(struct exports *exports, const char *const *recordings, size_t count,
                       bool call_sites, bool summarise)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    struct view view = exports->given->view;
    struct error error = {""};
    /* With nothing to write, it is still read for its warnings. */
    bool wanted = summarise || (!call_sites && !exports->outputs.len), has_text = summarise;
    int status = 0;

    view.namer = exports->namer;
    view.call_sites = call_sites;
    view.stacks_only = !summarise;
    array_each (output, &exports->outputs) {
        has_text |= output->format->write == export_text;
        wanted |= output->format->call_sites == call_sites;
        view.stacks_only &= output->format->call_sites != call_sites || !output->format->explains;
        view.timeline |= output->format->call_sites == call_sites && output->format->timeline;
    }
    if (!wanted)
        return 0;
    int result = profile_load(recordings, count, &view, &profile, &error);
    exports->unreadable = result < 0;
    if (result < 0)
        return cli_fail_with(&error, result);
    if (has_text && !call_sites && profile->has_tasks && !view.tasks) {
        view.tasks = true;
        view.timeline = false;
        /* If this fails, the summary is still right about threads. */
        (void)profile_load(recordings, count, &view, &exports->tasks, &error);
    }
    array_each (output, &exports->outputs)
        if (output->format->call_sites == call_sites)
            status |= write_output(exports, profile, output);
    if (summarise)
        status |= write_summary(exports, profile);
    array_each (remark, &profile->quality.remarks)
        if (remark->warning)
            cli_warn_once(remark->text);
    return status;
}

int exports_write(struct exports *exports, const char *const *recordings, size_t count,
                  bool summarise)
{
    array_each (output, &exports->outputs)
        for (size_t i = 0; i < count; i++)
            if (output_is_file(output->path, recordings[i]))
                return cli_fail("can't write %s: it is the recording", output->path);
    output_survive_failures();

    int status = write_group(exports, recordings, count, false, summarise && !cli_is_quiet());
    return exports->unreadable ? status
                               : status | write_group(exports, recordings, count, true, false);
}
