/* What this kernel and user allow. Each check's error gives the cause and the remedy. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Where a wait's stack is taken, best first. */
enum hook {
    HOOK_INTERRUPT,
    HOOK_TRACEPOINT,
    HOOK_KPROBE,
    HOOK_SWITCH_OUT,
};

#define HOOK_COUNT 4
#define KERNEL_NAME_MAX 128
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define KERNEL_KPROBES "/sys/bus/event_source/devices/kprobe"

/* As DWELL_HOOK and recordings spell them. */
const char *hook_name(enum hook hook);

bool has_capability(int capability);
int kernel_check_privileges(struct error *error);
int kernel_check_btf(struct error *error);

/* Whether opening a perf event may take CAP_SYS_ADMIN, and not just CAP_PERFMON. */
bool kernel_reserves_events(void);

struct tracepoints {
    bool switch_exit;
    bool prompt_work; /* the start of an interrupt for deferred work, which comes at once */
};

struct tracepoints kernel_tracepoints(void);

/* The name that the compiler left finish_task_switch with, if kprobes can be put on it. */
bool kernel_find_switch_function(char name[KERNEL_NAME_MAX]);

#define KALLSYMS_PATH "/proc/kallsyms"

bool kernel_shows_addresses(const char *kallsyms_path);

/* The number in a file under /proc/sys or /sys, or `otherwise`. */
long kernel_setting(const char *path, long otherwise);
