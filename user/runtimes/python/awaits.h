/*
 * Reads an asyncio task, in a walk:
 *
 *   task -> coroutine -> the top of its frame's stack, which it awaits -> ... -> a future's
 * iterator
 *      '--> its callbacks -> the futures that those will finish -> ... -> the task that they wake
 */
#pragma once

#include "python/readings.h"

/* Adds the task at `address`, and those that await it. Then `*index` is its own. */
enum python_outcome python_read_task(struct python_readings *readings, uint64_t address,
                                     uint32_t *index);

/* From 3.14: where a task's links in its thread's list are. Needs the heap's task_size. */
size_t python_task_links(const struct python_heap *heap);

/* The place of a frame whose copy starts at `offset` in the object. */
struct python_task_frame python_frame_place(struct python_heap *heap,
                                            const struct python_object *object, size_t offset);
