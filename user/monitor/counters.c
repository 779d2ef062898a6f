#include "monitor/counters.h"

#include "base/clock.h"
#include "base/strtab.h"
#include "store/rows.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define OTHER "other"
#define LONGEST_NAME 64    /* the kernel's have 15 bytes, and cleaning may triple them */
#define LONGEST_CGROUP 384 /* a namespace, a pod and a container */
#define LABELS_SIZE (8 * LONGEST_NAME + 2 * LONGEST_CGROUP + 100)

/* The series that share a process and a thread label. The first is "other". */
struct series {
    int64_t state_ns[STATE_COUNT];
    int64_t activity_ns[ACTIVITY_MAX]; /* a series once it is above 0 */
};

struct loss {
    int64_t total, in_recording;
};

struct counters {
    struct counters_options options;
    struct profile *profile;
    int64_t recorded_ns;

    /* Each array is indexed by the ids of the table above it. */
    struct strtab labels;
    ARRAY(struct series) series;
    struct strtab loss_names;
    ARRAY(struct loss) losses;

    size_t activity_series; /* not counting those of "other" */
    struct strtab activity_names;
};

/* Prometheus escapes only these two and the newline, which a profile's text never has. */
static char *put_long_label(char *at, const char *name, const char *value, size_t length,
                            size_t longest)
{
    at = stpcpy(stpcpy(at, name), "=\"");
    if (length > longest)
        for (length = longest; length && (value[length] & 0xc0) == 0x80;)
            length--;
    for (size_t i = 0; i < length; i++) {
        if (value[i] == '"' || value[i] == '\\')
            *at++ = '\\';
        *at++ = value[i];
    }
    return stpcpy(at, "\"");
}

static char *put_label(char *at, const char *name, const char *value, size_t length)
{
    return put_long_label(at, name, value, length, LONGEST_NAME);
}

/* Kernel threads have a name for each CPU, such as ksoftirqd/7, which would use up the series. */
static size_t name_length(const char *name, bool in_kernel)
{
    size_t stem = strcspn(name, "/");

    return in_kernel && stem ? stem : strlen(name);
}

static void make_labels(const struct counters *counters, const char *process, const char *thread,
                        const char *cgroup, bool in_kernel, char out[LABELS_SIZE])
{
    char *at = put_label(out, "process", process, name_length(process, in_kernel));

    if (counters->options.per_cgroup)
        at =
            put_long_label(stpcpy(at, ","), "cgroup_title", cgroup, strlen(cgroup), LONGEST_CGROUP);
    if (counters->options.per_thread)
        put_label(stpcpy(at, ","), "thread", thread, name_length(thread, in_kernel));
}

/* Runtimes number their threads without end, so each number becomes an N. */
static void put_thread_title(char *at, const char *title)
{
    char stem[LONGEST_NAME + 2] = "";
    size_t length = 0;

    for (; *title && length <= LONGEST_NAME; title++)
        if (!isdigit((unsigned char)title[0]))
            stem[length++] = *title;
        else if (!isdigit((unsigned char)title[1]))
            stem[length++] = 'N';
    put_label(stpcpy(at, ","), "thread_title", stem, length);
}

static void add_titles(const struct counters *counters, const struct profile_process *process,
                       const struct profile_thread *thread, char labels[LABELS_SIZE])
{
    char *at = labels + strlen(labels);

    if (process->name != process->comm)
        at = put_label(stpcpy(at, ","), "process_title", process->name, strlen(process->name));
    if (counters->options.per_thread && thread->name != thread->comm)
        put_thread_title(at, thread->name);
}

static struct series *add_series(struct counters *counters, const char *labels)
{
    if (array_reserve(&counters->series, counters->series.len + 1) < 0 ||
        strtab_add(&counters->labels, labels) < 0)
        return NULL;
    return array_push(&counters->series);
}

