/* What is read from a script's text, and from its source map. */
#include "unit.h"

#include "classes.h"
#include "source_map.h"

/* The class of the method whose parameters begin after the @. */
static void assert_class(const char *source, const char *expected)
{
    uint16_t units[256];
    size_t length = 0;
    for (const char *at = source; *at; at++)
        if (*at != '@')
            units[length++] = (uint8_t)*at;
    struct classes classes = {0};
    assert_true(classes_find(units, length, &classes));
    const struct class_name *found = classes_at(&classes, (uint32_t)strcspn(source, "@"));
    if (strcmp(found ? found->text : "", expected) != 0)
        fail_msg("%s: %s", source, found ? found->text : "none");
    classes_free(&classes);
}

TEST(a_method_has_the_class_that_it_is_written_in)
{
    assert_class("class A { m@() {} }", "A");
    assert_class("class A extends mix(B, {}) { n() { class C { o() {} } } m@() {} }", "A");
    assert_class("class A { n() { return class C { m@() {} } } }", "C");
    assert_class("var A = class extends B { m@() {} }", "A");
    assert_class("#!/bin/node '\n/* { */ class A { // }\n n() { return /[}/]/ } m@() {} }", "A");
    assert_class("class A { n() { return `}${ { a: '}' } }` + i++ / 2 + (1) / 2 } m@() {} }", "A");
}

TEST(other_functions_have_no_class)
{
    assert_class("class A { n() { function f@() {} } }", "");
    assert_class("class A { n(f = function g@() {}) {} }", "");
    assert_class("class A {} function f@() {}", "");
    assert_class("x = { class: a, b: 1 }; y = { m@() {} }", "");
    assert_class("x = a.class\nif (b) { function f@() {} }", "");
    assert_class("f(class { m@() {} })", "");
    assert_class("class A { n() { if (a) /}/.test(b) } m@() {} }", ""); /* misread as a division */
}

static void assert_resolves(const char *url, const char *expected)
{
    char buffer[64];
    struct sym_text path = sym_text_in(buffer, sizeof buffer);
    url_resolve(url, "/srv/dist/app.js", &path);
    assert_string_equal(buffer, expected);
}

TEST(a_url_is_resolved_against_its_file)
{
    assert_resolves("app.js.map", "/srv/dist/app.js.map");
    assert_resolves("./../src/a%20b.ts", "/srv/src/a b.ts");
    assert_resolves("/x/100%.ts", "/x/100%.ts");
    assert_resolves("file:///x/a.ts", "/x/a.ts");
    assert_resolves("webpack://app/./a.ts", "webpack://app/./a.ts");
}

static struct source_map *parse(const char *mappings)
{
    char json[128];
    snprintf(json, sizeof json, "{\"version\":3,\"sources\":[\"a.ts\"],\"mappings\":\"%s\"}",
             mappings);
    bool starved;
    struct source_map *map = source_map_parse(json, strlen(json), "/a.js", &starved);
    assert_false(starved);
    return map;
}

TEST(a_map_says_nothing_of_what_it_does_not_cover)
{
    struct source_map *map = parse("EAgBC,E;;ACAA");
    struct origin origin;
    assert_true(source_map_find(map, (struct place){0, 3}, &origin));
    assert_string_equal(origin.file, "/a.ts");
    assert_int_equal(origin.place.line, 16);
    const struct place others[] = {{0, 1}, {0, 4}, {1, 0}, {2, 0}};
    for (size_t i = 0; i < SYM_COUNT(others); i++)
        assert_false(source_map_find(map, others[i], &origin));
    source_map_destroy(map);
    assert_null(parse("AADA"));
    assert_null(parse("AAAg"));
    assert_null(parse("AAAAAA"));
}

static void assert_origin(const struct source_map *map, struct place place, const char *expected)
{
    struct origin origin;
    char found[64] = "";
    if (source_map_find(map, place, &origin))
        snprintf(found, sizeof found, "%s:%u %s", origin.file, origin.place.line,
                 origin.name ?: "-");
    assert_string_equal(found, expected);
}

#define SECTION(line, column, source, mappings)                                                    \
    "{\"offset\":{\"line\":" #line ",\"column\":" #column                                          \
    "},\"map\":{\"version\":3,\"sources\":[\"" source ".ts\"],\"names\":[\"" source                \
    "\"],\"mappings\":\"" mappings "\"}}"

TEST(each_section_of_an_index_map_has_its_own_sources_and_start)
{
    const char json[] = "\xef\xbb\xbf)]}'\r\n{\"version\":3,\"sections\":[" SECTION(
        0, 0, "a", "AAAAA,ECAA;ADCA") "," SECTION(1, 10, "b", "EAEAA;EACA") "]}";
    bool starved;
    struct source_map *map = source_map_parse(json, strlen(json), "/a.js", &starved);
    assert_non_null(map);
    assert_origin(map, (struct place){0, 0}, "/a.ts:0 a");
    assert_origin(map, (struct place){0, 2}, ""); /* a source that its own section lacks */
    assert_origin(map, (struct place){1, 9}, "/a.ts:1 -");
    assert_origin(map, (struct place){1, 11}, "");
    assert_origin(map, (struct place){1, 12}, "/b.ts:2 b");
    assert_origin(map, (struct place){2, 2}, "/b.ts:3 -");
    source_map_destroy(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_method_has_the_class_that_it_is_written_in),
        cmocka_unit_test(other_functions_have_no_class),
        cmocka_unit_test(a_url_is_resolved_against_its_file),
        cmocka_unit_test(a_map_says_nothing_of_what_it_does_not_cover),
        cmocka_unit_test(each_section_of_an_index_map_has_its_own_sources_and_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
