/* Tells one Python program from another, by what its command line runs. */
#pragma once

#include <stddef.h>

/*
 * Writes a title such as "python3 app.py" or "python3 -m http.server" for a process with this name
 * and these image_info arguments. It is "" unless the process is named after the interpreter.
 */
void python_title(const char *name, const char *arguments, char *out, size_t size);
