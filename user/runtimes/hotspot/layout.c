#include "hotspot/layout.h"

#include <string.h>

#define MAX_ROWS 4096
#define NAME_SIZE 96
#define MAX_OFFSET 8192

#define V(version) (UINT32_C(1) << (version))
#define BEFORE_25 (V(11) | V(17) | V(21))
#define FROM_17 (V(17) | V(21) | V(25))
#define ALL (V(11) | FROM_17)

struct layout_source {
    size_t member;
    uint32_t versions;
    const char *type, *field; /* without a field, it is the type's size */
    bool is_static;
};

#define AT(member) offsetof(struct hotspot_layout, member)
#define FIELD(member, versions, type, field) {AT(member), versions, type, field, false}
#define STATIC(member, versions, type, field) {AT(member), versions, type, field, true}
#define SIZE(member, type) {AT(member), ALL, type, NULL, false}

/* The first two rows give the version, which says which of the others count. */
static const struct layout_source sources[] = {
    STATIC(version, ALL, "Abstract_VM_Version", "_vm_major_version"),
    STATIC(heaps, ALL, "CodeCache", "_heaps"),
    FIELD(array_length, V(11), "GenericGrowableArray", "_len"),
    FIELD(array_length, FROM_17, "GrowableArrayBase", "_len"),
    FIELD(array_items, ALL, "GrowableArray<int>", "_data"),
    FIELD(heap_memory, ALL, "CodeHeap", "_memory"),
    FIELD(heap_map, ALL, "CodeHeap", "_segmap"),
    FIELD(heap_shift, ALL, "CodeHeap", "_log2_segment_size"),
    FIELD(space_start, ALL, "VirtualSpace", "_low"),
    FIELD(space_end, ALL, "VirtualSpace", "_high_boundary"),
    SIZE(block_size, "HeapBlock"),
    FIELD(block_used, ALL, "HeapBlock::Header", "_used"),
    FIELD(blob_name, ALL, "CodeBlob", "_name"),
    FIELD(blob_frame_size, ALL, "CodeBlob", "_frame_size"),
    FIELD(blob_code, BEFORE_25, "CodeBlob", "_code_begin"),
    FIELD(blob_code, V(25), "CodeBlob", "_code_offset"),
    FIELD(blob_data, ALL, "CodeBlob", "_data_offset"),
    FIELD(blob_mutable, V(25), "CodeBlob", "_mutable_data"),
    FIELD(blob_mutable_size, V(25), "CodeBlob", "_mutable_data_size"),
    FIELD(blob_relocation_size, V(25), "CodeBlob", "_relocation_size"),
    FIELD(code_method, BEFORE_25, "CompiledMethod", "_method"),
    FIELD(code_method, V(25), "nmethod", "_method"),
    FIELD(code_id, ALL, "nmethod", "_compile_id"),
    FIELD(code_stubs, ALL, "nmethod", "_stub_offset"),
    FIELD(code_deopt, BEFORE_25, "CompiledMethod", "_deopt_handler_begin"),
    FIELD(code_deopt, V(25), "nmethod", "_deopt_handler_offset"),
    FIELD(code_deopt_handle, BEFORE_25, "CompiledMethod", "_deopt_mh_handler_begin"),
    FIELD(code_deopt_handle, V(25), "nmethod", "_deopt_mh_handler_offset"),
    FIELD(code_original_pc, ALL, "nmethod", "_orig_pc_offset"),
    FIELD(code_metadata, BEFORE_25, "nmethod", "_metadata_offset"),
    FIELD(code_scopes, BEFORE_25, "CompiledMethod", "_scopes_data_begin"),
    FIELD(code_scopes, V(25), "nmethod", "_scopes_data_offset"),
    FIELD(code_pcs, ALL, "nmethod", "_scopes_pcs_offset"),
    FIELD(code_dependencies, BEFORE_25, "nmethod", "_dependencies_offset"),
    FIELD(code_immutable, V(25), "nmethod", "_immutable_data"),
    FIELD(code_immutable_size, V(25), "nmethod", "_immutable_data_size"),
    SIZE(pc_size, "PcDesc"),
    FIELD(pc_offset, ALL, "PcDesc", "_pc_offset"),
    FIELD(pc_scope, ALL, "PcDesc", "_scope_decode_offset"),
    FIELD(method_body, ALL, "Method", "_constMethod"),
    SIZE(body_size, "ConstMethod"),
    FIELD(body_pool, ALL, "ConstMethod", "_constants"),
    FIELD(body_flags, V(11) | V(17), "ConstMethod", "_flags"),
    FIELD(body_flags, V(21) | V(25), "ConstMethod", "_flags._flags"),
    FIELD(body_code_size, ALL, "ConstMethod", "_code_size"),
    FIELD(body_name, ALL, "ConstMethod", "_name_index"),
    SIZE(pool_size, "ConstantPool"),
    FIELD(pool_class, ALL, "ConstantPool", "_pool_holder"),
    FIELD(pool_cache, ALL, "ConstantPool", "_cache"),
    FIELD(source_name, V(11), "InstanceKlass", "_source_file_name_index"),
    FIELD(source_name, FROM_17, "ConstantPool", "_source_file_name_index"),
    FIELD(class_name, ALL, "Klass", "_name"),
    FIELD(class_pool, ALL, "InstanceKlass", "_constants"),
    FIELD(class_fields, V(11) | V(17), "InstanceKlass", "_fields"),
    FIELD(class_fields, V(21) | V(25), "InstanceKlass", "_fieldinfo_stream"),
    FIELD(symbol_length, ALL, "Symbol", "_length"),
    FIELD(symbol_text, ALL, "Symbol", "_body"),
    STATIC(interpreter, ALL, "AbstractInterpreter", "_code"),
    FIELD(queue_start, ALL, "StubQueue", "_stub_buffer"),
    FIELD(queue_end, ALL, "StubQueue", "_queue_end"),
    FIELD(codelet_size, ALL, "InterpreterCodelet", "_size"),
    FIELD(codelet_name, ALL, "InterpreterCodelet", "_description"),
    STATIC(call_stub_return, ALL, "StubRoutines", "_call_stub_return_address"),
    STATIC(counters, ALL, "PerfMemory", "_prologue"),
    FIELD(thread_object, ALL, "JavaThread", "_threadObj"),
    FIELD(thread_stack_base, ALL, "JavaThread", "_stack_base"),
    FIELD(thread_stack_size, ALL, "JavaThread", "_stack_size"),
    STATIC(thread_class, V(11), "SystemDictionary",
           "_well_known_klasses[SystemDictionary::Thread_klass_knum]"),
    STATIC(thread_class, FROM_17, "vmClasses",
           "_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]"),
    STATIC(string_class, V(11), "SystemDictionary",
           "_well_known_klasses[SystemDictionary::String_klass_knum]"),
    STATIC(string_class, FROM_17, "vmClasses",
           "_klasses[static_cast<int>(vmClassID::String_klass_knum)]"),
    STATIC(oop_base, V(11), "Universe", "_narrow_oop._base"),
    STATIC(oop_base, V(17) | V(21), "CompressedOops", "_narrow_oop._base"),
    STATIC(oop_base, V(25), "CompressedOops", "_base"),
    STATIC(oop_shift, V(11), "Universe", "_narrow_oop._shift"),
    STATIC(oop_shift, V(17) | V(21), "CompressedOops", "_narrow_oop._shift"),
    STATIC(oop_shift, V(25), "CompressedOops", "_shift"),
    STATIC(class_base, V(11), "Universe", "_narrow_klass._base"),
    STATIC(class_base, V(17) | V(21), "CompressedKlassPointers", "_narrow_klass._base"),
    STATIC(class_base, V(25), "CompressedKlassPointers", "_base"),
    STATIC(class_shift, V(11), "Universe", "_narrow_klass._shift"),
    STATIC(class_shift, V(17) | V(21), "CompressedKlassPointers", "_narrow_klass._shift"),
    STATIC(class_shift, V(25), "CompressedKlassPointers", "_shift"),
};

