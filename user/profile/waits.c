#include "profile/waits.h"

#include "base/macros.h"
#include "base/markers.h"

#include <errno.h>
#include <string.h>

/* A futex may stand for anything. */
#define ASK_THE_PROGRAM WAIT_NONE
#define LIBRARY_LOCK_ROW 0
#define LIBRARY_CONDITION_ROW 3

struct wait_row {
    enum wait_class wait_class;
    const char *functions;
};

/*
 * The first row with a function in the stack wins, so a page fault that reads the disk is a page
 * fault. Stacks lack the scheduler's own functions (schedule, do_nanosleep, io_schedule) but for
 * one that names a lock, and what is inlined differs between kernels, so rows also name system
 * calls and functions that are called through pointers.
 */
static const struct wait_row kernel_rows[] = {
    {WAIT_MEMORY_LIMIT, "mem_cgroup_handle_over_high|__mem_cgroup_handle_over_high|reclaim_high|"
                        "try_to_free_mem_cgroup_pages|mem_cgroup_oom*|mem_cgroup_out_of_memory"},
    {WAIT_RECLAIM, "try_to_free_pages|do_try_to_free_pages|__alloc_pages_direct_*|"
                   "try_to_compact_pages|reclaim_throttle|throttle_direct_reclaim|node_reclaim"},
    {WAIT_IO_LIMIT, "blkcg_maybe_throttle_current|blkcg_maybe_throttle_blkg|ioc_rqos_throttle|"
                    "blkcg_iolatency_throttle"},
    {WAIT_LOCK, "mutex_lock|rt_mutex_lock|down_read|down_write|down|percpu_rwsem_wait|"
                "__vma_start_write|__vma_enter_locked"},
    /* A stopped or frozen thread has left the call that its user stack still shows. */
    {WAIT_OTHER, "do_signal_stop|ptrace_stop|do_freezer_trap|__refrigerator|get_signal"},
    {WAIT_PAGE_FAULT, "asm_exc_page_fault|exc_page_fault|do_user_addr_fault|handle_mm_fault|"
                      "__handle_mm_fault|handle_userfault|do_page_fault"},
    {WAIT_LOCK, "futex_lock_pi*|*_sys_flock|locks_lock_inode_wait|fcntl_setlk*|do_lock_file_wait"},
    {ASK_THE_PROGRAM, "futex_wait*|__futex_wait|futex_do_wait|do_futex|*_sys_futex*"},
    {WAIT_CONDITION, "do_semtimedop|__do_semtimedop|*_sys_semop|*_sys_semtimedop"},
    {WAIT_CHILD, "do_wait|kernel_wait4|kernel_waitid|*_sys_wait4|*_sys_waitid|*_sys_vfork|"
                 "wait_for_vfork_done|kernel_clone"},
    {WAIT_PIPE, "pipe_read|pipe_write|anon_pipe_read|anon_pipe_write|fifo_pipe_read|"
                "fifo_pipe_write|pipe_wait_*|fifo_open|wait_for_partner|ipipe_prep*|opipe_prep*"},
    {WAIT_POLL, "ep_poll|do_epoll_wait|do_epoll_pwait|*_sys_epoll_wait|*_sys_epoll_pwait*|"
                "do_poll|do_sys_poll|do_restart_poll|do_select|core_sys_select|io_cqring_wait*|"
                "*_sys_io_uring_enter"},
    {WAIT_TIMER, "hrtimer_nanosleep*|do_nanosleep|common_nsleep*|*_sys_clock_nanosleep*|"
                 "*_sys_nanosleep*|do_cpu_nanosleep|alarm_timer_nsleep*|timerfd_read*"},
    {WAIT_NETWORK, "sk_wait_data|sk_stream_wait_*|__skb_wait_for_more_packets|sock_alloc_send_pskb|"
                   "inet_csk_accept|__inet_stream_connect|__lock_sock|tcp_recvmsg*|tcp_sendmsg*|"
                   "unix_stream_*|unix_dgram_*|unix_wait_for_peer|unix_accept|sock_recvmsg|"
                   "sock_sendmsg|sock_read_iter|sock_write_iter|__sys_recv*|__sys_send*|"
                   "__sys_accept4|__sys_connect|rpc_wait_bit_killable|__rpc_execute"},
    /* A file system's or journal's thread that is waiting for work is not waiting for the disk. */
    {WAIT_DISK, "io_schedule*|folio_wait_*|__folio_lock*|wait_on_page_*|filemap_*|__filemap_*|"
                "file_write_and_wait_range|__wait_on_buffer|__lock_buffer|submit_bio*|"
                "bio_await_chain|blk_io_schedule|blk_wait_io|blk_mq_get_tag|blk_execute_rq|"
                "blkdev_*|__blkdev_*|rq_qos_wait|iomap_dio_*|__iomap_dio_rw|__blockdev_direct_IO|"
                "balance_dirty_pages*|wb_wait_for_completion|vfs_fsync*|do_fsync|*_sys_fsync|"
                "*_sys_fdatasync|ksys_sync|sync_filesystem|jbd2_*|ext4_*|__ext4_*|xfs_*|xlog_*|"
                "btrfs_*|f2fs_*|fuse_simple_request|__fuse_simple_request|request_wait_answer|"
                "p9_client_rpc|read_events|"
                "do_io_getevents|*_sys_io_getevents|*_sys_io_pgetevents"},
};

