#include "diff/functions.h"

#include "base/text.h"
#include "diff/places.h"
#include "profile/labels.h"

#include <errno.h>

/* One side's function. */
struct match_candidate {
    struct function_identity is; /* its place is as BEFORE spells it, if BEFORE has the file */
    enum diff_side side;
    uint32_t index;      /* before sorting */
    bool file_is_shared; /* both sides have it */
    bool matched;
};

/* What two functions have in common. Each includes those above it. */
enum likeness {
    SAME_NAME,
    SAME_SIGNATURE,
    SAME_PLACE,
    SAME_LINE,
};

/* Within one profile, this is a function. */
struct brief_key {
    const char *brief;
    uint32_t kind, side;
};

struct matcher {
    struct strtab *texts;
    struct places places;
    struct map indexes; /* a struct brief_key to its candidate's index */
    ARRAY(struct match_candidate) candidates;
};

static void matcher_free(struct matcher *matcher)
{
    places_free(&matcher->places);
    map_free(&matcher->indexes);
    array_free(&matcher->candidates);
}

static bool is_named_function(const struct profile_frame *frame)
{
    return !frame->unnamed && (frame->kind == FRAME_NATIVE || frame->kind == FRAME_KERNEL ||
                               frame->kind == FRAME_SCRIPT);
}

static const char *package_path(const struct profile_frame *frame)
{
    return strcmp(frame->short_file, frame->file) != 0 ? frame->short_file : NULL;
}

static int add_candidate(struct matcher *matcher, enum diff_side side,
                         const struct profile_frame *frame)
{
    bool added;
    uint32_t *index =
        map_put(&matcher->indexes, &(struct brief_key){frame->brief, frame->kind, side}, &added);

    if (!index || !added)
        return index ? 0 : -ENOMEM;
    *index = (uint32_t)matcher->candidates.len;

    struct function_identity is = {
        strtab_intern(matcher->texts, frame->name), strtab_intern(matcher->texts, frame->signature),
        strtab_intern(matcher->texts, frame->place), frame->kind, frame->first_line};
    if (!is.name || !is.signature || !is.place)
        return -ENOMEM;
    return places_add(&matcher->places, side, is.place, package_path(frame))
               ?: array_add(&matcher->candidates,
                            (struct match_candidate){.is = is, .side = side, .index = *index});
}

static int compare_texts(const char *a, const char *b)
{
    return COMPARE((uintptr_t)a, (uintptr_t)b);
}

static int compare_in(enum likeness likeness, const struct function_identity *a,
                      const struct function_identity *b)
{
    int order = COMPARE(a->kind, b->kind) ?: compare_texts(a->name, b->name);

    if (!order && likeness >= SAME_SIGNATURE)
        order = compare_texts(a->signature, b->signature);
    if (!order && likeness >= SAME_PLACE)
        order = compare_texts(a->place, b->place);
    return !order && likeness >= SAME_LINE ? COMPARE(a->first_line, b->first_line) : order;
}

static int compare_candidates(const void *a, const void *b)
{
    return compare_in(SAME_LINE, &((const struct match_candidate *)a)->is,
                      &((const struct match_candidate *)b)->is);
}

/* Whether a function may have moved to another file or module, or changed its parameters. */
static bool may_have_changed(const struct match_candidate *a, const struct match_candidate *b,
                             size_t namesakes)
{
    bool overloads =
        a->is.signature != b->is.signature && *a->is.signature && *b->is.signature && namesakes > 2;

    return a->is.kind != FRAME_SCRIPT && !overloads &&
           (a->is.place == b->is.place || !a->file_is_shared || !b->file_is_shared);
}

