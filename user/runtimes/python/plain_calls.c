#include "python/plain_calls.h"

#include "base/macros.h"

#include <errno.h>

#define WAYS_IN (GRAPH_IN_TABLE | GRAPH_IN_DATA | GRAPH_LOADED | GRAPH_EXPORTED)

/* The paths' private functions are found from these. */
static const char *const exported[] = {
    "_PyEval_EvalFrameDefault", "PyObject_Vectorcall",    "PyObject_Call", "_PyObject_Call",
    "PyVectorcall_Call",        "_PyFunction_Vectorcall", "PyIter_Send",   "_PyGen_Send",
};

struct plain_search {
    struct code_graph *graph;
    bool *found; /* by node */
    ARRAY(uint32_t) waiting;
};

static int add_node(struct plain_search *search, size_t index)
{
    if (index == search->graph->count || search->found[index])
        return 0;
    search->found[index] = true;
    return array_add(&search->waiting, (uint32_t)index);
}

static int add_function(struct plain_search *search, uint64_t start)
{
    return add_node(search, code_graph_starting(search->graph, start));
}

/* The only function that PyMethod_New refers to by its address is what calls a bound method. */
static int add_method_call(struct plain_search *search)
{
    struct code_graph *graph = search->graph;
    size_t index = code_graph_starting(graph, elf_symbols_find(&graph->exported, "PyMethod_New"));
    int status = code_graph_decode(graph, index);

    for (uint32_t i = 0; i < graph->nodes[index].count && status == 0; i++) {
        const struct code_reference *load = &graph->decoded.items[graph->nodes[index].first + i];

        if (load->kind == REFERENCE_LOAD)
            status = add_function(search, load->target);
    }
    return status;
}

static int add_beginnings(struct plain_search *search)
{
    const struct code_graph *graph = search->graph;
    uint64_t generator = elf_symbols_find(&graph->exported, "PyGen_Type");
    int status = add_method_call(search);

    for (size_t i = 0; i < COUNT_OF(exported) && status == 0; i++)
        status = add_function(search, elf_symbols_find(&graph->exported, exported[i]));
    if (status == 0)
        status = add_function(search, method_tables_next(&graph->data, generator));
    return status == 0 ? add_function(search, method_tables_send(&graph->data, generator)) : status;
}

/* A real caller is entered through a pointer or by its exported name, so the search ends there. */
static int add_helpers(struct plain_search *search, uint32_t index)
{
    struct code_graph *graph = search->graph;
    int status = code_graph_decode(graph, index);

    for (uint32_t i = 0; i < graph->nodes[index].count && status == 0; i++) {
        const struct code_reference *edge = &graph->decoded.items[graph->nodes[index].first + i];
        size_t target = code_graph_holding(graph, edge->target);

        if (edge->kind != REFERENCE_LOAD && !(graph->nodes[target].flags & WAYS_IN))
            status = add_node(search, target);
    }
    return status;
}

int python_plain_calls_find(struct code_graph *graph, python_addresses *out)
{
    if (!graph->count)
        return 0;
    CLEANUP(free_p) bool *found = calloc(graph->count, sizeof(*found));
    struct plain_search search = {.graph = graph, .found = found};
    int status = found ? add_beginnings(&search) : -ENOMEM;

    while (status == 0 && search.waiting.len)
        status = add_helpers(&search, search.waiting.items[--search.waiting.len]);
    array_free(&search.waiting);
    for (size_t i = 0; i < graph->count && status == 0; i++)
        if (found[i])
            status = array_add(out, stripped_function(graph->stripped, i).start);
    return status;
}
