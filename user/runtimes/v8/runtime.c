/*
 * V8, as in Node. Every tier's frames are on the thread's own stack, and keep frame pointers:
 *
 *   fp + 8    the return address
 *   fp        the caller's fp
 *   fp - 8    a context; or the frame's type, if it is no function's
 *   fp - 16   the closure -> SharedFunctionInfo -> name, script, bytecode
 *   fp - 32   when it is interpreted: the bytecode, and under that the offset in it
 *
 * The interpreter and the built-ins are one block in the binary (program.c). Other code is on the
 * heap, behind a header that leads to its positions and inlined calls (codes.c). frames.c steps
 * through both, and merge.c puts functions in their frames' places.
 *
 * Any object may move. bpf/runtimes/v8/ reads the closures, which do so often, with the snapshot;
 * it also notes an identity for each function, which functions.c checks before it reads a name.
 */
#include "runtimes/runtime.h"

#include "runtimes/services.h"
#include "v8/guest.h"

#include <errno.h>

static const char *short_file(const char *path)
{
    static const char folder[] = "/node_modules/";
    const char *rest = path;

    for (const char *at = strstr(path, folder); at; at = strstr(at + 1, folder))
        rest = at + strlen(folder);
    return *rest ? rest : path;
}

static bool is_standard(const char *name, const char *path)
{
    (void)name;
    return strncmp(path, "node:", strlen("node:")) == 0;
}

const struct language v8_language = {LANGUAGE("javascript", "JavaScript"), .short_file = short_file,
                                     .is_standard = is_standard};

static void leave(void *self)
{
    struct v8_guest *guest = self;

    v8_functions_free(&guest->functions);
    v8_codes_free(&guest->codes);
    map_free(&guest->regions);
    map_free(&guest->workers);
    script_function_unref(guest->regexp);
    array_free(&guest->frames);
    array_free(&guest->merged);
    array_free(&guest->originals);
    free(guest);
}

static int enter(void *state, const struct host *host, void **out)
{
    const struct services *services = state;
    struct v8_program *program = host->program;
    struct v8_guest *guest = malloc(sizeof(*guest));

    if (!guest)
        return -ENOMEM;
    *guest = (struct v8_guest){
        .program = program,
        .walker = {program->layout->at->closure_shared, program->layout->at->shared_script, 0},
        .heap = {.memory = services->memory, .layout = program->layout},
        .regions = MAP_OF(uint64_t, struct v8_region),
        .workers = MAP_OF(uint32_t, struct v8_worker),
        .regexp = script_function_new(&v8_language, "(regular expression)", "", 0),
    };
    v8_functions_init(&guest->functions, &guest->heap);
    v8_codes_init(&guest->codes, &guest->heap, program);
    if (!guest->regexp) {
        leave(guest);
        return -ENOMEM;
    }
    guest->regexp->is_builtin = true;
    *out = guest;
    return 0;
}

static const void *walker_settings(void *guest)
{
    return &((struct v8_guest *)guest)->walker;
}

static bool confirm(void *self, const struct snapshot *snapshot)
{
    struct v8_guest *guest = self;

    return stamped_confirm(&guest->codes.cache, guest->heap.memory, snapshot->taken_ns);
}

static const struct process_hooks hooks = {
    .export = V8_EXPORT,
    .recognise = v8_program_recognise,
    .forget = v8_program_free,
    .enter = enter,
    .leave = leave,
    .walker = WALKER_v8,
    .walker_settings = walker_settings,
    .step = v8_step,
    .confirm = confirm,
    .merge = v8_merge,
    .process_title = v8_process_title,
    .thread_title = v8_thread_title,
};

static const struct activity_rule activities[] = {
    {"compile", ANY_STATE,
     .frames = "v8::internal::Compiler::*|v8::internal::compiler::*|"
               "v8::internal::OptimizedCompilationJob::*|v8::internal::maglev::*|"
               "v8::internal::baseline::BaselineCompiler::*"},
    {"gc", ANY_STATE,
     .frames = "v8::internal::Heap::CollectGarbage*|v8::internal::Heap::PerformGarbageCollection*|"
               "v8::internal::IncrementalMarking::*"},
    {"gc", RUNNABLE,
     .frames = "v8::internal::ScavengerCollector::*|v8::internal::ConcurrentMarking::*|"
               "v8::internal::MarkCompactCollector::*|v8::internal::Sweeper::*|"
               "v8::internal::Evacuator::*"},
    {0},
};

const struct runtime v8_runtime = {
    .language = &v8_language,
    .process = &hooks,
    .activities = activities,
    .tasks.callbacks = "uv_run",
    .files = {"libnode.so*", "node", "nodejs"},
    /* From Node 24, V8's locks and conditions are Abseil's. */
    .waits =
        {
            .lock = "*::Mutex::LockSlow*",
            .condition = "v8::internal::FutexEmulation::Wait*|*::CondVar::WaitCommon*",
        },
};
