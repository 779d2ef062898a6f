/* Reads what the walker couldn't: a worker lacks opcache's shared pages until it touches them. */
#pragma once

#include "php/records.h"
#include "runtimes/vm.h"

/* For a frame with VM_ABSENT. Leaves `out` as it is if that is no function. Returns 0 or -ENOMEM.
 */
int php_absent_read(struct vm_names *names, const struct php_layout *layout,
                    const struct vm_frame *frame, struct vm_found *out);
