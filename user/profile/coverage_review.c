#include "profile/coverage_review.h"

#include "base/clock.h"
#include "profile/loader.h"
#include "profile/remarks.h"
#include "profile/words.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define LISTED 3
/* Shares of the time on one side of the CPU: what is worth a remark, and a process a warning. */
#define NOTABLE 0.01
#define WEIGHTY 0.05
/* A fault in this share of a process's time, or of everyone's, would change a conclusion. */
#define HARMFUL 0.10
/* Fewer samples than this say too little to judge by. */
#define LEAST_TICKS 10

static const char *const side_names[SIDES_OF_CPU] = {"on-CPU", "off-CPU"};

/* All the stacks that lack frames for one reason. */
struct cause {
    const char *verb, *advice;
    bool harmless; /* or another warning covers it */
    int64_t ns[SIDES_OF_CPU];
    uint32_t module; /* the most to blame */
    double module_share;
    bool elsewhere;
    const struct process_quality *worst; /* of the weighty processes that it harms, or NULL */
    enum cpu_side worst_side;
    double worst_share;
};

static double share_of(const struct profile *profile, int side, int64_t ns)
{
    return ns ? (double)ns / (double)profile->quality.sides[side].ns : 0;
}

static double greater_share(const struct profile *profile, const int64_t ns[SIDES_OF_CPU])
{
    return MAX(share_of(profile, SIDE_ON_CPU, ns[SIDE_ON_CPU]),
               share_of(profile, SIDE_OFF_CPU, ns[SIDE_OFF_CPU]));
}

static bool is_enough(const struct profile *profile, int64_t ns)
{
    return ns >= LEAST_TICKS * (NS_PER_S / MAX(profile->frequency_hz, 1));
}

static bool harms(const struct profile *profile, int64_t ns, const struct stack_coverage *whole)
{
    return is_enough(profile, ns) && (double)ns >= HARMFUL * (double)whole->ns;
}

static bool has_several_processes(const struct profile *profile)
{
    size_t count = 0;

    array_each (process, &profile->quality.processes)
        count += process->name != NULL;
    return count > 1;
}

static void add_figures(struct sentence *text, int side, const struct stack_coverage *coverage)
{
    sentence_add(text, "%s: complete stacks for %s of the time, %s of frames named",
                 side_names[side],
                 share_words((double)coverage->complete_ns, (double)coverage->ns).text,
                 share_words(named_share(coverage), 1).text);
}

static void give_totals(struct review *review)
{
    const struct profile_quality *quality = &review->profile->quality;
    struct sentence text = {.used = 0};

    sentence_add(&text, "%" PRId64 " sample%s; ", quality->samples, plural(quality->samples));
    for (int side = 0; side < SIDES_OF_CPU; side++) {
        if (!quality->sides[side].ns)
            continue;
        add_figures(&text, side, &quality->sides[side]);
        remark(review, false, "%s", text.text);
        text.used = 0;
    }
}

static void give_reasons(struct review *review)
{
    const struct gap_total *gaps = review->profile->quality.gaps;
    struct sentence text = {.used = 0};

    for (unsigned gap = 0; gap < GAP_COUNT; gap++)
        if (gaps[gap].samples)
            sentence_add(&text, "%s %" PRId64 " %s", text.used ? "," : "", gaps[gap].samples,
                         gap_name(gap));
    if (text.used)
        remark(review, false, "truncated stacks by reason:%s", text.text);
}