/* The C, C++, OpenMP and Rust libraries. Here too the first row wins. */
static const struct wait_row library_rows[] = {
    {WAIT_LOCK, "*pthread_mutex_*|*pthread_rwlock_*|*lll_lock_wait*|*pthread_once*|mtx_lock*|"
                "mtx_timedlock*|__lock|__lockfile|__cxa_guard_acquire*|gomp_mutex_lock*|"
                "*::lock_contended*|*::read_contended*|*::write_contended*|"
                "parking_lot::raw_mutex::*|parking_lot::raw_rwlock::*|LWLockAcquire*"},
    {WAIT_JOIN, "*pthread_join*|*pthread_clockjoin*|*pthread_timedjoin*|thrd_join*|"
                "std::thread::join*"},
    {WAIT_DISK, "aio_suspend*|__aio_suspend*|lio_listio*"},
    [LIBRARY_CONDITION_ROW] = {WAIT_CONDITION, "*pthread_cond_*"},
    {WAIT_CONDITION, "*pthread_barrier_wait*|sem_wait*|sem_timedwait*|"
                     "sem_clockwait*|__new_sem_wait*|cnd_wait*|cnd_timedwait*|"
                     "std::condition_variable::*|std::__atomic_futex_unsigned*|"
                     "std::__detail::__platform_wait*|gomp_barrier_wait*|gomp_team_barrier_wait*|"
                     "*::Condvar::wait*|*::Parker::park*|std::thread::park*"},
    {WAIT_TIMER, "*nanosleep*|runtime.usleep"},
};

_Static_assert(COUNT_OF(kernel_rows) <= 16 && COUNT_OF(library_rows) <= 8, "a row is a bit");

static int add_rows(struct patterns *patterns, const struct wait_row *rows, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (patterns_add(patterns, rows[i].functions, i) < 0)
            return -ENOMEM;
    return 0;
}

int wait_rules_init(struct wait_rules *rules)
{
    for (unsigned i = 0; i < RUNTIME_MAX; i++) {
        const struct runtime_waits *waits = &runtime_first((runtime_set)(1U << i))->waits;

        if (patterns_add(&rules->runtimes, waits->lock, WAIT_LOCK) < 0 ||
            patterns_add(&rules->runtimes, waits->condition, WAIT_CONDITION) < 0 ||
            patterns_add(&rules->runtimes, waits->join, WAIT_JOIN) < 0 ||
            patterns_add(&rules->runtimes, waits->timer, WAIT_TIMER) < 0)
            return -ENOMEM;
    }
    return add_rows(&rules->kernel, kernel_rows, COUNT_OF(kernel_rows))
               ?: add_rows(&rules->libraries, library_rows, COUNT_OF(library_rows));
}

void wait_rules_free(struct wait_rules *rules)
{
    patterns_free(&rules->kernel);
    patterns_free(&rules->libraries);
    patterns_free(&rules->runtimes);
}

