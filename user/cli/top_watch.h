/* The loop of dwell top: it follows the recorder, obeys keys and signals, and shows the view. */
#pragma once

#include "cli/targets.h"
#include "top/spool.h"
#include "top/terminal.h"
#include "top/top.h"

struct top_command {
    const struct arguments *given;
    struct targets targets;
    bool plain;

    struct spool spool;
    struct recorder *recorder;
    int signal_fd;
    struct top top;
    struct terminal *terminal;
    int64_t commits, refreshes;
    int64_t turns_followed; /* the spool's, when the view last began on a half */
    int64_t lost_samples;
    bool stopped;     /* the recorder has been */
    bool leaving;     /* the user, or the reader of the snapshots, has had enough */
    bool interrupted; /* by a signal, which the command has had too */
    struct error error;
};

/* Begins the view anew on the half of the spool that is being written. */
int top_follow_newer_half(struct top_command *job);

/* Returns when the time is up, the target has gone or the user has had enough. */
int top_watch(struct top_command *job);
