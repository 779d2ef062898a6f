#include "diff/diff.h"

#include "base/text.h"
#include "diff/functions.h"
#include "diff/names.h"
#include "diff/noise.h"
#include "diff/rank.h"
#include "profile/sites.h"

#include <errno.h>
#include <math.h>
#include <string.h>

struct merger {
    struct diff *diff;
    struct map nodes; /* by parent and frame */
    struct map waits; /* a node to its struct noise_waits */
    struct function_labels functions;
    bool merged_unnamed;
};

/* A shared library that is not where packages are installed is taken to be the user's own. */
static bool is_installed_library(const char *path)
{
    return strstr(text_basename(path), ".so") &&
           (text_starts_with(path, "/usr/lib") || text_starts_with(path, "/lib") ||
            strstr(path, "-packages/") || runtimes_of_file(path));
}

static bool is_in_library(const struct profile *profile, const struct profile_frame *frame)
{
    if (frame->kind == FRAME_SCRIPT)
        return strcmp(frame->file, frame->short_file) != 0;
    for (size_t i = 0; runtime_table[i]; i++)
        if (runtime_table[i]->is_library && runtime_table[i]->is_library(frame->name, frame->file))
            return true;
    return frame->unnamed || frame_level(profile, frame) < LEVEL_PROGRAM ||
           strstr(frame->file, "/.cargo") ||
           (frame->module != PROFILE_NONE &&
            is_installed_library(profile->modules.items[frame->module].path));
}

/* Returns the diff's frame, or a negative errno. */
static int merge_frame(struct merger *merger, enum diff_side side, uint32_t index)
{
    struct diff *diff = merger->diff;
    const struct profile *profile = diff->profiles[side];
    const struct profile_frame *frame = &profile->frames.items[index];
    const char *label = merger->functions.of_frame[side].items[index];
    char key[3 * TEXT_MAX + 1] = {(char)('0' + frame->kind)};

    if (label)
        (void)snprintf(key + 1, sizeof(key) - 1, "%s", label);
    else
        merger->merged_unnamed |=
            stable_name(profile, frame, diff->profiles[!side], key + 1, sizeof(key) - 1);
    int id = strtab_add(&diff->labels, key);
    if (id < 0 || (size_t)id < diff->frames.len)
        return id;

    struct diff_frame merged = {frame->kind, strtab_get(&diff->labels, id) + 1,
                                is_in_library(profile, frame)};
    return array_add(&diff->frames, merged) ?: id;
}

static bool is_user_code(const struct diff *diff, uint32_t node)
{
    enum frame_kind kind = diff->frames.items[diff->nodes.items[node].frame].kind;

    return kind == FRAME_NATIVE || kind == FRAME_SCRIPT;
}

static bool starts_foreign_work(const struct diff *diff, uint32_t parent, uint32_t frame)
{
    const char *name = diff->frames.items[frame].label;
    const char *caller = parent ? diff->frames.items[diff->nodes.items[parent].frame].label : "";
    bool returning = text_starts_with(caller, "exit_to_user_mode") ||
                     text_starts_with(caller, "irqentry_exit") ||
                     strcmp(caller, "do_notify_resume") == 0;

    return diff->frames.items[frame].kind == FRAME_KERNEL &&
           (text_starts_with(name, "asm_sysvec_") || strcmp(name, "asm_common_interrupt") == 0 ||
            text_ends_with(name, "_64_irq") || (returning && strstr(name, "schedule")));
}

/* Returns the diff's node, or 0 without memory. */
static uint32_t merge_node(struct merger *merger, uint32_t parent, uint32_t frame)
{
    struct diff *diff = merger->diff;
    uint64_t key = (uint64_t)parent << 32 | frame;
    uint32_t *index = map_put(&merger->nodes, &key, NULL);

    if (!index || *index)
        return index ? *index : 0;
    struct diff_node *node = array_push(&diff->nodes);
    if (!node)
        return 0;

    const struct diff_node *above = &diff->nodes.items[parent];
    enum frame_kind kind = diff->frames.items[frame].kind;
    bool called_by_user = kind == FRAME_KERNEL && above->owner && is_user_code(diff, above->owner);
    *index = diff->nodes.len - 1;
    node->parent = parent;
    node->frame = frame;
    node->depth = above->depth + 1;
    /* With --causes, a wait also counts for the functions that held it up. */
    bool is_holders = parent && diff->frames.items[above->frame].kind == FRAME_HOLDER;
    node->trailing =
        (above->trailing && !is_holders) || kind == FRAME_STATE || kind == FRAME_ENDING;
    node->foreign = above->foreign || starts_foreign_work(diff, parent, frame);
    node->owner = above->owner && (node->trailing || called_by_user) ? above->owner : *index;
    return *index;
}

static int add_sample(struct merger *merger, enum diff_side side,
                      const struct profile_sample *sample, uint32_t node)
{
    struct diff *diff = merger->diff;
    enum diff_kind kind = diff_kind_of(sample->state);
    struct diff_time *time = &diff->nodes.items[node].self[kind];
    double scale = diff->scale[side], ns = (double)sample->weight_ns * scale;

    time->ns[side] += ns;
    time->variance += noise_of_sample(diff->profiles[side], sample) * scale * scale;
    if (kind == DIFF_BLOCKED && sample->wait_class != WAIT_TIMER)
        time->dependent_ns += ns;
    if (kind == DIFF_CPU && diff->nodes.items[node].foreign)
        time->foreign_ns += side == AFTER ? ns : -ns;
    if (!time->fingerprint)
        time->fingerprint = hash_bytes(&node, sizeof(node));
    if (!noise_is_irregular(sample))
        return 0;

    struct noise_waits *waits = map_put(&merger->waits, &node, NULL);
    if (!waits)
        return -ENOMEM;
    noise_add_wait(diff, waits, side, (double)sample->weight_ns);
    return 0;
}

