/* Where each version of CPython keeps the things that dwell reads. */
#pragma once

#include "python/records.h"

#include <stddef.h>
#include <stdint.h>

/* As PY_VERSION_HEX numbers them. */
#define PYTHON_VERSION(major, minor) ((uint32_t)(major) << 24 | (uint32_t)(minor) << 16 | 0xf0)
#define PYTHON_MAJOR(version) ((version) >> 24)
#define PYTHON_MINOR(version) ((version) >> 16 & 0xff)

#define PYTHON_OLDEST_MINOR 9
#define PYTHON_NEWEST_MINOR 15

/* This much of the start of _PyRuntime holds all the offsets that are read from it. */
#define PYTHON_PUBLISHED_WORDS 128

/*
 * Fills in all but `runtime` and `salt`. `published` is the start of _PyRuntime, where 3.13 and
 * later give their own offsets. Returns -ENOTSUP for an unknown version, and -EBADMSG if the
 * published offsets can't be right.
 */
int python_layout_for(uint32_t version, const uint64_t published[PYTHON_PUBLISHED_WORDS],
                      struct python_process *out);
