/*
 * Identifies code objects, and sends their names on first sight: by the time that userspace could
 * look, an object may be freed and its process gone.
 */
#include "python/walk.h"

#define SENT_SETS 16384
#define SENT_WAYS 4

#define TEXT_KIND 7
#define TEXT_COMPACT 8
#define TEXT_ASCII 16
#define NOT_HASHED (-1ULL)

struct sent_set {
    __u64 marks[SENT_WAYS];
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 2 << 20);
} python_codes SEC(".maps");

/* A cache without locks: after a collision or a race, names are just sent again. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SENT_SETS);
    __type(key, __u32);
    __type(value, struct sent_set);
} python_sent SEC(".maps");

/* Without a branch, which would double the verifier's work. `limit` is a power of two. */
static __always_inline __u64 below(__u64 value, __u64 limit)
{
    barrier_var(value);
    return value & (limit - 1);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}

/* Finds a str's characters. Its width is 0 if it can't be read. */
static __noinline int locate_text(const struct walk *walk, __u64 address, struct text *text)
{
    const struct python_layout *layout = &walk->process->layout;
    struct copy *copy = &walk->scratch->other_copy;

    read_struct(walk, copy, layout->text_ascii_data, address);
    __u64 state = field(copy, layout->text_state) >> (layout->text_kind_bit % 32);
    text->width = state & TEXT_KIND;
    text->size = field(copy, layout->text_length) * text->width;
    text->hash = field(copy, layout->text_length + sizeof(__u64));
    if (!(state & TEXT_COMPACT))
        text->data = read_word(walk, address + layout->text_compact_data);
    else if (state & TEXT_ASCII)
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

    locate_text(walk, address, &scratch->name);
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
    read_bytes(walk, &scratch->lines, sizeof(scratch->lines),
               field(code, layout->code_lines) + layout->bytes_size);

    id = mix(mix(id, scratch->code), scratch->file_print);
    id = mix(mix(id, (__u32)field(code, layout->code_first_line)), scratch->lines.size);
    return mix(mix(id, scratch->lines.data[0]), scratch->lines.data[1]) | PYTHON_CODE_SENT;
}

/* By its type's name, since an embedding program may have moved PyCode_Type itself. */
static __always_inline bool is_code(const struct walk *walk)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    __u64 type = field(&scratch->code_copy, layout->object_type);
    __u64 name = read_word(walk, type + layout->type_name);

    scratch->word = 0;
    if (read_bytes(walk, &scratch->word, sizeof("code"), name))
        return scratch->word == ('c' | 'o' << 8 | 'd' << 16 | 'e' << 24);
    /* A forked child has none of its read-only pages until it touches them. */
    return name && scratch->name.width && scratch->file.width;
}

/* The limits are constants, as the size of a reservation must be. */
static __always_inline bool send_names_below(const struct walk *walk, __u64 text_limit,
                                             __u64 lines_limit)
{
    const struct python_layout *layout = &walk->process->layout;
    struct scratch *scratch = walk->scratch;
    struct python_code_record *record =
        bpf_ringbuf_reserve(&python_codes, sizeof(*record) + 2 * text_limit + lines_limit, 0);

    if (!record)
        return false;
    record->id = scratch->code_id;
    record->minor = walk->process->minor;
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
                    field(&scratch->code_copy, layout->code_lines) + layout->bytes_data))
        record->lines_size = 0;
    /* Userspace comes for it with the snapshot that needs it. */
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return true;

unreadable:
    bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    return false;
}

static __always_inline void cut_to(__u64 *size, __u64 most)
{
    if (*size > most)
        *size = most;
}

static __noinline bool send_names(const struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    const __u64 text_limit = 8192, lines_limit = 256 << 10;

    if (!scratch->name.width || !scratch->file.width)
        return false;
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
    if (!read_struct(walk, &scratch->code_copy, walk->process->code_size, address))
        return false;
    scratch->code_id = fingerprint_code(walk);
    scratch->key = (scratch->code_id >> 32) % SENT_SETS;
    struct sent_set *set = bpf_map_lookup_elem(&python_sent, &scratch->key);
    if (!set)
        return false;

    __u64 mark = scratch->code_id + scratch->period;
    if (set->marks[0] == mark || set->marks[1] == mark || set->marks[2] == mark ||
        set->marks[3] == mark)
        return true;

    locate_text(walk, field(&scratch->code_copy, layout->code_name), &scratch->name);
    locate_text(walk, field(&scratch->code_copy, layout->code_file), &scratch->file);
    if (!is_code(walk))
        return false;
    if (send_names(walk))
        set->marks[below(bpf_get_prandom_u32(), SENT_WAYS)] = mark;
    else
        scratch->code_id ^= PYTHON_CODE_SENT;
    return true;
}
