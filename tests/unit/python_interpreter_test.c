#include "python/interpreter.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#define DEBIAN_PYTHON "/usr/bin/python3"

/* Whether the file is an interpreter in which the collector can be found. */
static bool has_collector(int fd)
{
    struct binary binary = {.references = 1, .kind = BINARY_FILE, .fd = fd, .path = "app"};
    CLEANUP(candidate_free) struct candidate candidate = {0};
    void *interpreter = NULL;

    if (candidate_open(&candidate, &binary, NULL) == 0)
        cr_assert_eq(python_interpreter_new(&candidate, &interpreter), 0);
    if (!interpreter)
        return false;
    const struct python_landmarks *landmarks = python_interpreter_landmarks(interpreter, NULL);
    cr_assert_not_null(landmarks);
    bool found = python_landmarks_have(landmarks, ROLE_COLLECTOR);
    python_interpreter_free(interpreter);
    return found;
}

static int copy_of(const char *path)
{
    CLEANUP(close_p) int original = open(path, O_RDONLY);
    int copy = memfd_create("copy", 0);

    cr_assert_gt(sendfile(copy, original, NULL, 64 << 20), 0);
    return copy;
}

Test(python_interpreter, is_told_from_other_programs_by_its_contents)
{
    CLEANUP(close_p) int python = copy_of(DEBIAN_PYTHON), shell = copy_of("/bin/sh");

    cr_assert(has_collector(python));
    cr_assert_not(has_collector(shell));
    cr_assert_eq(ftruncate(python, 100000), 0);
    cr_assert_not(has_collector(python));
}

Test(python_interpreter, survives_damage_to_each_section)
{
    const char *names[] = {".dynsym", ".dynstr", ".eh_frame_hdr", ".text", ".rodata"};
    unsigned seed = 1;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CLEANUP(close_p) int fd = copy_of(DEBIAN_PYTHON);
        struct elf_file file;
        Elf64_Shdr section;

        cr_assert_eq(elf_file_init(&file, fd), 0);
        cr_assert(elf_file_section(&file, names[i], &section));
        for (int spot = 0; spot < 500; spot++) {
            int junk = rand_r(&seed);

            cr_assert_gt(pwrite(fd, &junk, 4, section.sh_offset + rand_r(&seed) % section.sh_size),
                         0);
        }
        has_collector(fd);
    }
}
