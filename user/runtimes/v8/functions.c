#include "v8/functions.h"

#include "base/text.h"

#define FUNCTIONS_LIMIT (4 << 20)
#define SCRIPTS_LIMIT (8 << 20)
#define DEBUG_INFO_SCRIPT 24
#define INTERPRETER_DATA_BYTECODE 8

/* A ScopeInfo has only the slots that its flags call for. */
enum {
    SCOPE_FLAGS = 8,
    SCOPE_LOCAL_COUNT = 24,
    MAX_LISTED_LOCALS = 75, /* from this many, their names are in one table */
    HAS_CLASS_VARIABLE = 1 << 10,
    HAS_NAME = 3 << 12,
    HAS_INFERRED_NAME = 1 << 14,
};

static void function_free(void *self)
{
    struct v8_function *function = self;

    script_function_unref(function->named);
    array_free(&function->positions);
    free(function);
}

void v8_functions_init(struct v8_functions *functions, struct v8_heap *heap)
{
    functions->heap = heap;
    stamped_init(&functions->functions, FUNCTIONS_LIMIT, function_free);
    stamped_init(&functions->scripts, SCRIPTS_LIMIT, v8_script_free);
}

void v8_functions_free(struct v8_functions *functions)
{
    stamped_free(&functions->functions);
    stamped_free(&functions->scripts);
}

void v8_functions_trim(struct v8_functions *functions)
{
    stamped_trim(&functions->functions);
    stamped_trim(&functions->scripts);
}

bool v8_shared_identity(struct v8_heap *heap, uint64_t shared, uint64_t *identity)
{
    struct v8_shared_part part;

    if (!v8_is(heap, shared, heap->layout->type.shared) ||
        !memory_read(heap->memory, shared - V8_TAG + heap->layout->at->shared_script, &part,
                     sizeof(part)))
        return false;
    *identity = v8_identity(v8_field(heap, part.script, V8_SCRIPT_ID), &part);
    return true;
}

uint64_t v8_shared_bytecode(struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_field(heap, shared, V8_SHARED_DATA);

    if (v8_is(heap, data, layout->type.code))
        data = v8_field(heap, data, layout->at->code_data);
    if (v8_is(heap, data, layout->type.interpreter_data))
        data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return v8_is(heap, data, layout->type.bytecode) ? data : 0;
}

/* Its own name, or else the one that the parser inferred from an assignment. */
static bool read_name(struct v8_heap *heap, uint64_t shared, char name[TEXT_MAX], int32_t *start)
{
    const struct v8_offsets *at = heap->layout->at;
    uint64_t scope = v8_field(heap, shared, at->shared_name);

    *start = -1;
    if (!v8_is(heap, scope, heap->layout->type.scope))
        return (!scope || v8_string_length(heap, scope) >= 0) &&
               v8_string_text(heap, scope, name, TEXT_MAX);

    uint64_t flags = v8_field(heap, scope, SCOPE_FLAGS) >> (at->scope_start ? 0 : 32);
    size_t locals = v8_field(heap, scope, SCOPE_LOCAL_COUNT) >> 32;
    size_t before =
        locals + (locals < MAX_LISTED_LOCALS ? locals : 1) + !!(flags & HAS_CLASS_VARIABLE);
    size_t own = at->scope_variables + before * V8_WORD;
    size_t inferred = own + (flags & HAS_NAME ? 2 * V8_WORD : 0);
    size_t after = inferred + (flags & HAS_INFERRED_NAME ? V8_WORD : 0);

    *start = v8_small(v8_field(heap, scope, at->scope_start ?: after));
    return v8_string_text(heap, flags & HAS_NAME ? v8_field(heap, scope, own) : 0, name,
                          TEXT_MAX) &&
           (*name || !(flags & HAS_INFERRED_NAME) ||
            v8_string_text(heap, v8_field(heap, scope, inferred), name, TEXT_MAX));
}

