#include "record/namer.h"

#include "base/strtab.h"
#include "base/text.h"
#include "record/kernel_names.h"
#include "record/script_names.h"
#include "symbols/symbols.h"

#include <errno.h>
#include <string.h>

/* JIT code that has no name yet is asked after this many times, and once more at the end. */
#define LATE_ATTEMPTS 5
#define MAX_LATE_FRAMES 200000
/* How many futexes are looked for among their files' symbols. */
#define MAX_VARIABLES 10000

struct named_site {
    uint64_t binary_id, address;
    const char *name; /* the frame's own, if it has one */
};

struct link {
    uint32_t function, line;
};

/* Part of `links`: an address's function, then those inlined into it. */
struct namer_span {
    uint32_t first, count;
    bool named, is_stub;
};

struct late_frame {
    struct raw_frame frame; /* holds its binary */
    int64_t taken_ns;
    uint32_t function, attempts;
};

struct namer {
    struct symbols *symbols;
    struct kernel_names *kernel;
    struct resolution resolution;

    /* The rest belongs to one recording. */
    struct store_writer *store;
    struct map spans, late, variables; /* by site */
    struct strtab variable_names;
    ARRAY(struct link) links;
    struct script_names scripts;
    bool last_chance;
    int review_result;
};

DEFINE_CLEANUP(struct namer, namer_free)

int namer_new(const struct warner *warner, struct namer **out)
{
    CLEANUP(namer_free_p) struct namer *namer = calloc(1, sizeof(*namer));

    if (!namer)
        return -ENOMEM;
    namer->spans = MAP_OF(struct named_site, struct namer_span);
    namer->variables = MAP_OF(struct named_site, const char *);
    namer->late = MAP_OF(struct named_site, struct late_frame);

    int result = symbols_new(&(struct symbols_options){.warner = *warner}, &namer->symbols);
    if (result == 0)
        result = kernel_names_new(warner, &namer->kernel);
    if (result == 0)
        *out = TAKE(namer);
    return result;
}

static void forget_recording(struct namer *namer)
{
    map_each (struct late_frame, late, &namer->late)
        binary_unref(late->frame.binary);
    map_free(&namer->late);
    map_free(&namer->spans);
    map_free(&namer->variables);
    strtab_free(&namer->variable_names);
    array_free(&namer->links);
    script_names_free(&namer->scripts);
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    forget_recording(namer);
    kernel_names_free(namer->kernel);
    symbols_free(namer->symbols);
    free(namer);
}

void namer_begin(struct namer *namer, struct store_writer *store)
{
    forget_recording(namer);
    kernel_names_begin(namer->kernel, store);
    script_names_begin(&namer->scripts, store);
    namer->store = store;
}

static int resolve(struct namer *namer, const struct raw_frame *frame, int64_t taken_ns)
{
    return symbols_resolve(namer->symbols, frame->binary, frame->address, frame->function_start,
                           taken_ns, &namer->resolution);
}

/* The row for one of the last resolution's symbols. */
static struct function_row function_row(struct namer *namer, const struct raw_frame *frame,
                                        size_t index)
{
    const struct binary *binary = frame->binary;
    const struct resolution *resolution = &namer->resolution;
    const struct symbol *symbol = &resolution->symbols[index];
    char build_id[BUILD_ID_TEXT_SIZE];
    struct module_row module = {
        .path = resolution->module,
        .build_id = binary ? build_id_text(build_id, binary->build_id, binary->build_id_size) : "",
        .remedy = resolution->named ? "" : resolution->remedy,
    };
    return (struct function_row){
        .kind = FUNCTION_NATIVE,
        .flags = (resolution->named ? 0 : FUNCTION_UNNAMED) |
                 (symbol->inlined ? FUNCTION_INLINED : 0) |
                 (frame->is_followed && resolution->changeable ? FUNCTION_FOLLOWED : 0),
        .module = store_intern_module(namer->store, &module),
        .name = symbol->name,
        .file = symbol->file,
        .first_line = symbol->first_line,
        .signature = symbol->signature,
        .unit = symbol->unit,
    };
}

