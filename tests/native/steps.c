/* Passes once through each kind of code that is hard to unwind, for a test that single-steps it. */
#include "../workloads/workload.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile size_t size = 100;

/* Assembly without CFI, as in libgmp: it saves registers, loops, and calls back. */
void without_cfi(void (*callback)(void));
/* As in video codecs: it aligns its stack, keeps the old pointer, and has a subroutine. */
void aligned_without_cfi(void);

#ifdef __aarch64__
__asm__(".text\n"
        "without_cfi:\n"
        "    stp x19, x20, [sp, #-48]!\n"
        "    str x30, [sp, #16]\n"
        "    mov x20, x0\n"
        "    mov w19, #2\n"
        "1:  blr x20\n"
        "    subs w19, w19, #1\n"
        "    b.ne 1b\n"
        "    ldr x30, [sp, #16]\n"
        "    ldp x19, x20, [sp], #48\n"
        "    ret\n"
        "aligned_without_cfi:\n"
        "    stp x29, x30, [sp, #-16]!\n"
        "    mov x29, sp\n"
        "    sub x9, sp, #128\n"
        "    and sp, x9, #-64\n"
        "    bl 1f\n"
        "    mov sp, x29\n"
        "    ldp x29, x30, [sp], #16\n"
        "    ret\n"
        "1:  str xzr, [sp, #8]\n"
        "    ret\n");
#else
__asm__(".text\n"
        "without_cfi:\n"
        "    push %rbx\n"
        "    push %rbp\n"
        "    sub $24, %rsp\n"
        "    mov %rdi, %rbp\n"
        "    mov $2, %ebx\n"
        "1:  call *%rbp\n"
        "    dec %ebx\n"
        "    jnz 1b\n"
        "    add $24, %rsp\n"
        "    pop %rbp\n"
        "    pop %rbx\n"
        "    ret\n");

__asm__(".text\n"
        "aligned_without_cfi:\n"
        "    push %rbx\n"
        "    mov %rsp, %rax\n"
        "    and $-64, %rsp\n"
        "    sub $128, %rsp\n"
        "    mov %rax, 120(%rsp)\n"
        "    xor %eax, %eax\n"
        "    call 1f\n"
        "    mov 120(%rsp), %rsp\n"
        "    pop %rbx\n"
        "    ret\n"
        "1:  mov %rax, 8(%rsp)\n"
        "    ret\n");
#endif

static FRAME void use(void *memory)
{
    memset(memory, 0, size);
}

static FRAME void use_vdso(void)
{
    size += wall_ns() == 0;
}

static FRAME void variable_frame(void)
{
    use(alloca(size));
    without_cfi(use_vdso);
    aligned_without_cfi();
}

static FRAME void realigned_frame(void)
{
    _Alignas(64) char aligned[128];

    use(aligned);
    variable_frame();
}

static FRAME void large_frame(void)
{
    char large[200 * 1024];

    use(large);
}

static FRAME void handle(int number)
{
    (void)number;
    realigned_frame();
}

static FRAME void take_signal(int flags)
{
    struct sigaction action = {.sa_handler = handle, .sa_flags = flags};

    require(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0, "signal");
}

static FRAME void *in_thread(void *unused)
{
    use_vdso();
    return unused;
}

static FRAME void start_child(void)
{
    // NOLINTNEXTLINE(*vfork,*-unsafe-functions,cert-msc*): its odd frame is what is being tested
    pid_t child = vfork();

    if (child == 0)
        _exit(0);
    require(waitpid(child, NULL, 0) == child, "waitpid");
}

int main(void)
{
    static char signal_stack[64 * 1024];
    stack_t alternate = {.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)};
    pthread_t thread;

    realigned_frame();
    large_frame();
    take_signal(0);
    require(sigaltstack(&alternate, NULL) == 0, "sigaltstack");
    take_signal(SA_ONSTACK);
    require(pthread_create(&thread, NULL, in_thread, NULL) == 0, "pthread_create");
    require(pthread_join(thread, NULL) == 0, "pthread_join");
    start_child();
    return 0;
}
