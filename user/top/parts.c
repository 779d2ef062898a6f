#include "top/parts.h"

#include "base/clock.h"
#include "export/text_page.h"

#include <inttypes.h>
#include <string.h>

#define TIME_COLUMNS 8
/* What a thread's name and its function get before any other column has a share. */
#define NAME_COLUMNS 15
#define FUNCTION_COLUMNS 24
#define ACTIVITY_COLUMNS 15
#define STACKS_LISTED 100

/* Each state has a mark of its own, so that the bars need no colour. */
static const char state_marks[STATE_COUNT] = {
    [STATE_CPU] = '#', [STATE_RUNQUEUE] = '+', [STATE_SLEEP] = '.', [STATE_UNINTERRUPTIBLE] = '!'};

struct column {
    const char *title;
    int width; /* negative to align left */
    bool sorted;
};

static void print_title(const struct top *top, struct sheet *sheet)
{
    const struct choices *choices = &top->choices;
    const char *target = top->tally.profile->target;
    int64_t seconds = (top->elapsed_ns + NS_PER_S / 2) / NS_PER_S;
    bool cut = choices->since_start && top->restarted;
    const char *status = top->frozen             ? " PAUSED "
                         : top->ended            ? " ENDED "
                         : top->recording_paused ? " NOT RECORDING "
                                                 : "";

    sheet_print(sheet, STYLE_STRONG, "dwell top %" PRId64 ":%02d:%02d ", seconds / 3600,
                (int)(seconds / 60 % 60), (int)(seconds % 60));
    sheet_print(sheet, STYLE_SORTED, "%s", status);
    sheet_print(sheet, STYLE_STRONG, " %s %s%s, mode %s",
                choices->since_start && !cut ? "all" : "last",
                time_words(top->tables.period->duration_ns).text, cut ? " (cut by --max-size)" : "",
                view_mode_name(choices->mode));
    sheet_print(sheet, STYLE_PLAIN, "  %s", target ? target : "");
    sheet_end_line(sheet);
}

static bool has_activities(const struct thread_times *times)
{
    for (int i = 0; i < ACTIVITY_MAX; i++)
        if (times->activity_ns[i])
            return true;
    return false;
}

/* The largest first, and as many as fit whole. Returns the columns that they took. */
static int print_activities(const struct top *top, struct sheet *sheet, int style,
                            struct thread_times times, int room)
{
    int start = sheet->column;

    for (const char *separator = ""; has_activities(&times); separator = ", ") {
        struct sentence item = {.used = 0};
        int most = 0;

        for (int i = 1; i < ACTIVITY_MAX; i++)
            if (times.activity_ns[i] > times.activity_ns[most])
                most = i;
        sentence_add(&item, "%s%s %s", separator, top->tally.profile->activities.items[most].name,
                     time_words(times.activity_ns[most]).text);
        if (*separator && sheet->column - start + sheet_measure(item.text) > room)
            break;
        sheet_fit(sheet, style, item.text, room);
        times.activity_ns[most] = 0;
    }
    return sheet->column - start;
}

void part_summary(const struct top *top, struct sheet *sheet)
{
    const struct thread_times *sum = &top->tables.sum;

    print_title(top, sheet);
    for (int state = 0; state < STATE_COUNT; state++) {
        sheet_print(sheet, STYLE_STATE + state, "%s%c %s ", state ? "   " : "", state_marks[state],
                    view_state_name(&top->tally.profile->view, state));
        sheet_print(sheet, STYLE_STRONG, "%s", time_words(sum->ledger_ns[state]).text);
    }
    sheet_end_line(sheet);
    sheet_print(sheet, STYLE_PLAIN, "Activities: %s", has_activities(sum) ? "" : "none");
    print_activities(top, sheet, STYLE_PLAIN, *sum, sheet_room(sheet));
    sheet_end_line(sheet);
}

void part_completeness(const struct top *top, struct sheet *sheet)
{
    const struct period *period = top->tables.period;
    double all = (double)(period->complete_ns + period->truncated_ns + period->lost_ns);

    if (all > 0)
        sheet_print(sheet, period->lost_ns ? STYLE_WARNING : STYLE_PLAIN,
                    "Stacks: %s complete, %s truncated, %s lost",
                    share_words((double)period->complete_ns, all).text,
                    share_words((double)period->truncated_ns, all).text,
                    share_words((double)period->lost_ns, all).text);
    else
        sheet_print(sheet, STYLE_PLAIN, "Stacks: none %s", period->duration_ns ? "sampled" : "yet");
}

