/* What `symtool top` shows of scripted samples. */
#include "top/picture.h"
#include "unit.h"

#define SECOND 1000000000U

static void add(struct tables *tables, struct origin origin, const char *file, uint8_t flags)
{
    uint32_t frame = tables_add_frame(
        tables, &(struct sym_frame){.function = "index", .file = file, .flags = flags});
    struct entry sample = {tables_add_origin(tables, &origin),
                           tables_add_stack(tables, (struct frame_list){&frame, 1}), .count = 1,
                           .weight_ns = SECOND / 4};
    assert_true(tables_add_to_total(tables, &sample));
}

TEST(a_picture_has_losses_marks_estimates_and_a_row_for_each_thread)
{
    struct tables tables = {.lost = {.samples = 4, .throttled = 3, .spans = 2}};
    add(&tables, (struct origin){.labels[LABEL_THREAD] = "first", .pid = 1, .tid = 7}, "/a.c", 0);
    add(&tables, (struct origin){.labels[LABEL_THREAD] = "second", .pid = 1, .tid = 7}, "/a.c",
        SYM_FRAME_LATE);
    add(&tables, (struct origin){.pid = 2, .tid = 7, .flags = ORIGIN_ESTIMATED}, "/b.c", 0);
    struct picture *picture = picture_create(&(struct view){.tables = &tables}, SECOND, NULL);
    assert_non_null(picture);

    assert_non_null(strstr(picture->heading, "~75% CPU"));
    assert_non_null(strstr(picture->heading, "57.1% lost"));
    assert_non_null(strstr(picture->heading, "2 spans lost; 3 throttled"));
    assert_int_equal(picture->threads.count, 2);
    assert_string_equal(
        picture->threads.items[0].text,
        "  50.0        1        7  [unknown]        second                a.c:index [late]");
    assert_int_equal(picture->by_own.count, 2);
    assert_string_equal(picture->by_own.items[0].text,
                        "  66.7    66.7  native      a.c:index [50% late]");
    assert_string_equal(picture->by_own.items[1].text, " ~33.3   ~33.3  native      b.c:index");
    picture_destroy(picture);
    tables_free(&tables);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_picture_has_losses_marks_estimates_and_a_row_for_each_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
