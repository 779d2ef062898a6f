#include "php/absent.h"

static bool locate_text(struct memory *memory, uint64_t address, struct vm_text *out)
{
    struct php_string string;

    if (!address)
        return true;
    if (!memory_read(memory, address, &string, sizeof(string)) || !PHP_IS_STRING(&string))
        return false;
    *out = (struct vm_text){address + sizeof(string), string.size};
    return true;
}

static uint32_t line_of(struct memory *memory, const struct php_layout *layout, uint64_t function,
                        uint64_t op)
{
    uint64_t offset = op - memory_word(memory, function + layout->ops);
    uint64_t count = memory_number(memory, function + layout->op_count, sizeof(uint32_t));

    if (offset / PHP_OP_SIZE >= count || offset % PHP_OP_SIZE)
        return 0;
    return (uint32_t)memory_number(memory, op + PHP_OP_LINE, sizeof(uint32_t));
}

int php_absent_read(struct vm_names *names, const struct php_layout *layout,
                    const struct vm_frame *frame, struct vm_found *out)
{
    struct memory *memory = names->services->memory;
    struct vm_note note = {.flags = VM_BUILTIN};
    struct php_function function;

    if (!memory_read(memory, frame->function, &function, sizeof(function)) ||
        !locate_text(memory, function.name, &note.name) ||
        (function.scope &&
         !locate_text(memory, memory_word(memory, function.scope + PHP_CLASS_NAME) ?: 1,
                      &note.owner)))
        return 0;
    if (function.type == PHP_USER || function.type == PHP_EVAL) {
        if (!locate_text(memory, memory_word(memory, frame->function + layout->file) ?: 1,
                         &note.file))
            return 0;
        note.flags = PHP_IS_CLOSURE(&function) ? VM_CLOSURE : 0;
        note.first_line =
            (uint32_t)memory_number(memory, frame->function + layout->first_line, sizeof(uint32_t));
        out->detail = line_of(memory, layout, frame->function, frame->detail & VM_LINE);
    } else if (function.type != PHP_BUILTIN) {
        return 0;
    }
    return vm_names_read(names, &note, &out->function);
}
