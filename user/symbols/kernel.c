#include "symbols/kernel.h"

#include "base/clock.h"
#include "base/map.h"
#include "capture/kernel.h"
#include "snapshot_record.h"
#include "symbols/arch.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_jit.h"
#include "symbols/names.h"

#include <errno.h>
#include <string.h>

#define MODULES_CHECK_NS (100 * NS_PER_MS)
/* Reading the list takes 50 ms or more, so the pause between readings doubles. */
#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (16 * NS_PER_S)

struct kernel_symbols {
    /* Held open: the kernel decides at open whether to show addresses, and privileges may go. */
    FILE *kallsyms_file, *modules_file;
    struct kallsyms table;
    struct kernel_jit *jit;

    bool loaded;
    bool outdated; /* code outside the kernel's own image has changed since the table was read */
    bool met_outside_code;
    uint64_t modules_hash;
    int64_t next_check_ns, next_read_ns, pause_ns;
};

static const struct kernel_frame unknown_frame = {"[unknown]", "[kernel]", false};

DEFINE_CLEANUP(struct kernel_symbols, kernel_symbols_free)

/* Hashes each module's name and address, but not its count of users, which changes freely. */
static uint64_t hash_modules(FILE *file)
{
    uint64_t hash = 0;
    char line[4096];

    /* Without the flush, a file that fits stdio's buffer wouldn't be read again. */
    if (!file || fflush(file) != 0 || fseek(file, 0, SEEK_SET) < 0)
        return 0;
    while (fgets(line, sizeof(line), file)) {
        const char *address = strstr(line, " 0x");

        hash += hash_bytes(line, strcspn(line, " ")) ^ (address ? strtoull(address, NULL, 16) : 0);
    }
    return hash;
}

static void read_table(struct kernel_symbols *symbols)
{
    if (monotonic_ns() < symbols->next_read_ns)
        return;
    symbols->modules_hash = hash_modules(symbols->modules_file);
    symbols->loaded = kallsyms_read(&symbols->table, symbols->kallsyms_file) == 0;
    symbols->outdated = false;
    symbols->next_read_ns = monotonic_ns() + symbols->pause_ns;
    symbols->pause_ns = MIN(2 * symbols->pause_ns, LONGEST_PAUSE_NS);
}

int kernel_symbols_open(const char *kallsyms_path, const char *modules_path,
                        const struct warner *warner, struct kernel_symbols **out)
{
    CLEANUP(kernel_symbols_free_p) struct kernel_symbols *symbols = calloc(1, sizeof(*symbols));
    CLEANUP(fclose_p) FILE *file = fopen(kallsyms_path, "re");

    if (!symbols)
        return -ENOMEM;
    if (file && kernel_shows_addresses(kallsyms_path)) {
        symbols->kallsyms_file = TAKE(file);
        symbols->modules_file = fopen(modules_path, "re");
        symbols->pause_ns = FIRST_PAUSE_NS;
        /* Listening starts first, so that code loaded meanwhile is in one or the other. */
        if (kernel_jit_new(&symbols->jit) < 0)
            return -ENOMEM;
        read_table(symbols);
    } else {
        warn_user(warner,
                  "the kernel hides its addresses in %s, so each kernel stack is one frame, "
                  "[kernel]; names need CAP_SYSLOG and kernel.kptr_restrict below 2",
                  kallsyms_path);
    }
    *out = TAKE(symbols);
    return 0;
}

int kernel_symbols_new(const struct warner *warner, struct kernel_symbols **out)
{
    return kernel_symbols_open(KALLSYMS_PATH, "/proc/modules", warner, out);
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    fclose_p(&symbols->kallsyms_file);
    fclose_p(&symbols->modules_file);
    kallsyms_free(&symbols->table);
    kernel_jit_free(symbols->jit);
    free(symbols);
}

