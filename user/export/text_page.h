/* What the parts of the text summary share. */
#pragma once

#include "base/map.h"
#include "export/export.h"
#include "profile/sites.h"
#include "profile/words.h"

#define UNLIMITED_WIDTH (1 << 24)
#define WORTH_SHOWING 16 /* columns of a name */

struct text_page {
    const struct profile *profile;
    const struct export_options *options;
    const struct call_site *sites;
    FILE *out;
    int width;      /* of a table's row; UNLIMITED_WIDTH off a terminal */
    int text_width; /* at which sentences are broken */
};

/* `sites` may be NULL if no table needs them. */
struct text_page page_begin(const struct profile *profile, const struct export_options *options,
                            const struct call_site *sites, FILE *out);
void page_quality(const struct text_page *page);

/* How many rows a table has: --limit, or else `usual`. */
size_t page_rows(const struct text_page *page, size_t usual);

/* A blank line, and a line in bold. */
void page_heading(const struct text_page *page, const char *format, ...) PRINTF_LIKE(2);

/* The columns that UTF-8 text takes on a terminal. */
int text_columns(const char *text);

/* Writes text, which a terminal gets cut with "..." to `room` columns. Returns those it took. */
int page_fit(const struct text_page *page, const char *text, int room);

/* Writes lines broken at spaces. The first starts with `lead`, and the rest are indented as far. */
void page_wrap(const struct text_page *page, const char *lead, const char *text);

/* A time in a table, where nothing is a dash. */
struct words cell_words(int64_t ns);

static inline const struct profile_frame *page_frame_of(const struct text_page *page, uint32_t node)
{
    return &page->profile->frames.items[page->profile->nodes.items[node].frame];
}

/* Adds an item to a list such as "gc 1.20 s, import 300 ms". */
void list_time(struct sentence *list, const char *name, int64_t ns);

/* Times by name. It starts zeroed. Names are borrowed, and told apart by address. */
struct ranking {
    ARRAY(struct ranked) entries;
    struct map places;
    bool failed;
};

void ranking_free(struct ranking *ranking);
void ranking_add(struct ranking *ranking, const char *name, int64_t ns);

/* Writes a line of the largest, if there are any, and the sum of the rest. Returns 0 or -ENOMEM. */
int page_rank(const struct text_page *page, const char *lead, struct ranking *ranking);

/* The cgroup that all processes are in, or NULL. */
const char *common_cgroup(const struct profile *profile);

/* Services and containers are worth naming; the root and a login session are not. */
bool cgroup_tells(const char *cgroup);

/* The tables. Each returns 0 or -ENOMEM. */
int page_path(const struct text_page *page);
int page_threads(const struct text_page *page);
int page_functions(const struct text_page *page);
int page_waits(const struct text_page *page);
int page_stalls(const struct text_page *page);
int page_task_waits(
    const struct text_page *page);            /* with view.tasks, or else those of options->tasks */
int page_tasks(const struct text_page *page); /* with view.tasks, for states and threads */
