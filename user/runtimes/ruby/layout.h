/* Where each version of Ruby keeps things. */
#pragma once

#include "ruby/records.h"

#include <stdbool.h>

/* `blocking` is the layout's `thread_blocking`, or 0. False if the version is unknown. */
bool ruby_layout_find(int major, int minor, unsigned blocking, struct ruby_layout *out);
