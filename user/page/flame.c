#include "page/flame.h"

#include "base/text.h"
#include "page/page.h"
#include "profile/words.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    WIDTH = 1200,
    ROW = 18,
    HEADING = 84,
    LETTER = 7,       /* about how wide one is */
    NARROWEST = 5000, /* a box is left out if this many would fit across the graph */
};

static const unsigned char script[] = {
#include "svg.js.inc"
};

static const struct flame_colour foreign_colour = {
    "#0d6a66", "a thread that was waited for; its stack is hatched"};

struct box {
    uint32_t node, parent, depth;
    int64_t from, ns;
    bool foreign; /* it is another thread's: a waker, or a frame under one */
};

struct layout {
    ARRAY(struct box) boxes;
    uint32_t rows;
    int64_t undrawn_ns;
    bool has_foreign;
};

static int compare_siblings(const void *left, const void *right)
{
    const struct box *a = left, *b = right;

    return COMPARE(a->parent, b->parent) ?: COMPARE(b->ns, a->ns) ?: COMPARE(a->node, b->node);
}

static int compare_depth_first(const void *left, const void *right)
{
    const struct box *a = left, *b = right;

    return COMPARE(a->from, b->from) ?: COMPARE(a->depth, b->depth);
}

static bool starts_foreign(const struct flame_node *node)
{
    return node->kind == FRAME_WAKER || node->kind == FRAME_HOLDER;
}

static int lay_out(const struct flame *flame, struct layout *layout)
{
    /* For each node, where its next child starts, and in which row. */
    CLEANUP(free_p) struct box *next = calloc(flame->count, sizeof(*next));
    int64_t least = MAX(1, flame->nodes[0].ns / NARROWEST);

    if (!next)
        return -ENOMEM;
    for (uint32_t i = 0; i < flame->count; i++) {
        struct box box = {.node = i, .ns = flame->nodes[i].ns};

        /* One more than the index, so that the root sorts before its children. */
        box.parent = i ? flame->nodes[i].parent + 1 : 0;
        if (box.ns >= least && array_add(&layout->boxes, box) < 0)
            return -ENOMEM;
        if (box.ns < least && flame->nodes[flame->nodes[i].parent].ns >= least)
            layout->undrawn_ns += box.ns;
    }
    array_sort(&layout->boxes, compare_siblings);
    array_each (box, &layout->boxes) {
        if (box->parent) {
            box->from = next[box->parent - 1].from;
            box->depth = next[box->parent - 1].depth;
            box->foreign =
                next[box->parent - 1].foreign || starts_foreign(&flame->nodes[box->node]);
            next[box->parent - 1].from += box->ns;
        }
        next[box->node] =
            (struct box){.from = box->from, .depth = box->depth + 1, .foreign = box->foreign};
        layout->has_foreign |= box->foreign;
        layout->rows = MAX(layout->rows, box->depth + 1);
    }
    array_sort(&layout->boxes, compare_depth_first);
    return 0;
}

static void print_escaped(const char *raw, FILE *out)
{
    char text[TEXT_MAX];

    for (const char *at = text_clean(text, sizeof(text), raw, SIZE_MAX); *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&')
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", out);
        else
            putc(*at, out);
    }
}

static void print_text(const char *attributes, const char *text, FILE *out)
{
    fprintf(out, "<text %s>", attributes);
    print_escaped(text, out);
    fputs("</text>\n", out);
}

static void print_legend(const struct flame *flame, bool has_foreign, FILE *out)
{
    int x = 10;

    for (int i = 0; i < FLAME_COLOURS + has_foreign; i++) {
        const struct flame_colour *colour =
            i < FLAME_COLOURS ? &flame->colours[i] : &foreign_colour;

        if (!colour->meaning)
            continue;
        fprintf(out,
                "<rect x=\"%d\" y=\"50\" width=\"11\" height=\"11\" fill=\"%s\"/>"
                "<text x=\"%d\" y=\"60\">%s</text>\n",
                x, colour->fill, x + 16, colour->meaning);
        x += 30 + LETTER * (int)strlen(colour->meaning);
    }
}

