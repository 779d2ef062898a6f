/*
 * The text that `perf script` prints. A sample is a heading, then its frames, innermost first:
 *
 *   COMM [PID/]TID [CPU] [TIME:] [PERIOD] [EVENT:]
 *           ADDRESS SYMBOL[+0xOFFSET] (MODULE)
 *
 * COMM, SYMBOL and MODULE may hold spaces. Without call graphs, the one frame ends the heading.
 */
#include "base/clock.h"
#include "base/text.h"
#include "import/lines.h"

#include <inttypes.h>
#include <math.h>

#define DIGITS "0123456789"
#define BLANKS " \t"
#define HEADING_WORDS_MAX 24
#define LINUX_PID_MAX (1 << 22)
#define KERNEL_START UINT64_C(0xffff000000000000)
#define LONGEST_NS (INT64_C(1) << 56)
#define EVENT_SIZE 128

struct perf_heading {
    const char *comm, *event; /* the event may be "" */
    uint32_t pid, tid;
    int64_t time_ns, period; /* -1 if missing */
    char *rest;
};

struct perf_frame {
    char *symbol;
    const char *module;
    uint64_t address;
};

struct perf_reader {
    struct builder *builder;
    char event[EVENT_SIZE], other_event[EVENT_SIZE];
    int64_t others, first_ns;
    bool has_event, has_periods;

    /* The sample in hand. */
    bool is_open, is_wanted;
    uint32_t thread, own_frame; /* the function in its heading, or 0 */
    int64_t time_ns, weight;
    ARRAY(uint32_t) functions;
};

static bool is_made_of(const char *word, const char *characters, const char *ending)
{
    size_t length = strspn(word, characters);

    return length && text_starts_with(word + length, ending) &&
           strchr(BLANKS, word[length + strlen(ending)]);
}

static bool is_time(const char *word)
{
    return is_made_of(word, DIGITS ".", ":");
}

static bool is_id(const char *word)
{
    return is_made_of(word, DIGITS "-/", "");
}

static bool is_cpu(const char *word)
{
    return *word == '[' && is_made_of(word + 1, DIGITS "-", "]");
}

static bool is_event(const char *word)
{
    return word[strcspn(word, BLANKS) - 1] == ':';
}

/* perf prints -1 for a thread that has gone. */
static uint32_t read_id(const char *text)
{
    long id = strtol(text, NULL, 10);

    return id < 0 || id > LINUX_PID_MAX ? 0 : (uint32_t)id;
}

/* The time, or failing that the event, anchors a heading: all before it but COMM is numbers. */
static bool parse_heading(char *line, struct perf_heading *out)
{
    char *words[HEADING_WORDS_MAX];
    size_t count = 0, anchor = 0;

    for (line += strspn(line, BLANKS); *line && count < HEADING_WORDS_MAX;
         line += strspn(line, BLANKS)) {
        words[count++] = line;
        line += strcspn(line, BLANKS);
    }
    for (size_t i = count; i-- > 1;)
        if (is_time(words[i]) || (!(anchor && is_time(words[anchor])) && is_event(words[i]) &&
                                  i > 1 && (is_id(words[i - 1]) || is_cpu(words[i - 1]))))
            anchor = i;
    if (!anchor)
        return false;

    size_t before = anchor, after = anchor;
    *out = (struct perf_heading){.comm = words[0], .event = "", .time_ns = -1, .period = -1};
    if (is_time(words[anchor])) {
        out->time_ns = llroundl(fminl(strtold(words[after++], NULL), 4e9L) * NS_PER_S);
        if (after + 1 < count ? is_made_of(words[after], DIGITS, "") && is_event(words[after + 1])
                              : after < count && is_made_of(words[after], DIGITS, ""))
            out->period = strtoll(words[after++], NULL, 10);
    } else if (anchor > 2 && is_made_of(words[anchor - 1], DIGITS, "") &&
               (is_id(words[anchor - 2]) || is_cpu(words[anchor - 2]))) {
        out->period = strtoll(words[--before], NULL, 10);
    }
    before -= before > 1 && is_cpu(words[before - 1]);
    if (before > 1 && is_id(words[before - 1])) {
        const char *ids = words[--before], *slash = ids + strspn(ids, DIGITS "-");

        out->pid = read_id(ids);
        out->tid = *slash == '/' ? read_id(slash + 1) : out->pid;
    }
    if (after < count && is_event(words[after])) {
        out->event = words[after];
        words[after][strcspn(words[after], BLANKS) - 1] = '\0';
        after++;
    }
    out->rest = after < count ? words[after] : NULL;
    words[before - 1][strcspn(words[before - 1], BLANKS)] = '\0';
    return (double)out->period <= BUILDER_WEIGHT_MAX;
}

