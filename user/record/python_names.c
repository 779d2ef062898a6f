#include "record/python_names.h"

/* Each new process brings new ids for the same functions. */
#define MAX_REMEMBERED 100000

static const struct loss_row losses[PYTHON_FAULT_COUNT] = {
    [PYTHON_FAULT_TORN] = {"python_torn", 0,
                           "Python stacks are truncated at a pointer that led to no frame"},
    [PYTHON_FAULT_UNNAMED] = {"python_unnamed", 0,
                              "Python stacks have a frame whose name couldn't be read or kept"},
    [PYTHON_FAULT_MISSED] = {"python_missed", 0,
                             "stacks lack their Python frames, as when the interpreter had only "
                             "just started"},
};

void python_names_begin(struct python_names *names, struct store_writer *store)
{
    *names = (struct python_names){.store = store, .functions = MAP_OF(uint64_t, uint32_t)};
}

void python_names_free(struct python_names *names)
{
    map_free(&names->functions);
}

uint32_t python_names_function(struct python_names *names, const struct python_code *code)
{
    uint32_t *known = map_put(&names->functions, &code->id, NULL);

    if (known && *known)
        return *known;

    struct function_row row = {
        .kind = code->is_builtin ? FUNCTION_NATIVE : FUNCTION_SCRIPT,
        .flags = code->is_builtin ? FUNCTION_BUILTIN : 0,
        .language = "python",
        .name = code->name,
        .file = code->file,
        .first_line = code->first_line,
    };
    uint32_t function = store_intern_function(names->store, &row);
    if (known)
        *known = function;
    return function;
}

void python_names_count(struct python_names *names, const bool faults[PYTHON_FAULT_COUNT])
{
    for (int i = 0; i < PYTHON_FAULT_COUNT; i++)
        names->faults[i] += faults[i];
}

void python_names_review(struct python_names *names)
{
    for (int i = 0; i < PYTHON_FAULT_COUNT; i++) {
        struct loss_row row = losses[i];

        row.count = names->faults[i];
        if (row.count > 0)
            store_set_loss(names->store, &row);
    }
    if (names->functions.len > MAX_REMEMBERED)
        map_clear(&names->functions);
}
