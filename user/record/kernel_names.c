#include "record/kernel_names.h"

#include "base/strtab.h"
#include "record/endings.h"
#include "snapshot_record.h"
#include "symbols/kernel.h"

#include <errno.h>
#include <string.h>

/* On-CPU stacks differ in their last address, so over hours there is no end to them. */
#define MAX_REMEMBERED 20000

struct known_stack {
    uint32_t first; /* in `functions` */
    uint16_t depth, interrupt_depth;
    enum wait_ending ending;
};

struct kernel_names {
    struct kernel_symbols *symbols;
    struct store_writer *store;
    struct strtab keys; /* their ids index `stacks` */
    ARRAY(struct known_stack) stacks;
    ARRAY(uint32_t) functions;
};

int kernel_names_new(const struct warner *warner, struct kernel_names **out)
{
    CLEANUP(free_p) struct kernel_names *names = calloc(1, sizeof(*names));
    int result = names ? kernel_symbols_new(warner, &names->symbols) : -ENOMEM;

    if (result == 0)
        *out = TAKE(names);
    return result;
}

static void forget(struct kernel_names *names)
{
    strtab_free(&names->keys);
    array_free(&names->stacks);
    array_free(&names->functions);
}

void kernel_names_free(struct kernel_names *names)
{
    if (!names)
        return;
    forget(names);
    kernel_symbols_free(names->symbols);
    free(names);
}

void kernel_names_begin(struct kernel_names *names, struct store_writer *store)
{
    forget(names);
    names->store = store;
}

static int learn(struct kernel_names *names, const uint64_t *addresses, size_t depth,
                 enum kernel_use use)
{
    struct kernel_frame frames[MAX_KERNEL_DEPTH];
    size_t count =
        kernel_symbols_resolve(names->symbols, addresses, depth, use == KERNEL_WAITING, frames);
    struct known_stack stack = {.first = (uint32_t)names->functions.len};
    size_t interrupt_depth;

    stack.ending = ending_of(frames, count, &interrupt_depth);
    if (use == KERNEL_ENDING)
        return array_add(&names->stacks, stack);
    stack.depth = (uint16_t)count;
    stack.interrupt_depth = (uint16_t)interrupt_depth;

    uint32_t *functions = array_extend(&names->functions, count);
    if (!functions)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        struct function_row row = {
            .kind = FUNCTION_KERNEL,
            .flags = frames[i].named ? 0 : FUNCTION_UNNAMED,
            .module =
                store_intern_module(names->store, &(struct module_row){.path = frames[i].module}),
            .name = frames[i].name,
        };
        functions[i] = store_intern_function(names->store, &row);
    }
    return array_add(&names->stacks, stack);
}

int kernel_names_find(struct kernel_names *names, const uint64_t *addresses, size_t depth,
                      enum kernel_use use, int64_t taken_ns, struct kernel_stack *out)
{
    uint64_t key[1 + MAX_KERNEL_DEPTH];

    if (kernel_symbols_advance(names->symbols, taken_ns) || names->stacks.len >= MAX_REMEMBERED)
        forget(names);
    depth = MIN(depth, MAX_KERNEL_DEPTH);
    key[0] = use;
    memcpy(key + 1, addresses, depth * sizeof(*addresses));

    int id = strtab_add_bytes(&names->keys, key, (1 + depth) * sizeof(*key));
    if (id < 0 || ((size_t)id == names->stacks.len && learn(names, addresses, depth, use) < 0)) {
        forget(names);
        return -ENOMEM;
    }
    const struct known_stack *stack = &names->stacks.items[id];
    *out = (struct kernel_stack){names->functions.items + stack->first, stack->depth,
                                 stack->interrupt_depth, stack->ending};
    return 0;
}
