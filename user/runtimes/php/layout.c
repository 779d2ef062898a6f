/*
 * Extensions are compiled against these structs, so they don't change within one API. The offsets
 * are of zend_executor_globals.current_execute_data, zend_internal_function.handler, and
 * zend_op_array's last, opcodes, filename and line_start.
 */
#include "php/layout.h"

#include "base/macros.h"

static const struct {
    uint32_t api, current, handler;
    struct php_layout layout;
} versions[] = {
    {20210902, 488, 56, {68, 72, 144, 152}},  /* 8.1 */
    {20220829, 488, 72, {80, 88, 152, 160}},  /* 8.2 */
    {20230831, 488, 72, {76, 80, 144, 152}},  /* 8.3 */
    {20240924, 488, 88, {96, 104, 168, 176}}, /* 8.4 */
    {20250925, 512, 88, {96, 104, 168, 176}}, /* 8.5 */
};

bool php_layout_find(uint32_t api, uint64_t globals, struct php_process *process)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (versions[i].api != api)
            continue;
        process->current = globals + versions[i].current;
        process->handler = versions[i].handler;
        process->layout = versions[i].layout;
        return true;
    }
    return false;
}
