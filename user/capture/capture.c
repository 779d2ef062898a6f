#include "capture/capture.h"

#include "base/clock.h"
#include "base/errand.h"
#include "capture/bells.h"
#include "capture/decode.h"
#include "capture/programs.h"
#include "capture/timers.h"
#include "dwell.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

/* How far ahead the clock is told to stop, so that no CPU has already read a later time. */
#define PAUSE_LEAD_NS (20 * NS_PER_US)
/* Sweeps take the stack of a wait this soon for a live view, or with no switch-in hook. */
#define ANNOUNCE_EARLY_NS (40 * NS_PER_MS)
/* A sweep stops for the ring to be read after this many pages of stack. */
#define SWEEP_STEP 96
#define READ_ENOUGH (-EALREADY)

struct capture {
    struct capture_handlers handlers;
    struct wait_observer observer;
    struct target *target;
    struct dwell_bpf *bpf;
    volatile struct shared *shared;
    enum hook hook;
    struct ring_buffer *ring;
    struct timers *timers;
    struct bells *bells; /* NULL with the other hooks */
    struct sideband *sideband;

    int cpu_count;
    struct cpu_state *cpus;
    uint64_t *last_ticks;
    struct capture_counters counters;

    int64_t read_until_ns, sideband_until_ns;
    bool swept;
};

static int on_sideband(void *context, const struct sideband_event *event)
{
    struct capture *capture = context;

    if (event->kind == SIDEBAND_LOST)
        capture->counters.sideband_lost += event->lost;
    return capture->handlers.sideband(capture->handlers.context, event);
}

static int read_sideband(struct capture *capture)
{
    return sideband_drain(capture->sideband, on_sideband, capture, &capture->sideband_until_ns);
}

static int observe(const struct capture *capture, const struct sample_record *record,
                   const struct snapshot *snapshot)
{
    const struct wait_observer *observer = &capture->observer;

    return observer->observe && snapshot->object && record->purpose == PURPOSE_ONGOING
               ? observer->observe(observer->context, &record->identity, snapshot->object)
               : 0;
}

static int dispatch(struct capture *capture, const struct record_header *header, size_t size)
{
    const struct capture_handlers *to = &capture->handlers;
    const void *record = header;
    struct snapshot snapshot;

    switch (header->type) {
    case RECORD_LEDGER:
        return to->ledger(to->context, record);
    case RECORD_SAMPLE:
        return to->sample(to->context, record, NULL);
    case RECORD_SNAPSHOT:
        return snapshot_decode(record, size, &snapshot)
                   ? observe(capture, record, &snapshot)
                         ?: to->sample(to->context, record, &snapshot)
                   : -EBADMSG;
    case RECORD_SWEPT:
        capture->swept = true;
        return 0;
    default:
        return 0;
    }
}

static int on_record(void *context, void *data, size_t size)
{
    struct capture *capture = context;
    const struct record_header *header = data;
    int result = header->sent_ns > capture->sideband_until_ns ? read_sideband(capture) : 0;

    if (result >= 0)
        result = dispatch(capture, header, size);
    /* libbpf reads until the ring is empty, which under overload is never. */
    if (result >= 0 && header->sent_ns > capture->read_until_ns)
        return READ_ENOUGH;
    return result;
}

int capture_read(struct capture *capture)
{
    capture->read_until_ns = monotonic_ns();

    int result = read_sideband(capture);
    if (result >= 0)
        result = ring_buffer__consume(capture->ring);
    return result >= 0 || result == READ_ENOUGH ? 0 : result;
}

