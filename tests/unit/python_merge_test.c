/*
 * Stacks are written a letter a frame, innermost first. Native frames in the interpreter are E for
 * the evaluation loop, G the collector, T take_gil, C the compiler and P anything else; a digit is
 * a library's. Python frames are small letters, and a bar ends each run. The interpreter's B and S
 * are built-ins, S being a special method; so is a library's 9. V passes on a plain call.
 */
#include "python/merge.h"

#include "base/macros.h"

#include <criterion/criterion.h>
#include <ctype.h>

#define STACK_BOTTOM 0x7fffffffff00 /* so that the low 32 bits wrap */
#define FRAME_SIZE 128
#define MOST 64

struct example {
    const char *native, *python;
    const char *entries; /* for each run, the index of its native frame; NULL as in 3.9 */
    bool unwinding_failed, truncated, holds_gil, in_gil_syscall;
    bool shows_boundaries, has_plain_calls;
};

static struct binary interpreter, library;
static struct python_landmark functions[] = {
    {'E', 'E' + 1, ROLE_EVAL, "eval"},
    {'G', 'G' + 1, ROLE_COLLECTOR, "collect"},
    {'T', 'T' + 1, ROLE_TAKE_GIL, "take_gil"},
    {'C', 'C' + 1, ROLE_COMPILER, "compile"},
};
static const struct python_landmarks landmarks = {.functions = {functions, COUNT_OF(functions), 0}};
static struct script_function builtins[128] = {
    ['B'] = {.id = 'B', .name = "sorted"},
    ['S'] = {.id = 'S', .name = "partial.__call__"},
    ['9'] = {.id = 'X', .name = "extension.f"},
};
static bool faults[FAULT_COUNT];

static size_t parse_python(const struct example *example, struct found_frame *frames)
{
    static struct script_function codes[128];
    const char *entries = example->entries;
    size_t depth = 0;

    for (const char *letter = example->python; *letter; letter++) {
        struct script_function *code = &codes[(int)*letter];

        code->id = (unsigned char)*letter;
        code->is_shim = *letter == '_';
        if (*letter != '|')
            frames[depth++] = (struct found_frame){.code = *letter == '?' ? NULL : code};
        else if (depth)
            frames[depth - 1].entry =
                entries ? STACK_BOTTOM + (*entries++ - '0') * FRAME_SIZE + 9 : 1;
    }
    return depth;
}

static const char *merged(struct example example)
{
    static char text[16 * MOST];
    struct native_frame natives[MOST];
    struct frame_note notes[MOST];
    struct found_frame frames[MOST];
    size_t count = strlen(example.native);
    struct native_stack native = {.frames = {natives, count, 0},
                                  .complete = !example.unwinding_failed};
    struct merge_input input = {
        .native = &native,
        .notes = notes,
        .has_plain_calls = example.has_plain_calls,
        .binary = &interpreter,
        .landmarks = &landmarks,
        .frames = frames,
        .depth = parse_python(&example, frames),
        .truncated = example.truncated,
        .holds_gil = example.holds_gil,
        .in_gil_syscall = example.in_gil_syscall,
    };
    struct merged_stack out = {0};
    char *next = text;

    for (size_t i = 0; i < count; i++) {
        uint64_t sp = STACK_BOTTOM + i * FRAME_SIZE;
        struct script_function *builtin = &builtins[(int)example.native[i]];

        notes[i] = (struct frame_note){builtin->id ? builtin : NULL, example.native[i] == 'V'};
        natives[i] =
            (struct native_frame){.binary = isdigit(example.native[i]) ? &library : &interpreter,
                                  .address = example.native[i],
                                  .sp = sp,
                                  .cfa = sp + FRAME_SIZE};
    }
    cr_assert_eq(python_merge(&input, &out), 0);
    array_each (frame, &out.frames) {
        if (frame->marker && !example.shows_boundaries && !strcmp(frame->marker, MARKER_NATIVE))
            continue;
        if (frame->marker)
            next = stpcpy(next, frame->marker);
        else
            *next++ = (char)(frame->code ? frame->code->id : frame->native->address);
    }
    stpcpy(next, out.complete ? "" : "...");
    memcpy(faults, out.faults, sizeof(faults));
    array_free(&out.frames);
    return text;
}

