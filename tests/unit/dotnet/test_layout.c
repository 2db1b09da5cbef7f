#include "unit.h"

#include "layout.h"

static bool find_version(const char *data, struct version *version)
{
    return version_find(sym_cursor_of(data, strlen(data)), version);
}

static bool describe(struct layout *layout, const char *json)
{
    assert_true(layout_init(layout, &(struct version){8, 0, 0}));
    return layout_describe(layout, json, strlen(json));
}

TEST(the_version_string)
{
    struct version version;
    assert_true(find_version("..@(#)Version 10.0.1226.42308 @Commit: 95", &version));
    assert_memory_equal(&version, (&(struct version){10, 0, 12}), sizeof version);
    assert_true(find_version("@(#)Version 8.0.23.53103", &version));
    assert_int_equal(version.patch, 0);
    assert_false(find_version("@(#)Version N/A @Commit", &version));
    assert_false(find_version("@(#)Version 8.0", &version));
    assert_false(find_version("", &version));
}

TEST(only_the_newest_needs_its_descriptor)
{
    struct layout layout;
    for (unsigned major = 5; major <= 11; major++) {
        bool known = layout_init(&layout, &(struct version){major, 0, 0});
        assert_int_equal(known, major >= 6 && major <= 10);
        assert_true(!known || layout_is_complete(&layout) == (major < 10));
    }
}

TEST(a_descriptor_overrides_the_table)
{
    struct layout layout;
    assert_true(describe(&layout, "{\"types\":{\"Thread\":{\"OSId\":1000,\"GCHandle\":[8,\"x\"]},"
                                  "\"MethodDescChunk\":{\"!\":40}},"
                                  "\"globals\":{\"AppDomain\":[[3],\"pointer\"]}}"));
    assert_int_equal(layout.thread.tid, 1000);
    assert_int_equal(layout.thread.handle, 8);
    assert_int_equal(layout.chunk.size, 40);
    assert_int_equal(layout.thread.link, 120);
    assert_int_equal(layout.globals[GLOBAL_APP_DOMAIN].slot, 3);
    assert_true(layout.globals[GLOBAL_APP_DOMAIN].described);
    assert_false(layout.globals[GLOBAL_THREAD_STORE].described);
}

TEST(a_bad_descriptor_is_refused)
{
    struct layout layout;
    assert_false(describe(&layout, "{\"types\":"));
    assert_false(describe(&layout, "[]"));
    assert_false(describe(&layout, "{\"types\":{\"Thread\":{\"OSId\":-8}}}"));
    assert_false(describe(&layout, "{\"types\":{\"Thread\":{\"OSId\":[]}}}"));
    assert_false(describe(&layout, "{\"types\":{},\"contracts\":{\"ExecutionManager\":3}}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_version_string),
        cmocka_unit_test(only_the_newest_needs_its_descriptor),
        cmocka_unit_test(a_descriptor_overrides_the_table),
        cmocka_unit_test(a_bad_descriptor_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
