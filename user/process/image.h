/* The inside of an image, for processes.c, which decides when images begin and end. */
#pragma once

#include "process/regions.h"

struct image {
    struct image_info info;
    struct regions regions;
    struct root *root;        /* NULL until it is watched */
    struct binary *anonymous; /* made when a watched image first has anonymous code */
    char *command, *arguments, *cgroup, *jitdump_path;
    uint64_t vdso;               /* its address, which an exec changes */
    int64_t forked_ns;           /* when the process began; 0 if that wasn't seen */
    int64_t described_ns;        /* when the command was read */
    uint64_t checked_generation; /* when its mappings were last compared with /proc */
    int64_t displaced_due_ns;    /* when to look for displaced code next; 0 if there is none */
    bool watched;

    struct image *older; /* the pid's previous image */
    int64_t start_ns;
    int64_t exact_ns;      /* when its mappings were last known in full; INT64_MIN if never */
    int64_t read_ns;       /* when they were last read from /proc; INT64_MIN if never */
    int64_t ended_ns;      /* when the process was found to have ended; 0 before */
    uint64_t started_tick; /* 0 until it is read from /proc */
    bool leader_exited;
    bool settled; /* the command has been asked for since the exec finished */
};

/* NULL without memory. */
struct image *image_new(uint64_t id, uint32_t pid, int64_t start_ns);
void image_free(struct image *image);

/* Gives a forked child its parent's memory and description. */
int image_inherit(struct image *image, const struct image *parent, struct files *files);

/* Applies a SIDEBAND_MMAP event, as of `since_ns`. */
int image_map(struct image *image, struct files *files, const struct sideband_event *event,
              int64_t since_ns);

/* Opens whatever the image maps that isn't open yet. */
int image_open_files(struct image *image, struct files *files);

/* Reads the command line and cgroup from /proc, keeping what it had if they are gone. */
void image_describe(struct image *image);
void image_forget_command(struct image *image);

/* The kernel doesn't announce unmapping, so an image that has grown is compared with /proc. */
void image_find_unmapped(struct image *image);

/* For files_sweep(). */
void image_mark_files(struct image *image);
