/* What differs between processors in PHP's frames. */
#pragma once

#include "php/records.h"

#include <stdbool.h>

/* Fills in the registers. False if PHP isn't read on this processor. */
bool php_arch_registers(struct php_process *process);