/* Lists the busiest processes that are much worse than the totals let on. */
static void give_worse_processes(struct review *review, int side)
{
    const struct profile *profile = review->profile;
    const struct stack_coverage *all = &profile->quality.sides[side];
    const struct process_quality *last = NULL;

    for (int i = 0; i < LISTED; i++) {
        const struct process_quality *next = NULL;
        struct sentence text = {.used = 0};

        array_each (process, &profile->quality.processes) {
            const struct stack_coverage *own = &process->sides[side];

            if (share_of(profile, side, own->ns) < NOTABLE || !is_enough(profile, own->ns) ||
                (last && (COMPARE(own->ns, last->sides[side].ns) ?: COMPARE(last, process)) >= 0))
                continue;
            double complete = (double)own->complete_ns / (double)own->ns;
            if ((complete < share_of(profile, side, all->complete_ns) - HARMFUL ||
                 named_share(own) < named_share(all) - 2 * HARMFUL) &&
                (!next || own->ns > next->sides[side].ns))
                next = process;
        }
        if (!next)
            return;
        add_figures(&text, side, &next->sides[side]);
        remark(review, false, "%s (pid %u), %s", next->name, next->pid, text.text);
        last = next;
    }
}

/* The runtime in a process whose program's functions have no names, or none. */
static runtime_set nameless_runtime(const struct process_signs *signs)
{
    runtime_set set = runtimes_with_frames(signs->runtimes, FRAMES_UNREAD);

    if (!signs->named_generated)
        set |= runtimes_with_frames(signs->runtimes, FRAMES_FROM_MAP);
    return set & -set;
}

static void review_runtimes(struct review *review)
{
    const struct profile *profile = review->profile;
    int64_t ns[RUNTIME_MAX][SIDES_OF_CPU] = {{0}};

    array_each (signs, &profile->loader->coverage.processes) {
        runtime_set runtime = nameless_runtime(signs);

        for (int side = 0; runtime && side < SIDES_OF_CPU; side++)
            ns[__builtin_ctz(runtime)][side] +=
                signs->interpreter_ns[side] + signs->generated_ns[side];
    }
    for (unsigned i = 0; i < RUNTIME_MAX; i++) {
        bool warning = false;

        for (int side = 0; side < SIDES_OF_CPU; side++)
            warning |=
                is_enough(profile, ns[i][side]) && share_of(profile, side, ns[i][side]) >= WEIGHTY;
        if (greater_share(profile, ns[i]) >= NOTABLE)
            remark(review, warning, "%s", runtime_first((runtime_set)(1U << i))->warning);
    }
}

static bool is_generated(const struct profile_module *module)
{
    return strcmp(module->path, MARKER_JIT) == 0;
}

/* The first of a set that explains stops in generated code, or in its own. */
static const struct runtime *explaining(runtime_set set, bool generated)
{
    for (; set; set &= set - 1)
        if (generated ? runtime_first(set)->generated_stop : runtime_first(set)->own_stop)
            break;
    return runtime_first(set);
}

static struct cause explain(const struct profile *profile, const struct gap_key *key)
{
    static const char *const advice[] = {
        [STOP_UNKNOWN] = "",
        [STOP_NO_TABLES] =
            ("no unwind rules cover that code: assembly may have none, and a compiler "
             "leaves them out only if told to"),
        [STOP_NO_CALLER] = ("its unwind rules led to no caller, as on a stack that the program "
                            "switched to"),
        [STOP_GENERATED] = "that code is in no file, so it has no unwind rules",
        [STOP_UNREADABLE] = "the file couldn't be opened",
        [STOP_32_BIT] = "it takes 64-bit code",
        [STOP_TOO_DEEP] = "the stack is over 512 KB or 16,384 frames",
        [STOP_UNMAPPED] = "no code was known at that address",
        [STOP_UNCOPIED] = "that part of the stack couldn't be copied, as when it is swapped out",
        [STOP_SCRIPT_TOO_DEEP] = "the interpreter's outer frames were too many",
        [STOP_SCRIPT_TORN] = "the interpreter's outer frames couldn't be read",
        [GAP_SKIPPED] = "that code keeps no frame pointers",
        [GAP_GUESSED] = "that code has neither names nor unwind rules",
    };
    const struct process_signs *signs = &profile->loader->coverage.processes.items[key->process];
    unsigned gap = key->gap;

