/* Views, windows, merging, following, wait classes and activities. */
#include "profile/query.h"
#include "script.h"

#include <errno.h>
#include <string.h>

#define VIEW(...) ((struct view){__VA_ARGS__})
#define ALL VIEW(.mode = MODE_WALL)

TestSuite(profile, .fini = script_clean_up);

static const char *python_program(void)
{
    struct script script = script_start("python.dwell", 0);
    uint32_t main = script_thread(&script, 10, "py", 10, "py");
    uint32_t idle = script_thread(&script, 20, "cron", 21, "timer");

    script_spend(&script, main, STATE_CPU, 2 * MS,
                 "_start;eval;f@/a.py:7;sort;cmp;g@/usr/lib/python3.11/json/x.py:9;<GC>;visit");
    script_spend(&script, main, STATE_SLEEP, 3 * MS,
                 "_start;eval;f@/a.py:8;<GIL wait>;futex_wait_[k]");
    script_spend(&script, idle, STATE_SLEEP, 5 * MS, "pause;sys_pause_[k]");
    return script_finish(&script);
}

Test(profile, views_choose_threads_and_time)
{
    const char *path = python_program();
    const char *cron = "cron;pause;sys_pause_[k];[sleep] 5000\n";
    const char *gc = "py;_start;eval;f (/a.py:1);sort;cmp;g (json/x.py:1);<GC>;visit 2000\n";

    cr_assert_str_eq(script_stacks(path, VIEW(.mode = MODE_CPU)), gc);
    cr_assert_str_eq(script_stacks(path, VIEW(.mode = MODE_OFF_CPU, .hide_idle = true)),
                     "py;_start;eval;f (/a.py:1);<GIL wait>;futex_wait_[k];[sleep] 3000\n");
    cr_assert_str_eq(script_stacks(path, VIEW(.pids = (uint32_t[]){20}, .pid_count = 1)), cron);
    cr_assert_str_eq(script_stacks(path, VIEW(.tids = (uint32_t[]){21}, .tid_count = 1)), cron);
    cr_assert_str_eq(script_stacks(path, VIEW(.comm = "^tim")), cron);
    cr_assert_str_eq(script_stacks(path, VIEW(.comm = "ro", .by = BY_THREAD, .no_kernel = true)),
                     "cron (20);timer (21);pause;[sleep] 5000\n");
    cr_assert_eq(script_load(path, VIEW(.hide_idle = true))->processes.len, 1);
}

Test(profile, python_views_keep_the_runtime_markers_and_all_time)
{
    const char *path = python_program();

    cr_assert_str_eq(script_stacks(path, VIEW(.code = CODE_SCRIPT, .by = BY_NONE, .lines = true)),
                     "[sleep] 5000\n"
                     "f (/a.py:7);g (json/x.py:9);<GC> 2000\n"
                     "f (/a.py:8);<GIL wait>;[sleep] 3000\n");
    cr_assert_str_eq(script_stacks(path, VIEW(.code = CODE_SCRIPT_AND_NATIVE, .no_gc = true)),
                     "cron;<native>;[sleep] 5000\n"
                     "py;<native>;f (/a.py:1);<GIL wait>;<native>;[sleep] 3000\n"
                     "py;<native>;f (/a.py:1);<native>;g (json/x.py:1);<native> 2000\n");
}

Test(profile, library_prefixes_are_dropped)
{
    struct script script = script_start("a.dwell", 0);

    script_spend(&script, script_thread(&script, 1, "p", 1, "p"), STATE_CPU, MS,
                 "a@/v/lib/python3.12/site-packages/np/a.py;b@/usr/lib/python3/dist-packages/b.py;"
                 "c@/opt/lib64/python3.13t/c.py;d@/home/lib/pythonic/d.py;e@<frozen os>");
    cr_assert_str_eq(script_stacks(script_finish(&script), ALL),
                     "p;a (np/a.py:1);b (b.py:1);c (c.py:1);d (/home/lib/pythonic/d.py:1);"
                     "e (<frozen os>:1) 1000\n");
}

