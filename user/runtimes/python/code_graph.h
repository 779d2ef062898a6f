/* How a file's functions lead to one another, and which of them can be entered from elsewhere. */
#pragma once

#include "python/method_tables.h"
#include "python/stripped.h"

enum graph_flag {
    GRAPH_IN_TABLE = 1 << 0, /* a method table points to it */
    GRAPH_IN_DATA = 1 << 1,  /* something else does */
    GRAPH_LOADED = 1 << 2,   /* code takes its address */
    GRAPH_EXPORTED = 1 << 3,
    GRAPH_IN_API = 1 << 4, /* exported as part of Python's C API */
    GRAPH_DECODED = 1 << 5,
};

/* A function, or the cold part of one. */
struct graph_node {
    uint32_t flags;
    uint32_t first, count; /* in `decoded` */
};

/* A zeroed one is empty. */
struct code_graph {
    struct elf_symbols exported;
    struct static_data data;
    table_entries entries;
    struct stripped *stripped;
    struct graph_node *nodes; /* numbered as `stripped` has them; one more stands for none */
    size_t count;
    code_references to_starts; /* all those to a function's start, and a few false ones */
    code_references decoded;
};

/* It has no nodes if the file has no method tables. Needs freeing either way. 0 or -ENOMEM. */
int code_graph_load(struct code_graph *graph, const struct elf_file *file);
void code_graph_free(struct code_graph *graph);

/* The node that holds an address, or that starts at it; `count` if there is none. */
size_t code_graph_holding(const struct code_graph *graph, uint64_t address);
size_t code_graph_starting(const struct code_graph *graph, uint64_t address);

/* Fills in what a node refers to, unless that has been done. Returns 0 or -ENOMEM. */
int code_graph_decode(struct code_graph *graph, size_t index);
