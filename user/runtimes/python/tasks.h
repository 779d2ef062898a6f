/* asyncio's tasks and greenlets: their names, their stacks and why they wait. */
#pragma once

#include "base/clock.h"
#include "python/asyncio.h"
#include "python/compiled_waits.h"
#include "python/greenlets.h"
#include "runtimes/services.h"
#include "runtimes/stamped.h"

/* Between searches: while nothing has been found, and afterwards. */
#define PYTHON_SHORT_REST_NS (50 * NS_PER_MS)
#define PYTHON_LONG_REST_NS (200 * NS_PER_MS)

/* For one process. */
struct python_tasks {
    struct memory *memory; /* borrowed */
    struct python_heap heap;
    int64_t types_due_ns, search_due_ns;
    struct python_asyncio asyncio;
    struct python_greenlets greenlets;
    struct compiled_waits waits;
    bool has_run_greenlets;
    struct stamped_cache codes;
    struct merged_stack stack;
};

/* Borrows the last three. */
void python_tasks_init(struct python_tasks *tasks, const struct python_process *process,
                       struct python_interpreter *interpreter, const struct services *services);
void python_tasks_free(struct python_tasks *tasks);

/* As the hook. */
int python_tasks_list(struct python_tasks *tasks, struct census *census);

/* The rest is shared with running.c. This empties the readings, which start the scratch space. */
struct python_readings *python_tasks_begin(struct python_tasks *tasks, struct census *census);
void python_tasks_find_modules(struct python_tasks *tasks, struct census *census);

/* Checks, all at once, that the code objects which the readings have are those that were kept. */
void python_tasks_confirm(struct python_tasks *tasks, const struct python_readings *readings,
                          int64_t since_ns);

/* `*out` is NULL if no code object is there. Returns 0 or -ENOMEM. */
int python_tasks_code(struct python_tasks *tasks, uint64_t address, struct script_function **out);

/* Refills the stack from the reading of that index outwards. Returns 1, 0 if torn, or -ENOMEM. */
int python_tasks_fill_stack(struct python_tasks *tasks, const struct python_readings *readings,
                            uint32_t index);

void python_name_task(struct task *task, const char *given, const struct script_function *first);
bool python_is_gevents_own(const struct script_function *first);
