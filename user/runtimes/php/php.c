#include "php/php.h"

#include "base/text.h"
#include "php/absent.h"
#include "php/interpreter.h"

#include <errno.h>
#include <stdio.h>

/* How many words generated code may have put under the loop's frame. */
#define MAX_PUSHED 48

struct php_guest {
    struct vm *vm;
    const struct php_interpreter *interpreter;
    struct php_process process;
};

/* From 8.4 a closure's name says where it is. Before, it has only its namespace. */
static void spell(struct vm_note *note, char *out, size_t size)
{
    const char *name = note->name_bytes, *owner = note->owner_bytes;
    uint64_t flags = note->flags;

    if (!*name)
        (void)snprintf(out, size, "%s", flags & VM_BUILTIN ? "" : "{main}");
    else if (!*owner || text_starts_with(name, "{closure:"))
        (void)snprintf(out, size, "%s", name);
    else
        (void)snprintf(out, size, "%s::%s", owner, flags & VM_CLOSURE ? "{closure}" : name);
}

static int open_php(const struct services *services, void **state)
{
    return vm_open(services, &php_language, spell, "[unnamed PHP frame]", state);
}

static int enter(void *state, const struct host *host, void **out)
{
    const struct php_interpreter *interpreter = host->program;
    struct php_guest *guest = *out = malloc(sizeof(*guest));

    if (!guest)
        return -ENOMEM;
    *guest = (struct php_guest){state, interpreter, interpreter->process};
    guest->process.current += host->bias;
    guest->process.low += host->bias;
    guest->process.high += host->bias;
    return 0;
}

static const void *walker_settings(void *guest)
{
    return &((struct php_guest *)guest)->process;
}

/* BPF reads by an earlier image's addresses until it is told of an exec: that is left out. */
static const struct php_stack *stack_in(const struct php_guest *guest,
                                        const struct snapshot *snapshot)
{
    const struct php_stack *stack =
        snapshot_section(snapshot, WALKER_php, offsetof(struct php_stack, frames.all));

    return stack && stack->frames.salt == guest->process.current ? stack : NULL;
}

/* Compiled regular expressions are generated code too, but ordinary functions that call little. */
static enum step_result step_out_of_jit(void *opaque, struct step *step)
{
    const struct php_guest *guest = opaque;
    const struct php_stack *stack = stack_in(guest, step->snapshot);
    const struct rule *rule = &guest->interpreter->loop_rule;

    if (step->frame->binary->kind != BINARY_ANONYMOUS || rule->kind != RULE_OFFSETS || !stack ||
        !stack->frames.depth || (!step->stack->frames.len && !stack->has_vm_registers) ||
        step->attempt >= MAX_PUSHED)
        return STEP_NOT_MINE;
    return step_by_rule(step, rule, step->frame->sp + step->attempt * sizeof(uint64_t))
               ? STEP_IF_CALL
               : STEP_NEXT;
}

static int read_absent(void *context, const struct vm_frame *frame, struct vm_found *out)
{
    struct php_guest *guest = context;

    return php_absent_read(&guest->vm->names, &guest->process.layout, frame, out);
}

static int merge(void *opaque, const struct snapshot *snapshot, const struct native_stack *native,
                 struct merged_stack *out)
{
    struct php_guest *guest = opaque;
    const struct php_stack *stack = stack_in(guest, snapshot);
    struct vm_input input = {
        .snapshot = snapshot,
        .native = native,
        .landmarks = &guest->interpreter->landmarks,
        .section = stack ? &stack->header : NULL,
        .frames = stack ? &stack->frames : NULL,
        .jit_replaces_loop = true,
        .read_absent = read_absent,
        .context = guest,
    };

    return vm_merge(guest->vm, &input, out);
}

const struct process_hooks php_process_hooks = {
    .open = open_php,
    .close = vm_close,
    .expire = vm_expire,
    .export = "zend_execute_ex",
    .recognise = php_interpreter_new,
    .forget = php_interpreter_free,
    .enter = enter,
    .walker = WALKER_php,
    .walker_settings = walker_settings,
    .receive = vm_receive,
    .step = step_out_of_jit,
    .merge = merge,
};
