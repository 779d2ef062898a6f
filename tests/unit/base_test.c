#include "base/macros.h"
#include "base/regex.h"
#include "base/strtab.h"
#include "base/text.h"
#include "cli/parse.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool is_odd(void *value, void *context)
{
    ++*(size_t *)context;
    return *(int *)value & 1;
}

Test(array, counts_what_comes_before)
{
    static const int sorted[] = {1, 3, 3, 3, 4, 8, 8};

    for (size_t count = 0; count <= COUNT_OF(sorted); count++) {
        for (int wanted = 0; wanted < 10; wanted++) {
            size_t truth = 0;

            while (truth < count && sorted[truth] <= wanted)
                truth++;
            cr_assert_eq(COUNT_BEFORE(i, count, sorted[i] <= wanted), truth);
        }
    }
}

Test(regex, means_what_users_mean)
{
    static const struct {
        const char *text, *match, *other;
    } cases[] = {
        {"^worker-\\d+$", "worker-12", "worker-dd"},
        {"^\\D\\d$", "a1", "Dd"},
        {"^[\\w\\.]+$", "a_1.b", "\\w"},
        {"^[^]\\d]$", "d", "7"},
        {"^[[:upper:]\\s]\\d$", " 1", "s1"},
        {"\\[sleep\\]\\d", "[sleep]1", "[sleep]d"},
        {"a\\\\d", "a\\d", "a\\1"},
        {"(?i)^redis", "Redis", "predis"},
        {"\\bpool\\b", "io-pool-1", "spool"},
        {"\\<pool\\>", "io-pool-1", "spool"},
        {"a\\\\<", "a\\<", "a<"},
        {"^a{,2}b$", "aab", "aaab"},
        {"^.$", "é", "ee"},
        {"^(?!gc)\\w+ \\d", "worker 1", "gc 1"},
    };
    static const char *const refused[] = {"*a*", "(", "a\\", "[\\", "[", "\\y"};
    struct error error = {""};
    struct regex *regex;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_eq(regex_new("--comm", cases[i].text, &regex, &error), 0, "%s", error.text);
        cr_expect_eq(regex_match(regex, cases[i].match), 1, "%s", cases[i].text);
        cr_expect_eq(regex_match(regex, cases[i].other), 0, "%s", cases[i].text);
        regex_free(regex);
    }
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        cr_expect_eq(regex_new("--comm", refused[i], &regex, &error), -EINVAL);
        cr_expect(strstr(error.text, refused[i]) && strstr(error.text, "--comm"));
    }
}

Test(regex, gives_up_on_endless_backtracking)
{
    CLEANUP(regex_free_p) struct regex *regex = NULL;
    struct error error;

    cr_assert_eq(regex_new("--comm", "^(a+)+$", &regex, &error), 0);
    cr_assert_eq(regex_match(regex, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab"), -ETIME);
}

Test(map, agrees_with_a_plain_array)
{
    enum {
        KEYS = 500
    };
    struct map map = MAP_OF(uint32_t, int);
    int truth[KEYS] = {0};
    unsigned seed = 1;

    for (int step = 1; step <= 50000; step++) {
        uint32_t key = (uint32_t)rand_r(&seed) % KEYS;
        const int *value = map_get(&map, &key);
        bool added;

        cr_assert_eq(value ? *value : 0, truth[key]);
        if (rand_r(&seed) % 3) {
            *(int *)map_put(&map, &key, &added) = step;
            cr_assert_eq(added, !truth[key]);
            truth[key] = step;
        } else {
            cr_assert_eq(map_remove(&map, &key), truth[key] != 0);
            truth[key] = 0;
        }
    }

    size_t before = map.len, visits = 0, even = 0, seen = 0;
    map_remove_if(&map, is_odd, &visits);
    cr_assert_eq(visits, before);
    for (int key = 0; key < KEYS; key++)
        even += truth[key] && !(truth[key] & 1);
    map_each (int, value, &map) {
        cr_assert_eq(*value, truth[*(const uint32_t *)map_key(&map, value)]);
        seen++;
    }
    cr_assert(seen == even && map.len == even);
    map_free(&map);
}

Test(strtab, ids_are_dense_and_copies_stay_put)
{
    struct strtab table = {0};
    const char *first = strtab_intern(&table, "first");
    char text[16];

    for (int i = 0; i < 2000; i++) {
        (void)snprintf(text, sizeof(text), "%d", i % 1000);
        cr_assert_eq(strtab_add(&table, text), i % 1000 + 1);
    }
    cr_assert_eq(strtab_intern(&table, "first"), first);
    cr_assert_eq(strtab_find(&table, "first\0", 6), -ENOENT);
    cr_assert_eq(strtab_size(&table, strtab_add_bytes(&table, "a\0b", 3)), 3);
    strtab_free(&table);
}

Test(text, is_made_valid_and_inert)
{
    static const char *const cases[][2] = {
        {"héllo 日本 𝔘", "héllo 日本 𝔘"},
        {"\033[31m\n", "\uFFFD[31m\uFFFD"},
        {"half \xe6\x97", "half \uFFFD\uFFFD"},
        {"\xc0\xaf\xed\xa0\x80", "\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD"},
        {"\xc2\x9b", "\uFFFD"},
    };
    char out[32];

    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
        cr_assert_str_eq(text_clean(out, sizeof(out), cases[i][0], 100), cases[i][1]);
    cr_assert_str_eq(text_clean(out, 8, "1234567", 100), "1234567");
    cr_assert_str_eq(text_clean(out, 8, "123é5678", 100), "123…");
    cr_assert_str_eq(text_clean(out, 8, "123456", 2), "12");
}

Test(parse, times)
{
    static const char *const bad[] = {"",    "-",   ".",    "s",   "1x",          "1.2.3",
                                      "1e3", "inf", "1m30", "1 s", "99999999999d"};
    int64_t ns = 0;

    cr_assert(parse_time("10", &ns) && ns == 10000000000);
    cr_assert(parse_time(".5", &ns) && ns == 500000000);
    cr_assert(parse_time("500ms", &ns) && ns == 500000000);
    cr_assert(parse_time("-1m30s", &ns) && ns == -90000000000);
    for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++)
        cr_assert_not(parse_time(bad[i], &ns), "%s", bad[i]);
}

Test(parse, ids)
{
    struct id_list list = {0};

    cr_assert(parse_ids("12,34 56\n", &list));
    cr_assert_not(parse_ids("7,x", &list) || parse_ids("0", &list) || parse_ids("", &list) ||
                  parse_ids("-3", &list) || parse_ids("4294967297", &list));
    cr_assert(list.ids.len == 3 && list.ids.items[2] == 56);
    array_free(&list.ids);
}

Test(parse, sizes)
{
    int64_t bytes = 0;

    cr_assert(parse_size("4096", &bytes) && bytes == 4096);
    cr_assert(parse_size("1.5k", &bytes) && bytes == 1536);
    cr_assert(parse_size("2MiB", &bytes) && bytes == 2097152);
    cr_assert(parse_size("1GB", &bytes) && bytes == 1073741824);
    cr_assert_not(parse_size("M", &bytes) || parse_size("1X", &bytes) ||
                  parse_size("-1M", &bytes) || parse_size("1Mi", &bytes) ||
                  parse_size("99999999T", &bytes));
}
