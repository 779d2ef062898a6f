/* The table of output formats. */
#include "base/text.h"
#include "export/imported.h"
#include "export/viewers.h"
#include "profile/origins.h"

#include <errno.h>
#include <string.h>

const struct format formats[] = {
    {"text",
     {".txt"},
     export_text,
     .explains = true,
     .summary = "a summary; the default",
     .write_imported = export_imported_text},
    {"json",
     {".json"},
     export_json,
     .explains = true,
     .summary = "totals by thread, for scripts",
     .write_imported = export_imported_json},
    {"collapsed", {".collapsed", ".folded"}, export_collapsed, .summary = "a line for each stack"},
    {"pstats",
     {".pstats", ".prof"},
     export_pstats,
     .binary = true,
     .summary = "for Python's pstats and SnakeViz",
     .needs_paths = true,
     .needs_time = true},
    {"speedscope",
     {".speedscope.json"},
     export_speedscope,
     .timeline = true,
     .summary = "a timeline for each thread"},
    {"html",
     {".html"},
     export_html,
     .explains = true,
     .timeline = true,
     .summary = "one page to explore it all in",
     .needs_paths = true},
    {"svg", {".svg"}, export_svg, .summary = "a flame graph"},
    {"pprof",
     {".pb.gz", ".pprof"},
     export_pprof,
     .timeline = true,
     .call_sites = true,
     .binary = true,
     .summary = "for go tool pprof"},
    {"trace",
     {".trace.json"},
     export_trace,
     .timeline = true,
     .summary = "for Perfetto, with wake-ups",
     .needs_ledger = true},
    {0},
};

const struct format *format_named(const char *name)
{
    for (const struct format *format = formats; format->name; format++)
        if (strcmp(format->name, name) == 0)
            return format;
    return NULL;
}

const struct format *format_for_path(const char *path)
{
    const struct format *best = NULL;
    size_t longest = 0;

    for (const struct format *format = formats; format->name; format++) {
        for (size_t i = 0; i < COUNT_OF(format->endings) && format->endings[i]; i++) {
            size_t size = strlen(format->endings[i]);
            if (size > longest && text_ends_with(path, format->endings[i])) {
                best = format;
                longest = size;
            }
        }
    }
    return best;
}

int format_write(const struct format *format, const struct profile *profile,
                 const struct export_options *options, FILE *out, struct error *error)
{
    const struct origin *origin = &profile->origin;
    const char *lack = format->needs_ledger ? "threads' timelines"
                       : format->needs_paths && !origin_holds(origin, HOLDS_PATHS) ? "call paths"
                       : format->needs_time && origin->unit != UNIT_NS             ? "times"
                                                                                   : NULL;

    if (!is_imported(origin))
        return format->write(profile, options, out, error);
    if (lack)
        return error_set(error, ENOTSUP,
                         "-f %s needs %s, and dwell gets none from %s; choose another format",
                         format->name, lack, origin_words(origin).text);
    return (format->write_imported ?: format->write)(profile, options, out, error);
}
