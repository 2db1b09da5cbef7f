/* Metadata, signatures, PDBs and the runtime's offset maps, over bytes that are built here. */
#include "unit.h"

#include "formats/debug_info.h"
#include "formats/pdb.h"
#include "formats/signature.h"

#include <libsym/kit/vector.h>

#define BYTES(literal) sym_cursor_of(literal, sizeof(literal) - 1)

static const char strings[] = "\0Shop\0Cache`1\0Entry\0Get\0T";
enum { SHOP = 1, CACHE = 6, ENTRY = 14, GET = 20, T = 24 };

static const char blobs[] = "\0"
                            "\x03src"
                            "\x04"
                            "A.cs"
                            "\x04/\x00\x01\x05"
                            "\x13\x00"
                            "\x00\x00\x05\x0a\x01"  /* IL 0: line 10 */
                            "\x04\x00\x00"          /* IL 4: hidden */
                            "\x02\x00\x05\x06\x00"  /* IL 6: three lines on */
                            "\x03\x00\x05\x7d\x00"; /* IL 9: two lines back */
enum { DOCUMENT_NAME = 10, SEQUENCE_POINTS = 15 };

/* clang-format off */
static const uint16_t tables[] = {
    0, 0, 2, 0,
    1 << TABLE_TYPE_DEF | 1 << TABLE_METHOD_DEF, 0, 3 << (TABLE_NESTED_CLASS - 32), 3,
    0, 0, 3 << (TABLE_NESTED_CLASS - 32), 0,
    2, 0,  2, 0,  1, 0,  1, 0,  1, 0,  2, 0,
    1, 0, CACHE, SHOP, 0, 1, 1,   2, 0, ENTRY, 0, 0, 1, 2, /* TypeDef */
    0, 0, 0, 0, GET, 0, 1,        0, 0, 0, 0, GET, 0, 1,   /* MethodDef */
    2, 1,                                                  /* NestedClass */
    0, 0, 1 << 1, T,                                       /* GenericParam */
    DOCUMENT_NAME, 0, 0, 0,                                /* Document */
    1, SEQUENCE_POINTS,           0, 0,                    /* MethodDebugInformation */
};
/* clang-format on */

struct sample {
    char magic[12];
    uint32_t version_size;
    uint16_t flags, stream_count;
    struct {
        uint32_t offset, size;
        char name[4];
    } tables_header;
    struct {
        uint32_t offset, size;
        char name[12];
    } strings_header;
    struct {
        uint32_t offset, size;
        char name[8];
    } blobs_header;
    char strings[sizeof strings], blobs[sizeof blobs], tables[sizeof tables];
};

static struct sample make_sample(void)
{
    struct sample sample = {
        .magic = "BSJB",
        .stream_count = 3,
        .tables_header = {offsetof(struct sample, tables), sizeof tables, "#~"},
        .strings_header = {offsetof(struct sample, strings), sizeof strings, "#Strings"},
        .blobs_header = {offsetof(struct sample, blobs), sizeof blobs, "#Blob"},
    };
    memcpy(sample.strings, strings, sizeof strings);
    memcpy(sample.blobs, blobs, sizeof blobs);
    memcpy(sample.tables, tables, sizeof tables);
    return sample;
}

#define WITH_SAMPLE(parsed)                                                                        \
    struct sample sample = make_sample();                                                          \
    struct metadata parsed;                                                                        \
    char buffer[256];                                                                              \
    struct sym_text text = sym_text_in(buffer, sizeof buffer);                                     \
    assert_true(metadata_parse(&(parsed), span_of(&sample, sizeof sample)))

TEST(types_and_their_methods)
{
    WITH_SAMPLE(metadata);
    assert_true(signature_add_type_def(&text, &metadata, 2));
    assert_string_equal(buffer, "Shop.Cache`1+Entry");
    assert_false(signature_add_type_def(&text, &metadata, 3));
    assert_string_equal(metadata_generic_parameter(&metadata, TABLE_TYPE_DEF, 1, 0), "T");
    assert_null(metadata_generic_parameter(&metadata, TABLE_METHOD_DEF, 1, 0));
    for (uint32_t type = 0; type <= 3; type++)
        for (uint32_t method = 0; method <= 3; method++)
            assert_int_equal(metadata_type_has_method(&metadata, type, method),
                             type == method && type % 3);
}

TEST(signatures)
{
    WITH_SAMPLE(metadata);
    assert_true(signature_add_parameters(&text, &metadata,
                                         BYTES("\x10\x01\x05\x0e"
                                               "\x10\x08"
                                               "\x1d\x11\x08"
                                               "\x15\x12\x04\x01\x1e\x00"
                                               "\x14\x0d\x02\x00\x02\x00\x00"
                                               "\x1b\x01\x01\x01\x0f\x05")));
    assert_string_equal(buffer, "(int32&,valuetype Shop.Cache`1/Entry[],class Shop.Cache`1<!!0>,"
                                "float64[0...,0...],method unmanaged cdecl void *(uint8*))");
    assert_false(signature_add_parameters(&text, &metadata, BYTES("\x00\x02\x01\x08")));
    assert_false(signature_add_parameters(&text, &metadata, BYTES("\x00\x01\x01\x12\x7c")));
}