static void print_caption(struct sheet *sheet, const char *noun, size_t count,
                          struct excerpt excerpt, const char *sort)
{
    sheet_print(sheet, STYLE_STRONG, "%s", noun);
    if (excerpt.count && excerpt.count < count)
        sheet_print(sheet, STYLE_PLAIN, " %zu-%zu of", excerpt.first + 1,
                    excerpt.first + excerpt.count);
    sheet_print(sheet, STYLE_PLAIN, " %zu, by %s", count, sort);
}

static void print_filter(struct sheet *sheet, const char *filter)
{
    if (*filter)
        sheet_print(sheet, STYLE_STRONG, ", matching '%s'", filter);
    sheet_end_line(sheet);
}

static void print_columns(struct sheet *sheet, const struct column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sheet_print(sheet, columns[i].sorted ? STYLE_SORTED : STYLE_HEADING, "%*s",
                    columns[i].width, columns[i].title);
    sheet_pad(sheet, STYLE_HEADING, sheet->width);
    sheet_end_line(sheet);
}

static void print_bar(struct sheet *sheet, bool selected, const int64_t *ns, int width)
{
    int64_t so_far = 0, all = wall_ns(ns);
    int drawn = 0, end = sheet->column + width;

    for (int state = 0; state < STATE_COUNT && all; state++) {
        so_far += ns[state];
        for (; drawn + 0.5 <= (double)so_far / (double)all * width; drawn++)
            sheet_print(sheet, selected ? STYLE_SELECTED : STYLE_STATE + state, "%c",
                        state_marks[state]);
    }
    sheet_pad(sheet, selected ? STYLE_SELECTED : STYLE_PLAIN, end);
}

static const char *label_of(const struct top *top, uint32_t frame)
{
    return top->tally.profile->frames.items[frame].label;
}

static const char *kernel_mark(const struct profile_frame *frame)
{
    return frame->kind == FRAME_KERNEL ? " [k]" : "";
}

/* In the rest of the line. A file's folders give way first, then the file, and then the name. */
static void print_frame(const struct top *top, struct sheet *sheet, int style, uint32_t index)
{
    static const struct profile_frame none = {.label = PROFILE_NO_FRAMES,
                                              .brief = PROFILE_NO_FRAMES};
    const struct profile_frame *frame =
        index == PROFILE_NONE ? &none : &top->tally.profile->frames.items[index];
    int room = sheet_room(sheet) - (int)strlen(kernel_mark(frame));
    struct sentence shorter = {.used = 0};
    const char *text = frame->label;

    if (sheet_measure(text) > room && frame->kind == FRAME_SCRIPT &&
        strchr(text + strlen(frame->name), '/')) {
        sentence_add(&shorter, "%s (%s", frame->name, text_basename(text));
        text = strcmp(frame->brief, frame->name) == 0 && *frame->file ? shorter.text : text;
    }
    sheet_fit(sheet, style, sheet_measure(text) <= room ? text : frame->brief, room);
    sheet_print(sheet, style == STYLE_PLAIN ? STYLE_FAINT : style, "%s", kernel_mark(frame));
}

static const char *thread_label(const struct thread_line *row, char label[TEXT_MAX])
{
    if (strcmp(row->name, row->process) == 0)
        return row->name;
    (void)snprintf(label, TEXT_MAX, "%s (%s)", row->name, row->process);
    return label;
}

struct thread_layout {
    int bar, name, activities;
};

static struct thread_layout lay_out_threads(const struct top *top, const struct sheet *sheet,
                                            struct excerpt excerpt)
{
    struct thread_layout layout = {sheet->width >= 120 ? 20 : sheet->width >= 100 ? 10 : 0, 0, 0};
    int own_name = (int)strlen("PROCESS"), with_process = 0, activities = 0;
    char label[TEXT_MAX];

