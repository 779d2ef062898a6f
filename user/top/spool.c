#include "top/spool.h"

#include "base/outfile.h"
#include "store/copy.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static int make_temporary(struct destination **out, struct error *error)
{
    CLEANUP(destination_free_p) struct destination *made = NULL;
    int result = destination_new(NULL, &made, error);

    if (result == 0)
        result = destination_create(made, error);
    if (result == 0)
        *out = TAKE(made);
    return result;
}

int spool_open(struct spool *spool, struct error *error)
{
    return make_temporary(&spool->newer, error);
}

void spool_free(struct spool *spool)
{
    destination_free(TAKE(spool->older));
    destination_free(TAKE(spool->newer));
}

int spool_turn(struct spool *spool, struct recorder *recorder, struct error *error)
{
    struct destination *next = NULL;
    struct stat status;

    if (stat(destination_path(spool->newer), &status) == 0 && status.st_size < spool->max_bytes / 2)
        return false;
    destination_free(TAKE(spool->older));
    int result = make_temporary(&next, error);
    if (result < 0)
        return result;
    spool->older = spool->newer;
    spool->newer = next;
    spool->turns++;
    /* After a failure the recorder may still hold either. */
    result = recorder_rotate(recorder, destination_store(next), error);
    if (result < 0)
        return result;
    destination_close(spool->older);
    return true;
}

int spool_save(const struct spool *spool, const char *path, bool replace, struct error *error)
{
    CLEANUP(destination_free_p) struct destination *scratch = NULL;
    CLEANUP(outfile_free_p) struct outfile *file = NULL;
    const char *halves[2];
    size_t count = 0;
    struct stat status;

    /* A pipe could hold up the view for good, and the terminal is in use. */
    if (strcmp(path, "-") == 0 || !destination_suits(path))
        return error_set(error, EINVAL, "%s isn't a regular file; choose another name", path);
    if (!replace && lstat(path, &status) == 0)
        return error_set(error, EEXIST, "%s exists", path);
    if (spool->older)
        halves[count++] = destination_path(spool->older);
    halves[count++] = destination_path(spool->newer);

    /* SQLite opens files by name, which only an outfile does safely in other users' folders. */
    int result = outfile_open(path, 0600, &file, error);
    if (result == 0)
        result = make_temporary(&scratch, error);
    if (result == 0)
        result = store_copy(halves, count, NULL, destination_store(scratch), error);
    if (result < 0)
        return result;
    destination_close(scratch);
    return outfile_copy(file, destination_path(scratch), error);
}
