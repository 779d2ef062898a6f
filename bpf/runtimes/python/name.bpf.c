/*
 * Reads a thread's `threading` name, which is gone with the thread, as its Thread's `_name`. The
 * Thread is the `self` of the outermost frame, if its `_ident` agrees, or else
 * sys.modules["threading"]._active[id]. Each stage searches one dict, an entry a step.
 */
#include "python/walk.h"

#define MAX_LOOKUP_STEPS 32768
#define MAX_ATTRIBUTES 256
/* Names seldom change, so the time between two looks doubles. */
#define FIRST_INTERVAL_NS 250000
#define LAST_INTERVAL_NS 128000000

#define DIGIT_BITS 30

enum stage {
    STAGE_IDENT,
    STAGE_MODULES,
    STAGE_GLOBALS,
    STAGE_ACTIVE,
    STAGE_NAME,
    STAGE_COUNT,
};

/* The key of each stage: its length, and as much of it as fills a word. */
static const volatile struct {
    __u64 length;
    union {
        char text[sizeof(__u64)];
        __u64 word;
    };
} keys[STAGE_COUNT] = {
    [STAGE_IDENT] = {6, {"_ident"}},
    [STAGE_MODULES] = {9, {{'t', 'h', 'r', 'e', 'a', 'd', 'i', 'n'}}},
    [STAGE_GLOBALS] = {7, {"_active"}},
    [STAGE_NAME] = {5, {"_name"}},
};

/* The header of a dict's keys. An index follows it, and then the entries. */
struct old_keys {
    __u64 references, index_length, function, usable, count;
};

struct new_keys { /* from 3.11 */
    __u64 references;
    __u8 log_length, log_index_size, has_no_hashes;
    __u64 usable, count;
};

static __noinline int open_keys(const struct walk *walk, __u64 address)
{
    struct lookup *lookup = &walk->scratch->lookup;
    const struct old_keys *old = (const void *)&walk->scratch->other_copy;
    const struct new_keys *new = (const void *)&walk->scratch->other_copy;

    read_struct(walk, &walk->scratch->other_copy, sizeof(*old), address);
    lookup->index = 0;
    if (walk->process->minor <= 10) {
        __u64 length = old->index_length;

        lookup->entries = address + sizeof(*old) +
                          length * (length >> 16  ? 4
                                    : length >> 8 ? 2
                                                  : 1);
        lookup->entry_size = 3 * sizeof(__u64);
        lookup->count = old->count;
    } else {
        lookup->entries = address + sizeof(*new) + (1ULL << new->log_index_size % 32);
        lookup->entry_size = (new->has_no_hashes ? 2 : 3) * sizeof(__u64);
        lookup->count = new->count;
    }
    return 0;
}

/* An object's attributes may have no dict, but only values, whose keys are its type's. */
static __always_inline __u64 find_attributes(const struct walk *walk, __u64 object)
{
    const struct python_layout *layout = &walk->process->layout;
    struct lookup *lookup = &walk->scratch->lookup;
    __u64 type = read_word(walk, object + layout->object_type);

    if (!layout->object_dict)
        return read_word(walk, object + read_word(walk, type + layout->type_dict_offset));
    lookup->keys = read_word(walk, type + layout->type_keys);

    __u64 dict = read_word(walk, object - layout->object_dict);
    if (dict & 1)
        lookup->values = dict + 1; /* 3.12 */
    else if (dict)
        return dict;
    else if (walk->process->minor == 11)
        lookup->values = read_word(walk, object - layout->object_dict - sizeof(__u64));
    else
        lookup->values = object + read_word(walk, type + layout->type_name + sizeof(__u64));
    return 0;
}

/* Begins the stage's search of its subject. */
static __always_inline void open_subject(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct lookup *lookup = &walk->scratch->lookup;
    bool has_attributes = lookup->stage == STAGE_IDENT || lookup->stage == STAGE_NAME;

    lookup->keys = 0;
    __u64 dict = has_attributes ? find_attributes(walk, lookup->subject) : lookup->subject;
    if (dict) {
        lookup->keys = read_word(walk, dict + layout->dict_keys);
        lookup->values = read_word(walk, dict + layout->dict_keys + sizeof(__u64));
    }
    open_keys(walk, lookup->keys);
    if (lookup->stage == STAGE_IDENT)
        cut_to(&lookup->count, MAX_ATTRIBUTES);
    lookup->is_open = true;
}

static __always_inline long begin_stage(struct lookup *lookup, enum stage stage, __u64 subject)
{
    lookup->stage = stage;
    lookup->subject = subject;
    lookup->is_open = false;
    return subject ? CONTINUE : STOP;
}

static __always_inline long begin_at_modules(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;

    return begin_stage(
        &scratch->lookup, STAGE_MODULES,
        read_word(walk, scratch->root_interpreter + walk->process->layout.interpreter_modules));
}

