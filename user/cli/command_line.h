/* Reads a command's arguments, as the table of options says. */
#pragma once

#include "cli/options.h"

/* argv[0] is the command's name. Returns an exit status, having printed any mistake. */
int command_line_parse(const struct command *command, int argc, char **argv, struct arguments *out);

/* Also after a failure. */
void arguments_free(struct arguments *arguments);
