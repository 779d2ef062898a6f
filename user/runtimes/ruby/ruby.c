#include "ruby/ruby.h"

#include "base/clock.h"
#include "base/text.h"
#include "ruby/arch.h"
#include "ruby/interpreter.h"
#include "ruby/symbols.h"
#include "runtimes/vm.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

/* How many words compiled code may have put on the stack. */
#define MAX_PUSHED 48
/* After so many samples in its code, and so long, Ruby must have made its table of names. */
#define MAX_UNREAD 20
#define MAX_UNREAD_NS (2 * NS_PER_S)
/* A thread awaits the lock on a futex in its own struct or its native thread's, or its ractor's. */
#define THREAD_EXTENT 256
#define RACTOR_EXTENT 640
/* From another thread, and from a signal. */
#define WAKING_INTERRUPTS (0x2 | 0x8)
#define INTERNAL_FILE "<internal:"

struct ruby_guest {
    struct vm *vm;
    struct ruby_interpreter *interpreter;
    uint64_t bias;
    unsigned unread;
    int64_t first_unread_ns;
    bool is_unreadable;
    struct ruby_process process; /* zero until the walker can be told */
};

/* What follows "block (2 levels) in " and the like. */
static const char *base_of(const char *label)
{
    const char *in;

    while ((text_starts_with(label, "block ") || text_starts_with(label, "rescue ") ||
            text_starts_with(label, "ensure ")) &&
           (in = strstr(label, " in ")))
        label = in + strlen(" in ");
    return label;
}

/* RubyGems hides some real files from warnings so. */
static void unwrap_file(char *file)
{
    if (!text_starts_with(file, INTERNAL_FILE "/") || !text_ends_with(file, ">"))
        return;
    file[strlen(file) - 1] = '\0';
    memmove(file, file + strlen(INTERNAL_FILE), strlen(file) - strlen(INTERNAL_FILE) + 1);
}

/* As backtraces have it from 3.4. "<main>" is no method, and "#<Class:0x1>::Item" no lasting name.
 */
static void spell(struct vm_note *note, char *out, size_t size)
{
    const char *name = note->name_bytes, *owner = note->owner_bytes, *base = base_of(name);
    bool is_method = *base && (*base != '<' || !isalpha((unsigned char)base[1]));

    unwrap_file(note->file_bytes);
    if (!(note->flags & VM_BUILTIN) && (int32_t)note->first_line < 1)
        note->first_line = 1;
    if (is_method && *owner && *owner != '#')
        (void)snprintf(out, size, "%.*s%s%c%s", (int)(base - name), name, owner,
                       note->flags & VM_OF_CLASS ? '.' : '#', base);
    else
        (void)snprintf(out, size, "%s", name);
}

static int open_ruby(const struct services *services, void **state)
{
    return vm_open(services, &ruby_language, spell, "[unnamed Ruby frame]", state);
}

static int enter(void *state, const struct host *host, void **out)
{
    struct ruby_guest *guest = *out = malloc(sizeof(*guest));

    if (!guest)
        return -ENOMEM;
    *guest = (struct ruby_guest){.vm = state, .interpreter = host->program, .bias = host->bias};
    return 0;
}

static const void *walker_settings(void *opaque)
{
    struct ruby_guest *guest = opaque;
    struct ruby_interpreter *interpreter = guest->interpreter;
    struct ruby_process *known = &interpreter->process;

    if (!known->symbols) {
        if (guest->is_unreadable ||
            !ruby_symbols_find(guest->vm->names.services->memory, interpreter->data + guest->bias,
                               interpreter->data_size, known))
            return NULL;
        known->symbols -= guest->bias;
    }
    guest->process = *known;
    guest->process.symbols += guest->bias;
    guest->process.low += guest->bias;
    guest->process.high += guest->bias;
    return &guest->process;
}

/* BPF reads by an earlier image's addresses until it is told of an exec: that is left out. */
static const struct ruby_stack *stack_in(const struct ruby_guest *guest,
                                         const struct snapshot *snapshot)
{
    const struct ruby_stack *stack =
        snapshot_section(snapshot, WALKER_ruby, offsetof(struct ruby_stack, frames.all));

    return stack && stack->frames.salt == guest->interpreter->process.symbols + guest->bias ? stack
                                                                                            : NULL;
}

/*
 * YJIT's methods jump to each other within one native frame, which holds only registers that were
 * pushed. So the first address in the interpreter's code is where that returns to.
 */
