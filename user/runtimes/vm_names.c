#include "runtimes/vm_names.h"

#include "base/clock.h"

#include <errno.h>
#include <string.h>

#define LIFE_NS (INT64_C(2) << VM_PERIOD_SHIFT)
/* A target can make functions without end. Past this, new ones are unnamed for a while. */
#define MAX_SIZE (16 << 20)
/* Names are sent before their snapshot, but may queue behind another CPU's unfinished record. */
#define PATIENCE_NS (200 * NS_PER_US)

/* It has one of the two. */
struct vm_known {
    int64_t used_ns;
    struct script_function *function;
    struct vm_note *note; /* some of whose texts weren't in memory */
};

void vm_names_init(struct vm_names *names, const struct services *services,
                   const struct language *language, vm_spell *spell)
{
    *names = (struct vm_names){services, language, spell, MAP_OF(uint64_t, struct vm_known), 0, 0};
}

static void drop_note(struct vm_names *names, struct vm_known *known)
{
    names->size -= known->note ? sizeof(*known->note) : 0;
    free(TAKE(known->note));
}

static bool drop_if_stale(void *value, void *context)
{
    struct vm_names *names = context;
    struct vm_known *known = value;

    if (known->used_ns >= names->expiry_ns - LIFE_NS)
        return false;
    drop_note(names, known);
    names->size -= known->function ? script_function_size(known->function) : 0;
    script_function_unref(known->function);
    return true;
}

void vm_names_expire(struct vm_names *names, int64_t time_ns)
{
    names->expiry_ns = time_ns;
    map_remove_if(&names->known, drop_if_stale, names);
}

void vm_names_free(struct vm_names *names)
{
    vm_names_expire(names, INT64_MAX);
    map_free(&names->known);
}

static bool is_whole(const struct vm_note *note)
{
    return !(note->name.address | note->owner.address | note->file.address);
}

static bool read_text(struct memory *memory, struct vm_text *text, char *out, size_t limit)
{
    text->size = MIN(text->size, limit - 1);
    if (text->address && !memory_read(memory, text->address, out, text->size))
        return false;
    text->address = 0;
    out[text->size] = '\0';
    return true;
}

/* Leaves `*out` NULL if a text can't be read, or there is no name. */
static int make_function(const struct vm_names *names, struct vm_note *note,
                         struct script_function **out)
{
    struct memory *memory = names->services->memory;
    char name[3 * VM_NAME_SIZE] = "";

    *out = NULL;
    if (read_text(memory, &note->name, note->name_bytes, VM_NAME_SIZE) &&
        read_text(memory, &note->owner, note->owner_bytes, VM_NAME_SIZE) &&
        read_text(memory, &note->file, note->file_bytes, VM_FILE_SIZE))
        names->spell(note, name, sizeof(name));
    if (!*name)
        return 0;
    if (!(*out = script_function_new(names->language, name, note->file_bytes, note->first_line)))
        return -ENOMEM;
    (*out)->is_builtin = note->flags & VM_BUILTIN;
    return 0;
}

static int settle(struct vm_names *names, struct vm_known *known, struct vm_note *note)
{
    int result = make_function(names, note, &known->function);

    names->size += known->function ? script_function_size(known->function) : 0;
    drop_note(names, known);
    return result;
}

int vm_names_receive(struct vm_names *names, const void *bytes, size_t size)
{
    const size_t least = offsetof(struct vm_note, file_bytes);
    struct vm_note note;

    if (size < least || size > sizeof(note))
        return 0;
    memcpy(&note, bytes, size);
    if (note.file.size > size - least ||
        (names->size > MAX_SIZE && !map_get(&names->known, &note.id)))
        return 0;

    struct vm_known *known = map_put(&names->known, &note.id, NULL);
    if (!known)
        return -ENOMEM;
    known->used_ns = monotonic_ns();
    if (known->function)
        return 0;
    if (is_whole(&note))
        return settle(names, known, &note);
    drop_note(names, known);
    if (!(known->note = malloc(sizeof(note))))
        return -ENOMEM;
    memcpy(known->note, &note, size);
    names->size += sizeof(note);
    return 0;
}

int vm_names_find(struct vm_names *names, struct vm_search *search, const struct vm_frame *frame,
                  struct script_function **out)
{
    struct vm_known *known;

    *out = NULL;
    while (!(known = map_get(&names->known, &frame->function)) && !(frame->detail & VM_UNSENT)) {
        if (!search->deadline_ns)
            search->deadline_ns = monotonic_ns() + PATIENCE_NS;
        else if (monotonic_ns() > search->deadline_ns)
            break;
        if (walkers_poll(names->services->walkers) < 0)
            return -ENOMEM;
    }
    if (!known)
        return 0;
    if (known->note && known->note->pid == search->pid && settle(names, known, known->note) < 0)
        return -ENOMEM;
    *out = known->function;
    return 0;
}

int vm_names_read(struct vm_names *names, struct vm_note *note, struct script_function **out)
{
    struct script_function *function = NULL;
    int result = names->size > MAX_SIZE ? 0 : make_function(names, note, &function);

    *out = NULL;
    if (!function)
        return result;

    struct vm_known *known = map_put(&names->known, &function->id, NULL);
    if (known && !known->function) {
        names->size += script_function_size(function);
        known->function = TAKE(function);
    }
    script_function_unref(function);
    if (!known)
        return -ENOMEM;
    known->used_ns = monotonic_ns();
    *out = known->function;
    return 0;
}
