#include "symbols/kernel.h"

#include "snapshot_record.h"

#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __aarch64__
#define INTERRUPT "el1h_64_irq"
#define GETPID "__arm64_sys_getpid"
#else
#define INTERRUPT "asm_sysvec_apic_timer_interrupt"
#define GETPID "__x64_sys_getpid"
#endif

static const char listing[] = "1000 T _stext\n"
                              "1000 T " INTERRUPT "\n"
                              "1100 T do_syscall_64\n"
                              "11f0 T __pfx_pipe_read\n"
                              "1200 t pipe_read.isra.0\n"
                              "1300 t finish_task_switch.isra.0\n"
                              "1400 T bpf_trace_run4\n"
                              "1500 t __bpf_trace_sched_switch\n"
                              "1600 T __traceiter_sched_switch\n"
                              "1700 T try_to_wake_up\n"
                              "1800 T bpf_get_stack\n"
                              "1900 t kprobe_ftrace_handler\n"
                              "1a00 T handle_softirqs\n"
                              "1b00 t __do_sys_getpid\n"
                              "1b00 T __ia32_sys_getpid\n"
                              "1b00 T " GETPID "\n"
                              "2000 T __sched_text_start\n"
                              "2000 t __schedule\n"
                              "2100 T schedule\n"
                              "2200 T schedule_timeout\n"
                              "2240 T down_write_killable\n"
                              "2280 t rwsem_down_write_slowpath\n"
                              "2300 T __sched_text_end\n"
                              "2400 T _etext\n"
                              "9000 t bpf_prog_0123456789abcdef_dwell_switch\t[bpf]\n"
                              "9100 t bpf_prog_0123456789abcdef_capture_wait\t[bpf]\n"
                              "9200 t bpf_prog_0123456789abcdef_firewall\t[bpf]\n"
                              "8000 t ext4_read\t[ext4]\n";

static struct kernel_symbols *symbols;
static int kallsyms, modules, warnings;

static void count_warning(void *context, const char *text)
{
    (void)context, (void)text;
    warnings++;
}

static void append(int fd, const char *text)
{
    cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
}

static void open_listing(const char *text)
{
    static const struct warner warner = {count_warning, NULL};
    char kallsyms_path[64], modules_path[64];

    kallsyms = memfd_create("kallsyms", 0);
    modules = memfd_create("modules", 0);
    append(kallsyms, text);
    append(modules, "ext4 4096 1 - Live 0x8000\n");
    (void)snprintf(kallsyms_path, sizeof(kallsyms_path), "/proc/self/fd/%d", kallsyms);
    (void)snprintf(modules_path, sizeof(modules_path), "/proc/self/fd/%d", modules);
    cr_assert_eq(kernel_symbols_open(kallsyms_path, modules_path, &warner, &symbols), 0);
}

static void close_listing(void)
{
    kernel_symbols_free(symbols);
}

TestSuite(kernel_names, .fini = close_listing);

static const char *join(bool waiting, const uint64_t *addresses, size_t depth)
{
    static char text[1024];
    struct kernel_frame frames[16];
    size_t count = kernel_symbols_resolve(symbols, addresses, depth, waiting, frames);
    char *end = stpcpy(text, "");

    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), frames[i].name);
    return text;
}