static struct named_site site_of(const struct raw_frame *frame)
{
    return (struct named_site){frame->binary ? frame->binary->id : 0, frame->address, frame->name};
}

static void foresee(struct namer *namer, const struct raw_frame *frame, int64_t taken_ns)
{
    symbols_foresee(namer->symbols, frame->binary, frame->address, frame->function_start, taken_ns);
}

void namer_foresee(struct namer *namer, const struct raw_stack *stack)
{
    for (uint32_t i = stack->frame_count; i-- > 0;) {
        const struct raw_frame *frame = &stack->frames[i];

        if (frame->kind != RAW_NATIVE)
            continue;

        struct named_site site = site_of(frame);
        if (!map_get(&namer->spans, &site))
            foresee(namer, frame, stack->taken_ns);
    }
}

/* A function of the address's own, so that it can be renamed. 0 if there is no room for one. */
static uint32_t late_function(struct namer *namer, const struct raw_frame *frame, int64_t taken_ns)
{
    struct named_site site = site_of(frame);
    struct late_frame *late = map_get(&namer->late, &site);

    if (late)
        return late->function;
    if (!frame->binary || namer->late.len >= MAX_LATE_FRAMES ||
        !(late = map_put(&namer->late, &site, NULL)))
        return 0;

    struct function_row row = function_row(namer, frame, 0);
    *late = (struct late_frame){*frame, taken_ns, store_put_function(namer->store, &row), 0};
    binary_ref(frame->binary);
    return late->function;
}

static bool is_due(const struct namer *namer, const struct late_frame *late)
{
    return namer->last_chance || late->frame.binary->ended || late->attempts < LATE_ATTEMPTS;
}

/* Returns whether it is done with. An ended process's binary would keep its /tmp open. */
static bool try_late_frame(void *value, void *context)
{
    struct late_frame *late = value;
    struct namer *namer = context;
    bool is_last = namer->last_chance || late->frame.binary->ended;

    if (namer->review_result < 0 || !is_due(namer, late))
        return false;
    late->attempts++;
    namer->review_result = resolve(namer, &late->frame, late->taken_ns);
    if (namer->review_result < 0 || (!is_last && !namer->resolution.named))
        return false;
    if (namer->resolution.named) {
        struct function_row row = function_row(namer, &late->frame, 0);

        row.id = late->function;
        store_put_function(namer->store, &row);
    }
    binary_unref(late->frame.binary);
    return true;
}

int namer_review(struct namer *namer, bool last_chance)
{
    symbols_expire(namer->symbols);
    script_names_review(&namer->scripts);
    namer->last_chance = last_chance;
    namer->review_result = 0;
    map_each (struct late_frame, late, &namer->late)
        if (is_due(namer, late))
            foresee(namer, &late->frame, late->taken_ns);
    map_remove_if(&namer->late, try_late_frame, namer);
    return namer->review_result;
}

static void push(struct namer *namer, uint32_t *node, struct link link)
{
    struct stack_row row = {.parent = *node, .function = link.function, .line = link.line};

    *node = store_intern_stack(namer->store, &row);
}

static void push_flagged_marker(struct namer *namer, uint32_t *node, const char *name,
                                uint32_t flags)
{
    struct function_row row = {.kind = FUNCTION_MARKER, .flags = flags, .name = name};

    push(namer, node, (struct link){.function = store_intern_function(namer->store, &row)});
}

static void push_marker(struct namer *namer, uint32_t *node, const char *name)
{
    push_flagged_marker(namer, node, name, 0);
}

/* Appends the frame's links, and says where they are. */
static int look_up(struct namer *namer, const struct raw_frame *frame, int64_t taken_ns,
                   struct namer_span *span)
{
    struct resolution *resolution = &namer->resolution;
    int result = resolve(namer, frame, taken_ns);

