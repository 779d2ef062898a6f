#include "record/destination.h"

#include "record/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define PRIVATE_MODE 0600
#define SET_ASIDE ".pending"
#define LONGEST_SUFFIX ".partial-journal"

static const char *const companions[] = PLACE_COMPANIONS;

struct destination {
    struct place place;
    char path[PATH_MAX];
    char *label;
    int fd; /* holds the lock */
    bool temporary, created;
    const char *older; /* what was added to the name of an older file, or NULL */
    struct store_writer *store;
};

struct name {
    char text[NAME_MAX + sizeof(LONGEST_SUFFIX)];
};

static struct name name_with(const struct destination *destination, const char *suffix,
                             const char *companion)
{
    struct name name;

    (void)snprintf(name.text, sizeof(name.text), "%s%s%s", destination->place.name, suffix,
                   companion);
    return name;
}

/*
 * A killed recording's log belongs to it, and must never be applied to another file. It goes first,
 * since once the name is free another run may put its own log there.
 */
static int move(const struct destination *destination, const char *from, const char *to)
{
    int dir = destination->place.dir_fd;

    for (size_t i = 0; i < COUNT_OF(companions); i++) {
        struct name target = name_with(destination, to, companions[i]);
        if (renameat(dir, name_with(destination, from, companions[i]).text, dir, target.text) < 0)
            unlinkat(dir, target.text, 0);
    }
    if (*to)
        unlinkat(dir, name_with(destination, to, "").text, 0);
    return place_rename_new(&destination->place, name_with(destination, from, "").text,
                            name_with(destination, to, "").text);
}

static void remove_file(struct destination *destination)
{
    place_remove_companions(&destination->place, destination->place.name);
    unlinkat(destination->place.dir_fd, destination->place.name, 0);
    destination->created = false;
}

bool destination_suits(const char *path)
{
    struct place place;
    struct error ignored;

    /* destination_new() will say what is wrong. */
    if (place_find(path, &place, &ignored) < 0)
        return true;
    close(place.dir_fd);
    return !place_is_special(&place);
}

static int find_path(struct destination *destination)
{
    char link[32];

    (void)snprintf(link, sizeof(link), "/proc/self/fd/%d", destination->place.dir_fd);
    ssize_t length = readlink(link, destination->path, sizeof(destination->path));
    if (length < 0)
        return -errno;

    size_t name = strlen(destination->place.name) + sizeof(LONGEST_SUFFIX);
    if (name > NAME_MAX || (size_t)length + 1 + name > sizeof(destination->path))
        return -ENAMETOOLONG;
    (void)snprintf(destination->path + length, sizeof(destination->path) - (size_t)length, "/%s",
                   destination->place.name);
    return 0;
}

/* Returns the trial file's name in `name`, having removed it. */
static int try_writing(const struct place *place, char name[NAME_MAX + 1])
{
    CLEANUP(close_p) int fd = place_create_temporary(place, PRIVATE_MODE, name);

    if (fd < 0)
        return fd;
    int result = write(fd, "", 1) < 0 ? -errno : 0;
    unlinkat(place->dir_fd, name, 0);
    return result;
}

static int find_named(struct destination *destination, const char *path, struct error *error)
{
    char trial[NAME_MAX + 1];
    int result = place_find(path, &destination->place, error);

    if (result < 0)
        return result;
    result = try_writing(&destination->place, trial);
    if (result == 0 && destination->temporary)
        memcpy(destination->place.name, trial, sizeof(trial));
    if (result == 0)
        result = find_path(destination);
    if (result < 0)
        return place_refuse(path, result, error);
    destination->label = strdup(path);
    return destination->label ? 0 : -ENOMEM;
}

static int find_temporary(struct destination *destination, struct error *error)
{
    const char *variable = secure_getenv("TMPDIR");
    const char *folder = variable && *variable ? variable : "/tmp";
    char path[PATH_MAX + 32];

    destination->temporary = true;
    (void)snprintf(path, sizeof(path), "%s/(a temporary recording)", folder);
    int result = find_named(destination, path, error);
    if (result == 0 || result == -ENOMEM)
        return result;
    return error_set(error, result,
                     "can't write a temporary recording in %s: %s; set TMPDIR to another folder",
                     folder, strerror(-result));
}

int destination_new(const char *path, struct destination **out, struct error *error)
{
    CLEANUP(destination_free_p) struct destination *destination = calloc(1, sizeof(*destination));

    if (!destination)
        return -ENOMEM;
    destination->fd = destination->place.dir_fd = -1;

    int result = path ? find_named(destination, path, error) : find_temporary(destination, error);
    if (result == 0)
        *out = TAKE(destination);
    return result;
}

