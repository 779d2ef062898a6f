/* dwell check */
#include "base/linkage.h"
#include "capture/broker.h"
#include "capture/capture.h"
#include "capture/features.h"
#include "capture/privileges.h"
#include "cli/cli.h"
#include "symbols/sandbox.h"
#include "symbols/symbols.h"

#include <linux/capability.h>
#include <sys/utsname.h>

static const char *const hook_descriptions[HOOK_COUNT] = {
    [HOOK_INTERRUPT] = "interrupt after a sampled switch: a wait's stack is taken as it ends",
    [HOOK_TRACEPOINT] = "tracepoint sched_exit_tp: a wait's stack is taken as it ends",
    [HOOK_KPROBE] = "kprobe on finish_task_switch: a wait's stack is taken as it ends",
    [HOOK_SWITCH_OUT] = ("switch-out: a wait's stack is taken before its length is known, so under "
                         "load short waits are noisier; Linux 6.16, or CONFIG_KPROBES, mends that"),
};

static void say(const char *verdict, const char *subject, const char *text)
{
    printf("%-8s %-15s %s\n", verdict, subject, text);
}

static bool require(const char *subject, int result, const struct error *error, const char *fine)
{
    say(result < 0 ? "MISSING" : "ok", subject, result < 0 ? error_text(error, result) : fine);
    return result >= 0;
}

static void prefer(const char *subject, bool present, const char *fine, const char *lacking)
{
    say(present ? "ok" : "limited", subject, present ? fine : lacking);
}

/* Whether recording works is left to the attempt, which is better evidence than a type's name. */
static void list_features(void)
{
    const struct kernel_feature *lacking[KERNEL_FEATURES_MAX];
    size_t count = kernel_lacks(lacking);
    char text[256];

    for (size_t i = 0; i < count; i++) {
        (void)snprintf(text, sizeof(text), "lacks %s, so %s; %s brings it", lacking[i]->name,
                       lacking[i]->loss, lacking[i]->origin);
        say(lacking[i]->is_needed ? "MISSING" : "limited", "kernel", text);
    }
    if (count == 0)
        say("ok", "kernel", "has every feature that dwell looks for");
}

static void list_what_static_lacks(void)
{
    say("limited", "debuginfod",
        "this static file can't fetch debug files; those on disk are read");
    say("limited", "user lookup",
        "under sudo, a command gets the home and groups in /etc alone, not LDAP's");
}

static bool try_dropping(void)
{
    char kept[1024], text[sizeof(kept) + 128];
    struct error error = {0};
    bool keeps_all = geteuid() == 0 && !has_capability(CAP_SYS_PTRACE);
    int result = privileges_keep_only(NEED_RECORDING, &error);

    if (result < 0)
        return require("once attached", result, &error, "");
    privileges_list(kept, sizeof(kept));
    (void)snprintf(text, sizeof(text), "sets no_new_privs, and keeps %s%s",
                   *kept ? "only " : "no capability", kept);
    prefer("once attached", !keeps_all, text,
           "sets no_new_privs, but needs all of root's capabilities; add CAP_SYS_PTRACE");
    return true;
}

static bool try_sandbox(void)
{
    struct error error = {0};
    int result = symbols_start(&error);
    bool own_id = sandbox_has_own_id();

    symbols_stop();
    return require("sandbox", result, &error,
                   own_id ? "files are parsed under seccomp, with no capability and another user id"
                          : "files are parsed under seccomp, with no capability but your user id");
}

static void list_extras(void)
{
    prefer(
        "kernel names", kernel_shows_addresses(KALLSYMS_PATH), "/proc/kallsyms shows addresses",
        "the kernel hides its addresses; set kernel.kptr_restrict to 0 or 1, and have CAP_SYSLOG");
    prefer("others' files",
           has_capability(CAP_SYS_PTRACE) &&
               (has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE)),
           "any process's binaries can be read",
           "only your own processes will have names; add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    prefer("deleted files", has_capability(CAP_CHECKPOINT_RESTORE),
           "a library can be read after it was deleted or replaced",
           "a library that was deleted or replaced will have no names; add CAP_CHECKPOINT_RESTORE");
    prefer("priority", has_capability(CAP_SYS_NICE), "dwell can run ahead of a busy target",
           "a busy machine may starve dwell, and samples be lost; add CAP_SYS_NICE");
    prefer("cgroups",
           access("/sys/fs/cgroup/cgroup.procs", F_OK) == 0 ||
               access("/sys/fs/cgroup/unified/cgroup.procs", F_OK) == 0,
           "cgroup v2 is mounted",
           "--cgroup needs cgroup v2; mount -t cgroup2 none /sys/fs/cgroup");
}

/* The target is a command that never comes, so nothing is traced. */
static bool try_capture(void)
{
    const uint32_t self = (uint32_t)getpid();
    const struct target_spec spec = {TARGET_COMMAND, &self, 1, "dwell"};
    CLEANUP(target_free_p) struct target *target = NULL;
    CLEANUP(capture_free_p) struct capture *capture = NULL;
    struct error error = {0};
    int result = target_open(&spec, &target, &error);

    if (result == 0)
        result = broker_start(&error);
    if (result == 0) {
        struct capture_options options = {
            .target = target, .frequency_hz = 1, .buffer_size = CAPTURE_MIN_BUFFER, .wakers = true};
        result = capture_new(&options, &(struct capture_handlers){0}, &capture, &error);
    }
    broker_stop();
    if (!require("BPF and timers", result, &error, "the programs load and attach"))
        return false;

    const char *hook = hook_descriptions[capture_hook(capture)];
    prefer("hook", capture_hook(capture) != HOOK_SWITCH_OUT, hook, hook);
    return true;
}

int command_check(const struct arguments *arguments)
{
    struct utsname system = {0};
    struct error error = {0};

    (void)arguments;
    uname(&system);
    printf("dwell " DWELL_VERSION " on Linux %s\n", system.release);
    bool ready = require("BTF", kernel_check_btf(&error), &error, "the kernel describes its types");
    if (ready)
        list_features();
    ready &= require("privileges", kernel_check_privileges(&error), &error, "enough to record");
    ready = ready && try_sandbox() && try_capture() && try_dropping();
    if (ready)
        list_extras();
    if (linkage_is_static())
        list_what_static_lacks();
    puts(ready ? "Recording will work."
               : "Recording won't work until that is mended. 'dwell report' needs none of it.");
    return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}