static struct loss *loss_named(struct counters *counters, const char *name)
{
    if (array_reserve(&counters->losses, counters->losses.len + 1) < 0)
        return NULL;
    int id = strtab_add(&counters->loss_names, name);
    if (id < 0)
        return NULL;
    return (size_t)id < counters->losses.len ? &counters->losses.items[id]
                                             : array_push(&counters->losses);
}

struct counters *counters_new(const struct counters_options *options)
{
    CLEANUP(counters_free_p) struct counters *counters = calloc(1, sizeof(*counters));
    char labels[LABELS_SIZE];

    if (!counters)
        return NULL;
    counters->options = *options;
    make_labels(counters, OTHER, OTHER, OTHER, false, labels);
    return add_series(counters, labels) && loss_named(counters, LOSS_SAMPLES) ? TAKE(counters)
                                                                              : NULL;
}

void counters_free(struct counters *counters)
{
    if (!counters)
        return;
    profile_free(counters->profile);
    strtab_free(&counters->labels);
    array_free(&counters->series);
    strtab_free(&counters->loss_names);
    array_free(&counters->losses);
    strtab_free(&counters->activity_names);
    free(counters);
}

int counters_follow(struct counters *counters, const char *path, struct error *error)
{
    /* Activities see whole stacks whatever the view, so it keeps as few frames as it can. */
    struct view view = {.by = BY_NONE,
                        .stacks_only = true,
                        .code = CODE_SCRIPT,
                        .no_kernel = true,
                        .activities = counters->options.activities,
                        .activity_count = counters->options.activity_count};

    profile_free(TAKE(counters->profile));
    array_each (loss, &counters->losses)
        loss->in_recording = 0;
    return profile_follow(path, &view, &counters->profile, error);
}

/* A fifth of the series is set aside for activities, which often turn up long after a name. */
static size_t series_for_activities(const struct counters *counters)
{
    return MAX(counters->options.max_series / 5, strtab_len(&counters->activity_names));
}

/* NULL if the series are new, and would take those of states past `limit`. */
static struct series *find_series(struct counters *counters, const char *labels, size_t limit)
{
    int id = strtab_find(&counters->labels, labels, strlen(labels));

    if (id >= 0)
        return &counters->series.items[id];
    return (counters->series.len + 1) * STATE_COUNT <= limit ? add_series(counters, labels) : NULL;
}

/*
 * Titles can't take the second half, threads' names the last quarter, nor cgroups the last eighth,
 * so one process's pool hides no other process.
 */
static struct series *series_of(struct counters *counters, const struct profile_thread *thread)
{
    const struct profile_process *process = &counters->profile->processes.items[thread->process];
    size_t limit = counters->options.max_series - series_for_activities(counters);
    char labels[LABELS_SIZE];

    make_labels(counters, process->comm, thread->comm, process->cgroup_title, !*process->command,
                labels);
    size_t untitled = strlen(labels);
    add_titles(counters, process, thread, labels);
    struct series *series = labels[untitled] ? find_series(counters, labels, limit / 2) : NULL;

    labels[untitled] = '\0';
    if (!series && counters->options.per_thread)
        series = find_series(counters, labels, limit - limit / 4);
    if (!series) {
        make_labels(counters, process->comm, OTHER, process->cgroup_title, !*process->command,
                    labels);
        series =
            find_series(counters, labels, counters->options.per_cgroup ? limit - limit / 8 : limit);
    }
    if (!series) {
        make_labels(counters, process->comm, OTHER, OTHER, !*process->command, labels);
        series = find_series(counters, labels, limit);
    }
    return series ? series : counters->series.items;
}

static void count_thread(struct counters *counters, const struct profile_thread *thread)
{
    struct series *series = series_of(counters, thread), *other = counters->series.items;
    size_t activities = strtab_len(&counters->activity_names);

    for (int state = 0; state < STATE_COUNT; state++)
        series->state_ns[state] += thread->ledger_ns[state];
    for (size_t i = 0; i < activities; i++) {
        bool is_new = series != other && thread->activity_ns[i] && !series->activity_ns[i];
        bool fits =
            !is_new || counters->activity_series + activities < series_for_activities(counters);

        (fits ? series : other)->activity_ns[i] += thread->activity_ns[i];
        counters->activity_series += is_new && fits;
    }
}

