/*
 * Only the static file has these. It must load nothing of the machine's: a shared library would
 * bring in a second C library, of whatever version.
 */
#include "base/linkage.h"

#include <nss.h>
#include <search.h>
#include <stddef.h>

bool linkage_is_static(void)
{
    return true;
}

__attribute__((constructor)) static void use_built_in_name_services(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
    __nss_configure_lookup("hosts", "files dns");
}

void *refuse_library(const char *name, int flags) __asm__("__wrap_dlopen");
void *refuse_library(const char *name, int flags)
{
    (void)name, (void)flags;
    return NULL;
}

/* libmicrohttpd calls these two whether or not it is to use TLS. */
int gnutls_global_init(void);
int gnutls_global_init(void)
{
    return 0;
}

void gnutls_global_deinit(void);
void gnutls_global_deinit(void)
{
}

/*
 * Debian 13's archives of elfutils call these, and lack them. Each takes a struct that starts with
 * the root of one of the C library's trees. No two of dwell's threads share one, so none needs a
 * lock.
 */
#define IF_MISSING(type, name, ...) \
    type name(__VA_ARGS__);         \
    __attribute__((weak)) type name(__VA_ARGS__)

IF_MISSING(void, eu_search_tree_init, void **root)
{
    *root = NULL;
}

IF_MISSING(void *, eu_tsearch, const void *key, void **root, comparison_fn_t compare)
{
    return tsearch(key, root, compare);
}

IF_MISSING(void *, eu_tfind, const void *key, void **root, comparison_fn_t compare)
{
    return tfind(key, root, compare);
}

IF_MISSING(void *, eu_tdelete, const void *key, void **root, comparison_fn_t compare)
{
    return tdelete(key, root, compare);
}

IF_MISSING(void, eu_tdestroy, void **root, void (*release)(void *))
{
    tdestroy(*root, release);
    *root = NULL;
}

IF_MISSING(void, eu_search_tree_fini, void **root, void (*release)(void *))
{
    eu_tdestroy(root, release);
}