/* Returns -ETIMEDOUT if a target's memory has blocked it. The next run goes around that process. */
static int run_iterator(struct capture *capture, struct error *error)
{
    CLEANUP(close_p) int fd = bpf_iter_create(bpf_link__fd(capture->bpf->links.dwell_sweep));
    long got;

    if (fd < 0)
        return error_system(error, errno, "can't list the threads");
    do {
        got = ERRAND(SUBJECT_ANY_TASK, SYS_read, fd, (long)errand_buffer(), SWEEP_STEP);
        if (got == -ETIMEDOUT)
            return -ETIMEDOUT;
        if (got < 0 && got != -EAGAIN && got != -EINTR)
            return error_system(error, (int)got, "can't list the threads");
        int result = capture_read(capture);
        if (result < 0)
            return result;
    } while (got != 0);
    return 0;
}

int capture_sweep(struct capture *capture, enum sweep_kind kind, int64_t time_ns,
                  struct error *error)
{
    volatile struct sweep_request *request = &capture->shared->sweep;
    int result, attempts = 0;

    request->kind = kind;
    request->time_ns = time_ns;
    /* The last sweep passed over tasks that were still being made. */
    request->born_after_ns = kind == SWEEP_ADOPT ? 0 : request->started_ns - NS_PER_S;
    request->started_ns = monotonic_ns();
    capture->swept = false;
    do {
        result = capture_read(capture);
        if (result == 0)
            result = run_iterator(capture, error);
    } while (result == -ETIMEDOUT && ++attempts < MAX_STUCK_PROCESSES);
    if (result == -ETIMEDOUT)
        return 0;
    /* Another CPU's half-written record holds up those behind it. */
    for (int64_t limit = monotonic_ns() + NS_PER_S;
         result == 0 && !capture->swept && monotonic_ns() < limit;) {
        usleep(100);
        result = capture_read(capture);
    }
    return result;
}

bool capture_wants_sweep(struct capture *capture)
{
    return capture->shared->sweep_wanted &&
           __atomic_exchange_n(&capture->shared->sweep_wanted, 0, __ATOMIC_SEQ_CST);
}

void capture_close_adoption(struct capture *capture)
{
    if (target_spec(capture->target)->kind != TARGET_COMMAND)
        capture->shared->adopting = false;
}

int64_t capture_threads_alive(const struct capture *capture)
{
    return capture->shared->threads_alive;
}

bool capture_after_exec(const struct capture *capture)
{
    return monotonic_ns() - capture->shared->last_exec_ns < AFTER_EXEC_NS;
}

int capture_target_fd(const struct capture *capture)
{
    return target_fd(capture->target);
}

bool capture_target_has_gone(struct capture *capture)
{
    if (target_spec(capture->target)->kind == TARGET_THREADS)
        return capture->shared->threads_alive <= 0;
    return target_has_gone(capture->target);
}

int64_t capture_now(const struct capture *capture)
{
    /* Pairs with capture_resume. */
    int64_t limit = __atomic_load_n(&capture->shared->clock.limit_ns, __ATOMIC_ACQUIRE);
    int64_t time =
        monotonic_ns() - __atomic_load_n(&capture->shared->clock.offset_ns, __ATOMIC_RELAXED);

    return MIN(time, limit);
}

void capture_resume(struct capture *capture, int64_t duration_ns)
{
    volatile struct recording_clock *clock = &capture->shared->clock;
    int64_t now = monotonic_ns(), time = MIN(now - clock->offset_ns, clock->limit_ns);

    __atomic_store_n(&clock->offset_ns, now - time, __ATOMIC_RELAXED);
    /* Pairs with capture_now, and with recording_time in BPF. */
    __atomic_store_n(&clock->limit_ns,
                     duration_ns > INT64_MAX - time ? INT64_MAX : time + duration_ns,
                     __ATOMIC_RELEASE);
}

void capture_pause(struct capture *capture)
{
    volatile struct recording_clock *clock = &capture->shared->clock;
    int64_t earlier = clock->limit_ns, limit;

    /* If this thread lost the CPU before its store, the ledgers have gone past the limit. */
    do {
        limit = MIN(earlier, monotonic_ns() - clock->offset_ns + PAUSE_LEAD_NS);
        __atomic_store_n(&clock->limit_ns, limit, __ATOMIC_SEQ_CST);
    } while (limit < earlier && monotonic_ns() - clock->offset_ns > limit);
    while (capture_now(capture) < limit)
        continue;
}

