/* text, json, collapsed, pstats and speedscope, read back by parsers of their own. */
#include "base/text.h"
#include "script.h"
#include "totals.h"

#include <string.h>
#include <yajl/yajl_tree.h>

#define PLAIN ((struct export_options){0})
#define TIMELINE ((struct view){.timeline = true})

TestSuite(export, .fini = script_clean_up);

static void tree_free_p(yajl_val *tree)
{
    yajl_tree_free(*tree);
}

static yajl_val parse(const struct profile *profile, const char *format,
                      struct export_options options)
{
    char problem[256] = "";
    yajl_val tree =
        yajl_tree_parse(script_export(profile, format, options, NULL), problem, sizeof(problem));

    cr_assert_not_null(tree, "%s", problem);
    return tree;
}

static yajl_val member(yajl_val object, const char *key)
{
    yajl_val value = yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);

    cr_assert_not_null(value, "no %s", key);
    return value;
}

static void random_stack(unsigned *seed, char *text)
{
    static const char *const frames[] = {"a",    "b:3",      "b:4",   "f@x.py:2",    "g@x.py",
                                         "<GC>", "?unnamed", "x_[k]", "do_wait_[k]", "[truncated]"};

    *text = '\0';
    for (int depth = rand_r(seed) % 7; depth > 0; depth--)
        text += sprintf(text, "%s;", frames[(size_t)rand_r(seed) % COUNT_OF(frames)]);
}

/* Returns the sum of its weights. */
static int64_t random_recording(unsigned *seed, const char *name, int64_t start)
{
    struct script script = script_start(name, start);
    uint32_t waker = script_stack(&script, "[woken by x];a;x_[k]");
    int64_t total = 0;
    char stack[128];

    for (uint32_t i = 1; i <= 5; i++) {
        script_thread(&script, 1 + i / 2, i % 2 ? "a" : "[all]", i, "t");
        script.ends[i] = rand_r(seed) % (50 * MS);
    }
    for (int i = 0; i < 80; i++) {
        uint32_t thread = 1 + (uint32_t)rand_r(seed) % 5;
        enum thread_state state = thread == 5 ? STATE_SLEEP : rand_r(seed) % STATE_COUNT;
        int64_t ns = 1 + rand_r(seed) % (rand_r(seed) % 4 ? 20 * MS : 900);
        struct ledger_row slice = {thread, script.ends[thread], .switches = 1};

        random_stack(seed, stack);
        slice.ns[state] = ns;
        store_add_ledger(script.writer, &slice);
        struct cause_row cause = {.kind = rand_r(seed) % OBJECT_KIND_COUNT, .object = "o"};
        cause.ending = rand_r(seed) % 2 ? ENDING_THREAD : rand_r(seed) % ENDING_COUNT;
        store_add_sample(script.writer,
                         &(struct sample_row){
                             thread, state, slice.start_ns, ns, (uint32_t)rand_r(seed) % 4,
                             script_stack(&script, stack), state && rand_r(seed) % 2 ? waker : 0,
                             1 + (uint32_t)rand_r(seed) % 5,
                             .cause = store_intern_cause(script.writer, &cause),
                             .length_us = (uint32_t)(ns / 2000)});
        script.ends[thread] += ns;
        script.end = MAX(script.end, script.ends[thread]);
        total += ns;
    }
    script_finish(&script);
    return total;
}

static struct view random_view(unsigned *seed)
{
    struct view view = {.timeline = true};

    view.by = rand_r(seed) % 4;
    view.code = rand_r(seed) % 3;
    view.no_kernel = rand_r(seed) % 2;
    view.no_gc = rand_r(seed) % 2;
    view.lines = rand_r(seed) % 2;
    view.wakers = rand_r(seed) % 2;
    view.causes = rand_r(seed) % 2;
    return view;
}

static void assert_formats_hold(const struct profile *profile, struct export_options options,
                                int64_t ns)
{
    const char *dissenter = totals_dissenter(profile, &options, ns);

    cr_assert_null(dissenter, "the total is wrong in %s", dissenter);
}

static int64_t agreed_total(struct view view, enum view_mode mode)
{
    view.mode = mode;
    const struct profile *profile = script_load(script_path(""), view);
    int64_t ns = wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns);

    assert_formats_hold(profile, PLAIN, ns);
    assert_formats_hold(profile, (struct export_options){.split_paths = true, .size_limit = 1}, ns);
    return ns;
}

