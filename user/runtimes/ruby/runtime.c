/*
 * CRuby. Its frames are on a stack of the VM's own, so a walker in bpf/runtimes/ruby/ reads them:
 *
 *   thread-local -> execution context -> frame, frame, ...
 *                        '-> thread        |-> instructions -> label, file, line table
 *                                          '-> scope -> method entry -> class, name's id
 *
 * Functions in C have frames there too. A frame says whether C code called it, which starts a new
 * call of the evaluation loop, rb_vm_exec. YJIT's code keeps the same frames.
 *
 * interpreter.c recognises the binary, layout.c has each version's offsets, and symbols.c finds the
 * table that names ids. ruby.c attaches the walker, and runtimes/vm.h does the rest.
 */
#include "runtimes/runtime.h"

#include "ruby/ruby.h"

#include <ctype.h>
#include <string.h>

/* What follows the last "/gems/", or the standard library's "/ruby/3.4.0/". */
static const char *short_file(const char *path)
{
    const char *rest = path;

    for (const char *at = path; (at = strstr(at, "/gems/")); at++)
        rest = at + strlen("/gems/");
    for (const char *at = path; rest == path && (at = strstr(at, "/ruby/")); at++) {
        const char *version = at + strlen("/ruby/"),
                   *end = version + strspn(version, "0123456789.");

        if (isdigit((unsigned char)*version) && *end == '/')
            rest = end + 1;
    }
    return rest;
}

static bool is_standard(const char *name, const char *path)
{
    (void)name;
    return !*path || *path == '<' || (short_file(path) != path && !strstr(path, "/gems/"));
}

const struct language ruby_language = {LANGUAGE("ruby", "Ruby"), .short_file = short_file,
                                       .is_standard = is_standard};

static const struct activity_rule activities[] = {
    {"compile", ANY_STATE,
     .frames = "rb_parser_compile_*|rb_ruby_parser_compile_*|ruby_yyparse|rb_iseq_compile_node|"
               "pm_parse|pm_iseq_compile_node|rb_yjit_compile_iseq|branch_stub_hit|yjit::core::*"},
    {"import", ANY_STATE, .frames = "Kernel#require|Kernel.require|Kernel#require_relative"},
    {0},
};

/* A method that is written in Ruby has its file in its label. */
const struct runtime ruby_runtime = {
    .language = &ruby_language,
    .process = &ruby_process_hooks,
    .activities = activities,
    .files = {"libruby*.so*", "ruby", "ruby[0-9]*"},
    .functions = {"rb_vm_exec"},
    .generated_stop = "such a stack has all its Ruby frames, and lacks only the native ones "
                      "further out",
    .stops_lose_nothing = true,
    .waits =
        {
            .lock = "Thread::Mutex#lock*|Thread::Mutex#synchronize*|Monitor#enter*|"
                    "Monitor#synchronize*|Monitor#mon_enter*|Monitor#mon_synchronize*",
            .condition =
                "Thread::ConditionVariable#wait*|Thread::Queue#pop*|Thread::SizedQueue#pop*|"
                "Thread::SizedQueue#push*|Monitor#wait_for_cond*|Thread.stop|"
                "Ractor.receive*|Ractor#take*|Ractor.select*|Ractor::Port#receive*",
            .join = "Thread#join|Thread#value|Ractor#join*|Ractor#value*",
            .timer = "Kernel#sleep|Kernel.sleep|Thread::Mutex#sleep",
            .on_conditions = true,
            .waits_in_poll = true,
        },
};
