#include "hotspot/blobs.h"

#include "hotspot/methods.h"
#include "unwind/rule.h"

#define PAGE 4096
#define FREE_SEGMENT 0xff
#define MAX_HOPS 1024
#define MAX_EXCERPT ((uint64_t)4 << 20)
#define MAX_FRAME_WORDS (1 << 16)
#define MAX_EXTENTS (1 << 15)
#define MAX_CODELETS 1024
#define ENTRY_NAME "method entry point"

static const struct {
    const char *name;
    enum blob_kind kind;
} kinds[] = {
    {"nmethod", BLOB_COMPILED},
    {"native nmethod", BLOB_NATIVE},
    {"Interpreter", BLOB_INTERPRETER},
    {"I2C/C2I adapters", BLOB_ADAPTER},
    {"MethodHandles adapters", BLOB_ADAPTER},
    {"StubRoutines (continuation stubs)", BLOB_THAW},
    {"StubRoutines (continuationstubs)", BLOB_THAW},
    {"vtable chunks", BLOB_DISPATCH},
    {"InlineCacheBuffer", BLOB_DISPATCH},
};

bool hotspot_heaps_read(struct hotspot_vm *vm)
{
    const struct hotspot_layout *at = &vm->layout;
    struct memory *memory = vm->memory;
    uint64_t array = memory_word(memory, at->heaps);
    uint64_t count = array ? memory_number(memory, array + at->array_length, 4) : 0;

    for (size_t i = 0; i < MIN(count, MAX_CODE_HEAPS); i++) {
        uint64_t heap =
            memory_word(memory, memory_word(memory, array + at->array_items) + i * sizeof(heap));

        vm->heaps[i] = (struct hotspot_heap){
            .start = memory_word(memory, heap + at->heap_memory + at->space_start),
            .end = memory_word(memory, heap + at->heap_memory + at->space_end),
            .map = memory_word(memory, heap + at->heap_map + at->space_start),
            .shift = memory_number(memory, heap + at->heap_shift, 4) % 32,
        };
    }
    /* That stub is made after the heaps, and before any Java code runs. */
    vm->call_stub_return = memory_word(memory, at->call_stub_return);
    return vm->call_stub_return;
}

const struct hotspot_heap *hotspot_heap_at(const struct hotspot_vm *vm, uint64_t pc)
{
    for (const struct hotspot_heap *heap = vm->heaps; heap < vm->heaps + MAX_CODE_HEAPS; heap++)
        if (pc >= heap->start && pc < heap->end)
            return heap;
    return NULL;
}

static size_t page_count(const struct hotspot_excerpt *excerpt)
{
    return (excerpt->start % PAGE + excerpt->size + PAGE - 1) / PAGE;
}

size_t hotspot_excerpt_read(const struct hotspot_vm *vm, struct hotspot_excerpt *excerpt,
                            uint64_t address, void *out, size_t size)
{
    uint64_t end = excerpt->start + excerpt->size;
    size_t done = 0;

    memset(out, 0, size);
    while (done < size && address - excerpt->start < excerpt->size) {
        uint64_t from = MAX(address - address % PAGE, excerpt->start);
        uint64_t to = MIN(address - address % PAGE + PAGE, end);
        size_t part = MIN(size - done, to - address);

        if (!excerpt->pages &&
            !(excerpt->pages = (uint8_t **)calloc(page_count(excerpt), sizeof(*excerpt->pages))))
            break;

        uint8_t **page = &excerpt->pages[address / PAGE - excerpt->start / PAGE];
        if (!*page && (*page = malloc(to - from)) &&
            !memory_read(vm->memory, from, *page, to - from))
            free(TAKE(*page));
        if (!*page)
            break;
        memcpy((uint8_t *)out + done, *page + (address - from), part);
        done += part;
        address += part;
    }
    return done;
}

static uint64_t excerpt_number(const struct hotspot_vm *vm, struct hotspot_excerpt *excerpt,
                               uint64_t address, size_t size)
{
    uint64_t value = 0;

    hotspot_excerpt_read(vm, excerpt, address, &value, size);
    return value;
}

