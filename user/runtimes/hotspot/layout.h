/* Where a JVM keeps things, from the tables that it publishes for debuggers. */
#pragma once

#include "process/elf_symbols.h"
#include "process/memory.h"

#define HOTSPOT_EXPORT "gHotSpotVMStructs"
#define HOTSPOT_VERSIONS "HotSpot for Java 11, 17, 21 and 25"

/* The addresses in libjvm of the variables that lead to the tables. */
struct hotspot_exports {
    struct hotspot_table {
        uint64_t rows, stride, type, field, number, address;
    } fields, types;
};

/* Each is a field's offset, a type's size or a static field's address. */
struct hotspot_layout {
    uint64_t version; /* the number itself */
    uint64_t heaps, array_length, array_items;
    uint64_t heap_memory, heap_map, heap_shift, space_start, space_end, block_size, block_used;
    uint64_t blob_name, blob_frame_size, blob_code, blob_data;
    uint64_t blob_mutable, blob_mutable_size, blob_relocation_size;
    uint64_t code_method, code_id, code_stubs, code_deopt, code_deopt_handle, code_original_pc;
    uint64_t code_metadata, code_scopes, code_pcs, code_dependencies;
    uint64_t code_immutable, code_immutable_size;
    uint64_t pc_size, pc_offset, pc_scope;
    uint64_t method_body, body_size, body_pool, body_flags, body_code_size, body_name;
    uint64_t pool_size, pool_class, pool_cache, source_name, class_name, class_pool, class_fields;
    uint64_t symbol_length, symbol_text;
    uint64_t interpreter, queue_start, queue_end, codelet_size, codelet_name, call_stub_return;
    uint64_t thread_object, thread_stack_base, thread_stack_size, thread_class, string_class;
    uint64_t counters, oop_base, oop_shift, class_base, class_shift;
};

enum hotspot_reading {
    LAYOUT_UNREAD, /* the process is gone, or hasn't filled the tables yet */
    LAYOUT_READ,
    LAYOUT_UNKNOWN_VERSION,
    LAYOUT_DAMAGED,
};

bool hotspot_exports_find(const struct elf_symbols *symbols, struct hotspot_exports *out);

enum hotspot_reading hotspot_layout_read(struct memory *memory,
                                         const struct hotspot_exports *exports, uint64_t bias,
                                         struct hotspot_layout *out);