    if (result < 0)
        return result;
    if (frame->name) {
        resolution->named = true;
        resolution->changeable = false;
        resolution->symbols[0].name = frame->name;
    }
    *span = (struct namer_span){
        .first = (uint32_t)namer->links.len,
        .count = (uint32_t)resolution->count,
        .named = resolution->named,
        .is_stub = text_ends_with(resolution->symbols[0].name, STUB_ENDING),
    };
    struct link *links = array_extend(&namer->links, resolution->count);
    if (!links)
        return -ENOMEM;
    if (resolution->changeable && !resolution->named)
        links[0].function = late_function(namer, frame, taken_ns);
    for (size_t i = 0; i < resolution->count; i++) {
        if (links[i].function)
            continue;
        struct function_row row = function_row(namer, frame, i);
        links[i] =
            (struct link){store_intern_function(namer->store, &row), resolution->symbols[i].line};
    }
    return 0;
}

/* A span in generated code is not kept, and the caller takes it off the end of `links`. */
static int find_span(struct namer *namer, const struct raw_frame *frame, int64_t taken_ns,
                     struct namer_span *span, bool *kept)
{
    struct named_site site = site_of(frame);
    struct namer_span *known = map_get(&namer->spans, &site);

    *kept = true;
    if (known) {
        *span = *known;
        return 0;
    }

    int result = look_up(namer, frame, taken_ns, span);
    *kept = !namer->resolution.changeable;
    if (result < 0 || !*kept)
        return result;
    known = map_put(&namer->spans, &site, NULL);
    if (!known)
        return -ENOMEM;
    *known = *span;
    return 0;
}

/*
 * A stripped library's function that ends in a jump, as pthread_join does, leaves only a nameless
 * one on the stack. The stub that it was called through says what was asked for.
 */
static int push_stub(struct namer *namer, uint32_t *node, const struct raw_frame *caller,
                     int64_t taken_ns)
{
    struct raw_frame stub = {.binary = caller->binary, .address = caller->stub};
    struct namer_span span;
    bool kept;
    int result = find_span(namer, &stub, taken_ns, &span, &kept);

    if (result == 0 && span.is_stub)
        push(namer, node, namer->links.items[span.first]);
    return result;
}

/* `caller` is NULL for the outermost frame. */
static int push_native(struct namer *namer, uint32_t *node, const struct raw_frame *frame,
                       const struct raw_frame *caller, int64_t taken_ns)
{
    struct namer_span span;
    bool kept;
    int result = find_span(namer, frame, taken_ns, &span, &kept);

    if (result == 0 && kept && !span.named && frame->has_alias)
        return 0;
    if (result == 0 && kept && !span.named && caller && caller->stub)
        result = push_stub(namer, node, caller, taken_ns);
    if (result < 0)
        return result;
    if (frame->callers_skipped)
        push_marker(namer, node, MARKER_SKIPPED);
    for (uint32_t i = 0; i < span.count; i++)
        push(namer, node, namer->links.items[span.first + i]);
    if (!kept)
        namer->links.len = span.first;
    return 0;
}

/* A function of the interpreter's that was known by its code, and may have no symbol. */
static int push_landmark(struct namer *namer, uint32_t *node, const struct raw_frame *frame,
                         int64_t taken_ns)
{
    struct namer_span span;
    bool kept;
    int result = find_span(namer, frame, taken_ns, &span, &kept);

    if (result == 0)
        push(namer, node, namer->links.items[span.first]);
    return result;
}

static int push_frame(struct namer *namer, uint32_t *node, const struct raw_frame *frame,
                      const struct raw_frame *caller, int64_t taken_ns)
{
    if (frame->kind == RAW_NATIVE)
        return frame->name ? push_landmark(namer, node, frame, taken_ns)
                           : push_native(namer, node, frame, caller, taken_ns);
    if (frame->kind == RAW_SCRIPT)
        push(namer, node,
             (struct link){script_names_function(&namer->scripts, frame->code), frame->line});
    else
        push_marker(namer, node, frame->name);
    return 0;
}

