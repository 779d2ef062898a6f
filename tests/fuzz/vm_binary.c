/* A file that a target has mapped, as Ruby or PHP: its symbols, its data and its machine code. */
#include "fuzz.h"

#include "php/interpreter.h"
#include "ruby/interpreter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(close_p) int fd = fuzz_file(data, size);
    struct binary binary = {.references = 1, .kind = BINARY_FILE, .fd = fd, .path = "host"};
    CLEANUP(candidate_free) struct candidate candidate = {0};
    void *php = NULL, *ruby = NULL;

    if (candidate_open(&candidate, &binary, NULL) < 0)
        return 0;
    REQUIRE(php_interpreter_new(&candidate, &php) == 0);
    REQUIRE(ruby_interpreter_new(&candidate, &ruby) == 0);
    REQUIRE(!php || !((struct php_interpreter *)php)->loop_rule.program);
    REQUIRE(!ruby || ((struct ruby_interpreter *)ruby)->process.layout.frame_size);
    php_interpreter_free(php);
    ruby_interpreter_free(ruby);
    return 0;
}
