#include "php/interpreter.h"

#include "php/arch.h"
#include "php/layout.h"
#include "unwind/cfi.h"

#include <errno.h>
#include <stdio.h>

#define MAX_DATA_SIZE (16 << 20)
#define KNOWN "PHP 8.1 to 8.5, built without thread safety or debugging"

/* How a zend_module_entry starts. Every built-in extension has one, so they say what the build is.
 */
struct php_module {
    uint32_t size, api;
    uint8_t is_debug, is_thread_safe, padding[6];
};

static const struct vm_landmark landmarks[] = {
    {"execute_ex", VM_ROLE_LOOP, false},
    {"zend_gc_collect_cycles", VM_ROLE_COLLECTOR, false},
    {"compile_file", VM_ROLE_SHOWN, false},
    {"compile_string", VM_ROLE_SHOWN, false},
    {"zend_optimize_script", VM_ROLE_SHOWN, false},
    {"zend_jit_compile_", VM_ROLE_SHOWN, true},
    {"zend_jit_op_array", VM_ROLE_SHOWN, false},
    {"zend_real_jit_func", VM_ROLE_SHOWN, false},
    {0},
};

static bool is_module(const struct php_module *module)
{
    return module->size >= 128 && module->size <= 256 && module->api / 1000000 == 20 &&
           module->is_debug <= 1 && module->is_thread_safe <= 1;
}

/* Leaves `*out` as it is if there is none. */
static int find_module(const struct candidate *candidate, struct php_module *out)
{
    const Elf64_Shdr *section = elf_sections_find(&candidate->sections, ".data");
    CLEANUP(free_p) void *data = NULL;

    if (section && elf_section_load(&candidate->elf, section, MAX_DATA_SIZE, &data) < 0)
        return -ENOMEM;
    for (size_t at = 0; data && at + sizeof(*out) <= section->sh_size; at += sizeof(uint64_t)) {
        const struct php_module *module = (const void *)((const char *)data + at);

        if (is_module(module)) {
            *out = *module;
            break;
        }
    }
    return 0;
}

/* Generated code is jumped to from the loop, and so has its frame. */
static int find_loop_rule(struct php_interpreter *interpreter, const struct elf_file *file,
                          uint64_t loop)
{
    CLEANUP(cfi_table_close) struct cfi_table table = {0};
    struct cfi_entry entry = {0};
    struct rule *rule = &interpreter->loop_rule;
    int result = cfi_table_open_eh(&table, file) ?: cfi_table_find(&table, file, loop, &entry);

    if (result == 0)
        result = cfi_rule(&entry, entry.start + (entry.end - entry.start) / 2, rule);
    array_free(&entry.bytes);
    free(TAKE(rule->program));
    if (result < 0 || rule->kind != RULE_OFFSETS)
        *rule = (struct rule){0};
    return result == -ENOMEM ? result : 0;
}

static void refuse(const struct candidate *candidate, const struct php_module *module)
{
    char what[96];

    if (module->is_debug || module->is_thread_safe)
        (void)snprintf(what, sizeof(what), "a %s build of PHP",
                       module->is_debug ? "debugging" : "thread-safe");
    else if (module->api)
        (void)snprintf(what, sizeof(what), "PHP with the API of %u", module->api);
    else
        (void)snprintf(what, sizeof(what), "an unknown version of PHP");
    candidate_refuse(candidate, what, KNOWN);
}

DEFINE_CLEANUP(struct php_interpreter, php_interpreter_free)

int php_interpreter_new(const struct candidate *candidate, void **out)
{
    uint64_t loop = elf_symbols_find(&candidate->exports, "execute_ex");
    struct php_module module = {0};
    struct php_process process = {0};

    if (!loop || !elf_symbols_find(&candidate->exports, "zend_execute_ex"))
        return 0;
    if (find_module(candidate, &module) < 0)
        return -ENOMEM;

    uint64_t globals = elf_symbols_find(&candidate->exports, "executor_globals");
    if (!globals || module.is_debug || module.is_thread_safe ||
        !php_layout_find(module.api, globals, &process)) {
        refuse(candidate, &module);
        return 0;
    }

    CLEANUP(php_interpreter_free_p) struct php_interpreter *interpreter =
        calloc(1, sizeof(*interpreter));
    if (!interpreter || vm_landmarks_find(&interpreter->landmarks, candidate, landmarks) < 0 ||
        find_loop_rule(interpreter, &candidate->elf, loop) < 0)
        return -ENOMEM;
    php_arch_registers(&process);
    process.low = interpreter->landmarks.low;
    process.high = interpreter->landmarks.high;
    interpreter->process = process;
    *out = TAKE(interpreter);
    return 0;
}

void php_interpreter_free(void *interpreter)
{
    if (interpreter)
        array_free(&((struct php_interpreter *)interpreter)->landmarks.ranges);
    free(interpreter);
}
