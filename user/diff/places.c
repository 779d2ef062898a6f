#include "diff/places.h"

#include "base/text.h"
#include "profile/labels.h"

#include <errno.h>
#include <stdio.h>

struct paired_place {
    const char *path, *partner;
    enum diff_side side;
    size_t package_parts; /* 0 unless it is a library's */
};

struct places places_in(struct strtab *texts)
{
    struct map empty = MAP_OF(const char *, struct paired_place);

    return (struct places){texts, {empty, empty}};
}

void places_free(struct places *places)
{
    map_free(&places->sides[BEFORE]);
    map_free(&places->sides[AFTER]);
}

int places_add(struct places *places, enum diff_side side, const char *path,
               const char *package_path)
{
    struct paired_place *place = map_put(&places->sides[side], (const void *)&path, NULL);

    if (!place)
        return -ENOMEM;
    *place = (struct paired_place){.path = path, .side = side};
    for (const char *at = package_path; at; at = *at ? strchr(at + 1, '/') : NULL)
        place->package_parts++;
    return 0;
}

static struct paired_place *find(const struct places *places, enum diff_side side, const char *path)
{
    return map_get(&places->sides[side], (const void *)&path);
}

const char *places_partner(const struct places *places, enum diff_side side, const char *path)
{
    return find(places, side, path)->partner;
}

static void pair(struct paired_place *a, struct paired_place *b)
{
    a->partner = b->path;
    b->partner = a->path;
}

/* A library's file and one of the program's own have nothing in common. */
static int compare_sharing(const struct paired_place *a, const struct paired_place *b,
                           size_t *shared_parts)
{
    *shared_parts = 0;
    return COMPARE(!a->package_parts, !b->package_parts)
               ?: path_compare_ends(a->path, b->path, shared_parts);
}

static int compare_places(const void *a, const void *b)
{
    return compare_sharing(a, b, &(size_t){0});
}

static size_t shared_with_next(const struct paired_place *sorted, size_t count, size_t i)
{
    size_t shared = 0;

    if (i + 1 < count)
        compare_sharing(&sorted[i], &sorted[i + 1], &shared);
    return shared;
}

/* The start of a path, before `rest`. NULL without memory. */
static const char *folder_of(struct strtab *texts, const char *path, const char *rest)
{
    int id = strtab_add_bytes(texts, path, (size_t)(rest - path));

    return id < 0 ? NULL : strtab_get(texts, id);
}

/* Two files that end more like each other than like any third. `moves` gets where they lie. */
static int pair_by_ends(struct places *places, const struct paired_place *sorted, size_t count,
                        struct map *moves)
{
    for (size_t i = 0; i + 1 < count; i++) {
        const struct paired_place *before = &sorted[i + (sorted[i].side == AFTER)];
        const struct paired_place *after = &sorted[i + (sorted[i].side == BEFORE)];
        size_t shared = shared_with_next(sorted, count, i);
        size_t rival = MAX(i ? shared_with_next(sorted, count, i - 1) : 0,
                           shared_with_next(sorted, count, i + 1));

        if (before->side == after->side ||
            (before->path != after->path &&
             (shared <= rival || shared < MAX(before->package_parts, after->package_parts))))
            continue;
        pair(find(places, BEFORE, before->path), find(places, AFTER, after->path));

        const char *from = folder_of(places->texts, before->path, path_tail(before->path, shared));
        const char *to = folder_of(places->texts, after->path, path_tail(after->path, shared));
        const char **move =
            from && to ? (const char **)map_put(moves, (const void *)&to, NULL) : NULL;
        if (!move)
            return -ENOMEM;
        *move = from;
    }
    return 0;
}

static const char *known_text(const struct strtab *texts, const char *text, size_t size)
{
    int id = strtab_find(texts, text, size);

    return id < 0 ? NULL : strtab_get(texts, id);
}

/* /new/views.py is /old/views.py, and not /old/shop/views.py, if other files have moved so. */
static void pair_by_moves(struct places *places, struct paired_place *after,
                          const struct map *moves)
{
    for (const char *rest = after->path; !after->partner && (rest = strchr(rest, '/'));) {
        const char *to = known_text(places->texts, after->path, (size_t)(++rest - after->path));
        const char *const *from = (const char *const *)map_get(moves, (const void *)&to);
        char path[4 * TEXT_MAX];

        if (!from)
            continue;
        (void)snprintf(path, sizeof(path), "%s%s", *from, rest);
        struct paired_place *before =
            find(places, BEFORE, known_text(places->texts, path, strlen(path)));
        if (before && !before->partner)
            pair(before, after);
    }
}

int places_pair(struct places *places)
{
    CLEANUP(map_free) struct map moves =
        MAP_OF(const char *, const char *); /* AFTER's to BEFORE's */
    CLEANUP(free_p) struct paired_place *sorted =
        calloc(places->sides[BEFORE].len + places->sides[AFTER].len + 1, sizeof(*sorted));
    size_t count = 0;

    if (!sorted)
        return -ENOMEM;
    for (int side = 0; side < SIDE_COUNT; side++)
        map_each (struct paired_place, place, &places->sides[side])
            sorted[count++] = *place;
    qsort(sorted, count, sizeof(*sorted), compare_places);
    if (pair_by_ends(places, sorted, count, &moves) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        if (sorted[i].side == AFTER)
            pair_by_moves(places, find(places, AFTER, sorted[i].path), &moves);
    return 0;
}
