/* Method -> ConstMethod -> ConstantPool -> InstanceKlass, which together name a method. */
#pragma once

#include "hotspot/vm.h"

struct hotspot_method {
    struct stamped stamped;
    struct script_function *function; /* its lines are by bytecode index */
    uint64_t code, code_size;         /* of its bytecodes; a native method has none */
    uint64_t pool_cache;
    int64_t read_ns;
};

/* NULL if no method is there. It lasts until the cache is trimmed. */
const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm, uint64_t address);
/* Likewise, but the one that is there at this moment, however old the snapshot in hand is. */
const struct hotspot_method *hotspot_method_now_at(struct hotspot_vm *vm, uint64_t address);
void hotspot_method_free(void *method);

/* Writes a Symbol's text, cut to fit. Returns whether it has any. */
bool hotspot_symbol(const struct hotspot_vm *vm, uint64_t symbol, char *out, size_t size);
bool hotspot_pool_symbol(const struct hotspot_vm *vm, uint64_t pool, uint64_t index, char *out,
                         size_t size);

/* Writes UTF-16 as UTF-8, cut to fit. */
void hotspot_encode(const uint16_t *units, size_t count, char *out, size_t size);
