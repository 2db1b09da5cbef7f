#include "formats/text/prefixes.h"
#include "resolve/forms.h"
#include "resolve/listing.h"
#include "unit.h"

#include <stdio.h>

static const struct example {
    const char *line;
    enum form form;
    enum place place;
    uint64_t value;
    const char *name, *module, *file;
} examples[] = {
    {"./app (1)[0x4012d0]", FORM_GLIBC, PLACE_ELF, 0x4012d0, "", "./app (1)", ""},
    {"./app() [0x4012d0]", FORM_GLIBC, PLACE_ELF, 0x4012d0, "", "./app", ""},
    {"ERROR [bt] /a b/x.so(f(int)+0) [0x7f10]", FORM_GLIBC, PLACE_SYMBOL, 0, "f(int)", "/a b/x.so",
     ""},
    {"Binary file \"/bin/python\" [0x4012d0]", FORM_GLIBC, PLACE_ELF, 0x4012d0, "", "/bin/python",
     ""},
    {"Binary file '<unknown>' [0x7f10]", FORM_GLIBC, PLACE_ABSOLUTE, 0x7f10, "", "", ""},
    {"#2 0x55 in A<void ()>::operator()() const /a b/f.h:15:2", FORM_SANITIZER, PLACE_ABSOLUTE,
     0x55, "A<void ()>::operator()() const", "", "/a b/f.h"},
    {"#2 0x55 in f (/a==/libc++.so+0x12)", FORM_SANITIZER, PLACE_ELF, 0x12, "f", "/a==/libc++.so",
     ""},
    {"#0 <null> <null> (app+0x12e8)", FORM_SANITIZER, PLACE_ELF, 0x12e8, "", "app", ""},
    {"#4 0x7f01  (<unknown module>)", FORM_SANITIZER, PLACE_ABSOLUTE, 0x7f01, "", "", ""},
    {"#1  (anonymous namespace)::run (f=...) at m.cc:4", FORM_GDB, PLACE_NONE, 0,
     "(anonymous namespace)::run", "", "m.cc"},
    {"#12 0x00007f01 in operator<< (a=1,", FORM_GDB, PLACE_ABSOLUTE, 0x7f01, "operator<<", "", ""},
    {"#4  0x00007f01 in ?? () from /lib/x y.so", FORM_GDB, PLACE_ABSOLUTE, 0x7f01, "",
     "/lib/x y.so", ""},
    {"#5  0x00007f4e15f1d305 - 1 start@@GLIBC_2.34 - /lib/c.so", FORM_EU_STACK, PLACE_ABSOLUTE,
     0x7f4e15f1d305, "start", "/lib/c.so", ""},
    {"#0  0x000055555555524a n/a (app + 0x124a)", FORM_EU_STACK, PLACE_BASE, 0x124a, "", "app", ""},
    {"#01 pc 006d2c38  /a (b)/art.so (art::Abort(char const*)+704) (BuildId: 058e)", FORM_TOMBSTONE,
     PLACE_ELF, 0x6d2c38, "art::Abort(char const*)", "/a (b)/art.so", ""},
    {"traps: my app[9] trap invalid opcode ip:5246 sp:7ffd error:0 in my app[1246,5000+1000]",
     FORM_SEGFAULT, PLACE_FILE, 0x1246, "", "my app", ""},
    {"app[9]: segfault at 0 ip 0000000000000000 sp 7ffd error 14 in app[5000+1000]", FORM_SEGFAULT,
     PLACE_ABSOLUTE, 0, "", "", ""},
    {"[<ffffffff8100a1b2>] ? f.isra.0+0x19/0x1b [xfs 47a6]", FORM_KERNEL, PLACE_SYMBOL, 0x19,
     "f.isra.0", "xfs", ""},
    {"7f058de12155 read+13 (/lib/c.so)", FORM_BPFTRACE, PLACE_ABSOLUTE, 0x7f058de12155, "read", "",
     ""},
    {"7f058de12155 _IO_do_write@@GLIBC_2.2.5+35 (/a+1/c.so)", FORM_BPFTRACE, PLACE_ABSOLUTE,
     0x7f058de12155, "_IO_do_write", "", ""},
    {"memcpy@GLIBC_2.2.5+7", FORM_BPFTRACE, PLACE_SYMBOL, 7, "memcpy", "", ""},
    {"puts@plt+0", FORM_BPFTRACE, PLACE_SYMBOL, 0, "puts@plt", "", ""},
    {"A::operator+(int)+12@/usr/include/c++/12/a.h:14", FORM_BPFTRACE, PLACE_SYMBOL, 12,
     "A::operator+(int)", "", "/usr/include/c++/12/a.h"},
    {"[inlined] f@a.c:9", FORM_BPFTRACE, PLACE_NONE, 0, "f", "", "a.c"},
    {"7f058de12155 f (inlined)", FORM_BPFTRACE, PLACE_NONE, 0x7f058de12155, "f", "", ""},
    {"V  [libjvm.so+0xed2f94]  A::b(int)+0x124  (a.cpp:298)", FORM_HOTSPOT, PLACE_BASE, 0xed2f94,
     "A::b(int)", "libjvm.so", "a.cpp"},
    {"E0105 log.cc:55] /a/x.so(+0x12) [0x7f12] in 3 ms", FORM_GLIBC, PLACE_ELF, 0x12, "", "/a/x.so",
     ""},
    {"src/a.cc:8(A::f(int))[0x4011d6]", FORM_ANY, PLACE_ABSOLUTE, 0x4011d6, "A::f(int)", "",
     "src/a.cc"},
    {"  @ 0x4011d6  64  void A::operator()<int>() const", FORM_ANY, PLACE_ABSOLUTE, 0x4011d6,
     "void A::operator()<int>() const", "", ""},
    {" 3: 0x4011d6 - <T as a::B>::c::{{closure}}", FORM_ANY, PLACE_ABSOLUTE, 0x4011d6,
     "<T as a::B>::c::{{closure}}", "", ""},
    {" 2: (A::operator<<(B const&)+0x1a3) [0x55d1a3]", FORM_GLIBC, PLACE_SYMBOL, 0x1a3,
     "A::operator<<(B const&)", "", ""},
    {" 1: 0xb09980 node::Abort() [node]", FORM_ANY, PLACE_ABSOLUTE, 0xb09980, "node::Abort()",
     "node", ""},
    {" 1  libx.so!A::f(int) [a.cc : 12 + 0x5]", FORM_ANY, PLACE_NONE, 0, "A::f(int)", "libx.so",
     "a.cc"},
    {"#01: A::f()[/lib/x.so +0x1234]", FORM_ANY, PLACE_MODULE, 0x1234, "A::f()", "/lib/x.so", ""},
    {"{\"a\":\"55D1A3\",\"b\":\"55C000\",\"o\":\"11A3\"}", FORM_ANY, PLACE_MODULE, 0x11a3, "", "",
     ""},
    {"==7==    by 0x4011D5: f(int) (in /lib/x.so)", FORM_VALGRIND, PLACE_ABSOLUTE, 0x4011d5,
     "f(int)", "/lib/x.so", ""},
    {"C  [libstdc++.so.6+0x10]", FORM_HOTSPOT, PLACE_BASE, 0x10, "", "libstdc++.so.6", ""},
    {"J 62% c2 a.B.c([I)V (27 bytes) @ 0x7f14 [0x7f00+0x14]", FORM_HOTSPOT, PLACE_NONE, 0, "a.B.c",
     "", ""},
};

