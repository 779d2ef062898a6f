/*
 * What a blocked thread is waiting on: from its system call's arguments, which are in the saved
 * registers, or its page fault, to the file, socket or futex behind it. Most of these functions are
 * global, so that the verifier checks each once.
 */
#include "arch.h"
#include "files.h"

#include <asm/unistd.h>
#include <linux/magic.h>

#define FAMILY_UNIX 1
#define FAMILY_INET6 10
#define WAITID_BY_PID 1
#define MAX_PATH_PARTS 64
#define MAX_NAME_SIZE 256
/* The frames of a page fault's handler lie within this many words of the saved registers. */
#define FAULT_SEARCH_WORDS 192

/* select() can name this many descriptors, a bit each. */
#define SELECT_LIMIT 1024
#define SELECT_SET_SIZE (SELECT_LIMIT / 8)
#define SMALLEST_PAGE_SIZE 4096

/* Where a system call's arguments name the object. */
enum object_lead {
    LEAD_NONE,
    LEAD_DESCRIPTOR,
    LEAD_POLL,
    LEAD_SELECT,
    LEAD_PATH, /* its address is in `number` */
    LEAD_FAULT,
};

struct call {
    __s64 number; /* negative outside one */
    __u64 arguments[3];
};

/* For the hooks, which don't interrupt each other. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct wait_object);
} objects SEC(".maps");

static struct wait_object swept_object; /* one sweep runs at a time */

/* `files`, `mm` and `saved` are the addresses of those parts of the task. */
int object_from_call(struct wait_object *object, const struct call *call);
int object_from_descriptor(struct wait_object *object, __u64 files, __u64 descriptor);
int object_from_fault(struct wait_object *object, __u64 mm, __u64 saved);
/* The one descriptor in the two sets that `text` starts with, or -1. */
int object_only_selected(struct wait_object *object, __u64 count);

/* The older calls are missing from newer architectures. */
static __always_inline enum object_lead lead_of_older_call(struct wait_object *object,
                                                           const struct call *call)
{
#ifdef __NR_poll
    switch (call->number) {
    case __NR_poll:
        return (__u32)call->arguments[1] == 1 ? LEAD_POLL : LEAD_NONE;
    case __NR_select:
        return LEAD_SELECT;
    case __NR_epoll_wait:
        return LEAD_DESCRIPTOR;
    case __NR_open:
    case __NR_creat:
    case __NR_stat:
    case __NR_lstat:
    case __NR_access:
    case __NR_rename:
    case __NR_unlink:
    case __NR_mkdir:
    case __NR_rmdir:
        object->number = call->arguments[0];
        return LEAD_PATH;
    default:
        break;
    }
#endif
    return LEAD_NONE;
}

