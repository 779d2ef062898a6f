/*
 * Grows the call tree from a recording's stacks, as the view shows them. Only stacks that a kept
 * sample uses get nodes. A failure is PROFILE_NONE, which passes through every step.
 */
#pragma once

#include "profile/tables.h"

/* The node that has a sample's time, or PROFILE_NONE without memory. */
uint32_t tree_place(struct source *source, struct source_thread *thread, struct source_stack *stack,
                    enum thread_state state);
uint32_t tree_place_waker(struct source *source, uint32_t wait, uint32_t waker);
uint32_t tree_place_frame(struct profile *profile, uint32_t node, uint32_t frame);
/* What a thread that holds another up was doing, under its FRAME_HOLDER. */
uint32_t tree_place_holder(struct source *source, uint32_t node, uint32_t stack,
                           enum thread_state state);

/* As tree_place(), with view.tasks. A suspended task's reason is a frame of its own. */
uint32_t tree_place_task(struct source *source, struct source_task *task,
                         struct source_stack *stack, enum thread_state state,
                         enum wait_class reason);