#define STACK(waiting, ...) \
    join(waiting, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
#define RUNNING(...) STACK(false, __VA_ARGS__)
#define WAITING(...) STACK(true, __VA_ARGS__)

Test(kernel_names, only_interrupted_addresses_are_exact)
{
    open_listing(listing);
    cr_expect_str_eq(RUNNING(0x1200, 0x1200), "pipe_read do_syscall_64");
    cr_expect_str_eq(RUNNING(0x1a10, 0x1010, 0x1200), "handle_softirqs " INTERRUPT " pipe_read");
    cr_expect_str_eq(RUNNING(0x1b00), GETPID);
    cr_expect_str_eq(RUNNING(0x2500), "[unknown]");
    cr_expect_eq(warnings, 0);
}

Test(kernel_names, a_wait_has_one_shape_from_every_hook)
{
    const char *shape = "pipe_read do_syscall_64";

    open_listing(listing);
    cr_expect_str_eq(WAITING(0x1210, 0x1110), shape);
    cr_expect_str_eq(WAITING(0x1301, 0x2010, 0x2110, 0x2210, 0x1210, 0x1110), shape);
    cr_expect_str_eq(WAITING(0x1301, 0x1210, 0x1110), shape);
    cr_expect_str_eq(
        WAITING(0x9110, 0x9010, 0x1410, 0x1510, 0x1610, 0x2010, 0x2110, 0x1210, 0x1110), shape);
    cr_expect_str_eq(WAITING(0x5000, 0x1410, 0x2010, 0x2110, 0x1210, 0x1110), shape);
}

Test(kernel_names, a_wait_for_a_lock_keeps_one_frame_of_it)
{
    const char *shape = "down_write pipe_read";

    open_listing(listing);
    cr_expect_str_eq(WAITING(0x1301, 0x2010, 0x2110, 0x2290, 0x2250, 0x1210), shape);
    cr_expect_str_eq(WAITING(0x1301, 0x2010, 0x2110, 0x2290, 0x1210), shape);
    cr_expect_str_eq(WAITING(KERNEL_CALLEE_FOLLOWS, 0x2241, 0x1210), shape);
    cr_expect_str_eq(WAITING(KERNEL_CALLEE_FOLLOWS, 0x2101, 0x1210), "pipe_read");
    cr_expect_str_eq(WAITING(KERNEL_CALLEE_FOLLOWS, 0x1701, 0x1210), "pipe_read");
    cr_expect_str_eq(WAITING(KERNEL_CALLEE_FOLLOWS, 0, 0x1210), "pipe_read");
}

Test(kernel_names, own_hooks_are_cut_back_to_the_traced_function)
{
    open_listing(listing);
    cr_expect_str_eq(RUNNING(0x1810, 0x9110, 0x9010, 0x1410, 0x1510, 0x1610, 0x2010, 0x2110),
                     "__schedule schedule");
    cr_expect_str_eq(RUNNING(0x1410, 0x1510, 0x2010), "__schedule");
    cr_expect_str_eq(RUNNING(0x9101, 0x1410, 0x1510, 0x2010), "__schedule");
    cr_expect_str_eq(RUNNING(0x9010, 0x1410, 0x1710, 0x1210), "try_to_wake_up pipe_read");
    cr_expect_str_eq(RUNNING(0x9010, 0x1910, 0x5000, 0x1305, 0x2010),
                     "finish_task_switch __schedule");
    cr_expect_str_eq(RUNNING(0x1a10, 0x1010, 0x9010, 0x1410, 0x2010),
                     "handle_softirqs " INTERRUPT " __schedule");
}

Test(kernel_names, other_programs_show)
{
    open_listing(listing);
    cr_expect_str_eq(RUNNING(0x9210, 0x1410, 0x1210),
                     "bpf_prog_0123456789abcdef_firewall bpf_trace_run4 pipe_read");
}

Test(kernel_names, a_module_loaded_later_gets_its_own_name)
{
    struct kernel_frame frame = {0};

    open_listing(listing);
    cr_expect_str_eq(RUNNING(0x8010), "ext4_read");
    append(kallsyms, "8800 t xfs_read\t[xfs]\n");
    append(modules, "xfs 4096 0 - Live 0x8800\n");
    usleep(110000);
    while (!frame.named) {
        cr_assert_eq(kernel_symbols_resolve(symbols, &(uint64_t){0x8810}, 1, false, &frame), 1);
        usleep(10000);
    }
    cr_expect_str_eq(frame.name, "xfs_read");
    cr_expect_str_eq(frame.module, "[xfs]");
}

Test(kernel_names, hidden_addresses_leave_one_frame_and_one_warning)
{
    open_listing("0000000000000000 T _stext\n0000000000000000 T schedule\n");
    cr_expect_str_eq(RUNNING(0x1200, 0x1110), "[kernel]");
    cr_expect_str_eq(WAITING(0x1200, 0x1110), "[kernel]");
    cr_expect_eq(warnings, 1);
}
