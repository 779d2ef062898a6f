/*
 * Identifies code objects, and sends their names on first sight: by the time that userspace could
 * look, an object may be freed and its process gone.
 */
#include "python/walk.h"

#define SENT_SETS 16384
#define SENT_WAYS 4

#define NOT_HASHED (-1ULL)

struct sent_set {
    __u64 marks[SENT_WAYS];
};

/* A cache without locks: after a collision or a race, names are just sent again. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SENT_SETS);
    __type(key, __u32);
    __type(value, struct sent_set);
} python_sent SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}

__hidden int python_locate_text(const struct walk *walk, __u64 address, struct text *text)
{
    const struct python_layout *layout = &walk->process->layout;
    struct copy *copy = &walk->scratch->other_copy;

    read_struct(walk, copy, layout->text_ascii_data, address);
    __u64 state = field(copy, layout->text_state) >> (layout->text_kind_bit % 32);
    text->width = state & PYTHON_TEXT_KIND;
    text->size = field(copy, layout->text_length) * text->width;
    text->hash = field(copy, layout->text_length + sizeof(__u64));
    if (!(state & PYTHON_TEXT_COMPACT))
        text->data = read_word(walk, address + layout->text_compact_data);
    else if (state & PYTHON_TEXT_ASCII)
        text->data = address + layout->text_ascii_data;
    else
        text->data = address + layout->text_compact_data;
    return 0;
}

/* Tells a str from another that later has its address: by Python's own hash, or by how it ends. */
static __noinline __u64 fingerprint_text(const struct walk *walk, __u64 address)
{
    struct scratch *scratch = walk->scratch;
    const struct text *text = &scratch->name;

    python_locate_text(walk, address, &scratch->name);
    __u64 print = mix(mix(address, text->size), text->hash);
    if (text->hash != NOT_HASHED)
        return print;

    const __u64 limit = sizeof(scratch->tail);
    __u64 size = below(text->size < limit ? text->size : limit - 1, limit);
    __builtin_memset(scratch->tail, 0, sizeof(scratch->tail));
    read_bytes(walk, scratch->tail, size, text->data + text->size - size);
#pragma unroll
    for (int i = 0; i < TEXT_TAIL_WORDS; i++)
        print = mix(print, scratch->tail[i]);
    return print;
}

/*
 * Python soon gives a freed object's address to the next one, and likewise for its strings, so an
 * id depends on what they say.
 */
static __always_inline __u64 fingerprint_code(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    const struct copy *code = &scratch->code_copy;

    if (field(code, layout->code_file) != scratch->file_address) {
        scratch->file_address = field(code, layout->code_file);
        scratch->file_print = fingerprint_text(walk, scratch->file_address);
    }
    __u64 id = mix(fingerprint_text(walk, field(code, layout->code_name)), walk->process->salt);
    scratch->lacks_lines = !read_bytes(walk, &scratch->lines, sizeof(scratch->lines),
                                       field(code, layout->code_lines) + layout->bytes_size);

    id = mix(mix(id, scratch->code), scratch->file_print);
    id = mix(mix(id, (__u32)field(code, layout->code_first_line)), scratch->lines.size);
    id = mix(mix(id, scratch->lines.data[0]), scratch->lines.data[1]);
    return (id & ~PYTHON_CODE_ABSENT) | PYTHON_CODE_SENT;
}

/*
 * By its type's name, since an embedding program may have moved PyCode_Type itself. A forked child
 * has none of its read-only pages until it touches them, and then there is no telling.
 */
static __always_inline bool may_be_code(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    __u64 type = field(&scratch->code_copy, layout->object_type);
    __u64 name = read_word(walk, type + layout->type_name);

    scratch->word = 0;
    if (read_bytes(walk, &scratch->word, sizeof("code"), name))
        return scratch->word == ('c' | 'o' << 8 | 'd' << 16 | 'e' << 24);
    /* With the type itself absent, userspace must judge. */
    if (!name)
        scratch->name.width = 0;
    return is_object(type);
}

static __always_inline void mark_absent(struct scratch *scratch)
{
    scratch->code_id = scratch->code | PYTHON_CODE_ABSENT;
}

