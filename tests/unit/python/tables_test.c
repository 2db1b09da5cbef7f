/* Line tables and layouts. */
#include "unit.h"

#include "lines.h"
#include "runtime.h"

static uint32_t line_at(enum line_format format, const char *table, size_t length, uint32_t offset)
{
    struct line_row rows[16];
    size_t count = lines_decode(format, (const uint8_t *)table, length, 100, NULL);
    assert_true(count <= SYM_COUNT(rows));
    assert_int_equal(lines_decode(format, (const uint8_t *)table, length, 100, rows), count);
    return lines_find(rows, count, offset);
}

#define LINE_AT(format, table, offset) line_at(format, table, sizeof(table) - 1, offset)

TEST(lnotab_steps_after_each_range)
{
    static const char table[] = "\x00\x01\x06\x7f\x00\x49\x04\xfe";
    assert_int_equal(LINE_AT(LINES_LNOTAB, table, 4), 101);
    assert_int_equal(LINE_AT(LINES_LNOTAB, table, 6), 301);
    assert_int_equal(LINE_AT(LINES_LNOTAB, table, 500), 299);
    assert_int_equal(LINE_AT(LINES_LNOTAB, "", 8), 100);
}

TEST(ranges_may_have_no_line)
{
    static const char table[] = "\x02\x80\x04\x01\x00\x7f\x02\x01\x02\xff";
    assert_int_equal(LINE_AT(LINES_RANGES, table, 0), 0);
    assert_int_equal(LINE_AT(LINES_RANGES, table, 4), 101);
    assert_int_equal(LINE_AT(LINES_RANGES, table, 6), 229);
    assert_int_equal(LINE_AT(LINES_RANGES, table, 8), 228);
}

TEST(locations_have_five_forms)
{
    /* Short; two lines on, for two instructions; none; 100 on, without columns; long, 1 back. */
    static const char table[] = "\x80\x00\xe1\x04\x09\xf8\xe8\x48\x03\xf0\x03\x00\x01\x02";
    const uint32_t lines[] = {100, 102, 102, 0, 202, 201};
    for (uint32_t i = 0; i < SYM_COUNT(lines); i++)
        assert_int_equal(LINE_AT(LINES_LOCATIONS, table, 2 * i), lines[i]);
}

TEST(an_unknown_version_is_not_guessed_at)
{
    uint8_t published[PUBLISHED_SIZE] = {0};
    struct layout layout;
    assert_true(layout_find(0x030c01f0, published, &layout));
    assert_false(layout_find(0x030c00b1, published, &layout)); /* a beta */
    assert_false(layout_find(0x030700f0, published, &layout));
    assert_false(layout_find(0x031000f0, published, &layout));
    assert_false(layout_find(0x040c00f0, published, &layout));
    assert_false(layout_find(0x030d00f0, published, &layout)); /* publishes nothing */

    const uint64_t header[] = {0x7970677562656478, 0x030d00f0, 0}; /* "xdebugpy" */
    for (int filler = 0; filler <= UINT8_MAX; filler += UINT8_MAX) {
        memset(published, filler, sizeof published);
        memcpy(published, header, sizeof header);
        assert_int_equal(layout_published_version(published), header[1]);
        assert_false(layout_find(0x030d00f0, published, &layout));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lnotab_steps_after_each_range),
        cmocka_unit_test(ranges_may_have_no_line),
        cmocka_unit_test(locations_have_five_forms),
        cmocka_unit_test(an_unknown_version_is_not_guessed_at),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
