#include "capture/snapshot.h"
#include "runtimes/merged.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <string.h>

static struct native_frame natives[10];
static char markers[UINT8_MAX][2];

/* A digit is that native frame. A letter is a runtime's own frame, and the digit after it its
 * place. */
static struct merged_stack stack_of(const char *text, bool complete)
{
    struct merged_stack stack = {.complete = complete};

    for (; *text; text++) {
        struct merged_frame frame = {0};

        if (isalpha(*text)) {
            markers[(int)*text][0] = *text;
            frame.marker = markers[(int)*text++];
        }
        frame.place = *text - '0';
        frame.native = frame.marker ? NULL : &natives[frame.place];
        cr_assert_eq(array_add(&stack.frames, frame), 0);
    }
    return stack;
}

static void check_join(const char *first, const char *second, bool complete, const char *wanted)
{
    struct merged_stack stacks[] = {
        stack_of(first, complete), stack_of(second, true), {{0}, 0, 0, {0}}};

    for (int turn = 0; turn < 2; turn++) {
        char text[32] = "", *next = text;

        cr_assert_eq(merged_stacks_join(&stacks[turn], &stacks[!turn], &stacks[2]), 0);
        array_each (frame, &stacks[2].frames)
            *next++ = (char)(frame->marker ? *frame->marker : '0' + (frame->native - natives));
        cr_assert_str_eq(text, wanted);
        cr_assert_eq(stacks[2].complete, complete);
    }
    for (int i = 0; i < 3; i++)
        array_free(&stacks[i].frames);
}

Test(runtimes, two_in_one_stack_keep_their_order)
{
    /* One replaces frame 2 and hides 1; the other replaces 4 and 5. */
    check_join("0a2b23456", "0123X4Y56", true, "0ab3XY6");
    check_join("012", "012", true, "012");
    check_join("0a012", "01X2", true, "0a1X");
}

Test(runtimes, nothing_stands_beyond_a_truncated_runtime)
{
    check_join("0a1", "012X3", false, "0a");
}

Test(runtimes, a_section_is_found_by_its_tag_and_never_overruns)
{
    struct section_header words[] = {{2, 16}, {1, 8}, {1, 8}, {3, 16}};
    struct snapshot snapshot = {.sections = words, .sections_size = sizeof(words)};

    cr_assert_eq(snapshot_section(&snapshot, 2, 16), &words[0]);
    cr_assert_eq(snapshot_section(&snapshot, 1, 8), &words[2]);
    cr_assert_null(snapshot_section(&snapshot, 1, 16));
    cr_assert_null(snapshot_section(&snapshot, 3, 8));
    words[0].size = 0;
    cr_assert_null(snapshot_section(&snapshot, 1, 8));
}

Test(runtimes, each_language_is_found_by_its_id)
{
    for (unsigned i = 0; runtime_table[i]; i++)
        if (runtime_table[i]->language)
            cr_assert_eq(runtimes_of_language(runtime_table[i]->language->id), 1U << i);
    cr_assert_eq(runtimes_of_language(""), runtimes_of_language("python"));
    cr_assert_eq(runtimes_of_language("of a later release"), 0);
}
