/* The hooks of a runtime that has no file for this architecture; see runtimes.mk. */
#include "runtimes/candidate.h"
#include "runtimes/runtime.h"

extern const struct process_hooks unported_process_hooks;

static int refuse(const struct candidate *candidate, void **program)
{
    const struct runtime *runtime = runtime_first(runtimes_of_file(candidate->binary->path));

    *program = NULL;
    if (runtime->process == &unported_process_hooks && runtime->language)
        candidate_refuse(candidate, runtime->language->name, "that only on another architecture");
    return 0;
}

const struct process_hooks unported_process_hooks = {.recognise = refuse};
