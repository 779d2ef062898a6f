#include "php/arch.h"

void php_arch_registers(struct php_process *process)
{
    process->frame_register = 27;
    process->op_register = 28;
}
