/* For the linker's --wrap: WRAP starts the function that stands in, and REAL is the original. */
#pragma once

#define REAL(name) __real_##name
#define WRAP(type, name, ...)                      \
    __typeof__(name) __real_##name, __wrap_##name; \
    type __wrap_##name(__VA_ARGS__)