__noinline int object_from_call(struct wait_object *object, const struct call *call)
{
    if (!object || !call)
        return LEAD_NONE;
    object->number = object->operation = 0;
    if (call->number < 0)
        return LEAD_FAULT;
    switch (call->number) {
    case __NR_flock:
    case __NR_fcntl:
        object->operation = call->arguments[1];
        return LEAD_DESCRIPTOR;
    case __NR_read:
    case __NR_write:
    case __NR_readv:
    case __NR_writev:
    case __NR_pread64:
    case __NR_pwrite64:
    case __NR_preadv:
    case __NR_pwritev:
    case __NR_preadv2:
    case __NR_pwritev2:
    case __NR_sendfile:
    case __NR_copy_file_range:
    case __NR_fsync:
    case __NR_fdatasync:
    case __NR_sync_file_range:
    case __NR_fallocate:
    case __NR_ftruncate:
    case __NR_getdents64:
    case __NR_ioctl:
    case __NR_accept:
    case __NR_accept4:
    case __NR_connect:
    case __NR_recvfrom:
    case __NR_recvmsg:
    case __NR_recvmmsg:
    case __NR_sendto:
    case __NR_sendmsg:
    case __NR_sendmmsg:
    case __NR_epoll_pwait:
    case __NR_epoll_pwait2:
    case __NR_io_uring_enter:
        return LEAD_DESCRIPTOR;
    case __NR_ppoll:
        return (__u32)call->arguments[1] == 1 ? LEAD_POLL : LEAD_NONE;
    case __NR_pselect6:
        return LEAD_SELECT;
    case __NR_openat:
    case __NR_openat2:
    case __NR_newfstatat:
    case __NR_statx:
    case __NR_faccessat:
    case __NR_faccessat2:
    case __NR_renameat:
    case __NR_renameat2:
    case __NR_unlinkat:
    case __NR_mkdirat:
        object->number = call->arguments[1];
        return LEAD_PATH;
    case __NR_execve:
        object->number = call->arguments[0];
        return LEAD_PATH;
    case __NR_futex:
        object->type = OBJECT_TYPE_FUTEX;
        object->number = call->arguments[0];
        object->operation = call->arguments[1];
        return LEAD_NONE;
    case __NR_wait4:
        object->type = OBJECT_TYPE_CHILD;
        object->number = (int)call->arguments[0] > 0 ? (__u32)call->arguments[0] : 0;
        return LEAD_NONE;
    case __NR_waitid:
        object->type = OBJECT_TYPE_CHILD;
        object->number = (int)call->arguments[0] == WAITID_BY_PID ? (__u32)call->arguments[1] : 0;
        return LEAD_NONE;
    default:
        return lead_of_older_call(object, call);
    }
}

/* Counts in `operation`, and leaves the last that it found in `number`. */
static long count_selected(__u64 index, void *context)
{
    struct wait_object *object = *(struct wait_object **)context;
    __u64 byte = index / 8 % SELECT_SET_SIZE;

    if ((object->text[byte] | object->text[SELECT_SET_SIZE + byte]) >> index % 8 & 1) {
        object->operation++;
        object->number = index;
    }
    return 0;
}

__noinline int object_only_selected(struct wait_object *object, __u64 count)
{
    if (!object || count > SELECT_LIMIT)
        return -1;
    bpf_loop(count, count_selected, &object, 0);

    __u32 found = object->operation;
    object->operation = 0;
    return found == 1 ? (int)object->number : -1;
}

struct dentry_walk {
    struct wait_object *object;
    struct dentry *dentry;
    struct mount *mount;
};

/* One step towards the root of the task's mount namespace. */
static long climb(__u64 index, void *context)
{
    struct dentry_walk *walk = context;
    struct wait_object *object = walk->object;
    struct dentry *dentry = walk->dentry, *parent = BPF_CORE_READ(dentry, d_parent);
    struct mount *mount = walk->mount;

    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = BPF_CORE_READ(mount, mnt_parent);
        object->is_cut = walk->mount != mount;
        return !object->is_cut;
    }

    __u64 used = object->text_size;
    if (used > OBJECT_TEXT_SIZE - MAX_NAME_SIZE)
        return 1;
    long size = bpf_probe_read_kernel_str(object->text + used, MAX_NAME_SIZE,
                                          BPF_CORE_READ(dentry, d_name.name));
    if (size <= 0)
        return 1;
    object->text_size = used + size;
    walk->dentry = parent;
    /* A file that is in no folder, such as a memfd. */
    object->is_cut = parent != dentry;
    return !object->is_cut;
}

int object_from_file(struct wait_object *object, __u64 address);
__noinline int object_from_file(struct wait_object *object, __u64 address)
{
    struct file *file = (struct file *)address;
    char *mounted = (char *)BPF_CORE_READ(file, f_path.mnt);
    struct dentry_walk walk = {
        object, BPF_CORE_READ(file, f_path.dentry),
        (struct mount *)(mounted - bpf_core_field_offset(struct mount, mnt))};

    if (!object)
        return 0;
    object->is_cut = true;
    bpf_loop(MAX_PATH_PARTS, climb, &walk, 0);
    return 0;
}

