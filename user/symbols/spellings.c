#include "symbols/spellings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define OCAML_PREFIX "caml"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

/* Modules are joined by "__". From OCaml 5.1 a dot comes before the function's own name. */
bool spelling_from_ocaml(char name[TEXT_MAX], char *signature)
{
    if (!text_starts_with(name, OCAML_PREFIX) ||
        !isupper((unsigned char)name[strlen(OCAML_PREFIX)]) ||
        (!strchr(name, '.') && !strstr(name, "__")))
        return false;

    char *stamp = strrchr(name, '_'), *out = name;
    if (stamp && stamp[1] && !stamp[1 + strspn(stamp + 1, DIGITS)]) {
        if (signature)
            (void)snprintf(signature, TEXT_MAX, "%s", stamp);
        *stamp = '\0';
    }
    bool in_module = true;
    for (const char *at = name + strlen(OCAML_PREFIX); *at;) {
        if (in_module && text_starts_with(at, "__")) {
            at += 2;
            *out++ = '.';
            in_module = isupper((unsigned char)*at);
        } else if (*at == '$' && strspn(at + 1, HEX_DIGITS) >= 2) {
            *out++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 3;
        } else {
            in_module &= *at != '.';
            *out++ = *at++;
        }
    }
    *out = '\0';
    return true;
}

/* Takes at most 4 bytes, and no more than the escape that it stands for. */
static char *put_utf8(char *out, unsigned long point)
{
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    *out++ = (char)((more ? 0xff80U >> more : 0) | point >> (6 * more));
    while (more-- > 0)
        *out++ = (char)(0x80 | (point >> (6 * more) & 0x3f));
    return out;
}

/* Undoes GHC's "Z-encoding" up to the next underscore. Returns that, or NULL if it is amiss. */
static const char *z_decode(const char *at, char *out)
{
    static const char codes[] = "zzzazbzczdzezgzhzizlzmznzpzqzrzsztzuzvZZZLZRZMZNZC";
    static const char meanings[] = "z&|^$=>#.<-!+'\\/*_%Z()[]:";

    while (*at != '_') {
        size_t code = 0;
        char *end;

        if (!isalnum((unsigned char)*at))
            return NULL;
        while (meanings[code] && strncmp(at, codes + 2 * code, 2) != 0)
            code++;
        if (meanings[code]) {
            *out++ = meanings[code];
            at += 2;
        } else if (*at == 'z') {
            unsigned long point = strtoul(at + 1, &end, 16);

            if (!isdigit((unsigned char)at[1]) || *end != 'U' || !point || point > 0x10ffff)
                return NULL;
            out = put_utf8(out, point);
            at = end + 1;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    return at;
}

/* [PACKAGE_]MODULE_NAME[_MORE]_info. The program's own package is left out. */
bool spelling_from_ghc(char name[TEXT_MAX], char *signature)
{
    char source[TEXT_MAX];
    const char *at = text_ends_with(name, GHC_ENDING) ? z_decode(name, source) : NULL;

    if (at && (!isupper((unsigned char)source[0]) || strchr(source, '-')))
        at = z_decode(at + 1, source);
    if (!at || !isupper((unsigned char)source[0]))
        return false;

    char *own = stpcpy(source + strlen(source), ".");
    if (!(at = z_decode(at + 1, own)) || !own[0])
        return false;
    /* A function's worker and its specialised copies add up with it. */
    while ((text_starts_with(own, "$w") || text_starts_with(own, "$s")) && own[2])
        memmove(own, own + 2, strlen(own + 2) + 1);
    if (signature)
        (void)snprintf(signature, TEXT_MAX, "%.*s", (int)(strlen(at) - strlen(GHC_ENDING)), at);
    memcpy(name, source, strlen(source) + 1);
    return true;
}
