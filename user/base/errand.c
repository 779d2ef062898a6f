#include "base/errand.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/family.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Patience is counted in looks that find the helper blocked, so a lack of CPU doesn't use it up. */
#define LOOK_MS 10
#define TASK_LOOKS 50
#define MOUNT_LOOKS 200
#define REFUSE_NS (5 * NS_PER_S)
/* Patience is divided among the errands given up in this time, so that many cost little more. */
#define REMEMBER_NS (60 * NS_PER_S)
/* With this many helpers that won't die, errands for files are refused. */
#define MAX_UNDEAD 256
#define CLOSING 1     /* as a subject's id */
#define FUNCTION (-1) /* as a system call's number */

/* clone(), under the name that ThreadSanitizer doesn't take for a fork. */
int clone_sharing(int (*run)(void *), void *stack, int flags, void *argument,
                  ...) __asm__("__clone");

struct helper {
    pid_t pid, parent; /* `pid` is 0 until it is needed */
    int asked_fd, answered_fd;
    long call[7], result;
    _Alignas(16) char stack[32 << 10];
    char buffer[ERRAND_BUFFER_SIZE];
};

struct stall {
    struct subject subject;
    uint64_t mount;
    int64_t time_ns;
    struct helper *helper; /* NULL once it has died */
};

static _Thread_local struct helper *own_helper;
static _Thread_local bool begun;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct stall) stalls;
static ARRAY(int) unclosed;
static _Atomic uint64_t abandoned;

/*
 * A helper has no thread-local storage but its caller's, which is waiting. So it makes only bare
 * system calls, and no sanitizer may keep notes on it.
 */
__attribute__((no_sanitize("address", "thread", "undefined"))) static int serve(void *context)
{
    struct helper *helper = context;
    const long *call = helper->call;
    uint64_t count;

    syscall(SYS_prctl, PR_SET_NAME, "dwell-errand");
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (syscall(SYS_getppid) != helper->parent)
        return 0;
    while (syscall(SYS_read, helper->asked_fd, &count, sizeof(count)) > 0) {
        long result = 0;

        if (call[0] == FUNCTION)
            ((void (*)(void *))call[1])((void *)call[2]);
        else
            result = syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
        helper->result = result < 0 ? -errno : result;
        syscall(SYS_write, helper->answered_fd, &count, sizeof(count));
    }
    return 0;
}

static void helper_free(struct helper *helper)
{
    close_p(&helper->asked_fd);
    close_p(&helper->answered_fd);
    free(helper);
}

void *errand_buffer(void)
{
    if (!own_helper && (own_helper = malloc(sizeof(*own_helper)))) {
        own_helper->pid = 0;
        own_helper->asked_fd = own_helper->answered_fd = -1;
    }
    return own_helper ? own_helper->buffer : NULL;
}

static int start_helper(struct helper *helper)
{
    sigset_t all, before;

    if ((helper->asked_fd < 0 && (helper->asked_fd = eventfd(0, EFD_CLOEXEC)) < 0) ||
        (helper->answered_fd < 0 && (helper->answered_fd = eventfd(0, EFD_CLOEXEC)) < 0))
        return -errno;
    helper->parent = getpid();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int pid =
        clone_sharing(serve, helper->stack + sizeof(helper->stack), CLONE_VM | CLONE_FILES, helper);
    int result = pid < 0 ? -errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    helper->pid = MAX(pid, 0);
    child_count_sharer(helper->pid, true);
    return result;
}

