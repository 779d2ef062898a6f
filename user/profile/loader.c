#include "profile/loader.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

const char *profile_format(struct profile *profile, const char *format, ...)
{
    char text[2 * TEXT_MAX];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    return strtab_intern(&profile->loader->texts, text);
}
