/* What the commands share: their entry points, exit statuses, and messages on standard error. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define EXIT_USAGE 2
#define EXIT_SLOWER 3

struct arguments;

/* Each returns an exit status. */
int command_record(const struct arguments *arguments);
int command_report(const struct arguments *arguments);
int command_top(const struct arguments *arguments);
int command_dump(const struct arguments *arguments);
int command_diff(const struct arguments *arguments);
int command_monitor(const struct arguments *arguments);
int command_check(const struct arguments *arguments);

/* Each prints one line, cleaned for the terminal, and returns the status to exit with. */
int cli_fail(const char *format, ...) PRINTF_LIKE(1);
int cli_fail_with(const struct error *error, int code);
int cli_out_of_memory(void);
int cli_usage(const char *command, const char *format, ...) PRINTF_LIKE(2);

void cli_warn(const char *format, ...) PRINTF_LIKE(1);
extern const struct warner cli_warner;

/* Unless this run has said the same already, as while it recorded or for another output. */
void cli_warn_once(const char *text);
void cli_note_once(const char *text);

/* Progress and hints, which -q silences. */
void cli_note(const char *format, ...) PRINTF_LIKE(1);
void cli_set_quiet(bool quiet);
bool cli_is_quiet(void);

/* A line that the next one overwrites, on a terminal only. NULL removes it. */
void cli_status(const char *text);

/* Shows what libbpf and the verifier say if DWELL_DEBUG is set, and silences them otherwise. */
void cli_route_libbpf(void);

bool cli_wants_colour(int fd);
