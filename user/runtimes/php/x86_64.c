#include "php/arch.h"
#include "registers.h"

void php_arch_registers(struct php_process *process)
{
    process->frame_register = DWREG_R14;
    process->op_register = DWREG_R15;
}
