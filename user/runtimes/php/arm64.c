#include "php/arch.h"

bool php_arch_registers(struct php_process *process)
{
    process->frame_register = 27;
    process->op_register = 28;
    return true;
}
