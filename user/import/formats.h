/* The formats that are read. Each is one file, and one row of the table in import.c. */
#pragma once

#include "import/builder.h"

/* A whole file, with a NUL after it. The format that recognises it may change it. */
struct import_bytes {
    char *start;
    size_t size;
};

struct import_format {
    const char *name;
    const char *thing; /* what it is made of, for counting those that can't be read */
    bool has_measures; /* one file may hold several */
    bool (*recognise)(struct import_bytes bytes);
    void (*read)(struct builder *builder, struct import_bytes bytes);
};

extern const struct import_format import_collapsed, import_perf_script, import_pprof, import_pstats,
    import_speedscope;