/* Returns whether what is known of code outside the kernel's own image may have changed. */
static bool catch_up(struct kernel_symbols *symbols)
{
    int64_t now = monotonic_ns();

    if (!symbols->outdated && now >= symbols->next_check_ns) {
        symbols->next_check_ns = now + MODULES_CHECK_NS;
        symbols->outdated = hash_modules(symbols->modules_file) != symbols->modules_hash;
    }
    if (!symbols->outdated)
        return false;
    read_table(symbols);
    return true;
}

static struct kernel_frame name_address(struct kernel_symbols *symbols, uint64_t address)
{
    struct kallsyms_entry entry;
    bool found = kallsyms_find(&symbols->table, address, &entry);

    if (!found || entry.module[0]) {
        symbols->met_outside_code = true;
        /* An outdated table could give new code its neighbour's name. */
        found = kernel_jit_find(symbols->jit, address, &entry) || (found && !symbols->outdated);
    }
    if (!found)
        return unknown_frame;
    return (struct kernel_frame){entry.name, entry.module[0] ? entry.module : "[kernel]", true};
}

static void name_addresses(struct kernel_symbols *symbols, const uint64_t *addresses, size_t depth,
                           bool waiting, struct kernel_frame *frames)
{
    bool exact = !waiting;

    symbols->met_outside_code = false;
    for (size_t i = 0; i < depth; i++) {
        /* A return address may lie just past the function that made the call. */
        frames[i] = addresses[i] ? name_address(symbols, addresses[i] - !exact) : unknown_frame;
        exact = arch_is_trap_entry(frames[i].name);
    }
}

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (name[0] == (*prefixes)[0] && text_starts_with(name, *prefixes))
            return true;
    return false;
}

/* Programs are listed as bpf_prog_TAG_NAME, with a tag of 16 digits. */
static bool is_program(const struct kernel_frame *frame)
{
    return strcmp(frame->module, "[bpf]") == 0 && text_starts_with(frame->name, "bpf_prog_");
}

/* Any of its functions: one that is interrupted before it has a frame shows without its caller. */
static bool is_own_program(const struct kernel_frame *frame)
{
    static const char *const functions[] = {
#include "bpf_functions.h"
    };
    const char *name = is_program(frame) ? strchr(frame->name + strlen("bpf_prog_"), '_') : NULL;

    for (size_t i = 0; name && i < COUNT_OF(functions); i++)
        if (strcmp(name + 1, functions[i]) == 0)
            return true;
    return false;
}

/* Whether the function only ever runs on the way to a hook of the kinds that dwell uses. */
static bool is_dispatcher(const struct kernel_frame *frame)
{
    static const char *const prefixes[] = {
        "bpf_trace_run",    "__bpf_trace_",      "__traceiter_sched_",    "trace_call_bpf",
        "kprobe_perf_func", "kprobe_dispatcher", "kprobe_ftrace_handler", NULL};

    return starts_with_any(frame->name, prefixes);
}

static bool leads_to_hook(const struct kernel_frame *frame)
{
    static const char *const prefixes[] = {"__traceiter_",
                                           "kprobe_",
                                           "ftrace_",
                                           "arch_ftrace_ops_",
                                           "aggr_pre_handler",
                                           "opt_pre_handler",
                                           "optimized_callback",
                                           NULL};

    return !frame->named || is_dispatcher(frame) || starts_with_any(frame->name, prefixes) ||
           arch_is_breakpoint_handler(frame->name);
}

/* How many of the innermost frames are dwell's hook, what it called, and what led to it. */
static size_t hook_depth(const struct kernel_frame *frames, size_t depth)
{
    bool in_other_program = false;
    size_t cut = 0;

    for (size_t i = 0; i < depth; i++) {
        if (is_own_program(&frames[i]) || (!in_other_program && is_dispatcher(&frames[i])))
            cut = i + 1;
        else if (is_program(&frames[i]))
            in_other_program = true;
    }
    while (cut > 0 && cut < depth && leads_to_hook(&frames[cut]))
        cut++;
    return cut;
}

