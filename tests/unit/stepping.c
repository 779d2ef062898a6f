#include "stepping.h"

#include "base/clock.h"
#include "base/map.h"
#include "unwind/unwind.h"

#include <criterion/criterion.h>
#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define COPY_PAGES 64
#define MAX_DEPTH 64

struct tracee {
    uint64_t shadow[MAX_DEPTH]; /* an address inside each call, or the one that was interrupted */
    size_t depth;
    uint64_t interrupted_sp;
    struct stepped_state state; /* before the step that it is taking */
    struct stepped_instruction instruction;
    bool takes_signal;
};

struct run {
    struct processes *processes;
    struct unwinder *unwinder;
    struct native_stack stack;
    struct map tracees, instructions, visits;
    struct tracee forked; /* the first thread, at its latest system call */
    pid_t leader;
    uint64_t first_sp;
    size_t checked, truncated;
};

static size_t read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size}, remote = {(void *)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);

    return got < 0 ? 0 : (size_t)got;
}

static struct stack_copy copy_stack(pid_t tid, uint64_t sp, int index)
{
    static uint8_t bytes[SNAPSHOT_STACKS][COPY_PAGES * SNAPSHOT_PAGE_SIZE];
    uint64_t start = (sp - 128) & -(uint64_t)SNAPSHOT_PAGE_SIZE;
    size_t size = 0;

    /* The stack grows only as it is touched. */
    for (int page = 0; page < COPY_PAGES; page++, start += SNAPSHOT_PAGE_SIZE) {
        size = read_memory(tid, start, bytes[index], sizeof(bytes[index]));
        if (size)
            break;
    }
    return (struct stack_copy){.address = start, .size = size, .bytes = bytes[index]};
}

static struct snapshot take_snapshot(pid_t tid, const struct tracee *tracee)
{
    struct snapshot snapshot = {
        .taken_ns = monotonic_ns(),
        .user = USER_64BIT,
        .stacks = {copy_stack(tid, tracee->state.regs[DWREG_SP], 0)},
    };

    memcpy(snapshot.regs, tracee->state.regs, sizeof(snapshot.regs));
    if (tracee->interrupted_sp)
        snapshot.stacks[1] = copy_stack(tid, tracee->interrupted_sp, 1);
    return snapshot;
}

/* Whatever frames there are must be true, and a complete stack must have them all. */
static void check_step(struct run *run, pid_t tid, const struct tracee *tracee)
{
    struct snapshot snapshot = take_snapshot(tid, tracee);
    struct image *image = processes_find(run->processes, run->leader, snapshot.taken_ns);

    if (unwind(run->unwinder, image, &snapshot, NULL, &run->stack) < 0)
        cr_assert_fail("out of memory");

    const struct native_frame *frames = run->stack.frames.items;
    size_t callers = run->stack.frames.len - 1;
    bool is_true = run->stack.complete ? callers == tracee->depth : callers <= tracee->depth;
    for (size_t i = 1; is_true && i <= callers; i++) {
        uint64_t address = tracee->shadow[tracee->depth - i];
        const struct mapping *mapping = image_find(image, address, snapshot.taken_ns);

        is_true = mapping && frames[i].binary == mapping->binary &&
                  (frames[i].address - address) % SNAPSHOT_PAGE_SIZE == 0;
    }
    run->checked++;
    if (is_true && run->stack.complete)
        return;
    /* Not one of Criterion's warnings, which fail the run. */
    if (!is_true || run->truncated++ < 5)
        (void)fprintf(stderr, "%s+%#lx: %zu of %zu callers, ending at %s+%#lx\n",
                      frames[0].binary->path, frames[0].address, callers, tracee->depth,
                      frames[callers].binary->path, frames[callers].address);
    cr_assert(is_true, "the stack is wrong");
}

static void shadow_push(struct tracee *tracee, uint64_t address)
{
    if (tracee->depth == MAX_DEPTH)
        cr_assert_fail("the shadow stack is full");
    tracee->shadow[tracee->depth++] = address;
}

/* Brings the shadow stack past the step that led to `now`. */
static void follow_step(struct run *run, pid_t tid, struct tracee *tracee, const uint64_t *now)
{
    uint64_t restorer = now[DWREG_RETURN], call = tracee->state.call;
    enum stepped_kind kind = tracee->instruction.kind;

    if (tracee->takes_signal) {
        if (!HAS_LINK_REGISTER)
            read_memory(tid, now[DWREG_SP], &restorer, sizeof(restorer));
        shadow_push(tracee, tracee->state.regs[DWREG_PC]);
        shadow_push(tracee, restorer);
        tracee->interrupted_sp = tracee->state.regs[DWREG_SP];
        tracee->takes_signal = false;
    } else if (kind == STEPPED_CALL) {
        shadow_push(tracee, tracee->state.regs[DWREG_PC] + tracee->instruction.length - 1);
    } else if (kind == STEPPED_RETURN || (kind == STEPPED_SYSCALL && call == SYS_rt_sigreturn)) {
        tracee->depth--;
    } else if (!HAS_LINK_REGISTER && tid == run->leader && now[DWREG_SP] == run->first_sp) {
        tracee->depth = 0; /* musl's dynamic linker drops its frames without returning */
    } else if (kind == STEPPED_SYSCALL && call == SYS_mmap) {
        /* With no side-band here, a loss is the way to have the mappings read again. */
        struct sideband_event lost = {.kind = SIDEBAND_LOST, .time_ns = monotonic_ns()};
        cr_assert_eq(processes_apply(run->processes, &lost), 0);
    }
}

