#include "profile/remarks.h"

#include "base/text.h"
#include "profile/loader.h"

#include <errno.h>
#include <stdarg.h>

/* Paths in a remark come from the command line or a folder, and nothing has cleaned them yet. */
__attribute__((format(printf, 2, 0))) static const char *keep_text(struct strtab *table,
                                                                   const char *format, va_list args)
{
    char raw[TEXT_MAX], clean[TEXT_MAX];

    (void)vsnprintf(raw, sizeof(raw), format, args);
    return strtab_intern(table, text_clean(clean, sizeof(clean), raw, sizeof(raw)));
}

int quality_add_note(struct profile *profile, bool warning, const char *format, ...)
{
    struct profile_loader *loader = profile->loader;
    struct profile_remark note = {.warning = warning};
    va_list args;
    bool added;

    va_start(args, format);
    note.text = keep_text(&loader->texts, format, args);
    va_end(args);
    if (!note.text || !map_put(&loader->notes, (const void *)&note.text, &added))
        return -ENOMEM;
    return added ? array_add(&loader->notes_in_order, note) : 0;
}

void remark(struct review *review, bool warning, const char *format, ...)
{
    struct profile_remark line = {.warning = warning};
    va_list args;

    va_start(args, format);
    line.text = keep_text(&review->profile->loader->remarks, format, args);
    va_end(args);
    review->failed |= !line.text || array_add(&review->profile->quality.remarks, line) < 0;
}
