#include "scratch.h"

#include <libsym/plugin.h>
#include <libsym/record.h>

struct fixture {
    sym_context *context;
    sym_stack *stack;
};

static struct fixture open_fixture(void)
{
    struct fixture fixture;
    struct sym_context_options options = {.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS};
    assert_int_equal(sym_context_create(&options, &fixture.context), 0);
    assert_int_equal(sym_stack_create(&fixture.stack), 0);
    return fixture;
}

static void close_fixture(struct fixture fixture)
{
    sym_stack_destroy(fixture.stack);
    sym_context_destroy(fixture.context);
}

static const struct sym_frame *resolve(struct fixture fixture, struct sym_location location)
{
    assert_int_equal(sym_resolve(fixture.context, &location, 1, fixture.stack), 0);
    return sym_stack_frame(fixture.stack, sym_stack_frame_count(fixture.stack) - 1);
}

static struct sym_location locate_self(struct fixture fixture)
{
    sym_process *process;
    struct sym_process_options options = {.size = sizeof options, .pid = getpid()};
    assert_int_equal(sym_process_create(fixture.context, &options, &process), 0);
    struct sym_address address = {.size = sizeof address, .value = (uintptr_t)locate_self};
    assert_int_equal(sym_locate(fixture.context, process, &address, fixture.stack), 0);
    sym_process_destroy(process);
    size_t count;
    const struct sym_location *location = sym_stack_locations(fixture.stack, &count);
    assert_int_equal(count, 1);
    return *location;
}

TEST(a_struct_may_be_shorter_or_longer_but_not_unknown)
{
    struct {
        struct sym_context_options known;
        uint64_t newer;
    } options = {{.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS}, 1};
    sym_context *context;
    assert_int_equal(sym_context_create(&options.known, &context), SYM_EUNSUPPORTED);
    options.newer = 0;
    assert_int_equal(sym_context_create(&options.known, &context), 0);
    sym_context_destroy(context);
    options.known.size = 0;
    assert_int_equal(sym_context_create(&options.known, &context), SYM_EINVAL);
    options.known.size = offsetof(struct sym_context_options, debug_dirs);
    assert_int_equal(sym_context_create(&options.known, &context), 0);
    struct sym_stats stats = {.size = offsetof(struct sym_stats, modules), .modules = 77};
    assert_int_equal(sym_context_stats(context, &stats), 0);
    assert_int_equal(stats.modules, 77);
    sym_context_destroy(context);
}

TEST(every_reason_and_error_has_words)
{
    for (uint32_t reason = 0; reason <= SYM_REASON_32_BIT_CODE; reason++) {
        assert_string_not_equal(sym_reason_name(reason), sym_reason_name(UINT32_MAX));
        assert_non_null(sym_reason_remedy(reason));
    }
    for (int error = SYM_ESTALLED; error < 0; error++)
        assert_string_not_equal(sym_strerror(error), sym_strerror(1));
    assert_int_equal(sym_language_color("python"), 0xf2d24b);
    assert_int_equal(sym_language_color("kernel"), 0xf4a6c6);
}

TEST(locations_resolve_in_another_context)
{
    struct fixture here = open_fixture(), there = open_fixture();
    struct sym_location locations[2] = {locate_self(here)};
    assert_int_equal(sym_locate_name(here.context, "JS:*spin /srv/a b.js:3:9", &locations[1]), 0);
    for (size_t i = 2; i--;) {
        char bytes[4096];
        size_t length;
        uint32_t *object = &locations[i].object;
        assert_int_equal(sym_object_export(here.context, *object, bytes, 4, &length), SYM_ELIMIT);
        assert_int_equal(sym_object_export(here.context, *object, bytes, length, &length), 0);
        for (size_t cut = 0; cut < length; cut++)
            assert_true(sym_object_import(there.context, bytes, cut, object) < 0);
        assert_int_equal(sym_object_import(there.context, bytes, length, object), 0);
    }
    close_fixture(here);
    assert_string_equal(resolve(there, locations[0])->function, "locate_self");
    const struct sym_frame *frame = resolve(there, locations[1]);
    assert_string_equal(frame->function, "spin");
    assert_string_equal(frame->file, "/srv/a b.js");
    assert_string_equal(frame->language, "javascript");
    close_fixture(there);
}

TEST(an_evicted_location_never_gets_another_name)
{
    struct fixture fixture = open_fixture();
    struct sym_location native = locate_self(fixture), named, later;
    assert_int_equal(sym_locate_name(fixture.context, "_ZN4shop4Cart3addEi", &named), 0);
    assert_string_equal(resolve(fixture, named)->language, "cpp");
    sym_context_trim(fixture.context, 0);
    assert_int_equal(sym_locate_name(fixture.context, "other", &later), 0);
    assert_int_equal(resolve(fixture, named)->reason, SYM_REASON_EVICTED);
    assert_int_equal(resolve(fixture, native)->reason, SYM_REASON_EVICTED);
    assert_string_equal(resolve(fixture, locate_self(fixture))->function, "locate_self");
    close_fixture(fixture);
}

TEST(a_record_that_lies_about_its_size_is_refused)
{
    struct fixture fixture = open_fixture();
    sym_process *process;
    struct sym_process_options options = {.size = sizeof options, .flags = SYM_PROCESS_OFFLINE};
    assert_int_equal(sym_process_create(fixture.context, &options, &process), 0);
    struct {
        struct sym_record head;
        uint64_t chain[1];
        struct sym_record_window window;
        char bytes[8];
    } record = {{.format = SYM_RECORD_FORMAT,
                 .length = sizeof record,
                 .kernel_count = 1,
                 .window_count = 1},
                {7},
                {.address = 0x1000, .length = 5},
                "stack"};
    struct sym_sample sample = {.size = sizeof sample};
    assert_int_equal(sym_capture_decode(process, &record, sizeof record, &sample), 0);
    assert_int_equal(sample.kernel_chain[0], 7);
    assert_string_equal(sample.windows[0].bytes, "stack");
    assert_int_equal(sym_capture_decode(process, &record, sizeof record - 1, &sample),
                     SYM_ETRUNCATED);
    record.window.length = 9;
    assert_int_equal(sym_capture_decode(process, &record, sizeof record, &sample), SYM_ETRUNCATED);
    sym_process_destroy(process);
    close_fixture(fixture);
}

TEST(a_plugin_of_another_abi_is_refused)
{
    struct fixture fixture = open_fixture();
    struct sym_plugin plugin = {.size = sizeof plugin, .abi = SYM_PLUGIN_ABI + 1, .name = "newer"};
    assert_int_equal(sym_context_add_plugin(fixture.context, &plugin), SYM_EUNSUPPORTED);
    plugin.abi = SYM_PLUGIN_ABI;
    assert_int_equal(sym_context_add_plugin(fixture.context, &plugin), 0);
    assert_int_equal(sym_context_load_plugin(fixture.context, "libc.so.6"), SYM_ENOENT);
    assert_int_equal(sym_context_load_plugin(fixture.context, TEST_SOURCE_DIR "/unit/unit.h"),
                     SYM_EFORMAT);
    close_fixture(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_struct_may_be_shorter_or_longer_but_not_unknown),
        cmocka_unit_test(every_reason_and_error_has_words),
        cmocka_unit_test(locations_resolve_in_another_context),
        cmocka_unit_test(an_evicted_location_never_gets_another_name),
        cmocka_unit_test(a_record_that_lies_about_its_size_is_refused),
        cmocka_unit_test(a_plugin_of_another_abi_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
