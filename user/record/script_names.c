#include "record/script_names.h"

/* Each new process brings new ids for the same functions. */
#define MAX_REMEMBERED 100000

struct script_key {
    const struct language *language;
    uint64_t id;
};

void script_names_begin(struct script_names *names, struct store_writer *store)
{
    *names =
        (struct script_names){.store = store, .functions = MAP_OF(struct script_key, uint32_t)};
}

void script_names_free(struct script_names *names)
{
    map_free(&names->functions);
}

uint32_t script_names_function(struct script_names *names, const struct script_function *code)
{
    uint32_t *known =
        map_put(&names->functions, &(struct script_key){code->language, code->id}, NULL);

    if (known && *known)
        return *known;

    struct function_row row = {
        .kind = code->is_builtin ? FUNCTION_NATIVE : FUNCTION_SCRIPT,
        .flags = code->is_builtin ? FUNCTION_BUILTIN : 0,
        .language = code->language->id,
        .name = code->name,
        .file = code->file,
        .first_line = code->first_line,
    };
    uint32_t function = store_intern_function(names->store, &row);
    if (known)
        *known = function;
    return function;
}

void script_names_count(struct script_names *names, const runtime_set faults[FAULT_COUNT])
{
    for (int i = 0; i < FAULT_COUNT; i++)
        for (runtime_set set = faults[i]; set; set &= set - 1)
            names->faults[__builtin_ctz(set)][i]++;
}

void script_names_review(struct script_names *names)
{
    for (size_t i = 0; runtime_table[i]; i++) {
        const struct language *language = runtime_table[i]->language;

        for (int fault = 0; language && fault < FAULT_COUNT; fault++)
            if (names->faults[i][fault] > 0)
                store_set_loss(names->store, &(struct loss_row){language->losses[fault].name,
                                                                names->faults[i][fault],
                                                                language->losses[fault].several});
    }
    if (names->functions.len > MAX_REMEMBERED)
        map_clear(&names->functions);
}
