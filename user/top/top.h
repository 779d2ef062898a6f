/* The live view: what it shows, and how keys change that. It knows nothing of terminals. */
#pragma once

#include "store/rows.h"
#include "top/sheet.h"
#include "top/tables.h"

#include <limits.h>

enum pane_kind {
    PANE_THREADS,
    PANE_FUNCTIONS,
    PANE_COUNT,
};

/* Until the user moves in it, a pane's first row is the selected one. */
struct pane {
    int selected, first, height;
    bool pinned; /* the selection follows `id` as the rows change places */
    uint32_t id;
};

enum top_page {
    PAGE_TABLES,
    PAGE_STACKS,
    PAGE_WAITS,
    PAGE_QUALITY,
    PAGE_HELP,
};

enum top_prompt {
    PROMPT_NONE,
    PROMPT_FILTER,
    PROMPT_SAVE,
    PROMPT_REPLACE,
};

/* Starts zeroed, with `choices` to be filled in, and then top_restart(). */
struct top {
    struct tally tally;
    struct choices choices;
    struct tables tables;
    bool no_threads; /* there is no pane for them */

    int64_t elapsed_ns;
    bool restarted;        /* the tally no longer goes back to the start */
    bool frozen;           /* the user has paused the view, and the tally isn't to advance */
    bool recording_paused; /* by a signal */
    bool ended;            /* the target has gone */

    enum top_page page;
    int scroll, page_height; /* of any page but the tables */
    struct pane panes[PANE_COUNT];
    enum pane_kind active;
    char focus_name[256];

    enum top_prompt prompt;
    char path[PATH_MAX];  /* to save to; empty for TOP_DEFAULT_PATH */
    struct error message; /* shown until the next key */
};

void top_free(struct top *top);

/* Forgets all times, and follows this recording. Call top_update() afterwards. */
int top_restart(struct top *top, const char *path, const struct view *view, struct error *error);

/* Makes the tables agree with the tally and the choices. Returns 0 or -ENOMEM. */
int top_update(struct top *top);

/* The sorting that suits a mode. */
void top_set_mode(struct top *top, enum view_mode mode);

/* Keys are bytes of UTF-8, and these. */
enum top_key {
    TOP_KEY_UP = 0x100,
    TOP_KEY_DOWN,
    TOP_KEY_LEFT,
    TOP_KEY_RIGHT,
    TOP_KEY_PAGE_UP,
    TOP_KEY_PAGE_DOWN,
    TOP_KEY_HOME,
    TOP_KEY_END,
};

enum top_action {
    TOP_CONTINUE,
    TOP_QUIT,
    TOP_SAVE,    /* to `path`; if that exists, the caller sets PROMPT_REPLACE instead */
    TOP_REPLACE, /* save, whether it exists or not */
};

/* Call top_update() afterwards. */
enum top_action top_press(struct top *top, int key);

/* Fills a screen of this height. Scrolls what needs it. */
void top_draw(struct top *top, struct sheet *sheet, int height);

/* The tables as plain text, with up to `rows` in each. */
void top_snapshot(const struct top *top, struct sheet *sheet, size_t rows);
