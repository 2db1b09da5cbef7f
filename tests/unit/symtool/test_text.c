/* Text on its way in and out: lines, address forms and escaping. */
#include "cli/writer.h"
#include "formats/text/lines.h"
#include "resolve/forms.h"
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define REPLACEMENT "\xef\xbf\xbd"

static void expect_written(struct writer *writer, const char *expected)
{
    write_char(writer, '\0');
    assert_string_equal(writer->bytes, expected);
    writer_free(writer);
}

static void expect_escaped(const char *text, enum escape style, const char *expected)
{
    struct writer writer = {0};
    write_escaped(&writer, text, style);
    expect_written(&writer, expected);
}

static void expect_clipped(const char *text, size_t limit, const char *expected)
{
    struct writer writer = {0};
    write_clipped(&writer, text, limit, ESCAPE_XML);
    expect_written(&writer, expected);
}

TEST(each_style_escapes_its_own_syntax)
{
    const char *text = "a;<b>&\"'\\\t\n\033[0m";
    expect_escaped(text, ESCAPE_TERMINAL, "a;<b>&\"'\\\\x09\\x0a\\x1b[0m");
    expect_escaped(text, ESCAPE_TABBED, "a;<b>&\"'\\\t\\x0a\\x1b[0m");
    expect_escaped(text, ESCAPE_FOLDED, "a:<b>&\"'\\\\x09\\x0a\\x1b[0m");
    expect_escaped(text, ESCAPE_XML, "a;&lt;b&gt;&amp;&quot;&#39;\\\\x09\\x0a\\x1b[0m");
    expect_escaped(text, ESCAPE_JSON, "a;<b>&\\\"'\\\\\\u0009\\u000a\\u001b[0m");
}

TEST(only_valid_harmless_utf8_comes_out)
{
    expect_escaped("é日本😀", ESCAPE_TERMINAL, "é日本😀");
    expect_escaped("cut\xe6\x97", ESCAPE_JSON, "cut" REPLACEMENT);
    expect_escaped("\xe6\x97\"", ESCAPE_JSON, REPLACEMENT "\\\"");
    expect_escaped("\xc0\xaf", ESCAPE_JSON, REPLACEMENT REPLACEMENT);
    expect_escaped("\xe0\x80\xaf", ESCAPE_JSON, REPLACEMENT);     /* overlong */
    expect_escaped("\xed\xa0\x80", ESCAPE_JSON, REPLACEMENT);     /* a surrogate */
    expect_escaped("\xf4\x90\x80\x80", ESCAPE_JSON, REPLACEMENT); /* past U+10FFFF */
    expect_escaped("\xc2\x9b\x7f\xe2\x80\xa8\xef\xbf\xbf", ESCAPE_XML, "\\x9b\\x7f\\u2028\\uffff");
}

TEST(clipping_counts_cells_and_never_splits_a_character)
{
    expect_clipped("abcd", 4, "abcd");
    expect_clipped("abcde", 4, "abc…");
    expect_clipped("<<<<<", 3, "&lt;&lt;…");
    expect_clipped("日本語", 4, "日…");
    expect_clipped("a", 0, "");
}

TEST(numbers_and_long_formats_are_whole)
{
    struct writer writer = {0};
    write_decimal(&writer, UINT64_MAX);
    write_hex(&writer, 0);
    expect_written(&writer, "184467440737095516150x0");
    write_format(&writer, "%5000d", 7);
    assert_int_equal(writer.length, 5000);
    assert_int_equal(writer.bytes[4999], '7');
    writer_free(&writer);
}

TEST(bare_addresses_fit_64_bits_and_fill_their_line)
{
    struct reference reference;
    assert_true(forms_parse("> \t0XAbC", &reference));
    assert_int_equal(reference.value, 0xabc);
    assert_true(forms_parse("0000ffffffffffffffff", &reference));
    assert_int_equal(reference.value, UINT64_MAX);
    const char *others[] = {"", "0x", "-1", "12g", "1 2", "10000000000000000"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(forms_parse(others[i], &reference));
}

/* Collects the lines' texts, each followed by "|", and their bytes. */
static void read_lines(const void *bytes, size_t length, struct writer *texts, struct writer *whole)
{
    int fd = memfd_create("lines", 0);
    assert_int_equal(write(fd, bytes, length), length);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct lines *lines = lines_open(path, (struct source_idle){0});
    assert_non_null(lines);
    for (struct line line; lines_next(lines, &line) > 0;) {
        write_format(texts, "%s|", line.text);
        write_bytes(whole, line.bytes, line.length);
    }
    lines_close(lines);
    close(fd);
}

TEST(lines_keep_their_bytes_and_offer_clean_text)
{
    const char input[] = "\xef\xbb\xbfone\r\n\033[1;31mtwo\033[m \rthree\xc2\xa0\n\nlast";
    struct writer texts = {0}, whole = {0};
    read_lines(input, sizeof input - 1, &texts, &whole);
    expect_written(&texts, "one|two|three||last|");
    expect_written(&whole, input);
}

TEST(a_surrogate_pair_survives_the_end_of_a_read)
{
    struct writer input = {0}, expected = {0}, texts = {0}, whole = {0};
    write_bytes(&input, "\xfe\xff", 2);
    for (int i = 0; i < 20000; i++) {
        write_bytes(&input, "\xd8\x3d\xde\x00", 4);
        write_string(&expected, "😀");
    }
    write_bytes(&expected, "|", 2);
    read_lines(input.bytes, input.length, &texts, &whole);
    expect_written(&texts, expected.bytes);
    writer_free(&input);
    writer_free(&expected);
    writer_free(&whole);
}

TEST(no_piece_of_an_endless_line_is_parsed)
{
    struct writer input = {0}, texts = {0}, whole = {0};
    for (size_t i = 0; i < 2 * LINES_LONGEST + LINES_LONGEST / 2; i++)
        write_char(&input, '0');
    write_bytes(&input, "\n12\n", 5);
    read_lines(input.bytes, input.length - 1, &texts, &whole);
    expect_written(&texts, "|||12|");
    expect_written(&whole, input.bytes);
    writer_free(&input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_style_escapes_its_own_syntax),
        cmocka_unit_test(only_valid_harmless_utf8_comes_out),
        cmocka_unit_test(clipping_counts_cells_and_never_splits_a_character),
        cmocka_unit_test(numbers_and_long_formats_are_whole),
        cmocka_unit_test(bare_addresses_fit_64_bits_and_fill_their_line),
        cmocka_unit_test(lines_keep_their_bytes_and_offer_clean_text),
        cmocka_unit_test(a_surrogate_pair_survives_the_end_of_a_read),
        cmocka_unit_test(no_piece_of_an_endless_line_is_parsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
