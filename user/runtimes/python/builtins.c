/*
 * Python calls a built-in through the pointer in its method table. That function may have jumped
 * away since, to its cold part or in a tail call, so each name spreads along the jumps. So does
 * doubt, from every other way in. A function is named if names reach it and doubt doesn't.
 */
#include "python/builtins.h"

#include "base/macros.h"
#include "base/map.h"

#include <errno.h>

/* A function that serves more methods than this is left unnamed. */
#define MAX_SHARERS 4
#define IN_DOUBT (MAX_SHARERS + 1)

struct label {
    uint32_t count; /* or IN_DOUBT */
    uint32_t entries[MAX_SHARERS];
};

struct spread {
    struct code_graph *graph;
    struct label *labels; /* by node */
    ARRAY(uint32_t) changed;
};

static int compare_entries(const struct table_entry *a, const struct table_entry *b)
{
    int order = strcmp(a->owner, b->owner);

    return order ? order : strcmp(a->name, b->name);
}

/* Keeps the names in order. Returns whether it was new. */
static bool add_name(struct label *label, const struct table_entry *entries, uint32_t entry)
{
    uint32_t at = 0;
    int order = 1;

    if (label->count == IN_DOUBT)
        return false;
    while (at < label->count &&
           (order = compare_entries(&entries[entry], &entries[label->entries[at]])) > 0)
        at++;
    if (order == 0)
        return false;
    if (++label->count < IN_DOUBT) {
        memmove(&label->entries[at + 1], &label->entries[at],
                (label->count - 1 - at) * sizeof(entry));
        label->entries[at] = entry;
    }
    return true;
}

/* Whether something other than a method table may lead to a node's start, other than by a jump. */
static bool is_doubtful(uint32_t flags)
{
    /* Optimised code loads a method's address to see whether it is about to call that one. */
    return flags & (GRAPH_IN_DATA | GRAPH_IN_API) ||
           (flags & (GRAPH_LOADED | GRAPH_EXPORTED) && !(flags & GRAPH_IN_TABLE));
}

static int add_label(struct spread *spread, size_t index, struct label added)
{
    struct label *label = &spread->labels[index];
    bool changed = added.count == IN_DOUBT && label->count != IN_DOUBT;

    if (changed)
        label->count = IN_DOUBT;
    for (uint32_t i = 0; added.count != IN_DOUBT && i < added.count; i++)
        changed |= add_name(label, spread->graph->entries.items, added.entries[i]);
    return changed ? array_add(&spread->changed, (uint32_t)index) : 0;
}

/* A label only grows, so each node passes through here a few times at most. */
static int spread_labels(struct spread *spread)
{
    struct code_graph *graph = spread->graph;
    int status = 0;

    while (status == 0 && spread->changed.len) {
        uint32_t index = spread->changed.items[--spread->changed.len];
        const struct graph_node *node = &graph->nodes[index];

        if (spread->labels[index].count != IN_DOUBT)
            status = code_graph_decode(graph, index);
        for (uint32_t i = 0; i < node->count && status == 0; i++) {
            const struct code_reference *jump = &graph->decoded.items[node->first + i];

            if (jump->kind == REFERENCE_JUMP)
                status = add_label(spread, code_graph_holding(graph, jump->target),
                                   spread->labels[index]);
        }
    }
    return status;
}

static int label_nodes(struct spread *spread)
{
    const struct code_graph *graph = spread->graph;
    int status = 0;

    for (size_t i = 0; i <= graph->count; i++)
        if (i == graph->count || is_doubtful(graph->nodes[i].flags))
            spread->labels[i].count = IN_DOUBT;
    for (uint32_t i = 0; i < graph->entries.len && status == 0; i++) {
        uint64_t function = static_data_word(&graph->data, graph->entries.items[i].place);

        status = add_label(spread, code_graph_starting(graph, function), (struct label){1, {i}});
    }
    if (status == 0)
        status = spread_labels(spread);

    /* What no name reached was not decoded, so its jumps are yet to be followed. */
    array_each (jump, &graph->to_starts)
        if (status == 0 && jump->kind == REFERENCE_JUMP &&
            !(graph->nodes[code_graph_holding(graph, jump->source)].flags & GRAPH_DECODED))
            status = add_label(spread, code_graph_holding(graph, jump->target),
                               (struct label){.count = IN_DOUBT});
    return status == 0 ? spread_labels(spread) : status;
}