Test(profile, gil_mode_and_wakers)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t waiter = script_thread(&script, 1, "p", 1, "waiter");
    uint32_t holder = script_thread(&script, 1, "p", 2, "holder");

    store_add_sample(script.writer,
                     &(struct sample_row){waiter, STATE_SLEEP, 0, 4 * MS, SAMPLE_MEASURED,
                                          script_stack(&script, "main;lock"),
                                          script_stack(&script, "[woken by holder];main;unlock"),
                                          .waker_thread = holder});
    store_add_sample(script.writer, &(struct sample_row){holder, STATE_CPU, 0, MS, SAMPLE_HOLDS_GIL,
                                                         .stack = script_stack(&script, "main")});
    const char *path = script_finish(&script);

    cr_assert_str_eq(script_stacks(path, VIEW(.mode = MODE_GIL)), "p;main 1000\n");
    cr_assert_str_eq(script_stacks(path, ALL), "p;main 1000\np;main;lock;[sleep] 4000\n");
    cr_assert_str_eq(script_stacks(path, VIEW(.wakers = true)),
                     "p;main 1000\np;main;lock;[sleep];[woken by holder];main;unlock 4000\n");

    const struct profile *profile = script_load(path, VIEW(.wakers = true, .timeline = true));
    cr_assert_eq(profile->threads.items[profile->samples.items[0].waker_thread].tid, 2);
    const char *text = script_export(profile, "text", (struct export_options){0}, NULL);
    cr_assert_holds(text, "[woken by holder] in unlock");
    /* The wait is the time of the function that waited, and none of the one that ended it. */
    cr_assert_holds(text, "4.00 ms  4.00 ms  lock  [app]");
    cr_assert_null(strstr(text, "4.00 ms  unlock"), "%s", text);
}

Test(profile, a_window_places_measured_waits_exactly)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");
    uint32_t burn = script_stack(&script, "burn"), nap = script_stack(&script, "nap");

    /* 200 ms of work, mixed with waiting for a CPU, and then 800 ms of sleep. */
    store_add_ledger(script.writer,
                     &(struct ledger_row){thread, 0, {150 * MS, 50 * MS, 800 * MS, 0}, 20});
    for (int64_t at = 0; at < 200 * MS; at += 10 * MS)
        store_add_sample(script.writer,
                         &(struct sample_row){thread, STATE_CPU, at, 10 * MS, .stack = burn});
    store_add_sample(script.writer, &(struct sample_row){thread, STATE_SLEEP, 200 * MS, 800 * MS,
                                                         SAMPLE_MEASURED, .stack = nap});
    script.end = 1000 * MS;
    const char *path = script_finish(&script);

    struct view view = {.from_ns = 95 * MS, .to_ns = -700 * MS, .has_to = true};
    const struct profile *profile = script_load(path, view);
    cr_assert_str_eq(script_stacks(path, view), "p;burn 100000\np;nap;[sleep] 100000\n");
    cr_assert_eq(profile->duration_ns, 205 * MS);
    cr_assert_eq(profile->ledger_ns[STATE_SLEEP], 100 * MS);
    cr_assert_eq(profile->ledger_ns[STATE_CPU], 105 * MS * 3 / 4);
    cr_assert_eq(wall_ns(profile->ledger_ns), 205 * MS);
    cr_assert(profile->quality.ledger_estimated);

    profile = script_load(path, VIEW(.from_ns = -500 * MS));
    cr_assert_eq(profile->ledger_ns[STATE_SLEEP], 500 * MS);
    cr_assert_not(profile->quality.ledger_estimated);
    cr_assert_holds(script_refusal(path, VIEW(.from_ns = -500 * MS, .hide_idle = true), -ESRCH),
                    "--hide-idle");
}

Test(profile, a_filter_that_matches_nothing_lists_what_is_there)
{
    const char *path = python_program();

    cr_assert_str_eq(script_refusal(path, VIEW(.pids = (uint32_t[]){7}, .pid_count = 1), -ESRCH),
                     "nothing matches -p 7; the recording spans 5.00 ms and holds py (pid 10), "
                     "cron (pid 20)");
    cr_assert_holds(script_refusal(path, VIEW(.comm = "nginx"), -ESRCH), "timer (pid 20, tid 21)");
    cr_assert_holds(script_refusal(path, VIEW(.from_ns = 9 * MS), -ESRCH), "spans 5.00 ms");
    cr_assert(script_warns(script_load(path, VIEW(.pids = (uint32_t[]){7, 10}, .pid_count = 2)),
                           "nothing matches pid 7"));
    cr_assert(script_warns(script_load(path, VIEW(.mode = MODE_GIL)), "no sample matches"));
}