static __always_inline bool is_stages_key(const struct walk *walk, __u64 text)
{
    const struct python_layout *layout = &walk->process->layout;
    struct copy *copy = &walk->scratch->other_copy;
    __u64 stage = walk->scratch->lookup.stage;

    barrier_var(stage);
    if (stage >= STAGE_COUNT)
        return false;
    read_struct(walk, copy, layout->text_ascii_data + sizeof(__u64), text);

    __u64 length = keys[stage].length,
          differences = field(copy, layout->text_ascii_data) ^ keys[stage].word;
    if (length < sizeof(__u64))
        differences <<= 8 * (sizeof(__u64) - length);
    return field(copy, layout->text_length) == length && !differences;
}

static __always_inline bool is_own_id(const struct walk *walk, __u64 number)
{
    __u64 digits = read_word(walk, number + walk->process->layout.bytes_size + sizeof(__u64));

    return ((__u32)digits | digits >> 32 << DIGIT_BITS) == walk->scratch->thread_id;
}

static __always_inline long take_name(const struct walk *walk, __u64 address)
{
    struct scratch *scratch = walk->scratch;
    struct python_name *name = &scratch->stack.name;

    python_locate_text(walk, address, &scratch->name);

    __u64 size = scratch->name.size;
    barrier_var(size);
    if (size > sizeof(name->bytes))
        size = sizeof(name->bytes);
    barrier_var(size);
    name->width = scratch->name.width;
    name->size = read_bytes(walk, name->bytes, size, scratch->name.data) ? size : 0;
    return STOP;
}

static __always_inline long on_found(const struct walk *walk, __u64 value)
{
    struct lookup *lookup = &walk->scratch->lookup;

    switch (lookup->stage) {
    case STAGE_IDENT:
        /* A greenlet's outermost frame has a Thread too, which isn't the kernel's thread. */
        return is_own_id(walk, value) ? begin_stage(lookup, STAGE_NAME, lookup->subject)
                                      : begin_at_modules(walk);
    case STAGE_MODULES:
        /* A module's dict follows its header. */
        return begin_stage(lookup, STAGE_GLOBALS,
                           read_word(walk, value + walk->process->layout.bytes_size));
    case STAGE_GLOBALS:
        return begin_stage(lookup, STAGE_ACTIVE, value);
    case STAGE_ACTIVE:
        return begin_stage(lookup, STAGE_NAME, value);
    default:
        return take_name(walk, value);
    }
}

static __always_inline long on_missing(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;

    if (scratch->lookup.stage == STAGE_IDENT)
        return begin_at_modules(walk);
    if (scratch->lookup.stage == STAGE_MODULES && scratch->lookup.count && scratch->stack.depth &&
        !is_finalizing(walk))
        scratch->stack.flags |= PYTHON_LACKS_THREADING;
    return STOP;
}

static long look_up(__u32 step, void *context)
{
    const struct walk *walk = context;
    struct lookup *lookup = &walk->scratch->lookup;

    if (!lookup->is_open) {
        open_subject(walk);
        return CONTINUE;
    }
    if (lookup->index >= lookup->count)
        return on_missing(walk);

    /* By its end, so that an entry without a hash has its key and value in the same places. */
    __u64 end = lookup->entries + ++lookup->index * lookup->entry_size;
    if (!read_bytes(walk, &lookup->entry, sizeof(lookup->entry), end - sizeof(lookup->entry)))
        return STOP;
    /* An integer is its own hash. */
    if (!lookup->entry.key ||
        (lookup->stage == STAGE_ACTIVE ? lookup->entry.hash != walk->scratch->thread_id
                                       : !is_stages_key(walk, lookup->entry.key)))
        return CONTINUE;
    if (lookup->values)
        lookup->entry.value = read_word(walk, lookup->values + walk->process->layout.values_items +
                                                  (lookup->index - 1) * sizeof(__u64));
    return on_found(walk, lookup->entry.value);
}

static __always_inline bool is_due(struct scratch *scratch)
{
    struct thread_hint *hint = python_hint_for(scratch, scratch->thread_id);

    if (!hint || scratch->now_ns < hint->name_due_ns)
        return false;
    if (hint->name_interval_ns < LAST_INTERVAL_NS)
        hint->name_interval_ns = 2 * hint->name_interval_ns ?: FIRST_INTERVAL_NS;
    hint->name_due_ns = scratch->now_ns + hint->name_interval_ns;
    return true;
}

__hidden int python_read_name(struct walk *walk)
{
    struct scratch *scratch = walk->scratch;

    if (!scratch->state || !is_due(scratch))
        return 0;
    if (!scratch->root_frame)
        scratch->root_interpreter = scratch->interpreter;
    /* From 3.14, the pointer's low bits say how it is counted. */
    begin_stage(&scratch->lookup, STAGE_IDENT,
                read_word(walk, scratch->root_frame + walk->process->layout.frame_locals) & ~7ULL);
    bpf_loop(MAX_LOOKUP_STEPS, look_up, walk, 0);
    return 0;
}
