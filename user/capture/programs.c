#include "capture/programs.h"

#include "base/clock.h"
#include "capture/broker.h"
#include "capture/features.h"
#include "dwell.skel.h"
#include "runtimes/runtime.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

/*
 * Off-CPU captures allowed each second: on one CPU, either a number or so many for each tick if
 * that is more; and on all CPUs together, which is what one reader keeps up with.
 */
struct wait_allowance {
    int64_t each_cpu, each_tick, all_cpus;
};

static const struct wait_allowance short_waits = {600, 4, 16000};
static const struct wait_allowance long_waits = {1000, 4, 32000};
/* Read over a minute, these are as precise as the usual ones are over ten seconds. */
static const struct wait_allowance thrifty_short_waits = {100, 1, 16000};

#define AFTER_RUSH_NS NS_PER_S

DEFINE_CLEANUP(struct dwell_bpf, dwell_bpf__destroy)

static uint64_t capture_cost_ns(const struct wait_allowance *allowance, int64_t tick_ns)
{
    int64_t online = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    int64_t each = MAX(allowance->each_cpu, allowance->each_tick * NS_PER_S / tick_ns);

    return (uint64_t)(NS_PER_S / MAX(MIN(each, allowance->all_cpus / online), 1));
}

static struct settings choose_settings(const struct programs_options *options)
{
    struct settings settings = {
        .tick_ns = (uint64_t)options->tick_ns,
        .ring_size = options->ring_size,
        .cgroup_id = target_cgroup_id(options->target),
        .target = target_spec(options->target)->kind,
        .no_children = options->no_children,
        .own_pid = (uint32_t)getpid(),
        .wakers = options->wakers,
    };

    settings.capture_cost_ns[BUDGET_SHORT] =
        capture_cost_ns(options->thrifty ? &thrifty_short_waits : &short_waits, options->tick_ns);
    settings.capture_cost_ns[BUDGET_LONG] = capture_cost_ns(&long_waits, options->tick_ns);
    for (size_t i = 0; runtime_table[i] && !runtimes_are_off(); i++)
        settings.loaded_walkers |=
            runtime_table[i]->process ? 1U << runtime_table[i]->process->walker : 0;
    return settings;
}

static void configure(struct dwell_bpf *bpf, const struct programs_options *options,
                      struct tracepoints present, enum hook hook)
{
    const struct target_spec *spec = target_spec(options->target);
    bool fallback = hook == HOOK_SWITCH_OUT;

    bpf->rodata->settings = choose_settings(options);
    bpf->rodata->settings.rings_bell = hook == HOOK_INTERRUPT;
    bpf_program__set_autoload(bpf->progs.dwell_bell, hook == HOOK_INTERRUPT);
    bpf_map__set_max_entries(bpf->maps.ring, options->ring_size);
    bpf_map__set_max_entries(bpf->maps.wanted, (uint32_t)MAX(spec->id_count, 1));
    bpf_program__set_autoload(bpf->progs.dwell_switched_in,
                              hook == HOOK_TRACEPOINT ||
                                  (hook == HOOK_INTERRUPT && present.switch_exit));
    bpf_program__set_autoload(bpf->progs.dwell_finish_switch, hook == HOOK_KPROBE);
    bpf_program__set_autoload(bpf->progs.dwell_switch, !fallback);
    bpf_program__set_autoload(bpf->progs.dwell_waking, !fallback);
    bpf_program__set_autoload(bpf->progs.dwell_switch_out, fallback);
    bpf_program__set_autoload(bpf->progs.dwell_waking_out, fallback);
    bpf_program__set_autoload(bpf->progs.dwell_cgroup_move, spec->kind == TARGET_CGROUP);
}

static int name_targets(struct dwell_bpf *bpf, const struct target_spec *spec)
{
    const uint64_t unseen = 0;
    int result = 0;

    for (size_t i = 0; i < spec->id_count && result == 0; i++)
        result = bpf_map__update_elem(bpf->maps.wanted, &spec->ids[i], sizeof(spec->ids[i]),
                                      &unseen, sizeof(unseen), BPF_ANY);
    bpf->bss->shared.adopting = true;
    return result;
}

