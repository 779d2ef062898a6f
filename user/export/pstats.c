/*
 * Python's pstats: one marshalled dict, (file, line, name) -> (cc, nc, tt, ct, callers). Entries
 * are told apart by their marshalled keys, as Python will tell them apart.
 */
#include "base/clock.h"
#include "base/strtab.h"
#include "base/text.h"
#include "export/export.h"
#include "export/pstats_pieces.h"
#include "profile/query.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#define ROOT_ENTRY 0

struct pstats_tally {
    int64_t samples, self_ns, total_ns;
    uint32_t open; /* how often it is on the path being walked */
};

struct pstats_entry {
    struct pstats_tally tally;
    uint32_t first_edge; /* of its callers, plus 1 */
    uint32_t paths;      /* how many paths or pieces have taken its name */
};

struct edge {
    struct pstats_tally tally;
    uint32_t caller, next; /* next is plus 1 */
};

struct stats {
    const struct profile *profile;
    struct strtab keys; /* an id is an index of entries */
    ARRAY(struct pstats_entry) entries;
    ARRAY(struct edge) edges;
    struct map edge_ids;
    ARRAY(uint32_t) entry_of_node, edge_of_node;
};

static void stats_free(struct stats *stats)
{
    strtab_free(&stats->keys);
    array_free(&stats->entries);
    array_free(&stats->edges);
    map_free(&stats->edge_ids);
    array_free(&stats->entry_of_node);
    array_free(&stats->edge_of_node);
}

static char *put_word(char *at, char type, uint32_t value)
{
    value = htole32(value);
    *at++ = type;
    return mempcpy(at, &value, sizeof(value));
}

static char *put_string(char *at, const char *text)
{
    size_t size = strlen(text);

    return mempcpy(put_word(at, 'u', (uint32_t)size), text, size);
}

static char *put_seconds(char *at, int64_t ns)
{
    double seconds = (double)ns / (double)NS_PER_S;
    uint64_t bits;

    memcpy(&bits, &seconds, sizeof(bits));
    bits = htole64(bits);
    *at++ = 'g';
    return mempcpy(at, &bits, sizeof(bits));
}

/* Returns the entry's index, or -ENOMEM. Copy 2 and later of a name get a number. */
static int entry_for(struct stats *stats, const struct profile_frame *frame, const char *mark,
                     uint32_t copy)
{
    const char *file = frame->file;
    char key[6 * TEXT_MAX], name[4 * TEXT_MAX], number[16] = "";

    if (frame->kind == FRAME_KERNEL)
        file = "[kernel]";
    else if (frame->kind == FRAME_NATIVE && !*file && frame->module != PROFILE_NONE)
        file = stats->profile->modules.items[frame->module].path;
    if (copy > 1)
        (void)snprintf(number, sizeof(number), " #%u", copy);
    /* A Python function has cProfile's key, in which the file and the line set it apart. */
    (void)snprintf(name, sizeof(name), "%s%s%s",
                   frame->kind == FRAME_SCRIPT ? frame->name : frame->brief, mark, number);

    char *end = put_string(put_word(key, '(', 3), *file ? file : "~");
    end = put_word(end, 'i', frame->line ? frame->line : frame->first_line);
    end = put_string(end, name);
    int id = strtab_add_bytes(&stats->keys, key, (size_t)(end - key));
    return id == (int)stats->entries.len && !array_push(&stats->entries) ? -ENOMEM : id;
}

/* The first copy of the frame's name that no path has yet. */
static int unused_entry_for(struct stats *stats, const struct profile_frame *frame,
                            const char *mark)
{
    int first = entry_for(stats, frame, mark, 1), id = first;

    while (id >= 0 && stats->entries.items[id].paths)
        id = entry_for(stats, frame, mark, ++stats->entries.items[first].paths);
    if (id >= 0)
        stats->entries.items[id].paths = 1;
    return id;
}

static int name_nodes(struct stats *stats, bool split_paths)
{
    const struct profile *profile = stats->profile;
    struct profile_frame root = {.kind = FRAME_MARKER, .brief = PSTATS_ROOT_NAME, .file = ""};
    CLEANUP(free_p) int *entry_of_frame = calloc(profile->frames.len + 1, sizeof(int));

    if (!entry_of_frame || unused_entry_for(stats, &root, "") < 0 ||
        !array_extend(&stats->entry_of_node, profile->nodes.len) ||
        !array_extend(&stats->edge_of_node, profile->nodes.len))
        return -ENOMEM;
    for (size_t i = PROFILE_ROOT + 1; i < profile->nodes.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[profile->nodes.items[i].frame];
        int *id = &entry_of_frame[profile->nodes.items[i].frame];

        if (!split_paths && *id == ROOT_ENTRY)
            *id = entry_for(stats, frame, "", 1);
        /* Nothing may call the root, even a process that took its name. */
        if (split_paths || *id == ROOT_ENTRY)
            *id = unused_entry_for(stats, frame, "");
        if (*id < 0)
            return -ENOMEM;
        stats->entry_of_node.items[i] = (uint32_t)*id;
    }
    return 0;
}