static int push_outer(struct namer *namer, uint32_t *node, const struct raw_stack *stack,
                      size_t count)
{
    int result = 0;

    if (!stack->complete)
        push_flagged_marker(namer, node, MARKER_TRUNCATED,
                            (uint32_t)stack->stop << FUNCTION_STOP_SHIFT);
    for (uint32_t i = stack->frame_count; i-- > 0 && count-- > 0 && result == 0;)
        result =
            push_frame(namer, node, &stack->frames[i],
                       i + 1 < stack->frame_count ? &stack->frames[i + 1] : NULL, stack->taken_ns);
    return result;
}

static int push_user(struct namer *namer, uint32_t *node, const struct raw_stack *stack)
{
    script_names_count(&namer->scripts, stack->faults);
    return push_outer(namer, node, stack, stack->frame_count);
}

int namer_outer_frames(struct namer *namer, const struct raw_stack *stack, size_t count,
                       uint32_t *out)
{
    *out = 0;
    return count ? push_outer(namer, out, stack, count) : 0;
}

static void push_kernel(struct namer *namer, uint32_t *node, const uint32_t *functions,
                        size_t depth)
{
    while (depth-- > 0)
        push(namer, node, (struct link){.function = functions[depth]});
}

int namer_stack(struct namer *namer, const struct raw_stack *stack, bool waiting, uint32_t *out)
{
    struct kernel_stack kernel;
    uint32_t node = 0;
    int result = push_user(namer, &node, stack);

    if (result < 0)
        return result;
    result = kernel_names_find(namer->kernel, raw_stack_kernel(stack), stack->kernel_depth,
                               waiting ? KERNEL_WAITING : KERNEL_RUNNING, stack->taken_ns, &kernel);
    if (result < 0)
        return result;
    push_kernel(namer, &node, kernel.functions, kernel.depth);
    *out = node;
    return 0;
}

int namer_waker(struct namer *namer, const struct raw_stack *stack, const char *name, uint32_t *out,
                enum wait_ending *ending)
{
    struct kernel_stack kernel;
    uint32_t node = 0;
    char marker[128];
    int result = kernel_names_find(namer->kernel, raw_stack_kernel(stack), stack->kernel_depth,
                                   out ? KERNEL_RUNNING : KERNEL_ENDING, stack->taken_ns, &kernel);

    if (result < 0)
        return result;
    *ending = kernel.ending;
    if (!out)
        return 0;

    bool by_interrupt = kernel.interrupt_depth > 0;
    (void)snprintf(marker, sizeof(marker), MARKER_WOKEN_BY "%s]",
                   by_interrupt ? "interrupt" : name);
    push_marker(namer, &node, marker);
    /* Whatever an interrupt happened to land on had no part in it. */
    if (!by_interrupt && (result = push_user(namer, &node, stack)) < 0)
        return result;
    push_kernel(namer, &node, kernel.functions,
                by_interrupt ? kernel.interrupt_depth : kernel.depth);
    *out = node;
    return 0;
}

const char *namer_object(struct namer *namer, const struct raw_stack *stack)
{
    const struct raw_object *object = &stack->object;

    if (!object->home)
        return raw_stack_object(stack);

    struct named_site site = {.binary_id = object->home->id, .address = object->distance};
    const char **known = (const char **)map_get(&namer->variables, &site);
    if (!known && namer->variables.len < MAX_VARIABLES) {
        const char *name = symbols_name_variable(namer->symbols, object->home, object->code_offset,
                                                 object->distance);

        if (!name || !(name = strtab_intern(&namer->variable_names, name)) ||
            !(known = (const char **)map_put(&namer->variables, &site, NULL)))
            return NULL;
        *known = name;
    }
    return known && **known ? *known : raw_stack_object(stack);
}
