#include "ruby/symbols.h"

#include <string.h>

#define MAX_DATA_SIZE (1 << 20)
/* The names that Ruby makes as it starts. */
#define LEAST_SERIAL 200
#define EARLY_SERIALS 2048

/* How an rb_symbols_t starts. */
struct ruby_symbols {
    uint32_t last_serial, padding;
    uint64_t by_text, by_serial;
};

static uint64_t item_of(struct memory *memory, uint64_t address, uint64_t index)
{
    struct ruby_object array;

    if (!memory_read(memory, address, &array, sizeof(array)) || RUBY_TYPE(&array) != RUBY_ARRAY)
        return 0;
    return memory_word(memory, ruby_items(&array, address) + index * sizeof(uint64_t));
}

static bool is_named(struct memory *memory, const struct ruby_layout *layout, uint64_t table,
                     uint64_t serial, const char *name)
{
    uint64_t block = item_of(memory, table, serial / RUBY_SYMBOLS_IN_BLOCK);
    uint64_t address = block ? item_of(memory, block, serial % RUBY_SYMBOLS_IN_BLOCK * 2) : 0;
    struct ruby_object string;
    char bytes[32];

    if (!address || !memory_read(memory, address, &string, sizeof(string)))
        return false;

    struct vm_text text = ruby_text(layout, &string, address);
    return text.size == strlen(name) && text.size <= sizeof(bytes) &&
           memory_read(memory, text.address, bytes, text.size) && !memcmp(bytes, name, text.size);
}

static uint64_t serial_of(struct memory *memory, const struct ruby_layout *layout,
                          const struct ruby_symbols *symbols, const char *name)
{
    for (uint64_t serial = 1; serial <= MIN(symbols->last_serial, EARLY_SERIALS); serial++)
        if (is_named(memory, layout, symbols->by_serial, serial, name))
            return serial;
    return 0;
}

/* Where a class has fields for the two, the numbers only need to differ. */
static bool find_serials(struct memory *memory, const struct ruby_symbols *symbols,
                         struct ruby_process *process)
{
    const struct ruby_layout *layout = &process->layout;

    process->name_serial =
        layout->class_name ? 1 : serial_of(memory, layout, symbols, "__classpath__");
    process->attached_serial =
        layout->class_attached ? 2 : serial_of(memory, layout, symbols, "__attached__");
    return process->name_serial && process->attached_serial;
}

/* An operator's serial number is its character. */
bool ruby_symbols_find(struct memory *memory, uint64_t start, uint64_t size,
                       struct ruby_process *process)
{
    struct ruby_symbols symbols;

    for (uint64_t at = 0; at + sizeof(symbols) <= MIN(size, MAX_DATA_SIZE);
         at += sizeof(uint64_t)) {
        if (!memory_read(memory, start + at, &symbols, sizeof(symbols)))
            return false;
        if (symbols.last_serial < LEAST_SERIAL || symbols.padding || !symbols.by_text ||
            !symbols.by_serial || !is_named(memory, &process->layout, symbols.by_serial, '+', "+"))
            continue;
        if (!find_serials(memory, &symbols, process))
            return false;
        process->symbols = start + at + offsetof(struct ruby_symbols, by_serial);
        return true;
    }
    return false;
}
