/* What differs between architectures. Each of these two files defines the same names. */
#pragma once

#ifdef __TARGET_ARCH_arm64
#include "arm64.h"
#else
#include "x86_64.h"
#endif
