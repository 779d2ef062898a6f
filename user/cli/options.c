/* The table of options. Within a heading, --help lists them in this order. */
#include "cli/options.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "monitor/monitor.h"
#include "store/rows.h"
#include "top/spool.h"

#define RECORDERS (RECORD | TOP | MONITOR)
#define READERS (REPORT | DIFF)
#define WRITERS (RECORD | READERS)
#define VIEWERS (WRITERS | TOP)

#define INTO(member) offsetof(struct arguments, member)
#define FLAG(member) NULL, TAKES_NOTHING, INTO(member)
#define CHOICES(...)                 \
    .choices = (const char *const[]) \
    {                                \
        __VA_ARGS__, NULL            \
    }

/* Each list is in the order of its enum. */
#define ROOTS CHOICES("host", "cgroup", "process", "thread", "none"), .least = BY_HOST

const char *const option_headings[GROUP_COUNT] = {
    [GROUP_TARGET] = "Target (the whole system, without one)",
    [GROUP_CAPTURE] = "Capture",
    [GROUP_FOLDER] = "Folder",
    [GROUP_INPUT] = "Input",
    [GROUP_COMPARISON] = "Comparison",
    [GROUP_OUTPUT] = "Output",
    [GROUP_VIEW] = "View",
    [GROUP_HTTP] = "HTTP (/metrics and /debug/pprof/profile?seconds=N)",
};

