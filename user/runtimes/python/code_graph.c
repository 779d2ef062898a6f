#include "python/code_graph.h"

#include "base/macros.h"
#include "base/text.h"

#include <errno.h>

#define MAX_NAMES_SIZE (16 << 20)
/* The interpreter defines names that begin so, and whatever makes a module imports one. */
#define NEEDED_SYMBOL "PyModule"

size_t code_graph_holding(const struct code_graph *graph, uint64_t address)
{
    return stripped_index_of(graph->stripped, address);
}

size_t code_graph_starting(const struct code_graph *graph, uint64_t address)
{
    const struct machine_code *code = stripped_code(graph->stripped);

    if (address - code->address >= code->size)
        return graph->count;
    size_t index = code_graph_holding(graph, address);
    return index < graph->count && stripped_function(graph->stripped, index).start == address
               ? index
               : graph->count;
}

static void flag(struct code_graph *graph, uint64_t address, enum graph_flag flags)
{
    graph->nodes[code_graph_starting(graph, address)].flags |= flags;
}

static int compare_places(const void *a, const void *b)
{
    return COMPARE(((const struct table_entry *)a)->place, ((const struct table_entry *)b)->place);
}

static void flag_pointers(struct code_graph *graph, const struct data_region *region)
{
    const table_entries *entries = &graph->entries;

    for (uint64_t place = region->address; place < region->address + region->size;
         place += WORD_SIZE) {
        size_t index = code_graph_starting(graph, static_data_word(&graph->data, place));

        if (index == graph->count)
            continue;
        size_t entry = COUNT_BEFORE(i, entries->len, entries->items[i].place < place);
        bool in_table = entry < entries->len && entries->items[entry].place == place;
        graph->nodes[index].flags |= in_table ? GRAPH_IN_TABLE : GRAPH_IN_DATA;
    }
}

static void flag_exports(struct code_graph *graph)
{
    for (size_t i = 0; i < graph->exported.len; i++) {
        const Elf64_Sym *symbol = &graph->exported.items[i];
        const char *name = elf_symbols_name(&graph->exported, symbol);
        bool in_api = text_starts_with(name + (name[0] == '_'), "Py");

        if (name[0])
            flag(graph, symbol->st_value, GRAPH_EXPORTED | (in_api ? GRAPH_IN_API : 0));
    }
}

static int find_references(struct code_graph *graph)
{
    const struct machine_code *code = stripped_code(graph->stripped);
    CLEANUP(free_p) uint8_t *starts = calloc(code->size / NBBY + 1, 1);

    if (!starts)
        return -ENOMEM;
    for (size_t i = 0; i < graph->count; i++) {
        uint64_t offset = stripped_function(graph->stripped, i).start - code->address;

        if (offset < code->size)
            setbit(starts, offset);
    }
    int status = python_arch_find_references(code, starts, &graph->to_starts);
    array_each (reference, &graph->to_starts)
        if (reference->kind == REFERENCE_LOAD)
            flag(graph, reference->target, GRAPH_LOADED);
    return status;
}

int code_graph_load(struct code_graph *graph, const struct elf_file *file)
{
    int status = elf_symbols_load(&graph->exported, file, SHT_DYNSYM,
                                  (const char *const[]){NEEDED_SYMBOL, NULL}, MAX_NAMES_SIZE);

    if (status == 0 && graph->exported.len)
        status = static_data_load(&graph->data, file, &graph->exported);
    if (status == 0)
        status = method_tables_find(&graph->data, &graph->entries);
    if (status == 0 && graph->entries.len)
        status = stripped_new(file, &graph->stripped);
    if (status < 0 || !graph->stripped)
        return status;

    graph->nodes = calloc(stripped_count(graph->stripped) + 1, sizeof(*graph->nodes));
    if (!graph->nodes)
        return -ENOMEM;
    graph->count = stripped_count(graph->stripped);
    array_sort(&graph->entries, compare_places);
    array_each (region, &graph->data.regions)
        if (region->has_pointers)
            flag_pointers(graph, region);
    flag_exports(graph);
    return find_references(graph);
}

void code_graph_free(struct code_graph *graph)
{
    elf_symbols_free(&graph->exported);
    static_data_free(&graph->data);
    array_free(&graph->entries);
    stripped_free(graph->stripped);
    free(graph->nodes);
    array_free(&graph->to_starts);
    array_free(&graph->decoded);
    *graph = (struct code_graph){0};
}

int code_graph_decode(struct code_graph *graph, size_t index)
{
    struct graph_node *node = &graph->nodes[index];

    if (index == graph->count || node->flags & GRAPH_DECODED)
        return 0;
    struct code_range range = stripped_function(graph->stripped, index);
    node->flags |= GRAPH_DECODED;
    node->first = (uint32_t)graph->decoded.len;
    int status =
        python_arch_decode(stripped_code(graph->stripped), range.start, range.end, &graph->decoded);
    node->count = (uint32_t)graph->decoded.len - node->first;
    return status;
}
