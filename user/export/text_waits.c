/* The summary's tables of waits: those that took the most time in all, and the longest. */
#include "export/text_page.h"
#include "profile/query.h"
#include "profile/wait_table.h"

#include <errno.h>
#include <string.h>

#define WAIT_ROWS 5
#define LONGEST_ROWS 4
#define DETAIL_INDENT 11
/* A second cause or waker is shown if it has a fifth of the time. */
#define SECOND_DIVISOR 5

struct wait_page {
    const struct text_page *page;
    const struct profile_frame *frames;
    bool with_processes; /* the waits are in more than one */
};

/* Only the innermost of a script's frames gets its file, to leave room for callers. */
static void put_chain(const struct wait_page *waits, const struct site_chain *chain, int room)
{
    const struct text_page *page = waits->page;
    bool located = false;

    for (size_t i = 0; i < SITE_CHAIN_LENGTH && chain->frames[i] != PROFILE_NONE; i++) {
        const struct profile_frame *frame = &waits->frames[chain->frames[i]];
        if (i && room < 3 + MIN(text_columns(frame->brief), WORTH_SHOWING))
            break;
        room -= fprintf(page->out, "%s", i ? " < " : "");
        bool whole = !located && text_columns(frame->label) <= room;
        room -= page_fit(page, whole ? frame->label : frame->brief, room);
        located |= frame->kind == FRAME_SCRIPT || frame->line;
    }
}

static void put_site(const struct wait_page *waits, const struct wait_site *site, int room)
{
    const struct text_page *page = waits->page;
    const struct profile_node *process = &page->profile->nodes.items[site->process];
    const char *tail = site->never_ran ? "  (never ran)" : "";
    bool with_process = waits->with_processes;

    room -= fprintf(page->out, "%-10s  ", wait_site_class(site)) + (int)strlen(tail);
    if (site->process && process->parent) {
        room -= page_fit(page, page_frame_of(page, process->parent)->label, room / 3);
        room -= fprintf(page->out, " / ");
        with_process = true;
    }
    if (with_process && site->process && process->frame != site->chain.frames[0]) {
        room -= page_fit(page, page_frame_of(page, site->process)->label, room / 2);
        room -= fprintf(page->out, ": ");
    }
    (void)fputs(site->chain.frames[0] == PROFILE_NONE ? PROFILE_NO_FRAMES : "", page->out);
    put_chain(waits, &site->chain, room);
    (void)fprintf(page->out, "%s\n", tail);
}

/* Adds a label that is in brackets, without them. */
static void add_bare(struct sentence *text, const char *lead, const struct profile_frame *frame)
{
    sentence_add(text, "%s%.*s", lead, (int)strlen(frame->label) - 2, frame->label + 1);
}

static void add_cause(const struct wait_page *waits, struct sentence *text,
                      const struct wait_cause *cause)
{
    const struct profile_frame *first = &waits->frames[cause->first];

    if (first->kind == FRAME_ENDING)
        sentence_add(text, "%s", first->label);
    else
        add_bare(text, "", first);
    if (cause->last != cause->first)
        add_bare(text, ", itself ", &waits->frames[cause->last]);
    if (cause->among_others)
        sentence_add(text, " and others");
    if (cause->function != PROFILE_NONE)
        sentence_add(text, " in %s", waits->frames[cause->function].brief);
}

/* On the same line as what came before, if there is room. */
static void put_detail(const struct wait_page *waits, const char *text, int *room)
{
    const struct text_page *page = waits->page;

    if (*room >= text_columns(text) + 2) {
        *room -= fprintf(page->out, "; ");
    } else {
        (void)fprintf(page->out, "%s%*s", *room < 0 ? "" : "\n", DETAIL_INDENT, "");
        *room = page->width - DETAIL_INDENT;
    }
    *room -= page_fit(page, text, *room);
    *room = MAX(0, *room);
}

static void put_waker(const struct wait_page *waits, const struct wait_part *part, int64_t wait_ns)
{
    const struct text_page *page = waits->page;
    int room = page->width - fprintf(page->out, "%*s%s ", DETAIL_INDENT, "",
                                     share_words((double)part->ns, (double)wait_ns).text);

    room -= page_fit(page, waits->frames[part->waker.frame].label, room);
    if (part->waker.chain.frames[0] != PROFILE_NONE && room > WORTH_SHOWING) {
        room -= fprintf(page->out, " in ");
        put_chain(waits, &part->waker.chain, room);
    }
    (void)fputc('\n', page->out);
}

static bool is_shown(const struct wait_group *group, const struct wait_part *parts, size_t rank)
{
    return rank < 2 && parts[rank].ns > (rank ? group->ns / SECOND_DIVISOR : 0);
}

