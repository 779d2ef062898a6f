/*
 * PHP. Its frames are a list of the engine's own, so a walker in bpf/runtimes/php/ reads them:
 *
 *   executor_globals -> frame -> previous frame -> ...
 *                         |-> function -> name, class, file
 *                         '-> instruction -> line
 *
 * Built-ins have frames there too. A frame says whether C code called it, which starts a new call
 * of the evaluation loop, execute_ex. The JIT's code is jumped to from that loop, and keeps the
 * list.
 *
 * interpreter.c recognises the binary, and layout.c has each version's offsets. php.c attaches the
 * walker, and runtimes/vm.h does the rest.
 */
#include "runtimes/runtime.h"

#include "php/php.h"

#include <string.h>

static const char *short_file(const char *path)
{
    const char *library = strstr(path, "/vendor/");

    return library ? library + strlen("/vendor/") : path;
}

const struct language php_language = {LANGUAGE("php", "PHP"), .short_file = short_file};

static const struct activity_rule activities[] = {
    {"compile", ANY_STATE,
     .frames = "compile_file|compile_string|zend_optimize_script|zend_jit_compile_*|"
               "zend_jit_op_array|zend_real_jit_func"},
    {0},
};

const struct runtime php_runtime = {
    .language = &php_language,
    .process = &php_process_hooks,
    .activities = activities,
    .files = {"libphp*.so*", "php", "php[0-9]*", "php-fpm*", "php-cgi*"},
    .functions = {"zend_execute"},
    .generated_stop = "such a stack has all its PHP frames, and lacks only the native ones "
                      "further out",
    .stops_lose_nothing = true,
};
