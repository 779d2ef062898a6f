#include "symbols/sandbox.h"

#include "capture/privileges.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

/* Debian and systemd both leave it unused. As "nobody", any process of nobody's could signal it. */
#define SANDBOX_ID 65521
#define START_LIMIT_S 60

/* A parser's first message. It has read nothing yet, so this one is trusted. */
struct greeting {
    pid_t pid;
    uid_t uid;
    int result;
    struct error error;
};

static struct child keeper, parser;
static bool has_own_id;
static void (*parser_main)(void);

/* Other calls fail rather than kill: libdw, for one, tries to learn its file's folder. */
static int load_filter(void)
{
    static const int calls[] = {
        SCMP_SYS(read),          SCMP_SYS(write),     SCMP_SYS(pread64),
        SCMP_SYS(recvmsg),       SCMP_SYS(close),     SCMP_SYS(fstat),
        SCMP_SYS(memfd_create),  SCMP_SYS(brk),       SCMP_SYS(mremap),
        SCMP_SYS(munmap),        SCMP_SYS(futex),     SCMP_SYS(sysinfo),
        SCMP_SYS(clock_gettime), SCMP_SYS(setitimer), SCMP_SYS(restart_syscall),
        SCMP_SYS(exit_group),
    };
    const struct {
        int call;
        struct scmp_arg_cmp condition;
    } limited[] = {
        {SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)},
        {SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)},
        {SCMP_SYS(madvise), SCMP_A2(SCMP_CMP_EQ, MADV_DONTNEED, 0)},
        {SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0)},
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) : -ENOMEM;

    for (size_t i = 0; result == 0 && i < COUNT_OF(calls); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
    for (size_t i = 0; result == 0 && i < COUNT_OF(limited); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, limited[i].call, 1, limited[i].condition);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

static void confine_and_parse(void)
{
    struct greeting greeting = {.pid = getpid(), .uid = geteuid()};
    sigset_t timer;

    /* So that it can set itself a time limit, which ends it. */
    (void)signal(SIGVTALRM, SIG_DFL);
    sigemptyset(&timer);
    sigaddset(&timer, SIGVTALRM);
    sigprocmask(SIG_UNBLOCK, &timer, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    greeting.result = privileges_keep_only(0, &greeting.error);
    if (greeting.result == 0 && (greeting.result = load_filter()) < 0)
        (void)error_set(&greeting.error, greeting.result,
                        "can't confine the process that parses programs: %s; it needs a kernel "
                        "with CONFIG_SECCOMP_FILTER, and leave to call seccomp",
                        strerror(-greeting.result));
    if (write(CHILD_SOCKET, &greeting, sizeof(greeting)) > 0 && greeting.result == 0)
        parser_main();
}

static void keep(void)
{
    struct error ignored;
    struct rlimit files;
    char order;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* Without CAP_SETGID and CAP_SETUID, or in a user namespace that lacks the id, they stay. */
    (void)setgroups(0, NULL);
    (void)!setresgid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID);
    (void)!setresuid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID);
    /* If this fails, so does the parser's attempt, which says so. */
    (void)privileges_keep_only(0, &ignored);
    /* A parser that has ended keeps its pid, and its CPU time, until it is replaced. */
    (void)signal(SIGCHLD, SIG_DFL);

    while (read(CHILD_SOCKET, &order, 1) == 1) {
        if (parser.pid)
            kill(parser.pid, SIGKILL);
        child_stop(&parser);

        int result = child_start(&parser, "dwell-parser", 0, confine_and_parse);
        child_send_fd(CHILD_SOCKET, result < 0 ? result : dup(parser.fd));
    }
    child_stop(&parser);
}

static void forget_parser(void)
{
    if (!parser.pid)
        return;
    child_count(parser.pid, false);
    close(parser.fd);
    parser.pid = 0;
}

int sandbox_restart(struct error *error)
{
    struct greeting greeting;

    forget_parser();

    CLEANUP(close_p) int fd = child_ask_for_fd(keeper.fd, "", 1);
    /* A late answer would be taken for the next one. */
    if (fd == -EPIPE)
        shutdown(keeper.fd, SHUT_RDWR);
    if (fd >= 0)
        child_set_patience(fd, START_LIMIT_S);
    if (fd < 0 || TEMP_FAILURE_RETRY(read(fd, &greeting, sizeof(greeting))) != sizeof(greeting))
        return error_system(error, fd < 0 ? fd : EPIPE,
                            "can't start the process that parses programs");
    if (greeting.result < 0) {
        *error = greeting.error;
        return greeting.result;
    }
    has_own_id = greeting.uid != geteuid();
    child_set_patience(fd, 1);
    parser = (struct child){greeting.pid, take_fd(&fd)};
    child_count(parser.pid, true);
    return 0;
}

int sandbox_start(int nice, void (*parse)(void), struct error *error)
{
    parser_main = parse;

    int result = child_start(&keeper, "dwell-sandbox", nice, keep);
    if (result < 0)
        return error_system(error, result, "can't start the process that parses programs");
    child_set_patience(keeper.fd, START_LIMIT_S);
    return sandbox_restart(error);
}

void sandbox_stop(void)
{
    forget_parser();
    child_stop(&keeper);
}

const struct child *sandbox_parser(void)
{
    return parser.pid ? &parser : NULL;
}

bool sandbox_has_own_id(void)
{
    return has_own_id;
}
