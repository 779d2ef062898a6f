#include "symbols/names.h"

#include "base/macros.h"
#include "symbols/spellings.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

bool (*name_guard)(bool starting);

static bool is_clone_suffix(const char *suffix)
{
    static const char *const numbered[] = {".isra.", ".constprop.", ".part.",   ".lto_priv.",
                                           ".cold.", ".llvm.",      ".__uniq.", ".specialized."};

    for (size_t i = 0; i < COUNT_OF(numbered); i++)
        if (text_starts_with(suffix, numbered[i]) &&
            isdigit((unsigned char)suffix[strlen(numbered[i])]))
            return true;
    return strcmp(suffix, ".cold") == 0 || strcmp(suffix, ".localalias") == 0;
}

void name_strip_suffixes(char *name)
{
    char *version = strchr(name, '@');

    if (version && version != name)
        *version = '\0';
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (dot != name && is_clone_suffix(dot)) {
            *dot = '\0';
            return;
        }
    }
}

size_t name_unique_mark(const char *suffix)
{
    static const char *const marks[] = {".lto_priv.", ".llvm.", ".__uniq."};

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text_starts_with(suffix, marks[i]))
            return strlen(marks[i]) + strspn(suffix + strlen(marks[i]), "0123456789");
    return 0;
}

/* An L stands before the function's own name, after those of its namespaces. */
bool name_has_internal_linkage(const char *name)
{
    if (!text_starts_with(name, "_Z"))
        return false;

    const char *at = name + 2 + strspn(name + 2, "ZNK");
    while (isdigit((unsigned char)*at)) {
        char *word;
        size_t length = strtoul(at, &word, 10);

        at = word + strnlen(word, length);
    }
    return *at == 'L' || strstr(name, "_GLOBAL__N_");
}

bool name_is_better(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");

    if (underscores != other_underscores)
        return underscores < other_underscores;
    if (strlen(name) != strlen(other))
        return strlen(name) < strlen(other);
    return strcmp(name, other) < 0;
}

struct attempt {
    jmp_buf full;
    char text[TEXT_MAX];
    size_t length;
};

/* libiberty's callback interfaces keep their state on the stack, so they can be left by a jump. */
static void on_output(const char *text, size_t size, void *context)
{
    struct attempt *attempt = context;
    size_t taken = MIN(size, sizeof(attempt->text) - sizeof(ELLIPSIS) - attempt->length);

    memcpy(attempt->text + attempt->length, text, taken);
    attempt->length += taken;
    attempt->text[attempt->length] = '\0';
    if (taken < size) {
        memcpy(attempt->text + attempt->length, ELLIPSIS, sizeof(ELLIPSIS));
        longjmp(attempt->full, 1);
    }
}

static bool run_demanglers(struct attempt *attempt, const char *name, int options)
{
    if (setjmp(attempt->full))
        return true;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    attempt->length = 0;
    if (rust_demangle_callback(name, DMGL_NO_OPTS, on_output, attempt))
        return true;
    /* The recursion limit would refuse all names over 1,024 bytes; TEXT_MAX bounds the depth. */
    attempt->length = 0;
    return cplus_demangle_v3_callback(name, options | DMGL_NO_RECURSE_LIMIT, on_output, attempt);
}

/* Where the mark of a part that was made a function of its own starts; or the name's end. */
static size_t outlined_mark(const char *name)
{
    const char *mark = strstr(name, "._omp_") ?: strstr(name, ".omp_outlined") ?: strstr(name, "._loopfn.");

    return mark ? (size_t)(mark - name) : strlen(name);
}

void name_demangle(char name[TEXT_MAX], char *signature)
{
    struct attempt bare, full;

    name_strip_suffixes(name);
    if (signature)
        signature[0] = '\0';
    if (spelling_from_ocaml(name, signature) || !name_is_mangled(name) ||
        (name_guard && !name_guard(true)))
        return;

    size_t length = outlined_mark(name);
    char mangled[TEXT_MAX];
    (void)snprintf(mangled, sizeof(mangled), "%.*s", (int)length, name);
    if (run_demanglers(&bare, mangled, DMGL_NO_OPTS) && bare.length > 0) {
        if (signature && run_demanglers(&full, mangled, DMGL_PARAMS | DMGL_RET_DROP) &&
            full.length > 0) {
            size_t same = 0;

            while (bare.text[same] && bare.text[same] == full.text[same])
                same++;
            (void)snprintf(signature, TEXT_MAX, "%s", full.text + same);
        }
        strncat(bare.text, name + length, TEXT_MAX - 1 - strlen(bare.text));
        memcpy(name, bare.text, strlen(bare.text) + 1);
    }
    if (name_guard)
        name_guard(false);
}