#define CHECK(wanted, ...) cr_assert_str_eq(merged((struct example){.native = __VA_ARGS__}), wanted)

Test(python_merge, libraries_stay_between_runs_and_plumbing_goes)
{
    CHECK("1ab23cd4P", "1PEP23PEP4P", "ab|cd|", "27");
    CHECK("ab1P", "PEP1P", "a_b|", "1");
}

Test(python_merge, a_marker_stands_where_c_called_python)
{
    CHECK("ab<native>cP", "EVEP", "ab|c|", "02", .shows_boundaries = true);
    CHECK("ab<native>cP", "EVEVPVEP", "a|b|c|", .shows_boundaries = true, .has_plain_calls = true);
}

Test(python_merge, a_builtin_hides_those_of_its_file_that_it_calls)
{
    CHECK("aBbP", "EPBPBPEP", "a|b|", "06");
    CHECK("BaBbP", "BEBEP", "a|b|", "13");
    CHECK("9XBSaP", "9BSEP", "a|", "3");
}

Test(python_merge, an_entry_address_beats_counting)
{
    CHECK("1a2P", "E1E2P", "a|", "2");
    CHECK("1a2bP", "1P2EP", "a|b|", "13");
}

Test(python_merge, without_addresses_runs_are_matched_from_the_outside)
{
    CHECK("a1bP", "E1EP", "a|b|");
    CHECK("2a1bP", "E2E1EP", "a|b|");
}

Test(python_merge, the_collector_lies_under_the_frame_that_set_it_off)
{
    CHECK("<GC>aP", "PGGPEP", "a|", "4");
    CHECK("1a<GC>bP", "1EPGEP", "a|b|", "14");
}

Test(python_merge, a_wait_for_the_gil_is_one_frame)
{
    CHECK("<GIL wait>3aP", "12TP3EP", "a|", "5");
    CHECK("<GIL wait>aP", "12PEP", "a|", "3", .in_gil_syscall = true);
    CHECK("12aP", "12TEP", "a|", "3", .holds_gil = true, .in_gil_syscall = true);
}

Test(python_merge, the_compiler_shows_only_while_it_compiles)
{
    CHECK("CabP", "PCECEP", "a|b|", "24");
}

Test(python_merge, truncation_invents_no_caller)
{
    CHECK("1a2b...", "1E2E3EP", "a|b", "1", .truncated = true);
    CHECK("1a2bc...", "1E2", "a|b|c|", "157", .unwinding_failed = true);
}

Test(python_merge, what_is_missing_is_said)
{
    CHECK("1PEP", "1PEP", "");
    cr_assert(faults[FAULT_MISSED] && !faults[FAULT_UNNAMED]);
    CHECK(MARKER_UNNAMED_PYTHON "aP", "EP", "?a|", "0");
    cr_assert(faults[FAULT_UNNAMED] && !faults[FAULT_MISSED]);
}

static void keep_only(char *out, const char *text, const char *set)
{
    for (; *text; text++)
        if (strchr(set, *text))
            *out++ = *text;
    *out = '\0';
}

Test(python_merge, nonsense_keeps_every_python_frame_in_order)
{
    unsigned seed = 1;

    for (int round = 0; round < 5000; round++) {
        char native[24] = "", python[24] = "", entries[24] = "", wanted[24], found[24];

        for (int i = rand_r(&seed) % 23; i--;)
            native[i] = "EEGTCP12"[rand_r(&seed) % 8];
        for (int i = rand_r(&seed) % 23; i--;) {
            python[i] = "xyz|"[rand_r(&seed) % 4];
            entries[i] = (char)(rand_r(&seed) % 48 + '0' - 8);
        }
        int flags = rand_r(&seed);
        keep_only(wanted, python, "xyz");
        keep_only(found,
                  merged((struct example){native, python, flags & 1 ? entries : NULL, flags & 2,
                                          flags & 4, flags & 8, flags & 16, false, flags & 32}),
                  "xyz");
        cr_assert_str_eq(found, wanted);
    }
}
