/*
 * Linked into a copy of dwell, this writes each snapshot as $DWELL_CASES/TID-NUMBER.case, with
 * whole copies of its process's binaries. It is meant for a recording of one process.
 */
#include "case.h"

#include "base/map.h"
#include "base/text.h"
#include "process/memory.h"
#include "record/stacks.h"
#include "wrap.h"

#include <bpf/libbpf.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define MAX_CASES 1000

struct memory_span {
    uint64_t address, size;
};

/* Only the reader's thread comes here. */
static struct {
    bool is_starting;
    ring_buffer_sample_fn take_note;
    const struct image *image; /* the last that was found */
    /* A runtime may remember these from any earlier snapshot, so each case has them all. */
    ARRAY(struct case_item) notes;
    struct map reads; /* a memory_span to its latest bytes */
    unsigned cases;
} saver;

WRAP(int, stacks_new, struct capture *capture, const struct warner *warner, struct stacks **out)
{
    saver.reads = MAP_OF(struct memory_span, void *);
    saver.is_starting = true;
    int result = REAL(stacks_new)(capture, warner, out);
    saver.is_starting = false;
    return result;
}

static int keep_note(void *context, void *note, size_t size)
{
    void *copy = malloc(size);

    MUST(copy);
    struct case_item item = {ITEM_NOTE, {saver.notes.len}, memcpy(copy, note, size), .size = size};
    MUST(array_add(&saver.notes, item) == 0);
    return saver.take_note(context, note, size);
}

WRAP(struct ring_buffer *, ring_buffer__new, int fd, ring_buffer_sample_fn take, void *context,
     const struct ring_buffer_opts *options)
{
    if (saver.is_starting) {
        MUST(!saver.take_note);
        saver.take_note = take;
    }
    return REAL(ring_buffer__new)(fd, saver.is_starting ? keep_note : take, context, options);
}

WRAP(struct image *, processes_find, struct processes *processes, uint32_t pid, int64_t time_ns)
{
    struct image *image = REAL(processes_find)(processes, pid, time_ns);

    saver.image = image;
    return image;
}

WRAP(bool, memory_read, struct memory *memory, uint64_t address, void *out, size_t size)
{
    if (!REAL(memory_read)(memory, address, out, size))
        return false;
    void **bytes = (void **)map_put(&saver.reads, &(struct memory_span){address, size}, NULL);
    MUST(bytes);
    *bytes = *bytes ? *bytes : malloc(size + 1);
    MUST(*bytes);
    memcpy(*bytes, out, size);
    return true;
}

WRAP(void, memory_gather, struct memory *memory, struct memory_piece *pieces, size_t count)
{
    for (struct memory_piece *piece = pieces; piece < pieces + count; piece++) {
        piece->value = 0;
        piece->was_read = __wrap_memory_read(memory, piece->address, &piece->value, piece->size);
    }
}

/* NULL if it exists. */
static FILE *create(const char *name)
{
    const char *folder = getenv("DWELL_CASES");
    char path[PATH_MAX];

    MUST(folder);
    (void)snprintf(path, sizeof(path), "%s/%s", folder, name);
    return fopen(path, "wxe");
}

#define WRITE(out, ...) case_write_item(out, (struct case_item){.kind = __VA_ARGS__})

static void write_binary(FILE *out, const struct binary *binary)
{
    struct stat status = {0};
    char name[32];

    MUST(binary->fd < 0 || fstat(binary->fd, &status) == 0);
    WRITE(out, ITEM_BINARY, {binary->id, binary->kind, status.st_size},
          text_basename(binary->path));
    if (binary->fd < 0)
        return;
    (void)snprintf(name, sizeof(name), "binary-%u", binary->id);
    WRITE(out, ITEM_COPY, {binary->id}, name);

    FILE *copy = create(name);
    if (copy)
        MUST(sendfile(fileno(copy), binary->fd, &(off_t){0}, status.st_size) == status.st_size &&
             fclose(copy) == 0);
}

static void write_image(FILE *out, const struct image *image)
{
    CLEANUP(map_free) struct map written = MAP_OF(uint32_t, char);
    const struct mapping *mapping;
    bool added;

    if (image_info(image)->has_jit)
        WRITE(out, ITEM_JIT);
    for (size_t i = 0; (mapping = image_mapping(image, i)); i++) {
        WRITE(out, ITEM_MAPPING,
              {mapping->start, mapping->end, mapping->offset, mapping->binary->id});
        MUST(map_put(&written, &mapping->binary->id, &added));
        if (added)
            write_binary(out, mapping->binary);
    }
}

static void write_snapshot(FILE *out, const struct snapshot *snapshot)
{
    WRITE(out, ITEM_THREAD, {snapshot->pid, snapshot->tid, snapshot->user, snapshot->in_syscall});
    for (unsigned i = 0; i < DWREG_COUNT; i++)
        WRITE(out, ITEM_REGISTER, {i, snapshot->regs[i]});
    for (unsigned i = 0; i < SNAPSHOT_STACKS && snapshot->stacks[i].size; i++) {
        const struct stack_copy *copy = &snapshot->stacks[i];

        WRITE(out, ITEM_STACK, {i, copy->address, copy->size});
        WRITE(out, ITEM_WORDS, {i, 0}, copy->bytes, copy->size);
        for (uint64_t page = 0; copy->unread && page < copy->size / SNAPSHOT_PAGE_SIZE; page++)
            if (copy->unread[page])
                WRITE(out, ITEM_UNREAD, {i, page});
    }
    if (snapshot->sections_size)
        WRITE(out, ITEM_SECTION, {0}, snapshot->sections, snapshot->sections_size);
}

WRAP(const struct raw_stack *, stacks_unwind, struct stacks *stacks,
     const struct snapshot *snapshot)
{
    char name[64];

    /* What was read for another thread would be cached, and then missing from this one's case. */
    const char *only = getenv("DWELL_CASE_TID");
    if (only && strtoul(only, NULL, 10) != snapshot->tid) {
        struct snapshot bare = {.kernel = snapshot->kernel, .user = USER_NONE};

        return REAL(stacks_unwind)(stacks, &bare);
    }
    saver.image = NULL;
    const struct raw_stack *stack = REAL(stacks_unwind)(stacks, snapshot);
    if (!saver.image || saver.cases == MAX_CASES ||
        (getenv("DWELL_CASE_TRUNCATED") && stack && stack->complete))
        return stack;
    (void)snprintf(name, sizeof(name), "%u-%03u.case", snapshot->tid, saver.cases++);

    FILE *out = create(name);
    MUST(out);
    write_snapshot(out, snapshot);
    write_image(out, saver.image);
    array_each (note, &saver.notes)
        case_write_item(out, *note);
    map_each (void *, bytes, &saver.reads) {
        const struct memory_span *span = map_key(&saver.reads, (const void *)bytes);

        WRITE(out, ITEM_MEMORY, {span->address}, *bytes, span->size);
    }
    MUST(fclose(out) == 0);
    return stack;
}