/* An accepted socket shares its listener's address, and a client's has none but its peer's. */
static __always_inline void read_unix_address(struct wait_object *object, struct unix_sock *socket)
{
    struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(socket, peer);
    struct unix_address *address = BPF_CORE_READ(socket, addr) ?: BPF_CORE_READ(peer, addr);
    __u64 size = BPF_CORE_READ(address, len) - sizeof(short);
    char *name = (char *)address + bpf_core_field_offset(struct unix_address, name);

    if (size <= MAX_NAME_SIZE && !bpf_probe_read_kernel(object->text, size, name + sizeof(short)))
        object->text_size = size;
}

static __always_inline void read_socket(struct wait_object *object, struct sock *socket)
{
    struct socket_ends *ends = &object->socket;

    ends->family = BPF_CORE_READ(socket, __sk_common.skc_family);
    ends->protocol = BPF_CORE_READ(socket, sk_protocol);
    ends->listening = BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_STATE_LISTEN;
    /* It has this from its listener. */
    ends->accepted = BPF_CORE_READ(socket, sk_max_ack_backlog) != 0;
    ends->local_port = BPF_CORE_READ(socket, __sk_common.skc_num);
    ends->peer_port = BPF_CORE_READ(socket, __sk_common.skc_dport);
    if (ends->family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock)) {
        read_unix_address(object, (struct unix_sock *)socket);
    } else if (ends->family == FAMILY_INET6 &&
               bpf_core_field_exists(struct sock_common, skc_v6_daddr)) {
        bpf_core_read(ends->local, sizeof(ends->local), &socket->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(ends->peer, sizeof(ends->peer), &socket->__sk_common.skc_v6_daddr);
    } else {
        bpf_core_read(ends->local, sizeof(__be32), &socket->__sk_common.skc_rcv_saddr);
        bpf_core_read(ends->peer, sizeof(__be32), &socket->__sk_common.skc_daddr);
    }
}

__noinline int object_from_descriptor(struct wait_object *object, __u64 files, __u64 descriptor)
{
    struct fdtable *table = BPF_CORE_READ((struct files_struct *)files, fdt);
    struct file *file = NULL;

    if (!object || descriptor >= BPF_CORE_READ(table, max_fds) ||
        bpf_probe_read_kernel(&file, sizeof(__u64), BPF_CORE_READ(table, fd) + descriptor) || !file)
        return 0;

    struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u64 magic = BPF_CORE_READ(inode, i_sb, s_magic);
    object->number = BPF_CORE_READ(inode, i_ino);
    object->device = BPF_CORE_READ(inode, i_sb, s_dev);
    if (magic == PIPEFS_MAGIC) {
        object->type = OBJECT_TYPE_PIPE;
    } else if (magic == SOCKFS_MAGIC) {
        struct socket *socket = BPF_CORE_READ(file, private_data);

        object->type = OBJECT_TYPE_SOCKET;
        read_socket(object, BPF_CORE_READ(socket, sk));
    } else {
        object->type = magic == ANON_INODE_FS_MAGIC ? OBJECT_TYPE_ANONYMOUS
                       : object->operation          ? OBJECT_TYPE_FILE_LOCK
                                                    : OBJECT_TYPE_FILE;
        object_from_file(object, (__u64)file);
    }
    return 0;
}

struct fault_search {
    struct wait_object *object;
    __u64 mm, top;
};

/* Leaves the file's address in `number`. */
static long find_fault(__u64 index, void *context)
{
    const struct fault_search *search = context;
    struct vm_fault *fault = (struct vm_fault *)(search->top - index * sizeof(__u64));
    struct vm_area_struct *area = BPF_CORE_READ(fault, vma);

    /* Reading a bad address is slow, and most words are none of the kernel's. */
    if ((__s64)area >= 0)
        return 0;

    __u64 page = BPF_CORE_READ(fault, address), exact = BPF_CORE_READ(fault, real_address);
    if (!page || page % SMALLEST_PAGE_SIZE || (exact ^ page) >> 16 ||
        (__u64)BPF_CORE_READ(area, vm_mm) != search->mm || page < BPF_CORE_READ(area, vm_start) ||
        page >= BPF_CORE_READ(area, vm_end))
        return 0;
    search->object->number = (__u64)BPF_CORE_READ(area, vm_file);
    return 1;
}

