/* What is known of one process that runs V8, and of the snapshot in hand. */
#pragma once

#include "runtimes/merged.h"
#include "v8/codes.h"

/* A native frame in V8's generated code or built-ins. */
struct v8_frame {
    uint32_t place;   /* among the native frames */
    uint64_t pc;      /* inside its instruction */
    uint64_t fp;      /* 0 if it has no frame of its own */
    uint64_t marker;  /* a context, or twice the frame's type; 0 if it isn't there yet */
    uint64_t closure; /* or 0 */
    struct v8_code *code;
    uint64_t builtin; /* its address in the binary, if it is in a copy of the built-ins; else 0 */
};

/* An anonymous mapping. */
struct v8_region {
    uint64_t builtins; /* the binary's address for its start, if it is a copy of those; else 0 */
    unsigned vain_searches;
    bool has_code; /* a Code object's */
};

struct v8_guest {
    struct v8_program *program;
    struct v8_process walker;
    struct v8_heap heap;
    struct v8_functions functions;
    struct v8_codes codes;
    struct map regions; /* by their starts */
    struct map workers; /* a thread's id to its struct v8_worker */
    struct script_function *regexp;

    uint64_t walk;
    ARRAY(struct v8_frame) frames;
    ARRAY(struct merged_frame) merged;
    ARRAY(struct native_frame) originals; /* of frames in a copy of the built-ins */
    struct native_frame worker_run;       /* zeroed on other threads */
};

/* frames.c */
enum step_result v8_step(void *self, struct step *step);
/* What the walker found of a closure; unknown if it didn't. */
struct v8_shared v8_snapshot_shared(const struct snapshot *snapshot, uint64_t closure);

/* merge.c */
int v8_merge(void *self, const struct snapshot *snapshot, const struct native_stack *native,
             struct merged_stack *out);

/* titles.c */
#define V8_TITLE_MAX 128

struct v8_worker {
    uint64_t sp; /* tells it from an earlier thread with its id */
    char title[V8_TITLE_MAX];
};

void v8_process_title(const char *name, const char *arguments, char *out, size_t size);
void v8_thread_title(void *self, const struct snapshot *snapshot, char *out, size_t size);
