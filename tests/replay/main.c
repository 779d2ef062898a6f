/*
 * replay CASE              prints the stack, and fails if the case expects another
 * replay --shrink CASE     prints the case without whatever makes no difference to that stack
 * replay --roughly CASE    the same in far fewer trials, for an emulator; it leaves more in
 */
#include "play.h"

#include "base/macros.h"

#include <string.h>

/* Files and stacks are cut no finer than this, and reads of memory are tried so many at a time. */
struct grain {
    size_t bytes, reads;
};

static const struct grain fine = {64, 1}, rough = {512, 16};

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
static void halve(struct replay_case *from, struct case_item first, size_t grain)
{
    struct case_item second = first;

    for (first.size = grain; 2 * first.size < second.size;)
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
static void leave_out_pieces(struct replay_case *from, const char *wanted, size_t grain)
{
    for (size_t i = 0; i < from->items.len; i++) {
        struct case_item *item = &from->items.items[i];

        if (item->kind < ITEM_SECTION || item->left_out || item->kind == ITEM_MEMORY)
            continue;
        item->left_out = true;
        if (plays_as(from, wanted))
            continue;
        if (is_cuttable(item) && item->size > grain)
            halve(from, *item, grain);
        else
            item->left_out = false;
    }
}

static void mark_reads(struct replay_case *from, size_t first, size_t count, bool left_out)
{
    for (size_t i = first; i < MIN(first + count, from->items.len); i++)
        if (from->items.items[i].kind == ITEM_MEMORY)
            from->items.items[i].left_out = left_out;
}

static void leave_out_reads(struct replay_case *from, const char *wanted, size_t grain)
{
    for (size_t i = 0; i < from->items.len; i++) {
        if (from->items.items[i].kind != ITEM_MEMORY)
            continue;
        mark_reads(from, i, grain, true);
        mark_reads(from, i, grain, plays_as(from, wanted));
        i += grain - 1;
    }
}

static void shrink(struct replay_case *from, struct grain grain)
{
    array_sort(&from->items, compare_items);
    CLEANUP(free_p) char *wanted = replay_play(from);

    /* There may be thousands of reads, and each trial is quicker once the files are small. */
    leave_out_pieces(from, wanted, grain.bytes);
    leave_out_reads(from, wanted, grain.reads);
    array_sort(&from->items, compare_items);
    array_each (item, &from->items)
        if (!item->left_out)
            case_write_item(stdout, *item);
}

int main(int argc, char **argv)
{
    CLEANUP(case_free) struct replay_case from = {0};
    bool roughly = argc == 3 && strcmp(argv[1], "--roughly") == 0, expects = false;
    bool shrinks = roughly || (argc == 3 && strcmp(argv[1], "--shrink") == 0);

    if (argc != 2 + shrinks) {
        (void)fputs("usage: replay [--shrink | --roughly] CASE\n", stderr);
        return 2;
    }
    case_read(&from, argv[argc - 1]);
    if (shrinks) {
        shrink(&from, roughly ? rough : fine);
        return 0;
    }
    CLEANUP(free_p) char *stack = replay_play(&from);
    (void)fputs(stack, stdout);
    case_each (item, &from, ITEM_EXPECT)
        expects = true;
    return expects && !replay_matches(&from, stack);
}
