/*
 * The file that a recording is written to. Unlike an outfile it has its name from the start, so
 * that it can be read while it grows, and outlives a SIGKILL. From its making until the destination
 * is freed it is locked, so that no other run takes the name.
 */
#pragma once

#include "store/writer.h"

struct destination;

/* Whether `path` could be one: a pipe or a device can only take a copy afterwards. */
bool destination_suits(const char *path);

/* Checks that the file can be written, and changes nothing yet. NULL is for a temporary file. */
int destination_new(const char *path, struct destination **out, struct error *error);

/* Removes a temporary file. */
void destination_free(struct destination *destination);
DEFINE_CLEANUP(struct destination, destination_free)

/* Makes the file, with mode 0600. An older one of that name is set aside, unless locked. */
int destination_create(struct destination *destination, struct error *error);

/* Once recording has begun: the older file gets ".old" added, and replaces any of that name. */
int destination_confirm(struct destination *destination, struct error *error);

/* Borrowed; from destination_create() until it is closed or withdrawn. */
struct store_writer *destination_store(const struct destination *destination);

/* Absolute. */
const char *destination_path(const struct destination *destination);

/* Closes a finished temporary file, which only this process reads. */
void destination_close(struct destination *destination);

/* Finds the file again if someone has moved it, and returns whether so; -ENOENT if it is deleted.
 */
int destination_follow(struct destination *destination, struct error *error);

/* Closes the finished file, and seals it unless it is temporary. It is readable after a failure. */
int destination_seal(struct destination *destination, struct error *error);

/*
 * After a failure: closes the file and gives an older one its name back. With `keep`, what was
 * committed stays, with ".partial" added if need be; returns whether it did, at destination_path().
 */
bool destination_withdraw(struct destination *destination, bool keep);
