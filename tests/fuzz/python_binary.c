/* A file that a target has mapped: its symbols, its published offsets and its machine code. */
#include "fuzz.h"

#include "python/interpreter.h"
#include "python/layout.h"

static void check_process(const struct python_process *process)
{
    REQUIRE(process->minor >= PYTHON_OLDEST_MINOR && process->minor <= PYTHON_NEWEST_MINOR);
    REQUIRE(process->thread_size < PYTHON_STRUCT_MAX && process->frame_size < PYTHON_STRUCT_MAX &&
            process->code_size < PYTHON_STRUCT_MAX);
}

static void check_landmarks(const struct python_landmarks *landmarks)
{
    REQUIRE(landmarks);
    array_each (function, &landmarks->functions)
        REQUIRE(function->start >= function->end ||
                python_landmark_at(landmarks, function->start)->name);
    array_each (owner, &landmarks->owners)
        REQUIRE(python_landmark_at(landmarks, owner->end));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(close_p) int fd = fuzz_file(data, size);
    struct binary binary = {.references = 1, .kind = BINARY_FILE, .fd = fd, .path = "host"};
    CLEANUP(candidate_free) struct candidate candidate = {0};
    void *interpreter = NULL;

    if (candidate_open(&candidate, &binary, NULL) == 0)
        REQUIRE(python_interpreter_new(&candidate, &interpreter) == 0);
    if (!interpreter)
        return 0;

    struct python_process process = python_interpreter_describe(interpreter, 0x400000);
    check_process(&process);
    check_landmarks(python_interpreter_landmarks(interpreter, NULL));
    python_interpreter_free(interpreter);
    return 0;
}
