#include "fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define OTHER_BUILD_ID "00112233445566778899aabbccddeeff00112233"

static void assert_named(struct fixture *fixture, struct module *module, const char *sample)
{
    struct sym_frame frame = fixture_resolve(fixture, module, sample_function(sample).address, 0);
    assert_non_null(frame.function);
    assert_string_equal(frame.function, "second_total");
}

static void assert_absent(struct fixture *fixture, struct module_source source, int error,
                          uint32_t reason)
{
    struct module *module, *again;
    source.fd = -1;
    assert_int_equal(module_open(fixture->store, &source, &module), error);
    assert_int_equal(module_open(fixture->store, &source, &again), error);
    assert_ptr_equal(module, again);
    struct sym_frame frame = fixture_resolve(fixture, module, 0x1200, 0);
    assert_null(frame.function);
    assert_int_equal(frame.reason, reason);
    assert_string_equal(frame.module, source.path);
}

static void read_build_id(const char *path, char build_id[static 64])
{
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){0});
    snprintf(build_id, 64, "%s", module_info(fixture_open(&fixture, path))->build_id);
    fixture_deinit(&fixture);
}

TEST(copies_share_one_module)
{
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){0});
    struct module *by_build_id = fixture_open(&fixture, SAMPLE("dwarf5"));
    struct module *by_content = fixture_open(&fixture, SAMPLE("dwarf2"));
    assert_null(module_info(by_content)->build_id);
    assert_ptr_equal(fixture_open(&fixture, SAMPLE("dwarf5")), by_build_id);
    assert_ptr_equal(fixture_open(&fixture, fixture_copy(&fixture, "a", SAMPLE("dwarf5"))),
                     by_build_id);
    assert_ptr_equal(fixture_open(&fixture, fixture_copy(&fixture, "b", SAMPLE("dwarf2"))),
                     by_content);

    struct sym_symbol text;
    struct bytes bytes = read_whole(SAMPLE("dwarf2"));
    assert_int_equal(module_find_section(by_content, ".text", &text), 0);
    bytes.items[text.address] ^= 1;
    assert_ptr_not_equal(fixture_open(&fixture, fixture_write(&fixture, "c", bytes)), by_content);
    free(bytes.items);
    assert_int_equal(fixture_stats(&fixture).modules, 3);
    assert_int_equal(fixture_stats(&fixture).open_files, 3);
    fixture_deinit(&fixture);
}

TEST(absent_modules_say_why)
{
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){0});
    assert_absent(&fixture, (struct module_source){fixture_path(&fixture, "none")}, SYM_ENOENT,
                  SYM_REASON_NO_FILE);
    assert_absent(&fixture, (struct module_source){SAMPLE("dwarf5"), .build_id = OTHER_BUILD_ID},
                  SYM_EMISMATCH, SYM_REASON_BUILD_ID_MISMATCH);
    assert_absent(&fixture, (struct module_source){SAMPLE("dwarf5"), .build_id = "../x"},
                  SYM_EMISMATCH, SYM_REASON_NO_FILE);
    assert_absent(&fixture, (struct module_source){SAMPLE("dwarf5"), .inode = UINT64_MAX},
                  SYM_EMISMATCH, SYM_REASON_NO_FILE);
    assert_absent(&fixture, (struct module_source){TEST_SOURCE_DIR "/unit/unit.h"}, SYM_EFORMAT,
                  SYM_REASON_BAD_FILE);
    assert_int_equal(truncate(fixture_copy(&fixture, "short", SAMPLE("dwarf5")), 3000), 0);
    assert_absent(&fixture, (struct module_source){fixture.path}, SYM_ETRUNCATED,
                  SYM_REASON_BAD_FILE);
    assert_int_equal(fixture_stats(&fixture).open_files, 0);
    fixture_deinit(&fixture);
}

TEST(a_deleted_or_replaced_file_keeps_its_names_past_the_descriptor_limit)
{
    static const char *const samples[] = {SAMPLE("dwarf5"), SAMPLE("dwarf4"), SAMPLE("dwarf2"),
                                          SAMPLE("packed")};
    static const char *const names[] = {"deleted", "replaced", "kept", "deleted early"};
    struct module *modules[SYM_COUNT(samples)];
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){.max_open_files = 1});
    for (size_t i = 0; i < SYM_COUNT(samples); i++) {
        modules[i] = fixture_open(&fixture, fixture_copy(&fixture, names[i], samples[i]));
        assert_int_equal(fixture_stats(&fixture).open_files, 1);
    }
    assert_int_equal(unlink(fixture_path(&fixture, "deleted")), 0);
    assert_int_equal(unlink(fixture_path(&fixture, "deleted early")), 0);
    fixture_copy(&fixture, "replaced", SAMPLE("dwarf5"));
    for (size_t i = 0; i < SYM_COUNT(samples); i++) {
        assert_named(&fixture, modules[i], samples[i]);
        assert_int_equal(fixture.frames.items[0].file != NULL, i >= 2);
        assert_int_equal(fixture_stats(&fixture).open_files, 1);
    }
    fixture_deinit(&fixture);
}

