#include "base/clock_time.h"

#include "base/clock.h"
#include "base/macros.h"

#include <ctype.h>
#include <string.h>

/* Nanoseconds since 1970 fill 62 bits some years later. */
#define LAST_YEAR 2110
#define LAST_UNIX_S INT64_C(4400000000)

static bool take_digits(const char **text, int fewest, int most, int64_t largest, int64_t *out)
{
    int count = 0;

    for (*out = 0; count < most && isdigit((unsigned char)**text); count++)
        *out = *out * 10 + (*(*text)++ - '0');
    return count >= fewest && *out <= largest;
}

static bool take_any(const char **text, const char *characters)
{
    bool found = **text && strchr(characters, **text);

    *text += found;
    return found;
}

static bool take_word(const char **text, const char *word)
{
    const char *start = *text + strspn(*text, " ");
    bool found =
        strncasecmp(start, word, strlen(word)) == 0 && !isalpha((unsigned char)start[strlen(word)]);

    *text = found ? start + strlen(word) : *text;
    return found;
}

static int64_t take_fraction(const char **text)
{
    int64_t ns = 0;

    if (take_any(text, ".,"))
        for (int64_t place = NS_PER_S / 10; isdigit((unsigned char)**text); place /= 10)
            ns += place * (*(*text)++ - '0');
    return ns;
}

static bool take_date(const char **text, struct tm *date)
{
    int64_t year, month, day;
    const char *at = *text;

    if (!take_digits(&at, 4, 4, LAST_YEAR, &year) || year < 1970 || !take_any(&at, "-/") ||
        !take_digits(&at, 1, 2, 12, &month) || !take_any(&at, "-/") ||
        !take_digits(&at, 1, 2, 31, &day))
        return false;
    *date = (struct tm){.tm_year = (int)year - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day};
    /* It turns the 30th of February into a day in March. */
    (void)timegm(date);
    *text = at;
    return date->tm_mon == month - 1;
}

static bool take_time_of_day(const char **text, struct clock_time *out)
{
    int64_t hour, minute, second = 0;

    if (!take_digits(text, 1, 2, 23, &hour) || !take_any(text, ":") ||
        !take_digits(text, 2, 2, 59, &minute))
        return false;
    out->unit_ns = take_any(text, ":") ? NS_PER_S : 60 * NS_PER_S;
    if (out->unit_ns == NS_PER_S) {
        if (!take_digits(text, 2, 2, 60, &second))
            return false;
        out->ns = take_fraction(text);
    }
    if (hour <= 12 && take_word(text, "am"))
        hour %= 12;
    else if (hour <= 12 && take_word(text, "pm"))
        hour = hour % 12 + 12;
    out->ns += ((hour * 60 + minute) * 60 + second) * NS_PER_S;
    return true;
}

/* A URL's '+' arrives as a space. Names other than UTC and the local ones are too ambiguous. */
static bool take_zone(const char **text, struct clock_time *out)
{
    bool is_utc = take_word(text, "Z") || take_word(text, "UTC") || take_word(text, "GMT");
    size_t spaces = strspn(*text, " ");
    int64_t hours = 0, minutes = 0;

    *text += spaces;
    int sign = take_any(text, "-")
                   ? -1
                   : take_any(text, "+") || (spaces && isdigit((unsigned char)**text));
    if (sign && (!take_digits(text, 2, 2, 14, &hours) ||
                 !take_digits(text, 2 * take_any(text, ":"), 2, 59, &minutes)))
        return false;
    out->zone_s = sign * (int)(hours * 3600 + minutes * 60);
    out->has_zone = is_utc || sign;
    /* Go prints a name after the offset. */
    while (sign && (**text == ' ' || isupper((unsigned char)**text)))
        ++*text;
    tzset();
    if (!out->has_zone && !take_word(text, tzname[0]))
        take_word(text, tzname[1]);
    return true;
}

static int64_t on_date(const struct clock_time *time, struct tm date)
{
    int seconds = (int)(time->ns / NS_PER_S);

    date.tm_hour = seconds / 3600;
    date.tm_min = seconds / 60 % 60;
    date.tm_sec = seconds % 60;
    date.tm_isdst = -1;
    return (time->has_zone ? timegm(&date) - time->zone_s : mktime(&date)) * NS_PER_S +
           time->ns % NS_PER_S;
}

bool clock_time_parse(const char *text, struct clock_time *out)
{
    struct clock_time time = {.text = text, .unit_ns = 86400 * NS_PER_S};
    struct tm date;

    text += strspn(text, " ");
    if (take_any(&text, "@")) {
        if (!take_digits(&text, 1, 10, LAST_UNIX_S, &time.ns))
            return false;
        time.ns = time.ns * NS_PER_S + take_fraction(&text);
        time.unit_ns = NS_PER_S;
        time.has_date = true;
    } else {
        time.has_date = take_date(&text, &date);
        if ((!time.has_date || take_any(&text, "Tt ")) &&
            (!take_time_of_day(&text, &time) || !take_zone(&text, &time)))
            return false;
        if (time.has_date)
            time.ns = on_date(&time, date);
    }
    if (text[strspn(text, " \r\n")])
        return false;
    *out = time;
    return true;
}

int64_t clock_time_on(const struct clock_time *time, int64_t unix_ns, int days)
{
    time_t seconds = unix_ns / NS_PER_S + time->zone_s;
    struct tm date = {0};

    if (time->has_date)
        return time->ns;
    (void)(time->has_zone ? gmtime_r : localtime_r)(&seconds, &date);
    date.tm_mday += days;
    return on_date(time, date);
}

struct clock_words clock_range_words(int64_t start_unix_ns, int64_t end_unix_ns)
{
    time_t start_s = start_unix_ns / NS_PER_S, end_s = end_unix_ns / NS_PER_S;
    struct tm start = {0}, end = {0};
    struct clock_words words = {""};

    tzset();
    localtime_r(&start_s, &start);
    localtime_r(&end_s, &end);
    size_t used = strftime(words.text, sizeof(words.text), "%F %T to ", &start);
    if (start.tm_year != end.tm_year || start.tm_yday != end.tm_yday)
        used += strftime(words.text + used, sizeof(words.text) - used, "%F ", &end);
    (void)strftime(words.text + used, sizeof(words.text) - used, "%T %Z", &end);
    return words;
}

struct clock_words clock_time_words(int64_t unix_ns)
{
    struct clock_words words = {""};
    struct tm local = {0};

    localtime_r(&(time_t){unix_ns / NS_PER_S}, &local);
    (void)strftime(words.text, sizeof(words.text), "%T", &local);
    return words;
}