Test(export, all_formats_agree_on_any_profile_and_view)
{
    for (unsigned round = 1; round <= 25; round++) {
        unsigned seed = round;
        int64_t total = random_recording(&seed, "a.dwell", 0);
        total += random_recording(&seed, "b.dwell", round % 2 ? NS_PER_S : 30 * MS);
        struct view view = random_view(&seed), early = view, late = view;

        cr_assert_eq(agreed_total(view, MODE_WALL), total);
        early.has_to = true;
        early.to_ns = late.from_ns = 60 * MS + rand_r(&seed) % (40 * MS);
        cr_assert_eq(agreed_total(early, MODE_WALL) + agreed_total(late, MODE_WALL), total);
        cr_assert_eq(wall_ns(script_load(script_path(""), early)->ledger_ns) +
                         wall_ns(script_load(script_path(""), late)->ledger_ns),
                     total);

        late.hide_idle = round % 3;
        late.comm = round % 4 ? NULL : "^a";
        cr_assert_eq(agreed_total(late, MODE_CPU) + agreed_total(late, MODE_OFF_CPU),
                     agreed_total(late, MODE_WALL));
        agreed_total(view, MODE_GIL);
    }
}

Test(export, speedscope_starts_every_thread_at_the_start_and_keeps_waits_in_place)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t early = script_thread(&script, 1, "p", 1, "early");
    uint32_t late = script_thread(&script, 1, "p", 2, "late");

    script_spend(&script, early, STATE_CPU, MS, "burn");
    script.ends[late] = 7 * MS;
    for (int i = 0; i < 2; i++) {
        script_spend(&script, late, STATE_CPU, 50 * MS, "burn");
        script_spend(&script, late, STATE_CPU, 50 * MS, "burn");
        script_spend(&script, late, STATE_SLEEP, 400 * MS, "nap");
    }
    const char *path = script_finish(&script);
    struct view view = TIMELINE;

    cr_assert_holds(script_export(script_load(path, view), "speedscope", PLAIN, NULL),
                    "\"profiles\":[{\"type\":\"sampled\",\"name\":\"p (1) / late (2)\",\"unit\":"
                    "\"microseconds\",\"samples\":[[],[1],[2,3],[1],[2,3]],"
                    "\"weights\":[7000,100000,400000,100000,400000]");
    view.mode = MODE_CPU;
    cr_assert_holds(script_export(script_load(path, view), "speedscope", PLAIN, NULL),
                    "[[],[1],[],[1]],\"weights\":[7000,100000,400000,100000]");
    view.by = BY_PROCESS;
    CLEANUP(tree_free_p) yajl_val merged = parse(script_load(path, view), "speedscope", PLAIN);
    cr_assert_eq(member(merged, "profiles")->u.array.len, 1);
}

Test(export, speedscope_leaves_the_gap_between_two_threads_with_the_same_ids)
{
    struct script script = script_start("a.dwell", 0);

    script_spend(&script, script_thread(&script, 1, "p", 1, "p"), STATE_CPU, 10 * MS, "first");
    uint32_t again = script_thread(&script, 1, "p", 1, "p");
    script.ends[again] = 500 * MS;
    script_spend(&script, again, STATE_CPU, 20 * MS, "second");
    const struct profile *profile = script_load(script_finish(&script), TIMELINE);

    cr_assert_holds(script_export(profile, "speedscope", PLAIN, NULL),
                    "[[1],[],[2]],\"weights\":[10000,490000,20000]");
}

static void count_warning(void *count, const char *text)
{
    *(int *)count += strstr(text, "time order") != NULL;
}

Test(export, speedscope_coarsens_to_fit_and_says_so)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");
    int warnings = 0;
    struct export_options options = {.warnings = &(struct warner){count_warning, &warnings}};
    size_t size;

    for (int i = 0; i < 4000; i++) {
        script_spend(&script, thread, STATE_CPU, MS, i % 2 ? "main;a" : "main;b");
        if (i == 2000)
            script_spend(&script, thread, STATE_SLEEP, 3000 * MS, "nap");
    }
    const struct profile *profile = script_load(script_finish(&script), TIMELINE);

    script_export(profile, "speedscope", options, &size);
    cr_assert(size > 40000 && !warnings);
    options.size_limit = 4000;
    cr_assert_holds(script_export(profile, "speedscope", options, &size), ",3000000,");
    cr_assert(size > 1000 && size <= 4000 && warnings == 1, "%zu", size);
    assert_formats_hold(profile, options, 7000 * MS);
}

