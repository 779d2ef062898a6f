/*
 * Sends a function's names on first sight: by the time that userspace could look, the function may
 * be freed and its process gone.
 */
#include "vm_walk.h"

#define SENT_SETS 8192
#define SENT_WAYS 4
#define PLACES 8192

struct vm_sent_set {
    __u64 marks[SENT_WAYS];
};

/* A cache without locks: after a collision or a race, names are just sent again. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SENT_SETS);
    __type(key, __u32);
    __type(value, struct vm_sent_set);
} vm_sent SEC(".maps");

/* `check` covers the rest, so a race between two writers only makes it miss. */
struct vm_place {
    __u64 check;
    struct vm_frame frame;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PLACES);
    __type(key, __u32);
    __type(value, struct vm_place);
} vm_places SEC(".maps");

static __always_inline struct vm_place *place_of(struct vm_scratch *scratch)
{
    scratch->key = (scratch->place >> 32) % PLACES;
    return scratch->place ? bpf_map_lookup_elem(&vm_places, &scratch->key) : NULL;
}

static __always_inline __u64 check_of(const struct vm_scratch *scratch, struct vm_frame frame)
{
    return vm_mix(vm_mix(scratch->place + scratch->period, frame.function), frame.detail);
}

__hidden bool vm_recall(const struct vm_walk *walk)
{
    struct vm_scratch *scratch = walk->scratch;
    const struct vm_place *place = place_of(scratch);

    if (!place)
        return false;
    struct vm_frame frame = {READ_ONCE(place->frame.function), READ_ONCE(place->frame.detail)};
    if (place->check != check_of(scratch, frame))
        return false;
    scratch->frame.function = frame.function;
    scratch->frame.detail |= frame.detail;
    return true;
}

__hidden int vm_remember(const struct vm_walk *walk)
{
    struct vm_scratch *scratch = walk->scratch;
    struct vm_place *place = place_of(scratch);
    struct vm_frame frame = {scratch->frame.function,
                             scratch->frame.detail & (VM_LINE | VM_FOREIGN)};

    if (place)
        *place = (struct vm_place){check_of(scratch, frame), frame};
    return 0;
}

static __always_inline struct vm_sent_set *set_of(struct vm_scratch *scratch)
{
    scratch->key = (scratch->frame.function >> 32) % SENT_SETS;
    return bpf_map_lookup_elem(&vm_sent, &scratch->key);
}

__hidden bool vm_is_sent(const struct vm_walk *walk)
{
    const struct vm_sent_set *set = set_of(walk->scratch);
    __u64 mark = walk->scratch->frame.function + walk->scratch->period;

    return set && (set->marks[0] == mark || set->marks[1] == mark || set->marks[2] == mark ||
                   set->marks[3] == mark);
}

/* A forked child has none of its read-only or shared pages until it touches them. */
static __noinline int copy_text(const struct vm_walk *walk, struct vm_text *text, char *out,
                                __u64 limit)
{
    if (text->size >= limit)
        text->size = limit - 1;
    text->address &= read_target(walk->task, out, vm_below(text->size, limit), text->address) >> 63;
    return 0;
}

__hidden int vm_send(const struct vm_walk *walk)
{
    struct vm_scratch *scratch = walk->scratch;
    struct vm_note *note = &scratch->note;

    note->id = scratch->frame.function;
    copy_text(walk, &note->name, note->name_bytes, VM_NAME_SIZE);
    copy_text(walk, &note->owner, note->owner_bytes, VM_NAME_SIZE);
    copy_text(walk, &note->file, note->file_bytes, VM_FILE_SIZE);

    __u64 size = sizeof(scratch->tag) + offsetof(struct vm_note, file_bytes) +
                 vm_below(note->file.size, VM_FILE_SIZE);
    /* Userspace comes for it with the snapshot that needs it. */
    if (bpf_ringbuf_output(&walker_notes, &scratch->tag, size, BPF_RB_NO_WAKEUP)) {
        scratch->frame.detail |= VM_UNSENT;
        return 0;
    }
    struct vm_sent_set *set = set_of(scratch);
    if (set && !(note->name.address | note->owner.address | note->file.address))
        set->marks[vm_below(bpf_get_prandom_u32(), SENT_WAYS)] = note->id + scratch->period;
    return 0;
}
