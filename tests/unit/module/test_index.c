#include "fixture.h"

#define THREADS 4
#define MUTATIONS 1500

static atomic_size_t allocations;
static size_t failing_allocation; /* counted from 1 */

static bool may_allocate(void)
{
    return ++allocations != failing_allocation;
}

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);

void *__wrap_malloc(size_t size)
{
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *block, size_t size)
{
    return may_allocate() ? __real_realloc(block, size) : NULL;
}

struct sweep {
    struct module *module;
    uint64_t start, length;
    frame_vector frames;
    uint64_t digest; /* of every name, file and line */
    int error;
};

static uint64_t mix(uint64_t digest, const char *text)
{
    while (text && *text)
        digest = digest * 31 + (uint8_t)*text++;
    return digest * 31;
}

static void *run_sweep(void *argument)
{
    struct sweep *sweep = argument;
    sweep->digest = 0;
    sweep->error = 0;
    for (uint64_t offset = 0; offset < sweep->length && !sweep->error; offset++) {
        struct sym_location location = {sweep->start + offset};
        sweep->frames.count = 0;
        sweep->error = module_resolve(sweep->module, &location, 1, 0, &sweep->frames);
        for (size_t i = 0; i < sweep->frames.count; i++) {
            const struct sym_frame *frame = &sweep->frames.items[i];
            sweep->digest = mix(mix(sweep->digest, frame->function), frame->file) + frame->line;
        }
    }
    return NULL;
}

static struct sweep sweep_of(struct module *module)
{
    struct sym_symbol text;
    assert_int_equal(module_find_section(module, ".text", &text), 0);
    return (struct sweep){module, text.address, text.length};
}

TEST(flags_say_how_to_read_a_location)
{
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){0});
    struct module *module = fixture_open(&fixture, SAMPLE("dwarf5"));
    struct sym_symbol function = sample_function(SAMPLE("dwarf5"));
    uint64_t end = function.address + function.length;

    assert_null(fixture_resolve(&fixture, module, end, 0).function);
    struct sym_frame frame =
        fixture_resolve(&fixture, module, end, SYM_LOCATION_RETURN | SYM_FRAME_GUESSED);
    assert_string_equal(frame.function, function.name);
    assert_string_equal(frame.language, "c");
    assert_int_equal(frame.address, end);
    assert_int_equal(frame.flags, SYM_FRAME_GUESSED);

    frame = fixture_resolve(&fixture, module, function.address, SYM_LOCATION_KERNEL);
    assert_string_equal(frame.language, "kernel");
    assert_int_equal(frame.kind, SYM_KIND_KERNEL);

    uint8_t code[16];
    struct bytes bytes = read_whole(SAMPLE("dwarf5"));
    assert_int_equal(module_read(module, function.address, code, sizeof code), sizeof code);
    uint64_t offset =
        (uint64_t)((uint8_t *)memmem(bytes.items, bytes.count, code, sizeof code) - bytes.items);
    frame = fixture_resolve(&fixture, module, offset, SYM_LOCATION_OFFSET);
    assert_string_equal(frame.function, function.name);
    assert_int_equal(frame.address, function.address);
    assert_null(
        fixture_resolve(&fixture, module, bytes.count + 8192, SYM_LOCATION_OFFSET).function);
    free(bytes.items);
    fixture_deinit(&fixture);
}

TEST(units_are_indexed_on_demand_and_a_warm_look_up_allocates_nothing)
{
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){0});
    struct sweep sweep = sweep_of(fixture_open(&fixture, SAMPLE("dwarf5")));
    fixture_resolve(&fixture, sweep.module, sample_function(SAMPLE("dwarf5")).address, 0);
    assert_int_equal(fixture_stats(&fixture).units_indexed, 1);
    run_sweep(&sweep);
    assert_int_equal(fixture_stats(&fixture).units_indexed, 2);

    uint64_t bytes = fixture_stats(&fixture).bytes;
    assert_true(allocations);
    allocations = 0;
    run_sweep(&sweep);
    assert_int_equal(allocations, 0);
    assert_int_equal(fixture_stats(&fixture).bytes, bytes);
    sym_vector_free(&sweep.frames);
    fixture_deinit(&fixture);
}

