/* The table of output formats. */
#include "base/text.h"
#include "export/viewers.h"

#include <string.h>

const struct format formats[] = {
    {"text", {".txt"}, export_text, .summary = "a summary; the default"},
    {"json", {".json"}, export_json, .summary = "totals by thread, for scripts"},
    {"collapsed", {".collapsed", ".folded"}, export_collapsed, .summary = "a line for each stack"},
    {"pstats",
     {".pstats", ".prof"},
     export_pstats,
     .binary = true,
     .summary = "for Python's pstats and SnakeViz"},
    {"speedscope",
     {".speedscope.json"},
     export_speedscope,
     .timeline = true,
     .summary = "a timeline for each thread"},
    {"html", {".html"}, export_html, .timeline = true, .summary = "one page to explore it all in"},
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
     .summary = "for Perfetto, with wake-ups"},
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
