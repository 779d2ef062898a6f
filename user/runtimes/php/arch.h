/* What differs between processors in PHP's frames. */
#pragma once

#include "php/records.h"

/* Fills in where the evaluation loop keeps its frame and its instruction. */
void php_arch_registers(struct php_process *process);
