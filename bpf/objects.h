/*
 * What a blocked thread is waiting on. Its system call's arguments are in the saved registers. This
 * part reads them, and is inlined because hooks and sweeps read user memory by different helpers.
 */
#pragma once

#include "arch.h"

#include <asm/unistd.h>

/* select() can name this many descriptors, a bit each. */
#define SELECT_LIMIT 1024
#define SELECT_SET_SIZE (SELECT_LIMIT / 8)
#define SMALLEST_PAGE_SIZE 4096

/* Where a system call's arguments name the object. */
enum object_lead {
    LEAD_NONE,
    LEAD_DESCRIPTOR,
    LEAD_POLL,
    LEAD_SELECT,
    LEAD_PATH, /* its address is in `number` */
    LEAD_FAULT,
};

/* A system call, as objects.bpf.c wants it. */
struct call {
    __s64 number; /* negative outside one */
    __u64 arguments[3];
};

/* objects.bpf.c. `files`, `mm` and `saved` are the addresses of those parts of the task. */
int object_from_call(struct wait_object *object, const struct call *call);
int object_from_descriptor(struct wait_object *object, __u64 files, __u64 descriptor);
int object_from_fault(struct wait_object *object, __u64 mm, __u64 saved);
/* The one descriptor in the two sets that `text` starts with, or -1. */
int object_only_selected(struct wait_object *object, __u64 count);

static __always_inline long read_task(bool is_other, struct task_struct *task, void *out,
                                      __u32 size, __u64 address)
{
    if (is_other)
        return bpf_copy_from_user_task(out, size, (void *)address, task, 0);
    return bpf_probe_read_user(out, size, (void *)address);
}

/* The page after a path may not be mapped, so a read that fails is tried up to the page's end. */
static __always_inline void read_path(bool is_other, struct task_struct *task,
                                      struct wait_object *object)
{
    __u64 size = SMALLEST_PAGE_SIZE - object->number % SMALLEST_PAGE_SIZE;

    if (!read_task(is_other, task, object->text, OBJECT_TEXT_SIZE, object->number))
        size = OBJECT_TEXT_SIZE;
    else if (size > OBJECT_TEXT_SIZE ||
             read_task(is_other, task, object->text, size, object->number))
        return;
    object->text_size = size;
    object->type = OBJECT_TYPE_PATH;
}

/* `is_other` says that the task isn't the current one. */
static __always_inline void find_object(bool is_other, struct task_struct *task,
                                        bool may_read_memory, struct wait_object *object)
{
    const struct saved_registers *saved = saved_registers(task);
    struct call call = {.number = in_system_call(saved) ? system_call_number(saved) : -1};
    int descriptor = -1;

    system_call_arguments(saved, call.arguments);
    int lead = object_from_call(object, &call);

    if (lead == LEAD_FAULT) {
        __u64 address; /* the verifier wants a number, which a cast doesn't make */

        bpf_probe_read_kernel(&address, sizeof(address), &(const void *){saved});
        object_from_fault(object, (__u64)BPF_CORE_READ(task, mm), address);
    } else if (lead == LEAD_DESCRIPTOR) {
        descriptor = (int)call.arguments[0];
    } else if (!may_read_memory) {
        return;
    } else if (lead == LEAD_PATH) {
        read_path(is_other, task, object);
    } else if (lead == LEAD_POLL) {
        if (read_task(is_other, task, &descriptor, sizeof(descriptor), call.arguments[0]))
            return;
    } else if (lead == LEAD_SELECT) {
        /* A set that isn't given fails to read, which leaves it zeroed. */
        read_task(is_other, task, object->text, SELECT_SET_SIZE, call.arguments[1]);
        read_task(is_other, task, object->text + SELECT_SET_SIZE, SELECT_SET_SIZE,
                  call.arguments[2]);
        descriptor = object_only_selected(object, (__u32)call.arguments[0]);
    }
    object_from_descriptor(object, (__u64)BPF_CORE_READ(task, files), descriptor);
}