TEST(threads_that_race_to_build_agree)
{
    struct fixture fixture;
    fixture_init(&fixture, (struct sym_context_options){0});
    struct sweep alone = sweep_of(fixture_open(&fixture, SAMPLE("packed")));
    run_sweep(&alone);
    for (int round = 0; round < 50; round++) {
        module_store_trim(fixture.store, 0);
        pthread_t threads[THREADS];
        struct sweep sweeps[THREADS];
        for (size_t i = 0; i < THREADS; i++) {
            sweeps[i] = sweep_of(alone.module);
            assert_int_equal(pthread_create(&threads[i], NULL, run_sweep, &sweeps[i]), 0);
        }
        for (size_t i = 0; i < THREADS; i++) {
            pthread_join(threads[i], NULL);
            assert_int_equal(sweeps[i].digest, alone.digest);
            sym_vector_free(&sweeps[i].frames);
        }
    }
    sym_vector_free(&alone.frames);
    fixture_deinit(&fixture);
}

TEST(each_allocation_may_fail_and_a_second_try_is_right)
{
    uint64_t expected = 0;
    for (size_t failing = 0, needed = 1; failing <= needed; failing++) {
        struct fixture fixture;
        fixture_init(&fixture, (struct sym_context_options){0});
        struct module *module;
        allocations = 0;
        failing_allocation = failing;
        if (module_open(fixture.store, &(struct module_source){SAMPLE("packed"), .fd = -1},
                        &module))
            module = fixture_open(&fixture, SAMPLE("packed"));
        struct sweep sweep = sweep_of(module);
        run_sweep(&sweep);
        failing_allocation = 0;
        if (sweep.error) {
            assert_int_equal(sweep.error, SYM_ENOMEM);
            run_sweep(&sweep);
        }
        if (!failing) {
            expected = sweep.digest;
            needed = allocations;
        }
        assert_int_equal(sweep.digest, expected);
        sym_vector_free(&sweep.frames);
        fixture_deinit(&fixture);
    }
}

static void use_everything(struct module *module, struct sweep *sweep)
{
    struct sym_symbol symbol;
    struct sym_module description = {0};
    void *image;
    size_t size;
    sweep->module = module;
    run_sweep(sweep);
    assert_int_equal(sweep->error, 0);
    module_find_export(module, "main", &symbol);
    module_find_symbol(module, "first_local", &symbol);
    module_describe(module, &description);
    if (!module_unwind_image(module, false, &image, &size))
        free(image);
}

TEST(damaged_files_give_frames_and_no_fault)
{
    static const char *const samples[] = {SAMPLE("dwarf5"), SAMPLE("dwarf4"), SAMPLE("packed")};
    uint64_t random = 1;
    for (size_t i = 0; i < SYM_COUNT(samples); i++) {
        struct fixture fixture;
        fixture_init(&fixture, (struct sym_context_options){0});
        struct sweep sweep = sweep_of(fixture_open(&fixture, samples[i]));
        run_sweep(&sweep);
        uint64_t intact = sweep.digest;
        module_unref(sweep.module);
        size_t changed = 0;
        for (int round = 0; round < MUTATIONS; round++) {
            module_store_trim(fixture.store, 0);
            struct bytes bytes = read_whole(samples[i]);
            for (int j = 0; j <= round % 32; j++) {
                random = random * 6364136223846793005U + 1442695040888963407U;
                bytes.items[(random >> 33) % bytes.count] = (uint8_t)(j % 3 ? random >> 24 : 0xff);
            }
            struct module_source source = {"[image]", .fd = -1, .image = bytes.items,
                                           .image_size = bytes.count};
            struct module *module;
            assert_int_not_equal(module_open(fixture.store, &source, &module), SYM_ENOMEM);
            free(bytes.items);
            use_everything(module, &sweep);
            module_unref(module);
            changed += sweep.digest != intact;
        }
        assert_true(changed > MUTATIONS / 10);
        sym_vector_free(&sweep.frames);
        fixture_deinit(&fixture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_say_how_to_read_a_location),
        cmocka_unit_test(units_are_indexed_on_demand_and_a_warm_look_up_allocates_nothing),
        cmocka_unit_test(threads_that_race_to_build_agree),
        cmocka_unit_test(each_allocation_may_fail_and_a_second_try_is_right),
        cmocka_unit_test(damaged_files_give_frames_and_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