static int merge_profile(struct merger *merger, enum diff_side side)
{
    const struct profile *profile = merger->diff->profiles[side];
    CLEANUP(free_p) uint32_t *nodes = calloc(profile->nodes.len, sizeof(*nodes));
    /* One more than the diff's frame, or 0 until it is needed. */
    CLEANUP(free_p) int *frames = calloc(profile->frames.len + 1, sizeof(*frames));
    CLEANUP(free_p) struct call_site *sites = profile_sites(profile);

    if (!nodes || !frames || !sites)
        return -ENOMEM;
    for (size_t i = 1; i < profile->nodes.len; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        int *frame = &frames[node->frame];

        if (!*frame)
            *frame = merge_frame(merger, side, node->frame) + 1;
        nodes[i] = *frame > 0 ? merge_node(merger, nodes[node->parent], *frame - 1) : 0;
        if (!nodes[i])
            return -ENOMEM;
        if (profile->frames.items[node->frame].kind == FRAME_STATE && sites[i].own)
            merger->diff->nodes.items[nodes[i]].owner = nodes[sites[i].own];
    }
    array_each (sample, &profile->samples)
        if (add_sample(merger, side, sample, nodes[sample->node]) < 0)
            return -ENOMEM;
    return 0;
}

static void add_up(struct diff *diff)
{
    for (size_t i = diff->nodes.len; i-- > 0;) {
        struct diff_node *node = &diff->nodes.items[i];

        for (int kind = 0; kind < DIFF_KIND_COUNT; kind++) {
            diff_time_add(&node->total[kind], &node->self[kind]);
            if (i)
                diff_time_add(&diff->nodes.items[node->parent].total[kind], &node->total[kind]);
        }
    }
}

static void add_remarks(struct diff *diff, bool merged_unnamed)
{
    const struct profile *first = diff->profiles[BEFORE];
    double before = diff_length(diff, BEFORE), after = diff_length(diff, AFTER);
    double queued =
        diff_ledger_ns(diff, AFTER, DIFF_QUEUED) - diff_ledger_ns(diff, BEFORE, DIFF_QUEUED);

    if (!diff->options.normalise && fabs(after - before) > 0.25 * MAX(before, after))
        diff->remarks[diff->remark_count++] =
            "the recordings differ in length; unless they did the same work, use --normalise";
    if (fabs(queued) > 0.1 * diff_ledger_ns(diff, BEFORE, DIFF_CPU) + 0.01 * before)
        diff->remarks[diff->remark_count++] =
            "one run waited much longer for a CPU, so the machine's load may have differed";
    if (is_imported(&first->origin) && !first->tick && origin_holds(&first->origin, HOLDS_PATHS))
        diff->remarks[diff->remark_count++] = "the files don't say how many samples they rest on, "
                                              "so the margin has no sampling error";
    if (merged_unnamed)
        diff->remarks[diff->remark_count++] =
            "unnamed functions can't be matched across builds, and are added up as [their module]";
}

int diff_new(const struct profile *before, const struct profile *after,
             const struct diff_options *options, struct diff **out)
{
    CLEANUP(diff_free_p) struct diff *diff = calloc(1, sizeof(*diff));
    struct merger merger = {.diff = diff,
                            .nodes = MAP_OF(uint64_t, uint32_t),
                            .waits = MAP_OF(uint32_t, struct noise_waits)};

    if (!diff || !array_push(&diff->nodes))
        return -ENOMEM;
    diff->options = *options;
    diff->profiles[BEFORE] = before;
    diff->profiles[AFTER] = after;
    diff->scale[BEFORE] = diff->scale[AFTER] = 1;
    if (options->normalise && diff_length(diff, BEFORE) > 0 && diff_length(diff, AFTER) > 0)
        diff->scale[AFTER] = diff_length(diff, BEFORE) / diff_length(diff, AFTER);

    int result = functions_match(diff->profiles, &merger.functions) ?: merge_profile(&merger, BEFORE) ?: merge_profile(&merger, AFTER);
    map_each (struct noise_waits, waits, &merger.waits) {
        const uint32_t *node = map_key(&merger.waits, waits);

        diff->nodes.items[*node].self[DIFF_BLOCKED].variance += noise_of_waits(diff, waits);
    }
    map_free(&merger.nodes);
    map_free(&merger.waits);
    function_labels_free(&merger.functions);
    if (result < 0)
        return result;
    add_up(diff);
    add_remarks(diff, merger.merged_unnamed);
    result = diff_rank(diff);
    if (result == 0)
        *out = TAKE(diff);
    return result;
}

void diff_free(struct diff *diff)
{
    if (!diff)
        return;
    array_free(&diff->frames);
    array_free(&diff->nodes);
    array_free(&diff->functions.rows);
    array_free(&diff->paths.rows);
    strtab_free(&diff->labels);
    free(diff);
}