TEST(sequence_points)
{
    WITH_SAMPLE(pdb);
    static const uint32_t lines[][2] = {{0, 10}, {5, 10}, {6, 13}, {8, 13}, {IL_OFFSET_LAST, 11}};
    struct source_position position;
    for (size_t i = 0; i < SYM_COUNT(lines); i++) {
        assert_true(pdb_find_position(&pdb, 1, lines[i][0], &position));
        assert_int_equal(position.line, lines[i][1]);
    }
    assert_true(pdb_add_document_name(&text, &pdb, position.document));
    assert_string_equal(buffer, "/src/A.cs");
    assert_true(pdb_find_position(&pdb, 2, 0, &position));
    assert_int_equal(position.document, 0);
    assert_false(pdb_find_position(&pdb, 3, 0, &position));
}

/* The sanitizers are the judge of these, and the count shows that they got far enough. */
TEST(every_changed_byte_stays_in_bounds)
{
    size_t named = 0, refused = 0;
    struct sample *sample = malloc(sizeof *sample);
    assert_non_null(sample);
    for (size_t i = 0; i < sizeof *sample * 256; i++) {
        *sample = make_sample();
        ((uint8_t *)sample)[i / 256] = (uint8_t)i;
        char buffer[256];
        struct sym_text text = sym_text_in(buffer, sizeof buffer);
        struct metadata metadata;
        struct source_position position;
        bool whole = metadata_parse(&metadata, span_of(sample, sizeof *sample)) &&
                     signature_add_type_def(&text, &metadata, 2) &&
                     metadata_generic_parameter(&metadata, TABLE_TYPE_DEF, 1, 0) &&
                     pdb_find_position(&metadata, 1, IL_OFFSET_LAST, &position) &&
                     pdb_add_document_name(&text, &metadata, position.document);
        named += whole;
        refused += !whole;
    }
    free(sample);
    assert_true(named > 1000 && refused > 1000);
}

TEST(compressed_integers)
{
    struct sym_cursor blob = BYTES("\x7f\xae\x57\xc0\x00\x40\x00\x7b\x80\x01\xc0\x00\x00\x01\xe0");
    assert_int_equal(blob_unsigned(&blob), 0x7f);
    assert_int_equal(blob_unsigned(&blob), 0x2e57);
    assert_int_equal(blob_unsigned(&blob), 0x4000);
    assert_int_equal(blob_signed(&blob), -3);
    assert_int_equal(blob_signed(&blob), -8192);
    assert_int_equal(blob_signed(&blob), -268435456);
    assert_false(blob.failed);
    blob_unsigned(&blob);
    assert_true(blob.failed);
}

static int64_t il_offset_at(struct sym_cursor info, enum bounds_format format, uint32_t native)
{
    uint64_t offset;
    uint32_t size, il_offset;
    assert_true(debug_info_find_bounds(info, &offset, &size));
    if (!debug_info_il_offset(sym_cursor_slice(&info, offset, size), format, native, &il_offset))
        return -1;
    return il_offset;
}

/* As .NET 9 and 10 wrote them for a method with one loop. */
TEST(bounds)
{
    struct sym_cursor nibbles =
        BYTES("\x59\x29\x07\x21\x34\x42\x22\x09\x27\x5b\x0c\x22\x4c\x32\x20\x03");
    static const int64_t expected[][2] = {{0, 0},  {8, -1},  {16, 4},
                                          {44, 4}, {45, 29}, {50, IL_OFFSET_LAST}};
    for (size_t i = 0; i < SYM_COUNT(expected); i++)
        assert_int_equal(il_offset_at(nibbles, BOUNDS_NIBBLES, (uint32_t)expected[i][0]),
                         expected[i][1]);
    struct sym_cursor packed = BYTES("\x49\x29\x46\x05\x82\x40\x32\xc8\x0e\x3b\xa8\x20\x1d\x00");
    assert_int_equal(il_offset_at(packed, BOUNDS_PACKED, 0), 0);
    assert_int_equal(il_offset_at(packed, BOUNDS_PACKED, 20), 4);
    assert_int_equal(il_offset_at(packed, BOUNDS_PACKED, 51), IL_OFFSET_LAST);
    packed.length -= 4;
    assert_int_equal(il_offset_at(packed, BOUNDS_PACKED, 20), -1);
}

static bool fetch_odd_pages(void *user, uint64_t address, void *buffer, size_t length)
{
    ++*(unsigned *)user;
    memset(buffer, (int)(address / PAGER_PAGE), length);
    return address / PAGER_PAGE % 2 && address % PAGER_PAGE + length <= PAGER_PAGE;
}

TEST(a_pager_fetches_each_page_once)
{
    unsigned fetches = 0;
    struct pager pager;
    assert_true(pager_init(&pager, 2 * PAGER_PAGE - 8, PAGER_PAGE + 16, fetch_odd_pages, &fetches));
    struct span span = span_of_pager(&pager);
    for (int round = 0; round < 2; round++) {
        assert_memory_equal(span_read(span, 6, 2).bytes, "\1\1", 2);
        assert_memory_equal(span_peek(span_from(span, PAGER_PAGE), 14, 9).bytes, "\3\3", 2);
    }
    assert_int_equal(fetches, 2);
    assert_true(span_read(span, 7, 2).failed);
    assert_true(span_read(span, PAGER_PAGE + 15, 2).failed);
    pager_deinit(&pager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_and_their_methods),
        cmocka_unit_test(signatures),
        cmocka_unit_test(sequence_points),
        cmocka_unit_test(every_changed_byte_stays_in_bounds),
        cmocka_unit_test(compressed_integers),
        cmocka_unit_test(bounds),
        cmocka_unit_test(a_pager_fetches_each_page_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
