/*
 * replay CASE            prints the stack, and fails if the case expects another
 * replay --shrink CASE   prints the case without whatever makes no difference to that stack
 */
#include "play.h"

#include "base/macros.h"

#include <string.h>

/* Files and stacks are cut no finer than this. */
#define GRAIN 64

static bool is_cuttable(const struct case_item *item)
{
    return item->kind == ITEM_FILE || item->kind == ITEM_WORDS;
}

static bool is_zero(const struct case_item *item)
{
    const char *bytes = item->data;

    return !item->size || (!bytes[0] && memcmp(bytes, bytes + 1, item->size - 1) == 0);
}

static bool plays_as(const struct replay_case *from, const char *wanted)
{
    CLEANUP(free_p) char *stack = replay_play(from);

    return strcmp(stack, wanted) == 0;
}

/* The halves go to the end, so all the large pieces are tried before any small one. */
static void halve(struct replay_case *from, struct case_item first)
{
    struct case_item second = first;

    for (first.size = GRAIN; 2 * first.size < second.size;)
        first.size *= 2;
    second.numbers[1] += first.size;
    second.data = (const char *)second.data + first.size;
    second.size -= first.size;
    first.left_out = is_zero(&first);
    second.left_out = is_zero(&second);
    MUST(array_add(&from->items, first) == 0 && array_add(&from->items, second) == 0);
}

static int compare_items(const void *a, const void *b)
{
    const struct case_item *left = a, *right = b;

    /* Texts lie in memory as they did in the file. */
    return COMPARE(left->kind, right->kind)                     ?:
           COMPARE(left->numbers[0], right->numbers[0])         ?:
           COMPARE(left->numbers[1], right->numbers[1])         ?:
           COMPARE((uintptr_t)left->data, (uintptr_t)right->data);
}

/*
 * A walk reads whole sections of a file to find a few bytes, so what it read is no measure of what
 * it needs. Each piece is left out for a trial, and one that is missed is halved.
 */
static void leave_out(struct replay_case *from, const char *wanted, bool of_memory)
{
    for (size_t i = 0; i < from->items.len; i++) {
        struct case_item *item = &from->items.items[i];

        if (item->kind < ITEM_SECTION || item->left_out || (item->kind == ITEM_MEMORY) != of_memory)
            continue;
        item->left_out = true;
        if (plays_as(from, wanted))
            continue;
        if (is_cuttable(item) && item->size > GRAIN)
            halve(from, *item);
        else
            item->left_out = false;
    }
}

static void shrink(struct replay_case *from)
{
    array_sort(&from->items, compare_items);
    CLEANUP(free_p) char *wanted = replay_play(from);

    /* There may be thousands of reads, and each trial is quicker once the files are small. */
    leave_out(from, wanted, false);
    leave_out(from, wanted, true);
    array_sort(&from->items, compare_items);
    array_each (item, &from->items)
        if (!item->left_out)
            case_write_item(stdout, *item);
}

int main(int argc, char **argv)
{
    CLEANUP(case_free) struct replay_case from = {0};
    bool shrinks = argc == 3 && strcmp(argv[1], "--shrink") == 0, expects = false;

    if (argc != 2 + shrinks) {
        (void)fputs("usage: replay [--shrink] CASE\n", stderr);
        return 2;
    }
    case_read(&from, argv[argc - 1]);
    if (shrinks) {
        shrink(&from);
        return 0;
    }
    CLEANUP(free_p) char *stack = replay_play(&from);
    (void)fputs(stack, stdout);
    case_each (item, &from, ITEM_EXPECT)
        expects = true;
    return expects && !replay_matches(&from, stack);
}