/* "a.f", or for a function that is shared "a.{f,g}", "{a,b}.f" or "{a.f,b.g}". */
static void write_name(FILE *out, const struct label *label, const struct table_entry *entries)
{
    const struct table_entry *first = &entries[label->entries[0]];
    bool one_owner = true, one_name = first->owner[0];

    for (uint32_t i = 1; i < label->count; i++) {
        one_owner &= strcmp(entries[label->entries[i]].owner, first->owner) == 0;
        one_name &= strcmp(entries[label->entries[i]].name, first->name) == 0;
    }
    one_name &= !one_owner;
    if (one_owner && first->owner[0])
        (void)fprintf(out, "%s.", first->owner);
    for (uint32_t i = 0; i < label->count; i++) {
        const struct table_entry *entry = &entries[label->entries[i]];
        const char *owner = one_owner ? "" : entry->owner, *name = one_name ? "" : entry->name;
        const char *opening = label->count > 1 ? "{" : "";

        (void)fprintf(out, "%s%s%s%s", i ? "," : opening, owner, *owner && *name ? "." : "", name);
    }
    if (label->count > 1)
        (void)fprintf(out, "}%s%s", one_name ? "." : "", one_name ? first->name : "");
}

/* NULL without memory. */
static struct script_function *code_for(const struct label *label,
                                        const struct table_entry *entries)
{
    struct script_function *code = calloc(1, sizeof(*code));
    size_t size;

    if (!code)
        return NULL;
    code->references = 1;
    code->language = &python_language;
    code->is_builtin = true;
    code->file = strdup("");

    FILE *name = open_memstream(&code->name, &size);
    if (name)
        write_name(name, label, entries);
    if (!name || fclose(name) != 0 || !code->name || !code->file) {
        script_function_unref(code);
        return NULL;
    }
    code->id = hash_bytes(code->name, size);
    return code;
}

static bool is_named(const struct label *label)
{
    return label->count && label->count != IN_DOUBT;
}

int python_builtins_find(struct python_builtins *builtins, struct code_graph *graph)
{
    if (!graph->count)
        return 0;
    CLEANUP(free_p) struct label *labels = calloc(graph->count + 1, sizeof(*labels));
    struct spread spread = {.graph = graph, .labels = labels};
    int status = labels ? label_nodes(&spread) : -ENOMEM;

    array_free(&spread.changed);
    for (size_t i = 0; i < graph->count && status == 0; i++) {
        if (!is_named(&labels[i]))
            continue;
        struct python_builtin *builtin = array_push(&builtins->functions);
        if (!builtin || !(builtin->code = code_for(&labels[i], graph->entries.items)))
            return -ENOMEM;
        builtin->start = stripped_function(graph->stripped, i).start;
    }
    array_each (call, &graph->to_starts)
        if (status == 0 && call->kind == REFERENCE_CALL &&
            is_named(&labels[code_graph_holding(graph, call->target)]))
            status = array_add(&builtins->direct_calls, call->source);
    return status;
}

void python_builtins_free(struct python_builtins *builtins)
{
    array_each (builtin, &builtins->functions)
        script_function_unref(builtin->code);
    array_free(&builtins->functions);
    array_free(&builtins->direct_calls);
}

struct script_function *python_builtins_at(const struct python_builtins *builtins, uint64_t start,
                                           uint64_t call)
{
    const struct python_builtin *functions = builtins->functions.items;
    size_t at = COUNT_BEFORE(i, builtins->functions.len, functions[i].start < start);

    /* C code that calls a method's function itself is only sharing its work, as list(x) does. */
    if (at == builtins->functions.len || functions[at].start != start ||
        python_addresses_have(&builtins->direct_calls, call))
        return NULL;
    return functions[at].code;
}