/*
 * No register keeps a fault's address, but its handler has a struct vm_fault on the kernel stack,
 * which is known by an address that lies in an area of this task's.
 */
__noinline int object_from_fault(struct wait_object *object, __u64 mm, __u64 saved)
{
    if (!object)
        return 0;

    struct fault_search search = {object, mm, saved - bpf_core_type_size(struct vm_fault)};
    bpf_loop(FAULT_SEARCH_WORDS, find_fault, &search, 0);

    struct file *file = (struct file *)object->number;
    object->number = BPF_CORE_READ(file, f_inode, i_ino);
    if (!file)
        return 0;
    object->type = OBJECT_TYPE_MAPPED;
    object->device = BPF_CORE_READ(file, f_inode, i_sb, s_dev);
    object_from_file(object, (__u64)file);
    return 0;
}

/* The page after a path may not be mapped, so a read that fails is tried up to the page's end. */
static __always_inline void read_path(bool is_other, struct task_struct *task,
                                      struct wait_object *object)
{
    __u64 size = SMALLEST_PAGE_SIZE - object->number % SMALLEST_PAGE_SIZE;

    if (!read_task(is_other, task, object->text, OBJECT_TEXT_SIZE, object->number))
        size = OBJECT_TEXT_SIZE;
    else if (size > OBJECT_TEXT_SIZE ||
             read_task(is_other, task, object->text, size, object->number))
        return;
    object->text_size = size;
    object->type = OBJECT_TYPE_PATH;
}

/* `is_other` says that the task isn't the current one. */
static __always_inline void find_object(bool is_other, struct task_struct *task,
                                        bool may_read_memory, struct wait_object *object)
{
    const struct saved_registers *saved = saved_registers(task);
    struct call call = {.number = in_system_call(saved) ? system_call_number(saved) : -1};
    int descriptor = -1;

    system_call_arguments(saved, call.arguments);
    int lead = object_from_call(object, &call);

    if (lead == LEAD_FAULT) {
        __u64 address; /* the verifier wants a number, which a cast doesn't make */

        bpf_probe_read_kernel(&address, sizeof(address), &(const void *){saved});
        object_from_fault(object, (__u64)BPF_CORE_READ(task, mm), address);
    } else if (lead == LEAD_DESCRIPTOR) {
        descriptor = (int)call.arguments[0];
    } else if (!may_read_memory) {
        return;
    } else if (lead == LEAD_PATH) {
        read_path(is_other, task, object);
    } else if (lead == LEAD_POLL) {
        if (read_task(is_other, task, &descriptor, sizeof(descriptor), call.arguments[0]))
            return;
    } else if (lead == LEAD_SELECT) {
        /* A set that isn't given fails to read, which leaves it zeroed. */
        read_task(is_other, task, object->text, SELECT_SET_SIZE, call.arguments[1]);
        read_task(is_other, task, object->text + SELECT_SET_SIZE, SELECT_SET_SIZE,
                  call.arguments[2]);
        descriptor = object_only_selected(object, (__u32)call.arguments[0]);
    }
    object_from_descriptor(object, (__u64)BPF_CORE_READ(task, files), descriptor);
}

static __always_inline const struct wait_object *object_of(const struct request *request,
                                                           bool is_other)
{
    struct task_struct *task = request->task;
    struct wait_object *object =
        is_other ? &swept_object : bpf_map_lookup_elem(&objects, &(__u32){0});

    if (!object)
        return NULL;
    object->type = OBJECT_TYPE_NONE;
    object->text_size = object->is_cut = 0;
    if (is_blocked(request->ledger->blocked_state) && !(task->flags & PF_KTHREAD) &&
        user_mode(saved_registers(task)) == MODE_64BIT)
        find_object(is_other, task, !request->memory_is_stuck, object);
    return object;
}

__hidden const struct wait_object *object_of_current(const struct request *request)
{
    return object_of(request, false);
}

__hidden const struct wait_object *object_of_other(const struct request *request)
{
    return object_of(request, true);
}
