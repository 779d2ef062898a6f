/* Runs a case through the recorder's own unwinding and merging, with no kernel and no process. */
#pragma once

#include "case.h"

/*
 * The stack, innermost first, as text that the caller frees. A line starts with a native frame's
 * address in the process, a language's "function:line", or a marker; details follow a tab. The last
 * is "complete", or "truncated" and the reason.
 */
char *replay_play(const struct replay_case *from);

/*
 * Whether that text is what the case expects. There, an address may be a return address, and "..."
 * stands for any number of native frames.
 */
bool replay_matches(const struct replay_case *from, const char *stack);
