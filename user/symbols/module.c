#include "symbols/module.h"

#include "runtimes/runtime.h"
#include "symbols/debug_files.h"
#include "symbols/debug_info.h"
#include "symbols/names.h"
#include "symbols/plt.h"
#include "symbols/spellings.h"
#include "symbols/symtab.h"
#include "symbols/variables.h"

#include <errno.h>
#include <string.h>

/* Symbol tables, in the order in which they are tried. */
enum name_source {
    TABLE_OWN,
    TABLE_DEBUG_FILE,
    TABLE_MINI,
    TABLE_DYNAMIC,
    TABLE_COUNT
};

struct module {
    const struct binary *binary;
    struct error trouble;
    bool out_of_memory;

    struct object *file, *debug_file, *mini_file;
    struct own_tables own;
    struct symtab *tables[TABLE_COUNT];
    struct debug_info *debug_info;
    bool tried_table[TABLE_COUNT], tried_debug_info;
};

static const char *cause_of(int err)
{
    switch (-err) {
    case EBADMSG:
        return "damaged";
    case ENOEXEC:
        return "not in ELF format";
    case EFBIG:
        return "beyond dwell's size limits";
    case ESTALE:
        return "overwritten while in use";
    case EINVAL:
        return "not a regular file";
    case ENOTSUP:
        return "compressed by a method other than zlib or zstd";
    case ENODATA:
        return "missing, or from another build";
    case ENOSPC:
        return "no room to unpack it; set TMPDIR to a folder that has some";
    default:
        return strerror(-err);
    }
}

static void note(struct module *module, const char *what, int err)
{
    if (err == -ENOMEM)
        module->out_of_memory = true;
    else if (err < 0 && err != -ENOENT && (!module->trouble.text[0] || err == -ESTALE))
        (void)error_set(&module->trouble, err, "can't read the %s of %s: %s", what,
                        module->binary->path, cause_of(err));
}

static void drop_table(struct module *module, enum name_source table)
{
    symtab_free(TAKE(module->tables[table]));
    module->tried_table[table] = true;
}

static void drop_debug_file(struct module *module)
{
    drop_table(module, TABLE_DEBUG_FILE);
    debug_info_free(TAKE(module->debug_info));
    object_free(TAKE(module->debug_file));
}

static void drop_everything(struct module *module)
{
    drop_debug_file(module);
    for (enum name_source table = 0; table < TABLE_COUNT; table++)
        drop_table(module, table);
    free(TAKE(module->own.tables));
    object_free(TAKE(module->mini_file));
    object_free(TAKE(module->file));
}

struct module *module_new(const struct binary *binary)
{
    struct module *module = calloc(1, sizeof(*module));

    if (!module)
        return NULL;
    module->binary = binary;
    if (binary->fd >= 0)
        note(module, "symbols", object_open(binary->fd, binary->base, &module->file));
    if (module->file && module->file->build_id.size > 0 && binary->build_id_size > 0 &&
        memcmp(module->file->build_id.bytes, binary->build_id, binary->build_id_size) != 0) {
        note(module, "symbols", -ESTALE);
        drop_everything(module);
    }
    if (module->file)
        note(module, "symbols",
             own_tables_open(&module->own, &module->file->elf, &module->file->sections));
    return module;
}

void module_free(struct module *module)
{
    if (module)
        drop_everything(module);
    free(module);
}

static void load_debug_info(struct module *module)
{
    struct debug_search search;
    const struct object *source = module->file;
    struct object *shared = NULL;

    if (module->tried_debug_info)
        return;
    module->tried_debug_info = true;
    (void)snprintf(search.path, sizeof(search.path), "%s", module->binary->path);
    if (!object_section(source, ".debug_info")) {
        note(module, "debug file", debug_file_find(&search, source, &module->debug_file));
        source = module->debug_file;
    }
    if (!source || !object_section(source, ".debug_info"))
        return;

    const struct debug_search found = search;
    /* Without the shared file, inlined functions would have no names. */
    if (debug_file_find_shared(&search, source, &shared) < 0)
        note(module, "shared (dwz) debug file", -ENODATA);
    else
        note(
            module, "debug information",
            debug_info_open(source, shared, found.path, module->binary->path, &module->debug_info));
    object_free(shared);
}

static int load_table(struct module *module, enum name_source table)
{
    struct symtab **out = &module->tables[table];
    int err;

    switch (table) {
    case TABLE_OWN:
        return symtab_load(module->file, SHT_SYMTAB, out);
    case TABLE_DEBUG_FILE:
        load_debug_info(module);
        return module->debug_file ? symtab_load(module->debug_file, SHT_SYMTAB, out) : -ENOENT;
    case TABLE_MINI:
        err = debug_file_unpack_mini(module->file, &module->mini_file);
        return err < 0 ? err : symtab_load(module->mini_file, SHT_SYMTAB, out);
    default:
        return module->binary->kind == BINARY_VDSO ? symtab_load_vdso(module->file, out)
                                                   : symtab_load(module->file, SHT_DYNSYM, out);
    }
}