static int start_cpu(struct capture *capture, int cpu, struct error *error)
{
    int result = timers_start(capture->timers, cpu, error);

    if (result == 0 && capture->bells)
        result = bells_start(capture->bells, cpu, error);
    return result < 0 ? result : sideband_add_cpu(capture->sideband, cpu, error);
}

/* Returns how many CPUs it started. A timer that has ticked since the last look is left alone. */
static int start_cpus(struct capture *capture, bool trust_ticks, struct error *error)
{
    const uint32_t key = 0;
    int started = 0;

    if (bpf_map__lookup_elem(capture->bpf->maps.cpus, &key, sizeof(key), capture->cpus,
                             (size_t)capture->cpu_count * sizeof(*capture->cpus), 0) < 0)
        return error_system(error, errno, "can't read the CPUs' counters");
    capture->counters.ticks = capture->counters.timers = 0;
    capture->counters.busy_ns = 0;
    for (int cpu = 0; cpu < capture->cpu_count; cpu++) {
        uint64_t ticks = capture->cpus[cpu].ticks;
        bool running = (trust_ticks && ticks != capture->last_ticks[cpu]) ||
                       timers_is_running(capture->timers, cpu);
        int result = running ? 0 : start_cpu(capture, cpu, error);

        capture->last_ticks[cpu] = ticks;
        capture->counters.ticks += ticks;
        for (int budget = 0; budget < BUDGET_COUNT; budget++)
            capture->counters.busy_ns += capture->cpus[cpu].busy_ns[budget];
        if (result < 0 && result != -ENODEV)
            return result;
        capture->counters.timers += result == 0;
        started += result == 0 && !running;
    }
    return started;
}

/* How often the kernel has skipped a program. */
static uint64_t misses_of(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    (void)bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}

int capture_tend_cpus(struct capture *capture, bool thoroughly, struct error *error)
{
    bool changed = timers_cpus_changed(capture->timers);
    int started = changed || thoroughly ? start_cpus(capture, !changed, error) : 0;

    programs_tend_backstop(capture->bpf);
    /* A child that both hooks passed over may end before a sweep finds it. */
    if (thoroughly)
        capture->counters.losses[LOST_THREADS] = MIN(misses_of(capture->bpf->progs.dwell_fork),
                                                     misses_of(capture->bpf->progs.dwell_new_task));
    if (started <= 0)
        return started;
    capture->counters.cpus_joined += (uint64_t)started;
    /* Nobody was listening to what was mapped there meanwhile. */
    return on_sideband(capture,
                       &(struct sideband_event){.kind = SIDEBAND_LOST, .time_ns = monotonic_ns()});
}

void capture_count(const struct capture *capture, struct capture_counters *out)
{
    *out = capture->counters;
    for (int i = 0; i < BPF_LOSS_COUNT; i++)
        out->losses[i] = capture->shared->losses[i];
    out->losses[LOST_THREADS] =
        MAX(out->losses[LOST_THREADS], capture->counters.losses[LOST_THREADS]);
    out->abandoned = errands_abandoned();
}

/* Enough for a reader that is held up for a third of a second, with stacks of a usual size. */
static uint32_t ring_size(const struct capture_options *options)
{
    uint64_t cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    uint64_t wanted = (8U << 20) + (cpus > 2 ? (cpus - 2) << 19 : 0);
    uint32_t size = CAPTURE_MIN_BUFFER;

    wanted = MIN(MAX(wanted, cpus * options->frequency_hz * 8192), 256U << 20);
    while (size < (options->buffer_size ? options->buffer_size : wanted) &&
           size < CAPTURE_MAX_BUFFER)
        size *= 2;
    return size;
}