/* An interrupt that arrives during a hook is no part of it, so each level is cut on its own. */
static size_t drop_hooks(struct kernel_frame *frames, size_t depth)
{
    size_t kept = 0, start = 0;

    for (size_t end = 1; end <= depth; end++) {
        if (end < depth && !arch_is_interrupt_entry(frames[end - 1].name))
            continue;
        for (start += hook_depth(frames + start, end - start); start < end; start++)
            frames[kept++] = frames[start];
    }
    return kept;
}

/*
 * The kernel's locks count as the scheduler's code. Which of a lock's functions are on a stack
 * depends on how it was taken, so one name stands for them all. NULL for any other function.
 */
static const char *lock_name(const char *function)
{
    static const struct {
        const char *name, *prefixes[5];
    } locks[] = {
        {"mutex_lock", {"mutex_lock", "__mutex_lock", "ww_mutex_lock", "__ww_mutex_lock"}},
        {"down_read", {"down_read", "rwsem_down_read", "__percpu_down_read", "ldsem_down_read"}},
        {"down_write", {"down_write", "rwsem_down_write", "percpu_down_write", "ldsem_down_write"}},
        {"rt_mutex_lock", {"rt_mutex_lock", "rt_mutex_slowlock", "rt_spin_lock", "rtlock_slow"}},
        {"down", {"down", "__down"}},
    };

    for (size_t i = 0; i < COUNT_OF(locks); i++)
        if (starts_with_any(function, locks[i].prefixes))
            return locks[i].name;
    return NULL;
}

/*
 * Gives a stack from any hook the shape of one that the kernel took of a sleeping task, but for a
 * frame that names the lock, if it sleeps on one.
 */
static size_t drop_scheduler(const struct kallsyms *table, const uint64_t *addresses,
                             struct kernel_frame *frames, size_t depth)
{
    static const char *const switching[] = {"finish_task_switch", "schedule_tail", "__switch_to",
                                            NULL};
    size_t first = 0, kept = 0;

    while (first < depth && !kallsyms_in_scheduler(table, addresses[first]))
        first++;
    if (first == depth)
        first = addresses[0] == KERNEL_CALLEE_FOLLOWS ? 2 : hook_depth(frames, depth);
    /* A new thread has yet to be in the scheduler when the hook's interrupt comes. */
    if (first + 2 < depth && strstr(frames[first].name, "irq_work"))
        while (first < depth && !arch_is_interrupt_entry(frames[first++].name))
            continue;
    for (size_t i = first; i < depth; i++) {
        struct kernel_frame frame = frames[i];

        if (kallsyms_in_scheduler(table, addresses[i]))
            frame.name = kept ? NULL : lock_name(frame.name);
        if (frame.name && (kept > 0 || !starts_with_any(frame.name, switching)))
            frames[kept++] = frame;
    }
    return kept;
}

bool kernel_symbols_advance(struct kernel_symbols *symbols, int64_t time_ns)
{
    bool changed = false;

    if (symbols->jit)
        symbols->outdated |= !kernel_jit_update(symbols->jit, time_ns, &changed);
    return changed;
}

size_t kernel_symbols_resolve(struct kernel_symbols *symbols, const uint64_t *addresses,
                              size_t depth, bool waiting, struct kernel_frame *frames)
{
    if (depth == 0)
        return 0;
    if (symbols->kallsyms_file && !symbols->loaded)
        read_table(symbols);
    if (!symbols->loaded) {
        frames[0] = (struct kernel_frame){"[kernel]", "[kernel]", false};
        return 1;
    }
    name_addresses(symbols, addresses, depth, waiting, frames);
    if (symbols->met_outside_code && catch_up(symbols))
        name_addresses(symbols, addresses, depth, waiting, frames);
    if (waiting)
        depth = drop_scheduler(&symbols->table, addresses, frames, depth);
    return drop_hooks(frames, depth);
}