/* Gives a key of 0 if it has none. */
static struct v8_script *script_of(struct v8_functions *functions, uint64_t shared, uint64_t *key)
{
    struct v8_heap *heap = functions->heap;
    uint64_t address = v8_field(heap, shared, heap->layout->at->shared_script);

    *key = 0;
    if (!v8_is(heap, address, heap->layout->type.script))
        address = v8_field(heap, address, DEBUG_INFO_SCRIPT);
    if (!v8_is(heap, address, heap->layout->type.script))
        return NULL;
    *key = hash_bytes((uint64_t[]){address, v8_field(heap, address, V8_SCRIPT_ID)}, 2UL * V8_WORD);

    struct v8_script *script = stamped_get(&functions->scripts, *key);
    if (script || !(script = v8_script_read(heap, address)))
        return script;
    return stamped_put(&functions->scripts, *key, &script->stamped) == 0 ? script : NULL;
}

static struct v8_function *read_function(struct v8_functions *functions, uint64_t shared,
                                         uint64_t identity)
{
    struct v8_function made = {.identity = identity}, *function;
    char name[TEXT_MAX];
    int32_t start;
    uint64_t present;

    if (!v8_shared_identity(functions->heap, shared, &present) || present != identity ||
        !read_name(functions->heap, shared, name, &start))
        return NULL;
    const struct v8_script *script = script_of(functions, shared, &made.script_key);
    /* What has bytecode is no built-in, whatever has become of its script. */
    if (!script && (made.script_key || v8_shared_bytecode(functions->heap, shared)))
        return NULL;
    made.named = script_function_new(&v8_language, *name ? name : "(anonymous)",
                                     script ? script->file : "", v8_script_line(script, start));
    if (!made.named || !(function = malloc(sizeof(made)))) {
        script_function_unref(made.named);
        return NULL;
    }
    made.named->is_builtin = !script;
    made.named->is_shim = !script && !*name;
    made.stamped.size = sizeof(made) + script_function_size(made.named);
    *function = made;
    return stamped_put(&functions->functions, shared, &function->stamped) == 0 ? function : NULL;
}

struct v8_function *v8_functions_get(struct v8_functions *functions, uint64_t shared,
                                     uint64_t identity)
{
    struct v8_function *known = stamped_get(&functions->functions, shared);

    if (known && known->identity != identity)
        known = NULL;
    if (known && (!known->script_key || stamped_get(&functions->scripts, known->script_key)))
        return known;
    return read_function(functions, shared, identity) ?: known;
}

uint32_t v8_functions_line(struct v8_functions *functions, const struct v8_function *function,
                           int32_t source)
{
    return v8_script_line(stamped_get(&functions->scripts, function->script_key), source);
}

static void read_positions(struct v8_functions *functions, struct v8_function *function)
{
    struct v8_heap *heap = functions->heap;
    uint64_t shared = function->stamped.key, identity;

    if (function->stamped.is_stale || !v8_shared_identity(heap, shared, &identity) ||
        identity != function->identity)
        return;

    uint64_t bytecode = function->bytecode = v8_shared_bytecode(heap, shared);
    function->bytecode_size = (uint32_t)v8_small(v8_field(heap, bytecode, V8_ARRAY_LENGTH));
    if (function->positions.len)
        return;
    v8_positions_read(heap, v8_field(heap, bytecode, heap->layout->at->bytecode_positions),
                      &function->positions);

    size_t size = function->positions.cap * sizeof(*function->positions.items);
    function->stamped.size += size;
    functions->functions.size += size;
}

uint32_t v8_functions_bytecode_line(struct v8_functions *functions, struct v8_function *function,
                                    uint64_t bytecode, int64_t offset)
{
    offset -= functions->heap->layout->at->bytecode_start - V8_TAG;
    if (function->bytecode != bytecode)
        read_positions(functions, function);
    if (function->bytecode != bytecode || offset >= function->bytecode_size)
        return 0;
    return v8_functions_line(functions, function,
                             v8_positions_find(&function->positions, offset).source);
}
