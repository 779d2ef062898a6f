#include "top/top.h"

#include <string.h>

#define ESCAPE 0x1b
#define DELETE 0x7f
#define CONTROL(letter) ((letter) & 0x1f)
#define FAR (INT_MAX / 2)

void top_free(struct top *top)
{
    tables_free(&top->tables);
    tally_free(&top->tally);
}

static int row_count(const struct top *top, enum pane_kind kind)
{
    return (int)(kind == PANE_THREADS ? top->tables.threads.len : top->tables.functions.len);
}

static uint32_t row_id(const struct top *top, enum pane_kind kind, int row)
{
    return kind == PANE_THREADS ? top->tables.threads.items[row].id
                                : top->tables.functions.items[row].frame;
}

int top_update(struct top *top)
{
    int result = tables_fill(&top->tables, &top->tally, &top->choices);

    for (enum pane_kind kind = 0; kind < PANE_COUNT; kind++) {
        struct pane *pane = &top->panes[kind];
        int count = row_count(top, kind);

        pane->selected = pane->pinned ? MAX(0, MIN(pane->selected, count - 1)) : 0;
        for (int row = 0; row < count && pane->pinned; row++)
            if (row_id(top, kind, row) == pane->id)
                pane->selected = row;
    }
    return result;
}

void top_set_mode(struct top *top, enum view_mode mode)
{
    top->choices.mode = mode;
    top->choices.thread_sort = mode == MODE_OFF_CPU ? THREADS_BY_OFF_CPU : THREADS_BY_CPU;
    top->choices.function_sort = SORT_DEFAULT;
    top->panes[PANE_THREADS].pinned = top->panes[PANE_FUNCTIONS].pinned = false;
}

static void next_mode(struct top *top)
{
    enum view_mode mode = top->choices.mode;

    if (mode == MODE_GIL)
        error_set(&top->message, 0, "With --mode gil, the mode can't change.");
    else
        top_set_mode(top, mode == MODE_OFF_CPU ? MODE_WALL : mode + 1);
}

static void next_sort(struct top *top, int step)
{
    /* As the columns stand. */
    static const enum export_sort sorts[] = {SORT_DEFAULT, SORT_CPU,       SORT_OFF_CPU,
                                             SORT_SELF,    SORT_CPU_TOTAL, SORT_OFF_CPU_TOTAL,
                                             SORT_TOTAL,   SORT_NAME};
    struct choices *choices = &top->choices;
    int count = COUNT_OF(sorts), place = 0;

    top->panes[top->active].pinned = false;
    if (top->active == PANE_THREADS) {
        choices->thread_sort =
            ((int)choices->thread_sort + THREAD_SORT_COUNT + step) % THREAD_SORT_COUNT;
        return;
    }
    while (place < count - 1 && sorts[place] != choices->function_sort)
        place++;
    choices->function_sort = sorts[(place + count + step) % count];
}

static void move(struct top *top, int rows)
{
    struct pane *pane = &top->panes[top->active];
    int count = row_count(top, top->active);

    if (top->page != PAGE_TABLES) {
        top->scroll = MAX(0, MIN(top->scroll + rows, FAR));
    } else if (count) {
        pane->selected = MAX(0, MIN(pane->selected + rows, count - 1));
        pane->id = row_id(top, top->active, pane->selected);
        pane->pinned = pane->selected > 0;
    }
}

/* Returns whether it was a key that moves. */
static bool press_motion(struct top *top, int key)
{
    int page = MAX(1, top->page == PAGE_TABLES ? top->panes[top->active].height : top->page_height);
    const struct {
        int key, rows;
    } motions[] = {
        {TOP_KEY_UP, -1},         {'k', -1},
        {TOP_KEY_DOWN, 1},        {'j', 1},
        {TOP_KEY_PAGE_UP, -page}, {TOP_KEY_PAGE_DOWN, page},
        {TOP_KEY_HOME, -FAR},     {TOP_KEY_END, FAR},
    };

    for (size_t i = 0; i < COUNT_OF(motions); i++) {
        if (motions[i].key == key) {
            move(top, motions[i].rows);
            return true;
        }
    }
    return false;
}

/* The key of the page that is open closes it. */
static void turn_to(struct top *top, enum top_page page)
{
    top->page = top->page == page ? PAGE_TABLES : page;
    top->scroll = 0;
    top->choices.focus = FOCUS_NONE;
}