/* The limits are constants, as the size of a reservation must be. */
static __always_inline bool send_names_below(const struct walk *walk, __u64 text_limit,
                                             __u64 lines_limit)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    struct python_code_record *record;
    struct note_tag *tag = bpf_ringbuf_reserve(
        &walker_notes, sizeof(*tag) + sizeof(*record) + 2 * text_limit + lines_limit, 0);

    if (!tag) {
        scratch->code_id ^= PYTHON_CODE_SENT;
        return false;
    }
    tag->walker = WALKER_python;
    record = (struct python_code_record *)(tag + 1);
    record->id = scratch->code_id;
    record->lacks_lines_at = 0;
    record->minor = walk->process->minor;
    record->flags = field(&scratch->code_copy, PYTHON_CODE_FLAGS(walk->process));
    record->first_line = field(&scratch->code_copy, layout->code_first_line);
    record->name_width = scratch->name.width;
    record->file_width = scratch->file.width;
    record->name_size = scratch->name.size;
    record->file_size = scratch->file.size;
    record->lines_size = scratch->lines.size;

    __u8 *next = (__u8 *)(record + 1);
    if (!read_bytes(walk, next, below(record->name_size, text_limit), scratch->name.data))
        goto unreadable;
    next += below(record->name_size, text_limit);
    if (!read_bytes(walk, next, below(record->file_size, text_limit), scratch->file.data))
        goto unreadable;
    next += below(record->file_size, text_limit);
    if (!read_bytes(walk, next, below(record->lines_size, lines_limit),
                    field(&scratch->code_copy, layout->code_lines) + layout->bytes_data) ||
        scratch->lacks_lines) {
        record->lines_size = 0;
        record->lacks_lines_at = scratch->code;
    }
    /* Userspace comes for it with the snapshot that needs it. */
    bpf_ringbuf_submit(tag, BPF_RB_NO_WAKEUP);
    return true;

unreadable:
    bpf_ringbuf_discard(tag, BPF_RB_NO_WAKEUP);
    mark_absent(scratch);
    return false;
}

static __noinline bool send_names(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    const __u64 text_limit = PYTHON_TEXT_LIMIT, lines_limit = PYTHON_LINES_LIMIT;

    if (!scratch->name.width || !scratch->file.width) {
        mark_absent(scratch);
        return false;
    }
    if ((scratch->name.size | scratch->file.size) < 256 && scratch->lines.size < 1024)
        return send_names_below(walk, 256, 1024);
    if ((scratch->name.size | scratch->file.size) < 1024 && scratch->lines.size < 16384)
        return send_names_below(walk, 1024, 16384);
    cut_to(&scratch->name.size, text_limit - 1);
    cut_to(&scratch->file.size, text_limit - 1);
    cut_to(&scratch->lines.size, lines_limit - 1);
    return send_names_below(walk, text_limit, lines_limit);
}

__hidden bool python_identify_code(const struct walk *walk, __u64 address)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;

    scratch->code = address;
    if (!read_struct(walk, &scratch->code_copy, walk->process->code_size, address)) {
        mark_absent(scratch);
        return is_object(address);
    }
    scratch->code_id = fingerprint_code(walk);
    scratch->key = (scratch->code_id >> 32) % SENT_SETS;
    struct sent_set *set = bpf_map_lookup_elem(&python_sent, &scratch->key);
    if (!set)
        return false;

    __u64 mark = scratch->code_id + (scratch->now_ns >> PYTHON_PERIOD_SHIFT);
    if (set->marks[0] == mark || set->marks[1] == mark || set->marks[2] == mark ||
        set->marks[3] == mark)
        return true;

    python_locate_text(walk, field(&scratch->code_copy, layout->code_name), &scratch->name);
    python_locate_text(walk, field(&scratch->code_copy, layout->code_file), &scratch->file);
    if (!may_be_code(walk))
        return false;
    if (send_names(walk))
        set->marks[below(bpf_get_prandom_u32(), SENT_WAYS)] = mark;
    return true;
}
