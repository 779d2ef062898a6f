/* Programs that do nothing, on dwell's hooks: the least that any BPF profiler could cost. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

SEC("tp_btf/sched_switch")
int on_switch(void)
{
    return 0;
}

SEC("tp_btf/sched_waking")
int on_wakeup(void)
{
    return 0;
}

SEC("perf_event")
int on_tick(void)
{
    return 0;
}