int top_restart(struct top *top, const char *path, const struct view *view, struct error *error)
{
    top->restarted = top->tally.profile != NULL;
    top->panes[PANE_THREADS].pinned = top->panes[PANE_FUNCTIONS].pinned = false;
    if (top->page == PAGE_STACKS)
        turn_to(top, PAGE_TABLES);
    top_free(top);
    return tally_init(&top->tally, path, view, error);
}

static void open_stacks(struct top *top)
{
    int row = top->panes[top->active].selected;

    if (row >= row_count(top, top->active))
        return;
    turn_to(top, PAGE_STACKS);
    top->choices.focus_id = row_id(top, top->active, row);
    top->choices.focus = top->active == PANE_THREADS ? FOCUS_THREAD : FOCUS_FUNCTION;
    if (top->active == PANE_THREADS)
        (void)snprintf(top->focus_name, sizeof(top->focus_name), "of %s (%u)",
                       top->tables.threads.items[row].name, top->tables.threads.items[row].number);
    else
        (void)snprintf(top->focus_name, sizeof(top->focus_name), "through %s",
                       top->tables.functions.items[row].label);
}

static void press_in_tables(struct top *top, int key)
{
    switch (key) {
    case '\t':
        if (!top->no_threads)
            top->active = top->active == PANE_THREADS ? PANE_FUNCTIONS : PANE_THREADS;
        break;
    case '\n':
    case TOP_KEY_RIGHT:
        open_stacks(top);
        break;
    case 's':
    case 'S':
        next_sort(top, key == 's' ? 1 : -1);
        break;
    case '/':
        top->prompt = PROMPT_FILTER;
        break;
    case ESCAPE:
        top->choices.thread_filter[0] = top->choices.function_filter[0] = '\0';
        break;
    case 'b':
        top->choices.by_process = !top->choices.by_process;
        top->panes[PANE_THREADS].pinned = false;
        break;
    default:
        break;
    }
}

static void edit(char *text, size_t size, int key)
{
    size_t length = strlen(text);

    if (key == CONTROL('u')) {
        length = 0;
    } else if (key == DELETE || key == '\b') {
        while (length && (text[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < size) {
        text[length++] = (char)key;
    }
    text[length] = '\0';
}

static enum top_action press_in_prompt(struct top *top, int key)
{
    enum top_prompt prompt = top->prompt;

    if (key == '\n' || key == ESCAPE || prompt == PROMPT_REPLACE)
        top->prompt = PROMPT_NONE;
    if (prompt == PROMPT_REPLACE) {
        if (key == 'y' || key == 'Y')
            return TOP_REPLACE;
        error_set(&top->message, 0, "Not saved.");
        return TOP_CONTINUE;
    }
    if (prompt == PROMPT_SAVE) {
        edit(top->path, sizeof(top->path), key);
        return key == '\n' ? TOP_SAVE : TOP_CONTINUE;
    }
    edit(top->active == PANE_THREADS ? top->choices.thread_filter : top->choices.function_filter,
         FILTER_MAX, key == ESCAPE ? CONTROL('u') : key);
    top->panes[top->active].pinned = false;
    return TOP_CONTINUE;
}

enum top_action top_press(struct top *top, int key)
{
    top->message.text[0] = '\0';
    if (top->prompt != PROMPT_NONE)
        return press_in_prompt(top, key);
    if (press_motion(top, key))
        return TOP_CONTINUE;
    switch (key) {
    case 'q':
        return TOP_QUIT;
    case 'h':
    case '?':
        turn_to(top, PAGE_HELP);
        break;
    case 'c':
        turn_to(top, PAGE_WAITS);
        break;
    case 'd':
        turn_to(top, PAGE_QUALITY);
        break;
    case 'm':
        next_mode(top);
        break;
    case 't':
        top->choices.since_start = !top->choices.since_start;
        break;
    case 'i':
        top->choices.hide_idle = !top->choices.hide_idle;
        break;
    case 'u':
        top->choices.no_kernel = !top->choices.no_kernel;
        break;
    case 'p':
    case ' ':
        top->frozen = !top->frozen;
        break;
    case 'w':
        top->prompt = PROMPT_SAVE;
        top->path[0] = '\0';
        break;
    default:
        if (top->page == PAGE_TABLES)
            press_in_tables(top, key);
        else if (key == ESCAPE || key == TOP_KEY_LEFT || key == '\n' || key == DELETE)
            turn_to(top, PAGE_TABLES);
    }
    return TOP_CONTINUE;
}
