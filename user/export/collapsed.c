/*
 * Collapsed stacks: "root;...;leaf MICROSECONDS". The format has only names, so paths that differ
 * by module alone are merged first, and no line appears twice.
 */
#include "base/strtab.h"
#include "base/text.h"
#include "export/export.h"
#include "export/micros.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct collapsed_path {
    uint32_t parent, first_child, next_sibling; /* 0 for none */
    int name;
    int64_t ns;
};

struct collapser {
    struct strtab names;
    ARRAY(int) name_of_frame;
    ARRAY(uint32_t) path_of_node;
    ARRAY(struct collapsed_path) paths;
    struct map children;
    ARRAY(char) line;
};

static void folder_free(struct collapser *folder)
{
    strtab_free(&folder->names);
    array_free(&folder->name_of_frame);
    array_free(&folder->path_of_node);
    array_free(&folder->paths);
    map_free(&folder->children);
    array_free(&folder->line);
}

static int add_name(struct strtab *names, const struct profile_frame *frame)
{
    char name[3 * TEXT_MAX];

    (void)snprintf(name, sizeof(name), "%s%s", frame->label,
                   frame->kind == FRAME_KERNEL ? "_[k]" : "");
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ':';
    /* Readers take "name 12 34" for a pair of counts, trim spaces, and skip lines after '#'. */
    char *space = strrchr(name, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.+-")])
        *space = '_';
    if (name[0] == '#' || name[0] == ' ')
        name[0] = '_';
    return strtab_add(names, name);
}

static int merge_paths(struct collapser *folder, const struct profile *profile)
{
    array_each (frame, &profile->frames) {
        int name = add_name(&folder->names, frame);
        if (name < 0 || array_add(&folder->name_of_frame, name) < 0)
            return -ENOMEM;
    }
    if (!array_extend(&folder->path_of_node, profile->nodes.len) ||
        array_reserve(&folder->paths, profile->nodes.len) < 0 || !array_push(&folder->paths))
        return -ENOMEM;

    struct collapsed_path *paths = folder->paths.items;
    bool names_shared = strtab_len(&folder->names) < profile->frames.len;
    for (size_t i = PROFILE_ROOT + 1; i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        uint32_t parent = folder->path_of_node.items[node->parent], fresh = 0;
        int name = folder->name_of_frame.items[node->frame];
        uint64_t key = (uint64_t)parent << 32 | (uint32_t)name;
        uint32_t *path = names_shared ? map_put(&folder->children, &key, NULL) : &fresh;

        if (!path)
            return -ENOMEM;
        if (!*path) {
            *path = (uint32_t)folder->paths.len++;
            paths[*path] = (struct collapsed_path){
                .parent = parent, .next_sibling = paths[parent].first_child, .name = name};
            paths[parent].first_child = *path;
        }
        paths[*path].ns += node->self_ns;
        folder->path_of_node.items[i] = *path;
    }
    return 0;
}

static int write_lines(struct collapser *folder, enum weight_unit unit, FILE *out)
{
    const struct collapsed_path *paths = folder->paths.items;
    int64_t carry_ns = 0;

    for (uint32_t at = paths[0].first_child; at;) {
        size_t size = strtab_size(&folder->names, paths[at].name);
        char *name = array_extend(&folder->line, size + 1);
        int64_t micros = weight_take(unit, &carry_ns, paths[at].ns);

        if (!name)
            return -ENOMEM;
        memcpy(name, strtab_get(&folder->names, paths[at].name), size);
        name[size] = ';';
        if (micros) {
            (void)fwrite(folder->line.items, 1, folder->line.len - 1, out);
            (void)fprintf(out, " %" PRId64 "\n", micros);
        }
        uint32_t next = paths[at].first_child;
        for (; at && !next; at = paths[at].parent) {
            folder->line.len -= strtab_size(&folder->names, paths[at].name) + 1;
            next = paths[at].next_sibling;
        }
        at = ferror(out) ? 0 : next;
    }
    return 0;
}

int export_collapsed(const struct profile *profile, const struct export_options *options, FILE *out,
                     struct error *error)
{
    CLEANUP(folder_free) struct collapser folder = {.children = MAP_OF(uint64_t, uint32_t)};

    (void)options;
    if (merge_paths(&folder, profile) < 0 || write_lines(&folder, profile->origin.unit, out) < 0)
        return error_system(error, ENOMEM, "can't write collapsed stacks");
    return 0;
}
