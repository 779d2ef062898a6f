/*
 * The linker sends the calls that replay.mk lists to the functions below, which answer from the
 * case. They are all that record/stacks.c and the runtimes know of the outside world.
 */
#include "play.h"

#include "base/map.h"
#include "process/elf_file.h"
#include "process/memory.h"
#include "profile/profile.h"
#include "record/stacks.h"
#include "wrap.h"

#include <bpf/libbpf.h>
#include <inttypes.h>
#include <sys/mman.h>

static struct {
    const struct replay_case *from; /* NULL between replays, when every call passes through */
    struct image_info info;
    ARRAY(struct mapping) mappings;
    struct map reads;                /* an item of memory, by its address */
    ring_buffer_sample_fn take_note; /* NULL once it has had them */
    void *note_context;
} stage;

WRAP(struct image *, processes_find, struct processes *processes, uint32_t pid, int64_t time_ns)
{
    return stage.from ? (struct image *)&stage : REAL(processes_find)(processes, pid, time_ns);
}

WRAP(const struct image_info *, image_info, const struct image *image)
{
    return stage.from ? &stage.info : REAL(image_info)(image);
}

WRAP(const struct mapping *, image_mapping, const struct image *image, size_t index)
{
    if (!stage.from)
        return REAL(image_mapping)(image, index);
    return index < stage.mappings.len ? &stage.mappings.items[index] : NULL;
}

WRAP(const struct mapping *, image_find, const struct image *image, uint64_t address, int64_t ns)
{
    array_each (mapping, &stage.mappings)
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    return stage.from ? NULL : REAL(image_find)(image, address, ns);
}

WRAP(bool, memory_read, struct memory *memory, uint64_t address, void *out, size_t size)
{
    if (!stage.from)
        return REAL(memory_read)(memory, address, out, size);

    const struct case_item *same = map_get(&stage.reads, &address);
    if (same && size <= same->size)
        return memcpy(out, same->data, size);
    case_each (item, stage.from, ITEM_MEMORY) {
        uint64_t offset = address - item->numbers[0];

        if (offset < item->size && size <= item->size - offset) {
            memcpy(out, (const char *)item->data + offset, size);
            return true;
        }
    }
    memset(out, 0, size);
    return false;
}

WRAP(void, memory_gather, struct memory *memory, struct memory_piece *pieces, size_t count)
{
    if (!stage.from)
        REAL(memory_gather)(memory, pieces, count);
    for (struct memory_piece *piece = pieces; stage.from && piece < pieces + count; piece++) {
        piece->value = 0;
        piece->was_read = __wrap_memory_read(memory, piece->address, &piece->value, piece->size);
    }
}

/* No such descriptor is open, so whatever is said to BPF is refused. */
WRAP(int, capture_map_fd, const struct capture *capture, const char *name)
{
    return stage.from ? INT32_MAX : REAL(capture_map_fd)(capture, name);
}

WRAP(struct ring_buffer *, ring_buffer__new, int fd, ring_buffer_sample_fn take, void *context,
     const struct ring_buffer_opts *options)
{
    if (!stage.from)
        return REAL(ring_buffer__new)(fd, take, context, options);
    stage.take_note = take;
    stage.note_context = context;
    return (struct ring_buffer *)&stage;
}

WRAP(int, ring_buffer__consume, struct ring_buffer *ring)
{
    if (!stage.from)
        return REAL(ring_buffer__consume)(ring);
    case_each (item, stage.from, ITEM_NOTE)
        MUST(!stage.take_note ||
             stage.take_note(stage.note_context, (void *)item->data, item->size) == 0);
    stage.take_note = NULL;
    return 0;
}

WRAP(void, ring_buffer__free, struct ring_buffer *ring)
{
    if (!stage.from)
        REAL(ring_buffer__free)(ring);
}

static struct binary *make_binary(const struct case_item *described)
{
    struct binary *binary = binary_new(described->numbers[1], described->data);

    MUST(binary);
    if (!described->numbers[2])
        return binary;
    int fd = memfd_create("replayed", MFD_CLOEXEC);
    MUST(ftruncate(fd, (off_t)described->numbers[2]) == 0);
    case_each (item, stage.from, ITEM_FILE)
        if (item->numbers[0] == described->numbers[0])
            MUST(pwrite(fd, item->data, item->size, (off_t)item->numbers[1]) >= 0);
    binary_set_file(binary, fd);
    return binary;
}

static int compare_mappings(const void *a, const void *b)
{
    return COMPARE(((const struct mapping *)a)->start, ((const struct mapping *)b)->start);
}

static void make_image(uint32_t pid)
{
    stage.info =
        (struct image_info){1, pid, pid, true, .command = "", .arguments = "", .cgroup = ""};
    case_each (item, stage.from, ITEM_JIT)
        stage.info.has_jit = true;
    case_each (described, stage.from, ITEM_BINARY) {
        struct binary *binary = make_binary(described);

        case_each (item, stage.from, ITEM_MAPPING) {
            struct mapping mapping = {item->numbers[0], item->numbers[1], item->numbers[2], binary};

            if (item->numbers[3] == described->numbers[0])
                MUST(array_add(&stage.mappings, mapping) == 0 && binary_ref(binary));
        }
        binary_unref(binary);
    }
    array_sort(&stage.mappings, compare_mappings);
}

static void index_reads(void)
{
    stage.reads = MAP_OF(uint64_t, struct case_item);
    case_each (item, stage.from, ITEM_MEMORY) {
        struct case_item *longest = map_put(&stage.reads, &item->numbers[0], NULL);

        MUST(longest);
        if (item->size > longest->size)
            *longest = *item;
    }
}

