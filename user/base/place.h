/*
 * Where an output goes: a directory, held open, and a name in it. Finding it follows only links
 * that root or the user owns, so that nobody else can steer what root writes.
 */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* What SQLite keeps beside a recording that is being written, and would apply to any of its name.
 */
#define PLACE_COMPANIONS {"-wal", "-shm", "-journal"}

struct place {
    int dir_fd; /* O_PATH; the caller closes it */
    char name[NAME_MAX + 1];
    struct stat found; /* what has the name; st_mode is 0 if nothing does */
    /* The name is one of /proc's links to an open file, which only opening it can follow. */
    bool is_descriptor;
};

int place_find(const char *path, struct place *out, struct error *error);

/* Says that the path can't be written, for the negative errno `code`, and returns that. */
int place_refuse(const char *path, int code, struct error *error);

/* Whether it holds a pipe, a device or the like, which can be written to but not replaced. */
bool place_is_special(const struct place *place);

/*
 * Makes a new file in the place's directory and, under sudo, gives it to the invoking user.
 * Returns a descriptor or a negative errno.
 */
int place_create(const struct place *place, const char *name, mode_t mode);

/* As place_create, under a hidden, unused name, which it writes to `name`. */
int place_create_temporary(const struct place *place, mode_t mode, char name[NAME_MAX + 1]);

/* As place_create, with no name until place_name_temporary(). Not every filesystem can. */
int place_create_nameless(const struct place *place, mode_t mode);
int place_name_temporary(const struct place *place, int fd, char name[NAME_MAX + 1]);

/* Renames within the place's directory, or returns -EEXIST if `to` is taken. */
int place_rename_new(const struct place *place, const char *from, const char *to);

void place_remove_companions(const struct place *place, const char *name);

/* Puts the directory's names on the disk, where its filesystem and its mode allow. */
void place_sync_folder(const struct place *place);

/*
 * Marks a file, open for writing, as one that no other dwell may replace, until `fd` is closed.
 * Returns -EBUSY if another has.
 */
int place_lock(int fd);

/* Whether the file that now has the name is locked. This drops the process's SQLite locks on it. */
bool place_is_locked(const struct place *place);

/* Whether `fd` is the file that now has the name. */
bool place_holds(const struct place *place, int fd);

/*
 * Whether writing at any place found so far takes more than this user's own rights: the folder is
 * another's, or the files are to be. It is kept for the whole process, as capabilities are.
 */
bool place_any_is_foreign(void);

/* Whether the owner is root, this user, or the one behind sudo. */
bool place_trusts(uid_t owner);
