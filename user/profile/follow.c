/* Follows a growing recording. It is opened anew each time, so the writer is never held up. */
#include "profile/frames.h"
#include "profile/loader.h"
#include "profile/profile.h"
#include "profile/quality.h"
#include "profile/source.h"
#include "profile/sums.h"

#include <errno.h>
#include <string.h>

int profile_follow(const char *path, const struct view *view, struct profile **out,
                   struct error *error)
{
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    int result = profile_new(view, &profile, error);

    if (result < 0)
        return result;
    profile->view.from_ns = profile->view.to_ns = 0;
    profile->view.has_to = false;
    profile->loader->path_followed = strdup(path);
    profile->loader->followed = source_new(profile);
    if (!profile->loader->path_followed || !profile->loader->followed)
        return error_system(error, ENOMEM, "can't read %s", path);
    *out = TAKE(profile);
    return 0;
}

/* The recording holds these as running totals, which each reading brings in full. */
static void forget_totals(struct profile *profile)
{
    profile->recordings = 0;
    profile->paused_ns = profile->own_cpu_ns = profile->bpf_cpu_ns = 0;
    profile->quality.unfinished = false;
    profile->loader->bad_rows = 0;
    array_each (loss, &profile->quality.losses)
        loss->count = 0;
}

int profile_advance(struct profile *profile, enum profile_step step, struct error *error)
{
    CLEANUP(store_reader_free_p) struct store_reader *reader = NULL;
    struct profile_loader *loader = profile->loader;
    const char *path = loader->path_followed;

    int result = store_reader_open(path, &reader, error);
    if (result < 0)
        return result;
    const struct store_info *info = store_reader_info(reader);
    if (profile->end_ns &&
        (info->started_unix_ns != profile->started_unix_ns || info->duration_ns < profile->end_ns))
        return error_set(error, ESTALE, "%s has been replaced by another recording", path);

    if (step == PROFILE_REPLACE) {
        profile_clear_times(profile);
        profile->start_ns = profile->end_ns;
    }
    forget_totals(profile);
    profile->started_unix_ns = info->started_unix_ns;
    profile->end_ns = info->duration_ns;
    profile->spans.len = 0;
    result = array_add(&profile->spans, (struct profile_span){profile->start_ns, profile->end_ns});
    if (result == 0)
        result = source_read(loader->followed, reader);
    if (result == 0) {
        profile_add_up(profile);
        result = frames_label(profile) ?: quality_review(profile);
    }
    return result < 0 ? error_system(error, result, "can't read %s", path) : 0;
}
