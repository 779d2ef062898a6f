/* What the native functions of an interpreter's binary mean for a Python stack. */
#pragma once

#include "base/array.h"
#include "process/elf_file.h"

enum python_role {
    ROLE_PLUMBING,
    ROLE_HOST, /* of a program that has the interpreter linked into it */
    ROLE_EVAL,
    ROLE_COLLECTOR,
    ROLE_TAKE_GIL,
    ROLE_COMPILER,
};

struct python_landmark {
    uint64_t start, end;
    enum python_role role;
    const char *name; /* static */
};

/* A zeroed one is empty. */
struct python_landmarks {
    ARRAY(struct python_landmark) functions;
    ARRAY(struct python_landmark) owners; /* ROLE_PLUMBING or ROLE_HOST, in address order */
};

/* `has_host` if the file may hold another program's code too. Returns 0 or -ENOMEM. */
int python_landmarks_load(struct python_landmarks *landmarks, const struct elf_file *file,
                          uint32_t minor, bool has_host);
void python_landmarks_free(struct python_landmarks *landmarks);

bool python_landmarks_have(const struct python_landmarks *landmarks, enum python_role role);

/* Never NULL. */
const struct python_landmark *python_landmark_at(const struct python_landmarks *landmarks,
                                                 uint64_t address);
