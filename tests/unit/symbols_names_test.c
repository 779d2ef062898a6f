#include "base/macros.h"
#include "symbols/names.h"
#include "symbols/spellings.h"

#include <criterion/criterion.h>

static const char *demangled(const char *mangled)
{
    static char name[TEXT_MAX];

    (void)snprintf(name, sizeof(name), "%s", mangled);
    name_demangle(name, NULL);
    return name;
}

Test(names, are_made_readable)
{
    static const char *const cases[][2] = {
        {"read@@GLIBC_2.2.5", "read"},
        {"parse.isra.0.cold", "parse"},
        {"parse.cold", "parse"},
        {"main.coldStart", "main.coldStart"},
        {"_ZN6shapes4GridIlLi3EE4fillEl.constprop.0", "shapes::Grid<long, 3>::fill"},
        {"_ZNK3FooclEi", "Foo::operator()"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.42",
         "core::ptr::drop_in_place<u8>"},
        {"_RNvNtCs1234_7mycrate6shapes4fill", "mycrate::shapes::fill"},
        {"_Zebra", "_Zebra"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(demangled(cases[i][0]), cases[i][1]);
}

Test(names, of_overloads_have_signatures)
{
    static const char *const cases[][2] = {
        {"_ZNK3FooclEi", "(int) const"},
        {"_Z4workPKc.isra.0", "(char const*)"},
        {"_Z3maxIiET_S0_S0_", "(int, int)"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", ""},
        {"parse", ""},
    };
    char name[TEXT_MAX], signature[TEXT_MAX];

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        (void)snprintf(name, sizeof(name), "%s", cases[i][0]);
        name_demangle(name, signature);
        cr_expect_str_eq(signature, cases[i][1]);
    }
}

Test(names, tell_whether_a_function_is_static)
{
    cr_expect(name_has_internal_linkage("_ZL4workv"));
    cr_expect(name_has_internal_linkage("_ZN5storeL4workEv"));
    cr_expect(name_has_internal_linkage("_ZN12_GLOBAL__N_14workEv"));
    cr_expect_not(name_has_internal_linkage("_ZN3URL4workEv"));
    cr_expect_not(name_has_internal_linkage("_ZN99999999999999999999999a"));
}

Test(names, longer_than_libibertys_own_limit_are_demangled)
{
    char name[TEXT_MAX], *end = stpcpy(name, "_ZN");

    for (int i = 0; i < 100; i++)
        end = stpcpy(end, "12a_long_scope");
    stpcpy(end, "3runEv");
    cr_assert_eq(strlen(demangled(name)), 100 * strlen("a_long_scope::") + strlen("run"));
}

/* Each level is a pair of the level before, by reference. */
static char *write_doubling_type(char *end, int levels)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

    end = stpcpy(end, "1pI");
    for (int i = 1; i < levels; i++)
        end = stpcpy(end, "S0_I");
    end = stpcpy(end, "iiE");
    for (int i = 1; i < levels; i++)
        end += i < 36 ? sprintf(end, "S%c_E", digits[i])
                      : sprintf(end, "S%c%c_E", digits[i / 36], digits[i % 36]);
    return end;
}

Test(names, that_expand_without_end_are_cut)
{
    char name[TEXT_MAX];
    const char *result;

    stpcpy(write_doubling_type(stpcpy(name, "_Z1fI"), 60), "Evv");
    result = demangled(name);
    cr_assert(text_starts_with(result, "f<p<p<"), "%s", result);
    cr_assert_str_eq(result + strlen(result) - strlen("…"), "…");
}

Test(names, the_plainest_alias_wins)
{
    cr_expect(name_is_better("malloc", "__libc_malloc"));
    cr_expect(name_is_better("open", "open64"));
    cr_expect(name_is_better("abc", "abd"));
    cr_expect(!name_is_better("_a", "a_long_name"));
}

Test(names, of_ocaml_and_haskell_read_as_in_the_source)
{
    static const char *const cases[][3] = {
        {"camlStr__add_range_283", "Str.add_range", "_283"},
        {"camlStdlib__List__map_236", "Stdlib.List.map", "_236"},
        {"camlStdlib__List.a__b_7", "Stdlib.List.a__b", "_7"},
        {"camlFib__$5e$2a_272", "Fib.^*", "_272"},
        {"camlFib.entry", "Fib.entry", ""},
        {"camlCase_2", "camlCase_2", ""},
        {"caml_system__code_begin", "caml_system__code_begin", ""},
        {"base_GHCziShow_showListzuzu_info", "GHC.Show.showList__", ""},
        {"ghczmprim_GHCziTypes_ZC_con_info", "GHC.Types.:", "_con"},
        {"HUnitzm1zi6_TestziHUnit_zgzgze_info", "Test.HUnit.>>=", ""},
        {"Gizzmo_zdwzdsz3bbU_s1Ab_info", "Gizmo.λ", "_s1Ab"},
        {"stg_upd_frame_info", "stg_upd_frame_info", ""},
        {"Main_info", "Main_info", ""},
        {"Main_az_info", "Main_az_info", ""},
    };
    char name[TEXT_MAX], signature[TEXT_MAX];

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        (void)snprintf(name, sizeof(name), "%s", cases[i][0]);
        if (!spelling_from_ghc(name, signature))
            name_demangle(name, signature);
        cr_expect_str_eq(name, cases[i][1]);
        cr_expect_str_eq(signature, cases[i][2]);
    }
}
