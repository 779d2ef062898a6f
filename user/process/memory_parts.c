/* Reads of unknown length. They go through memory_read(), which is all that a replay stands in for.
 */
#include "process/memory.h"

#include <string.h>

/* No page is smaller, so a read that stays within one of these succeeds or fails whole. */
#define CHUNK_SIZE 256

size_t memory_read_some(struct memory *memory, uint64_t address, void *out, size_t size)
{
    size_t done = 0;

    for (size_t part; done < size; done += part) {
        part = MIN(size - done, CHUNK_SIZE - (address + done) % CHUNK_SIZE);
        if (!memory_read(memory, address + done, (char *)out + done, part))
            break;
    }
    return done;
}

char *memory_text(struct memory *memory, uint64_t address, char *out, size_t size)
{
    size_t done = 0;

    for (size_t part = 1; part && done < size - 1; done += part) {
        part = memory_read_some(memory, address + done, out + done, MIN(size - 1 - done, 64));
        if (memchr(out + done, '\0', part))
            return out;
    }
    out[done] = '\0';
    return out;
}
