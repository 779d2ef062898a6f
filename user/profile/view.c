#include "profile/view.h"

const char *view_mode_name(enum view_mode mode)
{
    static const char *const names[] = {"wall", "cpu", "off-cpu", "gil"};

    return names[mode];
}
