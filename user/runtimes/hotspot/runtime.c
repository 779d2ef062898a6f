/*
 * The HotSpot JVM. Its interpreter and its compiled methods are generated code on the thread's own
 * stack, so they are unwound by frame pointers, and named only by a perf map.
 */
#include "runtimes/runtime.h"

static const struct activity_rule activities[] = {
    {"compile", RUNNABLE, .threads = "C1 CompilerThre*|C2 CompilerThre*|JVMCI*"},
    {"gc", RUNNABLE,
     .threads = "GC Thread#*|G1 Conc#*|G1 Main Marker|G1 Refine#*|ZWorker*|ZDriver*|"
                "Shenandoah GC*"},
    {"gc", RUNNABLE,
     .frames = "VM_G1Collect*|VM_GenCollect*|VM_ParallelGC*|VM_SerialCollect*|VM_SerialGC*"},
    {"lock-wait", BLOCKED, .frames = "ObjectMonitor::enter*|ObjectMonitor::EnterI*"},
    {0},
};

const struct runtime hotspot_runtime = {
    .activities = activities,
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
};
