#include "cli/parse.h"

#include "base/clock.h"
#include "base/macros.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static const struct {
    const char *name;
    int64_t ns;
} units[] = {
    {"ns", 1},
    {"us", NS_PER_US},
    {"µs", NS_PER_US},
    {"ms", NS_PER_MS},
    {"s", NS_PER_S},
    {"sec", NS_PER_S},
    {"m", 60 * NS_PER_S},
    {"min", 60 * NS_PER_S},
    {"h", 3600 * NS_PER_S},
    {"d", 86400 * NS_PER_S},
};

/* Digits with an optional fraction. strtold alone would also take "inf", "1e9" and "0x10". */
static bool take_decimal(const char **text, long double *out)
{
    size_t length = strspn(*text, "0123456789.");
    long double scale = 0; /* until the point */

    if (!length || length > 30)
        return false;
    *out = 0;
    for (const char *at = *text; at < *text + length; at++) {
        if (*at != '.') {
            *out = *out * 10 + (*at - '0');
            scale *= 10;
        } else if (scale || length == 1) {
            return false;
        } else {
            scale = 1;
        }
    }
    *out /= scale ? scale : 1;
    *text += length;
    return true;
}

static int64_t take_unit(const char **text)
{
    size_t length = strcspn(*text, "0123456789.");

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].name) == length && strncmp(*text, units[i].name, length) == 0) {
            *text += length;
            return units[i].ns;
        }
    }
    return 0;
}

bool parse_time(const char *text, int64_t *out_ns)
{
    bool negative = *text == '-';
    const char *first = text + negative;
    long double total = 0;

    text = first;
    do {
        bool alone = text == first;
        long double amount;
        if (!take_decimal(&text, &amount))
            return false;
        int64_t unit = alone && !*text ? NS_PER_S : take_unit(&text);
        if (!unit)
            return false;
        total += amount * unit;
    } while (*text);
    if (total > 100.0L * 365 * 86400 * NS_PER_S)
        return false;
    *out_ns = (int64_t)(total + 0.5L) * (negative ? -1 : 1);
    return true;
}

static bool take_number(const char **text, int64_t least, int64_t most, int64_t *out)
{
    char *end;

    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    *out = strtoll(*text, &end, 10);
    *text = end;
    return !errno && *out >= least && *out <= most;
}

bool parse_number(const char *text, int64_t least, int64_t most, int64_t *out)
{
    int64_t value;

    if (!take_number(&text, least, most, &value) || *text)
        return false;
    *out = value;
    return true;
}

bool parse_percent(const char *text, int64_t *out)
{
    long double percent;

    if (!take_decimal(&text, &percent) || text[*text == '%'] || percent > INT32_MAX)
        return false;
    *out = (int64_t)(percent * PERCENT_UNITS + 0.5L);
    return true;
}

bool parse_ids(const char *text, struct id_list *out)
{
    static const char separators[] = ", \t\n";
    size_t before = out->ids.len;
    int64_t id;

    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        if (!take_number(&text, 1, INT32_MAX, &id) || array_add(&out->ids, (uint32_t)id) < 0) {
            out->ids.len = before;
            return false;
        }
    }
    return out->ids.len > before;
}

bool parse_size(const char *text, int64_t *out)
{
    static const char prefixes[] = "KMGT";
    long double bytes;

    if (!take_decimal(&text, &bytes))
        return false;

    const char *prefix = *text ? strchr(prefixes, toupper((unsigned char)*text)) : NULL;
    if (prefix) {
        bytes *= (long double)(INT64_C(1024) << 10 * (prefix - prefixes));
        text += strcasecmp(text + 1, "iB") == 0 ? 2 : 1;
    }
    if ((*text && strcasecmp(text, "B") != 0) || bytes > (long double)(INT64_C(1) << 60))
        return false;
    *out = (int64_t)bytes;
    return true;
}

bool parse_is_bare(const char *text)
{
    long double ignored;

    return take_decimal(&text, &ignored) && !*text;
}
