#include "lines.h"
#include "map_names.h"
#include "unit.h"

#include <libsym/kit/text.h>

struct example {
    const char *class_name, *method, *shown;
    bool internal;
};

static void check_all(const struct example *examples, size_t count, const char *file,
                      const char *language)
{
    for (size_t i = 0; i < count; i++) {
        struct spelling spelling;
        spell_method(examples[i].class_name, examples[i].method, file, false, &spelling);
        assert_string_equal(spelling.name, examples[i].shown);
        assert_string_equal(spelling.language, language);
        assert_int_equal(spelling.internal, examples[i].internal);
    }
}

TEST(java)
{
    static const struct example examples[] = {
        {"java/util/regex/Pattern", "compile", "Pattern.compile"},
        {"java/util/HashMap$TreeNode", "<init>", "HashMap.TreeNode.<init>"},
        {"a/Outer$1", "run", "Outer$1.run"},
        {"com/sun/proxy/$Proxy3", "call", "$Proxy.call"},
        {"App", "lambda$main$12", "App.main.<lambda>"},
        {"App", "lambda$new$0", "App.<init>.<lambda>"},
        {"App", "lambda$static$0", "App.<clinit>.<lambda>"},
        {"App", "lambda$null$1", "App.<lambda>"},
        {"App", "lambda$comparing$77a9974f$1", "App.comparing.<lambda>"},
        {"App", "lambda$7", "App.<lambda>"},
        {"App", "$plus", "App.$plus"},
        {"a/App$$Lambda+0x00007f0001001000", "run", "App.<proxy>.run", true},
        {"java/lang/invoke/LambdaForm$MH", "invoke", "LambdaForm.MH.invoke", true},
    };
    check_all(examples, SYM_COUNT(examples), "App.java", "java");
}

/* The mangling alone shows that each of these is Scala's. */
TEST(scala_by_its_mangling)
{
    static const struct example examples[] = {
        {"demo/WordFilter$$anonfun$filterSlow$1", "apply", "WordFilter.filterSlow.<lambda>"},
        {"demo/WordFilter", "$anonfun$filterSlow$1", "WordFilter.filterSlow.<lambda>"},
        {"demo/WordFilter$", "filterSlow$$anonfun$1", "WordFilter.filterSlow.<lambda>"},
        {"A$", "$anonfun$f$1$adapted", "A.f.<lambda>", true},
        {"A$", "f$$anonfun$adapted$1", "A.f.<lambda>", true},
        {"A$", "f$$anonfun$2$$anonfun$1", "A.f.<lambda>"},
        {"A$", "$anonfun$1", "A.<lambda>"},
        {"A", "$anonfun$new$1", "A.<init>.<lambda>"},
        {"A", "$init$$$anonfun$1", "A.<init>.<lambda>"},
        {"A", "$anonfun$$plus$plus$1", "A.++.<lambda>"},
        {"A$$anonfun$main$2$$anonfun$apply$1", "apply$mcZI$sp", "A.main.<lambda>"},
        {"p/A$$anonfun$p$A$$hidden$1", "apply", "A.hidden.<lambda>"},
        {"A$$anonfun$1", "<init>", "A.<lambda>.<init>"},
        {"A$$$Lambda/0x00007f0001001000", "apply$mcII$sp", "A.<proxy>.apply", true},
        {"Vec", "$plus$plus", "Vec.++"},
        {"Vec", "$colon$colon", "Vec.::"},
        {"Vec", "unary_$bang", "Vec.unary_!"},
        {"Vec", "size_$eq", "Vec.size_="},
        {"Vec", "two$u0020words", "Vec.two words"},
        {"Vec", "$u2192", "Vec.\xe2\x86\x92"},
        {"Vec", "at$default$2", "Vec.at (default 2)"},
        {"scala/collection/immutable/$colon$colon", "head", "::.head"},
        {"demo2/Names$Nested$", "go", "Names.Nested.go"},
        {"a/demo2/package$", "inPackageObject", "demo2.inPackageObject"},
        {"demo2/package$Rich$", "twice$extension", "demo2.Rich.twice"},
        {"demo2/Names$package$", "top", "demo2.top"},
        {"Names$$anon$1", "run", "Names.<anon>.run"},
        {"Greeter$class", "greet", "Greeter.greet"},
        {"Greeter", "greet$", "Greeter.greet", true},
        {"Greeter", "$init$", "Greeter.<init>"},
        {"Vec", "cached$lzycompute", "Vec.cached (lazy init)"},
        {"Vec", "cached$lzyINIT1", "Vec.cached (lazy init)"},
        {"Box$mcI$sp", "put$mcI$sp", "Box.put"},
    };
    check_all(examples, SYM_COUNT(examples), NULL, "scala");
}

