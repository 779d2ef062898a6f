/*
 * The parser's process. It has no capabilities, a user id of its own if dwell may give it one, and
 * a seccomp filter that leaves it only its memory and the descriptors that it is sent.
 *
 *   dwell ─► dwell-sandbox ─► dwell-parser
 *
 * The one in between reads nothing, and only replaces a parser that has failed. dwell couldn't: by
 * then it has threads, others' stacks in its memory, and no right to change a user id.
 */
#pragma once

#include "base/child.h"
#include "base/error.h"

/* Starts both, as base/child.h says. Each parser runs `parse` once it is confined. */
int sandbox_start(int nice, void (*parse)(void), struct error *error);
void sandbox_stop(void);

/* Ends the parser and starts another. */
int sandbox_restart(struct error *error);

/* NULL if the last one couldn't be started. Receiving on its socket waits for a second. */
const struct child *sandbox_parser(void);

/* Whether the last parser got a user id that is not dwell's. */
bool sandbox_has_own_id(void);