/* The caller frees its bytes. */
static struct stack_copy make_stack(const struct case_item *described)
{
    uint64_t size = described->numbers[2], pages = size / SNAPSHOT_PAGE_SIZE;
    uint8_t *bytes = calloc(size + pages + 1, 1);

    MUST(bytes);
    case_each (item, stage.from, ITEM_WORDS)
        if (item->numbers[0] == described->numbers[0]) {
            MUST(item->numbers[1] + item->size <= size);
            memcpy(bytes + item->numbers[1], item->data, item->size);
        }
    case_each (item, stage.from, ITEM_UNREAD)
        if (item->numbers[0] == described->numbers[0] && item->numbers[1] < pages)
            bytes[size + item->numbers[1]] = true;
    return (struct stack_copy){described->numbers[1], size, bytes, bytes + size};
}

static void make_snapshot(struct snapshot *snapshot)
{
    static const uint64_t no_kernel_frames[1];

    case_each (item, stage.from, ITEM_THREAD)
        *snapshot = (struct snapshot){
            .pid = (uint32_t)item->numbers[0],
            .tid = (uint32_t)item->numbers[1],
            .user = item->numbers[2],
            .in_syscall = item->numbers[3],
            .kernel = no_kernel_frames,
        };
    case_each (item, stage.from, ITEM_REGISTER) {
        MUST(item->numbers[0] < DWREG_COUNT);
        snapshot->regs[item->numbers[0]] = item->numbers[1];
    }
    case_each (item, stage.from, ITEM_STACK) {
        MUST(item->numbers[0] < SNAPSHOT_STACKS);
        snapshot->stacks[item->numbers[0]] = make_stack(item);
    }
    case_each (item, stage.from, ITEM_SECTION) {
        snapshot->sections = item->data;
        snapshot->sections_size = item->size;
    }
}

static uint64_t address_in_process(const struct raw_frame *frame)
{
    uint64_t offset = frame->address;
    struct elf_file file;

    if (!frame->binary || frame->binary->kind == BINARY_ANONYMOUS)
        return frame->address;
    if (frame->binary->fd >= 0 && elf_file_init(&file, frame->binary->fd) == 0) {
        const Elf64_Phdr *segment = elf_file_segment_at(&file, frame->address);

        offset += segment ? segment->p_offset - segment->p_vaddr : 0;
    }
    array_each (mapping, &stage.mappings)
        if (mapping->binary == frame->binary &&
            offset - mapping->offset < mapping->end - mapping->start)
            return mapping->start + offset - mapping->offset;
    return 0;
}

static void write_stack(FILE *out, const struct raw_stack *stack)
{
    for (const struct raw_frame *frame = stack->frames; frame < stack->frames + stack->frame_count;
         frame++) {
        if (frame->kind == RAW_NATIVE)
            (void)fprintf(out, "%#" PRIx64 "\t%s+%#" PRIx64 " in %#" PRIx64 "%s\n",
                          address_in_process(frame), frame->binary ? frame->binary->path : "",
                          frame->address, frame->function_start,
                          frame->callers_skipped ? ", callers skipped" : "");
        else if (frame->kind == RAW_MARKER)
            (void)fprintf(out, "%s\n", frame->name);
        else
            (void)fprintf(out, "%s:%u\n", frame->code->name, frame->line);
    }
    if (stack->complete)
        (void)fputs("complete\n", out);
    else
        (void)fprintf(out, "truncated %s\n", gap_name(stack->stop));
}

static void ignore_warning(void *context, const char *text)
{
    (void)context, (void)text;
}

char *replay_play(const struct replay_case *from)
{
    struct warner warner = {ignore_warning, NULL};
    struct snapshot snapshot = {0};
    struct stacks *stacks;
    char *text;
    size_t size;

    stage.from = from;
    make_snapshot(&snapshot);
    make_image(snapshot.pid);
    index_reads();
    MUST(stacks_new(NULL, &warner, &stacks) == 0);
    stacks_on_process(stacks, &(struct identity){.process.pid = snapshot.pid});

    const struct raw_stack *stack = stacks_unwind(stacks, &snapshot);
    FILE *out = open_memstream(&text, &size);
    MUST(stack && out);
    write_stack(out, stack);
    MUST(fclose(out) == 0);

    stacks_free(stacks);
    for (int i = 0; i < SNAPSHOT_STACKS; i++)
        free((void *)snapshot.stacks[i].bytes);
    array_each (mapping, &stage.mappings)
        binary_unref(mapping->binary);
    array_free(&stage.mappings);
    map_free(&stage.reads);
    stage.from = NULL;
    return text;
}

static bool is_native(const char *line)
{
    return strncmp(line, "0x", 2) == 0;
}

static bool matches(const struct case_item *item, const struct case_item *end, const char *line)
{
    while (item < end && item->kind != ITEM_EXPECT)
        item++;
    if (item == end || !*line)
        return item == end && !*line;

    const char *wanted = item->data, *next = strchr(line, '\n') + 1;
    if (strcmp(wanted, "...") == 0)
        return matches(item + 1, end, line) || (is_native(line) && matches(item, end, next));
    bool same =
        is_native(wanted) && is_native(line)
            ? strtoull(wanted, NULL, 16) - strtoull(line, NULL, 16) <= 1
            : strlen(wanted) == strcspn(line, "\t\n") && !strncmp(wanted, line, strlen(wanted));
    return same && matches(item + 1, end, next);
}

bool replay_matches(const struct replay_case *from, const char *stack)
{
    return matches(from->items.items, from->items.items + from->items.len, stack);
}
