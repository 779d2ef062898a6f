#include "top/terminal.h"

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS
#include <curses.h>
#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define STYLE_COUNT (STYLE_STATE + STATE_COUNT)
#define ESCAPE_DELAY_MS 50
#define REDRAW_KEY 0x0c /* Ctrl-L */
#define OWN_COLOUR (-1)

static const struct look {
    attr_t attributes;
    short colour;
} looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {A_NORMAL, OWN_COLOUR},
    [STYLE_STRONG] = {A_BOLD, OWN_COLOUR},
    [STYLE_FAINT] = {A_DIM, OWN_COLOUR},
    [STYLE_HEADING] = {A_UNDERLINE, OWN_COLOUR},
    [STYLE_SORTED] = {A_UNDERLINE | A_BOLD, COLOR_CYAN},
    [STYLE_SELECTED] = {A_REVERSE, OWN_COLOUR},
    [STYLE_WARNING] = {A_BOLD, COLOR_RED},
    [STYLE_STATE + STATE_CPU] = {A_NORMAL, COLOR_GREEN},
    [STYLE_STATE + STATE_RUNQUEUE] = {A_NORMAL, COLOR_YELLOW},
    [STYLE_STATE + STATE_SLEEP] = {A_NORMAL, COLOR_CYAN},
    [STYLE_STATE + STATE_UNINTERRUPTIBLE] = {A_NORMAL, COLOR_MAGENTA},
};

struct terminal {
    SCREEN *screen;
    bool colour;
};

int terminal_open(bool colour, struct terminal **out)
{
    struct terminal *terminal = calloc(1, sizeof(*terminal));

    if (!terminal)
        return -ENOMEM;
    terminal->screen = newterm(NULL, stdout, stdin);
    if (!terminal->screen || !tigetstr("cup")) {
        terminal_close(terminal);
        return -ENOTTY;
    }
    /* Ctrl-\ would leave the terminal as it is now. */
    (void)signal(SIGQUIT, SIG_IGN);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    terminal->colour = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short style = 0; style < STYLE_COUNT && terminal->colour; style++)
        init_pair((short)(style + 1), looks[style].colour, OWN_COLOUR);
    *out = terminal;
    return 0;
}

void terminal_close(struct terminal *terminal)
{
    if (terminal && terminal->screen) {
        endwin();
        delscreen(terminal->screen);
        (void)signal(SIGTSTP, SIG_DFL);
    }
    free(terminal);
}

int terminal_key(struct terminal *terminal)
{
    static const int names[][2] = {
        {KEY_UP, TOP_KEY_UP},       {KEY_DOWN, TOP_KEY_DOWN},     {KEY_LEFT, TOP_KEY_LEFT},
        {KEY_RIGHT, TOP_KEY_RIGHT}, {KEY_PPAGE, TOP_KEY_PAGE_UP}, {KEY_NPAGE, TOP_KEY_PAGE_DOWN},
        {KEY_HOME, TOP_KEY_HOME},   {KEY_END, TOP_KEY_END},       {KEY_ENTER, '\n'},
        {KEY_BTAB, '\t'},           {KEY_BACKSPACE, 0x7f},
    };

    set_term(terminal->screen);
    for (int key; (key = getch()) != ERR;) {
        if (key == REDRAW_KEY || key == KEY_RESIZE)
            clearok(curscr, true);
        else if (key <= UCHAR_MAX)
            return key;
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (names[i][0] == key)
                return names[i][1];
    }
    return -1;
}

/* ncurses misses a change of size that comes while it is dealing with the one before. */
static void follow_size(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
}

int terminal_draw(struct terminal *terminal, struct top *top)
{
    follow_size();

    CLEANUP(sheet_free) struct sheet sheet = {.width = COLS};
    int line = 0;

    top_draw(top, &sheet, LINES);
    if (sheet.out_of_memory)
        return -ENOMEM;
    erase();
    array_each (glyph, &sheet.glyphs) {
        if (glyph->character == L'\n') {
            if (move(++line, 0) == ERR)
                break;
            continue;
        }
        attrset(looks[glyph->style].attributes |
                (terminal->colour ? COLOR_PAIR(glyph->style + 1) : 0));
        addnwstr(&glyph->character, 1);
    }
    attrset(A_NORMAL);
    refresh();
    return 0;
}
