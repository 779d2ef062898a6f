/* Makes a function of what was read of a Python code object. */
#pragma once

#include "python/lines.h"

extern const struct language python_language;

/*
 * A str's characters, which are whole code points of `width` bytes each, as UTF-8 that the caller
 * frees. NULL without memory, or if no str has that width.
 */
char *python_text_decode(const uint8_t *data, size_t size, size_t width);

/* From a python_code_record and what follows it. Returns 0, -EBADMSG or -ENOMEM. */
int python_code_new(const void *record, size_t size, struct script_function **out);
