#include "unit.h"

#include "formats/spelling.h"

#include <libsym/kit/vector.h>

static void assert_spelled(const char *type, const char *method, const char *arguments,
                           const char *expected)
{
    char buffer[MAX_NAME_SIZE];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    spell_method(&text,
                 &(struct runtime_name){slice_of(type), slice_of(method), slice_of(arguments)});
    assert_string_equal(buffer, expected);
}

static void assert_slice(struct slice slice, const char *expected)
{
    assert_int_equal(slice.length, strlen(expected));
    assert_memory_equal(slice.chars, expected, slice.length);
}

TEST(plain_and_nested_types)
{
    assert_spelled("Shop.Pricing", "Checksum", "", "Shop.Pricing.Checksum");
    assert_spelled("Interop+Sys", "Read", "", "Interop.Sys.Read");
    assert_spelled("Shop.Order", ".ctor", "", "Shop.Order..ctor");
    assert_spelled("System.String", "Concat", "", "System.String.Concat");
    assert_spelled("A\\+B\\,C", "Run", "", "A+B,C.Run");
    assert_spelled("<PrivateImplementationDetails>", "Hash", "",
                   "<PrivateImplementationDetails>.Hash");
}

TEST(state_machines_are_their_methods)
{
    assert_spelled("Shop.Checkout+<PriceAsync>d__2", "MoveNext", "", "Shop.Checkout.PriceAsync");
    assert_spelled("A+<Items>d__3`1[System.Int32]", "MoveNext", "", "A.Items<int>");
    assert_spelled("A+<Items>d__3", "System.IDisposable.Dispose", "",
                   "A.Items.System.IDisposable.Dispose");
    assert_spelled("A+<N-IList<K\\,V>-GetEnumerator>d__3", "MoveNext", "",
                   "A.N.IList<K,V>.GetEnumerator");
    assert_spelled("Program+<<Main>$>d__0", "MoveNext", "", "Program.Main");
    assert_spelled("A+Enumerator", "MoveNext", "", "A.Enumerator.MoveNext");
}

TEST(lambdas_and_local_functions)
{
    assert_spelled("Shop.Reports+<>c", "<TopCustomers>b__3_5", "",
                   "Shop.Reports.TopCustomers.<lambda>");
    assert_spelled("Shop.Reports+<>c__DisplayClass3_0", "<TopCustomers>g__Weight|0", "",
                   "Shop.Reports.TopCustomers.Weight");
    assert_spelled("A", "<Run>b__1_0", "", "A.Run.<lambda>");
    assert_spelled("A+<>c", "<.cctor>b__1_0", "", "A..cctor.<lambda>");
    assert_spelled("Program+<>c", "<<Main>$>b__0_0", "", "Program.Main.<lambda>");
    assert_spelled("A+<>c+<<Main>b__2_0>d", "MoveNext", "", "A.Main.<lambda>");
    assert_spelled("A+<<Run>g__Step|0_0>d", "MoveNext", "", "A.Run.Step");
    assert_spelled("A+<>c__DisplayClass3_0", ".ctor", "", "A.<closure>..ctor");
}

TEST(generics)
{
    assert_spelled("Shop.Cache`2[System.Int32,System.Double]", "GetOrAdd", "",
                   "Shop.Cache<int,double>.GetOrAdd");
    assert_spelled("Shop.Cache`2[TKey,System.__Canon]", "GetOrAdd", "",
                   "Shop.Cache<TKey,__Canon>.GetOrAdd");
    assert_spelled("A`1+B+C`2[System.Byte,P`2[System.Char,T],U]", "Run", "",
                   "A<byte>.B.C<P<char,T>,U>.Run");
    assert_spelled("A`1+<>c__4`1[T,U]", "<Run>b__4_0", "", "A<T>.Run.<lambda>");
    assert_spelled("Box`1[A+<Run>d__2]", "MoveNext", "", "Box<A.Run>.MoveNext");
    assert_spelled("L", "Sum", "TSource,P`1[System.Int64]", "L.Sum<TSource,P<long>>");
    assert_spelled("A`2", "Run", "", "A.Run");
}

TEST(methods_without_a_type)
{
    assert_spelled(DYNAMIC_METHOD_TYPE, "Regex1_Scan", "", "Regex1_Scan");
    assert_spelled(DYNAMIC_METHOD_TYPE, "", "", "<dynamic>");
}

TEST(map_names)
{
    struct map_name parsed;
    assert_true(map_name_parse("instance class [System.Runtime]System.Func`1<int32[]>[] [Shop] "
                               "A+<B>d__2::I<(int a)>.M(method void *(int32))[QuickJitted]",
                               &parsed));
    assert_slice(parsed.assembly, "Shop");
    assert_slice(parsed.name.type, "A+<B>d__2");
    assert_slice(parsed.name.method, "I<(int a)>.M");
    assert_false(parsed.is_stub);

    assert_true(map_name_parse("void [A B] dynamicClass::f(X /* MT: 0x7f00 */)", &parsed));
    assert_slice(parsed.assembly, "A B");
    assert_slice(parsed.name.method, "f");

    assert_true(map_name_parse("stub<12> AllocateTemporaryEntryPoints<PRECODE_STUB>", &parsed));
    assert_true(parsed.is_stub);
    assert_slice(parsed.name.method, "PRECODE_STUB");
    assert_true(map_name_parse("stub ReportStubBlock<VSD_LookupStub>", &parsed));
    assert_slice(parsed.name.method, "VSD_LookupStub");
}

TEST(other_runtimes_names_are_left_alone)
{
    static const char *const names[] = {
        "",
        "std::vector<int>::push_back(int&&)",
        "void f<int [3]>(ns::T) [clone .cold]",
        "void f(int (&) [3]) ns::g() const",
        "int java.lang.String.hashCode()",
        "py::main:/srv/app.py",
        "stub for something",
        "void [A] ::M()",
        "void [A] T::M",
    };
    struct map_name parsed;
    for (size_t i = 0; i < SYM_COUNT(names); i++)
        assert_false(map_name_parse(names[i], &parsed));
}

TEST(deep_nesting_is_cut_short)
{
    char type[3000], buffer[64];
    for (size_t i = 0; i < sizeof type; i++)
        type[i] = "A`1["[i % 4];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    spell_method(&text, &(struct runtime_name){{type, sizeof type}, slice_of("M"), slice_of("")});
    assert_true(text.overflowed && sym_starts_with(buffer, "A<A<A<"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_and_nested_types),
        cmocka_unit_test(state_machines_are_their_methods),
        cmocka_unit_test(lambdas_and_local_functions),
        cmocka_unit_test(generics),
        cmocka_unit_test(methods_without_a_type),
        cmocka_unit_test(map_names),
        cmocka_unit_test(other_runtimes_names_are_left_alone),
        cmocka_unit_test(deep_nesting_is_cut_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