    for (size_t i = excerpt.first; i < excerpt.first + excerpt.count; i++) {
        const struct thread_line *row = &top->tables.threads.items[i];
        CLEANUP(sheet_free) struct sheet trial = {.uncut = true};

        own_name = MAX(own_name, sheet_measure(row->name));
        with_process = MAX(with_process, sheet_measure(thread_label(row, label)));
        if (print_activities(top, &trial, STYLE_PLAIN, row->times, INT_MAX))
            activities = MAX(activities, MAX(trial.column + 2, ACTIVITY_COLUMNS));
    }
    /* The thread's own name comes first, then its activities, and then its process's name. */
    int room = sheet_room(sheet) - TIME_COLUMNS * 5 - (layout.bar ? layout.bar + 1 : 0) - 1 -
               FUNCTION_COLUMNS;
    layout.name = MIN(own_name, MAX(room, NAME_COLUMNS));
    room -= layout.name;
    layout.activities = room >= ACTIVITY_COLUMNS ? MIN(activities, room) : 0;
    if (with_process - layout.name <= room - layout.activities)
        layout.name = MAX(layout.name, with_process);
    return layout;
}

static void print_thread(const struct top *top, struct sheet *sheet, struct thread_layout layout,
                         const struct thread_line *row, bool selected)
{
    int style = selected ? STYLE_SELECTED : STYLE_PLAIN;
    char label[TEXT_MAX];

    sheet_print(sheet, style, "%7u", row->number);
    for (int state = 0; state < STATE_COUNT; state++)
        sheet_print(sheet, style, "%*s", TIME_COLUMNS,
                    cell_words(row->times.ledger_ns[state]).text);
    sheet_print(sheet, style, " ");
    print_bar(sheet, selected, row->times.ledger_ns, layout.bar);
    sheet_print(sheet, style, "%s", layout.bar ? " " : "");

    int end = sheet->column + layout.name + 1;
    const char *text = thread_label(row, label);
    sheet_fit(sheet, style, sheet_measure(text) <= layout.name ? text : row->name, layout.name);
    sheet_pad(sheet, style, end);
    if (layout.activities)
        print_activities(top, sheet, style, row->times, layout.activities - 2);
    sheet_pad(sheet, style, end + layout.activities);
    if (row->heaviest.ns)
        print_frame(top, sheet, style, row->heaviest.frame);
    if (row->object.ns > row->heaviest.ns / 2 && sheet_room(sheet) > NAME_COLUMNS) {
        sheet_print(sheet, style, " ");
        sheet_fit(sheet, style, label_of(top, row->object.frame), sheet_room(sheet));
    }
    sheet_pad(sheet, style, sheet->width);
    sheet_end_line(sheet);
}

void part_threads(const struct top *top, struct sheet *sheet, struct excerpt excerpt)
{
    static const char *const sorts[] = {"cpu",     "runqueue", "sleep", "uninterruptible",
                                        "off-cpu", "name",     "id"};
    const struct choices *choices = &top->choices;
    enum thread_sort sort = choices->thread_sort;
    bool off_cpu = sort == THREADS_BY_OFF_CPU, tasks = top->tally.profile->view.tasks;
    struct thread_layout layout = lay_out_threads(top, sheet, excerpt);
    const struct column columns[] = {
        {choices->by_process ? "PID"
         : tasks             ? "ID"
                             : "TID",
         7, sort == THREADS_BY_ID},
        {"CPU", TIME_COLUMNS, sort == THREADS_BY_CPU},
        {tasks ? "READY" : "RUNQ", TIME_COLUMNS, off_cpu || sort == THREADS_BY_RUNQUEUE},
        {tasks ? "SUSP" : "SLEEP", TIME_COLUMNS, off_cpu || sort == THREADS_BY_SLEEP},
        {tasks ? "BLOCK" : "UNINT", TIME_COLUMNS, off_cpu || sort == THREADS_BY_UNINTERRUPTIBLE},
        {layout.bar ? " SPLIT" : "", layout.bar ? -layout.bar - 2 : 1, false},
        {choices->by_process ? "PROCESS"
         : tasks             ? "TASK"
                             : "THREAD",
         -layout.name - 1, sort == THREADS_BY_NAME},
        {layout.activities ? "ACTIVITIES" : "", -layout.activities, false},
        {"MOSTLY IN", 0, false},
    };

    print_caption(sheet,
                  choices->by_process ? "Processes"
                  : tasks             ? "Tasks"
                                      : "Threads",
                  top->tables.threads.len, excerpt, sorts[sort]);
    sheet_print(sheet, STYLE_PLAIN, "%s", choices->hide_idle ? ", idle ones hidden" : "");
    if (top->tally.profile->view.comm)
        sheet_print(sheet, STYLE_STRONG, ", with --comm '%s'", top->tally.profile->view.comm);
    print_filter(sheet, choices->thread_filter);
    print_columns(sheet, columns, COUNT_OF(columns));
    for (size_t i = excerpt.first; i < excerpt.first + excerpt.count; i++)
        print_thread(top, sheet, layout, &top->tables.threads.items[i], i == excerpt.selected);
}

