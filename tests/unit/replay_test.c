/* Replays the saved snapshots of tests/replay/cases/, whole and with each kind of part missing. */
#include "../replay/play.h"

#include "base/macros.h"
#include "capture/snapshot.h"
#include "process/binary.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <limits.h>

static const char *case_path(const char *name)
{
    static char path[PATH_MAX];

    cr_assert(getenv("DWELL_CASES"), "run this through `make unit`");
    (void)snprintf(path, sizeof(path), "%s/%s.case", getenv("DWELL_CASES"), name);
    return path;
}

Test(replay, every_case_gives_its_true_stack)
{
    glob_t found;

    cr_assert_eq(glob(case_path("*"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        CLEANUP(case_free) struct replay_case saved = {0};

        case_read(&saved, found.gl_pathv[i]);
        CLEANUP(free_p) char *stack = replay_play(&saved);
        cr_expect(replay_matches(&saved, stack), "%s gives:\n%s", found.gl_pathv[i], stack);
    }
    globfree(&found);
}

Test(replay, a_stack_that_differs_does_not_match)
{
    struct case_item lines[] = {
        {.data = "..."}, {.data = "f:1"}, {.data = "0x21"}, {.data = "complete"}};
    struct replay_case saved = {.items = {lines, COUNT_OF(lines), 0}};

    cr_assert(replay_matches(&saved, "0x1\tlibc\n0x2\nf:1\n0x20\tmain\ncomplete\n"));
    cr_assert_not(replay_matches(&saved, "g:1\nf:1\n0x20\ncomplete\n"));
    cr_assert_not(replay_matches(&saved, "f:12\n0x20\ncomplete\n"));
    cr_assert_not(replay_matches(&saved, "f:1\n0x10\ncomplete\n"));
    cr_assert_not(replay_matches(&saved, "f:1\n0x20\n0x30\ncomplete\n"));
    cr_assert_not(replay_matches(&saved, "f:1\n0x20\ntruncated unknown\n"));
}

static void check_reason(void (*spoil)(struct case_item *item), const char *wanted)
{
    CLEANUP(case_free) struct replay_case saved = {0};

    case_read(&saved, case_path("signal"));
    array_each (item, &saved.items)
        spoil(item);
    CLEANUP(free_p) char *stack = replay_play(&saved);
    const char *last = strstr(stack, "truncated ");
    cr_assert(last, "%s", stack);
    cr_assert_str_eq(last + strlen("truncated "), wanted);
}

static void unmap(struct case_item *item)
{
    item->left_out = item->kind == ITEM_MAPPING;
}

static void make_unreadable(struct case_item *item)
{
    if (item->kind == ITEM_BINARY)
        item->numbers[2] = 0;
}

static void make_anonymous(struct case_item *item)
{
    if (item->kind == ITEM_BINARY)
        item->numbers[1] = BINARY_ANONYMOUS;
}

static void empty_the_files(struct case_item *item)
{
    item->left_out = item->kind == ITEM_FILE;
}

/* Zeroes would look like the start of a fiber. */
static void wipe_the_stack(struct case_item *item)
{
    if (item->kind == ITEM_WORDS)
        memset((void *)item->data, 1, item->size);
}

static void fail_to_copy(struct case_item *item)
{
    if (item->kind == ITEM_WORDS)
        *item = (struct case_item){.kind = ITEM_UNREAD,
                                   .numbers = {0, item->numbers[1] / SNAPSHOT_PAGE_SIZE}};
}

static void make_32_bit(struct case_item *item)
{
    if (item->kind == ITEM_THREAD)
        item->numbers[2] = USER_32BIT;
}

Test(replay, each_failure_has_its_own_reason)
{
    check_reason(unmap, "unmapped\n");
    check_reason(make_unreadable, "unreadable_file\n");
    check_reason(make_anonymous, "generated_code\n");
    check_reason(empty_the_files, "no_rules\n");
    check_reason(wipe_the_stack, "no_caller\n");
    check_reason(fail_to_copy, "uncopied_stack\n");
    check_reason(make_32_bit, "32_bit\n");
}
