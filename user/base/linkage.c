#include "base/linkage.h"

/* The static file has its own, in package/static/. */
__attribute__((weak)) bool linkage_is_static(void)
{
    return false;
}