struct layout_findings {
    uint64_t values[COUNT_OF(sources)];
    bool found[COUNT_OF(sources)];
};

bool hotspot_exports_find(const struct elf_symbols *symbols, struct hotspot_exports *out)
{
    *out = (struct hotspot_exports){
        .fields = {elf_symbols_find(symbols, HOTSPOT_EXPORT),
                   elf_symbols_find(symbols, "gHotSpotVMStructEntryArrayStride"),
                   elf_symbols_find(symbols, "gHotSpotVMStructEntryTypeNameOffset"),
                   elf_symbols_find(symbols, "gHotSpotVMStructEntryFieldNameOffset"),
                   elf_symbols_find(symbols, "gHotSpotVMStructEntryOffsetOffset"),
                   elf_symbols_find(symbols, "gHotSpotVMStructEntryAddressOffset")},
        .types = {elf_symbols_find(symbols, "gHotSpotVMTypes"),
                  elf_symbols_find(symbols, "gHotSpotVMTypeEntryArrayStride"),
                  elf_symbols_find(symbols, "gHotSpotVMTypeEntryTypeNameOffset"),
                  .number = elf_symbols_find(symbols, "gHotSpotVMTypeEntrySizeOffset")},
    };
    return out->fields.rows;
}

static struct hotspot_table table_in(struct memory *memory, struct hotspot_table table,
                                     uint64_t bias)
{
    uint64_t *members[] = {&table.rows,  &table.stride, &table.type,
                           &table.field, &table.number, &table.address};

    for (size_t i = 0; i < COUNT_OF(members); i++)
        *members[i] = *members[i] ? memory_word(memory, *members[i] + bias) : 0;
    return table;
}

