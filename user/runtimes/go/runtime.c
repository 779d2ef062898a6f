/*
 * Go. Its functions are machine code with ordinary frames, so they are native frames to dwell.
 *
 *   a goroutine's stack      runtime.goexit, main.f, ...       on the heap; it moves as it grows
 *   a thread's own (g0)      runtime.mstart or mcall, ...      the scheduler, the collector, and C
 *
 * Each frame's size, and each function's name, lines and inlined calls, are in a table that
 * survives stripping (table.c). frames.c turns it into unwinding rules, and names.c into names.
 * bpf/runtimes/go/ finds a thread's goroutine, so that a snapshot has both stacks, and switches.c
 * leads the unwinder from one to the other.
 */
#include "runtimes/runtime.h"

#include "base/text.h"
#include "go/frames.h"
#include "go/go.h"
#include "go/names.h"

#include <errno.h>

static int open_table(const struct elf_file *file, const struct elf_sections *sections, void **out)
{
    struct go_table table;

    go_table_open(&table, file, sections);
    *out = table.file ? malloc(sizeof(table)) : NULL;
    if (*out)
        *(struct go_table *)*out = table;
    return table.file && !*out ? -ENOMEM : 0;
}

static const struct file_hooks go_file_hooks = {
    .what = "Go tables",
    .open = open_table,
    .rule = go_frames_rule,
    .describe = go_names_describe,
};

/* A standard package has no dot in its path, and lies in a folder of that path under src/. */
static bool is_library(const char *name, const char *file)
{
    char folder[256];

    if (!text_ends_with(file, ".go") && !text_ends_with(file, ".s"))
        return false;
    (void)snprintf(folder, sizeof(folder), "/src/%.*s/", (int)strcspn(name, "."), name);
    return text_starts_with(name, "runtime.") || text_starts_with(name, "internal/") ||
           strstr(file, "@v") || (strstr(file, folder) && !text_starts_with(name, "main."));
}

static const struct activity_rule activities[] = {
    {"gc", RUNNABLE,
     .frames = "runtime.gcBgMarkWorker*|runtime.gcAssistAlloc*|runtime.gcDrain*|runtime.gcStart*|"
               "runtime.gcMarkDone*|runtime.gcMarkTermination*|runtime.bgsweep|runtime.sweepone"},
    {0},
};

const struct runtime go_runtime = {
    .process = &go_process_hooks,
    .file = &go_file_hooks,
    .activities = activities,
    .is_library = is_library,
    .functions = {"runtime.asmcgocall", "runtime.systemstack", "runtime.morestack"},
    .own_stop = "the program had only just started, or was sampled as it changed stacks",
    .tasks.library =
        "runtime.*|runtime/*|internal/*|sync.*|time.*|context.*|net.*|os.*|io.*|bufio.*|"
        "syscall.*|crypto/tls.*|net/textproto.*",
    .waits =
        {
            .lock = "runtime.lock2",
            .condition = "runtime.notesleep|runtime.notetsleep*",
        },
};
