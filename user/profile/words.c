#include "profile/words.h"

#include <stdarg.h>

struct words time_words(int64_t ns)
{
    static const struct {
        const char *name;
        double ns, below;
    } units[] = {
        {"us", 1e3, 999.5},    {"ms", 1e6, 999.5},   {"s", 1e9, 9999.5},
        {"h", 3600e9, 9999.5}, {"d", 86400e9, 1e18},
    };
    struct words words = {"0"};

    for (size_t i = 0; i < COUNT_OF(units) && ns; i++) {
        double amount = (double)ns / units[i].ns;
        if (amount >= units[i].below)
            continue;
        int decimals = amount < 9.995 ? 2 : amount < 99.95 ? 1 : 0;
        (void)snprintf(words.text, sizeof(words.text), "%.*f %s", decimals, amount, units[i].name);
        break;
    }
    return words;
}

struct words weight_words(enum weight_unit unit, int64_t weight)
{
    static const char prefixes[] = " KMGTPE";
    double step = unit == UNIT_BYTES ? 1024 : 1000, amount = (double)weight;
    struct words words;
    size_t power = 0;

    if (unit == UNIT_NS)
        return time_words(weight);
    while (amount >= 999.5 && (unit == UNIT_BYTES || weight >= 100000000)) {
        amount /= step;
        power++;
    }
    if (!power)
        (void)snprintf(words.text, sizeof(words.text), "%.0f%s", amount,
                       unit == UNIT_BYTES ? " B" : "");
    else
        (void)snprintf(words.text, sizeof(words.text), "%.*f %c%s",
                       amount < 9.995 ? 2 : amount < 99.95, amount, prefixes[power],
                       unit == UNIT_BYTES ? "iB" : "");
    return words;
}

struct words share_words(double part, double whole)
{
    struct words words;

    if (part <= 0 || whole <= 0)
        return (struct words){"0%"};
    if (part == whole)
        return (struct words){"100%"};
    double percent = 100 * part / whole;
    if (percent < 0.05)
        return (struct words){"<0.1%"};
    (void)snprintf(words.text, sizeof(words.text), "%.1f%%",
                   percent < 100 ? MIN(percent, 99.9) : percent);
    return words;
}

void sentence_add(struct sentence *sentence, const char *format, ...)
{
    size_t room = sizeof(sentence->text) - sentence->used;
    va_list args;

    va_start(args, format);
    size_t size = (size_t)vsnprintf(sentence->text + sentence->used, room, format, args);
    va_end(args);
    sentence->used += size < room ? size : 0;
    sentence->text[sentence->used] = '\0';
}
