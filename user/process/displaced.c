#include "process/displaced.h"

#include "base/clock.h"
#include "process/elf_file.h"
#include "process/memory.h"
#include "process/procfs.h"

#include <errno.h>
#include <string.h>

/* A member is mapped in place, so it starts on a page. Its code is at most this far into it. */
#define MEMBER_ALIGNMENT 4096
#define MEMBER_REACH (256 << 20)
/* Memory may be mapped before the copy is made, so it is compared again for a while. */
#define COPYING_NS NS_PER_S
#define RETRY_NS (20 * NS_PER_MS)
#define MAX_SUSPECTS 64
#define PROBES 4
#define PROBE_SIZE 256

/* The mappings of files, of any kind, in address order. */
struct file_mappings {
    ARRAY(struct sideband_event) all; /* each owns its path */
    struct memory *memory;
};

static void file_mappings_free(struct file_mappings *mappings)
{
    array_each (mapping, &mappings->all)
        free((char *)mapping->path);
    array_free(&mappings->all);
    memory_free(mappings->memory);
}

static int note_mapping(void *context, const struct sideband_event *event)
{
    struct file_mappings *mappings = context;
    struct sideband_event *copy;

    if (!event->inode || !mapping_name_is_file(event->path))
        return 0;
    if (!(copy = array_push(&mappings->all)))
        return -ENOMEM;
    *copy = *event;
    return (copy->path = strdup(event->path)) ? 0 : -ENOMEM;
}

static const struct binary *binary_of(const struct region *region)
{
    return region->file ? file_binary(region->file) : NULL;
}

static int find_member(struct region *region, struct files *files)
{
    const struct binary *archive = binary_of(region);
    struct mapping *mapping = &region->mapping;
    struct elf_file elf;
    uint64_t bias;

    for (uint64_t base = mapping->offset;
         archive && base > 0 && mapping->offset - base < MEMBER_REACH;
         base -= MIN(base, MEMBER_ALIGNMENT)) {
        if (elf_file_init_at(&elf, archive->fd, base) < 0 ||
            !elf_file_bias(&elf, mapping->start, mapping->end, mapping->offset - base, PF_X, &bias))
            continue;

        struct file *member = files_get_member(files, region->file, base);
        if (!member || !file_binary(member))
            return member ? 0 : -ENOMEM;
        region->file = member;
        mapping->offset -= base;
        return 1;
    }
    return 0;
}

/* Whether the region holds the segment's code, if the file is loaded with this bias. */
static bool holds_copy(const struct region *region, const struct elf_file *elf,
                       const Elf64_Phdr *code, uint64_t bias, struct memory *memory)
{
    uint64_t start = MAX(region->mapping.start, code->p_vaddr + bias);
    uint64_t end = MIN(region->mapping.end, code->p_vaddr + code->p_filesz + bias);
    uint8_t ours[PROBE_SIZE], theirs[PROBE_SIZE];

    if (code->p_type != PT_LOAD || !(code->p_flags & PF_X) || start >= end)
        return false;

    size_t size = MIN(end - start, PROBE_SIZE);
    for (uint64_t i = 0; i < PROBES; i++) {
        uint64_t at = start + (end - start - size) / (PROBES - 1) * i;

        if (elf_file_read_loaded(elf, at - bias, ours, size) != size ||
            !memory_read(memory, at, theirs, size) || memcmp(ours, theirs, size) != 0)
            return false;
    }
    return true;
}

/* Tries the file of a neighbouring mapping, whose other segments are where they always were. */
static int find_original(struct image *image, struct region *region, struct files *files,
                         const struct sideband_event *neighbour, struct memory *memory)
{
    struct file_hints hints = {image->info.task, neighbour->start,
                               neighbour->start + neighbour->size, neighbour->time_ns, image->root};
    struct file *file = files_get(files, neighbour);
    struct elf_file elf;

    if (!file || (file_needs_opening(file) && files_open(files, file, &hints) < 0))
        return -ENOMEM;
    if (!file_binary(file) || elf_file_init(&elf, file_binary(file)->fd) < 0)
        return 0;

    /* Two segments can share a page of the file, so any of them may be the neighbour. */
    const Elf64_Phdr *end = elf.segments + elf.segment_count;
    for (const Elf64_Phdr *segment = elf.segments; segment < end; segment++) {
        uint64_t bias = neighbour->start - neighbour->offset + segment->p_offset - segment->p_vaddr;

        for (const Elf64_Phdr *code = elf.segments; segment->p_type == PT_LOAD && code < end;
             code++) {
            if (!holds_copy(region, &elf, code, bias, memory))
                continue;
            region->file = file;
            region->mapping.offset = region->mapping.start - bias - code->p_vaddr + code->p_offset;
            return 1;
        }
    }
    return 0;
}

static int find_moved_text(struct image *image, struct region *region, struct files *files,
                           struct file_mappings *mappings)
{
    struct sideband_event model = {
        .time_ns = monotonic_ns(), .pid = image->info.pid, .tid = image->info.task};
    int found = 0;

    if (!mappings->memory) {
        if (!(mappings->memory = memory_new()) ||
            procfs_mappings(&model, true, note_mapping, mappings) == -ENOMEM)
            return -ENOMEM;
        memory_begin(mappings->memory, image->info.task);
    }

    const struct sideband_event *all = mappings->all.items;
    size_t before = COUNT_BEFORE(i, mappings->all.len, all[i].start < region->mapping.start);
    size_t after = COUNT_BEFORE(i, mappings->all.len, all[i].start < region->mapping.end);
    if (before > 0)
        found = find_original(image, region, files, &all[before - 1], mappings->memory);
    if (!found && after < mappings->all.len)
        found = find_original(image, region, files, &all[after], mappings->memory);
    return found;
}

int displaced_find(struct image *image, struct files *files)
{
    CLEANUP(file_mappings_free) struct file_mappings mappings = {0};
    int64_t now = image->displaced_due_ns && image->watched ? monotonic_ns() : 0;
    size_t suspects = 0;

    if (!now || now < image->displaced_due_ns)
        return 0;
    image->displaced_due_ns = 0;
    array_each (region, &image->regions.present) {
        const struct binary *binary = binary_of(region);

        if (!region->may_be_displaced)
            continue;
        region->may_be_displaced = false;
        if ((binary && (binary->is_elf || binary->fd < 0)) || suspects++ >= MAX_SUSPECTS)
            continue;

        int found = find_member(region, files) ?: find_moved_text(image, region, files, &mappings);
        if (found < 0)
            return found;
        image->info.generation += found;
        if (!found && region->mapped_ns > now - COPYING_NS) {
            region->may_be_displaced = true;
            image->displaced_due_ns = now + RETRY_NS;
        }
    }
    return 0;
}
