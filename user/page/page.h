/*
 * Writes a self-contained HTML page: its embedded source, then its data, which is one JSON object
 * and a run of packed integers. user/page/payload.js reads them. Failures are kept for page_finish.
 */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

enum page_kind {
    PAGE_REPORT,
    PAGE_DIFF,
};

struct page {
    yajl_gen json; /* with the object open */

    /* private */
    FILE *out, *packed_stream;
    struct gzip *gzip;
    char *packed;
    size_t packed_size;
};

/* NULL without memory. */
struct page *page_new(enum page_kind kind, FILE *out);
void page_free(struct page *page);
DEFINE_CLEANUP(struct page, page_free)

/* As json_text, for text that may not be clean. */
void page_format(struct page *page, const char *key, const char *format, ...) PRINTF_LIKE(3);

/* What the times are, where they aren't all of the threads' own; or NULL. */
const char *page_scope(const struct view *view);

/* Tells the page if the profile is from another profiler's file. */
void page_origin(struct page *page, const struct origin *origin);

/* Items of the arrays "frames" and "remarks". */
void page_frame(struct page *page, enum frame_kind kind, const char *label, const char *where,
                bool unnamed);
void page_remark(struct page *page, const char *prefix, const struct profile_remark *remark);

void page_pack(struct page *page, uint64_t integer);

int page_finish(struct page *page);