void part_functions(const struct top *top, struct sheet *sheet, struct excerpt excerpt)
{
    static const char *const sorts[] = {"share",     "self",    "total",         "cpu",
                                        "cpu-total", "off-cpu", "off-cpu-total", "name"};
    enum export_sort sort = top->choices.function_sort;
    bool by_both = sort == SORT_DEFAULT || sort == SORT_SELF;
    const struct column columns[] = {
        {"ON-CPU", TIME_COLUMNS, by_both || sort == SORT_CPU},
        {"OFF-CPU", TIME_COLUMNS + 1, by_both || sort == SORT_OFF_CPU},
        {"TOTAL ON", TIME_COLUMNS + 2, sort == SORT_TOTAL || sort == SORT_CPU_TOTAL},
        {"TOTAL OFF", TIME_COLUMNS + 2, sort == SORT_TOTAL || sort == SORT_OFF_CPU_TOTAL},
        {"  FUNCTION", 0, sort == SORT_NAME},
    };

    print_caption(sheet, "Functions", top->tables.functions.len, excerpt, sorts[sort]);
    sheet_print(sheet, STYLE_PLAIN, "%s", top->choices.no_kernel ? ", kernel frames hidden" : "");
    print_filter(sheet, top->choices.function_filter);
    print_columns(sheet, columns, COUNT_OF(columns));
    for (size_t i = excerpt.first; i < excerpt.first + excerpt.count; i++) {
        const struct function_line *row = &top->tables.functions.items[i];
        const int64_t ns[] = {row->self_ns[ON_CPU], row->self_ns[OFF_CPU], row->total_ns[ON_CPU],
                              row->total_ns[OFF_CPU]};
        int style = i == excerpt.selected ? STYLE_SELECTED : STYLE_PLAIN;

        for (size_t column = 0; column < COUNT_OF(ns); column++)
            sheet_print(sheet, style, "%*s", columns[column].width, cell_words(ns[column]).text);
        sheet_print(sheet, style, "  ");
        print_frame(top, sheet, style, row->frame);
        sheet_pad(sheet, style, sheet->width);
        sheet_end_line(sheet);
    }
}

/* From `node` outwards, as far as the root or a frame that follows a wait. */
static void print_frames(const struct top *top, struct sheet *sheet, uint32_t node)
{
    const struct profile *profile = top->tally.profile;

    for (; node != PROFILE_ROOT; node = profile->nodes.items[node].parent) {
        uint32_t index = profile->nodes.items[node].frame;
        const struct profile_frame *frame = &profile->frames.items[index];
        bool kernel = frame->kind == FRAME_KERNEL;
        bool wanted = top->choices.focus == FOCUS_FUNCTION && top->choices.focus_id == index;

        if (frame_follows_wait(frame))
            break;
        if (frame->kind == FRAME_STATE || (kernel && top->choices.no_kernel))
            continue;
        sheet_pad(sheet, STYLE_PLAIN, 4);
        struct sentence name = {.used = 0};
        sentence_add(&name, "%s%s", frame->label, kernel_mark(frame));
        sheet_spill(sheet, wanted ? STYLE_STRONG : STYLE_PLAIN, name.text);
        sheet_end_line(sheet);
    }
}

static void print_reason(struct sheet *sheet, int indent, const char *text, int64_t ns,
                         int64_t all_ns)
{
    sheet_pad(sheet, STYLE_PLAIN, indent);
    sheet_print(sheet, STYLE_FAINT, "%5s ", share_words((double)ns, (double)all_ns).text);
    sheet_spill(sheet, STYLE_PLAIN, text);
    sheet_end_line(sheet);
}