static struct hotspot_excerpt excerpt_of(uint64_t start, uint64_t end)
{
    bool is_sound = end - start <= MAX_EXCERPT && start < INT64_MAX;

    return (struct hotspot_excerpt){start, .size = is_sound ? end - start : 0};
}

static void excerpt_free(struct hotspot_excerpt *excerpt)
{
    for (size_t i = 0; excerpt->pages && i < page_count(excerpt); i++)
        free(excerpt->pages[i]);
    free((void *)excerpt->pages);
}

static uint64_t int_at(const struct hotspot_vm *vm, uint64_t address)
{
    return (uint64_t)(int32_t)memory_number(vm->memory, address, sizeof(int32_t));
}

/* Version 25 has offsets from the blob where earlier ones have addresses. */
static uint64_t place_in(const struct hotspot_vm *vm, uint64_t blob, uint64_t field)
{
    return vm->layout.version >= 25 ? blob + int_at(vm, blob + field)
                                    : memory_word(vm->memory, blob + field);
}

static void find_tables(const struct hotspot_vm *vm, uint64_t address, struct hotspot_blob *blob)
{
    const struct hotspot_layout *at = &vm->layout;
    uint64_t pcs = int_at(vm, address + at->code_pcs);

    if (at->version < 25) {
        uint64_t scopes = memory_word(vm->memory, address + at->code_scopes);

        blob->metadata = excerpt_of(address + int_at(vm, address + at->code_metadata), scopes);
        blob->scopes = excerpt_of(scopes, address + pcs);
        blob->pcs =
            excerpt_of(address + pcs, address + int_at(vm, address + at->code_dependencies));
        return;
    }

    uint64_t fixed = memory_word(vm->memory, address + at->code_immutable);
    uint64_t mutable = memory_word(vm->memory, address + at->blob_mutable);
    uint64_t scopes = fixed + int_at(vm, address + at->code_scopes);
    blob->metadata = excerpt_of(mutable + int_at(vm, address + at->blob_relocation_size),
                                mutable + int_at(vm, address + at->blob_mutable_size));
    blob->scopes = excerpt_of(scopes, fixed + int_at(vm, address + at->code_immutable_size));
    blob->pcs = excerpt_of(fixed + pcs, scopes);
}

/* A blob keeps the name for good, so it must be as new as the blob's own bytes. */
static struct script_function *function_at(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                           uint64_t address)
{
    const struct hotspot_method *method = hotspot_method_now_at(vm, address);

    blob->read_ns = hotspot_unloading_note_read(&vm->unloading);
    return method ? script_function_ref(method->function) : NULL;
}

static bool read_compiled(struct hotspot_vm *vm, uint64_t address, struct hotspot_blob *blob)
{
    const struct hotspot_layout *at = &vm->layout;

    hotspot_stamp(vm, &blob->stamped, address + at->code_id, 4);
    blob->stubs = blob->code.start + blob->code.size;
    if (blob->kind == BLOB_COMPILED) {
        blob->stubs = address + int_at(vm, address + at->code_stubs);
        blob->deopt_handlers[0] = place_in(vm, address, at->code_deopt);
        blob->deopt_handlers[1] = place_in(vm, address, at->code_deopt_handle);
        blob->original_pc = (int32_t)int_at(vm, address + at->code_original_pc);
        find_tables(vm, address, blob);
    }
    blob->function =
        function_at(vm, blob, hotspot_stamp(vm, &blob->stamped, address + at->code_method, 8));
    return blob->function;
}