static void print_heading(const struct flame *flame, uint32_t height, FILE *out)
{
    struct sentence subtitle = {.used = 0};

    sentence_add(&subtitle, "%s", flame->subtitle);
    if (page_scope(flame->view))
        sentence_add(&subtitle, "; %s", page_scope(flame->view));
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32 "\" "
            "viewBox=\"0 0 %d %" PRIu32 "\" font-family=\"sans-serif\" font-size=\"12\" "
            "fill=\"#14171d\">\n"
            "<style>#frames svg, #search, #reset { cursor: pointer } .faded { opacity: 0.25 }"
            "</style>\n"
            "<pattern id=\"hatch\" width=\"5\" height=\"5\" patternUnits=\"userSpaceOnUse\" "
            "patternTransform=\"rotate(45)\"><rect width=\"3.5\" height=\"5\" fill=\"#fff\"/>"
            "</pattern>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    print_text("x=\"10\" y=\"22\" font-size=\"16\" font-weight=\"bold\"", flame->title, out);
    print_text("x=\"10\" y=\"40\" fill=\"#5d6573\"", subtitle.text, out);
    /* The script fills these. */
    fputs("<text id=\"search\" x=\"10\" y=\"77\" fill=\"#1f4fd8\"/>"
          "<text id=\"reset\" x=\"66\" y=\"77\" fill=\"#1f4fd8\"/>"
          "<text id=\"matched\" x=\"116\" y=\"77\"/>\n",
          out);
}

/* A box is an inner <svg>, which clips its label, and whose parts follow it when it is zoomed. */
static void print_box(const struct flame *flame, const struct box *box, FILE *out)
{
    const struct flame_node *node = &flame->nodes[box->node];
    const char *label = box->node ? node->label : "all";
    const char *mark = box->node && node->kind == FRAME_KERNEL ? " [k]" : "";
    bool is_bar = box->node && starts_foreign(node);
    bool is_reason = box->node && (node->kind == FRAME_OBJECT || node->kind == FRAME_ENDING);
    double percent = 100.0 / (double)flame->nodes[0].ns, x = 0;

    fprintf(out,
            "<svg x=\"%.4f%%\" y=\"%" PRIu32 "\" width=\"%.4f%%\" height=\"%d\" "
            "data-from=\"%" PRId64 "\" data-ns=\"%" PRId64 "\"%s><title>",
            (double)box->from * percent, box->depth * ROW, (double)box->ns * percent, ROW - 1,
            box->from, box->ns, box->foreign ? " class=\"foreign\"" : "");
    print_escaped(label, out);
    fprintf(out, "%s (%s", mark,
            box->foreign ? "in another thread; time spent waiting for it: " : "");
    flame->describe(flame->context, box->node, out);
    fprintf(out, ")</title><rect width=\"100%%\" height=\"100%%\" fill=\"%s\"/>",
            is_bar || is_reason ? foreign_colour.fill : flame->colours[node->colour].fill);
    if (is_reason)
        fputs("<rect y=\"1\" width=\"100%\" height=\"15\" fill=\"#fff\"/>", out);
    else if (box->foreign && !is_bar)
        fputs("<rect y=\"1\" width=\"100%\" height=\"15\" fill=\"url(#hatch)\"/>", out);
    for (int i = 0; i < FLAME_COLOURS && !box->foreign && !is_reason; i++) {
        double share = 100.0 * (double)node->strip[i] / (double)box->ns;

        if (node->strip[i] && i != node->colour)
            fprintf(out, "<rect x=\"%.2f%%\" y=\"13\" width=\"%.2f%%\" height=\"4\" fill=\"%s\"/>",
                    x, share, flame->colours[i].fill);
        x += share;
    }
    fprintf(out, "<rect width=\".6\" height=\"100%%\" fill=\"#fff\"/><text x=\"4\" y=\"12\"%s>",
            is_bar ? " fill=\"#fff\"" : "");
    print_escaped(label, out);
    fprintf(out, "%s</text></svg>\n", mark);
}

int flame_write_svg(const struct flame *flame, FILE *out)
{
    struct layout layout = {0};
    int result = lay_out(flame, &layout);

    if (result == 0) {
        uint32_t top = HEADING + (flame->warning ? ROW : 0);

        print_heading(flame, top + (layout.rows + 1) * ROW, out);
        print_legend(flame, layout.has_foreign, out);
        if (flame->warning)
            print_text("x=\"10\" y=\"94\" fill=\"#9a4a00\"", flame->warning, out);
        fprintf(out,
                "<svg id=\"frames\" x=\"0.8%%\" y=\"%" PRIu32
                "\" width=\"98.4%%\" data-undrawn=\"%" PRId64 "\">\n",
                top, layout.undrawn_ns);
        array_each (box, &layout.boxes)
            print_box(flame, box, out);
        fprintf(out, "</svg>\n<script><![CDATA[\n%.*s]]></script>\n</svg>\n", (int)sizeof(script),
                (const char *)script);
    }
    array_free(&layout.boxes);
    return result;
}
