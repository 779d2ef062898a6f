/* The frames that say what a wait was on, and who held it up. Each is PROFILE_NONE without memory.
 */
#pragma once

#include "profile/blame.h"

int source_take_cause(void *context, const struct cause_row *row);

bool has_object(struct source *source, const struct event *wait);
uint32_t object_frame(struct source *source, const struct event *wait);

/* A FRAME_HOLDER or a FRAME_ENDING. */
uint32_t step_frame(struct source *source, const struct blame_step *step);
uint32_t ending_frame(struct profile *profile, enum wait_ending ending);

/* The innermost frame of the program's own code in a stack, or the nearest thing to it. */
uint32_t own_frame(struct source *source, uint32_t id);

/* Whether it is the kind of wait in which a thread with nothing to do looks for work. */
bool may_be_idle(struct source *source, const struct event *wait);