/* Moves the nodes of each piece from their function's entry to one of its own. */
static int name_pieces(struct stats *stats)
{
    const struct profile *profile = stats->profile;
    CLEANUP(pstats_pieces_free) struct pstats_pieces pieces = {0};
    CLEANUP(free_p) int *entries = NULL;

    if (pstats_pieces_find(profile, stats->entry_of_node.items, stats->entries.len, &pieces) < 0 ||
        !(entries = calloc(pieces.marks.len + 1, sizeof(*entries))))
        return -ENOMEM;
    for (size_t i = PROFILE_ROOT + 1; i < profile->nodes.len; i++) {
        uint32_t piece = pieces.of_node.items[i];

        if (!piece)
            continue;
        if (entries[piece] == ROOT_ENTRY)
            entries[piece] =
                unused_entry_for(stats, &profile->frames.items[profile->nodes.items[i].frame],
                                 pieces.marks.items[piece - 1]);
        if (entries[piece] < 0)
            return -ENOMEM;
        stats->entry_of_node.items[i] = (uint32_t)entries[piece];
    }
    return 0;
}

static int find_edge(struct stats *stats, uint32_t caller, uint32_t callee, uint32_t *out)
{
    uint64_t key = (uint64_t)caller << 32 | callee;
    uint32_t *id = map_put(&stats->edge_ids, &key, NULL);
    struct pstats_entry *entry = &stats->entries.items[callee];

    if (!id)
        return -ENOMEM;
    if (!*id) {
        if (array_add(&stats->edges, (struct edge){.caller = caller, .next = entry->first_edge}) <
            0)
            return -ENOMEM;
        *id = entry->first_edge = (uint32_t)stats->edges.len;
    }
    *out = *id - 1;
    return 0;
}

static void enter(struct pstats_tally *tally, const struct profile_node *node)
{
    tally->self_ns += node->self_ns;
    if (tally->open++)
        return;
    tally->samples += node->total_samples;
    tally->total_ns += wall_ns(node->total_ns);
}

static int add_up(struct stats *stats)
{
    const struct profile *profile = stats->profile;

    enter(&stats->entries.items[ROOT_ENTRY].tally, &profile->nodes.items[PROFILE_ROOT]);
    for (struct profile_walk walk = {0}; profile_walk_next(profile, &walk);) {
        const struct profile_node *node = &profile->nodes.items[walk.node];
        uint32_t entry = stats->entry_of_node.items[walk.node];
        uint32_t *edge = &stats->edge_of_node.items[walk.node];

        if (walk.leaving) {
            stats->entries.items[entry].tally.open--;
            stats->edges.items[*edge].tally.open--;
            continue;
        }
        if (find_edge(stats, stats->entry_of_node.items[node->parent], entry, edge) < 0)
            return -ENOMEM;
        enter(&stats->entries.items[entry].tally, node);
        enter(&stats->edges.items[*edge].tally, node);
    }
    return 0;
}

/* A key, and a tuple of `size` items that starts with the tally. */
static void write_item(const struct stats *stats, uint32_t entry, const struct pstats_tally *tally,
                       uint32_t size, FILE *out)
{
    uint32_t count = (uint32_t)MIN(MAX(tally->samples, 1), INT32_MAX);
    char bytes[64];
    char *end = put_word(put_word(put_word(bytes, '(', size), 'i', count), 'i', count);

    end = put_seconds(put_seconds(end, tally->self_ns), tally->total_ns);
    (void)fwrite(strtab_get(&stats->keys, (int)entry), 1, strtab_size(&stats->keys, (int)entry),
                 out);
    (void)fwrite(bytes, 1, (size_t)(end - bytes), out);
}

static void write_stats(const struct stats *stats, FILE *out)
{
    (void)fputc('{', out);
    for (uint32_t i = 0; i < stats->entries.len; i++) {
        const struct pstats_entry *entry = &stats->entries.items[i];

        /* Nothing calls a function that has been cut into pieces. */
        if (i != ROOT_ENTRY && !entry->first_edge)
            continue;
        write_item(stats, i, &entry->tally, 5, out);
        (void)fputc('{', out);
        for (uint32_t next = entry->first_edge; next;) {
            const struct edge *edge = &stats->edges.items[next - 1];
            write_item(stats, edge->caller, &edge->tally, 4, out);
            next = edge->next;
        }
        (void)fputc('0', out);
    }
    (void)fputc('0', out);
}

int export_pstats(const struct profile *profile, const struct export_options *options, FILE *out,
                  struct error *error)
{
    CLEANUP(stats_free) struct stats stats = {.profile = profile,
                                              .edge_ids = MAP_OF(uint64_t, uint32_t)};

    if (name_nodes(&stats, options->split_paths) < 0 ||
        (!options->split_paths && !options->merge_paths && name_pieces(&stats) < 0) ||
        add_up(&stats) < 0)
        return error_system(error, ENOMEM, "can't write pstats");
    write_stats(&stats, out);
    return 0;
}
