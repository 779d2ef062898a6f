#include "unwind/sites.h"

#include "base/map.h"
#include "base/text.h"
#include "runtimes/runtime.h"
#include "unwind/cfi.h"
#include "unwind/machine.h"

#include <errno.h>

/* About 2 MB in all. A compiler's busy call sites fit, and nothing grows however long dwell runs.
 */
#define CACHE_SET_BITS 13
#define CACHE_WAYS 4
#define IDLE_EXPIRIES 20

/* It holds no reference to its binary: whoever asks about one has it open. */
struct site_module {
    struct elf_file file;
    struct cfi_table eh_frame, debug_frame;
    struct own_tables own;
    bool has_tried_debug_frame;
    unsigned idle;
};

#define MAX_READINGS 16384

/* What was found by reading instructions. `use` is a position, or else READ_FOR_REACH. */
struct reading_key {
    uint64_t address;
    uint32_t binary_id, use;
};

#define READ_FOR_REACH UINT32_MAX

struct code_reading {
    struct rule rules[CODE_RULES];
    struct reach reach;
};

struct sites {
    struct map readings, generated_readings; /* code that is in no file may change */
    struct warner warner;
    bool has_warned;
    struct map modules; /* binary id to struct site_module * */
    struct cfi_entry entry;
    struct site cache[1 << CACHE_SET_BITS][CACHE_WAYS]; /* each set has its latest used first */
};

int sites_new(const struct warner *warner, struct sites **out)
{
    struct sites *sites = calloc(1, sizeof(*sites));

    if (!sites)
        return -ENOMEM;
    if (warner)
        sites->warner = *warner;
    sites->modules = MAP_OF(uint32_t, struct site_module *);
    sites->readings = sites->generated_readings = MAP_OF(struct reading_key, struct code_reading);
    *out = sites;
    return 0;
}

static void module_free(struct site_module *module)
{
    if (!module)
        return;
    cfi_table_close(&module->eh_frame);
    cfi_table_close(&module->debug_frame);
    free(module->own.tables);
    free(module);
}

DEFINE_CLEANUP(struct site_module, module_free)

void sites_free(struct sites *sites)
{
    if (!sites)
        return;
    for (size_t set = 0; set < COUNT_OF(sites->cache); set++) {
        for (size_t way = 0; way < CACHE_WAYS; way++)
            free(sites->cache[set][way].rule.program);
    }
    map_each (struct site_module *, module, &sites->modules)
        module_free(*module);
    map_free(&sites->modules);
    map_free(&sites->readings);
    map_free(&sites->generated_readings);
    array_free(&sites->entry.bytes);
    free(sites);
}

static int forgive_size(struct sites *sites, const struct binary *binary, int code)
{
    char path[256];

    if (code != -EFBIG)
        return code;
    if (!sites->has_warned)
        warn_user(&sites->warner, "%s: its unwind tables are too large; stacks may be truncated",
                  text_clean(path, sizeof(path), binary->path, TEXT_MAX));
    sites->has_warned = true;
    return 0;
}

/* A file whose sections are damaged still runs, and still has its .eh_frame_hdr. */
static int open_tables(struct sites *sites, struct site_module *module, const struct binary *binary)
{
    CLEANUP(elf_sections_free) struct elf_sections sections = {0};

    if (elf_sections_read(&sections, &module->file) == -ENOMEM ||
        own_tables_open(&module->own, &module->file, &sections) < 0)
        return -ENOMEM;
    return forgive_size(sites, binary, cfi_table_open_eh(&module->eh_frame, &module->file));
}

static struct site_module *module_get(struct sites *sites, const struct binary *binary)
{
    struct site_module **slot = map_get(&sites->modules, &binary->id);

    if (slot) {
        (*slot)->idle = 0;
        return *slot;
    }

    CLEANUP(module_free_p) struct site_module *module = calloc(1, sizeof(*module));
    if (!module)
        return NULL;
    if (elf_file_init_at(&module->file, binary->fd, binary->base) == 0 &&
        machine_runs(&module->file) && open_tables(sites, module, binary) < 0)
        return NULL;
    slot = map_put(&sites->modules, &binary->id, NULL);
    return slot ? *slot = TAKE(module) : NULL;
}

static int find_entry(struct sites *sites, struct site_module *module, const struct binary *binary,
                      uint64_t address)
{
    int code = cfi_table_find(&module->eh_frame, &module->file, address, &sites->entry);

    if (code != -ENOENT)
        return code;
    if (!module->has_tried_debug_frame) {
        module->has_tried_debug_frame = true;
        code = cfi_table_open_debug(&module->debug_frame, &module->file);
        if (forgive_size(sites, binary, code) < 0)
            return code;
    }
    return cfi_table_find(&module->debug_frame, &module->file, address, &sites->entry);
}

static int read_rule(struct sites *sites, struct site_module *module, const struct binary *binary,
                     uint64_t pc, struct site *site)
{
    bool is_own =
        module->own.tables && module->own.hooks->rule(module->own.tables, pc, site->position,
                                                      &site->rule, &site->function_start);
    int code = is_own ? 0 : find_entry(sites, module, binary, site->address);

    if (code == 0 && !is_own) {
        site->function_start = sites->entry.start;
        code = cfi_rule(&sites->entry, site->address, &site->rule);
    }
    if (code == -ENOMEM)
        return code;
    if ((code < 0 || is_own) && machine_is_sigreturn(&module->file, pc)) {
        site->rule =
            (struct rule){.kind = RULE_SIGRETURN, .is_signal_frame = true, .interrupts = true};
        site->function_start = 0;
    } else if (code < 0) {
        site->rule = (struct rule){0};
    }
    if (site->position != AFTER_CALL)
        machine_amend_rule(&module->file, pc, &site->rule);
    /* No call led to a signal's return address, so the byte before it is other code. */
    if (site->rule.is_signal_frame && site->position == AFTER_CALL) {
        site->address = pc;
        site->function_start = pc;
    }
    return 0;
}