static void assert_slice(struct slice slice, const char *expected)
{
    char text[256];
    snprintf(text, sizeof text, "%.*s", (int)slice.length, slice.length ? slice.text : "");
    assert_string_equal(text, expected);
}

TEST(each_spelling_of_a_form_gives_its_parts)
{
    for (const struct example *example = examples; example < examples + SYM_COUNT(examples);
         example++) {
        struct reference reference;
        if (!forms_parse(example->line, &reference) || reference.form != example->form)
            fail_msg("misread: %s", example->line);
        assert_int_equal(reference.place, example->place);
        assert_int_equal(reference.value, example->value);
        assert_slice(reference.name, example->name);
        assert_slice(reference.module, example->module);
        assert_slice(reference.file, example->file);
    }
}

static void assert_spans_stay_inside(const char *start, size_t length)
{
    char *line = strndup(start, length);
    assert_non_null(line);
    struct reference reference;
    if (forms_parse(line, &reference)) {
        struct slice spans[] = {reference.name, reference.file, reference.module,
                                reference.build_id, reference.process};
        for (size_t i = 0; i < SYM_COUNT(spans); i++)
            assert_true(!spans[i].length || (spans[i].text >= line &&
                                             spans[i].text + spans[i].length <= line + length));
    }
    free(line);
}

TEST(a_piece_of_a_line_is_never_read_beyond_its_ends)
{
    for (size_t i = 0; i < SYM_COUNT(examples); i++)
        for (const char *start = examples[i].line; *start; start++)
            for (size_t length = strlen(start); length; length--)
                assert_spans_stay_inside(start, length);
}

TEST(gdb_may_put_the_source_on_the_next_line)
{
    struct reference reference;
    assert_true(forms_parse("#1  0x00007f01 in f (a=1,", &reference));
    assert_false(forms_parse_sequel("b=2,", &reference));
    assert_true(forms_parse_sequel("c=3) at x.cc:3", &reference));
    assert_slice(reference.file, "x.cc");
    assert_int_equal(reference.line, 3);
}

TEST(prefixes_go_and_indentation_stays)
{
    assert_string_equal(prefixes_skip("> Dec  5 06:27:01 host kernel: [ 1.5]  ? f"), " ? f");
    assert_string_equal(prefixes_skip("\tswapper 0 [000] 1.5: cycles:"),
                        "\tswapper 0 [000] 1.5: cycles:");
}

TEST(four_numbers_are_a_mapping_only_if_they_add_up)
{
    struct sym_mapping mapping;
    assert_true(listing_parse("0x5000 0x7000 0x2000 0x1000 /a b", &mapping));
    assert_string_equal(mapping.path, "/a b");
    assert_false(listing_parse("0x5000 0x7000 0x1000 0x1000 /a b", &mapping));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_of_a_form_gives_its_parts),
        cmocka_unit_test(a_piece_of_a_line_is_never_read_beyond_its_ends),
        cmocka_unit_test(gdb_may_put_the_source_on_the_next_line),
        cmocka_unit_test(prefixes_go_and_indentation_stays),
        cmocka_unit_test(four_numbers_are_a_mapping_only_if_they_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
