/*
 * The HotSpot JVM. Interpreted and compiled frames are on the thread's own stack, so they are found
 * in the snapshot's copy of it, with no help from BPF:
 *
 *   program counter -> code heap -> blob -> compiled: frame size; scopes -> inlined methods
 *                                       |-> the interpreter: frame pointer -> method, bytecode
 *                                       '-> a stub
 *
 * layout.c reads the offsets that the JVM publishes. blobs.c and methods.c read and cache what the
 * frames refer to; frames.c steps from each to its caller, and believes only a caller that is
 * waiting at a call. unloading.c keeps a method from getting the name of one that took its place.
 * threads.c names threads, and pauses.c finds waits for the collector.
 */
#include "runtimes/runtime.h"

#include "base/text.h"
#include "hotspot/hotspot.h"
#include "hotspot/vm.h"

static bool is_standard(const char *name, const char *path)
{
    (void)path;
    return text_starts_with(name, "java.") || text_starts_with(name, "javax.") ||
           text_starts_with(name, "jdk.") || text_starts_with(name, "sun.");
}

/* A method's name already has its package. */
const struct language java_language = {LANGUAGE("java", "Java"), .short_file = text_basename,
                                       .is_standard = is_standard};

#define LOCKS "java.util.concurrent.locks."
#define CONCURRENT_LOCK                                                \
    LOCKS "ReentrantLock.lock*|" LOCKS "ReentrantLock.tryLock*|" LOCKS \
          "ReentrantReadWriteLock$*|" LOCKS "StampedLock.*"
#define MONITOR_LOCK "ObjectMonitor::enter*|ObjectMonitor::EnterI*"

static const struct activity_rule activities[] = {
    {"compile", RUNNABLE, .threads = "C1 CompilerThre*|C2 CompilerThre*|JVMCI*"},
    {"gc", RUNNABLE,
     .threads = "GC Thread#*|ParGC Thread#*|G1 Conc#*|G1 Main Marker|G1 Refine#*|ZWorker*|ZDriver*|"
                "XWorker*|XDriver*|Shenandoah GC*"},
    {"gc", RUNNABLE,
     .frames = "VM_G1Collect*|VM_GenCollect*|VM_ParallelGC*|VM_ParallelCollect*|VM_SerialCollect*|"
               "VM_SerialGC*"},
    {"lock-wait", BLOCKED, .frames = MONITOR_LOCK "|" CONCURRENT_LOCK},
    {"safepoint", ANY_STATE, .frames = "SafepointSynchronize::block*|SafepointSynchronize::begin*"},
    {0},
};

const struct runtime hotspot_runtime = {
    .language = &java_language,
    .process = &hotspot_process_hooks,
    .activities = activities,
    .files = {"libjvm.so", "java"},
    .generated_stop = "the JVM had exited or was moving those frames; one that dwell can't read "
                      "needs -XX:+PreserveFramePointer and a perf map",
    .skip_cause = "a virtual thread that has waited keeps its outer frames on the heap",
    /* The outermost counts, so the ways to park only keep what their callers said. */
    .waits =
        {
            .lock = MONITOR_LOCK "|Mutex::lock*|" CONCURRENT_LOCK,
            .condition = "JVM_MonitorWait|ObjectMonitor::wait*|Unsafe_Park|Parker::park*|"
                         "Monitor::wait*|PosixSemaphore::wait*|LinuxWaitBarrier::wait*|" LOCKS
                         "*|jdk.internal.misc.Unsafe.park*|java.lang.Object.wait*",
            .join = "java.lang.Thread.join*",
            .timer = "JVM_Sleep*|JavaThread::sleep*|os::sleep*|java.lang.Thread.sleep*",
            .on_conditions = true,
        },
};
