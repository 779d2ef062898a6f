/* Reads a command's arguments, as the table of options says. */
#pragma once

#include "cli/options.h"
#include "monitor/endpoints.h"

/* argv[0] is the command's name. Returns an exit status, having printed any mistake. */
int command_line_parse(const struct command *command, int argc, char **argv, struct arguments *out);

/* Also after a failure. */
void arguments_free(struct arguments *arguments);

/* Either time may be NULL, and both are borrowed. `options` name them in an error, -EINVAL. */
int command_line_set_window(struct view *view, const char *const options[2], const char *from,
                            const char *to, struct error *error);

/* Takes the parameters as the view options of `report`. */
view_parser command_line_with_view;
