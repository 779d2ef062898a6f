/*
 * CPython. Its frames are not on the C stack, so a walker in bpf/runtimes/python/ reads them:
 *
 *   _PyRuntime -> interpreters -> thread states -> frame -> previous frame -> ...
 *                                                    '-> code object -> name, file, line table
 *
 * A thread may be running a state in each of several interpreters. One call of the evaluation loop
 * runs a run of frames, and from 3.10 leaves a record on the C stack that says which native frame
 * the run replaces.
 *
 * interpreter.c recognises the binary, and layout.c has each version's offsets. python.c attaches
 * the walker and decodes what it sends; merge.c puts the frames among the native ones, with what
 * landmarks.c and callables.c know of those. docs/python.md has the reasons.
 */
#include "runtimes/runtime.h"

#include "base/macros.h"
#include "python/code.h"
#include "python/python.h"

#include <ctype.h>
#include <string.h>

/* What follows "/lib/python3.11/" or "/lib64/python3.13t/", or NULL. */
static const char *after_standard_library(const char *file)
{
    for (const char *at = strstr(file, "/lib"); at; at = strstr(at + 1, "/lib")) {
        const char *rest = at + strlen("/lib");
        rest += strncmp(rest, "64", 2) == 0 ? 2 : 0;
        if (strncmp(rest, "/python", 7) != 0 || !isdigit((unsigned char)rest[7]))
            continue;
        rest += 7 + strspn(rest + 7, "0123456789.t");
        if (rest[0] == '/' && rest[1])
            return rest + 1;
    }
    return NULL;
}

static const char *short_file(const char *path)
{
    static const char *const folders[] = {"/site-packages/", "/dist-packages/"};

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *at = strstr(path, folders[i]);
        if (at)
            return at + strlen(folders[i]);
    }
    return after_standard_library(path) ?: path;
}

static bool is_standard(const char *name, const char *path)
{
    (void)name;
    return strncmp(path, "<frozen ", strlen("<frozen ")) == 0 ||
           short_file(path) == after_standard_library(path);
}

const struct language python_language = {LANGUAGE("python", "Python"), .short_file = short_file,
                                         .is_standard = is_standard};

static const struct activity_rule activities[] = {
    {"compile", ANY_STATE,
     .frames = "builtin_compile*|Py_CompileString*|_PyAST_Compile*|PyAST_CompileObject*|"
               "_PyPegen_run_parser*|_PyParser_ASTFrom*|"
               "SourceLoader.source_to_code|source_to_code"},
    {"import", ANY_STATE, .frames = "_find_and_load"},
    {0},
};

const struct runtime python_runtime = {
    .language = &python_language,
    .process = &python_process_hooks,
    .activities = activities,
    .generated_stop = "such a stack has all its Python frames, and lacks only the native ones "
                      "further out",
    .stops_lose_nothing = true,
    .tasks = {.library = "* (asyncio/*|* (gevent/*",
              .callbacks = "Handle._run (asyncio/events.py*|_run (asyncio/events.py*|uv_run"},
    /* Before 3.11, a method's name lacks its class. */
    .waits =
        {
            .lock = "PyThread_acquire_lock*|_multiprocessing_SemLock_acquire*|"
                    "_multiprocessing.SemLock.*|SemLock.__enter__ (multiprocessing/*|"
                    "__enter__ (multiprocessing/synchronize.py*",
            .condition = "Condition.wait (threading.py*|wait (threading.py*|"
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
};

const struct runtime greenlet_runtime = {
    .files = {"_greenlet.*.so"},
    .own_stop = "a greenlet, as in gevent, has its own frames and not those of the one that "
                "started it",
    .stops_lose_nothing = true,
};

const struct runtime pypy_runtime = {
    .files = {"libpypy*.so", "pypy", "pypy[0-9]*"},
    UNREAD("PyPy"),
    .generated_stop = "PyPy's compiled code can't be unwound",
    .waits.on_conditions = true,
};
