/*
 * The readers of a JVM's memory. A miniature JVM is laid out in this process, with a thread whose
 * stack has one frame of each kind. The input picks its version, and then damages it word by word.
 */
#include "fuzz.h"

#include "hotspot/blobs.h"
#include "hotspot/frames.h"
#include "hotspot/methods.h"
#include "hotspot/threads.h"
#include "process/image.h"

#define SLOT ((uint64_t)1024)
#define BASE ((uint64_t)0x200000000000)
#define AT(slot) (BASE + (slot) * SLOT)
#define HEADER 640 /* more than any field's offset */
#define FRAME 32

/* clang-format off */
enum {
    REGISTERS, STACK, STATICS, HEAP, MAP, STUB, COMPILED, INTERPRETER, ADAPTER, METHOD, BODY, POOL,
    CLASS, ARRAY_CLASS, SYMBOLS, FIELDS, THREAD, OBJECTS, TABLE, SLOTS,
};
/* clang-format on */

static struct hotspot_layout at;

static uint64_t put_bytes(uint64_t address, const void *bytes, size_t size)
{
    memcpy((void *)address, bytes, size);
    return address;
}

static void put(uint64_t address, uint64_t value)
{
    put_bytes(address, &value, sizeof(value));
}

#define PUT_TEXT(address, text) put_bytes(address, text, sizeof(text))

static uint64_t code_of(int slot)
{
    return AT(slot) + HEADER;
}

static void make_layout(unsigned version)
{
    uint64_t *statics[] = {
        &at.heaps,        &at.interpreter, &at.call_stub_return, &at.thread_class, &at.oop_base,
        &at.string_class, &at.oop_shift,   &at.class_base,       &at.class_shift,  &at.counters};

    for (size_t i = 0; i < sizeof(at) / sizeof(uint64_t); i++)
        put((uint64_t)&at + i * sizeof(uint64_t), i * sizeof(uint64_t));
    for (size_t i = 0; i < COUNT_OF(statics); i++)
        *statics[i] += AT(STATICS);
    at.version = version;
    at.block_used = at.pc_offset = at.heap_memory = at.codelet_size = 0;
    at.block_size = at.pc_size = at.codelet_name = 8;
    at.pc_scope = at.symbol_length = 4;
    at.symbol_text = 6;
    at.body_size = at.pool_size = HEADER;
}

static uint64_t make_symbol(uint64_t index, const char *text)
{
    uint64_t symbol = AT(SYMBOLS) + index * 32;

    put(symbol + at.symbol_length, strlen(text));
    put_bytes(symbol + at.symbol_text, text, strlen(text));
    put(AT(POOL) + HEADER + index * 8, symbol);
    return symbol;
}

static void make_method(void)
{
    put(AT(METHOD) + at.method_body, AT(BODY));
    put(AT(BODY) + at.body_pool, AT(POOL));
    put(AT(BODY) + at.body_name, 1);
    put(AT(BODY) + at.body_flags, 1);
    put(AT(BODY) + at.body_code_size, 32);
    PUT_TEXT(AT(BODY) + HEADER + 32, "\x03\x11\xff\x03\x02");
    put(AT(POOL) + at.pool_class, AT(CLASS));
    put(AT(POOL) + at.source_name, 1);
    put(AT(CLASS) + at.class_pool, AT(POOL));
    put(AT(CLASS) + at.class_name, make_symbol(0, "a/B$$Lambda$1+0x2"));
    make_symbol(1, "name");
}

static uint64_t make_blob(int slot, const char *name)
{
    uint64_t blob = AT(slot) + at.block_size;

    put(AT(slot), 1);
    put(AT(MAP) + 2 * (uint64_t)(slot - STUB), 0x100);
    put(blob + at.blob_name, put_bytes(AT(slot) + SLOT - 32, name, strlen(name)));
    put(blob + at.blob_code, code_of(slot) - (at.version < 25 ? 0 : blob));
    put(blob + at.blob_data, code_of(slot) + 128 - blob);
    put(blob + at.blob_frame_size, FRAME / 8);
    return blob;
}

static void make_compiled(void)
{
    uint64_t blob = make_blob(COMPILED, "nmethod"), tables = code_of(COMPILED) + 128;
    uint64_t pcs = tables + (at.version < 25 ? 32 : 8), scopes = tables + 16;

    /* A prologue, a call, a push and a pop, and an epilogue. */
    PUT_TEXT(code_of(COMPILED), "\x55\x48\x83\xec\x10\xe8\0\0\0\0\x50\x58\x48\x83\xc4\x10\x5d\xc3");
    put(blob + at.code_method, AT(METHOD));
    put(blob + at.code_stubs, tables - blob);
    put(tables, AT(METHOD));
    put_bytes(scopes, at.version < 21 ? "\0\0\1\1\1\1\3" : "\1\1\2\2\2\2\4", 7);
    put(pcs, 10 | (uint64_t)4 << 32);
    put(blob + at.code_metadata, tables - blob);
    put(blob + at.code_scopes, scopes - (at.version < 25 ? 0 : blob));
    put(blob + at.code_pcs, pcs - blob);
    put(blob + at.code_dependencies, pcs + 8 - blob);
    put(blob + at.code_immutable, blob);
    put(blob + at.code_immutable_size, scopes + 16 - blob);
    put(blob + at.blob_mutable, tables);
    put(blob + at.blob_mutable_size, 8);
}