static void decode_next(struct run *run, pid_t tid, struct tracee *tracee)
{
    bool is_new;
    uint64_t pc = tracee->state.regs[DWREG_PC];
    struct stepped_instruction *instruction = map_put(&run->instructions, &pc, &is_new);

    if (is_new) {
        uint8_t bytes[16];

        *instruction = stepped_decode(bytes, read_memory(tid, pc, bytes, sizeof(bytes)));
    }
    tracee->instruction = *instruction;
    if (tid == run->leader && instruction->kind == STEPPED_SYSCALL)
        run->forked = *tracee;
}

/* Returns the signal to pass on. */
static int handle_stop(struct run *run, pid_t tid, int status)
{
    bool is_new;
    struct tracee *tracee = map_put(&run->tracees, &tid, &is_new);
    struct user_regs_struct raw;

    if (status >> 16 ||
        ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&raw, sizeof(raw)}) < 0)
        return 0;

    struct stepped_state now = stepped_state(tid, &raw);
    /* Only the child of vfork begins on its parent's stack. */
    if (is_new && now.regs[DWREG_SP] == run->forked.state.regs[DWREG_SP])
        *tracee = run->forked;
    run->first_sp = run->first_sp ?: now.regs[DWREG_SP];
    if (now.regs[DWREG_PC] != tracee->state.regs[DWREG_PC])
        follow_step(run, tid, tracee, now.regs);
    tracee->state = now;
    decode_next(run, tid, tracee);

    /* Loops add nothing, so each instruction is checked once at each depth in each thread. */
    uint64_t visit[2] = {now.regs[DWREG_PC], (uint64_t)tid << 32 | tracee->depth};
    if (map_put(&run->visits, visit, &is_new) && is_new)
        check_step(run, tid, tracee);
    tracee->takes_signal = WSTOPSIG(status) == SIGUSR1;
    return tracee->takes_signal ? SIGUSR1 : 0;
}

static pid_t start_traced(const char *variant)
{
    char path[PATH_MAX];
    int status;

    (void)snprintf(path, sizeof(path), "%s/native/steps-%s", getenv("DWELL_BUILD"), variant);

    pid_t pid = fork();
    if (pid == 0) {
        sigset_t quiet;

        sigemptyset(&quiet);
        sigaddset(&quiet, SIGCHLD);
        sigprocmask(SIG_SETMASK, &quiet, NULL);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execle(path, path, NULL, (char *[]){NULL});
        _exit(127);
    }
    cr_assert(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status), "can't run %s", path);
    ptrace(PTRACE_SETOPTIONS, pid, NULL,
           PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEVFORK);
    return pid;
}

/* Each step is two context switches, which cost least on one CPU. */
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
}

void step_through(const char *variant, double complete_share)
{
    struct run run = {
        .tracees = MAP_OF(pid_t, struct tracee),
        .instructions = MAP_OF(uint64_t, struct stepped_instruction),
        .visits = MAP_OF(uint64_t[2], char),
    };
    int status = W_STOPCODE(SIGTRAP);

    stay_on_this_cpu();
    run.leader = start_traced(variant);
    cr_assert_eq(processes_new(&(struct processes_options){0}, &run.processes), 0);
    cr_assert_eq(unwinder_new(NULL, &run.unwinder), 0);
    for (pid_t tid = run.leader; tid > 0 && (tid != run.leader || WIFSTOPPED(status));
         tid = waitpid(-1, &status, __WALL)) {
        if (WIFSTOPPED(status))
            ptrace(PTRACE_SINGLESTEP, tid, NULL, (long)handle_stop(&run, tid, status));
    }
    cr_assert_eq(status, 0);
    cr_assert_eq(run.tracees.len, 3);
    cr_assert_gt(run.checked, 1000);
    cr_assert_leq(run.truncated, (1 - complete_share) * run.checked, "%zu of %zu are truncated",
                  run.truncated, run.checked);
    map_free(&run.tracees);
    map_free(&run.instructions);
    map_free(&run.visits);
    array_free(&run.stack.frames);
    unwinder_free(run.unwinder);
    processes_free(run.processes);
}
