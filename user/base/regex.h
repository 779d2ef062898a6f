/* The regular expressions that users type, in PCRE2's dialect. One thread uses each. */
#pragma once

#include "base/error.h"

struct regex;

/* A mistake is -EINVAL, and `option` names it in the error. */
int regex_new(const char *option, const char *text, struct regex **out, struct error *error);

void regex_free(struct regex *regex);
DEFINE_CLEANUP(struct regex, regex_free)

/* Returns 1 if it matches any part of the text, 0, -ENOMEM, or -ETIME if it backtracks too much. */
int regex_match(struct regex *regex, const char *text);