static enum step_result step_out_of_jit(void *opaque, struct step *step)
{
    const struct ruby_guest *guest = opaque;
    const struct ruby_stack *stack = stack_in(guest, step->snapshot);
    uint64_t slot = step->frame->sp + step->attempt * sizeof(uint64_t);
    uint64_t word = snapshot_word(step->snapshot, slot);

    if (step->frame->binary->kind != BINARY_ANONYMOUS || !stack || step->attempt >= MAX_PUSHED ||
        (!step->stack->frames.len && stack->frames.depth && stack->frames.all->detail & VM_FOREIGN))
        return STEP_NOT_MINE;
    if (word < guest->process.low || word >= guest->process.high)
        return STEP_NEXT;
    ruby_arch_leave_jit(step, slot);
    return STEP_IF_CALL;
}

/*
 * A wait's stack is taken as it ends, when the thread may have been handed the lock. Its other
 * waits use the same futexes, but say how they can be interrupted, or have just been.
 */
static void read_state(const struct ruby_layout *layout, const struct ruby_stack *stack,
                       struct vm_input *input)
{
    uint64_t futex = ruby_arch_awaited_futex(input->snapshot);
    uint64_t own = layout->thread_native ? stack->native_thread : stack->thread;
    uint64_t extent = layout->thread_native ? THREAD_EXTENT : layout->thread_blocking;
    bool is_parked = futex && (futex - own < extent || futex - stack->ractor < RACTOR_EXTENT);
    bool was_woken =
        layout->waker_queues && !stack->blocking && stack->interrupts & WAKING_INTERRUPTS;

    input->awaits_gil = is_parked && !stack->unblock && !was_woken;
    input->holds_gil = !is_parked && !stack->blocking && !stack->unblock;
    input->collects = input->holds_gil && stack->collecting;
}

static void note_unread(struct ruby_guest *guest, const struct snapshot *snapshot,
                        const struct native_stack *native)
{
    struct ruby_interpreter *interpreter = guest->interpreter;
    const struct services *services = guest->vm->names.services;
    bool runs = false;

    array_each (frame, &native->frames)
        runs |= vm_role_of(&interpreter->landmarks, frame) != VM_ROLE_FOREIGN;
    /* One that has ended shows nothing either way. */
    if (guest->is_unreadable || !runs ||
        !memory_word(services->memory, guest->bias + interpreter->landmarks.low))
        return;
    if (guest->unread++ == 0)
        guest->first_unread_ns = snapshot->taken_ns;
    guest->is_unreadable =
        guest->unread > MAX_UNREAD && snapshot->taken_ns - guest->first_unread_ns > MAX_UNREAD_NS;
    if (!guest->is_unreadable || interpreter->has_warned)
        return;
    interpreter->has_warned = true;
    warn_user(services->warner,
              "%s is a build of Ruby whose names dwell can't find, so its stacks are native only",
              interpreter->path);
}

static int merge(void *opaque, const struct snapshot *snapshot, const struct native_stack *native,
                 struct merged_stack *out)
{
    struct ruby_guest *guest = opaque;
    const struct ruby_layout *layout = &guest->interpreter->process.layout;
    const struct ruby_stack *stack = stack_in(guest, snapshot);
    struct vm_input input = {
        .snapshot = snapshot,
        .native = native,
        .landmarks = &guest->interpreter->landmarks,
        .section = stack ? &stack->header : NULL,
        .frames = stack ? &stack->frames : NULL,
    };

    if (!guest->interpreter->process.symbols)
        note_unread(guest, snapshot, native);
    if (stack && layout->thread_blocking)
        read_state(layout, stack, &input);
    return vm_merge(guest->vm, &input, out);
}

static void thread_title(void *opaque, const struct snapshot *snapshot, char *out, size_t size)
{
    const struct ruby_guest *guest = opaque;
    const struct ruby_stack *stack = stack_in(guest, snapshot);

    if (stack && guest->process.layout.thread_name)
        text_clean(out, size, stack->name, MIN(stack->name_size, RUBY_NAME_SIZE));
}

const struct process_hooks ruby_process_hooks = {
    .open = open_ruby,
    .close = vm_close,
    .expire = vm_expire,
    .export = "ruby_api_version",
    .recognise = ruby_interpreter_new,
    .forget = ruby_interpreter_free,
    .enter = enter,
    .walker = WALKER_ruby,
    .walker_settings = walker_settings,
    .receive = vm_receive,
    .step = step_out_of_jit,
    .merge = merge,
    .thread_title = thread_title,
};
