#include "base/runtimes.h"

#include "base/macros.h"
#include "base/text.h"

#include <fnmatch.h>

#define UNREAD(name)                                                                             \
    .frames = FRAMES_UNREAD, .warning = "dwell can't read " name                                 \
                                        "'s frames, so its stacks show the interpreter and not " \
                                        "the program's own functions"

/* A runtime comes before those that may run inside it. CPython is last. */
static const struct runtime runtimes[] = {
    {
        .files = {"libjvm.so", "java"},
        .frames = FRAMES_FROM_MAP,
        .warning = "the JVM's methods have no names without a perf map: run `jcmd PID "
                   "Compiler.perfmap` before the recording ends, or start it with "
                   "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
        .generated_stop = "the JVM keeps frame pointers only with -XX:+PreserveFramePointer",
        .waits =
            {
                .lock = "ObjectMonitor::enter*|ObjectMonitor::EnterI*|Mutex::lock*|"
                        "*.locks.ReentrantLock.lock*|*.locks.ReentrantLock.tryLock*|"
                        "*.locks.ReentrantLock$Sync.lock*|*.locks.ReentrantReadWriteLock$*|"
                        "*.locks.StampedLock.*",
                .condition = "JVM_MonitorWait|ObjectMonitor::wait*|Unsafe_Park|Parker::park*|"
                             "Monitor::wait*|PosixSemaphore::wait*|LinuxWaitBarrier::wait*",
                .join = "*java.lang.Thread.join(*",
                .timer = "JVM_Sleep*|JavaThread::sleep*|os::sleep*",
                .on_conditions = true,
            },
    },
    {
        .files = {"libnode.so*", "node", "nodejs"},
        .frames = FRAMES_FROM_MAP,
        .warning = "Node's JavaScript functions have no names without a perf map: start it with "
                   "--perf-basic-prof --interpreted-frames-native-stack",
    },
    {
        .files = {"libcoreclr.so"},
        .frames = FRAMES_FROM_MAP,
        .warning = ".NET's methods have no names without a perf map: start it with "
                   "DOTNET_PerfMapEnabled=1",
        .waits.on_conditions = true,
    },
    {
        .files = {"beam.smp", "beam.*.smp"},
        .frames = FRAMES_FROM_MAP,
        .warning =
            "Erlang's functions have no names without a perf map: start it with +JPperf true",
        .generated_stop = "Erlang runs its processes on stacks of their own",
    },
    {
        .files = {"libjulia*.so*"},
        .frames = FRAMES_FROM_MAP,
        .warning = "Julia's functions have no names without a jitdump: start it with "
                   "ENABLE_JITPROFILING=1",
    },
    {
        .files = {"libpypy*.so", "pypy", "pypy[0-9]*"},
        UNREAD("PyPy"),
        .generated_stop = "PyPy's compiled code can't be unwound",
        .waits.on_conditions = true,
    },
    {
        .files = {"libruby*.so*", "ruby", "ruby[0-9]*"},
        .functions = {"rb_vm_exec"},
        UNREAD("Ruby"),
        .generated_stop = "Ruby's compiled code can't be unwound",
        .waits.on_conditions = true,
    },
    {
        .files = {"libphp*.so*", "php", "php[0-9]*", "php-fpm*", "php-cgi*"},
        .functions = {"zend_execute"},
        UNREAD("PHP"),
        .generated_stop = "PHP's compiled code can't be unwound",
    },
    {
        .files = {"libperl.so*", "perl", "perl5*"},
        .functions = {"Perl_runops_"},
        UNREAD("Perl"),
    },
    {
        .files = {"liblua[-.5]*", "libluajit*", "lua", "lua5*", "luajit*"},
        .functions = {"luaV_execute", "lua_pcall"},
        UNREAD("Lua"),
        .generated_stop = "LuaJIT's compiled code can't be unwound",
    },
    {
        .functions = {"runtime.asmcgocall", "runtime.systemstack", "runtime.morestack"},
        .own_stop = "Go runs C code and parts of its runtime on another stack, so this time is "
                    "not under the goroutine that asked for it",
        .waits =
            {
                .lock = "runtime.lock2",
                .condition = "runtime.notesleep|runtime.notetsleep*",
            },
    },
    {
        .files = {"_greenlet.*.so"},
        .own_stop = "a greenlet, as in gevent, has its own frames and not those of the one that "
                    "started it",
        .stops_lose_nothing = true,
    },
    {
        .generated_stop = "such a stack has all its Python frames, and lacks only the native ones "
                          "further out",
        .stops_lose_nothing = true,
        /* Before 3.11, a method's name lacks its class. */
        .waits =
            {
                .lock = "PyThread_acquire_lock*|_multiprocessing_SemLock_acquire*|"
                        "_multiprocessing.SemLock.*|SemLock.__enter__ (multiprocessing/*|"
                        "__enter__ (multiprocessing/synchronize.py*",
                .condition =
                    "Condition.wait (threading.py*|wait (threading.py*|"
                    "Condition.wait (multiprocessing/*|wait (multiprocessing/synchronize.py*|"
                    "Queue.get (multiprocessing/*|SimpleQueue.get (multiprocessing/*|"
                    "Queue.put (multiprocessing/*|get (multiprocessing/queues.py*|"
                    "put (multiprocessing/queues.py*|_worker (concurrent/futures/thread.py*|"
                    "_queue_SimpleQueue_get*|_queue.SimpleQueue.get",
                .join = "Thread.join (threading.py*|join (threading.py*|_shutdown (threading.py*|"
                        "Thread._wait_for_tstate_lock (*|_wait_for_tstate_lock (threading.py*",
                .timer = "time.sleep|time_sleep|pysleep",
                .bare_is_lock = true,
            },
    },
};

_Static_assert(COUNT_OF(runtimes) <= RUNTIME_MAX, "a row is a bit");

runtime_set runtimes_of_file(const char *path)
{
    const char *name = text_basename(path);
    runtime_set set = 0;

    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        for (const char *const *file = runtimes[i].files; *file; file++)
            set |= (fnmatch(*file, name, 0) == 0) << i;
    return set;
}

runtime_set runtimes_of_function(const char *name)
{
    runtime_set set = 0;

    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        for (const char *const *start = runtimes[i].functions; *start; start++)
            set |= (**start == *name && text_starts_with(name, *start)) << i;
    return set;
}

runtime_set runtimes_of_python(void)
{
    return 1U << (COUNT_OF(runtimes) - 1);
}

runtime_set runtimes_with_frames(runtime_set set, enum runtime_frames frames)
{
    runtime_set found = 0;

    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        found |= (runtimes[i].frames == frames) << i;
    return set & found;
}

const struct runtime *runtime_first(runtime_set set)
{
    static const struct runtime none;
    size_t first = set ? (size_t)__builtin_ctz(set) : RUNTIME_MAX;

    return first < COUNT_OF(runtimes) ? &runtimes[first] : &none;
}
