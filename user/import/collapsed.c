/* Collapsed stacks: a line for each, "root;...;leaf COUNT". What is counted, the file doesn't say.
 */
#include "import/lines.h"

#include <math.h>
#include <string.h>

#define BLANKS " \t"

/* Cuts the count off the line. Returns it, or -1 if there is none. */
static double take_count(char *line)
{
    size_t end = strlen(line);
    char *rest;

    while (end && !strchr(BLANKS, line[end - 1]))
        end--;
    const char *word = line + end;
    if (!strchr("0123456789.", *word) || word[strspn(word, "0123456789.eE+-")])
        return -1;
    double count = strtod(word, &rest);
    if (!end || rest == word || *rest || count > BUILDER_WEIGHT_MAX)
        return -1;
    while (end && strchr(BLANKS, line[end - 1]))
        end--;
    line[end] = '\0';
    return count;
}

static bool is_blank_or_comment(const char *line)
{
    line += strspn(line, BLANKS);
    return !*line || ((*line == '#' || strncmp(line, "//", 2) == 0) && !strchr(line, ';'));
}

/* A title or a stray message is common, and a line that happens to end in a number is too. */
static bool recognise(struct import_bytes bytes)
{
    CLEANUP(line_reader_free) struct line_reader lines = {.rest = bytes};
    int good = 0, bad = 0;

    for (char *line; lines.number < LINES_TO_RECOGNISE && (line = line_reader_next(&lines));) {
        if (is_blank_or_comment(line))
            continue;
        if (take_count(line) < 0)
            bad++;
        else
            good += strchr(line, ';') ? 10 : 1;
    }
    return good > bad && !memchr(bytes.start, '\0', MIN(bytes.size, 1024));
}

/* Rounding would lose most of a file whose counts are, say, seconds. */
static bool needs_fractions(struct import_bytes bytes)
{
    CLEANUP(line_reader_free) struct line_reader lines = {.rest = bytes};
    double largest = 0;
    bool found = false;

    for (char *line; (line = line_reader_next(&lines));) {
        double count = is_blank_or_comment(line) ? 0 : take_count(line);

        found |= count != floor(count);
        largest = MAX(largest, count);
    }
    return found && largest < 1e9;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

static void read_stacks(struct builder *builder, struct import_bytes bytes)
{
    CLEANUP(line_reader_free) struct line_reader lines = {.rest = bytes};
    uint32_t thread = builder_thread(builder, 0, 0, NULL);
    bool fractions = needs_fractions(bytes);

    builder->origin.holds |= HOLDS_PATHS;
    builder_measure(builder, fractions ? "millionths" : "counts", "");
    for (char *line; !builder->failure && (line = line_reader_next(&lines));) {
        if (is_blank_or_comment(line))
            continue;
        double count = take_count(line);
        if (count < 0) {
            builder_skip(builder, lines.number);
            continue;
        }

        int64_t weight = llround(fractions ? count * 1e6 : count);
        uint32_t stack = 0;
        line += strspn(line, BLANKS);
        for (char *name; !builder->failure && (name = strsep(&line, ";"));)
            if (*name)
                stack = builder_call(builder, stack,
                                     builder_function(builder, name, (struct function_row){0}), 0);
        builder_add(builder, thread, stack, 0, weight);
        /* Some tools multiply each count by the sampling period. */
        builder->tick = common_divisor(builder->tick, weight);
    }
    if (lines.out_of_memory)
        builder_out_of_memory(builder);
}

const struct import_format import_collapsed = {"collapsed stacks", "line", false, recognise,
                                               read_stacks};
