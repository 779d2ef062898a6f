#include "capture/decode.h"

_Static_assert(STACK_PAGE_SIZE == SNAPSHOT_PAGE_SIZE && RECORD_STACKS == SNAPSHOT_STACKS,
               "both sides count the same pages");

static enum user_context user_context(enum user_mode mode)
{
    if (mode == MODE_NONE)
        return USER_NONE;
    return mode == MODE_64BIT ? USER_64BIT : USER_32BIT;
}

bool snapshot_decode(const struct snapshot_record *record, size_t size, struct snapshot *out)
{
    if (size < sizeof(*record) || record->kernel_depth > MAX_KERNEL_DEPTH)
        return false;
    *out = (struct snapshot){
        .taken_ns = record->sample.header.sent_ns,
        .pid = record->sample.identity.process.pid,
        .tid = record->sample.identity.tid,
        .kernel = (const uint64_t *)record->kernel,
        .kernel_depth = record->kernel_depth,
        .user = user_context((enum user_mode)record->user_mode),
        .in_syscall = record->in_syscall,
        .object = record->object.type ? &record->object : NULL,
    };
    memcpy(out->regs, record->regs, sizeof(out->regs));

    size_t pages = 0, room = (size - sizeof(*record)) / STACK_PAGE_SIZE;
    for (int i = 0; i < RECORD_STACKS; i++) {
        const struct copied_stack *copied = &record->stacks[i];

        if (copied->pages > room - pages || copied->pages > MAX_STACK_PAGES - pages)
            return false;
        out->stacks[i] = (struct stack_copy){
            .address = copied->address,
            .size = copied->pages * STACK_PAGE_SIZE,
            .bytes = (const uint8_t *)(record + 1) + pages * STACK_PAGE_SIZE,
            .unread = record->unread + pages,
        };
        pages += copied->pages;
    }
    out->sections_size = size - sizeof(*record) - pages * STACK_PAGE_SIZE;
    out->sections = (const uint8_t *)(record + 1) + pages * STACK_PAGE_SIZE;
    return true;
}