/* What follows `label` in a small file of /proc; "" if there is none. */
static const char *proc_field(const char *path, const char *label, char text[static 256])
{
    CLEANUP(close_p) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = read(fd, text, 255);

    text[MAX(length, 0)] = '\0';
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

/* Even statx() may ask the file's server. */
static uint64_t mount_of(int fd)
{
    char path[64], text[256];

    (void)snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
    return fd < 0 ? 0 : strtoull(proc_field(path, "\nmnt_id:", text), NULL, 10);
}

static bool is_blocked(pid_t pid)
{
    char path[64], text[256];

    (void)snprintf(path, sizeof(path), "/proc/%d/status", pid);
    return *proc_field(path, "\nState:\t", text) != 'R';
}

static void bury_helpers(int64_t now)
{
    for (size_t i = stalls.len; i-- > 0;) {
        struct stall *stall = &stalls.items[i];

        if (stall->helper && waitpid(stall->helper->pid, NULL, WNOHANG | __WALL) != 0)
            helper_free(TAKE(stall->helper));
        if (!stall->helper && now - stall->time_ns > REMEMBER_NS)
            *stall = stalls.items[--stalls.len];
    }
}

/* In looks; 0 if the errand is refused. */
static int patience_for(const struct subject *subject)
{
    int looks = subject->kind == STUCK_TASK ? TASK_LOOKS : MOUNT_LOOKS, recent = 0, undead = 0;
    bool refused = false;

    if (!abandoned)
        return looks;

    int64_t now = monotonic_ns();
    uint64_t mount = mount_of(subject->fd);
    pthread_mutex_lock(&lock);
    bury_helpers(now);
    array_each (stall, &stalls) {
        if (stall->subject.kind != subject->kind)
            continue;
        recent += now - stall->time_ns <= REMEMBER_NS;
        undead += stall->helper != NULL;
        refused |= stall->subject.id == subject->id && stall->mount == mount &&
                   (stall->helper || now - stall->time_ns < REFUSE_NS);
    }
    pthread_mutex_unlock(&lock);
    if ((refused || undead >= MAX_UNDEAD) && (subject->id || subject->kind == STUCK_MOUNT))
        return 0;
    return MAX(looks / (1 + recent), 1);
}

/* A process that has been sent SIGKILL runs no more of its own code. */
static void abandon(const struct subject *subject, uint64_t mount)
{
    struct stall stall = {*subject, mount, monotonic_ns(), TAKE(own_helper)};

    child_count_sharer(stall.helper->pid, false);
    kill(stall.helper->pid, SIGKILL);
    pthread_mutex_lock(&lock);
    (void)array_add(&stalls, stall); /* without memory, the helper's is never freed */
    pthread_mutex_unlock(&lock);
    abandoned++;
}

/* `mount` is the subject's, or 0 to look it up only if need be. */
static long send_helper(const struct subject *subject, const long call[7], int looks,
                        uint64_t mount)
{
    struct helper *helper = errand_buffer() ? own_helper : NULL;
    int result = !helper ? -ENOMEM : helper->pid ? 0 : start_helper(helper);
    eventfd_t count;

    if (result < 0)
        return result;
    memcpy(helper->call, call, sizeof(helper->call));
    helper->result = -EIO;
    eventfd_write(helper->asked_fd, 1);
    /* Unlike other timed waits, poll() leaves alone the errno that the helper shares. */
    for (bool blocked = false;
         poll(&(struct pollfd){helper->answered_fd, POLLIN, 0}, 1, looks ? LOOK_MS : 0) <= 0;
         looks -= blocked) {
        if (!looks) {
            abandon(subject, mount ?: mount_of(subject->fd));
            return -ETIMEDOUT;
        }
        blocked = is_blocked(helper->pid);
    }
    eventfd_read(helper->answered_fd, &count);
    return helper->result;
}

long errand_run(struct subject subject, const long call[7])
{
    if (!begun) {
        long result = syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
        return result < 0 ? -errno : result;
    }

    int looks = patience_for(&subject);
    return looks ? send_helper(&subject, call, looks, 0) : -ETIMEDOUT;
}

long errand_call(struct subject subject, void (*function)(void *context), void *context)
{
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* see serve() */
    if (begun)
        return ERRAND(subject, FUNCTION, (long)function, (long)context);
#endif
    (void)subject;
    function(context);
    return 0;
}

/*
 * Closing a file tells its server, in a wait that SIGKILL can't end. It has a subject of its own,
 * so that descriptors stay open only behind a helper that is stuck closing one. As that shares
 * them, dwell's exit doesn't have to close them.
 */
static bool try_close(int fd)
{
    struct subject subject = SUBJECT_BELOW(fd, CLOSING);
    int looks = patience_for(&subject);

    if (!looks)
        return false;
    if (!errand_buffer() || (!own_helper->pid && start_helper(own_helper) < 0))
        close(fd);
    else
        send_helper(&subject, (const long[7]){SYS_close, fd}, looks, mount_of(fd));
    return true;
}

static int take_unclosed(void)
{
    pthread_mutex_lock(&lock);
    int fd = unclosed.len ? unclosed.items[--unclosed.len] : -1;
    pthread_mutex_unlock(&lock);
    return fd;
}

void errand_close(int fd)
{
    while (fd >= 0 && try_close(fd))
        fd = take_unclosed();
    pthread_mutex_lock(&lock);
    if (fd >= 0)
        (void)array_add(&unclosed, fd);
    pthread_mutex_unlock(&lock);
}

/* Whoever reads dwell's output would otherwise wait for a helper that outlives it. */
__attribute__((destructor)) static void release_streams(void)
{
    if (abandoned) {
        (void)fflush(NULL);
        close_range(0, 2, 0);
    }
}

void errands_begin(void)
{
    begun = true;
}

void errands_end(void)
{
    struct helper *helper = TAKE(own_helper);

    begun = false;
    if (helper && helper->pid) {
        child_count_sharer(helper->pid, false);
        kill(helper->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, __WALL));
    }
    if (helper)
        helper_free(helper);
}

bool errands_have_begun(void)
{
    return begun;
}

uint64_t errands_abandoned(void)
{
    return abandoned;
}
