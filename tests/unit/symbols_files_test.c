#include "symbols/symbols.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static uint64_t address_in_file(void *code)
{
    Dl_info where;

    cr_assert(dladdr(code, &where));
    return (uintptr_t)code - (uintptr_t)where.dli_fbase;
}

Test(symbols, the_vdso_has_names_unlike_libcs)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr);
    void *library = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
    uint64_t address = address_in_file(dlsym(library, "clock_gettime"));
    struct binary *binary = binary_new(BINARY_VDSO, "[vdso]");
    struct resolution resolution;
    struct symbols *symbols;

    binary_set_file(binary, memfd_create("vdso", 0));
    cr_assert_eq(write(binary->fd, vdso, size), (ssize_t)size);
    cr_assert_eq(symbols_new(&(struct symbols_options){0}, &symbols), 0);
    cr_assert_eq(symbols_resolve(symbols, binary, address, 0, 0, &resolution), 0);
    cr_expect_str_eq(resolution.symbols[0].name, "__vdso_clock_gettime");
    symbols_free(symbols);
    binary_unref(binary);
    dlclose(library);
}

Test(symbols, let_go_of_a_binary_that_nothing_else_holds)
{
    struct binary *binary = binary_from_path("/proc/self/exe");
    uint64_t address = address_in_file(address_in_file);
    struct resolution resolution;
    struct symbols *symbols;
    int fd = binary->fd;

    cr_assert_eq(symbols_new(&(struct symbols_options){0}, &symbols), 0);
    cr_assert_eq(symbols_resolve(symbols, binary, address, 0, 0, &resolution), 0);
    cr_expect(resolution.named && !resolution.changeable);
    binary_unref(binary);
    cr_expect_geq(fcntl(fd, F_GETFD), 0);
    symbols_expire(symbols);
    cr_expect_eq(fcntl(fd, F_GETFD), -1);
    symbols_free(symbols);
}
