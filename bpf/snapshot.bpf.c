/*
 * Builds a snapshot in the ring: the kernel stack, the user registers, the used user stack, and
 * the runtimes' sections.
 */
#include "arch.h"
#include "runtimes/dispatch.h"

#define PAGE_MASK (~(__u64)(STACK_PAGE_SIZE - 1))
/* For a stack whose top is unknown, such as a coroutine's. */
#define GUESSED_STACK_SIZE (128ULL << 10)

#define MAX_SNAPSHOT_SIZE \
    (sizeof(struct snapshot_record) + MAX_STACK_PAGES * STACK_PAGE_SIZE + MAX_SECTIONS_SIZE)

/*
 * Where a sweep builds its snapshot. Reading another task's memory can block, and a record that was
 * reserved in the ring meanwhile would hold up all those behind it.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __uint(value_size, MAX_SNAPSHOT_SIZE);
} draft SEC(".maps");

struct job {
    void *ctx;
    struct request *request;
    __u64 other; /* the task isn't the current one; a whole word, so that the verifier tracks it */
};

/* Each part becomes a copied stack in its own place, which spares the BPF stack. */
struct stack_plan {
    union {
        struct stack_parts parts;
        struct copied_stack stacks[RECORD_STACKS];
    };
};

struct page_copier {
    const struct job *job;
    struct bpf_dynptr *space;
    struct snapshot_record *record;
};

static __always_inline long read_user(const struct job *job, void *out, __u32 size, __u64 address)
{
    return read_task(job->other, job->request->task, out, size, address);
}

static __always_inline bool is_top_of(__u64 top, __u64 sp)
{
    return top >= sp && top - sp < MAX_STACK_DISTANCE;
}

static __always_inline struct copied_stack pages_of(struct stack_part part, __u64 most)
{
    __u64 first = part.low & PAGE_MASK;
    __u64 pages =
        part.top > part.low ? (part.top - first + STACK_PAGE_SIZE - 1) / STACK_PAGE_SIZE : 0;

    return (struct copied_stack){.address = first, .pages = pages < most ? pages : most};
}

struct frame_search {
    const struct job *job;
    __u64 at, sp;
};

/* The frame is known by its copy of the signal stack's address. */
static long find_signal_frame(__u64 index, void *context)
{
    struct frame_search *search = context;
    __u64 frame = search->at - index * SIGNAL_FRAME_STEP, word;

    if (read_user(search->job, &word, sizeof(word), frame + SIGNAL_FRAME_STACK) ||
        word != search->job->request->task->sas_ss_sp)
        return 0;
    read_user(search->job, &search->sp, sizeof(search->sp), frame + SIGNAL_FRAME_SP);
    return 1;
}

/* The C libraries put a thread's own data just above its stack. The first thread's is elsewhere. */
static __always_inline struct stack_part stack_from(__u64 sp, __u64 first_top, __u64 own_top)
{
    __u64 top = is_top_of(first_top, sp) ? first_top
                : is_top_of(own_top, sp) ? own_top
                                         : sp + GUESSED_STACK_SIZE;

    return (struct stack_part){sp - RED_ZONE_SIZE, top};
}

static __always_inline void choose_stacks(const struct job *job,
                                          const struct saved_registers *saved, int slot,
                                          struct stack_parts *parts)
{
    struct task_struct *task = job->request->task;
    __u64 sp = stack_pointer(saved), signal_top = task->sas_ss_sp + task->sas_ss_size;
    __u64 first_top = task->mm->start_stack + sizeof(__u64), own_top = thread_pointer(task);

    parts->home = task->pid == task->tgid ? first_top : own_top;
    parts->on_signal_stack = sp - task->sas_ss_sp < task->sas_ss_size;
    if (parts->on_signal_stack) {
        struct frame_search search = {job, signal_top & -SIGNAL_FRAME_STEP,
                                      parts->home - GUESSED_STACK_SIZE};

        bpf_loop(SIGNAL_FRAME_STEPS, find_signal_frame, &search, 0);
        parts->all[0] = (struct stack_part){sp - RED_ZONE_SIZE, signal_top};
        parts->all[1] = stack_from(search.sp, first_top, own_top);
    } else {
        parts->all[0] = stack_from(sp, first_top, own_top);
    }
    runtimes_choose_stacks(task, saved, slot, parts);
}

