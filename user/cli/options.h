/*
 * The commands and their options. Parsing, --help, the reference, the manual page and the
 * completions are all made from these two tables.
 */
#pragma once

#include "cli/arguments.h"

enum command_bit {
    RECORD = 1 << 0,
    REPORT = 1 << 1,
    TOP = 1 << 2,
    DIFF = 1 << 3,
    MONITOR = 1 << 4,
    CHECK = 1 << 5,
    DUMP = 1 << 6,
};

enum command_words {
    WORDS_NONE,
    WORDS_COMMAND, /* options end at its first word */
    WORDS_RECORDINGS,
};

struct command_example {
    const char *line, *meaning;
};

struct command {
    const char *name;
    enum command_bit bit;
    int (*run)(const struct arguments *arguments); /* returns an exit status */
    enum command_words words;
    const char *summary, *usage, *description;
    const struct command_example *examples; /* ends with a NULL line */
};

/* What an option takes, and so the type of its field. */
enum option_kind {
    TAKES_NOTHING,  /* bool */
    TAKES_LEVEL,    /* nothing either: an enum, raised to `least` */
    TAKES_OWN_NAME, /* nothing either: a const char *, set to `name` */
    TAKES_TEXT,     /* const char *; one of `choices`, if there are any */
    TAKES_TEXTS,    /* struct text_list */
    TAKES_FORMAT,   /* const char *, the name of an output format */
    TAKES_CHOICE,   /* an enum: `least` for the first of `choices`, and so on */
    TAKES_IDS,      /* struct id_list */
    TAKES_NUMBER,   /* struct typed_amount, like the next three */
    TAKES_PERCENT,
    TAKES_SIZE,
    TAKES_TIME,
};

struct option_row {
    unsigned commands; /* the bits of those that have it */
    enum option_group group;
    char letter;
    const char *name;
    const char *value; /* its placeholder. FILE, DIR, PATH and PID say what a shell completes */
    enum option_kind kind;
    size_t field;     /* its offset in struct arguments */
    const char *help; /* NULL for another spelling, which is not listed */

    const char *initial;        /* the default, as a user would type it */
    const char *const *choices; /* ends with NULL */
    int64_t least, most;        /* `most` is 0 for no limit */
    bool needs_unit;            /* it decides what is deleted, so none is guessed */
    const char *expects;        /* completes "--name takes ...", where the kind says too little */
};

/* Each ends with a row whose name is NULL. Two options may share a name if no command has both. */
extern const struct command commands[];
extern const struct option_row option_rows[];

extern const char *const option_headings[GROUP_COUNT];

#define each_option_of(row, command)                                   \
    for (const struct option_row *row = option_rows; row->name; row++) \
        if (row->commands & (command)->bit)

/* NULL if there is none. */
const struct command *command_named(const char *name);

/* The words that an option takes, in turn; NULL after the last. */
const char *option_choice(const struct option_row *row, size_t index);

/* Those words as "a, b or c". */
const char *option_list_choices(const struct option_row *row, char *text, size_t size);
