/* Where each version of PHP keeps things. */
#pragma once

#include "php/records.h"

#include <stdbool.h>
#include <stdint.h>

/* `api` is ZEND_MODULE_API_NO, and `globals` where executor_globals is. False if it is unknown. */
bool php_layout_find(uint32_t api, uint64_t globals, struct php_process *process);
