/*
 * The parts of the kernel's types that dwell reads. CO-RE finds each field by name when the
 * programs load, so their order here means nothing, and the build needs no BTF.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* These have no BTF. They have kept their values since before the oldest kernel supported. */
#define TASK_RUNNING 0x0
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_NEW 0x800
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000
#define PF_KTHREAD 0x00200000
#define SIGKILL_MASK 0x100

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_stack;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } uw; /* arm64 */
};

struct sched_info {
    __u64 run_delay;
    __u64 last_arrival;
    __u64 last_queued;
};

struct rq {
    unsigned int nr_running;
    __u64 nr_switches;
    __u64 clock;
};

struct cfs_rq {
    struct rq *rq;
    __u64 throttled_clock_self;      /* from 6.6 */
    __u64 throttled_clock_self_time; /* from 6.6 */
    __u64 throttled_clock_pelt_time;
};

struct sched_entity {
    struct cfs_rq *cfs_rq;
};

struct sigpending {
    struct {
        unsigned long sig[1];
    } signal;
};

struct raw_spinlock {
    struct qspinlock {
        struct atomic {
            int counter;
        } val;
    } raw_lock;
};

struct task_struct {
    struct sched_entity se;
    struct sched_info sched_info;
    unsigned int __state;
    unsigned int flags;
    int pid, tgid;
    unsigned int on_cpu; /* a byte in newer kernels; libbpf narrows only an unsigned load */
    struct raw_spinlock pi_lock;
    int exit_state;
    char comm[16];
    __u64 start_time;
    __u64 self_exec_id;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    unsigned int in_execve : 1;
    struct sigpending pending;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct css_set *cgroups;
    struct files_struct *files;
    struct bpf_local_storage *bpf_storage;
    struct robust_list_head *robust_list;
    int *clear_child_tid;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
