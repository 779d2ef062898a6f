#include "script.h"

#define ALL ((struct view){0})

TestSuite(quality, .fini = script_clean_up);

static const char *summary(const struct profile *profile)
{
    return script_export(profile, "text", (struct export_options){.width = 200}, NULL);
}

static size_t warnings(const struct profile *profile)
{
    size_t count = 0;

    array_each (remark, &profile->quality.remarks)
        count += remark->warning;
    return count;
}

Test(quality, neither_idle_threads_nor_another_process_hide_poor_stacks)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t poor = script_thread(&script, 1, "poor", 1, "p");
    uint32_t good = script_thread(&script, 2, "good", 2, "g");

    script_spend(&script, poor, STATE_CPU, 100 * MS, "main;f");
    script_spend(&script, poor, STATE_CPU, 900 * MS, "main;[skipped frames];f");
    script_spend(&script, poor, STATE_SLEEP, 100000 * MS, "main;rest");
    script_spend(&script, good, STATE_CPU, 14000 * MS, "main;f");
    const struct profile *profile = script_load(script_finish(&script), ALL);

    cr_assert_holds(summary(profile), "on-CPU: complete stacks for 94.0% of the time");
    cr_assert_holds(summary(profile), "off-CPU: complete stacks for 100% of the time");
    cr_assert_holds(summary(profile), "poor (pid 1), on-CPU: complete stacks for 10.0%");
    cr_assert(script_warns(profile, "(90.0% of the on-CPU time of poor, pid 1)"));
    cr_assert_eq(warnings(profile), 1);
    cr_assert_eq(profile->quality.truncated_ns, 900 * MS);
}

Test(quality, a_loss_is_a_warning_only_if_it_could_change_a_conclusion)
{
    static const struct {
        struct loss_row loss;
        const char *text;
        size_t warnings;
    } cases[] = {
        {{"python_missed", 1, "stacks lack"}, "- 1 stack lacks its Python frames", 0},
        {{"python_missed", 19, "stacks lack"}, "- 19 stacks lack", 0},
        {{"python_missed", 20, "stacks lack"}, "! 20 stacks lack", 1},
        {{"threads", 1, "new threads were missed"}, "! 1 new thread was missed", 1},
        {{"later", 1, "things went missing"}, "! once, things went missing", 1},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script script = script_start("a.dwell", 0);
        uint32_t thread = script_thread(&script, 1, "p", 1, "p");

        for (int sample = 0; sample < 2000; sample++)
            script_spend(&script, thread, STATE_CPU, 10 * MS, "main");
        store_set_loss(script.writer, &cases[i].loss);
        const struct profile *profile = script_load(script_finish(&script), ALL);

        cr_assert_holds(summary(profile), cases[i].text);
        cr_assert_eq(warnings(profile), cases[i].warnings, "%s", cases[i].text);
    }
}

Test(quality, a_script_that_only_waits_for_its_child_is_no_warning)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");

    script_spend(&script, thread, STATE_SLEEP, 900 * MS, "Perl_runops_standard;do_wait_[k]");
    script_commit(&script, 900 * MS);
    cr_assert_not(script_warns(script_load(script.path, ALL), "Perl"));
    script_spend(&script, thread, STATE_SLEEP, 900 * MS, "Perl_runops_standard;pipe_read_[k]");
    cr_assert(script_warns(script_load(script_finish(&script), ALL), "can't read Perl's"));
}

Test(quality, interrupt_plumbing_has_no_time_of_its_own_and_no_row)
{
    struct script script = script_start("a.dwell", 0);
    uint32_t thread = script_thread(&script, 1, "p", 1, "p");

    script_spend(&script, thread, STATE_CPU, 2 * MS, "f;asm_sysvec_x_[k];irqentry_exit_[k]");
    script_spend(&script, thread, STATE_CPU, MS, "f;asm_sysvec_x_[k];net_rx_action_[k]");
    const char *path = script_finish(&script);

    cr_assert_str_eq(script_stacks(path, ALL),
                     "p;f 2000\np;f;asm_sysvec_x_[k];net_rx_action_[k] 1000\n");
    cr_assert_not(strstr(summary(script_load(path, ALL)), "sysvec"));
}
