#include "python/title.h"

#include "base/text.h"
#include "process/processes.h"

#include <stdio.h>

#define INTERPRETER "python"

/* A script that was run by its own name is called that, though its command line has "python3". */
static bool is_named_after(const char *name, const char *program)
{
    if (!text_starts_with(name, INTERPRETER) || !text_starts_with(text_basename(program), name))
        return false;

    const char *version = name + strlen(INTERPRETER);
    return !version[strspn(version, "0123456789.dt")];
}

static char *next_argument(char **rest)
{
    return strsep(rest, ARGUMENT_SEPARATOR);
}

/* Every package's script has the same name, so that one keeps its folder's. */
static const char *script_name(char *path)
{
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';

    const char *name = text_basename(path);
    if (name > path && strcmp(name, "__main__.py") == 0)
        for (name--; name > path && name[-1] != '/';)
            name--;
    return name;
}

void python_title(const char *name, const char *arguments, char *out, size_t size)
{
    char copy[TEXT_MAX], *rest = copy, *word;

    *out = '\0';
    (void)snprintf(copy, sizeof(copy), "%s", arguments);
    if (!is_named_after(name, next_argument(&rest)))
        return;
    while ((word = next_argument(&rest)) && word[0] == '-' && word[1]) {
        if (strcmp(word, "--") == 0) {
            word = next_argument(&rest);
            break;
        }
        if (strcmp(word, "--check-hash-based-pycs") == 0)
            next_argument(&rest);
        if (word[1] == '-')
            continue;

        /* Letters may be run together, up to one that takes a value. */
        const char *option = strpbrk(word, "cmWX");
        const char *value = !option ? NULL : option[1] ? option + 1 : next_argument(&rest);
        if (value && *option == 'c')
            (void)snprintf(out, size, "%s -c", name);
        if (value && *option == 'm')
            (void)snprintf(out, size, "%s -m %s", name, value);
        if (*out)
            return;
    }
    if (word && *word && strcmp(word, "-") != 0)
        (void)snprintf(out, size, "%s %s", name, script_name(word));
}