/* The '(' that matches the line's last ')', if a blank is before it. */
static char *find_module(char *line)
{
    size_t depth = 0;

    if (!text_ends_with(line, ")"))
        return NULL;
    for (size_t i = strlen(line); i-- > 1;) {
        depth += line[i] == ')';
        if (line[i] == '(' && !--depth)
            return strchr(BLANKS, line[i - 1]) ? line + i : NULL;
    }
    return NULL;
}

static bool parse_frame(char *line, struct perf_frame *out)
{
    line += strspn(line, BLANKS);
    if (!is_made_of(line, DIGITS "abcdef", ""))
        return false;
    *out = (struct perf_frame){.address = strtoull(line, &line, 16), .module = ""};

    char *module = find_module(line);
    if (module) {
        line[strlen(line) - 1] = '\0';
        module[-1] = '\0';
        out->module = module + 1;
    }
    out->symbol = line + strspn(line, BLANKS);

    char *offset = strrchr(out->symbol, '+');
    if (offset && text_starts_with(offset, "+0x"))
        *offset = '\0';
    return true;
}

static uint32_t function_of(struct builder *builder, const struct perf_frame *frame)
{
    bool inlined = strcmp(frame->module, "inlined") == 0;
    const char *module = inlined || strcmp(frame->module, "[unknown]") == 0 ? "" : frame->module;
    bool unnamed = !*frame->symbol || strcmp(frame->symbol, "[unknown]") == 0;
    const char *base = *module ? text_basename(module) : "unknown";
    char stand_in[TEXT_MAX];
    struct function_row row = {
        .kind = frame->address >= KERNEL_START && *module ? FUNCTION_KERNEL : FUNCTION_NATIVE,
        .flags = (unnamed ? FUNCTION_UNNAMED : 0) | (inlined ? FUNCTION_INLINED : 0),
        .module = builder_module(builder, module, ""),
    };

    if (unnamed)
        (void)snprintf(stand_in, sizeof(stand_in), *base == '[' ? "%s" : "[%s]", base);
    return builder_function(builder, unnamed ? stand_in : frame->symbol, row);
}

static void close_sample(struct perf_reader *reader)
{
    uint32_t stack = 0;

    if (reader->is_open && reader->is_wanted) {
        if (!reader->functions.len && reader->own_frame)
            stack = builder_call(reader->builder, 0, reader->own_frame, 0);
        while (reader->functions.len)
            stack = builder_call(reader->builder, stack,
                                 reader->functions.items[--reader->functions.len], 0);
        builder_add(reader->builder, reader->thread, stack, reader->time_ns, reader->weight);
    }
    reader->is_open = false;
}

/* "cycles" stands for "cycles:ppp" too. */
static bool is_asked_for(const char *event, const char *wanted)
{
    return !wanted || (text_starts_with(event, wanted) && strchr(":/", event[strlen(wanted)]));
}

static void choose_event(struct perf_reader *reader, const struct perf_heading *heading)
{
    bool is_clock =
        is_asked_for(heading->event, "cpu-clock") || is_asked_for(heading->event, "task-clock");

    reader->has_event = true;
    reader->has_periods = heading->period >= 0;
    reader->first_ns = heading->time_ns;
    (void)snprintf(reader->event, EVENT_SIZE, "%s", heading->event);
    builder_measure(reader->builder,
                    !reader->has_periods ? "samples"
                    : *heading->event    ? heading->event
                                         : "events",
                    reader->has_periods && is_clock ? "nanoseconds" : "");
    reader->builder->origin.holds |= HOLDS_PATHS | (heading->time_ns >= 0 ? HOLDS_ORDER : 0);
}

