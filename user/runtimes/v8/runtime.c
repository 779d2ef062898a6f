/*
 * V8, as in Node. Its JavaScript frames are on the thread's own stack and keep frame pointers. They
 * are named only by a perf map.
 */
#include "runtimes/runtime.h"

static const struct activity_rule activities[] = {
    {"compile", ANY_STATE,
     .frames = "v8::internal::Compiler::*|v8::internal::compiler::*|"
               "v8::internal::OptimizedCompilationJob::*|v8::internal::maglev::*|"
               "v8::internal::baseline::BaselineCompiler::*"},
    {"gc", ANY_STATE,
     .frames = "v8::internal::Heap::CollectGarbage*|v8::internal::Heap::PerformGarbageCollection*|"
               "v8::internal::IncrementalMarking::*"},
    {"gc", RUNNABLE,
     .frames = "v8::internal::ScavengerCollector::*|v8::internal::ConcurrentMarking::*|"
               "v8::internal::MarkCompactCollector::*|v8::internal::Sweeper::*|"
               "v8::internal::Evacuator::*"},
    {0},
};

const struct runtime v8_runtime = {
    .activities = activities,
    .files = {"libnode.so*", "node", "nodejs"},
    .frames = FRAMES_FROM_MAP,
    .warning = "Node's JavaScript functions have no names without a perf map: start it with "
               "--perf-basic-prof --interpreted-frames-native-stack",
};
