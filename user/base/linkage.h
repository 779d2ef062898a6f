#pragma once

#include <stdbool.h>

/* Whether this is the file that `make static` builds, which can load no library. */
bool linkage_is_static(void);