/* Global, so that the verifier checks what follows only once. Returns how many pages there are. */
int count_pages(struct stack_plan *plan);
__noinline int count_pages(struct stack_plan *plan)
{
    if (!plan)
        return 0;
    plan->stacks[2] = pages_of(plan->parts.all[2], MAX_STACK_PAGES / 8);
    plan->stacks[1] = pages_of(plan->parts.all[1], MAX_STACK_PAGES * 3 / 4);

    __u64 others = plan->stacks[1].pages + plan->stacks[2].pages;
    plan->stacks[0] = pages_of(plan->parts.all[0], MAX_STACK_PAGES - others);
    return (int)(plan->stacks[0].pages + others);
}

/* In the middle of an exec the registers are the old image's, and the memory the new one's. */
static __always_inline bool has_user_stack(const struct job *job)
{
    struct task_struct *task = job->request->task;
    const struct ledger *ledger = job->request->ledger;
    __u64 mm = (__u64)BPF_CORE_READ(task, mm);

    return ledger && !(task->flags & PF_KTHREAD) && mm && mm == ledger->mm;
}

static __always_inline long copy_sleeping_stack(struct task_struct *task, __u64 *stack, long room)
{
    const long lead = 2 * sizeof(*stack);
    long size = bpf_get_task_stack(task, stack + 2, room - lead, 0);

    if (size <= 0)
        return 0;
    stack[0] = KERNEL_CALLEE_FOLLOWS;
    stack[1] = inside_kernel_callee(stack[2]);
    return lead + size;
}

static __always_inline void copy_kernel_stack(const struct job *job, struct snapshot_record *record)
{
    long size =
        job->other ? copy_sleeping_stack(job->request->task, record->kernel, sizeof(record->kernel))
                   : bpf_get_stack(job->ctx, record->kernel, sizeof(record->kernel), 0);

    record->kernel_depth = size > 0 ? (__u64)size / sizeof(record->kernel[0]) : 0;
    if (record->kernel_depth == MAX_KERNEL_DEPTH)
        count_loss(LOST_KERNEL_FRAMES);
}

/* A page that was never touched fails to read, and isn't the end of the stack. */
static long copy_page(__u64 index, void *context)
{
    const struct page_copier *copier = context;
    struct snapshot_record *record = copier->record;

    if (index >= MAX_STACK_PAGES || (copier->job->other && is_abandoned()))
        return 1;
    void *page =
        bpf_dynptr_data(copier->space, sizeof(*record) + index * STACK_PAGE_SIZE, STACK_PAGE_SIZE);
    if (!page)
        return 1;
    __u64 first = record->stacks[0].pages, second = first + record->stacks[1].pages;
    __u64 base = index < first    ? record->stacks[0].address
                 : index < second ? record->stacks[1].address - first * STACK_PAGE_SIZE
                                  : record->stacks[2].address - second * STACK_PAGE_SIZE;
    record->unread[index] =
        read_user(copier->job, page, STACK_PAGE_SIZE, base + index * STACK_PAGE_SIZE);
    return 0;
}

static __always_inline long send_draft(__u64 size)
{
    __u64 flag = ring_wakeup_flag(size);
    void *drafted = bpf_map_lookup_elem(&draft, &(__u32){0});

    barrier_var(size);
    return drafted && size <= MAX_SNAPSHOT_SIZE ? bpf_ringbuf_output(&ring, drafted, size, flag)
                                                : -1;
}

static __always_inline void copy_object(const struct wait_object *object, struct wait_object *out)
{
    if (object)
        bpf_probe_read_kernel(out, sizeof(*out), object);
    else
        out->type = OBJECT_TYPE_NONE;
}

