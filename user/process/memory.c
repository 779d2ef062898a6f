#include "process/memory.h"

#include "base/errand.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* No larger than any machine's page, so a block can be read either whole or not at all. */
#define BLOCK_SIZE 4096
#define BLOCK_COUNT 128
#define LONG_READ (4UL * BLOCK_SIZE)
#define GATHER_COUNT 512
#define MAX_GATHER_FAULTS 64

struct memory {
    uint32_t task;
    uint64_t round; /* counts memory_begin() */
    size_t fetched;
    struct block_label {
        uint64_t address, round;
        bool readable;
    } labels[BLOCK_COUNT];
    uint8_t blocks[BLOCK_COUNT][BLOCK_SIZE];
};

struct memory *memory_new(void)
{
    return calloc(1, sizeof(struct memory));
}

void memory_free(struct memory *memory)
{
    free(memory);
}

void memory_begin(struct memory *memory, uint32_t task)
{
    memory->task = task;
    memory->round++;
    memory->fetched = 0;
}

static bool fetch(uint32_t task, uint64_t address, void *out, size_t size)
{
    struct iovec ours = {errand_buffer(), size}, theirs = {(void *)address, size};

    return ERRAND(SUBJECT_TASK(task), SYS_process_vm_readv, task, (long)&ours, 1, (long)&theirs,
                  1) == (long)size &&
           memcpy(out, ours.iov_base, size);
}

static const uint8_t *block_at(struct memory *memory, uint64_t address)
{
    size_t slot = address / BLOCK_SIZE % BLOCK_COUNT;
    struct block_label *label = &memory->labels[slot];

    if (label->round != memory->round || label->address != address) {
        if (memory->fetched >= MEMORY_ALLOWANCE)
            return NULL;
        memory->fetched += BLOCK_SIZE;
        *label = (struct block_label){
            address, memory->round, fetch(memory->task, address, memory->blocks[slot], BLOCK_SIZE)};
    }
    return label->readable ? memory->blocks[slot] : NULL;
}

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    /* A long read is one call, and would only push other blocks out. */
    if (size > LONG_READ && size <= ERRAND_BUFFER_SIZE && memory->fetched < MEMORY_ALLOWANCE &&
        fetch(memory->task, address, out, size)) {
        memory->fetched += size;
        return true;
    }
    for (size_t done = 0, part; done < size; done += part) {
        size_t skip = (address + done) % BLOCK_SIZE;
        const uint8_t *block = block_at(memory, address + done - skip);

        if (!block) {
            memset(out, 0, size);
            return false;
        }
        part = MIN(size - done, BLOCK_SIZE - skip);
        memcpy((uint8_t *)out + done, block + skip, part);
    }
    return true;
}

/* Returns how many pieces came before the first that can't be read, or a negative errno. */
static long gather_some(uint32_t task, struct memory_piece *pieces, size_t count)
{
    struct iovec ours = {errand_buffer(), 0}, theirs[GATHER_COUNT];
    size_t done = 0;

    for (size_t i = 0; i < count; i++) {
        theirs[i] =
            (struct iovec){(void *)pieces[i].address, MIN(pieces[i].size, MEMORY_PIECE_MAX)};
        ours.iov_len += theirs[i].iov_len;
    }

    long size = ERRAND(SUBJECT_TASK(task), SYS_process_vm_readv, task, (long)&ours, 1, (long)theirs,
                       (long)count);
    if (size < 0)
        return size == -EFAULT ? 0 : size;
    for (size_t at = 0; done < count && at + theirs[done].iov_len <= (size_t)size; done++) {
        memcpy(&pieces[done].value, (const char *)ours.iov_base + at, theirs[done].iov_len);
        pieces[done].was_read = true;
        at += theirs[done].iov_len;
    }
    return (long)done;
}

void memory_gather(struct memory *memory, struct memory_piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pieces[i] = (struct memory_piece){pieces[i].address, .size = pieces[i].size};
    for (size_t at = 0, faults = 0; at < count && faults < MAX_GATHER_FAULTS;) {
        size_t part = MIN(count - at, GATHER_COUNT);
        long done = gather_some(memory->task, pieces + at, part);

        if (done < 0)
            return;
        faults += (size_t)done < part;
        at += MIN((size_t)done + 1, part);
    }
}

bool memory_was_fetched(const struct memory *memory)
{
    return memory->fetched;
}
