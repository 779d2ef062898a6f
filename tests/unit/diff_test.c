#include "diff/names.h"
#include "diff/noise.h"

#include <criterion/criterion.h>

Test(diff, offsets_match_only_within_one_build)
{
    struct profile_module modules[] = {{.path = "/lib/libz.so", .build_id = "aa"},
                                       {.path = "/lib/libz.so", .build_id = "bb"}};
    struct profile first = {.modules = {&modules[0], 1, 1}};
    struct profile rebuilt = {.modules = {&modules[1], 1, 1}};
    struct profile_frame frame = {.label = "[libz.so+0x10]", .unnamed = true};
    char name[64];

    cr_expect_not(stable_name(&first, &frame, &first, name, sizeof(name)));
    cr_expect_str_eq(name, "[libz.so+0x10]");
    cr_expect(stable_name(&first, &frame, &rebuilt, name, sizeof(name)));
    cr_expect_str_eq(name, "[libz.so]");
}

/* The normal distribution's quantiles at 1 - 0.01 / 2n. */
Test(diff, more_comparisons_need_more_deviations)
{
    cr_expect_float_eq(noise_deviations(0), 2.5758, 1e-3);
    cr_expect_float_eq(noise_deviations(10), 3.2905, 1e-3);
    cr_expect_float_eq(noise_deviations(1000), 4.4172, 1e-3);
}

Test(diff, only_measured_sleeps_are_trusted_to_repeat)
{
    struct profile own = {0};
    struct profile_sample sample = {.weight_ns = 1000000000, .state = STATE_SLEEP};

    cr_expect_float_eq(noise_of_sample(&own, &sample), 1e18, 1e3);
    sample.measured = true;
    cr_expect_float_eq(noise_of_sample(&own, &sample), 5e6 * 5e6, 1);
    sample.state = STATE_UNINTERRUPTIBLE;
    cr_expect_float_eq(noise_of_sample(&own, &sample), 1e18, 1e3);
}
