#include "scratch.h"

#include "process/mappings.h"
#include <libsym/kit/maps.h>

#include <sys/sysmacros.h>

#define PAGES 48
#define STEPS 200

TEST(look_ups_equal_a_page_table_at_every_time)
{
    static uint64_t inodes[STEPS + 1][PAGES], offsets[STEPS + 1][PAGES];
    struct mappings mappings = {0};
    uint64_t seed = 7;
    for (uint64_t time = 1; time <= STEPS; time++) {
        uint64_t start = next_random(&seed) % PAGES;
        uint64_t end = start + 1 + next_random(&seed) % (PAGES - start);
        bool removed = next_random(&seed) % 4 == 0;
        struct mapping mapping = {.start = start,
                                  .end = end,
                                  .offset = 1000,
                                  .from_ns = time,
                                  .inode = time,
                                  .flags = SYM_MAPPING_EXECUTABLE};
        if (!removed)
            mapping.path = strdup("/lib/a.so");
        assert_int_equal(removed ? mappings_remove(&mappings, start, end, time)
                                 : mappings_add(&mappings, &mapping),
                         0);
        for (uint64_t page = 0; page < PAGES; page++) {
            bool hit = start <= page && page < end;
            inodes[time][page] = !hit ? inodes[time - 1][page] : removed ? 0 : time;
            offsets[time][page] = hit ? 1000 + page - start : offsets[time - 1][page];
        }
    }
    for (uint64_t time = 1; time <= STEPS; time++) {
        for (uint64_t page = 0; page < PAGES; page++) {
            const struct mapping *found = mappings_find(&mappings, page, time);
            assert_int_equal(found ? found->inode : 0, inodes[time][page]);
            if (found)
                assert_int_equal(found->offset + page - found->start, offsets[time][page]);
        }
    }
    mappings_deinit(&mappings);
}

TEST(forgotten_history_gives_nothing_rather_than_the_present)
{
    struct mappings mappings = {0};
    for (uint64_t time = 1; time < 5000; time++) {
        struct mapping mapping = {.end = 10, .from_ns = time, .flags = SYM_MAPPING_EXECUTABLE};
        assert_int_equal(mappings_add(&mappings, &mapping), 0);
    }
    assert_null(mappings_find(&mappings, 5, 1));
    assert_non_null(mappings_find(&mappings, 5, 4900));
    assert_true(mappings.retired.count <= 1024);
    mappings_deinit(&mappings);
}

static void add_page(struct mappings *mappings, uint64_t page, uint64_t inode)
{
    struct mapping mapping = {page, page + 1, .inode = inode, .path = strdup("/data")};
    assert_int_equal(mappings_add(mappings, &mapping), 0);
}

TEST(copies_share_their_memory_and_not_their_changes)
{
    enum { COUNT = 3000, COPIES = 4 };
    static uint64_t inodes[COPIES][COUNT];
    struct mappings all[COPIES] = {0};
    for (uint64_t page = COUNT; page--;)
        add_page(&all[0], page, inodes[0][page] = 1 + page);
    size_t alone = mappings_bytes(&all[0]), together = 0;
    for (size_t i = 1; i < COPIES; i++) {
        assert_int_equal(mappings_copy(&all[i], &all[0]), 0);
        memcpy(inodes[i], inodes[0], sizeof inodes[0]);
    }
    for (size_t i = 0; i < COPIES; i++)
        together += mappings_bytes(&all[i]);
    assert_in_range(together, alone * 9 / 10, alone * 11 / 10);

    uint64_t seed = 3;
    for (uint64_t step = 1; step <= 4000; step++) {
        size_t i = next_random(&seed) % COPIES;
        uint64_t start = next_random(&seed) % COUNT, length = step % 50 ? 1 : step / 10;
        uint64_t end = SYM_MIN(start + length, COUNT);
        struct mapping mapping = {start, end, .inode = next_random(&seed) % 3 ? COUNT + step : 0};
        assert_int_equal(mapping.inode ? mappings_add(&all[i], &mapping)
                                       : mappings_remove(&all[i], start, end, 0),
                         0);
        while (start < end)
            inodes[i][start++] = mapping.inode;
    }
    for (size_t i = 0; i < COPIES; i++) {
        for (uint64_t page = 0; page < COUNT; page++) {
            const struct mapping *found = mappings_find(&all[i], page, 0);
            assert_int_equal(found ? found->inode : 0, inodes[i][page]);
        }
        mappings_deinit(&all[i]);
    }
}

TEST(a_line_of_maps_is_parsed)
{
    struct sym_mapping mapping;
    char line[] = "  7F00-7f80 r-xp 00001000 fe:01 42    /srv/my app [1]/a.so";
    assert_true(sym_parse_mapping(line, &mapping));
    assert_int_equal(mapping.start, 0x7f00);
    assert_int_equal(mapping.offset, 0x1000);
    assert_int_equal(mapping.device, makedev(0xfe, 1));
    assert_int_equal(mapping.inode, 42);
    assert_int_equal(mapping.flags, SYM_MAPPING_EXECUTABLE);
    assert_string_equal(mapping.path, "/srv/my app [1]/a.so");
    char anonymous[] = "1000-2000 rw-p 00000000 00:00 0";
    assert_true(sym_parse_mapping(anonymous, &mapping));
    assert_null(mapping.path);
    char bad[][40] = {"", "Size: 4 kB", "2000-1000 r-xp 0 0:0 0", "1000-2000 r-xp", "1000-2000"};
    for (size_t i = 0; i < SYM_COUNT(bad); i++)
        assert_false(sym_parse_mapping(bad[i], &mapping));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(look_ups_equal_a_page_table_at_every_time),
        cmocka_unit_test(forgotten_history_gives_nothing_rather_than_the_present),
        cmocka_unit_test(copies_share_their_memory_and_not_their_changes),
        cmocka_unit_test(a_line_of_maps_is_parsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