/* Pairs those that are still alone, in order, if both sides have as many. */
static void match_group(struct match_candidate *group, size_t count, enum likeness likeness)
{
    size_t alone[SIDE_COUNT] = {0};
    struct match_candidate *before = group, *after = group;

    for (size_t i = 0; i < count; i++)
        alone[group[i].side] += !group[i].matched;
    if (alone[BEFORE] != alone[AFTER] || (likeness < SAME_PLACE && alone[BEFORE] > 1))
        return;
    for (size_t i = 0; i < alone[BEFORE]; i++) {
        while (before->matched || before->side != BEFORE)
            before++;
        while (after->matched || after->side != AFTER)
            after++;
        if (likeness < SAME_PLACE && !may_have_changed(before, after, count))
            return;
        before->matched = after->matched = true;
        after->is = before->is;
    }
}

/* From the closest likeness to the loosest. A match takes BEFORE's identity. */
static void match_all(struct matcher *matcher)
{
    struct match_candidate *all = matcher->candidates.items;
    size_t count = matcher->candidates.len;

    array_each (candidate, &matcher->candidates) {
        const char *partner =
            places_partner(&matcher->places, candidate->side, candidate->is.place);

        candidate->file_is_shared = partner;
        if (partner && candidate->side == AFTER)
            candidate->is.place = partner;
    }
    array_sort(&matcher->candidates, compare_candidates);
    for (int likeness = SAME_LINE; likeness >= SAME_NAME; likeness--)
        for (size_t start = 0, end = 0; start < count; start = end) {
            while (end < count && compare_in(likeness, &all[start].is, &all[end].is) == 0)
                end++;
            match_group(all + start, end - start, likeness);
        }
}

/* It has no first line unless it needs one, since an edit moves that. */
static const char *label_of(struct strtab *texts, const struct profile_frame *frame,
                            const struct namesake *namesake)
{
    const char *path = namesake->path;

    if (frame->kind == FRAME_SCRIPT || frame->line) {
        const char *usual = package_path(frame) ?: text_basename(frame->file);

        path = path && strlen(path) >= strlen(usual) ? path : usual;
    }
    return label_intern(texts, frame->name, namesake->signature, path,
                        frame->line
                            ?: namesake->by_line ? namesake->is.first_line
                                                 : 0);
}

static int label_frames(struct matcher *matcher, const struct profile *const profiles[SIDE_COUNT],
                        struct function_labels *labels)
{
    CLEANUP(free_p) struct namesake *namesakes =
        calloc(matcher->candidates.len + 1, sizeof(*namesakes));

    if (!namesakes)
        return -ENOMEM;
    array_each (candidate, &matcher->candidates)
        namesakes[candidate->index].is = candidate->is;
    if (namesakes_tell_apart(namesakes, matcher->candidates.len) < 0)
        return -ENOMEM;
    for (int side = 0; side < SIDE_COUNT; side++)
        array_each (frame, &profiles[side]->frames) {
            const uint32_t *index =
                is_named_function(frame)
                    ? map_get(&matcher->indexes,
                              &(struct brief_key){frame->brief, frame->kind, side})
                    : NULL;
            const char *label = index ? label_of(matcher->texts, frame, &namesakes[*index]) : NULL;

            if ((index && !label) || array_add(&labels->of_frame[side], label) < 0)
                return -ENOMEM;
        }
    return 0;
}

int functions_match(const struct profile *const profiles[SIDE_COUNT],
                    struct function_labels *labels)
{
    CLEANUP(matcher_free) struct matcher matcher = {
        .texts = &labels->texts,
        .places = places_in(&labels->texts),
        .indexes = MAP_OF(struct brief_key, uint32_t),
    };

    for (int side = 0; side < SIDE_COUNT; side++)
        array_each (frame, &profiles[side]->frames)
            if (is_named_function(frame) && add_candidate(&matcher, side, frame) < 0)
                return -ENOMEM;
    if (places_pair(&matcher.places) < 0)
        return -ENOMEM;
    match_all(&matcher);
    return label_frames(&matcher, profiles, labels);
}

void function_labels_free(struct function_labels *labels)
{
    array_free(&labels->of_frame[BEFORE]);
    array_free(&labels->of_frame[AFTER]);
    strtab_free(&labels->texts);
}
