/*
 * What the commands that record share: finding the target, and attaching to it. A function returns
 * an exit status, unless it takes a struct error.
 */
#pragma once

#include "cli/arguments.h"
#include "cli/launch.h"
#include "record/recorder.h"

/* Start with only `given` set. */
struct targets {
    const struct arguments *given;
    struct capture_options capture;
    /* These say which privileges to keep. */
    bool outputs_found;  /* no file will be written whose place hasn't been looked up by then */
    bool attaches_later; /* recorder_new() will be called after the drop */

    struct launch launch;
    uint32_t launched_pid;
    char *command_line;
    struct target_spec spec;
};

/* Checks that one target was named, forks a COMMAND, which waits for launch_release(), and finds
 * it. */
int targets_open(struct targets *targets);

/* Keeps only what recording still takes. Call it after targets_open(), before any thread starts. */
int targets_drop_privileges(const struct targets *targets, struct error *error);

/* Attaches to the opened target, and drops privileges. Free the recorder before `targets`. */
int targets_attach(struct targets *targets, const struct warner *warner, struct recorder **out);

void targets_free(struct targets *targets);