/* A line for each, with its share of the waits. */
static void print_reasons(const struct top *top, struct sheet *sheet, int indent,
                          const struct reasons *reasons, int64_t ns)
{
    struct sentence cause = {.used = 0};

    if (reasons->object.ns)
        print_reason(sheet, indent, label_of(top, reasons->object.frame), reasons->object.ns, ns);
    if (!reasons->cause.ns)
        return;
    if (reasons->holder.ns)
        sentence_add(&cause, "%s%s in ", label_of(top, reasons->holder.frame),
                     reasons->holder.ns < reasons->cause.ns ? " and others" : "");
    sentence_add(&cause, "%s", label_of(top, reasons->cause.frame));
    print_reason(sheet, indent, cause.text, reasons->cause.ns, ns);
}

/* The thread's own stack, and then each frame that follows a wait with the stack under it. */
static void print_segments(const struct top *top, struct sheet *sheet, uint32_t leaf)
{
    const struct profile *profile = top->tally.profile;
    const struct profile_node *nodes = profile->nodes.items;
    uint32_t node = leaf;

    while (nodes[node].in_waker && !frame_follows_wait(&profile->frames.items[nodes[node].frame]))
        node = nodes[node].parent;
    if (nodes[node].in_waker) {
        print_segments(top, sheet, nodes[node].parent);
        sheet_pad(sheet, STYLE_PLAIN, 2);
        sheet_spill(sheet, STYLE_STRONG, label_of(top, nodes[node].frame));
        sheet_end_line(sheet);
    }
    print_frames(top, sheet, leaf);
}

static void print_stack(const struct top *top, struct sheet *sheet, const struct stack_line *row)
{
    const struct profile_node *leaf = &top->tally.profile->nodes.items[row->node];

    sheet_print(sheet, STYLE_STRONG, "%s, %s  ", time_words(row->ns).text,
                share_words((double)row->ns, (double)top->tables.stacks_ns).text);
    sheet_print(sheet, STYLE_STATE + leaf->state, "%s",
                view_state_name(&top->tally.profile->view, leaf->state));
    if (leaf->wait_class != WAIT_NONE)
        sheet_print(sheet, STYLE_PLAIN, " (%s)", wait_class_name(leaf->wait_class));
    sheet_end_line(sheet);
    if (!top->tally.profile->view.causes)
        print_reasons(top, sheet, 2, &row->reasons, row->ns);
    print_segments(top, sheet, row->node);
}

void part_waits(const struct top *top, struct sheet *sheet, size_t count)
{
    for (size_t i = 0; i < MIN(top->tables.waits.len, count); i++) {
        const struct wait_line *row = &top->tables.waits.items[i];

        sheet_print(sheet, STYLE_STRONG, "%*s  ", TIME_COLUMNS, time_words(row->ns).text);
        sheet_print(sheet, STYLE_PLAIN, "%-11s ",
                    row->wait_class == WAIT_NONE ? "several" : wait_class_name(row->wait_class));
        print_frame(top, sheet, STYLE_STRONG, row->frame);
        sheet_end_line(sheet);
        print_reasons(top, sheet, TIME_COLUMNS + 2, &row->reasons, row->ns);
    }
    if (!top->tables.waits.len)
        sheet_wrap(sheet, STYLE_PLAIN, "No thread was blocked in this time and mode.");
}

void part_stacks(const struct top *top, struct sheet *sheet)
{
    const struct tables *tables = &top->tables;
    int64_t left_ns = tables->stacks_ns;

    for (size_t i = 0; i < MIN(tables->stacks.len, STACKS_LISTED); i++) {
        print_stack(top, sheet, &tables->stacks.items[i]);
        left_ns -= tables->stacks.items[i].ns;
    }
    if (!tables->stacks.len)
        sheet_wrap(sheet, STYLE_PLAIN,
                   "No stack was sampled in this time and mode; t and m change them.");
    if (tables->stacks.len > STACKS_LISTED) {
        sheet_print(sheet, STYLE_STRONG, "%s in %zu lighter stacks; w saves them all",
                    time_words(left_ns).text, tables->stacks.len - STACKS_LISTED);
        sheet_end_line(sheet);
    }
}
