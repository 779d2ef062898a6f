#include "record/entries.h"

#include <errno.h>

/* What a batch keeps of its memory after a burst. */
#define KEPT_CAPACITY (512U << 10)

void *batch_add(struct batch *batch, enum entry_kind kind, size_t size)
{
    size = (size + 7) & ~(size_t)7;

    struct entry *entry = (struct entry *)array_extend(&batch->bytes, size);
    if (entry)
        *entry = (struct entry){kind, (uint32_t)size};
    return entry;
}

const struct entry *batch_next(const struct batch *batch, const struct entry *entry)
{
    size_t offset = entry ? (size_t)((const uint8_t *)entry - batch->bytes.items) + entry->size : 0;

    return offset < batch->bytes.len ? (const struct entry *)(batch->bytes.items + offset) : NULL;
}

const struct raw_stack *entry_stack(const struct entry *entry)
{
    if (entry->kind == ENTRY_TASK)
        return (const struct raw_stack *)((const struct task_entry *)entry + 1);
    if (entry->kind != ENTRY_SAMPLE || entry->size == sizeof(struct sample_entry))
        return NULL;
    return (const struct raw_stack *)((const struct sample_entry *)entry + 1);
}

int batch_copy(struct batch *batch, const struct entry *entry)
{
    void *copy = array_extend(&batch->bytes, entry->size);

    if (!copy)
        return -ENOMEM;
    memcpy(copy, entry, entry->size);
    if (entry_stack(entry))
        raw_stack_hold(entry_stack(entry));
    return 0;
}

int batch_move(struct batch *to, struct batch *from)
{
    if (!to->bytes.len) {
        struct batch empty = *to;
        *to = *from;
        *from = empty;
    } else if (from->bytes.len) {
        void *end = array_extend(&to->bytes, from->bytes.len);
        if (!end)
            return -ENOMEM;
        memcpy(end, from->bytes.items, from->bytes.len);
        from->bytes.len = 0;
    }
    return 0;
}

void batch_clear(struct batch *batch)
{
    for (const struct entry *entry = NULL; (entry = batch_next(batch, entry));)
        if (entry_stack(entry))
            raw_stack_release(entry_stack(entry));
    batch->bytes.len = 0;
    if (batch->bytes.cap > KEPT_CAPACITY)
        array_free(&batch->bytes);
}

void batch_free(struct batch *batch)
{
    batch_clear(batch);
    array_free(&batch->bytes);
}