static int attach_probe(struct dwell_bpf *bpf)
{
    CLEANUP(close_p) int fd = broker_open(&(struct event_request){.kind = EVENT_SWITCH_PROBE});

    if (fd >= 0)
        bpf->links.dwell_finish_switch =
            bpf_program__attach_perf_event(bpf->progs.dwell_finish_switch, fd);
    if (!bpf->links.dwell_finish_switch)
        return -ENOENT;
    (void)take_fd(&fd); /* the link closes it */
    return 0;
}

/* Returns -ENOENT if the kernel has no such hook. */
static int load_with(const struct programs_options *options, struct tracepoints present,
                     enum hook hook, struct dwell_bpf **out)
{
    char function[KERNEL_NAME_MAX];

    if ((hook == HOOK_INTERRUPT && !present.prompt_work) ||
        (hook == HOOK_TRACEPOINT && !present.switch_exit) ||
        (hook == HOOK_KPROBE && !kernel_find_switch_function(function)))
        return -ENOENT;

    CLEANUP(dwell_bpf__destroy_p) struct dwell_bpf *bpf = dwell_bpf__open();
    if (!bpf)
        return -errno;
    configure(bpf, options, present, hook);
    int result = dwell_bpf__load(bpf);
    if (result == 0)
        result = name_targets(bpf, target_spec(options->target));
    if (result == 0)
        result = dwell_bpf__attach(bpf);
    if (result == 0 && hook == HOOK_KPROBE)
        result = attach_probe(bpf);
    if (result == 0)
        *out = TAKE(bpf);
    return result;
}

static int explain(int result, const char *forced, struct error *error)
{
    if (forced && result == -ENOENT)
        return error_set(
            error, result,
            "DWELL_HOOK asks for '%s', which isn't a hook that this kernel has; unset it", forced);
    if (result == -EPERM)
        return error_set(error, result,
                         "the kernel refuses BPF programs; lift any lockdown, seccomp filter or "
                         "security module that forbids them");
    if (result == -ENOMEM)
        return error_set(error, result, "no memory for the BPF maps; try a smaller --buffer-size");
    if (result == -EMFILE)
        return error_system(error, result, "can't load the BPF programs");
    if (kernel_check_features(error) < 0)
        return -ENOTSUP;
    if (result == -ENOSYS)
        return error_set(error, result,
                         "this kernel has no BPF; boot one built with CONFIG_BPF_SYSCALL=y");
    return error_set(error, result,
                     "can't load the BPF programs: %s; DWELL_DEBUG=1 shows the kernel's reasons",
                     strerror(-result));
}

int programs_load(const struct programs_options *options, struct dwell_bpf **out, enum hook *hook,
                  struct error *error)
{
    const char *forced = secure_getenv("DWELL_HOOK");
    struct tracepoints present = kernel_tracepoints();
    int result = -ENOENT;

    if (forced && !*forced)
        forced = NULL;
    for (int next = 0; next < HOOK_COUNT && result == -ENOENT; next++) {
        if (forced && strcmp(forced, hook_name((enum hook)next)) != 0)
            continue;
        result = load_with(options, present, (enum hook)next, out);
        if (result == 0)
            *hook = (enum hook)next;
    }
    /* The kernel's types took some 10 MB, which the heap would keep. */
    malloc_trim(0);
    return result < 0 ? explain(result, forced, error) : 0;
}

void programs_tend_backstop(struct dwell_bpf *bpf)
{
    struct bpf_link **link = &bpf->links.dwell_switched_in;
    const volatile struct shared *shared = &bpf->bss->shared;
    bool wanted = monotonic_ns() - shared->last_rush_ns > AFTER_RUSH_NS ||
                  *(secure_getenv("DWELL_BACKSTOP") ?: "");

    if (!bpf->rodata->settings.rings_bell || !bpf_program__autoload(bpf->progs.dwell_switched_in))
        return;
    if (!wanted)
        bpf_link__destroy(TAKE(*link));
    else if (!*link)
        *link = bpf_program__attach(bpf->progs.dwell_switched_in);
}