Test(export, a_stack_16000_deep_and_recursive_counts_once)
{
    struct script script = script_start("a.dwell", 0);
    CLEANUP(free_p) char *stack = calloc(16000, 3);

    for (size_t i = 0; i < 16000; i++)
        strncat(stack + 2 * i, i % 2 ? "f;" : "g;", 3);
    script_spend(&script, script_thread(&script, 1, "p", 1, "p"), STATE_SLEEP, 5 * MS, stack);
    const struct profile *profile = script_load(script_finish(&script), TIMELINE);

    cr_assert_eq(profile->max_depth, 16002);
    cr_assert_eq(agreed_total(TIMELINE, MODE_WALL), 5 * MS);
    cr_assert_holds(script_export(profile, "text", PLAIN, NULL), "5.00 ms  5.00 ms  f");
}

Test(export, hostile_names_stay_one_inert_frame)
{
    static const char *const names[][2] = {
        {"worker 12", "worker_12"},
        {"a;b", "a:b"},
        {"# note", "_ note"},
        {"end ", "end_"},
        {"\"</script>\\", "\"</script>\\"},
        {"\033[2J\n", "\xef\xbf\xbd[2J\xef\xbf\xbd"},
        {"half\xe4\xb8", "half\xef\xbf\xbd\xef\xbf\xbd"},
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct script script = script_start("a.dwell", 0);
        struct function_row function = {.name = names[i][0]};
        struct stack_row stack = {.function = store_intern_function(script.writer, &function)};
        char line[64], clean[32];

        script_thread(&script, 1, names[i][0], 2, names[i][0]);
        store_add_sample(script.writer,
                         &(struct sample_row){1, STATE_CPU, 0, MS,
                                              .stack = store_intern_stack(script.writer, &stack)});
        const struct profile *profile = script_load(script_finish(&script), TIMELINE);

        (void)snprintf(line, sizeof(line), "%s;%s 1000\n", names[i][1], names[i][1]);
        cr_assert_str_eq(script_export(profile, "collapsed", PLAIN, NULL), line);
        cr_assert_eq(agreed_total(TIMELINE, MODE_WALL), MS);
        cr_assert_null(strchr(script_export(profile, "text", PLAIN, NULL), '\033'));
        CLEANUP(tree_free_p) yajl_val json = parse(profile, "json", PLAIN);
        cr_assert_str_eq(member(member(json, "threads")->u.array.values[0], "name")->u.string,
                         text_clean(clean, sizeof(clean), names[i][0], 32));
    }
}

Test(export, collapsed_merges_paths_that_it_cannot_tell_apart)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");

    script_spend(&script, thread, STATE_CPU, MS, "a 1;f");
    script_spend(&script, thread, STATE_CPU, MS, "a_1;f");
    cr_assert_str_eq(script_stacks(script_finish(&script), TIMELINE), "p;a_1;f 2000\n");
}

Test(export, the_summary_fits_a_screen_and_obeys_sort_and_limit)
{
    struct script script = script_start("a.dwell", 0);
    char stack[512];
    int lines = 0;

    for (uint32_t i = 1; i < 60; i++) {
        script_thread(&script, i, "a-long-process-name", i + 100, "and-a-long-thread-name");
        (void)snprintf(stack, sizeof(stack), "main;f%u_%0200d;g%u", i, 0, i);
        script_spend(&script, i, STATE_SLEEP, (100 - i) * MS, stack);
        if (i < 40)
            script_spend(&script, i, STATE_CPU, i * MS, stack);
    }
    const struct profile *profile = script_load(script_finish(&script), TIMELINE);
    const char *text = script_export(profile, "text", (struct export_options){.width = 80}, NULL);

    cr_assert_holds(text, "20 threads that never ran");
    for (const char *line = text; *line; line = strchr(line, '\n') + 1, lines++)
        cr_assert_leq(strcspn(line, "\n"), 80, "%s", text);
    cr_assert_leq(lines, 55, "%d lines:\n%s", lines, text);

    static const char *const firsts[] = {[SORT_CPU] = "  g39  [app]\n\n",
                                         [SORT_OFF_CPU] = "  g1  [app]\n\n",
                                         [SORT_TOTAL] = "  main  [app]\n\n"};
    for (size_t sort = 0; sort < COUNT_OF(firsts); sort++)
        if (firsts[sort])
            cr_assert_holds(script_export(profile, "text",
                                          (struct export_options){.sort = sort, .limit = 1}, NULL),
                            firsts[sort]);
}
