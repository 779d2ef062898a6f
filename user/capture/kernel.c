#include "capture/kernel.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <sys/capability.h>

const char *hook_name(enum hook hook)
{
    static const char *const names[HOOK_COUNT] = {"interrupt", "tracepoint", "kprobe",
                                                  "switch-out"};

    return names[hook];
}

bool has_capability(int capability)
{
    cap_t held = cap_get_proc();
    cap_flag_value_t value = CAP_CLEAR;

    cap_get_flag(held, capability, CAP_EFFECTIVE, &value);
    cap_free(held);
    return value == CAP_SET;
}

/* Root in a user namespace has every capability, and none that counts for BPF. */
static bool in_user_namespace(void)
{
    CLEANUP(fclose_p) FILE *file = fopen("/proc/self/uid_map", "re");
    char line[64];

    return file && !(fgets(line, sizeof(line), file) && strstr(line, " 4294967295"));
}

int kernel_check_privileges(struct error *error)
{
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return error_set(error, EPERM, "recording needs root, or CAP_BPF and CAP_PERFMON; %s",
                         geteuid() ? "run it with sudo"
                                   : "give this container both, or run dwell on the host");
    if (in_user_namespace())
        return error_set(error, EPERM,
                         "recording is impossible inside a user namespace; run dwell on the host");
    return 0;
}

bool kernel_reserves_events(void)
{
    /* Only Debian's and Ubuntu's patches give a meaning to levels above 2. */
    return kernel_setting("/proc/sys/kernel/perf_event_paranoid", 0) > 2;
}

int kernel_check_btf(struct error *error)
{
    if (access(KERNEL_BTF, R_OK) == 0)
        return 0;
    return error_set(error, ENOTSUP,
                     "this kernel has no BTF (%s is missing); boot one built with "
                     "CONFIG_DEBUG_INFO_BTF=y, as the main distributions' are",
                     KERNEL_BTF);
}

static bool has_type(const struct btf *btf, const char *name)
{
    return btf && btf__find_by_name_kind(btf, name, BTF_KIND_TYPEDEF) > 0;
}

struct tracepoints kernel_tracepoints(void)
{
    struct btf *btf = btf__parse_raw(KERNEL_BTF);
    struct tracepoints found = {
        .switch_exit = has_type(btf, "btf_trace_sched_exit_tp"),
        /* A real-time kernel leaves such work to a thread. */
        .prompt_work =
            has_type(btf, "btf_trace_irq_work_entry") && !kernel_setting("/sys/kernel/realtime", 0),
    };

    btf__free(btf);
    return found;
}

bool kernel_find_switch_function(char name[KERNEL_NAME_MAX])
{
    static const char wanted[] = " finish_task_switch";
    char line[512];

    if (access(KERNEL_KPROBES, F_OK) < 0)
        return false;
    CLEANUP(fclose_p) FILE *file = fopen(KALLSYMS_PATH, "re");
    while (file && fgets(line, sizeof(line), file)) {
        char *found = strstr(line, wanted);
        if (!found || !strchr(".\n", found[sizeof(wanted) - 1]) || strstr(found, ".cold"))
            continue;
        found[strcspn(found, "\n")] = '\0';
        return snprintf(name, KERNEL_NAME_MAX, "%s", found + 1) < KERNEL_NAME_MAX;
    }
    return false;
}

bool kernel_shows_addresses(const char *kallsyms_path)
{
    CLEANUP(fclose_p) FILE *file = fopen(kallsyms_path, "re");
    char line[512];

    /* Per-CPU variables may come first, and theirs are small offsets. */
    while (file && fgets(line, sizeof(line), file))
        if (strstr(line, " T "))
            return strtoull(line, NULL, 16) != 0;
    return false;
}

long kernel_setting(const char *path, long otherwise)
{
    CLEANUP(fclose_p) FILE *file = fopen(path, "re");
    char line[32];

    return file && fgets(line, sizeof(line), file) ? strtol(line, NULL, 10) : otherwise;
}