static bool read_blob(struct hotspot_vm *vm, uint64_t address, struct hotspot_blob *blob)
{
    const struct hotspot_layout *at = &vm->layout;
    uint64_t words = int_at(vm, address + at->blob_frame_size);
    uint64_t name_at = memory_word(vm->memory, address + at->blob_name);
    char name[80], label[sizeof(name) + 2];

    if (hotspot_stamp(vm, &blob->stamped, address - at->block_size + at->block_used, 1) != 1 ||
        !*memory_text(vm->memory, name_at, name, sizeof(name)))
        return false;
    blob->code = excerpt_of(place_in(vm, address, at->blob_code),
                            address + int_at(vm, address + at->blob_data));
    blob->frame_size = words <= MAX_FRAME_WORDS ? words * sizeof(uint64_t) : 0;
    blob->kind = BLOB_STUB;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            blob->kind = kinds[i].kind;
    if (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE)
        return read_compiled(vm, address, blob);
    stamped_add(&blob->stamped, address + at->blob_name, sizeof(name_at), name_at);
    if (blob->kind == BLOB_INTERPRETER)
        return true;
    (void)snprintf(label, sizeof(label), "[%s]", name);
    if ((blob->function = script_function_new(&java_language, label, "", 0)))
        blob->function->is_builtin = true;
    return blob->function;
}

/* A heap's map has a byte for each segment: how far to go back towards its block's first. */
static uint64_t search_heap(const struct hotspot_vm *vm, const struct hotspot_heap *heap,
                            uint64_t pc)
{
    uint64_t segment = (pc - heap->start) >> heap->shift;
    uint8_t back;

    for (int hops = 0; hops < MAX_HOPS; hops++, segment -= back) {
        if (!memory_read(vm->memory, heap->map + segment, &back, 1) || back == FREE_SEGMENT ||
            back > segment)
            break;
        if (!back)
            return heap->start + (segment << heap->shift) + vm->layout.block_size;
    }
    return 0;
}

static void note_extent(hotspot_ranges *extents, struct hotspot_range extent)
{
    if (extents->len >= MAX_EXTENTS)
        extents->len = 0;

    size_t first = COUNT_BEFORE(i, extents->len, extents->items[i].end <= extent.start);
    size_t after = COUNT_BEFORE(i, extents->len, extents->items[i].start < extent.end);
    if (array_reserve(extents, extents->len + 1) < 0)
        return;
    memmove(&extents->items[first + 1], &extents->items[after],
            (extents->len - after) * sizeof(extent));
    extents->items[first] = extent;
    extents->len = first + 1 + extents->len - after;
}

static bool holds_pc(const struct hotspot_blob *blob, uint64_t pc)
{
    return blob && pc - blob->code.start < blob->code.size;
}

struct hotspot_blob *hotspot_blob_at(struct hotspot_vm *vm, uint64_t pc)
{
    const struct hotspot_heap *heap = hotspot_heap_at(vm, pc);
    size_t next = COUNT_BEFORE(i, vm->extents.len, vm->extents.items[i].end <= pc);
    struct hotspot_blob *blob = NULL;

    if (next < vm->extents.len && vm->extents.items[next].start <= pc)
        blob = hotspot_cached(vm, &vm->blobs, vm->extents.items[next].start);
    if (holds_pc(blob, pc))
        return blob;

    uint64_t address = heap && vm->spent <= WALK_ALLOWANCE ? search_heap(vm, heap, pc) : 0;
    if (!address || !(blob = calloc(1, sizeof(*blob))))
        return NULL;
    blob->rules = MAP_OF(uint64_t, struct rule);
    if (!read_blob(vm, address, blob) || !holds_pc(blob, pc) || blob->code.start < address) {
        hotspot_blob_free(blob);
        return NULL;
    }
    blob->stamped.size = sizeof(*blob) + blob->code.size + blob->pcs.size + blob->scopes.size +
                         2 * blob->metadata.size;
    vm->spent += blob->stamped.size;
    note_extent(&vm->extents, (struct hotspot_range){address, blob->code.start + blob->code.size});
    return stamped_put(&vm->blobs, address, &blob->stamped) == 0 ? blob : NULL;
}

