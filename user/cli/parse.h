/* Values that users type in options. Each returns false for bad text, leaving `out` alone. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct id_list {
    ARRAY(uint32_t) ids;
};

/* "10", "1.5s", "500ms", "2m", "1h30m", "7d"; a bare number is seconds, and '-' may lead. */
bool parse_time(const char *text, int64_t *out_ns);

bool parse_number(const char *text, int64_t least, int64_t most, int64_t *out);

/* "10", "2.5" or "10%", in units of which PERCENT_UNITS make one per cent. */
#define PERCENT_UNITS INT64_C(1000)
bool parse_percent(const char *text, int64_t *out);

/* Appends "12,34 56", ids above 0 between commas or white space. The caller frees the array. */
bool parse_ids(const char *text, struct id_list *out);

/* Bytes: "4096", "64K", "1.5G", "100MB", "100MiB". Each step is 1,024. */
bool parse_size(const char *text, int64_t *out);

/* Whether it is a number with no unit, which a value that decides what is deleted must not be. */
bool parse_is_bare(const char *text);
