/*
 * Native frames, a walker's frames and their names, which need not agree. The first byte holds
 * flags. Each three after it are a frame of either kind, whose name is the bytes that follow.
 */
#include "fuzz.h"

#include "php/php.h"
#include "ruby/ruby.h"
#include "runtimes/vm.h"

#define MOST 256

static struct binary binaries[] = {{.id = 1}, {.id = 2}, {.id = 3, .kind = BINARY_ANONYMOUS}};
static struct vm_range ranges[] = {
    {0, 2, VM_ROLE_LOOP}, {2, 3, VM_ROLE_COLLECTOR}, {3, 4, VM_ROLE_SHOWN}};
static const struct vm_landmarks landmarks = {.binary_id = 1,
                                              .ranges = {ranges, COUNT_OF(ranges), 0}};
static struct {
    struct section_header header;
    struct vm_frames frames;
} section;

static void send_note(struct vm *vm, const uint8_t *frame, size_t left)
{
    static struct vm_note note;
    size_t size = MIN(left, frame[2]);

    note = (struct vm_note){.id = frame[2], .flags = frame[0] >> 1, .name.size = size};
    note.owner.size = frame[0] & 16 ? size / 2 : 0;
    note.file.size = size;
    memcpy(note.name_bytes, frame, size);
    memcpy(note.owner_bytes, frame + size / 2, size / 2);
    memcpy(note.file_bytes, frame, size);
    REQUIRE(vm_receive(vm, &note, offsetof(struct vm_note, file_bytes) + size) == 0);
}

/* Every one of the language's frames is there, in order, and no native frame is there twice. */
static void check(const struct vm *vm, const struct merged_stack *out)
{
    const struct native_frame *last = NULL;
    uint32_t depth = 0, place = 0;

    array_each (frame, &out->frames) {
        REQUIRE(!!frame->native + !!frame->code + !!frame->marker == 1);
        REQUIRE(frame->place >= place);
        place = frame->place;
        if (frame->native) {
            REQUIRE(!last || frame->native > last);
            last = frame->native;
        } else if (frame->code || frame->marker == vm->unnamed) {
            REQUIRE(frame->code == vm->found[depth++].function);
        }
    }
    REQUIRE(depth == section.frames.depth);
    REQUIRE(!out->complete || section.frames.outcome == VM_WHOLE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || size > 3 * MOST)
        return 0;

    struct services services = {0};
    struct snapshot snapshot = {0};
    struct native_frame natives[MOST];
    struct native_stack native = {.frames.items = natives, .complete = data[0] & 1};
    struct vm_input input = {&snapshot,
                             &native,
                             &landmarks,
                             &section.header,
                             &section.frames,
                             .jit_replaces_loop = data[0] & 2,
                             .collects = data[0] & 4,
                             .awaits_gil = data[0] & 8};
    struct merged_stack out = {0};
    void *vm;

    REQUIRE((data[0] & 16 ? php_process_hooks : ruby_process_hooks).open(&services, &vm) == 0);
    section.header.size = sizeof(section);
    section.frames.outcome = data[0] >> 6;
    section.frames.depth = 0;
    for (const uint8_t *next = data + 1; next + 3 <= data + size; next += 3) {
        if (!(next[0] & 1)) {
            natives[native.frames.len++] = (struct native_frame){
                .binary = next[1] < 250 ? &binaries[next[1] % COUNT_OF(binaries)] : NULL,
                .address = next[2] % 8,
                .is_followed = next[0] & 2};
            continue;
        }
        section.frames.all[section.frames.depth++] =
            (struct vm_frame){next[2], next[1] * VM_ENTRY | VM_UNSENT};
        if (next[0] & 32)
            send_note(vm, next, (size_t)(data + size - next));
    }
    REQUIRE(vm_merge(vm, &input, &out) == 1);
    check(vm, &out);
    array_free(&out.frames);
    vm_close(vm);
    return 0;
}
