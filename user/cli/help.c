#include "cli/help.h"

#include <string.h>

#define COLUMNS 80
#define TERM_COLUMNS 28

/* How a command's help is laid out. */
struct help_style {
    void (*title)(const struct command *command);
    void (*heading)(const char *text);
    void (*entry)(const char *term, const char *meaning);
    void (*example)(const struct command_example *example, bool first);
};

/* Breaks lines between words. The cursor is in column `indent`. */
static void print_wrapped(const char *text, int indent, int columns)
{
    size_t room = (size_t)(columns - indent);
    const char *space;

    for (; strlen(text) > room && (space = memrchr(text, ' ', room + 1)); text = space + 1)
        printf("%.*s\n%*s", (int)(space - text), text, indent, "");
    puts(text);
}

static void plain_title(const struct command *command)
{
    print_wrapped(command->usage,
                  printf("Usage: dwell %s%s", command->name, *command->usage ? " " : ""), COLUMNS);
    putchar('\n');
    print_wrapped(command->description, 0, COLUMNS);
}

static void plain_heading(const char *text)
{
    printf("\n%s:\n", text);
}

static void plain_entry(const char *term, const char *meaning)
{
    int used = printf("  %s%s", strncmp(term, "--", 2) == 0 ? "    " : "", term);

    if (used > TERM_COLUMNS - 2)
        printf("\n%*s", TERM_COLUMNS, "");
    else
        printf("%*s", TERM_COLUMNS - used, "");
    print_wrapped(meaning, TERM_COLUMNS, COLUMNS);
}

static void plain_example(const struct command_example *example, bool first)
{
    if (first)
        plain_heading("Examples");
    if (example->line)
        printf("  # %s\n  %s\n", example->meaning, example->line);
}

static void markdown_title(const struct command *command)
{
    printf("\n### dwell %s\n\n`dwell %s%s%s`\n\n", command->name, command->name,
           *command->usage ? " " : "", command->usage);
    print_wrapped(command->description, 0, 100);
}

static void markdown_heading(const char *text)
{
    printf("\n%s:\n\n| Name | Meaning |\n|---|---|\n", text);
}

static void markdown_entry(const char *term, const char *meaning)
{
    printf("| `%s` | ", term);
    for (; *meaning; meaning++)
        printf("%s%c", strchr("<[*_", *meaning) ? "\\" : "", *meaning);
    puts(" |");
}

static void markdown_example(const struct command_example *example, bool first)
{
    if (first)
        puts("\nExamples:\n\n```sh");
    if (example->line)
        printf("# %s\n%s\n", example->meaning, example->line);
    else
        puts("```");
}

static void print_option(const struct option_row *row, const struct help_style *style)
{
    char letter[] = {'-', row->letter, ',', ' ', '\0'}, term[64], choices[256] = "", meaning[512];

    /* Formats have a list of their own. */
    if (row->choices)
        option_list_choices(row, choices, sizeof(choices));
    (void)snprintf(term, sizeof(term), "%s--%s%s%s", row->letter ? letter : "", row->name,
                   row->value ? " " : "", row->value ?: "");
    (void)snprintf(meaning, sizeof(meaning), row->initial ? "%s%s%s (default %s)" : "%s%s%s%s",
                   row->help, *choices ? ": " : "", choices, row->initial ?: "");
    style->entry(term, meaning);
}

static void print_formats(const struct help_style *style)
{
    char term[64];

    style->heading("Formats, and their endings");
    for (const struct format *format = formats; format->name; format++) {
        (void)snprintf(term, sizeof(term), "%s (%s)", format->name, format->endings[0]);
        style->entry(term, format->summary);
    }
}

static void print_command(const struct command *command, const struct help_style *style)
{
    style->title(command);
    for (enum option_group group = 0; group < GROUP_COUNT; group++) {
        bool begun = false, has_formats = false;

        each_option_of (row, command) {
            if (row->group != group || !row->help)
                continue;
            if (!begun)
                style->heading(option_headings[group]);
            begun = true;
            has_formats |= row->kind == TAKES_FORMAT;
            print_option(row, style);
        }
        if (has_formats)
            print_formats(style);
    }
    const struct command_example *example = command->examples;
    do
        style->example(example, example == command->examples);
    while (example++->line);
}

void help_print_command(const struct command *command)
{
    print_command(command,
                  &(struct help_style){plain_title, plain_heading, plain_entry, plain_example});
}

void help_print_reference(void)
{
    puts("\n| Command | Use |\n|---|---|");
    for (const struct command *command = commands; command->name; command++)
        markdown_entry(command->name, command->summary);
    for (const struct command *command = commands; command->name; command++)
        print_command(command, &(struct help_style){markdown_title, markdown_heading,
                                                    markdown_entry, markdown_example});
    putchar('\n');
}

void help_print_overview(FILE *out)
{
    (void)fputs(
        "dwell shows where every thread's time went: running, waiting for a CPU, or blocked.\n"
        "\nUsage: dwell COMMAND [OPTION]...\n\n",
        out);
    for (const struct command *command = commands; command->name; command++)
        (void)fprintf(out, "  %-9s %s\n", command->name, command->summary);
    (void)fputs(
        "\nExamples:\n"
        "  sudo dwell record -- make -j8       a command and all that it starts\n"
        "  sudo dwell record -p 1234 -d 10     a running process, for 10 seconds\n"
        "  dwell report -o p.speedscope.json   export the last recording\n"
        "\n'dwell COMMAND --help' has each command's options; 'dwell --version' the version.\n",
        out);
}

static void print_values(const struct option_row *row)
{
    static const char *const offers[][2] = {
        {"FILE", "files"}, {"DIR", "folders"}, {"PATH", "folders"}, {"PID,...", "pids"}};
    const char *offer = "words";

    for (size_t i = 0; i < COUNT_OF(offers); i++)
        if (strcmp(row->value, offers[i][0]) == 0)
            offer = offers[i][1];
    puts(offer);
    for (size_t i = 0; option_choice(row, i); i++)
        printf("%s:\n", option_choice(row, i));
}

static bool is_written(const struct option_row *row, const char *word)
{
    if (strncmp(word, "--", 2) == 0)
        return strcmp(word + 2, row->name) == 0;
    return row->letter && strcmp(word, (char[]){'-', row->letter, '\0'}) == 0;
}

void help_print_completions(int count, char **words)
{
    const struct command *command = count > 1 ? command_named(words[0]) : NULL;

    if (!command) {
        puts("words\n--help:list the commands\n--version:show the version");
        for (command = commands; command->name; command++)
            printf("%s:%s\n", command->name, command->summary);
        return;
    }
    each_option_of (row, command) {
        if (row->value && is_written(row, words[count - 2])) {
            print_values(row);
            return;
        }
    }
    if (command->words == WORDS_RECORDINGS && *words[count - 1] != '-') {
        puts("recordings");
        return;
    }
    puts("words");
    each_option_of (row, command)
        if (row->help)
            printf("--%s:%s\n", row->name, row->help);
}
