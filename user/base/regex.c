#include "base/regex.h"

#include <errno.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
};

/* grep -E has \< and \> for a word's ends, and {,n} for {0,n}. PCRE2 would take them for text. */
static void respell(const char *text, char *out)
{
    for (; *text; text++) {
        if (*text == '\\' && (text[1] == '<' || text[1] == '>')) {
            out = stpcpy(out, *++text == '<' ? "[[:<:]]" : "[[:>:]]");
            continue;
        }
        if (*text == '{' && text[1] == ',' && text[2 + strspn(text + 2, "0123456789")] == '}') {
            out = stpcpy(out, "{0");
            continue;
        }
        if (*text == '\\' && text[1])
            *out++ = *text++;
        *out++ = *text;
    }
}

int regex_new(const char *option, const char *text, struct regex **out, struct error *error)
{
    CLEANUP(regex_free_p) struct regex *regex = calloc(1, sizeof(*regex));
    CLEANUP(free_p) char *pattern = calloc(strlen(text) + 1, sizeof("[[:<:]]"));
    PCRE2_UCHAR problem[128];
    PCRE2_SIZE offset;
    int code;

    if (!regex || !pattern || !(regex->match = pcre2_match_data_create(1, NULL)))
        return -ENOMEM;
    respell(text, pattern);
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &code, &offset, NULL);
    if (regex->code) {
        *out = TAKE(regex);
        return 0;
    }
    if (code == PCRE2_ERROR_HEAP_FAILED)
        return -ENOMEM;
    pcre2_get_error_message(code, problem, sizeof(problem));
    return error_set(error, EINVAL, "bad %s pattern '%s': %s; write it as for grep -P", option,
                     text, (const char *)problem);
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_code_free(regex->code);
    pcre2_match_data_free(regex->match);
    free(regex);
}

int regex_match(struct regex *regex, const char *text)
{
    int result = pcre2_match(regex->code, (PCRE2_SPTR)text, strlen(text), 0, 0, regex->match, NULL);

    if (result >= PCRE2_ERROR_NOMATCH)
        return result != PCRE2_ERROR_NOMATCH;
    return result == PCRE2_ERROR_NOMEMORY ? -ENOMEM : -ETIME;
}
