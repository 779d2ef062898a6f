/*
 * A release of Node keeps one minor version of V8 for life. Most of a row can be read from a
 * binary's v8dbg_* symbols; the rest is in V8's src/objects/.
 */
#include "v8/layout.h"

#include "base/macros.h"

/* clang-format off */
static const struct v8_offsets since_11_3 = {
    .closure_shared = 24, .shared_name = 16, .shared_script = 32, .scope_variables = 32,
    .bytecode_positions = 32, .bytecode_start = 54, .stream_start = 16,
    .code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 56,
    .literals = 2, .outer_function = 6, .inlinings = 7, .first_exit = 8,
};

static const struct v8_offsets since_12_4 = {
    .closure_shared = 32, .shared_name = 16, .shared_script = 32, .scope_variables = 32,
    .bytecode_positions = 24, .bytecode_start = 64, .stream_start = 32,
    .code_data = 8, .code_positions = 16, .code_flags = 48, .code_size = 52,
    .literals = 2, .outer_function = 6, .inlinings = 7, .first_exit = 8,
};

static const struct v8_offsets since_13_6 = {
    .closure_shared = 32, .shared_name = 24, .shared_script = 40,
    .scope_start = 32, .scope_variables = 48,
    .bytecode_positions = 24, .bytecode_start = 64, .stream_start = 32,
    .code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
    .literals = 3, .outer_function = 7, .inlinings = 8, .first_exit = 9,
};

static const struct v8_layout layouts[] = {
    {11, 3, &since_11_3, {262, 167, 261, 191, 159, 245, 252}, 11, 4, 27, false}, /* Node 20 */
    {12, 4, &since_12_4, {274, 167, 272, 205, 207, 206, 210}, 10, 4, 29, false}, /* Node 22 */
    {13, 6, &since_13_6, {282, 167, 280, 186, 188, 187, 192}, 10, 4, 31, false}, /* Node 24 */
    {14, 1, &since_13_6, {286, 165, 284, 184, 186, 185, 191}, 10, 4, 31, true},  /* Node 25 */
    {14, 6, &since_13_6, {288, 166, 286, 185, 187, 186, 192}, 11, 24, 23, true}, /* Node 26 */
};
/* clang-format on */

const struct v8_layout *v8_layout_of(unsigned major, unsigned minor)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].major == major && layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}
