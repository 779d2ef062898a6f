/* A resolution while it is being built, with room for its text. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "process/binary.h"
#include "symbols/resolution.h"

struct answer {
    struct resolution *resolution;
    char names[SYMBOLS_MAX_INLINES][TEXT_MAX];
    char files[SYMBOLS_MAX_INLINES][TEXT_MAX];
    char signatures[SYMBOLS_MAX_INLINES][TEXT_MAX];
    char unit[TEXT_MAX]; /* of the outermost frame */
};

/* Makes frame `index` the innermost, with the empty texts of the same index. */
static inline struct symbol *answer_frame(struct answer *answer, size_t index)
{
    answer->names[index][0] = answer->files[index][0] = answer->signatures[index][0] = '\0';
    answer->resolution->symbols[index] = (struct symbol){
        .name = answer->names[index],
        .file = answer->files[index],
        .signature = answer->signatures[index],
        .unit = "",
        .inlined = index > 0,
    };
    answer->resolution->count = index + 1;
    return &answer->resolution->symbols[index];
}
