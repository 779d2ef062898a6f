/* places PLACE MILLISECONDS [ARGUMENT...]: spends CPU time in a place that is hard to profile. */
#include "../workloads/workload.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t duration_ns;
static char **arguments;
static const char *spun_in;
static uint64_t spun_ns;

/* Some builds give this another name. */
static FRAME void spin_here(void)
{
    uint64_t start = cpu_ns();

    burn_ns(duration_ns);
    spun_ns = cpu_ns() - start;
    spun_in = __func__;
}

/* In a guest it can be far longer than was asked: the clock runs while the other CPU has a turn. */
static void print_spun(void)
{
    if (spun_in)
        print_time(spun_in, spun_ns);
    spun_in = NULL;
    require(fflush(stdout) == 0, "stdout");
}

static FRAME void handle(int number)
{
    (void)number;
    spin_here();
}

static FRAME void take_signal(int flags)
{
    struct sigaction action = {.sa_handler = handle, .sa_flags = flags};

    require(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0, "signal");
}

static FRAME void in_handler(void)
{
    take_signal(0);
}

static FRAME void on_signal_stack(void)
{
    static char memory[64 * 1024];
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof(memory)};

    require(sigaltstack(&stack, NULL) == 0, "sigaltstack");
    take_signal(SA_ONSTACK);
}

static FRAME void in_vdso(void)
{
    for (uint64_t end = cpu_ns() + duration_ns; cpu_ns() < end;)
        for (int i = 0; i < 10000; i++)
            wall_ns();
}

static FRAME void under_large_frame(void)
{
    char large[200 * 1024];

    __asm__ volatile("" : : "r"(large) : "memory");
    spin_here();
}

static FRAME void descend(long depth, size_t size)
{
    __asm__ volatile("" : : "r"(__builtin_alloca(size)) : "memory");
    if (depth > 1)
        descend(depth - 1, size);
    else
        spin_here();
}

/* Under ARGUMENT frames that each hold the second ARGUMENT's bytes. */
static FRAME void under_frames(void)
{
    descend(strtol(arguments[0], NULL, 10), strtoul(arguments[1], NULL, 10));
}

#ifdef __x86_64__
/* The smallest frames that the ABI allows: 16 bytes. */
static FRAME void recur(long depth)
{
    if (depth > 1)
        recur(depth - 1);
    else
        spin_here();
}

static FRAME void in_recursion(void)
{
    recur(strtol(arguments[0], NULL, 10));
}

/* A tail call, with unwind tables. */
void jump_to(void (*argument)(void), void *code);
__asm__(".pushsection .text; jump_to: .cfi_startproc; jmp *%rsi; .cfi_endproc; .popsection");

/* The same, as a PLT stub makes it. */
void *stub_target;
void jump_as_stub(void (*argument)(void));
__asm__(".pushsection .text; jump_as_stub: .cfi_startproc; jmp *stub_target(%rip); .cfi_endproc;"
        ".popsection");

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
#define WITH_FRAME "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
/* push %rax; call *%rdi; pop %rax; ret */
#define WITHOUT_FRAME "\x50\xff\xd7\x58\xc3"

static void *generate(const char *code)
{
    void *page = mmap(NULL, strlen(code), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(page != MAP_FAILED, "mmap");
    return memcpy(page, code, strlen(code));
}

static FRAME void under_generated_code(void)
{
    jump_to(spin_here, generate(WITH_FRAME));
}

static FRAME void under_stub(void)
{
    stub_target = generate(WITH_FRAME);
    jump_as_stub(spin_here);
}

static FRAME void keep_frame_pointer(void *code)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    ((void (*)(void (*)(void)))code)(spin_here);
}

static FRAME void under_stale_frame_pointer(void)
{
    keep_frame_pointer(generate(WITHOUT_FRAME));
}

static FRAME void run_fiber(void)
{
    spin_here();
    _exit(0);
}

static FRAME void run_marked_fiber(void)
{
    __asm__ volatile(".cfi_undefined rbp; .cfi_return_column rbp");
    run_fiber();
}

/* The fiber starts with ARGUMENT as its return address; after 2, its tables say that it has none.
 */
static FRAME void in_fiber(void)
{
    static _Alignas(16) char stack[64 * 1024];

    __asm__ volatile("mov %0, %%rsp; xor %%ebp, %%ebp; push %1; jmp *%2"
                     :
                     : "a"(stack + sizeof(stack)), "c"(strtol(arguments[0], NULL, 10)),
                       "d"(*arguments[0] == '2' ? run_marked_fiber : run_fiber));
}
#endif

static FRAME void *after_leader(void *unused)
{
    print_ready();
    (void)getchar();
    spin_here();
    print_spun();
    return unused;
}

static FRAME void leader_exits(void)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, after_leader, NULL) == 0, "pthread_create");
    pthread_exit(NULL);
}

static FRAME void when_told(void)
{
    after_leader(NULL);
}

static FRAME void then_exec(void)
{
    spin_here();
    print_spun();
    execv(arguments[0], arguments);
    require(0, "execv");
}

static FRAME void in_plugins(void)
{
#ifndef STATIC
    for (char **path = arguments; *path; path++) {
        void *plugin = dlopen(*path, RTLD_NOW);
        require(plugin != NULL, *path);

        void (*run)(uint64_t) = (void (*)(uint64_t))dlsym(plugin, "run");
        printf("at %p\n", (void *)run);
        run(duration_ns);
        dlclose(plugin);
    }
#endif
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } places[] = {
        {"plain", spin_here},
        {"handler", in_handler},
        {"signal-stack", on_signal_stack},
        {"large", under_large_frame},
        {"vdso", in_vdso},
        {"leader", leader_exits},
        {"told", when_told},
        {"exec", then_exec},
        {"plugins", in_plugins},
        {"frames", under_frames},
#ifdef __x86_64__
        {"recursion", in_recursion},
        {"generated", under_generated_code},
        {"fiber", in_fiber},
        {"stub", under_stub},
        {"stale", under_stale_frame_pointer},
#endif
    };

    for (size_t i = 0; count >= 3 && i < sizeof(places) / sizeof(*places); i++) {
        if (strcmp(words[1], places[i].name) == 0) {
            duration_ns = strtoull(words[2], NULL, 10) * MILLISECOND;
            arguments = words + 3;
            places[i].run();
            print_spun();
            return 0;
        }
    }
    return 2;
}