void hotspot_blob_free(void *self)
{
    struct hotspot_blob *blob = self;

    for (size_t i = 0; blob->inlined && i < blob->metadata.size / sizeof(uint64_t); i++)
        script_function_unref(blob->inlined[i]);
    free((void *)blob->inlined);
    script_function_unref(blob->function);
    excerpt_free(&blob->code);
    excerpt_free(&blob->pcs);
    excerpt_free(&blob->scopes);
    excerpt_free(&blob->metadata);
    map_free(&blob->rules);
    free(blob);
}

static int64_t point_field(const struct hotspot_vm *vm, struct hotspot_blob *blob, size_t index,
                           uint64_t field)
{
    return (int32_t)excerpt_number(vm, &blob->pcs,
                                   blob->pcs.start + index * vm->layout.pc_size + field, 4);
}

struct hotspot_point hotspot_point_from(const struct hotspot_vm *vm, struct hotspot_blob *blob,
                                        uint64_t pc)
{
    const struct hotspot_layout *at = &vm->layout;
    int64_t offset = (int64_t)(pc - blob->code.start);
    size_t count = blob->pcs.size / at->pc_size;
    size_t index = COUNT_BEFORE(i, count, point_field(vm, blob, i, at->pc_offset) < offset);
    int64_t found = point_field(vm, blob, index, at->pc_offset);

    /* The last few only pad the table. */
    if (index == count || found < offset || (uint64_t)found > blob->code.size)
        return (struct hotspot_point){0};
    return (struct hotspot_point){blob->code.start + (uint64_t)found,
                                  (uint32_t)point_field(vm, blob, index, at->pc_scope)};
}

struct script_function *hotspot_scope_read(struct hotspot_vm *vm, struct hotspot_blob *blob,
                                           uint32_t *scope, uint32_t *line)
{
    uint8_t bytes[15];
    size_t size =
        hotspot_excerpt_read(vm, &blob->scopes, blob->scopes.start + *scope, bytes, sizeof(bytes));
    struct cursor cursor = {bytes, .end = bytes + size};
    uint32_t caller = hotspot_number(vm, &cursor), index = hotspot_number(vm, &cursor) - 1;
    int32_t bytecode = (int32_t)(hotspot_number(vm, &cursor) - 1);
    size_t count = blob->metadata.size / sizeof(uint64_t);

    /* A caller's scope is written first, so no chain can loop. */
    if (cursor.failed || caller >= *scope || index >= count ||
        (!blob->inlined &&
         !(blob->inlined = (struct script_function **)calloc(count, sizeof(*blob->inlined)))))
        return NULL;
    if (!blob->inlined[index])
        blob->inlined[index] =
            function_at(vm, blob,
                        excerpt_number(vm, &blob->metadata,
                                       blob->metadata.start + index * sizeof(uint64_t), 8));
    if (blob->inlined[index])
        *line = script_function_line(blob->inlined[index], bytecode);
    *scope = caller;
    return blob->inlined[index];
}

static void find_entries(struct hotspot_vm *vm, struct hotspot_blob *interpreter)
{
    const struct hotspot_layout *at = &vm->layout;
    uint64_t queue = memory_word(vm->memory, at->interpreter);
    uint64_t codelet = memory_word(vm->memory, queue + at->queue_start);
    uint64_t end = codelet + int_at(vm, queue + at->queue_end);

    for (int i = 0; i < MAX_CODELETS && codelet < end && holds_pc(interpreter, codelet); i++) {
        uint64_t size = int_at(vm, codelet + at->codelet_size);
        char name[sizeof(ENTRY_NAME)];

        memory_text(vm->memory, memory_word(vm->memory, codelet + at->codelet_name), name,
                    sizeof(name));
        if (strcmp(name, ENTRY_NAME) == 0)
            (void)array_add(&vm->entries, (struct hotspot_range){codelet, codelet + size});
        codelet += size;
    }
}

const struct hotspot_range *hotspot_entry_at(struct hotspot_vm *vm,
                                             struct hotspot_blob *interpreter, uint64_t pc)
{
    if (!vm->entries.len)
        find_entries(vm, interpreter);
    array_each (entry, &vm->entries)
        if (pc >= entry->start && pc < entry->end)
            return entry;
    return NULL;
}