TEST(a_file_that_is_written_over_gives_no_wrong_name)
{
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){0});
    struct module *touched = fixture_open(&fixture, fixture_copy(&fixture, "a", SAMPLE("dwarf4")));
    assert_int_equal(utimensat(AT_FDCWD, fixture.path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    assert_named(&fixture, touched, SAMPLE("dwarf4"));

    struct module *module = fixture_open(&fixture, fixture_copy(&fixture, "b", SAMPLE("dwarf5")));
    fixture_copy(&fixture, "b", SAMPLE("dwarf2"));
    struct sym_frame frame =
        fixture_resolve(&fixture, module, sample_function(SAMPLE("dwarf5")).address, 0);
    assert_null(frame.function);
    assert_int_equal(frame.reason, SYM_REASON_NO_FILE);

    /* Another copy takes its place, once the tables are read again. */
    assert_ptr_equal(fixture_open(&fixture, SAMPLE("dwarf5")), module);
    module_store_trim(fixture.store, 0);
    assert_named(&fixture, module, SAMPLE("dwarf5"));
    fixture_deinit(&fixture);
}

TEST(a_debug_file_stands_in_for_a_missing_binary)
{
    struct fixture files, fixture;
    char build_id[64], name[128];
    read_build_id(SAMPLE("dwarf5"), build_id);
    fixture_init(&files, (struct sym_context_options){0});
    assert_int_equal(mkdir(fixture_path(&files, ".build-id"), 0700), 0);
    snprintf(name, sizeof name, ".build-id/%.2s", build_id);
    assert_int_equal(mkdir(fixture_path(&files, name), 0700), 0);
    snprintf(name, sizeof name, ".build-id/%.2s/%s.debug", build_id, build_id + 2);
    fixture_copy(&files, name, SAMPLE("dwarf5"));

    const char *debug_dirs[] = {files.folder, NULL};
    fixture_init(&fixture, (struct sym_context_options){.debug_dirs = debug_dirs});
    struct module_source source = {fixture_path(&files, "none"), .fd = -1, .build_id = build_id};
    struct module *module;
    assert_int_equal(module_open(fixture.store, &source, &module), SYM_ENOENT);
    assert_named(&fixture, module, SAMPLE("dwarf5"));
    assert_non_null(fixture.frames.items[0].file);
    /* Only the binary's own segments can turn an offset into an address. */
    struct sym_frame frame = fixture_resolve(
        &fixture, module, sample_function(SAMPLE("dwarf5")).address, SYM_LOCATION_OFFSET);
    assert_null(frame.function);
    assert_int_equal(frame.reason, SYM_REASON_NO_FILE);
    fixture_deinit(&fixture);
    fixture_deinit(&files);
}

struct finder {
    const char *path;
    uint32_t kind;
    size_t calls;
};

static int find_file(void *user, const struct sym_file_request *request)
{
    struct finder *finder = user;
    finder->calls += request->kind == finder->kind;
    return request->kind == finder->kind ? open(finder->path, O_RDONLY | O_CLOEXEC) : -1;
}

TEST(the_callback_s_files_are_checked_against_the_build_id)
{
    char build_id[64];
    read_build_id(SAMPLE("dwarf5"), build_id);
    for (unsigned i = 0; i < 4; i++) {
        bool is_right = i & 1;
        struct finder finder = {is_right ? SAMPLE("dwarf5") : SAMPLE("dwarf4"),
                                i & 2 ? SYM_FILE_DEBUG : SYM_FILE_BINARY};
        struct fixture fixture;
        fixture_init(&fixture,
                     (struct sym_context_options){.find_file = find_file, .user = &finder});
        struct module_source source = {fixture_path(&fixture, "none"), .fd = -1,
                                       .build_id = build_id};
        struct module *module;
        assert_int_equal(module_open(fixture.store, &source, &module), i == 1 ? 0 : SYM_ENOENT);

        /* An unwinder's questions never wait for a download. */
        struct sym_symbol symbol, function = sample_function(SAMPLE("dwarf5"));
        assert_int_equal(module_symbol_at(module, function.address, &symbol),
                         i == 1 ? 0 : SYM_ENOENT);
        assert_int_equal(finder.calls, finder.kind == SYM_FILE_BINARY);

        assert_int_equal(fixture_resolve(&fixture, module, function.address, 0).function != NULL,
                         is_right);
        assert_int_equal(finder.calls, 1);
        fixture_deinit(&fixture);
    }
}

TEST(trimming_drops_unused_modules_and_then_tables)
{
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){0});
    struct module *used = fixture_open(&fixture, SAMPLE("dwarf5"));
    uint64_t bare = fixture_stats(&fixture).bytes;
    struct module *unused = fixture_open(&fixture, SAMPLE("dwarf4"));
    uint32_t id = module_id(unused);
    assert_named(&fixture, used, SAMPLE("dwarf5"));
    assert_named(&fixture, unused, SAMPLE("dwarf4"));
    module_unref(unused);
    uint64_t bytes = fixture_stats(&fixture).bytes;

    module_store_trim(fixture.store, bytes);
    assert_int_equal(fixture_stats(&fixture).bytes, bytes);
    module_store_trim(fixture.store, bytes - 1);
    assert_null(module_by_id(&fixture.objects, id));
    assert_int_equal(fixture_stats(&fixture).units_indexed, 1);
    module_store_trim(fixture.store, 0);
    assert_int_equal(fixture_stats(&fixture).bytes, bare);
    assert_named(&fixture, used, SAMPLE("dwarf5"));
    assert_int_not_equal(module_id(fixture_open(&fixture, SAMPLE("dwarf4"))), id);
    fixture_deinit(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_share_one_module),
        cmocka_unit_test(absent_modules_say_why),
        cmocka_unit_test(a_deleted_or_replaced_file_keeps_its_names_past_the_descriptor_limit),
        cmocka_unit_test(a_file_that_is_written_over_gives_no_wrong_name),
        cmocka_unit_test(a_debug_file_stands_in_for_a_missing_binary),
        cmocka_unit_test(the_callback_s_files_are_checked_against_the_build_id),
        cmocka_unit_test(trimming_drops_unused_modules_and_then_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