void destination_free(struct destination *destination)
{
    if (!destination)
        return;
    destination_close(destination);
    if (destination->temporary && destination->created)
        remove_file(destination);
    close_p(&destination->fd);
    close_p(&destination->place.dir_fd);
    free(destination->label);
    free(destination);
}

static int set_older_aside(struct destination *destination)
{
    const struct place *place = &destination->place;
    CLEANUP(close_p) int fd =
        openat(place->dir_fd, place->name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd < 0 ? place_is_locked(place) : place_lock(fd) < 0 || !place_holds(place, fd))
        return -EBUSY;
    int result = move(destination, "", SET_ASIDE);
    destination->older = result == 0 ? SET_ASIDE : NULL;
    return result;
}

/* The file is locked before it has the name, so of runs that start together only one gets it. */
static int take_name(struct destination *destination)
{
    const struct place *place = &destination->place;
    char name[NAME_MAX + 1];
    CLEANUP(close_p) int fd = place_create_temporary(place, PRIVATE_MODE, name);
    int result = fd < 0 ? fd : place_lock(fd);

    if (result == 0)
        result = set_older_aside(destination);
    if (result == 0)
        result = place_rename_new(place, name, place->name);
    if (result < 0) {
        if (fd >= 0)
            unlinkat(place->dir_fd, name, 0);
        return result == -EEXIST ? -EBUSY : result;
    }
    destination->fd = take_fd(&fd);
    destination->created = true;
    place_remove_companions(&destination->place, destination->place.name);
    return 0;
}

int destination_create(struct destination *destination, struct error *error)
{
    struct error ignored;
    int result = take_name(destination);

    /* The run that won the name may have found it free, and knows of no older file. */
    if (result == -EBUSY)
        (void)destination_confirm(destination, &ignored);
    if (result < 0)
        place_refuse(destination->label, result, error);
    else
        result =
            store_writer_new(destination->path, destination->label, &destination->store, error);
    if (result < 0)
        destination_withdraw(destination, false);
    return result;
}

int destination_confirm(struct destination *destination, struct error *error)
{
    if (!destination->older)
        return 0;

    int result = move(destination, SET_ASIDE, ".old");
    if (result < 0)
        return error_system(error, result, "can't rename the older %s" SET_ASIDE " to %s.old",
                            destination->label, destination->label);
    destination->older = ".old";
    return 0;
}

struct store_writer *destination_store(const struct destination *destination)
{
    return destination->store;
}

const char *destination_path(const struct destination *destination)
{
    return destination->path;
}

void destination_close(struct destination *destination)
{
    store_writer_free(TAKE(destination->store));
}

int destination_follow(struct destination *destination, struct error *error)
{
    char link[32], path[PATH_MAX] = "";
    struct error ignored;
    struct place place;

    if (place_holds(&destination->place, destination->fd))
        return false;
    (void)snprintf(link, sizeof(link), "/proc/self/fd/%d", destination->fd);
    if (readlink(link, path, sizeof(path) - 1) > 0 && place_find(path, &place, &ignored) == 0) {
        if (place_holds(&place, destination->fd)) {
            close(destination->place.dir_fd);
            destination->place = place;
            memcpy(destination->path, path, sizeof(path));
            destination->older = NULL;
            return true;
        }
        close(place.dir_fd);
    }
    destination->created = false;
    destination->older = NULL;
    return error_set(error, ENOENT, "%s was deleted while it was being written",
                     destination->label);
}

int destination_seal(struct destination *destination, struct error *error)
{
    if (!destination->temporary || store_stage(destination->store) != STORE_WHOLE)
        return seal_recording(TAKE(destination->store), &destination->place, &destination->fd,
                              destination->label, error);
    destination_close(destination);
    return 0;
}

bool destination_withdraw(struct destination *destination, bool keep)
{
    struct error ignored;

    destination_close(destination);
    if (destination->created)
        (void)destination_follow(destination, &ignored);
    if (destination->created && (!keep || destination->temporary))
        remove_file(destination);
    if (!destination->older)
        return destination->created;
    if (destination->created) {
        if (move(destination, "", ".partial") < 0)
            return true;
        size_t length = strlen(destination->path);
        (void)snprintf(destination->path + length, sizeof(destination->path) - length, ".partial");
    }
    if (move(destination, destination->older, "") == 0)
        destination->older = NULL;
    return destination->created;
}
