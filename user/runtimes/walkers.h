/* Userspace's side of bpf/runtimes/: which processes each walker reads, and the notes that it
 * sends. */
#pragma once

#include "walker_table.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct walkers;

struct walkers_options {
    /* The BPF maps walked_processes and walker_notes; borrowed. Negative, there is no BPF. */
    int processes_fd, notes_fd;
    /* Takes each note, without its tag. Returns 0 or -ENOMEM. */
    int (*receive)(void *context, unsigned walker, const void *note, size_t size);
    void *context;
};

/* `*out` needs freeing even after a failure. */
int walkers_new(const struct walkers_options *options, struct walkers **out);
void walkers_free(struct walkers *walkers);

/*
 * Has a walker read a process and the children that it forks, until they exec or end. `settings` is
 * the walker's struct NAME_process. False if there is no room for another process.
 */
bool walkers_attach(struct walkers *walkers, unsigned walker, uint32_t pid, const void *settings);

/* The process has left its image by an exec. */
void walkers_detach(struct walkers *walkers, uint32_t pid);
void walkers_detach_ended(struct walkers *walkers);

/* Passes on the notes that have come, to whichever runtime each is for. Returns 0 or -ENOMEM. */
int walkers_poll(struct walkers *walkers);
