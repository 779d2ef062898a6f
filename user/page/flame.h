/* Draws a tree as a flame graph in SVG, with the root at the top and heavier boxes to the left. */
#pragma once

#include "profile/profile.h"

#define FLAME_COLOURS 5

struct flame_colour {
    const char *fill, *meaning;
};

/* Node 0 is the root, and a parent's index is below its children's. */
struct flame_node {
    uint32_t parent;
    enum frame_kind kind;
    const char *label;
    int64_t ns;                   /* with its descendants */
    uint8_t colour;               /* an index */
    int64_t strip[FLAME_COLOURS]; /* how a strip along the bottom splits `ns`; all 0 for none */
};

struct flame {
    const char *title, *subtitle;
    const struct view *view;
    const char *warning; /* or NULL */
    struct flame_colour colours[FLAME_COLOURS];
    const struct flame_node *nodes;
    size_t count;
    /* Prints a node's figures for its tooltip, in text that needs no escaping. */
    void (*describe)(const void *context, uint32_t node, FILE *out);
    const void *context;
};

int flame_write_svg(const struct flame *flame, FILE *out);
