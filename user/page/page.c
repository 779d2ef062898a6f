#include "page/page.h"

#include "base/gzip.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>

static const unsigned char report_source[] = {
#include "report.html.inc"
};

static const unsigned char diff_source[] = {
#include "diff.html.inc"
};

static const char *const frame_kinds[] = {
    [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_SCRIPT] = "script",
    [FRAME_MARKER] = "marker", [FRAME_STATE] = "state",   [FRAME_WAKER] = "waker",
    [FRAME_OBJECT] = "reason", [FRAME_HOLDER] = "waker",  [FRAME_ENDING] = "reason",
    [FRAME_HOST] = "root",     [FRAME_PROCESS] = "root",  [FRAME_THREAD] = "root",
};

/* Without a '<', no name can end the element that holds the JSON, or open a comment in it. */
static void print_json(void *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(text[i], out);
    }
}

struct page *page_new(enum page_kind kind, FILE *out)
{
    CLEANUP(page_free_p) struct page *page = calloc(1, sizeof(*page));

    if (!page)
        return NULL;
    page->out = out;
    page->json = yajl_gen_alloc(NULL);
    page->packed_stream = open_memstream(&page->packed, &page->packed_size);
    page->gzip = gzip_new(page->packed_stream);
    if (!page->json || !page->packed_stream || !page->gzip)
        return NULL;

    if (kind == PAGE_REPORT)
        fwrite(report_source, 1, sizeof(report_source), out);
    else
        fwrite(diff_source, 1, sizeof(diff_source), out);
    fputs("<script id=\"json\" type=\"application/json\">", out);
    yajl_gen_config(page->json, yajl_gen_print_callback, print_json, out);
    yajl_gen_map_open(page->json);
    return TAKE(page);
}

void page_free(struct page *page)
{
    if (!page)
        return;
    json_free_p(&page->json);
    gzip_free(page->gzip);
    fclose_p(&page->packed_stream);
    free(page->packed);
    free(page);
}

void page_format(struct page *page, const char *key, const char *format, ...)
{
    char raw[TEXT_MAX], clean[TEXT_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(raw, sizeof(raw), format, args);
    va_end(args);
    json_text(page->json, key, text_clean(clean, sizeof(clean), raw, sizeof(raw)));
}

void page_frame(struct page *page, enum frame_kind kind, const char *label, const char *where,
                bool unnamed)
{
    json_open_object(page->json, NULL);
    json_text(page->json, "label", label);
    json_text(page->json, "kind", frame_kinds[kind]);
    json_text(page->json, "where", where);
    if (unnamed)
        json_bool(page->json, "unnamed", true);
    yajl_gen_map_close(page->json);
}

const char *page_scope(const struct view *view)
{
    if (view->tasks)
        return "task time, not thread time";
    if (view->critical_path)
        return "only the critical path";
    return view->mode == MODE_GIL ? "only time that held the GIL" : NULL;
}

void page_origin(struct page *page, const struct origin *origin)
{
    if (!is_imported(origin))
        return;
    json_open_object(page->json, "origin");
    json_text(page->json, "measure", origin->measure);
    json_text(page->json, "unit", unit_name(origin->unit));
    yajl_gen_map_close(page->json);
}

void page_remark(struct page *page, const char *prefix, const struct profile_remark *remark)
{
    json_open_object(page->json, NULL);
    page_format(page, "text", "%s%s", prefix, remark->text);
    json_bool(page->json, "warning", remark->warning);
    yajl_gen_map_close(page->json);
}

/* Seven bits a byte, lowest first, with the top bit set in all but the last. */
void page_pack(struct page *page, uint64_t integer)
{
    uint8_t bytes[10];
    size_t size = 0;

    for (; integer >= 0x80; integer >>= 7)
        bytes[size++] = integer | 0x80;
    bytes[size++] = integer;
    gzip_write(page->gzip, bytes, size);
}

static void print_base64(const uint8_t *bytes, size_t size, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t group = 0;

        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[(group >> (18 - 6 * i)) & 63] : '=', out);
    }
}

int page_finish(struct page *page)
{
    gzip_finish(page->gzip);
    if (fflush(page->packed_stream) != 0 || ferror(page->packed_stream))
        return -ENOMEM;
    yajl_gen_map_close(page->json);
    fputs("</script>\n<script id=\"integers\" type=\"application/octet-stream\">", page->out);
    print_base64((const uint8_t *)page->packed, page->packed_size, page->out);
    fputs("</script>\n</body>\n</html>\n", page->out);
    return 0;
}
