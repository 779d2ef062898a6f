/* Which part of a recording to look at, and how to show its stacks. A zeroed view shows it all. */
#pragma once

#include "base/clock_time.h"
#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum view_mode {
    MODE_WALL,
    MODE_CPU,
    MODE_OFF_CPU,
    MODE_GIL,
};

/* The frames that stacks start with. */
enum view_roots {
    BY_DEFAULT, /* as BY_PROCESS, but formats with a timeline keep threads apart */
    BY_HOST,    /* the host, then the process */
    BY_CGROUP,  /* its unit, container or pod, then the process */
    BY_PROCESS,
    BY_THREAD,
    BY_NONE,
};

enum view_code {
    CODE_ALL,
    CODE_SCRIPT,            /* only the frames of interpreted and JIT-compiled languages */
    CODE_SCRIPT_AND_NATIVE, /* one <native> frame for each run of other code */
};

/* All pointers are borrowed, and must outlast any profile made with the view. */
struct view {
    enum view_mode mode;
    enum view_roots by;
    enum view_code code;
    const char *language; /* the id of the only one that `code` keeps, or NULL for all */

    /* A thread is kept if it is in either list (or both are empty), and the regexes match. */
    const uint32_t *pids, *tids;
    size_t pid_count, tid_count;
    const char *comm;   /* a regex for the process's or the thread's name, or NULL */
    const char *cgroup; /* one for its cgroup's path or title, or NULL */

    /* From the first recording's start, or if negative from the last one's end. */
    int64_t from_ns, to_ns;
    bool has_to;
    struct clock_time from_clock, to_clock; /* each, if it has a text, is used instead */
    int64_t longest_ns;                     /* a longer window is refused; 0 for no limit */

    bool hide_idle, no_kernel, no_gc, lines, wakers, causes;
    /* Only the time that the end waited for. The filters then choose whose end that is. */
    bool critical_path;
    bool tasks; /* task time in place of thread time: see profile/tasks.h */

    const char *const *activities; /* each "NAME=REGEX" */
    size_t activity_count;

    const struct function_namer *namer; /* for functions that were recorded unnamed, or NULL */

    /* Splits frames by line, as `lines` does, and by whether they were inlined; labels show
     * neither. */
    bool call_sites;
    bool stacks_only;  /* nothing will ask why waits lasted, so only `causes` works that out */
    bool may_be_empty; /* otherwise it is an error if the filters leave no thread */
    bool timeline;     /* also keep each sample and ledger slice, which costs memory */
};

static inline bool view_has_window(const struct view *view)
{
    return view->from_ns || view->has_to || view->from_clock.text || view->to_clock.text;
}

/* "wall", "cpu", "off-cpu" or "gil". */
const char *view_mode_name(enum view_mode mode);
