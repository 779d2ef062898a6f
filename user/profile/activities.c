#include "profile/activities.h"

#include "base/markers.h"
#include "base/regex.h"
#include "base/strtab.h"
#include "base/text.h"
#include "profile/patterns.h"

#include <errno.h>
#include <string.h>

#define RULE_MAX 64
#define NAME_LIMIT 64

/* In the order in which they are shown. A runtime's rules may add others, if the view leaves room.
 */
static const char *const first_names[] = {"compile",  "gc",        "import",
                                          "gil-wait", "lock-wait", "compile-wait"};

/* Each runtime has more. */
static const struct activity_rule common_rules[] = {
    {"gc", ANY_STATE, .frames = MARKER_GC},
    {"gil-wait", ANY_STATE, .frames = MARKER_GIL_WAIT},
    /* Not every futex: a thread that waits on a condition is waiting for work. */
    {"lock-wait", BLOCKED,
     .frames = "*lll_lock_wait*|*pthread_mutex_lock*|*pthread_mutex_timedlock*|"
               "*pthread_mutex_clocklock*|*pthread_rwlock_*|futex_lock_pi*|*_sys_flock|"
               "fcntl_setlk*|*::lock_contended*|*::read_contended*|*::write_contended*",
     .unless = MARKER_GIL_WAIT},
    {0},
};

struct activities {
    struct strtab names;
    unsigned rule_count, built_in_count; /* the view's come last */
    uint8_t activity_of[RULE_MAX];
    struct regex *regexes[RULE_MAX]; /* for the view's */
    struct patterns frames, and_frames, unless, threads;
    /* The rules that leave each part open. */
    uint64_t any_stack, any_other, any_thread;
    uint64_t in_state[STATE_COUNT];
};

static int add_rule(struct activities *activities, const struct activity_rule *rule, bool by_regex)
{
    unsigned number = activities->rule_count++;
    uint64_t bit = UINT64_C(1) << number;
    int index = strtab_add(&activities->names, rule->activity);

    if (index < 0 || patterns_add(&activities->frames, rule->frames, number) < 0 ||
        patterns_add(&activities->and_frames, rule->and_frames, number) < 0 ||
        patterns_add(&activities->unless, rule->unless, number) < 0 ||
        patterns_add(&activities->threads, rule->threads, number) < 0)
        return -ENOMEM;
    activities->activity_of[number] = (uint8_t)index;
    activities->any_stack |= rule->frames || by_regex ? 0 : bit;
    activities->any_other |= rule->and_frames ? 0 : bit;
    activities->any_thread |= rule->threads ? 0 : bit;
    for (int state = 0; state < STATE_COUNT; state++)
        activities->in_state[state] |= rule->states & IN_STATE(state) ? bit : 0;
    return 0;
}

static int add_rules(struct activities *activities, const struct activity_rule *rule,
                     size_t reserved)
{
    int result = 0;

    for (; rule && rule->activity && result == 0; rule++) {
        if (strtab_len(&activities->names) + reserved >= ACTIVITY_MAX &&
            strtab_find(&activities->names, rule->activity, strlen(rule->activity)) < 0)
            continue;
        activities->built_in_count++;
        result = add_rule(activities, rule, false);
    }
    return result;
}

static int add_built_in_rules(struct activities *activities, size_t reserved)
{
    for (size_t i = 0; i < COUNT_OF(first_names); i++)
        if (strtab_add(&activities->names, first_names[i]) < 0)
            return -ENOMEM;

    int result = add_rules(activities, common_rules, reserved);
    for (size_t i = 0; runtime_table[i] && result == 0; i++)
        result = add_rules(activities, runtime_table[i]->activities, reserved);
    return result;
}

static int add_users_rule(struct activities *activities, const char *text, struct error *error)
{
    size_t length = strcspn(text, "=");
    char name[4 * NAME_LIMIT];

    if (!length || !text[length] || !text[length + 1])
        return error_set(error, EINVAL, "--activity takes NAME=REGEX, not '%s'", text);
    if (text[length - 1] == ' ')
        return error_set(error, EINVAL, "--activity takes NAME=REGEX with no space around the =");
    if (length > NAME_LIMIT)
        return error_set(error, EINVAL, "an activity's name has %d bytes at most", NAME_LIMIT);
    text_clean(name, sizeof(name), text, length);
    if (activities->rule_count == RULE_MAX ||
        (strtab_len(&activities->names) == ACTIVITY_MAX &&
         strtab_find(&activities->names, name, strlen(name)) < 0))
        return error_set(error, EINVAL, "too many activities: '%s' is past the limit", name);

    int result = regex_new("--activity", text + length + 1,
                           &activities->regexes[activities->rule_count], error);
    if (result < 0)
        return result;
    return add_rule(activities, &(struct activity_rule){.activity = name, .states = ANY_STATE},
                    true);
}

int activities_new(const struct view *view, struct activities **out, struct error *error)
{
    CLEANUP(activities_free_p) struct activities *activities = calloc(1, sizeof(*activities));
    int result = activities ? 0 : -ENOMEM;

    if (result == 0)
        result = add_built_in_rules(activities, view->activity_count);
    for (size_t i = 0; i < view->activity_count && result == 0; i++)
        result = add_users_rule(activities, view->activities[i], error);
    if (result == 0)
        *out = TAKE(activities);
    return result;
}

void activities_free(struct activities *activities)
{
    if (!activities)
        return;
    for (size_t i = activities->built_in_count; i < activities->rule_count; i++)
        regex_free(activities->regexes[i]);
    patterns_free(&activities->frames);
    patterns_free(&activities->and_frames);
    patterns_free(&activities->unless);
    patterns_free(&activities->threads);
    strtab_free(&activities->names);
    free(activities);
}

size_t activities_count(const struct activities *activities)
{
    return strtab_len(&activities->names);
}

const char *activities_name(const struct activities *activities, size_t index)
{
    return strtab_get(&activities->names, (int)index);
}

int activities_mark(const struct activities *activities, const char *name, const char *label,
                    struct activity_marks *out)
{
    size_t length = strlen(name);

    *out = (struct activity_marks){patterns_match(&activities->frames, name, length),
                                   patterns_match(&activities->and_frames, name, length),
                                   patterns_match(&activities->unless, name, length)};
    for (size_t i = activities->built_in_count; i < activities->rule_count; i++) {
        int found = regex_match(activities->regexes[i], label);

        /* Trying the name too lets "^f$" find a script's function "f (a.py:1)". */
        if (!found && label[length])
            found = regex_match(activities->regexes[i], name);
        if (found < 0)
            return found;
        out->found |= (uint64_t)found << i;
    }
    return 0;
}

uint64_t activities_for_thread(const struct activities *activities, const char *name)
{
    return activities->any_thread | patterns_match(&activities->threads, name, strlen(name));
}

uint32_t activities_of(const struct activities *activities, const struct activity_marks *stack,
                       uint64_t thread, enum thread_state state)
{
    uint64_t rules = (stack->found | activities->any_stack) &
                     (stack->also | activities->any_other) & ~stack->vetoed & thread &
                     activities->in_state[state];
    uint32_t found = 0;

    for (; rules; rules &= rules - 1)
        found |= 1U << activities->activity_of[__builtin_ctzll(rules)];
    return found;
}
