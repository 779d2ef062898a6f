#include "python/runs.h"

#include "base/array.h"
#include "base/macros.h"

#include <stdlib.h>

struct placed_frame {
    int32_t height; /* above the stack pointer */
    uint32_t index;
    struct python_frame frame;
};

static int compare_places(const void *a, const void *b)
{
    const struct placed_frame *left = a, *right = b;

    return COMPARE(left->height, right->height) ?: COMPARE(left->index, right->index);
}

size_t python_runs_sort(struct python_frame *frames, size_t depth, uint64_t sp, uint64_t cut_at)
{
    struct placed_frame placed[PYTHON_MAX_DEPTH];
    int32_t limit = cut_at ? (int32_t)(uint32_t)((cut_at | 1) - sp) : INT32_MAX, height = limit;
    size_t kept = 0;

    for (size_t i = MIN(depth, PYTHON_MAX_DEPTH); i-- > 0;) {
        if (frames[i].entry)
            height = (int32_t)(frames[i].entry - (uint32_t)sp);
        if (height <= limit)
            placed[kept++] = (struct placed_frame){height, (uint32_t)i, frames[i]};
    }
    qsort(placed, kept, sizeof(*placed), compare_places);
    for (size_t i = 0; i < kept; i++)
        frames[i] = placed[i].frame;
    return kept;
}
