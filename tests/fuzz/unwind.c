/*
 * A snapshot, unwound against what this process has mapped, and some JIT code. An input is the
 * registers and then the stack, as words of four bytes that mostly stand for an address.
 */
#include "unwind/unwind.h"

#include "base/clock.h"
#include "fuzz.h"

#define STACK_ADDRESS 0x100000
#define STACK_PAGES 4
#define JIT_ADDRESS 0x200000
#define MAX_MAPPINGS 32

struct world {
    struct processes *processes;
    struct unwinder *unwinder;
    const struct image *image;
    struct mapping mappings[MAX_MAPPINGS];
    size_t mapping_count;
};

static void set_up(struct world *world)
{
    uint32_t pid = (uint32_t)getpid();
    struct sideband_event jit = {.kind = SIDEBAND_MMAP,
                                 .pid = pid,
                                 .tid = pid,
                                 .start = JIT_ADDRESS,
                                 .size = SNAPSHOT_PAGE_SIZE,
                                 .path = "//anon"};

    REQUIRE(processes_new(&(struct processes_options){0}, &world->processes) == 0);
    REQUIRE(processes_watch(world->processes, pid) == 0);
    REQUIRE(processes_apply(world->processes, &jit) == 0);
    REQUIRE(unwinder_new(NULL, &world->unwinder) == 0);
    world->image = processes_find(world->processes, pid, monotonic_ns());
    for (const struct mapping *mapping;
         world->mapping_count < MAX_MAPPINGS &&
         (mapping = image_mapping(world->image, world->mapping_count));)
        world->mappings[world->mapping_count++] = *mapping;
    REQUIRE(world->mapping_count > 1);
}

/* The first byte says what the other three count from. */
static uint64_t read_word(const struct world *world, const uint8_t *bytes)
{
    const struct mapping *mapping = &world->mappings[bytes[0] / 4 % world->mapping_count];
    uint64_t number = bytes[1] | bytes[2] << 8 | bytes[3] << 16;

    switch (bytes[0] % 4) {
    case 0:
        return STACK_ADDRESS + number % (2 * STACK_PAGES * SNAPSHOT_PAGE_SIZE);
    case 1:
        return bytes[0] & 4 ? number : ~number;
    default:
        return mapping->start + number % (mapping->end - mapping->start);
    }
}

static void check(const struct native_stack *stack, const struct snapshot *snapshot)
{
    REQUIRE(stack->frames.len >= 1 && stack->frames.len <= UNWIND_MAX_DEPTH);
    REQUIRE(snapshot->user == USER_64BIT || (stack->frames.len == 1 && !stack->complete));
    for (size_t i = 1; i < stack->frames.len; i++)
        REQUIRE(stack->frames.items[i].binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct native_stack stack;
    static struct world world;
    uint64_t words[DWREG_COUNT + STACK_PAGES * SNAPSHOT_PAGE_SIZE / sizeof(uint64_t)] = {0};
    uint8_t flags = size ? data[0] : 0, unread[STACK_PAGES] = {0, flags & 4, flags & 8};

    if (!world.image)
        set_up(&world);
    for (size_t i = 0; i < COUNT_OF(words) && 4 * i + 5 <= size; i++)
        words[i] = read_word(&world, data + 1 + 4 * i);

    struct stack_copy copy = {STACK_ADDRESS, STACK_PAGES * SNAPSHOT_PAGE_SIZE,
                              (const uint8_t *)(words + DWREG_COUNT), unread};
    struct snapshot snapshot = {
        .taken_ns = monotonic_ns(),
        .user = flags & 1 ? USER_32BIT : USER_64BIT,
        .in_syscall = flags & 2,
        .stacks = {copy, copy},
    };
    snapshot.stacks[1].address += copy.size;
    memcpy(snapshot.regs, words, sizeof(snapshot.regs));
    REQUIRE(unwind(world.unwinder, world.image, &snapshot, NULL, &stack) == 0);
    check(&stack, &snapshot);
    return 0;
}