    /* Recordings of the first release don't say why. */
    if (gap == STOP_UNKNOWN && key->module &&
        is_generated(&profile->modules.items[key->module - 1]))
        gap = STOP_GENERATED;

    bool generated = gap == STOP_GENERATED || gap == GAP_SKIPPED;
    const struct runtime *runtime = runtime_first(0);
    if (generated)
        runtime = explaining(
            runtime_first(signs->runtimes)->frames == FRAMES_READ ? key->runtimes : signs->runtimes,
            true);
    else if (gap <= STOP_NO_CALLER)
        runtime = explaining(key->runtimes, false);

    const char *told = generated ? runtime->generated_stop : runtime->own_stop;
    if (gap == GAP_SKIPPED && runtime->skip_cause &&
        !(key->module && is_generated(&profile->modules.items[key->module - 1])))
        told = runtime->skip_cause;

    runtime_set nameless = nameless_runtime(signs);
    return (struct cause){
        .verb = gap == GAP_SKIPPED   ? "frames were skipped"
                : gap == GAP_GUESSED ? "callers were guessed"
                                     : "unwinding stopped",
        .advice = told ?: advice[gap],
        .harmless = runtime->stops_lose_nothing || (gap == GAP_GUESSED && nameless) ||
                    (generated && runtime_first(nameless)->frames == FRAMES_UNREAD),
    };
}

static void add_to_cause(const struct profile *profile, struct cause *cause,
                         const struct gap_key *key, const int64_t ns[SIDES_OF_CPU])
{
    const struct process_quality *process = &profile->quality.processes.items[key->process];

    cause->elsewhere |= cause->module_share > 0 && cause->module != key->module;
    if (greater_share(profile, ns) > cause->module_share) {
        cause->module_share = greater_share(profile, ns);
        cause->module = key->module;
    }
    for (int side = 0; side < SIDES_OF_CPU; side++) {
        const struct stack_coverage *own = &process->sides[side];

        cause->ns[side] += ns[side];
        if (!harms(profile, ns[side], own) || share_of(profile, side, own->ns) < WEIGHTY ||
            (double)ns[side] / (double)own->ns <= cause->worst_share)
            continue;
        cause->worst = process;
        cause->worst_side = side;
        cause->worst_share = (double)ns[side] / (double)own->ns;
    }
}

static void give_cause(struct review *review, const struct cause *cause)
{
    const struct profile *profile = review->profile;
    struct sentence text = {.used = 0};
    bool harmful = cause->worst, first = true;

    sentence_add(&text, "%s", cause->verb);
    if (cause->module)
        sentence_add(&text, " in %s%s",
                     text_basename(profile->modules.items[cause->module - 1].path),
                     cause->elsewhere ? " and elsewhere" : "");
    for (int side = 0; side < SIDES_OF_CPU; side++) {
        if (!cause->ns[side])
            continue;
        harmful |= harms(profile, cause->ns[side], &profile->quality.sides[side]);
        sentence_add(&text, first ? " for %s of the %s time" : " and %s of the %s",
                     share_words(share_of(profile, side, cause->ns[side]), 1).text,
                     side_names[side]);
        first = false;
    }
    if (cause->worst && has_several_processes(profile))
        sentence_add(&text, " (%s of the %s time of %s, pid %u)",
                     share_words(cause->worst_share, 1).text, side_names[cause->worst_side],
                     cause->worst->name, cause->worst->pid);
    if (harmful || greater_share(profile, cause->ns) >= NOTABLE)
        remark(review, harmful && !cause->harmless, "%s%s%s", text.text, *cause->advice ? ": " : "",
               cause->advice);
}

static int compare_causes(const void *a, const void *b)
{
    const struct cause *left = a, *right = b;

    return COMPARE(right->module_share, left->module_share) ?: strcmp(left->advice, right->advice);
}

