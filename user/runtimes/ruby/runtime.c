/* CRuby. Its frames are on a stack of the VM's own, which dwell doesn't read. */
#include "runtimes/runtime.h"

const struct runtime ruby_runtime = {
    .files = {"libruby*.so*", "ruby", "ruby[0-9]*"},
    .functions = {"rb_vm_exec"},
    UNREAD("Ruby"),
    .generated_stop = "Ruby's compiled code can't be unwound",
    .waits.on_conditions = true,
};
