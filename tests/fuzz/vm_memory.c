/* A target's memory, as Ruby's table of names and as a function of PHP's that BPF couldn't read. */
#include "../replay/wrap.h"
#include "fuzz.h"

#include "php/absent.h"
#include "php/layout.h"
#include "php/php.h"
#include "ruby/layout.h"
#include "ruby/symbols.h"

#define BASE 0x100

static const uint8_t *target;
static size_t target_size;

/* The linker sends memory_read() here, so the input is all the memory that there is. */
WRAP(bool, memory_read, struct memory *memory, uint64_t address, void *out, size_t size)
{
    bool is_there = address - BASE < target_size && size <= target_size - (address - BASE);

    (void)memory;
    if (is_there)
        memcpy(out, target + (address - BASE), size);
    else
        memset(out, 0, size);
    return is_there;
}

static void read_php(void)
{
    struct services services = {0};
    struct php_process process;
    struct vm_frame frame = {BASE, VM_ABSENT | (BASE + 64)};
    struct vm_found found = {0};
    void *state;

    REQUIRE(php_layout_find(20220829, 0, &process));
    REQUIRE(php_process_hooks.open(&services, &state) == 0);
    REQUIRE(php_absent_read(&((struct vm *)state)->names, &process.layout, &frame, &found) == 0);
    REQUIRE(!found.function || *found.function->name);
    vm_close(state);
}

static void read_ruby(int minor)
{
    struct ruby_process process = {0};

    REQUIRE(ruby_layout_find(3, minor, 0, &process.layout));
    if (ruby_symbols_find(NULL, BASE, MIN(target_size, 64), &process))
        REQUIRE(process.symbols - BASE < target_size && process.name_serial);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target = data;
    target_size = size;
    read_php();
    read_ruby(1);
    read_ruby(3);
    return 0;
}