/* Returns whether the table could be read to its end. */
static bool search_table(struct memory *memory, struct hotspot_table table, bool has_fields,
                         struct layout_findings *findings)
{
    for (uint64_t count = 0, row = table.rows, name; count < MAX_ROWS;
         count++, row += table.stride) {
        char type[NAME_SIZE], field[NAME_SIZE] = "";

        if (!memory_read(memory, row + table.type, &name, sizeof(name)))
            return false;
        if (!name)
            return count > 0;
        memory_text(memory, name, type, sizeof(type));
        for (size_t i = 0; i < COUNT_OF(sources); i++) {
            if (!sources[i].field == has_fields || strcmp(sources[i].type, type) != 0)
                continue;
            if (has_fields && !*field)
                memory_text(memory, memory_word(memory, row + table.field), field, sizeof(field));
            if (!has_fields || strcmp(sources[i].field, field) == 0)
                findings->found[i] =
                    memory_read(memory, row + (sources[i].is_static ? table.address : table.number),
                                &findings->values[i], sizeof(uint64_t));
        }
    }
    return true;
}

enum hotspot_reading hotspot_layout_read(struct memory *memory,
                                         const struct hotspot_exports *exports, uint64_t bias,
                                         struct hotspot_layout *out)
{
    struct layout_findings findings = {0};

    if (!search_table(memory, table_in(memory, exports->fields, bias), true, &findings) ||
        !search_table(memory, table_in(memory, exports->types, bias), false, &findings))
        return LAYOUT_UNREAD;
    *out = (struct hotspot_layout){.version = memory_number(memory, findings.values[0], 4)};
    if (!out->version)
        return findings.found[0] ? LAYOUT_UNREAD : LAYOUT_DAMAGED;
    /* Up to Java 8, HotSpot had numbers of its own, which ended at 25. */
    if (out->version >= 20 && out->version <= 25 && !findings.found[1])
        out->version = out->version == 25 ? 8 : 7;
    if (out->version >= 32 || !(ALL & V(out->version)))
        return LAYOUT_UNKNOWN_VERSION;
    for (size_t i = 1; i < COUNT_OF(sources); i++) {
        if (!(sources[i].versions & V(out->version)))
            continue;
        if (!findings.found[i] || (!sources[i].is_static && findings.values[i] > MAX_OFFSET))
            return LAYOUT_DAMAGED;
        memcpy((char *)out + sources[i].member, &findings.values[i], sizeof(uint64_t));
    }
    return out->pc_size ? LAYOUT_READ : LAYOUT_DAMAGED;
}