static void record_sleeper(const char *name, int64_t start, const char *host)
{
    struct script script = script_start(name, 5000 * NS_PER_S + start);

    store_set_text(script.writer, META_HOST, host);
    store_set_loss(script.writer, &(struct loss_row){"events", 2, "events were lost"});
    script_spend(&script, script_thread(&script, 1, "p", 1, "p"), STATE_SLEEP, 100 * MS, "nap");
    script_finish(&script);
}

Test(profile, a_folder_is_merged_by_start_time)
{
    record_sleeper("z.dwell", 0, "a");
    record_sleeper("y.dwell", 100 * MS, "a");
    record_sleeper("x.dwell", 500 * MS, "b");
    record_sleeper("not-a-recording.txt", 0, "a");
    cr_assert_eq(symlink("gone", script_path("vanished.dwell")), 0);

    const struct profile *profile = script_load(script_path(""), ALL);
    cr_assert_eq(profile->duration_ns, 300 * MS);
    cr_assert_eq(profile->end_ns, 600 * MS);
    cr_assert_eq(profile->threads.len, 2);
    cr_assert_eq(profile->threads.items[0].ledger_ns[STATE_SLEEP], 200 * MS);
    cr_assert(script_warns(profile, "6 events were lost"));
    cr_assert_not(script_warns(profile, "overlap") || script_warns(profile, "vanished"));

    profile = script_load(script_path(""), VIEW(.from_ns = -450 * MS));
    cr_assert_eq(profile->recordings, 2);
    cr_assert_eq(wall_ns(profile->ledger_ns), 150 * MS);
    cr_assert_eq(wall_ns(profile->nodes.items[PROFILE_ROOT].total_ns), 150 * MS);

    record_sleeper("w.dwell", 50 * MS, "c");
    cr_assert_not(script_warns(script_load(script_path(""), ALL), "overlap"));
    record_sleeper("w.dwell", 50 * MS, "a");
    cr_assert_eq(truncate(script_path("x.dwell"), 50), 0);
    profile = script_load(script_path(""), ALL);
    cr_assert(script_warns(profile, "overlap") && script_warns(profile, "x.dwell is cut short"));
}

static void advance(struct profile *profile, enum profile_step step, int64_t cpu, int64_t sleep)
{
    struct error error = {""};

    cr_assert_eq(profile_advance(profile, step, &error), 0, "%s", error.text);
    cr_assert_eq(profile->ledger_ns[STATE_CPU], cpu);
    cr_assert_eq(profile->ledger_ns[STATE_SLEEP], sleep);
    cr_assert_arr_eq(profile->nodes.items[PROFILE_ROOT].total_ns, profile->ledger_ns,
                     sizeof(profile->ledger_ns));
    cr_assert_eq(profile->duration_ns, cpu + sleep);
}

Test(profile, a_merge_does_not_pass_for_one_of_its_recordings)
{
    static const char *const names[] = {"a.dwell", "b.dwell", "c.dwell"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct script script = script_start(names[i], (int64_t)i * MS);
        store_set_text(script.writer, META_TARGET, i ? "pid 2" : "pid 1");
        store_set_number(script.writer, META_FREQUENCY, i == 1 ? 9 : 999);
        script_spend(&script, script_thread(&script, 1, "p", 1, "p"), STATE_CPU, MS, "f");
        script_finish(&script);
    }
    const char *text =
        script_export(script_load(script_path(""), ALL), "text", (struct export_options){0}, NULL);
    cr_assert_holds(text, "3.00 ms of several targets, in 3 recordings");
    cr_assert_holds(text, "sampled at 9 Hz");
    cr_assert_holds(text, "differ in -F");
}