/* Not inlined, so that its locals aren't on the stack during a runtime's walk. */
static __noinline int send_snapshot(const struct job *job, __u64 sequence, int slot)
{
    struct request *request = job->request;
    const struct saved_registers *saved = saved_registers(request->task);
    enum user_mode mode = has_user_stack(job) ? user_mode(saved) : MODE_NONE;
    struct stack_plan plan = {};
    struct bpf_dynptr space;

    if (mode == MODE_64BIT && !(job->other && request->memory_is_stuck))
        choose_stacks(job, saved, slot, &plan.parts);

    __u32 pages = count_pages(&plan);
    __u32 sections_offset = sizeof(struct snapshot_record) + pages * STACK_PAGE_SIZE;
    __u32 size = sections_offset + walkers_size(slot);
    if (!ring_has_room_for_snapshot(size))
        return SNAPSHOT_NO_ROOM;
    void *drafted = job->other ? bpf_map_lookup_elem(&draft, &(__u32){0}) : NULL;
    if (!job->other)
        bpf_ringbuf_reserve_dynptr(&ring, size, 0, &space);
    else if (drafted && !is_abandoned())
        bpf_dynptr_from_mem(drafted, MAX_SNAPSHOT_SIZE, 0, &space);
    else
        return SNAPSHOT_TORN;
    struct snapshot_record *record = bpf_dynptr_data(&space, 0, sizeof(*record));
    if (!record) {
        /* The verifier wants even a failed reservation released. */
        if (!job->other)
            bpf_ringbuf_discard_dynptr(&space, BPF_RB_NO_WAKEUP);
        return SNAPSHOT_NO_ROOM;
    }

    __builtin_memcpy(record->stacks, plan.stacks, sizeof(record->stacks));
    record->user_mode = mode;
    record->in_syscall = in_system_call(saved);
    copy_registers(saved, record->regs);
    fill_sample(request, &record->sample, RECORD_SNAPSHOT);
    copy_kernel_stack(job, record);
    walkers_copy(&space, sections_offset, slot);
    struct page_copier copier = {job, &space, record};
    bpf_loop(pages, copy_page, &copier, 0);
    copy_object(request->object, &record->object);

    if (job->other) {
        /* Pairs with begin_change. */
        if (LOAD_IN_ORDER(request->ledger->sequence) != sequence || is_abandoned())
            return SNAPSHOT_TORN;
        return send_draft(size) ? SNAPSHOT_NO_ROOM : (int)pages;
    }
    bpf_ringbuf_submit_dynptr(&space, ring_wakeup_flag(size));
    return (int)pages;
}

__hidden int snapshot_current(void *ctx, struct request *request)
{
    struct job job = {.ctx = ctx, .request = request};
    int slot = opaque(has_user_stack(&job) ? walkers_walk(NULL, request->ledger, false) : NO_SLOT);
    int result = send_snapshot(&job, 0, slot);

    walkers_release_slot(slot);
    return result;
}

__hidden int snapshot_other(struct request *request, __u64 sequence)
{
    struct job job = {.request = request, .other = true};
    int slot = opaque(has_user_stack(&job) && !request->memory_is_stuck
                          ? walkers_walk(request->task, request->ledger, true)
                          : NO_SLOT);
    int result = send_snapshot(&job, sequence, slot);

    walkers_release_slot(slot);
    return result;
}

__hidden int snapshot_kernel(void *ctx, struct request *request)
{
    struct snapshot_record *record = ring_has_room_for_snapshot(sizeof(*record))
                                         ? bpf_ringbuf_reserve(&ring, sizeof(*record), 0)
                                         : NULL;

    if (!record)
        return SNAPSHOT_NO_ROOM;
    __builtin_memset(record->stacks, 0, sizeof(record->stacks));
    record->user_mode = MODE_NONE;
    record->in_syscall = false;
    record->object.type = OBJECT_TYPE_NONE;
    fill_sample(request, &record->sample, RECORD_SNAPSHOT);
    if (!request->ledger)
        identify_outsider(request->task, &record->sample.identity);
    copy_kernel_stack(&(struct job){.ctx = ctx}, record);
    bpf_ringbuf_submit(record, ring_wakeup_flag(sizeof(*record)));
    return 0;
}