struct wait_signs wait_signs_of(const struct wait_rules *rules, enum wait_code code,
                                const char *label)
{
    struct wait_signs signs = {.code = (uint8_t)code};

    if (code == WAIT_IN_KERNEL) {
        /* The compiler adds endings such as ".isra.0". */
        signs.kernel = (uint16_t)patterns_match(&rules->kernel, label, strcspn(label, ". "));
        return signs;
    }

    uint64_t told = patterns_match(&rules->runtimes, label, strlen(label));
    signs.told = told ? (uint8_t)__builtin_ctzll(told) : WAIT_NONE;
    if (code != WAIT_IN_LANGUAGE)
        signs.library = (uint8_t)patterns_match(&rules->libraries, label, strlen(label));
    /* Whatever the thread waited for before, it has it now. */
    if (strcmp(label, MARKER_GIL_WAIT) == 0)
        signs = (struct wait_signs){
            .code = WAIT_IN_LANGUAGE, .library = 1 << LIBRARY_LOCK_ROW, .for_gil = true};
    return signs;
}

struct wait_signs wait_signs_join(struct wait_signs callers, struct wait_signs function)
{
    /* The program's own code is no part of a wait that its callers began. */
    if (function.code == WAIT_IN_LANGUAGE && !function.told)
        return function;
    return (struct wait_signs){
        .kernel = callers.kernel | function.kernel,
        .library = callers.library | function.library,
        .told = callers.told ?: function.told,
        .code = function.code >= WAIT_IN_NATIVE ? function.code : callers.code,
        .for_gil = callers.for_gil,
    };
}

static enum wait_class class_of_futex(struct wait_signs signs, runtime_set runtimes)
{
    const struct runtime_waits *waits = &runtime_first(runtimes)->waits;
    enum wait_class library =
        signs.library ? library_rows[__builtin_ctz(signs.library)].wait_class : WAIT_OTHER;

    if (signs.told)
        return signs.told;
    if (library != WAIT_CONDITION && library != WAIT_OTHER)
        return library;
    if (signs.code == WAIT_IN_LANGUAGE)
        for (runtime_set left = runtimes; left; left &= left - 1)
            if (runtime_first(left)->waits.bare_is_lock)
                return WAIT_LOCK;
    return waits->on_conditions ? WAIT_OTHER : library;
}

enum wait_class wait_class_of(struct wait_signs signs, runtime_set runtimes,
                              enum thread_state state)
{
    if (state == STATE_CPU || state == STATE_RUNQUEUE)
        return WAIT_NONE;
    /* A sleep that a signal interrupted resumes in code that is all the scheduler's. */
    if (!signs.kernel)
        return class_of_futex(signs, 0) == WAIT_TIMER ? WAIT_TIMER : WAIT_OTHER;

    enum wait_class kernel = kernel_rows[__builtin_ctz(signs.kernel)].wait_class;
    if (kernel == ASK_THE_PROGRAM)
        return class_of_futex(signs, runtimes);
    /* Some runtimes sleep in select(). */
    bool is_told =
        signs.told == WAIT_TIMER || (signs.told && runtime_first(runtimes)->waits.waits_in_poll);
    return kernel == WAIT_POLL && is_told ? signs.told : kernel;
}

bool wait_is_parked(struct wait_signs signs)
{
    return signs.told && !signs.for_gil && signs.library &&
           __builtin_ctz(signs.library) == LIBRARY_CONDITION_ROW;
}

const char *wait_class_name(enum wait_class wait_class)
{
    static const char *const names[WAIT_CLASS_COUNT] = {
        [WAIT_NONE] = "none",
        [WAIT_LOCK] = "lock",
        [WAIT_DISK] = "disk",
        [WAIT_NETWORK] = "network",
        [WAIT_PIPE] = "pipe",
        [WAIT_POLL] = "poll",
        [WAIT_TIMER] = "timer",
        [WAIT_CHILD] = "child",
        [WAIT_PAGE_FAULT] = "page-fault",
        [WAIT_RECLAIM] = "reclaim",
        [WAIT_MEMORY_LIMIT] = "mem-limit",
        [WAIT_IO_LIMIT] = "io-limit",
        [WAIT_CONDITION] = "condition",
        [WAIT_JOIN] = "join",
        [WAIT_OTHER] = "other",
        [WAIT_CHANNEL] = "channel",
        [WAIT_TASK] = "task",
    };

    return names[wait_class];
}