/* clang-format off */
const struct option_row option_rows[] = {
    {RECORDERS | DUMP, GROUP_TARGET, 'p', "pid", "PID,...", TAKES_IDS, INTO(pids),
     .help = "these processes and all their descendants"},
    {RECORDERS | DUMP, GROUP_TARGET, 0, "no-children", FLAG(no_children),
     .help = "leave out the descendants of those processes, or of the COMMAND"},
    {RECORDERS | DUMP, GROUP_TARGET, 't', "tid", "TID,...", TAKES_IDS, INTO(tids),
     .help = "just these threads"},
    {RECORDERS | DUMP, GROUP_TARGET, 0, "cgroup", "PATH", TAKES_TEXTS, INTO(cgroups),
     .help = "a cgroup v2 subtree"},
    {RECORDERS | DUMP, GROUP_TARGET, 0, "as-root", FLAG(as_root),
     .help = "run the COMMAND after -- as root; under sudo it otherwise runs as you"},

    {RECORDERS, GROUP_CAPTURE, 'F', "frequency", "HZ", TAKES_NUMBER, INTO(frequency),
     .help = "samples a second", .initial = "99", .least = 1, .most = CAPTURE_MAX_FREQUENCY},
    {RECORDERS, GROUP_CAPTURE, 0, "wakers", FLAG(view.wakers),
     .help = "also record, and show, the stack that ended each sampled wait"},
    {RECORDERS, GROUP_CAPTURE, 0, "buffer-size", "SIZE", TAKES_SIZE, INTO(buffer_size),
     .help = "the kernel's buffer, such as 64M; raise it if samples are lost",
     .least = CAPTURE_MIN_BUFFER, .most = CAPTURE_MAX_BUFFER, .expects = "a size from 1M to 1G"},
    {RECORD | TOP, GROUP_CAPTURE, 'd', "duration", "TIME", TAKES_TIME, INTO(duration),
     .help = "10, 500ms, 2m; otherwise until the target ends, or Ctrl-C",
     .least = 1, .expects = "a time such as 10, 500ms or 2m"},
    {DUMP, GROUP_CAPTURE, 'd', "delay", "TIME", TAKES_TIME, INTO(duration),
     .help = "wait this long first; a COMMAND gets a second otherwise",
     .least = 1, .expects = "a time such as 10, 500ms or 2m"},
    {RECORD, GROUP_CAPTURE, 0, "paused", FLAG(paused),
     .help = "start paused; SIGUSR1 pauses and SIGUSR2 resumes"},
    {RECORD, GROUP_CAPTURE, 0, "realtime-stats", FLAG(realtime_stats),
     .help = "print the rate, the losses and dwell's own CPU use each second"},
    {TOP, GROUP_CAPTURE, 'n', "count", "COUNT", TAKES_NUMBER, INTO(refreshes),
     .help = "stop after this many refreshes or snapshots",
     .least = 1, .expects = "a whole number above 0"},
    {TOP, GROUP_CAPTURE, 0, "max-size", "SIZE", TAKES_SIZE, INTO(max_size),
     .help = "keep about this much in TMPDIR for saving", .initial = "64M", .needs_unit = true,
     .least = SPOOL_SMALLEST_SIZE, .expects = "a size of 128K or more"},

    {MONITOR, GROUP_FOLDER, 0, "dir", "DIR", TAKES_TEXT, INTO(dir),
     .help = "made if need be; only a monitor's own files are ever deleted"},
    {MONITOR, GROUP_FOLDER, 0, "keep", "TIME", TAKES_TIME, INTO(keep),
     .help = "delete recordings older than this", .initial = "24h", .needs_unit = true,
     .least = NS_PER_S, .expects = "a time of 1s or more, such as 10m or 7d"},
    {MONITOR, GROUP_FOLDER, 0, "max-size", "SIZE", TAKES_SIZE, INTO(max_size),
     .help = "thin the oldest, and at last delete them, to stay under this", .initial = "1G", .needs_unit = true,
     .least = MONITOR_SMALLEST_SIZE, .expects = "a size of 1M or more"},
    {MONITOR, GROUP_FOLDER, 0, "rotate", "TIME", TAKES_TIME, INTO(rotate),
     .help = "start a new recording this often (default 1m)",
     .least = NS_PER_S, .expects = "a time of 1s or more, such as 10m"},

    {READERS, GROUP_INPUT, 0, "symbols", "DIR", TAKES_TEXTS, INTO(symbols),
     .help = "name unnamed functions from the programs and debug files here; may be repeated"},
    {READERS, GROUP_INPUT, 0, "measure", "NAME", TAKES_TEXT, INTO(measure),
     .help = "which event of perf's text, or sample type of a pprof file, to read"},

    {DIFF, GROUP_COMPARISON, 0, "before", "WHEN..WHEN", TAKES_TEXT, INTO(before),
     .help = "the window of BEFORE, such as 10:00..10:05"},
    {DIFF, GROUP_COMPARISON, 0, "after", "WHEN..WHEN", TAKES_TEXT, INTO(after),
     .help = "the window of AFTER; with both, one recording or folder is enough"},
    {DIFF, GROUP_COMPARISON, 'n', "normalise", FLAG(normalise),
     .help = "scale AFTER to BEFORE's duration, to compare rates"},
    {DIFF, GROUP_COMPARISON, 0, "normalize", FLAG(normalise), .help = NULL},
    {DIFF, GROUP_COMPARISON, 0, "fail-over", "PERCENT", TAKES_PERCENT, INTO(fail_over),
     .help = "exit with 3 if a function is significantly slower, by more than this",
     .expects = "a percentage such as 10 or 2.5"},
    {DIFF, GROUP_COMPARISON, 0, "threshold", "PERCENT", TAKES_PERCENT, INTO(threshold),
     .help = "how much runs differ anyway", .initial = "10",
     .most = 100 * PERCENT_UNITS, .expects = "a percentage from 0 to 100"},

    {RECORD, GROUP_OUTPUT, 'o', "output", "FILE", TAKES_TEXTS, INTO(outputs),
     .help = "write here, in the format that the ending names; may be repeated "
             "(default " STORE_DEFAULT_PATH ")"},
    {READERS, GROUP_OUTPUT, 'o', "output", "FILE", TAKES_TEXTS, INTO(outputs),
     .help = "write here, in the format that the ending names; may be repeated"},
    {RECORD | REPORT, GROUP_OUTPUT, 'f', "format", "FORMAT", TAKES_FORMAT, INTO(format),
     .help = "the format; with several outputs, of those whose ending names none"},
    {DIFF, GROUP_OUTPUT, 'f', "format", "FORMAT", TAKES_TEXT, INTO(format),
     .help = "the format; with several outputs, of those whose ending names none",
     CHOICES("text", "json", "html", "svg")},
    {DUMP, GROUP_OUTPUT, 'f', "format", "FORMAT", TAKES_TEXT, INTO(format),
     .help = "the format", CHOICES("text", "json")},
    {DUMP, GROUP_OUTPUT, 0, "limit", "N", TAKES_NUMBER, INTO(limit),
     .help = "threads to list for each stack; 0 for all", .expects = "a number of threads"},
    {TOP, GROUP_OUTPUT, 0, "plain", FLAG(plain),
     .help = "print snapshots, even on a terminal"},
    {VIEWERS | MONITOR | DUMP, GROUP_OUTPUT, 'q', "quiet", FLAG(quiet),
     .help = "only warnings and errors on standard error"},

    {READERS, GROUP_VIEW, 'p', "pid", "PID,...", TAKES_IDS, INTO(pids),
     .help = "only these processes"},
    {READERS, GROUP_VIEW, 't', "tid", "TID,...", TAKES_IDS, INTO(tids),
     .help = "only these threads"},
    {VIEWERS, GROUP_VIEW, 0, "mode", "MODE", TAKES_CHOICE, INTO(view.mode),
     .help = "which time to show", .initial = "wall", CHOICES("wall", "cpu", "off-cpu", "gil")},
    {VIEWERS | DUMP, GROUP_VIEW, 0, "tasks", FLAG(view.tasks),
     .help = "the time of asyncio tasks, goroutines and greenlets, not of threads"},
    {VIEWERS | DUMP, GROUP_VIEW, 0, "comm", "REGEX", TAKES_TEXT, INTO(view.comm),
     .help = "only processes or threads with a matching name"},
    {READERS, GROUP_VIEW, 0, "cgroup", "REGEX", TAKES_TEXT, INTO(view.cgroup),
     .help = "only a matching unit, container, pod or cgroup path"},
    {WRITERS, GROUP_VIEW, 0, "from", "WHEN", TAKES_TEXT, INTO(from),
     .help = "leave out what came before: 1.5 from the start, -5m from the end, or 10:42"},
    {WRITERS, GROUP_VIEW, 0, "to", "WHEN", TAKES_TEXT, INTO(to),
     .help = "leave out what came after"},
    {TOP, GROUP_VIEW, 0, "since-start", FLAG(since_start),
     .help = "show all time so far, not just the last second"},
    {RECORD | REPORT, GROUP_VIEW, 0, "by", "ROOT", TAKES_CHOICE, INTO(view.by),
     .help = "the frames that stacks start with, by default the process", ROOTS},
    /* Two builds of a program often have different names. */
    {DIFF, GROUP_VIEW, 0, "by", "ROOT", TAKES_CHOICE, INTO(view.by),
     .help = "the frames that stacks start with", .initial = "none", ROOTS},
    {TOP, GROUP_VIEW, 0, "by", "ROWS", TAKES_CHOICE, INTO(view.by),
     .help = "what has a row, by default each thread",
     CHOICES("process", "thread", "none"), .least = BY_PROCESS},
    {VIEWERS, GROUP_VIEW, 0, "hide-idle", FLAG(view.hide_idle),
     .help = "leave out threads that never ran"},
    {VIEWERS | DUMP, GROUP_VIEW, 0, "no-kernel", FLAG(view.no_kernel),
     .help = "leave out kernel frames"},
    {VIEWERS | DUMP, GROUP_VIEW, 0, "script", NULL, TAKES_LEVEL, INTO(view.code),
     .help = "frames of interpreted and JIT-compiled languages only", .least = CODE_SCRIPT},
    {VIEWERS | DUMP, GROUP_VIEW, 0, "python", NULL, TAKES_OWN_NAME, INTO(view.language),
     .help = "Python frames only"},
    {VIEWERS | DUMP, GROUP_VIEW, 0, "native", NULL, TAKES_LEVEL, INTO(view.code),
     .help = "as --script, with <native> for each run of other code",
     .least = CODE_SCRIPT_AND_NATIVE},
    {VIEWERS, GROUP_VIEW, 0, "no-gc", FLAG(view.no_gc),
     .help = "no <GC> frames"},
    {VIEWERS, GROUP_VIEW, 0, "lines", FLAG(view.lines),
     .help = "split functions by source line"},
    {READERS, GROUP_VIEW, 0, "wakers", FLAG(view.wakers),
     .help = "continue each wait with the stack that ended it"},
    {VIEWERS, GROUP_VIEW, 0, "causes", FLAG(view.causes),
     .help = "continue each wait with what it was on, and who held it up"},
    {WRITERS, GROUP_VIEW, 0, "critical-path", FLAG(view.critical_path),
     .help = "only the time that the end of the command, or of -t TID, waited for"},
    {VIEWERS, GROUP_VIEW, 0, "activity", "NAME=REGEX", TAKES_TEXTS, INTO(activities),
     .help = "count time under matching frames as an activity; may be repeated"},
    {VIEWERS, GROUP_VIEW, 0, "sort", "KEY", TAKES_CHOICE, INTO(export.sort),
     .help = "the order of a summary's functions", .least = SORT_SELF,
     CHOICES("self", "total", "cpu", "cpu-total", "off-cpu", "off-cpu-total", "name")},
    {VIEWERS, GROUP_VIEW, 0, "limit", "N", TAKES_NUMBER, INTO(limit),
     .help = "rows in each text table; 0 for all", .expects = "a number of rows"},
    {WRITERS, GROUP_VIEW, 0, "split-paths", FLAG(export.split_paths),
     .help = "pstats: one entry for each call path"},
    {WRITERS, GROUP_VIEW, 0, "merge-paths", FLAG(export.merge_paths),
     .help = "pstats: one entry for each function"},

    {MONITOR, GROUP_HTTP, 0, "listen", "ADDR:PORT", TAKES_TEXT, INTO(listen),
     .help = "such as 127.0.0.1:9935 or [::1]:9935; port 0 picks a free one"},
    {MONITOR, GROUP_HTTP, 0, "token-file", "FILE", TAKES_TEXT, INTO(token_file),
     .help = "requests need this token, as a bearer token or a password"},
    {MONITOR, GROUP_HTTP, 0, "no-auth", FLAG(no_auth),
     .help = "let anyone who can connect see what every user runs"},
    {MONITOR, GROUP_HTTP, 0, "per-thread", FLAG(per_thread),
     .help = "add a thread label to the counters"},
    {MONITOR, GROUP_HTTP, 0, "per-cgroup", FLAG(per_cgroup),
     .help = "add a label for the unit, container or pod"},
    {MONITOR, GROUP_HTTP, 0, "max-series", "N", TAKES_NUMBER, INTO(max_series),
     .help = "count the rest under \"other\"", .initial = "5000",
     .least = COUNTERS_FEWEST_SERIES, .most = 1000000},
    {MONITOR, GROUP_HTTP, 0, "activity", "NAME=REGEX", TAKES_TEXTS, INTO(activities),
     .help = "also count time under matching frames; may be repeated"},

    {~0U, GROUP_OUTPUT, 'h', "help", FLAG(help), .help = "show this help"},
    {0},
};
/* clang-format on */

const char *option_choice(const struct option_row *row, size_t index)
{
    if (row->kind == TAKES_FORMAT)
        return formats[index].name;
    return row->choices ? row->choices[index] : NULL;
}

const char *option_list_choices(const struct option_row *row, char *text, size_t size)
{
    size_t used = 0;

    *text = '\0';
    for (size_t i = 0; option_choice(row, i) && used < size; i++) {
        const char *joint = option_choice(row, i + 1) ? ", " : " or ";

        used += (size_t)snprintf(text + used, size - used, "%s%s", i ? joint : "",
                                 option_choice(row, i));
    }
    return text;
}