static int compare_busiest(const void *a, const void *b)
{
    const struct profile_thread *const *left = a, *const *right = b;

    return COMPARE((*right)->ledger_ns[STATE_CPU], (*left)->ledger_ns[STATE_CPU]);
}

/* Where there aren't series for all, the busiest get them. */
static int count_threads(struct counters *counters)
{
    ARRAY(const struct profile_thread *) threads = {0};

    if (array_reserve(&threads, counters->profile->threads.len) < 0)
        return -ENOMEM;
    array_each (thread, &counters->profile->threads)
        if (wall_ns(thread->ledger_ns) || wall_ns(thread->sampled_ns))
            threads.items[threads.len++] = thread;
    array_sort(&threads, compare_busiest);
    array_each (thread, &threads)
        count_thread(counters, *thread);
    array_free(&threads);
    return 0;
}

int counters_update(struct counters *counters, struct error *error)
{
    struct profile *profile = counters->profile;

    if (!profile)
        return 0;
    int result = profile_advance(profile, PROFILE_REPLACE, error);
    if (result < 0)
        return result;
    counters->recorded_ns += profile->duration_ns;
    array_each (activity, &profile->activities)
        if (strtab_add(&counters->activity_names, activity->name) < 0)
            return -ENOMEM;
    array_each (found, &profile->quality.losses) {
        struct loss *loss = loss_named(counters, found->name);
        if (!loss)
            return -ENOMEM;
        loss->total += MAX(found->count - loss->in_recording, 0);
        loss->in_recording = MAX(found->count, loss->in_recording);
    }
    return count_threads(counters);
}

int64_t counters_recorded_ns(const struct counters *counters)
{
    return counters->recorded_ns;
}

void metric_write_header(FILE *out, const char *name, const char *type, const char *help)
{
    (void)fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_seconds(FILE *out, const char *metric, const char *labels, const char *name,
                          const char *value, int64_t ns)
{
    char last[LABELS_SIZE];

    put_label(last, name, value, strlen(value));
    (void)fprintf(out, "%s{%s,%s} %" PRId64 ".%09" PRId64 "\n", metric, labels, last, ns / NS_PER_S,
                  ns % NS_PER_S);
}

void counters_write(const struct counters *counters, FILE *out)
{
    static const char states[] = "dwell_state_seconds_total";
    static const char activities[] = "dwell_activity_seconds_total";
    const struct series *series = counters->series.items;

    metric_write_header(out, states, "counter", "Exact time that threads spent in each state.");
    for (size_t i = 0; i < counters->series.len; i++)
        for (int state = 0; state < STATE_COUNT; state++)
            write_seconds(out, states, strtab_get(&counters->labels, (int)i), "state",
                          state_name(state), series[i].state_ns[state]);

    metric_write_header(out, activities, "counter",
                        "Sampled time that threads spent on each activity.");
    for (size_t i = 0; i < counters->series.len; i++)
        for (size_t j = 0; j < strtab_len(&counters->activity_names); j++)
            if (i == 0 || series[i].activity_ns[j])
                write_seconds(out, activities, strtab_get(&counters->labels, (int)i), "activity",
                              strtab_get(&counters->activity_names, (int)j),
                              series[i].activity_ns[j]);

    metric_write_header(out, "dwell_losses_total", "counter", "What dwell failed to record.");
    for (size_t i = 0; i < counters->losses.len; i++) {
        const char *name = strtab_get(&counters->loss_names, (int)i);
        char label[LABELS_SIZE];

        put_label(label, "kind", name, strlen(name));
        (void)fprintf(out, "dwell_losses_total{%s} %" PRId64 "\n", label,
                      counters->losses.items[i].total);
    }
}
