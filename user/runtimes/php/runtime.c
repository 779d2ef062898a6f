/* PHP. Its frames are a list of the VM's own, which dwell doesn't read. */
#include "runtimes/runtime.h"

const struct runtime php_runtime = {
    .files = {"libphp*.so*", "php", "php[0-9]*", "php-fpm*", "php-cgi*"},
    .functions = {"zend_execute"},
    UNREAD("PHP"),
    .generated_stop = "PHP's compiled code can't be unwound",
};
