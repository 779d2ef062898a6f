/* A diff's outputs. Each returns 0 or a negative errno, and leaves write errors in the stream. */
#pragma once

#include "diff/diff.h"
#include "export/export.h"

#include <math.h>

typedef int diff_writer(const struct diff *diff, const struct export_options *options, FILE *out);

diff_writer diff_write_text, diff_write_json, diff_write_html, diff_write_svg;

/* A time as an integer, which --normalise may have scaled past what sums of them can hold. */
static inline int64_t diff_whole_ns(double ns)
{
    return llround(fmax(-0x1p60, fmin(0x1p60, ns)));
}