static void open_sample(struct perf_reader *reader, const struct perf_heading *heading)
{
    struct builder *builder = reader->builder;
    struct perf_frame frame;

    close_sample(reader);
    if (!reader->has_event && is_asked_for(heading->event, builder->measure))
        choose_event(reader, heading);
    reader->is_open = true;
    reader->is_wanted =
        reader->has_event && strncmp(heading->event, reader->event, EVENT_SIZE - 1) == 0;
    if (!reader->is_wanted) {
        if (!reader->others++)
            (void)snprintf(reader->other_event, EVENT_SIZE, "%s", heading->event);
        return;
    }
    reader->thread = builder_thread(builder, heading->pid, heading->tid, heading->comm);
    reader->time_ns = MIN(MAX(heading->time_ns - reader->first_ns, 0), LONGEST_NS);
    reader->weight = reader->has_periods ? MAX(heading->period, 0) : 1;
    /* A tracepoint has its fields here. */
    reader->own_frame =
        heading->rest && find_module(heading->rest) && parse_frame(heading->rest, &frame)
            ? function_of(builder, &frame)
            : 0;
    builder->tick = MAX(builder->tick, reader->weight);
}

/* Frames start with a tab, unless an editor has been at them. */
static bool take_line(struct perf_reader *reader, char *line)
{
    struct perf_heading heading;
    struct perf_frame frame;

    if (*line != '\t' && parse_heading(line, &heading)) {
        open_sample(reader, &heading);
        return true;
    }
    if (*line == '#')
        return true;
    /* The frames after a heading that can't be read are not the last sample's. */
    if (!strchr(BLANKS, *line) || !*line) {
        close_sample(reader);
        return !*line;
    }
    if (!reader->is_open || !parse_frame(line, &frame))
        return false;
    if (reader->is_wanted &&
        array_add(&reader->functions, function_of(reader->builder, &frame)) < 0)
        builder_out_of_memory(reader->builder);
    return true;
}

static void read_samples(struct builder *builder, struct import_bytes bytes)
{
    CLEANUP(line_reader_free) struct line_reader lines = {.rest = bytes};
    struct perf_reader reader = {.builder = builder};
    char note[4 * EVENT_SIZE];

    for (char *line; !builder->failure && (line = line_reader_next(&lines));)
        if (!text_starts_with(line, "# ") && !take_line(&reader, line))
            builder_skip(builder, lines.number);
    close_sample(&reader);
    array_free(&reader.functions);
    if (lines.out_of_memory)
        builder_out_of_memory(builder);
    if (!reader.has_event)
        builder_fail(builder, "has no event '%s'; its first is '%s'", builder->measure ?: "",
                     reader.other_event);
    if (reader.others && !builder->measure) {
        (void)snprintf(note, sizeof(note),
                       "only the event %s is shown, and not %" PRId64
                       " samples of others, such as %s; choose one with --measure",
                       reader.event, reader.others, reader.other_event);
        store_add_note(builder->store, note);
    }
}

static bool recognise(struct import_bytes bytes)
{
    CLEANUP(line_reader_free) struct line_reader lines = {.rest = bytes};
    struct perf_heading heading;
    struct perf_frame frame;
    bool after_heading = false;
    int seen = 0;

    for (char *line; seen < LINES_TO_RECOGNISE && (line = line_reader_next(&lines));) {
        if (*line == '#')
            continue;
        seen++;
        if (after_heading && *line && strchr(BLANKS, *line) &&
            is_made_of(line + strspn(line, BLANKS), DIGITS "abcdef", ""))
            return true;
        after_heading = *line != '\t' && parse_heading(line, &heading);
        if (after_heading && *heading.event && heading.time_ns >= 0)
            return true;
        if (after_heading && heading.rest && find_module(heading.rest) &&
            parse_frame(heading.rest, &frame))
            return true;
    }
    return false;
}

const struct import_format import_perf_script = {"perf script text", "line", true, recognise,
                                                 read_samples};
