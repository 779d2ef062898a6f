#include "capture/features.h"

#include "base/macros.h"
#include "capture/kernel.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

/* Those that are needed come first. */
static const struct kernel_feature features[] = {
    {"BPF for tracing", "CONFIG_BPF_EVENTS=y", "nothing can be traced", true,
     .type = "btf_bpf_probe_read_user"},
    {"task storage", "Linux 5.13", "no thread's time can be kept", true, "task_struct",
     .member = "bpf_storage"},
    {"task states", "Linux 5.14", "no thread's state can be read", true, "task_struct",
     .member = "__state"},
    {"bpf_task_pt_regs", "Linux 5.15", "no user stack can be taken", true,
     .type = "btf_bpf_task_pt_regs"},
    {"bpf_loop", "Linux 5.17", "no stack can be copied", true, .type = "btf_bpf_loop"},
    {"sched_switch's state", "Linux 5.18", "sleep can't be told from waiting for a CPU", true,
     "btf_trace_sched_switch", .parameters = 5},
    {"bpf_copy_from_user_task", "Linux 5.18", "a sleeping thread's stack can't be taken", true,
     .type = "btf_bpf_copy_from_user_task"},
    {"BPF dynamic pointers", "Linux 5.19", "no stack can be sent", true,
     .type = "btf_bpf_ringbuf_reserve_dynptr"},
    {"perf's count of losses", "Linux 6.0", "mappings can't be followed", true, "perf_event",
     .member = "lost_samples"},
    {"scheduler statistics", "CONFIG_SCHED_INFO=y",
     "where the kernel skips a hook, the time goes to the wrong state", false, "sched_info",
     .member = "run_delay"},
    {"group scheduling", "CONFIG_FAIR_GROUP_SCHED=y",
     "where the kernel skips a hook, the time goes to the wrong state", false, "sched_entity",
     .member = "cfs_rq"},
};

_Static_assert(COUNT_OF(features) <= KERNEL_FEATURES_MAX, "they must all fit");

/* Enterprise kernels add members inside nameless unions, so as to keep their modules working. */
static bool has_member(const struct btf *btf, const struct btf_type *type, const char *name,
                       int depth)
{
    for (unsigned i = 0; type && btf_is_composite(type) && depth < 4 && i < btf_vlen(type); i++) {
        const struct btf_member *member = btf_members(type) + i;

        if (member->name_off ? strcmp(btf__name_by_offset(btf, member->name_off), name) == 0
                             : has_member(btf, btf__type_by_id(btf, member->type), name, depth + 1))
            return true;
    }
    return false;
}

static bool has_feature(const struct btf *btf, const struct kernel_feature *feature)
{
    int id = btf__find_by_name_kind(btf, feature->type,
                                    feature->member ? BTF_KIND_STRUCT : BTF_KIND_TYPEDEF);
    const struct btf_type *type = id > 0 ? btf__type_by_id(btf, (unsigned)id) : NULL;

    if (feature->member)
        return has_member(btf, type, feature->member, 0);
    while (type && (btf_is_typedef(type) || btf_is_ptr(type)))
        type = btf__type_by_id(btf, type->type);
    return type && btf_vlen(type) >= feature->parameters;
}

size_t kernel_lacks(const struct kernel_feature *out[KERNEL_FEATURES_MAX])
{
    struct btf *btf = btf__parse_raw(KERNEL_BTF);
    size_t count = 0;

    for (size_t i = 0; btf && i < COUNT_OF(features); i++)
        if (!has_feature(btf, &features[i]))
            out[count++] = &features[i];
    btf__free(btf);
    return count;
}

int kernel_check_features(struct error *error)
{
    const struct kernel_feature *lacking[KERNEL_FEATURES_MAX];

    if (kernel_lacks(lacking) == 0 || !lacking[0]->is_needed)
        return 0;
    return error_set(
        error, ENOTSUP,
        "this kernel lacks %s, which comes with %s; 'dwell check' lists all that it lacks",
        lacking[0]->name, lacking[0]->origin);
}
