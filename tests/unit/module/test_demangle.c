#include "module/module.h"
#include "unit.h"

#include <libsym/kit/text.h>

TEST(names_are_as_their_programmer_wrote_them)
{
    static const struct {
        const char *raw, *function;
        enum language language;
    } cases[] = {
        {"main", "main", LANGUAGE_NATIVE},
        {"", "", LANGUAGE_NATIVE},
        {"_Zebra", "_Zebra", LANGUAGE_NATIVE},
        {"parse.part.0.cold", "parse", LANGUAGE_NATIVE},
        {"parse.lto_priv.3", "parse", LANGUAGE_NATIVE},
        {"main.partition", "main.partition", LANGUAGE_NATIVE},
        {"memcpy@@GLIBC_2.14", "memcpy", LANGUAGE_NATIVE},
        {"puts@plt", "puts@plt", LANGUAGE_NATIVE},
        {"_Znwm@plt", "operator new@plt", LANGUAGE_CPP},
        {"_ZNK3geo3Box4areaEv.isra.0", "geo::Box::area", LANGUAGE_CPP},
        {"_ZN3geo3Box4nameB5cxx11Ev", "geo::Box::name", LANGUAGE_CPP},
        {"_Z3maxIiET_S0_S0_", "max<int>", LANGUAGE_CPP},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write", LANGUAGE_RUST},
        {"_RNvNtCs1234_5orbit7physics7advance", "orbit::physics::advance", LANGUAGE_RUST},
    };
    for (size_t i = 0; i < SYM_COUNT(cases); i++) {
        char function[128];
        enum language language = demangle(cases[i].raw, function, sizeof function);
        assert_string_equal(function, cases[i].function);
        assert_int_equal(language, cases[i].language);
    }
}

TEST(a_name_that_doubles_at_every_step_is_cut_off)
{
    char raw[1024], function[256];
    struct sym_text text = sym_text_in(raw, sizeof raw);
    sym_text_add(&text, "_Z1fI1pIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        sym_text_printf(&text, "S0_IS%c_S%c_E", *digit, *digit);
    sym_text_add(&text, "Evv");
    assert_int_equal(demangle(raw, function, sizeof function), LANGUAGE_CPP);
    assert_int_equal(strlen(function), sizeof function - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_as_their_programmer_wrote_them),
        cmocka_unit_test(a_name_that_doubles_at_every_step_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
