/* ThreadSanitizer has a thread of its own, beside which dwell would refuse to drop privileges. */
#include "../replay/wrap.h"
#include "capture/privileges.h"

WRAP(int, privileges_keep_only, unsigned needs, struct error *error)
{
    (void)needs, (void)error;
    return 0;
}
