/* Prints the tables of commands and options: for a terminal, for the manual, and for a shell. */
#pragma once

#include "cli/options.h"

void help_print_overview(FILE *out);
void help_print_command(const struct command *command);

/* Every command's help in Markdown, as docs/commands.md has it. */
void help_print_reference(void);

/*
 * `words` are those typed after "dwell", of which the last is being completed. Prints what the
 * shell should offer (words, files, folders, pids or recordings), and after "words", a line for
 * each one: the word, a colon and its meaning.
 */
void help_print_completions(int count, char **words);
