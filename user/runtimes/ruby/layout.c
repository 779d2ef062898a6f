/*
 * The offsets in vm_core.h, internal/class.h and thread_pthread.h. A thread's later fields move
 * between releases of one version, so they are counted from one that the binary itself tells.
 */
#include "ruby/layout.h"

#include "base/macros.h"

#define UNBLOCK_AFTER_BLOCKING 80

#define FROM_3_3                                                                   \
    .frame_size = 56, .code_lines = 112, .string_embedded = 24, .class_name = 152, \
    .thread_context = 48, .thread_native = 40, .thread_id = 16, .waker_queues = 1

static const struct {
    int major, minor;
    unsigned name_after_blocking;
    struct ruby_layout layout;
} versions[] = {
    {3,
     1,
     184,
     {.frame_size = 64,
      .code_lines = 120,
      .line_is_tagged = 1,
      .string_embedded = 16,
      .singleton_flag = 1 << 12,
      .thread_context = 40,
      .thread_id = 80}},
    {3,
     2,
     184,
     {.frame_size = 64,
      .code_lines = 112,
      .string_embedded = 24,
      .singleton_flag = 1 << 12,
      .vm_shapes = 376,
      .thread_context = 48,
      .thread_native = 40,
      .thread_id = 8}},
    {3, 3, 184, {FROM_3_3, .singleton_flag = 1 << 12, .class_attached = 128}},
    {3, 4, 200, {FROM_3_3, .singleton_flag = 1 << 13, .class_attached = 128}},
    {4, 0, 192, {FROM_3_3, .singleton_flag = 1 << 13, .class_attached = 136}},
};

bool ruby_layout_find(int major, int minor, unsigned blocking, struct ruby_layout *out)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (versions[i].major != major || versions[i].minor != minor)
            continue;
        *out = versions[i].layout;
        if (blocking) {
            out->thread_blocking = blocking;
            out->thread_unblock = blocking + UNBLOCK_AFTER_BLOCKING;
            out->thread_name = blocking + versions[i].name_after_blocking;
        }
        return true;
    }
    return false;
}