Test(profile, following_counts_an_ongoing_wait_once)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "old");
    CLEANUP(profile_free_p) struct profile *total = NULL;
    CLEANUP(profile_free_p) struct profile *recent = NULL;
    struct error error = {""};

    cr_assert_eq(profile_follow(script.path, &ALL, &total, &error), 0);
    cr_assert_eq(profile_follow(script.path, &ALL, &recent, &error), 0);
    script_spend(&script, thread, STATE_CPU, 100 * MS, "burn");
    store_set_ongoing(script.writer, &(struct ongoing_row){thread, STATE_SLEEP, 100 * MS, 100 * MS,
                                                           0, script_stack(&script, "nap"), 0});
    script_commit(&script, 1000 * MS);
    advance(total, PROFILE_ADD, 100 * MS, 900 * MS);
    advance(recent, PROFILE_REPLACE, 100 * MS, 900 * MS);

    script_commit(&script, 2000 * MS);
    advance(total, PROFILE_ADD, 100 * MS, 1900 * MS);
    advance(recent, PROFILE_REPLACE, 0, 1000 * MS);
    advance(recent, PROFILE_REPLACE, 0, 0);
    cr_assert_str_eq(script_stacks(script.path, VIEW(.from_ns = -500 * MS)),
                     "p;nap;[sleep] 500000\n");
    cr_assert(script_warns(script_load(script.path, ALL), "unfinished"));

    store_clear_ongoing(script.writer, thread);
    store_put_thread(script.writer, &(struct thread_row){thread, 1, 1, "new", "", 0});
    script_spend(&script, thread, STATE_SLEEP, 2400 * MS, "nap");
    script_spend(&script, thread, STATE_CPU, 500 * MS, "burn");
    script_finish(&script);
    advance(total, PROFILE_ADD, 600 * MS, 2400 * MS);
    advance(recent, PROFILE_REPLACE, 500 * MS, 500 * MS);
    cr_assert_eq(total->threads.len, 1);
    cr_assert_str_eq(total->threads.items[0].name, "new");

    record_sleeper("a.dwell", 0, "a");
    cr_assert_eq(profile_advance(total, PROFILE_ADD, &error), -ESTALE);
}

Test(profile, following_sees_a_function_named_late)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");
    struct function_row function = {.name = "[jit]", .flags = FUNCTION_UNNAMED};
    CLEANUP(profile_free_p) struct profile *profile = NULL;
    struct error error = {""};

    function.id = store_put_function(script.writer, &function);
    struct sample_row sample = {
        thread, STATE_CPU, 0, MS,
        .stack = store_intern_stack(script.writer, &(struct stack_row){.function = function.id})};
    cr_assert_eq(profile_follow(script.path, &ALL, &profile, &error), 0);
    for (int i = 1; i <= 2; i++) {
        store_add_sample(script.writer, &sample);
        script_commit(&script, i * MS);
        cr_assert_eq(profile_advance(profile, PROFILE_REPLACE, &error), 0);
        store_put_function(script.writer, &(struct function_row){function.id, .name = "hot"});
    }
    script_finish(&script);
    cr_assert_str_eq(script_export(profile, "collapsed", (struct export_options){0}, NULL),
                     "p;hot 1000\n");
}