static void put_details(const struct wait_page *waits, const struct wait_group *group)
{
    struct sentence text = {.used = 0};
    int room = -1;
    /* Its class says it all. */
    bool is_plain = group->site.wait_class == WAIT_TIMER && !group->objects[0].ns;

    if (group->site.call != PROFILE_NONE && !is_plain)
        sentence_add(&text, "%s", waits->frames[group->site.call].brief);
    if (group->objects[0].ns)
        add_bare(&text, text.used ? " " : "", &waits->frames[group->objects[0].object]);
    if (group->objects[1].ns)
        sentence_add(&text, " (%s) and others",
                     share_words((double)group->objects[0].ns, (double)group->ns).text);
    if (text.used)
        put_detail(waits, text.text, &room);
    for (size_t rank = 0;
         waits->page->profile->has_causes && !is_plain && is_shown(group, group->causes, rank);
         rank++) {
        text.used = 0;
        sentence_add(&text, "%s ",
                     share_words((double)group->causes[rank].ns, (double)group->ns).text);
        add_cause(waits, &text, &group->causes[rank].cause);
        put_detail(waits, text.text, &room);
    }
    (void)fputs(room < 0 ? "" : "\n", waits->page->out);
    for (size_t rank = 0; is_shown(group, group->wakers, rank); rank++)
        put_waker(waits, &group->wakers[rank], group->ns);
}

static struct words count_words(const struct wait_group *group)
{
    struct words words = {"-"};
    const char *mark = group->estimated ? "~" : "";
    double count = group->count;

    if (count >= 1e7)
        (void)snprintf(words.text, sizeof(words.text), "%s%.0fM", mark, count / 1e6);
    else if (count >= 1e5)
        (void)snprintf(words.text, sizeof(words.text), "%s%.0fk", mark, count / 1e3);
    else if (count > 0)
        (void)snprintf(words.text, sizeof(words.text), "%s%.0f", mark, MAX(count, 1));
    return words;
}

static void put_groups(const struct wait_page *waits, struct wait_table *table)
{
    const struct text_page *page = waits->page;
    struct wait_group *groups = table->groups.items;
    size_t count = table->groups.len, first_idle = 0, limit = page_rows(page, WAIT_ROWS);

    page_heading(page, "%9s%7s%8s%8s%8s  %-10s  Top waits (f < its caller)", "time", "count",
                 "median", "p99", "longest", "on");
    /* Threads that never ran come last, but their longest wait is shown: it may be a hang. */
    while (first_idle < count && !groups[first_idle].site.never_ran)
        first_idle++;
    if (first_idle < count && first_idle >= limit && limit > 1)
        groups[limit - 1] = groups[first_idle];
    for (const struct wait_group *group = groups; group < groups + MIN(count, limit); group++) {
        int used = fprintf(page->out, "%9s%7s%8s%8s%8s  ", time_words(group->ns).text,
                           count_words(group).text, cell_words(group->median_ns).text,
                           cell_words(group->p99_ns).text, cell_words(group->longest_ns).text);

        put_site(waits, &group->site, page->width - used);
        put_details(waits, group);
    }
}

static void put_longest(const struct wait_page *waits, const struct wait_table *table)
{
    const struct text_page *page = waits->page;
    size_t count = MIN(table->longest.len, page_rows(page, LONGEST_ROWS));

    if (count)
        page_heading(page, "%9s%9s  %-20s  %-10s  Longest waits", "length", "at", "thread", "on");
    for (const struct listed_wait *listed = table->longest.items; count-- > 0; listed++) {
        char tid[16];
        int used = fprintf(page->out, "%9s%9s  ", time_words(listed->wait.length_ns).text,
                           profile_moment_words(page->profile, listed->wait.time_ns).text);
        int size = snprintf(tid, sizeof(tid), " %u", listed->wait.tid);

        size += page_fit(page, listed->wait.thread, 20 - size);
        (void)fprintf(page->out, "%s%*s  ", tid, MAX(0, 20 - size), "");
        put_site(waits, &listed->site, page->width - used - 22);
    }
}

int page_waits(const struct text_page *page)
{
    CLEANUP(wait_table_free) struct wait_table table = {0};
    struct wait_page waits = {.page = page, .frames = page->profile->frames.items};
    size_t processes = 0;

    if (wait_table_make(page->profile, page->sites, &table) < 0)
        return -ENOMEM;
    for (uint32_t i = PROFILE_ROOT + 1; i < page->profile->nodes.len; i++)
        processes += page->sites[i].root == i;
    waits.with_processes = processes > 1;
    if (table.groups.len)
        put_groups(&waits, &table);
    put_longest(&waits, &table);
    return 0;
}
