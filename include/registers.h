/* The user registers of a snapshot: DWREG_COUNT of them, with DWREG_PC, DWREG_SP and DWREG_FP. */
#pragma once

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "arm64_registers.h"
#else
#include "x86_64_registers.h"
#endif

/* Whether a call leaves its return address in a register, DWREG_RETURN, and not on the stack. */
#define HAS_LINK_REGISTER ((int)DWREG_RETURN != (int)DWREG_PC)
