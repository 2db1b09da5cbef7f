/* The streaming decoder of line programs, against libdw's. */
#include "module/elf_file.h"
#include "module/lines.h"
#include "unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <libsym/kit/text.h>
#include <unistd.h>

static struct sym_cursor load(struct elf_file *elf, const char *name)
{
    uint8_t *bytes;
    size_t size;
    section_load(elf, elf_section(elf, name), &bytes, &size);
    return sym_cursor_of(bytes, size);
}

static size_t compare_unit(Dwarf_Die *root, const struct line_sections *sections, struct pool *pool)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    struct line_program program;
    if (dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset))
        return 0;
    assert_int_equal(line_program_init(&program, sections, offset, "/build"), 0);
    size_t count = 0;
    for (struct line_row row; line_program_next(&program, &row);) {
        if (!row.sequence)
            continue;
        const char *path = pool_at(pool, line_program_file(&program, row.file, pool));
        Dwarf_Line *theirs = dwarf_getsrc_die(root, row.end - 1);
        int line = -1;
        Dwarf_Addr start = 0;
        assert_int_equal(dwarf_lineno(theirs, &line) | dwarf_lineaddr(theirs, &start), 0);
        assert_int_equal(row.start, start);
        assert_int_equal(row.line, line);
        assert_string_equal(sym_base_name(path), sym_base_name(dwarf_linesrc(theirs, NULL, NULL)));
        count++;
    }
    line_program_deinit(&program);
    return count;
}

static size_t compare_file(const char *path)
{
    struct elf_file *elf;
    struct pool pool;
    assert_int_equal(elf_file_open(NULL, open(path, O_RDONLY | O_CLOEXEC), NULL, path, &elf), 0);
    assert_true(pool_init(&pool, 1 << 24, true));
    struct line_sections sections = {load(elf, ".debug_line"), load(elf, ".debug_line_str"),
                                     load(elf, ".debug_str")};
    Dwarf *dwarf = dwarf_begin(elf->file.fd, DWARF_C_READ);
    size_t count = 0;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL);)
        count += compare_unit(&root, &sections, &pool);
    dwarf_end(dwarf);
    free((void *)sections.lines.bytes);
    free((void *)sections.line_strings.bytes);
    free((void *)sections.strings.bytes);
    pool_deinit(&pool);
    elf_file_close(elf);
    return count;
}

TEST(rows_agree_with_libdw)
{
    assert_true(compare_file(SAMPLE_DIR "/dwarf2.elf") > 20);
    assert_true(compare_file(SAMPLE_DIR "/dwarf4.elf") > 20);
    assert_true(compare_file(SAMPLE_DIR "/dwarf5.elf") > 20);
    assert_true(compare_file(SAMPLE_DIR "/packed.elf") > 20);
}

TEST(this_program_s_rows_agree_with_libdw)
{
    if (!compare_file("/proc/self/exe"))
        skip(); /* built without -g */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_agree_with_libdw),
        cmocka_unit_test(this_program_s_rows_agree_with_libdw),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
