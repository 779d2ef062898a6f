/*
 * A method is read some milliseconds after its snapshot. If classes were unloaded in between,
 * another of the same shape may have taken its place, so the JVM's count of them is watched.
 */
#pragma once

#include "hotspot/layout.h"

/* A zeroed one is ready. */
struct hotspot_unloading {
    uint64_t counter; /* its address; 0 until it is found, and with -XX:-UsePerfData */
    uint64_t count;
    int64_t searched_ns, looked_ns;
    int64_t seen_ns; /* when a change was last noticed */
    int64_t read_ns; /* when a method or code was last read */
};

/* Call these after reading a method or code, which returns the time; and on finding one gone. */
int64_t hotspot_unloading_note_read(struct hotspot_unloading *unloading);
void hotspot_unloading_note_stale(struct hotspot_unloading *unloading);

/* Returns whether classes have been unloaded since the last look. */
bool hotspot_unloading_look(struct hotspot_unloading *unloading, struct memory *memory,
                            const struct hotspot_layout *layout, int64_t taken_ns);

bool hotspot_unloading_is_recent(const struct hotspot_unloading *unloading, int64_t taken_ns);

/* How recently a cached method or code must have been checked, to be believed in a snapshot. */
int64_t hotspot_unloading_horizon(const struct hotspot_unloading *unloading, int64_t taken_ns);

/* Whether what was read at `read_ns` may not be what a snapshot refers to. */
static inline bool hotspot_unloading_doubts(const struct hotspot_unloading *unloading,
                                            int64_t read_ns, int64_t taken_ns)
{
    return read_ns > taken_ns && unloading->seen_ns > taken_ns;
}