Test(profile, waits_are_classed_by_their_frames)
{
    static const struct {
        const char *frames;
        enum wait_class wait_class;
    } cases[] = {
        {"do_futex_[k];futex_wait_[k];futex_wait_queue_[k]", WAIT_OTHER},
        {"do_futex_[k];futex_lock_pi_[k]", WAIT_LOCK},
        {"pthread_cond_wait;do_futex_[k]", WAIT_CONDITION},
        {"pthread_cond_wait;__lll_lock_wait;do_futex_[k]", WAIT_LOCK},
        {"pthread_cond_wait;get_signal_[k];do_signal_stop_[k]", WAIT_OTHER},
        {"rb_vm_exec;pthread_cond_wait;do_futex_[k]", WAIT_OTHER},
        {"f@a.py;do_futex_[k]", WAIT_LOCK},
        {"f@a.py;extension;pthread_cond_wait;do_futex_[k]", WAIT_CONDITION},
        {"wait@threading.py;<GIL wait>;do_futex_[k]", WAIT_LOCK},
        {"f@a.py;time.sleep;select;do_select_[k]", WAIT_TIMER},
        {"ext4_file_write_iter_[k];down_write_[k]", WAIT_LOCK},
        {"asm_exc_page_fault_[k];down_read_[k]", WAIT_LOCK},
        {"asm_exc_page_fault_[k];filemap_fault_[k];folio_wait_bit_common_[k]", WAIT_PAGE_FAULT},
        {"asm_exc_page_fault_[k];try_to_free_pages_[k];reclaim_throttle_[k]", WAIT_RECLAIM},
        {"try_to_free_mem_cgroup_pages_[k];do_try_to_free_pages_[k]", WAIT_MEMORY_LIMIT},
        {"vfs_read_[k];submit_bio_[k];ioc_rqos_throttle_[k]", WAIT_IO_LIMIT},
        {"vfs_read_[k];filemap_read_[k];folio_wait_bit_common_[k]", WAIT_DISK},
        {"do_sys_poll_[k];poll_schedule_timeout.constprop.0_[k]", WAIT_POLL},
        {"vfs_read_[k];pipe_read.cold_[k]", WAIT_PIPE},
        {"vfs_read_[k];anon_pipe_read_[k]", WAIT_PIPE},
        {"kthread_[k];worker_thread_[k]", WAIT_OTHER},
        {"pipe_read", WAIT_OTHER},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script script = script_start("a.dwell", 0);
        uint32_t thread = script_thread(&script, 1, "p", 1, "p");

        script_spend(&script, thread, STATE_UNINTERRUPTIBLE, MS, cases[i].frames);
        script_spend(&script, thread, STATE_RUNQUEUE, 2 * MS, cases[i].frames);
        const struct profile *profile =
            script_load(script_finish(&script), VIEW(.no_kernel = true));
        cr_assert_eq(profile->wait_ns[cases[i].wait_class], MS, "%s", cases[i].frames);
    }
}

Test(profile, the_summary_gives_a_wait_no_class_that_it_only_partly_has)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");

    script_spend(&script, thread, STATE_SLEEP, MS, "f@a.py;read;pipe_read_[k]");
    script_spend(&script, thread, STATE_SLEEP, 2 * MS, "f@a.py;wait;do_wait_[k]");
    const char *path = script_finish(&script);
    const char *text =
        script_export(script_load(path, ALL), "text", (struct export_options){0}, NULL);

    cr_assert_holds(text, "2.00 ms  child       f (a.py:1)");
    cr_assert_holds(text, "3.00 ms  3.00 ms  f (a.py:1)");
    text = script_export(script_load(path, VIEW(.code = CODE_SCRIPT)), "text",
                         (struct export_options){0}, NULL);
    cr_assert_holds(text, "3.00 ms      2 1.00 ms 2.00 ms 2.00 ms  several     f (a.py:1)");
}

Test(profile, equal_stacks_with_two_ids_are_one)
{
    static const char frames[] = "f@a.py;read;pipe_read_[k]";
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p"), first = script_stack(&script, frames);

    script_spend(&script, thread, STATE_SLEEP, MS, frames);
    store_forget_stacks(script.writer, 100);
    cr_assert_eq(script_stack(&script, frames), first);
    store_forget_stacks(script.writer, 0);
    cr_assert_gt(script_stack(&script, frames), first);
    script_spend(&script, thread, STATE_SLEEP, 2 * MS, frames);

    const struct profile *profile = script_load(script_finish(&script), ALL);
    cr_assert_holds(script_export(profile, "collapsed", (struct export_options){0}, NULL),
                    "pipe_read_[k];[sleep] 3000\n");
    cr_assert_holds(script_export(profile, "text", (struct export_options){0}, NULL),
                    "3.00 ms      2 1.00 ms 2.00 ms 2.00 ms  pipe");
}

static int64_t activity_ns(const struct profile *profile, size_t thread, const char *name)
{
    for (size_t i = 0; i < profile->activities.len; i++)
        if (strcmp(profile->activities.items[i].name, name) == 0)
            return profile->threads.items[thread].activity_ns[i];
    return -1;
}