/* There are no more causes than sentences in the tables, however many stacks have gaps. */
static void review_gaps(struct review *review)
{
    const struct profile *profile = review->profile;
    const struct map *gaps = &profile->loader->coverage.gaps;
    ARRAY(struct cause) causes = {0};

    map_each (int64_t, ns, gaps) {
        const struct gap_key *key = map_key(gaps, ns);
        struct cause found = explain(profile, key);
        size_t i = 0;

        while (i < causes.len &&
               (causes.items[i].verb != found.verb || causes.items[i].advice != found.advice ||
                causes.items[i].harmless != found.harmless))
            i++;
        if (i == causes.len && array_add(&causes, found) < 0)
            review->failed = true;
        else
            add_to_cause(profile, &causes.items[i], key, ns);
    }
    array_sort(&causes, compare_causes);
    array_each (cause, &causes)
        give_cause(review, cause);
    array_free(&causes);
}

/* Whether any nameless generated code is of no runtime that review_runtimes speaks of. */
static bool has_stray_generated_code(const struct profile *profile)
{
    array_each (signs, &profile->loader->coverage.processes)
        if (!nameless_runtime(signs) && greater_share(profile, signs->generated_ns) >= NOTABLE)
            return true;
    return false;
}

static double unnamed_share(const struct profile *profile, const struct profile_module *module,
                            int *side)
{
    double most = 0;

    for (int i = 0; i < SIDES_OF_CPU; i++) {
        double frame_ns = profile->quality.sides[i].frame_ns;

        if (module->unnamed_ns[i] > most * frame_ns) {
            most = module->unnamed_ns[i] / frame_ns;
            *side = i;
        }
    }
    return most;
}

/* Fills `blamed`, worst first, and returns how many there are. */
static size_t find_unnamed(const struct profile *profile,
                           const struct profile_module *blamed[LISTED])
{
    bool stray = has_stray_generated_code(profile);

    for (size_t rank = 0; rank < LISTED; rank++) {
        double most = NOTABLE;
        int side;

        blamed[rank] = NULL;
        array_each (module, &profile->modules) {
            /* Symbols for an interpreter would not name the program that it runs. */
            bool passed = is_generated(module)
                              ? !stray
                              : runtimes_with_frames(module->runtimes, FRAMES_UNREAD);

            for (size_t i = 0; i < rank; i++)
                passed |= blamed[i] == module;
            if (!passed && unnamed_share(profile, module, &side) > most) {
                most = unnamed_share(profile, module, &side);
                blamed[rank] = module;
            }
        }
        if (!blamed[rank])
            return rank;
    }
    return LISTED;
}

/* Modules with the same remedy share a remark. A frame without a name misleads nobody. */
static void review_names(struct review *review)
{
    const struct profile_module *blamed[LISTED];
    size_t count = find_unnamed(review->profile, blamed);

    for (size_t i = 0; i < count; i++) {
        const struct profile_module *worst = blamed[i];
        struct sentence others = {.used = 0};
        int side = SIDE_ON_CPU;

        if (!worst)
            continue;
        for (size_t j = i + 1; j < count; j++)
            if (blamed[j] && blamed[j]->remedy == worst->remedy)
                sentence_add(&others, "%s %s", others.used ? " and" : "; likewise",
                             text_basename(TAKE(blamed[j])->path));

        double share = unnamed_share(review->profile, worst, &side);
        const char *remedy = is_generated(worst) ? "if a compiler made that code as it ran, its "
                                                   "perf map or jitdump would name it"
                                                 : worst->remedy;
        remark(review, false, "%s of %s frames are unnamed in %s%s%s%s", share_words(share, 1).text,
               side_names[side], text_basename(worst->path), *remedy ? ": " : "", remedy,
               others.text);
    }
}

void coverage_review(struct review *review)
{
    give_totals(review);
    give_reasons(review);
    for (int side = 0; side < SIDES_OF_CPU; side++)
        give_worse_processes(review, side);
    review_runtimes(review);
    review_gaps(review);
    review_names(review);
}
