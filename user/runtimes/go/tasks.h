/* Goroutines as tasks: their names, their stacks and why they wait. */
#pragma once

#include "base/map.h"
#include "go/goroutines.h"
#include "go/table.h"
#include "runtimes/candidate.h"

/* What is kept of a binary. It must not move. */
struct go_task_program {
    struct binary *binary;
    struct elf_file file;
    struct go_table table;
    uint64_t zeroed_start, zeroed_end;
    struct map functions; /* by their address in the file */
};

/* NULL without memory. */
struct go_task_program *go_task_program_new(const struct candidate *candidate,
                                            const struct go_table *table);
void go_task_program_free(struct go_task_program *program);

/* For one process. The rest starts zeroed, and needs no cleanup. */
struct go_tasks {
    struct go_task_program *program; /* borrowed */
    uint64_t bias;
    uint32_t pid;

    struct go_offsets at;
    int64_t search_due_ns, search_rest_ns;
    uint64_t own_starts[GO_MAX_OWN_STARTS];
    size_t own_count;
    double hits;
};

/* As the hooks. */
int go_tasks_list(struct go_tasks *tasks, struct census *census);
int go_tasks_running(struct go_tasks *tasks, struct census *census, const struct snapshot *snapshot,
                     struct task *out);
