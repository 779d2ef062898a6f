/* Words for what a thread is waiting on. */
#pragma once

#include "base/causes.h"
#include "process/image_info.h"
#include "wait_object.h"

#define OBJECT_NAME_SIZE (OBJECT_TEXT_SIZE + 32)

/*
 * Writes a name such as "/var/lib/db", "tcp 10.0.0.5:5432" or "pipe 8812", which is untrusted text,
 * and returns its kind. A futex gets its address. `object` may be NULL.
 */
enum object_kind object_name(const struct wait_object *object, char name[OBJECT_NAME_SIZE]);

/* The mapped code of the file that would hold a variable at this address, or NULL. */
const struct mapping *object_home(const struct image *image, uint64_t address);
