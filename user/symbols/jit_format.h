/* The files in which JIT compilers list their code. Both are read as they grow. */
#pragma once

#include "base/text.h"
#include "symbols/code_history.h"

struct jit_log {
    int fd;
    uint64_t consumed;     /* up to the end of the last whole record */
    int64_t not_before_ns; /* what is new in the file was written after this */
    bool own_clock;        /* the file's times aren't CLOCK_MONOTONIC */
    bool finished;         /* its process has ended, so no more is to come */
    struct code_history history;
};

struct jit_format {
    const char *title;
    uint64_t max_size;
    /* Adds the whole records between `consumed` and `size`. -EBADMSG, -EFBIG or -ENOMEM. */
    int (*read_records)(struct jit_log *log, uint64_t size);
    bool (*read_name)(const struct jit_log *log, const struct code_entry *entry,
                      char name[TEXT_MAX]);
};

/* /tmp/perf-PID.map: lines of "START SIZE name", in hexadecimal, without times. */
extern const struct jit_format perf_map_format;

/* jit-PID.dump, as in the kernel's tools/perf/Documentation/jitdump-specification.txt. */
extern const struct jit_format jitdump_format;