static int check_frequency(uint32_t frequency_hz, struct error *error)
{
    long most =
        kernel_setting("/proc/sys/kernel/perf_event_max_sample_rate", CAPTURE_MAX_FREQUENCY);

    if (frequency_hz <= most)
        return 0;
    return error_set(error, EINVAL,
                     "this kernel samples at %ld Hz at most; lower -F, or raise "
                     "kernel.perf_event_max_sample_rate",
                     most);
}

static int set_up(struct capture *capture, const struct capture_options *options,
                  struct error *error)
{
    struct programs_options programs = {
        .target = options->target,
        .tick_ns = NS_PER_S / options->frequency_hz,
        .ring_size = ring_size(options),
        .wakers = options->wakers,
        .no_children = options->no_children,
        .thrifty = options->thrifty,
    };
    int result = programs_load(&programs, &capture->bpf, &capture->hook, error);

    if (result < 0)
        return result;
    capture->shared = &capture->bpf->bss->shared;
    capture->shared->sweep.long_wait_ns =
        options->live || capture->hook == HOOK_SWITCH_OUT ? ANNOUNCE_EARLY_NS : ONGOING_AFTER_NS;
    capture->ring =
        ring_buffer__new(bpf_map__fd(capture->bpf->maps.ring), on_record, capture, NULL);
    if (!capture->ring)
        return error_system(error, errno, "can't map the ring buffer");
    if (capture->hook == HOOK_INTERRUPT &&
        !(capture->bells = bells_new(bpf_map__fd(capture->bpf->maps.bells), capture->cpu_count)))
        return -ENOMEM;
    result = timers_new(bpf_program__fd(capture->bpf->progs.dwell_tick), programs.tick_ns,
                        capture->cpu_count, &capture->timers);
    if (result == 0)
        result = sideband_new(&capture->sideband, error);
    if (result == 0)
        result = start_cpus(capture, false, error);
    return MIN(result, 0);
}

int capture_new(const struct capture_options *options, const struct capture_handlers *handlers,
                struct capture **out, struct error *error)
{
    int result = kernel_check_privileges(error);

    if (result == 0)
        result = kernel_check_btf(error);
    if (result == 0)
        result = check_frequency(options->frequency_hz, error);
    if (result < 0)
        return result;

    CLEANUP(capture_free_p) struct capture *capture = calloc(1, sizeof(*capture));
    if (!capture)
        return -ENOMEM;
    capture->handlers = *handlers;
    capture->observer = options->observer;
    capture->target = options->target;
    capture->cpu_count = libbpf_num_possible_cpus();
    if (capture->cpu_count <= 0)
        return error_set(error, ENOENT, "can't count the CPUs; mount /sys");
    capture->cpus = calloc((size_t)capture->cpu_count, sizeof(*capture->cpus));
    capture->last_ticks = calloc((size_t)capture->cpu_count, sizeof(*capture->last_ticks));
    if (!capture->cpus || !capture->last_ticks)
        return -ENOMEM;
    result = set_up(capture, options, error);
    if (result == 0)
        *out = TAKE(capture);
    return result;
}

void capture_detach(struct capture *capture)
{
    if (capture->bpf)
        dwell_bpf__detach(capture->bpf);
    timers_free(TAKE(capture->timers));
    bells_free(TAKE(capture->bells));
    sideband_free(TAKE(capture->sideband));
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    capture_detach(capture);
    ring_buffer__free(capture->ring);
    dwell_bpf__destroy(capture->bpf);
    free(capture->cpus);
    free(capture->last_ticks);
    free(capture);
}

enum hook capture_hook(const struct capture *capture)
{
    return capture->hook;
}

int capture_map_fd(const struct capture *capture, const char *name)
{
    return bpf_object__find_map_fd_by_name(capture->bpf->obj, name);
}

int capture_ring_fd(const struct capture *capture)
{
    return bpf_map__fd(capture->bpf->maps.ring);
}

int capture_sideband_fd(const struct capture *capture)
{
    return sideband_fd(capture->sideband);
}
