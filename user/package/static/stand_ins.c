/*
 * Only the static file has these. It must load nothing of the machine's: a shared library would
 * bring in a second C library, of whatever version.
 */
#include "base/linkage.h"

#include <nss.h>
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
