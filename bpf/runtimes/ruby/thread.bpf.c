/*
 * Finds what a thread is running. That is in a thread-local variable which later versions don't
 * export, so it is looked for around the thread pointer: it leads to a thread that leads back.
 */
#include "ruby/walk.h"

/* Words on the two sides in all. An allocator's own variables may come first. */
#define SEARCH_WORDS 2048
/* A pthread_t is the thread pointer on some processors, and lies near it on the others. */
#define THREAD_ID_REACH 4096
/* In the heap's flags, which start with its mode. */
#define GC_MARKING 1

__hidden bool ruby_enter_context(const struct vm_walk *walk, __s64 offset)
{
    struct ruby_scratch *scratch = scratch_of(walk);
    struct ruby_context *context = &scratch->context;
    __u64 address = vm_word(walk, scratch->thread_pointer + offset);

    if (!address || !vm_read(walk, context, sizeof(*context), address) ||
        vm_word(walk, context->thread + layout_of(walk)->thread_context) != address ||
        (context->frame - context->stack) / sizeof(__u64) > context->stack_words)
        return false;
    scratch->next = context->frame;
    scratch->end = context->stack + context->stack_words * sizeof(__u64);
    return true;
}

__hidden long ruby_search_step(const struct vm_walk *walk, __u64 step)
{
    struct ruby_process *process = walk->process;
    struct ruby_scratch *scratch = scratch_of(walk);

    /* Through the map, so that the verifier finds each turn to be like the last. */
    scratch->cursor = (step / 2 + 1) * ((step & 1) * 2 - 1) * sizeof(__u64);
    if (step >= SEARCH_WORDS) {
        process->searches_left -= scratch->is_first_thread;
        return VM_STOP;
    }
    if (!ruby_enter_context(walk, scratch->cursor))
        return VM_CONTINUE;

    __u64 holder = scratch->context.thread;
    if (process->layout.thread_native)
        holder = vm_word(walk, holder + process->layout.thread_native);
    if (scratch->thread_pointer - vm_word(walk, holder + process->layout.thread_id) >=
        THREAD_ID_REACH)
        return VM_CONTINUE;
    /* Other threads have their stacks there too, with copies that won't last. */
    if (scratch->is_first_thread)
        process->context_offset = scratch->cursor;
    scratch->phase = RUBY_THREAD;
    return VM_CONTINUE;
}

__hidden long ruby_read_thread(const struct vm_walk *walk)
{
    const struct ruby_layout *layout = layout_of(walk);
    struct ruby_scratch *scratch = scratch_of(walk);
    struct ruby_stack *stack = &scratch->stack;
    struct vm_text *name = &scratch->vm.note.name;

    stack->thread = scratch->context.thread;
    stack->vm_stack = scratch->context.stack;
    stack->vm_stack_end = scratch->end;
    stack->interrupts = scratch->context.interrupts;
    stack->ractor = vm_word(walk, stack->thread + RUBY_THREAD_RACTOR);
    stack->native_thread = vm_word(walk, stack->thread + layout->thread_native);
    stack->blocking = vm_word(walk, stack->thread + layout->thread_blocking);
    stack->unblock = vm_word(walk, stack->thread + layout->thread_unblock);

    __u64 heap = vm_word(walk, vm_word(walk, stack->thread + RUBY_THREAD_VM) + layout->vm_heap);
    stack->collecting = vm_word(walk, heap + layout->heap_flags) & layout->collecting_mask;
    scratch->era = vm_mix(vm_mix(walk->frames->salt, scratch->vm.note.pid),
                          vm_word(walk, heap + layout->heap_count));
    /* While it marks, a collection may free what was made after it began. */
    if (!layout->heap_count || vm_word(walk, heap + layout->heap_flags) & GC_MARKING)
        scratch->era = 0;

    ruby_locate_text(walk, vm_word(walk, stack->thread + layout->thread_name), name);
    stack->name_size = name->size < RUBY_NAME_SIZE ? name->size : RUBY_NAME_SIZE - 1;
    vm_read(walk, stack->name, vm_below(stack->name_size, RUBY_NAME_SIZE), name->address);
    scratch->phase = RUBY_FRAME;
    return VM_CONTINUE;
}