static void make_code(void)
{
    uint64_t entry = code_of(INTERPRETER);

    put(at.heaps, AT(HEAP));
    put(AT(HEAP) + at.array_length, 1);
    put(AT(HEAP) + at.array_items, AT(HEAP));
    put(AT(HEAP), AT(HEAP));
    put(AT(HEAP) + at.space_start, AT(STUB));
    put(AT(HEAP) + at.space_end, AT(METHOD));
    put(AT(HEAP) + at.heap_map + at.space_start, AT(MAP));
    put(AT(HEAP) + at.heap_shift, 9);
    make_blob(STUB, "stub");
    PUT_TEXT(code_of(STUB), "\x55\x48\x8b\xec\xff\xd0\xc9\xc3");
    put(at.call_stub_return, code_of(STUB) + 6);
    make_compiled();
    make_blob(INTERPRETER, "Interpreter");
    make_blob(ADAPTER, "I2C/C2I adapters");
    put(at.interpreter, AT(HEAP));
    put(AT(HEAP) + at.queue_start, entry);
    put(AT(HEAP) + at.queue_end, 32);
    put(entry, 32);
    put(entry + at.codelet_name, PUT_TEXT(AT(HEAP) + HEADER, "method entry point"));
    PUT_TEXT(entry + 16, "\x58\x50\x55\x48\x8b\xec");
    PUT_TEXT(entry + 64, "\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5");
}

/* One class serves for Thread and String, and one object for both. */
static void make_thread(void)
{
    static const char *const names[] = {"name", "value", "eetop", "hash", "coder"};
    uint64_t object = AT(OBJECTS), array = object + 128, field = AT(FIELDS) + 4;

    put(AT(CLASS) + at.class_fields, AT(FIELDS));
    put(AT(FIELDS), 64);
    field += at.version < 21 ? 0 : 2;
    for (uint8_t i = 0; i < (uint8_t)COUNT_OF(names); i++, field += at.version < 21 ? 12 : 5) {
        uint8_t offset = i ? 8 + 8 * i : 64;

        make_symbol(i + 1, names[i]);
        if (at.version < 21)
            put_bytes(field, (uint16_t[]){0, i + 1, 0, 0, offset << 2, 0}, 12);
        else
            put_bytes(field, (uint8_t[]){i + 2, 1, offset + 1, 1, 1}, 5);
    }
    put(at.thread_class, AT(CLASS));
    put(at.string_class, AT(CLASS));
    put(AT(THREAD) + at.thread_stack_base, AT(STATICS));
    put(AT(THREAD) + at.thread_stack_size, SLOT);
    put(AT(THREAD) + at.thread_object, at.version == 11 ? object : AT(THREAD));
    put(AT(THREAD), object);
    put_bytes(object, (uint64_t[]){0, AT(CLASS), array, AT(THREAD), 0, 0, 0, 0, object}, 72);
    put(AT(ARRAY_CLASS) + at.class_name, make_symbol(6, "[B"));
    put_bytes(array, (uint64_t[]){0, AT(ARRAY_CLASS), 4}, 24);
    PUT_TEXT(array + (at.version < 25 ? 24 : 20), "main");
}

/* Compiled code, called by the interpreter, called by the JVM. */
static void make_stack(void)
{
    uint64_t sp = AT(STACK) + 64, fp = sp + 128, outer = fp + 128;

    put(AT(REGISTERS) + sizeof(sp) * DWREG_PC, code_of(COMPILED) + 10);
    put(AT(REGISTERS) + sizeof(sp) * DWREG_SP, sp);
    put_bytes(sp + FRAME - 16, (uint64_t[]){fp, code_of(INTERPRETER) + 48}, 16);
    put(fp - 64, AT(BODY) + HEADER + 2);
    put_bytes(fp - 24, (uint64_t[]){AT(METHOD), 0, fp + 16, outer, code_of(STUB) + 6}, 40);
    put(outer + 24, AT(THREAD));
}

static void read_tables(struct memory *memory)
{
    struct hotspot_table table = {AT(TABLE),      AT(TABLE) + 8,  AT(TABLE) + 16,
                                  AT(TABLE) + 24, AT(TABLE) + 32, AT(TABLE) + 32};
    struct hotspot_layout layout;

    REQUIRE(hotspot_layout_read(memory, &(struct hotspot_exports){table, table}, 0, &layout) !=
            LAYOUT_READ);
}

