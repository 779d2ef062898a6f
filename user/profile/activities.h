/*
 * Activities: named kinds of time, such as compiling, recognised by rules. A sample is judged by
 * its whole stack, whatever the view hides, so frames that nest or recur count once.
 */
#pragma once

#include "profile/model.h"
#include "runtimes/runtime.h"

struct activities;

/* A bit for each rule. A stack's marks are the union of its functions'. */
struct activity_marks {
    uint64_t found, also, vetoed;
};

static inline struct activity_marks activity_marks_union(struct activity_marks a,
                                                         struct activity_marks b)
{
    return (struct activity_marks){a.found | b.found, a.also | b.also, a.vetoed | b.vetoed};
}

/* The built-in rules and the view's. Returns -EINVAL for a bad one. */
int activities_new(const struct view *view, struct activities **out, struct error *error);

void activities_free(struct activities *activities);
DEFINE_CLEANUP(struct activities, activities_free)

size_t activities_count(const struct activities *activities);
const char *activities_name(const struct activities *activities, size_t index);

/* Built-in rules see the bare name, and the view's see the label. Fails as regex_match() does. */
int activities_mark(const struct activities *activities, const char *name, const char *label,
                    struct activity_marks *out);

/* The rules that can hold for a thread of this name. */
uint64_t activities_for_thread(const struct activities *activities, const char *name);

/* A bit for the index of each activity that a sample belongs to. */
uint32_t activities_of(const struct activities *activities, const struct activity_marks *stack,
                       uint64_t thread, enum thread_state state);