TEST(scala_by_its_file)
{
    static const struct example examples[] = {
        {"Names", "local$1", "Names.local"},
        {"p/Cache", "p$Cache$$update", "Cache.update"},
        {"Outer$update", "equals", "Outer.update.equals"},
    };
    check_all(examples, SYM_COUNT(examples), "Names.scala", "scala");
}

/* From a recording of Spark 4.1 and from its jars, with shorter packages. */
TEST(scala_in_spark)
{
    static const struct example examples[] = {
        {"a/LogicalPlan", "a$AnalysisHelper$$super$clone", "LogicalPlan.clone", true},
        {"a/JavaMirrors$JavaMirror$$anon$4", "a$Symbols$TypeSymbol$$super$tpe_$times",
         "JavaMirrors.JavaMirror.<anon>.tpe_*", true},
        {"a/Analyzer$ResolveReferences$$anonfun$doApply$3", "applyOrElse",
         "Analyzer.ResolveReferences.doApply.<lambda>"},
        {"a/Analyzer$ResolveReferences$$anonfun$doApply$3", "$anonfun$applyOrElse$107",
         "Analyzer.ResolveReferences.doApply.<lambda>.<lambda>"},
        {"a/Analyzer$$anonfun$doApply$3$$Lambda", "apply",
         "Analyzer.doApply.<lambda>.<proxy>.apply", true},
        {"a/Filter$$anonfun$inject$1", "$anonfun$applyOrElse$1$adapted",
         "Filter.inject.<lambda>.<lambda>", true},
        {"a/Distinct$$anonfun$apply$6$$anonfun$applyOrElse$8", "$anonfun$isDefinedAt$2",
         "Distinct.apply.<lambda>.isDefinedAt.<lambda>"},
        {"a/AliasResolution$$anonfun$$nestedInanonfun$assignAliases$1$1", "applyOrElse",
         "AliasResolution.assignAliases.<lambda>"},
        {"a/And$$anonfun$canonicalized$lzycompute$1", "applyOrElse",
         "And.canonicalized (lazy init).<lambda>"},
        {"a/SeqDeserializerModule", "$anonfun$$init$$1", "SeqDeserializerModule.<init>.<lambda>"},
        {"a/Utils$", "$anonfun$getCallSite$default$1$1", "Utils.getCallSite (default 1).<lambda>"},
        {"a/QueryExecution$", "$lessinit$greater$default$3", "QueryExecution.<init> (default 3)"},
        {"a/Names$Name", "a$Names$Name$$$outer", "Names.Name.$outer", true},
        {"a/OpenHashSet", "a$OpenHashSet$$$anonfun$new$1", "OpenHashSet.<init>.<lambda>"},
        {"a/ExternalAppendOnlyMap", "a$ExternalAppendOnlyMap$$hashKey",
         "ExternalAppendOnlyMap.hashKey"},
        {"a/RepairTable", "a$Command$_setter_$nodePatterns_$eq", "RepairTable.nodePatterns_="},
        {"a/Tool$", "delayedEndpoint$a$Tool$1", "Tool.<init>"},
        {"scala/Tuple1$mcD$sp", "copy$default$1$mcD$sp", "Tuple1.copy (default 1)"},
    };
    check_all(examples, SYM_COUNT(examples), "Plan.scala", "scala");
}