static void make_table(void)
{
    uint64_t row = AT(TABLE) + 64, type = PUT_TEXT(row + 128, "Abstract_VM_Version");

    put_bytes(AT(TABLE), (uint64_t[]){row, 24, 0, 8, 16, 21}, 48);
    put_bytes(row, (uint64_t[]){type, PUT_TEXT(row + 160, "_vm_major_version"), AT(TABLE) + 40},
              24);
}

static void walk_stack(struct hotspot_vm *vm, struct hotspot_walk *walk,
                       const struct snapshot *snapshot, const struct image *image)
{
    struct native_stack stack = {0};
    struct registers registers = {.known = UINT32_MAX};
    enum step_result result = STEP_CALLER;

    memcpy(registers.values, snapshot->regs, sizeof(snapshot->regs));
    hotspot_walk_begin(walk, 1);
    for (; result == STEP_CALLER && hotspot_heap_at(vm, registers.values[DWREG_PC]);
         stack.frames.len++) {
        struct native_frame frame = {.sp = registers.values[DWREG_SP]};
        struct step step = {image,
                            snapshot,
                            &stack,
                            1,
                            &frame,
                            &registers,
                            .position = stack.frames.len ? AFTER_CALL : AT_INSTRUCTION};

        while ((result = hotspot_walk_step(vm, walk, &step)) == STEP_NEXT)
            REQUIRE(++step.attempt < 64);
        REQUIRE(result != STEP_CALLER ||
                step.caller.values[DWREG_SP] >= frame.sp + !!stack.frames.len);
        registers = step.caller;
    }
    array_each (frame, &walk->frames)
        REQUIRE((frame == walk->frames.items || frame[-1].place <= frame->place) &&
                (!frame->code || *frame->code->name));
}

/* Each takes a place, a way and a value: a byte, a nearby address, or a small change. */
static void damage(const uint8_t *data, size_t size)
{
    for (; size >= 6; data += 6, size -= 6) {
        uint64_t place = AT(data[0] % SLOTS) + (data[1] | (data[2] & 3U) << 8), word;
        uint64_t aligned = place - place % sizeof(word);

        memcpy(&word, (void *)aligned, sizeof(word));
        if (data[2] >> 6 == 0)
            put(aligned, AT(data[3] % SLOTS) + (data[4] | (data[5] & 3U) << 8));
        else if (data[2] >> 6 == 1)
            put(aligned, word + (uint64_t)(int8_t)data[3]);
        else
            put_bytes(place, &data[3], 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned versions[] = {11, 17, 21, 25};
    static struct memory *memory;
    static struct image *image;

    if (!memory)
        REQUIRE((memory = memory_new()) && (image = image_new(1, 1, 0)) &&
                mmap((void *)BASE, SLOTS * SLOT, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == (void *)BASE);
    if (!size)
        return 0;
    memset((void *)BASE, 0, SLOTS * SLOT);
    make_layout(versions[*data % COUNT_OF(versions)]);
    make_method();
    make_code();
    make_thread();
    make_stack();
    make_table();

    struct hotspot_vm vm = {memory, .layout = at, .taken_ns = INT64_MAX};
    struct hotspot_threads threads = {0};
    struct hotspot_walk walk = {0};
    stamped_init(&vm.blobs, *data, hotspot_blob_free);
    stamped_init(&vm.methods, *data, hotspot_method_free);
    hotspot_threads_init(&threads);
    /* Half of the damage comes after the first reading, so that what is cached goes stale. */
    size_t half = (size - 1) / 12 * 6;
    for (int round = 0; round < 2; round++) {
        struct snapshot snapshot = {.taken_ns = INT64_MAX / 2,
                                    .stacks = {{AT(STACK), SLOT, (void *)AT(STACK), NULL}}};

        damage(data + 1 + round * half, round ? size - 1 - half : half);
        memcpy(snapshot.regs, (void *)AT(REGISTERS), sizeof(snapshot.regs));
        memory_begin(memory, (uint32_t)getpid());
        read_tables(memory);
        hotspot_heaps_read(&vm);
        walk_stack(&vm, &walk, &snapshot, image);
        hotspot_confirm(&vm, &vm.blobs);
        hotspot_confirm(&vm, &vm.methods);
        hotspot_unloading_look(&vm.unloading, memory, &at, 0);
        hotspot_threads_guess(&threads, &snapshot, &(struct native_stack){0}, walk.thread);

        const char *name = hotspot_threads_name(&threads, &vm, &snapshot);
        REQUIRE(size > 6 || (strcmp(name, "main") == 0 && walk.frames.len == 4 &&
                             strcmp(walk.frames.items[2].code->name, "a.B$$Lambda.name") == 0));
        if (*data & 4) {
            stamped_trim(&vm.blobs);
            stamped_trim(&vm.methods);
        }
    }
    hotspot_vm_free(&vm);
    stamped_free(&threads.names);
    array_free(&walk.frames);
    return 0;
}