Test(profile, activities_count_nested_frames_once_and_parked_helpers_not_at_all)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t main = script_thread(&script, 1, "p", 1, "p");
    uint32_t helper = script_thread(&script, 1, "p", 2, "C2 CompilerThre");
    const char *own[] = {"mine=^work$", "mine=other", "never=xyz"};

    script_spend(&script, main, STATE_CPU, 1 * MS, "jl_type_infer;x;jl_type_infer;work@a.py");
    script_spend(&script, main, STATE_CPU, 2 * MS, "jl_compile_method_internal;_jl_mutex_wait");
    script_spend(&script, main, STATE_CPU, 4 * MS, "other;_jl_mutex_wait");
    script_spend(&script, main, STATE_SLEEP, 8 * MS, "_find_and_load@a.py;<GC>;__lll_lock_wait");
    script_spend(&script, helper, STATE_CPU, 16 * MS, "run");
    script_spend(&script, helper, STATE_SLEEP, 32 * MS, "run;pthread_cond_wait");
    const struct profile *profile =
        script_load(script_finish(&script), VIEW(.code = CODE_SCRIPT, .no_gc = true,
                                                 .activities = own, .activity_count = 3));

    cr_assert_eq(activity_ns(profile, 0, "compile"), 1 * MS);
    cr_assert_eq(activity_ns(profile, 0, "compile-wait"), 2 * MS);
    cr_assert_eq(activity_ns(profile, 0, "mine"), 5 * MS);
    cr_assert_eq(activity_ns(profile, 0, "gc"), 8 * MS);
    cr_assert_eq(activity_ns(profile, 0, "import"), 8 * MS);
    cr_assert_eq(activity_ns(profile, 0, "lock-wait"), 8 * MS);
    cr_assert_eq(activity_ns(profile, 1, "compile"), 16 * MS);
    cr_assert_eq(activity_ns(profile, 1, "lock-wait"), 0);
    cr_assert_holds(script_export(profile, "text", (struct export_options){0}, NULL),
                    "mine 5.00 ms, never 0");
}

Test(profile, quality_names_what_is_missing_and_who_is_to_blame)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");

    script_spend(&script, thread, STATE_CPU, 500 * MS, "main;?hot");
    script_spend(&script, thread, STATE_CPU, 250 * MS, "[truncated];f;g");
    script_spend(&script, thread, STATE_CPU, 250 * MS, "[lost]");
    store_set_loss(script.writer, &(struct loss_row){LOSS_SAMPLES, 25, "samples were dropped"});
    store_set_number(script.writer, META_WIDEST_TICK, 80 * MS);
    store_add_note(script.writer, "Python 9.9 is unknown");
    const struct profile *profile = script_load(script_finish(&script), ALL);
    const char *text = script_export(profile, "text", (struct export_options){.width = 200}, NULL);

    cr_assert_holds(
        text, "27 samples; on-CPU: complete stacks for 50.0% of the time, 66.7% of frames named");
    cr_assert_holds(text, "unwinding stopped in app for 25.0% of the on-CPU time");
    cr_assert_holds(text, "33.3% of on-CPU frames are unnamed in app: install app-dbgsym");
    cr_assert_holds(text, "every 80.0 ms");
    cr_assert(script_warns(profile, "25 samples were dropped"));
    cr_assert_holds(text, "- 250 ms (25.0% of the time) has no stack");
    cr_assert(script_warns(profile, "Python 9.9"));
    cr_assert_eq(profile->quality.lost_samples, 25);
}

Test(profile, samples_far_from_the_ledger_are_a_warning)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");

    for (int i = 0; i < 100; i++)
        script_spend(&script, thread, STATE_CPU, 10 * MS, "main");
    script_commit(&script, 3000 * MS);
    cr_assert_not(script_warns(script_load(script.path, ALL), "chance"));
    store_add_ledger(script.writer, &(struct ledger_row){thread, 1000 * MS, {2000 * MS}, 0});
    cr_assert(script_warns(script_load(script_finish(&script), ALL), "33.3% of the exact on-CPU"));
}