TEST(kotlin)
{
    static const struct example examples[] = {
        {"a/MainKt", "main$lambda$0$lambda$1", "MainKt.main.<lambda>"},
        {"a/MainKt", "main$lambda-0", "MainKt.main.<lambda>"},
        {"a/Service$fetch$2", "invokeSuspend", "Service.fetch.<lambda>"},
        {"a/Service", "fetch$suspendImpl", "Service.fetch"},
        {"a/MainKt", "rest$default", "MainKt.rest", true},
        {"kotlin/Result", "toString-impl", "Result.toString"},
        {"kotlinx/coroutines/Job$DefaultImpls", "fold", "Job.fold"},
    };
    check_all(examples, SYM_COUNT(examples), "Main.kt", "kotlin");
    check_all(examples, SYM_COUNT(examples), NULL, "kotlin");
}

TEST(two_runs_spell_a_hidden_class_alike)
{
    static const char *const classes[] = {"a/App$$Lambda+0x00007f0001001000", "a/App$$Lambda$14",
                                          "a.App$$Lambda$14/0x0000000800c01234",
                                          "a.App$$Lambda$2/985655350"};
    for (size_t i = 0; i < SYM_COUNT(classes); i++) {
        struct spelling spelling;
        spell_method(classes[i], "run", NULL, false, &spelling);
        assert_string_equal(spelling.raw, "a.App$$Lambda.run");
    }
}

TEST(generated_names_lose_their_serial_numbers)
{
    static const char *const cases[][3] = {
        {"jdk/internal/reflect/GeneratedMethodAccessor12", "invoke",
         "jdk.internal.reflect.GeneratedMethodAccessor.invoke"},
        {"sun/reflect/GeneratedSerializationConstructorAccessor3", "newInstance",
         "sun.reflect.GeneratedSerializationConstructorAccessor.newInstance"},
        {"jdk/proxy2/$Proxy41", "find", "jdk.proxy.$Proxy.find"},
        {"$Proxy0", "find", "$Proxy.find"},
        {"a/Shop$$EnhancerBySpringCGLIB$$1a2b3c4d", "buy", "a.Shop$$EnhancerBySpringCGLIB.buy"},
        {"a/Shop$$SpringCGLIB$$0", "buy", "a.Shop$$SpringCGLIB.buy"},
        {"a/Shop$$EnhancerByCGLIB$$1a2b$$FastClassByCGLIB$$ff01", "invoke",
         "a.Shop$$EnhancerByCGLIB$$FastClassByCGLIB.invoke"},
        {"a/Order$HibernateProxy$Xk3pQ9ab", "getId", "a.Order$HibernateProxy.getId"},
        {"a/Order$ByteBuddy$Xk3pQ9ab$auxiliary$Zz11aaBB", "call",
         "a.Order$ByteBuddy$auxiliary.call"},
        {"a/Order", "save$original$Xk3pQ9ab$accessor$Zz11aaBB", "a.Order.save$original$accessor"},
        {"a/Order_$$_jvst3f2_1a", "getId", "a.Order_$$_jvst.getId"},
        /* A programmer's own numbers stay. */
        {"a/Socks$Proxy5", "open", "a.Socks$Proxy5.open"},
        {"a/Sha256", "update", "a.Sha256.update"},
    };
    for (size_t i = 0; i < SYM_COUNT(cases); i++) {
        struct spelling spelling;
        spell_method(cases[i][0], cases[i][1], NULL, false, &spelling);
        assert_string_equal(spelling.raw, cases[i][2]);
        assert_string_equal(spelling.language, "java");
    }
}

TEST(perf_map_spellings)
{
    static const char *const names[] = {
        "int java.lang.String.hashCode()",
        "java.lang.Object[] java.lang.String.hashCode(int, java.lang.Object[])",
        "Ljava/lang/String;::hashCode",
        "Ljava/lang/String;::hashCode(Ljava/lang/Object;)I",
        "Ljava/lang/String;hashCode()I",
        "Ljava/lang/String;.hashCode",
        "java.lang.String::hashCode",
        "Ljava/util/HashMap;::hash->Ljava/lang/String;::hashCode",
        "Ljava/lang/String;::hashCode in Ljava/util/HashMap;::hash",
    };
    for (size_t i = 0; i < SYM_COUNT(names); i++) {
        struct spelling spelling;
        struct sym_function function;
        assert_true(map_name_read(names[i], NULL, false, &spelling, &function));
        assert_string_equal(function.name, "String.hashCode");
        assert_string_equal(function.raw, "java.lang.String.hashCode");
        assert_string_equal(function.language, "java");
    }
}

