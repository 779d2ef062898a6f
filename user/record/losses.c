#include "record/losses.h"

static const struct loss_row bpf_losses[BPF_LOSS_COUNT] = {
    [LOST_SAMPLES] = {LOSS_SAMPLES, 0,
                      "samples were lost because dwell fell behind; their time is under [lost]. "
                      "Lower -F, or raise --buffer-size"},
    [LOST_LEDGERS] = {"ledgers", 0,
                      "threads ended while the buffer was full, and the totals lack their time "
                      "since dwell last read it. Raise --buffer-size"},
    [LOST_THREADS] = {"threads", 0,
                      "new threads were missed, or found up to a second late, because the kernel "
                      "skipped dwell's hooks or had no room for their ledgers"},
    [LOST_SWITCHES] = {"switches", 0,
                       "context switches were hidden from dwell, each leaving one stretch of time "
                       "in the wrong state, or one wait under [lost]"},
    [LOST_WAKEUPS] = {"wakeups", 0,
                      "wake-ups were hidden from dwell, each leaving one wait in the run queue "
                      "counted as blocked"},
    [LOST_WAKERS] =
        {"wakers", 0,
         "waits lack their waker, because the buffer was full or the wake-up passed unseen"},
    [LOST_KERNEL_FRAMES] = {"kernel_frames", 0,
                            "kernel stacks were deeper than 127 frames, and lack the outermost"},
};

static void write_loss(struct store_writer *store, struct loss_row row, int64_t count)
{
    row.count = count;
    if (count > 0)
        store_set_loss(store, &row);
}

void losses_write(struct store_writer *store, const struct capture_counters *before,
                  const struct capture_counters *now, const struct account_counters *accounts)
{
    static const struct loss_row mappings = {
        "mappings", 0, "notices of exec and mmap were lost, so some frames may lack names"};
    static const struct loss_row cpus = {
        "cpus", 0, "CPUs came online, and had no on-CPU samples for up to a second"};
    static const struct loss_row blocked = {
        "blocked", 0,
        "reads of a process's memory or files were given up because they blocked, so some stacks "
        "are truncated or lack names"};

    for (int i = 0; i < BPF_LOSS_COUNT; i++) {
        int64_t count = (int64_t)(now->losses[i] - before->losses[i]);

        if (i == LOST_SAMPLES)
            count += accounts->lost_samples;
        /* The accounts miss the same threads, those of them that they had heard of. */
        if (i == LOST_LEDGERS)
            count = MAX(count, accounts->lost_ledgers);
        write_loss(store, bpf_losses[i], count);
    }
    write_loss(store, mappings, (int64_t)(now->sideband_lost - before->sideband_lost));
    write_loss(store, blocked, (int64_t)(now->abandoned - before->abandoned));
    write_loss(store, cpus, (int64_t)(now->cpus_joined - before->cpus_joined));
}