static int fill_site(struct sites *sites, const struct binary *binary, struct site *site)
{
    struct site_module *module = module_get(sites, binary);
    bool is_past = site->position != AT_INSTRUCTION;

    if (!module)
        return -ENOMEM;
    site->address = site->offset - is_past;
    if (!elf_file_code_address(&module->file, site->address, &site->address) ||
        !machine_runs(&module->file)) {
        site->caller = CALLER_NONE;
        return 0;
    }

    /* A system call may end somewhere else: in a signal's handler, or at a new program's start. */
    if (site->position == AFTER_SYSCALL &&
        !machine_syscall_before(&module->file, site->address + 1)) {
        site->address++;
        site->position = AT_INSTRUCTION;
        is_past = false;
        if (site->address == module->file.header.e_entry) {
            site->rule.kind = RULE_LAST;
            return 0;
        }
    }

    site->is_past = is_past;

    int code = read_rule(sites, module, binary, site->address + is_past, site);
    if (site->rule.is_signal_frame)
        site->caller = CALLER_OF_ANY;
    return code;
}

static int fill_caller(struct sites *sites, const struct binary *binary, struct site *site)
{
    struct site_module *module = module_get(sites, binary);
    uint64_t target;

    if (!module)
        return -ENOMEM;

    enum call_kind kind = machine_call_before(&module->file, site->address + 1, &target);
    int code = kind == CALL_DIRECT ? find_entry(sites, module, binary, target) : -ENOENT;
    if (code == -ENOMEM)
        return code;
    site->callee = kind == CALL_DIRECT ? target : 0;
    site->caller = kind == CALL_NONE ? CALLER_NONE : code == 0 ? CALLER_OF_TABLES : CALLER_OF_ANY;
    return 0;
}

const struct site *sites_get(struct sites *sites, const struct binary *binary, uint64_t offset,
                             enum position position, bool check_caller)
{
    uint64_t hash = (offset ^ (uint64_t)binary->id << 32) * UINT64_C(0x9e3779b97f4a7c15);
    struct site *set = sites->cache[hash >> (64 - CACHE_SET_BITS)];
    size_t way = 0;

    while (way < CACHE_WAYS && (set[way].offset != offset || set[way].binary_id != binary->id ||
                                set[way].position != position))
        way++;
    if (way == CACHE_WAYS) {
        struct site fresh = {.offset = offset, .binary_id = binary->id, .position = position};

        if (fill_site(sites, binary, &fresh) < 0)
            return NULL;
        fresh.position = position;
        free(set[--way].rule.program);
        set[way] = fresh;
    }
    if (way > 0) {
        struct site found = set[way];

        memmove(set + 1, set, way * sizeof(*set));
        set[0] = found;
    }
    if (check_caller && set->caller == CALLER_UNCHECKED && fill_caller(sites, binary, set) < 0)
        return NULL;
    return set;
}

static struct code_reading *reading_of(struct sites *sites, const struct binary *binary,
                                       uint64_t address, uint32_t use, bool *added)
{
    struct map *map =
        binary->kind == BINARY_ANONYMOUS ? &sites->generated_readings : &sites->readings;

    if (map->len > MAX_READINGS)
        map_clear(map);
    return map_put(map, &(struct reading_key){address, binary->id, use}, added);
}

const struct rule *sites_read_code(struct sites *sites, const struct binary *binary,
                                   uint64_t address, enum position position, struct memory *memory)
{
    uint64_t pc = address + (position != AT_INSTRUCTION);
    bool added;
    struct code_reading *reading = reading_of(sites, binary, address, position, &added);

    if (!reading || !added)
        return reading ? reading->rules : NULL;
    if (binary->kind == BINARY_ANONYMOUS)
        return !memory || machine_read_generated_rules(memory, pc, position, reading->rules) == 0
                   ? reading->rules
                   : NULL;

    const struct site_module *module = module_get(sites, binary);
    return module && (!machine_runs(&module->file) ||
                      machine_read_rules(&module->file, pc, position, reading->rules) == 0)
               ? reading->rules
               : NULL;
}

const struct reach *sites_reach(struct sites *sites, const struct binary *binary, uint64_t start)
{
    bool added;
    struct code_reading *reading = reading_of(sites, binary, start, READ_FOR_REACH, &added);
    const struct site_module *module = module_get(sites, binary);

    return reading && module &&
                   (!added || machine_find_reach(&module->file, start, &reading->reach) == 0)
               ? &reading->reach
               : NULL;
}

static bool expire_module(void *value, void *context)
{
    struct site_module *module = *(struct site_module **)value;

    (void)context;
    if (++module->idle <= IDLE_EXPIRIES)
        return false;
    module_free(module);
    return true;
}

void sites_expire(struct sites *sites)
{
    map_remove_if(&sites->modules, expire_module, NULL);
    map_free(&sites->generated_readings);
}