/* Returns the table that named it, or NULL. */
static struct symtab *find_symbol(struct module *module, uint64_t address, uint64_t function_start,
                                  char name[TEXT_MAX], char *signature)
{
    for (enum name_source table = 0; table < TABLE_COUNT; table++) {
        int status;

        if (!module->tried_table[table])
            note(module, "symbols", load_table(module, table));
        module->tried_table[table] = true;
        if (!module->tables[table])
            continue;
        status = symtab_find(module->tables[table], address, function_start, name);
        if (status > 0) {
            if (!text_ends_with(name, GHC_ENDING) || !symtab_is_ghcs(module->tables[table]) ||
                !spelling_from_ghc(name, signature))
                name_demangle(name, signature);
            return module->tables[table];
        }
        note(module, "symbols", status);
    }
    name[0] = '\0';
    return NULL;
}

static void name_stub(struct module *module, uint64_t address, char name[TEXT_MAX])
{
    struct plt_target target;

    /* What remains is the lazy binder's glue, and stubs that can't be decoded. */
    if (!plt_find(module->file, address, &target) ||
        (target.resolver &&
         !find_symbol(module, target.resolver, target.resolver, target.name, NULL))) {
        (void)snprintf(name, TEXT_MAX, "[plt]");
        return;
    }
    name_demangle(target.name, NULL);
    (void)snprintf(name, TEXT_MAX, "%.*s@plt", (int)(TEXT_MAX - sizeof("@plt")), target.name);
}

/* Names are read from the files as they are needed, so the files must be as they were. */
static bool drop_changed_files(struct module *module)
{
    if (module->file && object_changed(module->file)) {
        note(module, "symbols", -ESTALE);
        drop_everything(module);
        return true;
    }
    if (module->debug_file && object_changed(module->debug_file)) {
        note(module, "debug file", -ESTALE);
        drop_debug_file(module);
        return true;
    }
    return false;
}

static bool describe_own(struct module *module, uint64_t address, struct answer *answer)
{
    const struct own_tables *own = &module->own;
    int status = own->tables ? own->hooks->describe(own->tables, address, answer) : 0;

    if (status < 0) {
        note(module, own->hooks->what, status);
        free(TAKE(module->own.tables));
        answer_frame(answer, 0);
    }
    return status > 0;
}

static void describe_native(struct module *module, uint64_t address, uint64_t function_start,
                            struct answer *answer)
{
    struct symbol *outermost = &answer->resolution->symbols[0];

    load_debug_info(module);

    struct symtab *table =
        find_symbol(module, address, function_start, answer->names[0], answer->signatures[0]);
    int err = module->debug_info ? debug_info_describe(module->debug_info, address, answer) : 0;
    if (err < 0) {
        note(module, "debug information", err);
        debug_info_free(TAKE(module->debug_info));
        answer_frame(answer, 0);
        find_symbol(module, address, function_start, answer->names[0], answer->signatures[0]);
    } else if (module->debug_info) {
        note(module, "line tables", debug_info_lines_error(module->debug_info));
        note(module, "split debug information (.dwo or .dwp)",
             debug_info_split_error(module->debug_info));
    }
    if (table && !outermost->first_line) {
        note(module, "symbols", symtab_unit(table, address, answer->unit));
        outermost->unit = answer->unit;
    }
}

int module_describe(struct module *module, uint64_t address, uint64_t function_start,
                    struct answer *answer)
{
    drop_changed_files(module);
    do {
        answer_frame(answer, 0);
        if (module->file && plt_holds(module->file, address))
            name_stub(module, address, answer->names[0]);
        else if (module->file && !describe_own(module, address, answer))
            describe_native(module, address, function_start, answer);
    } while (drop_changed_files(module));
    return module->out_of_memory ? -ENOMEM : 0;
}

int module_name_variable(struct module *module, uint64_t code_offset, uint64_t distance,
                         char name[TEXT_MAX])
{
    uint64_t address;

    drop_changed_files(module);
    if (!module->file || !variable_address(module->file, code_offset, distance, &address) ||
        variable_name(module->file, SHT_SYMTAB, address, name))
        return 0;
    load_debug_info(module);
    if (!module->debug_file || !variable_name(module->debug_file, SHT_SYMTAB, address, name))
        variable_name(module->file, SHT_DYNSYM, address, name);
    return module->out_of_memory ? -ENOMEM : 0;
}

const char *module_trouble(const struct module *module)
{
    return module->trouble.text[0] ? module->trouble.text : NULL;
}

void module_rest(struct module *module)
{
    debug_info_rest(module->debug_info);
}

void module_forget(struct module *module)
{
    debug_info_forget(module->debug_info);
}

size_t module_memory(const struct module *module)
{
    size_t size = sizeof(*module) + debug_info_memory(module->debug_info);

    for (enum name_source table = 0; table < TABLE_COUNT; table++)
        size += symtab_memory(module->tables[table]);
    size += object_memory(module->file) + object_memory(module->debug_file);
    return size + (module->mini_file ? module->mini_file->size : 0);
}
