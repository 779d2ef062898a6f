/* Times, counts and sentences as people read them. */
#pragma once

#include "base/macros.h"
#include "base/origin.h"
#include "base/text.h"

#include <stdint.h>

/* Returned by value, so that `time_words(ns).text` can be an argument to printf. */
struct words {
    char text[32];
};

/* Three or more digits and a unit, in ASCII: "0", "850 us", "12.3 ms", "4.00 s", "2.50 h". */
struct words time_words(int64_t ns);

/* As time_words(), or "1.50 MiB", or a count, which is exact up to eight digits. */
struct words weight_words(enum weight_unit unit, int64_t weight);

/* "12.5%". It is "0%" or "100%" only when that is exact. */
struct words share_words(double part, double whole);

/* Starts zeroed. */
struct sentence {
    char text[2 * TEXT_MAX];
    size_t used;
};

/* Appends. What doesn't fit is left out whole, so that no character is cut. */
void sentence_add(struct sentence *sentence, const char *format, ...) PRINTF_LIKE(2);

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
