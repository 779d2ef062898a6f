/* Times by the calendar and the clock, as people paste them and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clock_time {
    const char *text; /* borrowed */
    bool has_date, has_zone;
    int64_t ns;      /* with a date, since 1970 in UTC; otherwise since midnight */
    int64_t unit_ns; /* of its last part: "10:42" stands for a whole minute */
    int zone_s;      /* east of UTC */
};

/*
 * "10:42", "10:42:07.5", "2026-03-01 10:42", "2026-03-01T10:42:07+02:00" or "@1772361720". Without
 * a zone it is local time.
 */
bool clock_time_parse(const char *text, struct clock_time *out);

/* When it is, in Unix time. One without a date is taken `days` after the day of `unix_ns`. */
int64_t clock_time_on(const struct clock_time *time, int64_t unix_ns, int days);

struct clock_words {
    char text[96];
};

/* In local time: "2026-03-01 10:42:07 to 10:43:00 CET". */
struct clock_words clock_range_words(int64_t start_unix_ns, int64_t end_unix_ns);

/* In local time: "10:42:07". */
struct clock_words clock_time_words(int64_t unix_ns);
