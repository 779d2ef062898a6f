/*
 * The critical path: the time that one thread's end waited for. It is found backwards. Where the
 * thread was woken by another, the path goes on in that one, and where it began, in its creator.
 */
#pragma once

#include "profile/history.h"

/* A sample's share of the path, or with NO_EVENT, time in which no sample fell. */
struct path_piece {
    uint32_t event, thread;
    int64_t time_ns, weight_ns;
};

struct critical_path {
    ARRAY(struct path_piece) pieces; /* the latest first; their weights add up to its length */
};

/* Fills a zeroed path from an indexed history. Returns 0 or -ENOMEM. */
int critical_path_find(struct source *source, struct critical_path *path);
void critical_path_free(struct critical_path *path);
