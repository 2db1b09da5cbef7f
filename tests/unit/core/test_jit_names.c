#include "scratch.h"

#include "process/jitdump.h"
#include "process/perf_map.h"

#include <inttypes.h>
#include <stdio.h>

static struct jit_description described;

static const char *map_name(struct perf_map *map, uint64_t address)
{
    struct jit_entry entry;
    perf_map_update(map);
    return perf_map_find(map, address, &entry) && perf_map_describe(map, &entry, &described)
               ? described.name
               : "";
}

TEST(a_map_is_read_as_it_grows)
{
    int fd = scratch_file();
    struct perf_map *map = perf_map_create(fd);
    append_text(fd,
                "a title\n1000 100 outer block\n0x1010 0X10 void inner(int, int)\r\n1010 10 ha");
    assert_string_equal(map_name(map, 0x100f), "outer block");
    assert_string_equal(map_name(map, 0x1010), "void inner(int, int)");
    assert_string_equal(map_name(map, 0x1020), "outer block");
    assert_string_equal(map_name(map, 0x1100), "");
    append_text(fd, "lf\nffffffffffffffff 2 wraps\n2000 0 empty\n3000 10\n");
    assert_string_equal(map_name(map, 0x1010), "half");
    assert_string_equal(map_name(map, 0), "");
    assert_string_equal(map_name(map, 0x2000), "");
    assert_string_equal(map_name(map, 0x3000), "");

    assert_int_equal(ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET), 0);
    for (int i = 0; i < 20; i++)
        append_text(fd, "1080 10 written anew\n");
    assert_string_equal(map_name(map, 0x1010), "");
    assert_string_equal(map_name(map, 0x1080), "written anew");
    perf_map_destroy(map);
}

TEST(the_newest_line_wins_at_every_address)
{
    static int newest[4096];
    int fd = scratch_file();
    struct perf_map *map = perf_map_create(fd);
    uint64_t seed = 3;
    char text[64];
    for (int line = 1; line <= 3000; line++) {
        uint64_t start = next_random(&seed) % 4000, size = 1 + next_random(&seed) % 96;
        snprintf(text, sizeof text, "%" PRIx64 " %" PRIx64 " f%d\n", start, size, line);
        append_text(fd, text);
        for (uint64_t address = start; address < start + size; address++)
            newest[address] = line;
        for (uint64_t address = 0; line % 200 == 0 && address < 4096; address++) {
            snprintf(text, sizeof text, "f%d", newest[address]);
            assert_string_equal(map_name(map, address), newest[address] ? text : "");
        }
    }
    perf_map_destroy(map);
}

static void append_record(int fd, uint32_t type, uint64_t time, const uint64_t *fields,
                          size_t count, const char *text)
{
    uint32_t head[] = {type, (uint32_t)(16 + count * 8 + strlen(text) + 1)};
    append_bytes(fd, head, sizeof head);
    append_bytes(fd, &time, sizeof time);
    append_bytes(fd, fields, count * 8);
    append_bytes(fd, text, strlen(text) + 1);
}

static const char *dump_name(struct jitdump *dump, uint64_t address, uint64_t time)
{
    struct jit_entry entry;
    jitdump_update(dump);
    described.line = 0;
    return jitdump_find(dump, address, time, &entry) && !jitdump_describe(dump, &entry, &described)
               ? described.name
               : "";
}

TEST(a_dump_names_the_code_of_the_samples_time)
{
    int fd = scratch_file();
    const uint32_t header[10] = {0x4a695444, 1, 40};
    append_bytes(fd, header, sizeof header);
    assert_true(jitdump_recognise(fd));
    struct jitdump *dump = jitdump_create(fd);
    append_record(fd, 2, 9, (uint64_t[]){0x1000, 1, 0x1008, 42}, 4, "a.src");
    append_record(fd, 0, 10, (uint64_t[]){0, 0x1000, 0x1000, 0x20, 1}, 5, "first");
    append_record(fd, 1, 20, (uint64_t[]){0, 0x5000, 0x1000, 0x5000, 0x20, 1}, 6, "");
    for (uint64_t i = 0; i < 600; i++)
        append_record(fd, 0, 30 + i, (uint64_t[]){0, 0, 0x1000, 0x10, 2 + i}, 5,
                      i % 2 ? "odd" : "even");
    append_bytes(fd, (uint32_t[]){0, 500, 0, 0, 0, 0}, 24); /* half written */

    assert_string_equal(dump_name(dump, 0x1008, 5), "");
    assert_string_equal(dump_name(dump, 0x1007, 15), "first");
    assert_int_equal(described.line, 0);
    assert_string_equal(dump_name(dump, 0x1008, 15), "first");
    assert_int_equal(described.line, 42);
    assert_string_equal(described.file, "a.src");
    assert_string_equal(dump_name(dump, 0x5001, 15), "");
    assert_string_equal(dump_name(dump, 0x5001, 25), "first");
    assert_string_equal(dump_name(dump, 0x1008, 130), "even");
    assert_string_equal(dump_name(dump, 0x1008, 0), "odd");
    jitdump_destroy(dump);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_is_read_as_it_grows),
        cmocka_unit_test(the_newest_line_wins_at_every_address),
        cmocka_unit_test(a_dump_names_the_code_of_the_samples_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