TEST(other_runtimes_names_are_left_alone)
{
    static const char *const names[] = {
        "",
        "main",
        "std::vector<int>::push_back",
        "void foo::bar(int)",
        "foo::bar",
        "_ZN3foo3barEv",
        "runtime.(*mheap).alloc",
        "py::work:/srv/app.py",
        "void [System.Private.CoreLib] System.String::Concat(string)[OptimizedTier1]",
        "System.String::Concat",
        "stub<1> GenerateResolveStub<ResolveStub>",
        "void foo(int) [clone .isra.0]",
        "operator new(unsigned long)",
    };
    for (size_t i = 0; i < SYM_COUNT(names); i++) {
        struct spelling spelling;
        struct sym_function function;
        assert_false(map_name_read(names[i], NULL, false, &spelling, &function));
    }
}

/* Under the sanitizers, this shows that no rule runs off a name. */
TEST(any_mixture_of_marks_is_spelled)
{
    static const char *const marks[] = {
        "$",        "$$anonfun", "$anonfun", "$$Lambda", "lambda$", "$lambda", "$1",     "$sp",
        "$u00",     "$plus",     "/",        "+0x1",     "package", "$class",  "$init$", "a",
        "$adapted", "$default$", " ",        "(",        ")",       ";",       "::",     "L"};
    static const char *const files[] = {NULL, "a.java", "a.scala", "a.kt"};
    uint32_t seed = 1;
    for (size_t round = 0; round < 20000; round++) {
        char names[2][3 * MAX_JVM_NAME];
        for (size_t i = 0; i < 2; i++) {
            struct sym_text text = sym_text_in(names[i], sizeof names[i]);
            for (size_t left = round % 1000 ? (round >> (2 * i)) % 7 : 900; left; left--) {
                seed = seed * 1664525 + 1013904223;
                sym_text_add(&text, marks[(seed >> 16) % SYM_COUNT(marks)]);
            }
        }
        struct spelling spelling;
        struct sym_function function;
        map_name_read(names[0], NULL, true, &spelling, &function);
        spell_method(names[0], names[1], files[round % 4], false, &spelling);
        assert_non_null(strchr(spelling.raw, '.'));
    }
}

TEST(inlined_kotlin_lines_go_back_to_their_call)
{
    struct method_line items[] = {{0, 20}, {3, 27}, {9, 29}, {12, 30}, {15, 31}};
    line_vector lines = {items, SYM_COUNT(items), SYM_COUNT(items)};
    lines_apply_source_map(
        "SMAP\nA.kt\nKotlin\n*S Kotlin\n*F\n+ 1 A.kt\nA\n*L\n1#1,26:1\n"
        "10#2,3:27\n*S KotlinDebug\n*F\n+ 1 A.kt\nA\n*L\n20#1:27,3\n22#1:30\n*E\n",
        &lines);
    static const uint32_t expected[] = {20, 20, 20, 22, 31};
    for (size_t i = 0; i < SYM_COUNT(items); i++)
        assert_int_equal(items[i].line, expected[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(java),
        cmocka_unit_test(scala_by_its_mangling),
        cmocka_unit_test(scala_by_its_file),
        cmocka_unit_test(scala_in_spark),
        cmocka_unit_test(kotlin),
        cmocka_unit_test(two_runs_spell_a_hidden_class_alike),
        cmocka_unit_test(generated_names_lose_their_serial_numbers),
        cmocka_unit_test(perf_map_spellings),
        cmocka_unit_test(other_runtimes_names_are_left_alone),
        cmocka_unit_test(any_mixture_of_marks_is_spelled),
        cmocka_unit_test(inlined_kotlin_lines_go_back_to_their_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
