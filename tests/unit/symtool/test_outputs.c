/* Each format, from frames that already have their names. */
#include "formats/write/output.h"
#include "profile/summary.h"
#include "unit.h"

#include <stdio.h>
#include <unistd.h>

/* Leaf first. */
static const struct sym_frame mixed[] = {
    {.function = "read_zero", .language = "kernel", .kind = SYM_KIND_KERNEL, .module = "[kernel]"},
    {.function = "copy", .language = "c", .flags = SYM_FRAME_INLINED, .file = "io.c", .line = 3},
    {.module = "/lib/libz.so", .address = 0x4a1e},
    {.function = "fill", .language = "python", .kind = SYM_KIND_INTERPRETED},
    {.function = "eval", .language = "c", .flags = SYM_FRAME_INTERNAL},
    {.kind = SYM_KIND_GAP, .reason = SYM_REASON_STACK_COPY_EXHAUSTED},
};

static const struct sym_frame collector[] = {
    {.function = "mark", .language = "cpp", .flags = SYM_FRAME_INTERNAL},
};

static void add(struct profile *profile, int32_t tid, uint64_t count,
                const struct sym_frame *frames, size_t depth)
{
    struct sample sample = {
        .origin = {.pid = 7, .tid = tid, .labels = {[LABEL_PROCESS] = "app", [LABEL_THREAD] = "w"}},
        .time_ns = 1000 + count,
        .count = count,
    };
    assert_int_equal(profile_add_frames(profile, &sample, frames, depth), 0);
}

static void fill_profile(struct profile *profile)
{
    add(profile, 8, 1, mixed, SYM_COUNT(mixed));
    add(profile, 9, 2, mixed, SYM_COUNT(mixed));
    add(profile, 8, 5, collector, 1);
}

/* The result is valid until the next call. */
static const char *render(struct output_options options, struct profile_options profile_options,
                          void (*fill)(struct profile *))
{
    static char text[1 << 16];
    char path[] = "/tmp/symtool-test-XXXXXX";
    close(mkstemp(path));
    options.path = path;
    struct profile *profile;
    assert_int_equal(output_create_profile(&options, &profile_options, NULL, &profile), 0);
    fill(profile);
    assert_int_equal(profile_finish(profile), 0);
    FILE *file = fopen(path, "r");
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    unlink(path);
    return text;
}

static const struct profile_options recorded = {.kind = PROFILE_RECORDED};

TEST(folded_merges_threads_and_folds_only_internal_frames)
{
    assert_string_equal(
        render((struct output_options){.format = "folded"}, recorded, fill_profile),
        "app;[gap: stack-copy-exhausted];fill_[p];[libz.so];copy_[i];read_zero_[k] 3\n"
        "app;mark 5\n");
    struct output_options everything = {.format = "folded", .show_internal = true};
    assert_non_null(strstr(render(everything, recorded, fill_profile), "];eval;fill_[p];"));
}

static bool is_thread_nine(void *user, struct sample *sample)
{
    (void)user;
    return sample->origin.tid == 9;
}

TEST(json_hides_nothing_and_follows_the_filter_and_common_labels)
{
    struct profile_options options = {.kind = PROFILE_RECORDED,
                                      .labels = {[LABEL_HOST] = "db1", [LABEL_PROCESS] = "chosen"},
                                      .filter = is_thread_nine};
    assert_string_equal(
        render((struct output_options){.format = "json"}, options, fill_profile),
        "{\"pid\": 7, \"tid\": 9, \"host\": \"db1\", \"process\": \"chosen\", \"thread\": \"w\", "
        "\"time_ns\": 1002, \"count\": 2, \"frames\": ["
        "{\"function\": \"read_zero\", \"module\": \"[kernel]\", \"language\": \"kernel\", "
        "\"color\": \"#f4a6c6\", \"kind\": \"kernel\"}, "
        "{\"function\": \"copy\", \"file\": \"io.c\", \"line\": 3, \"language\": \"c\", "
        "\"color\": \"#8fb8ea\", \"flags\": [\"inlined\"], \"kind\": \"native\"}, "
        "{\"module\": \"/lib/libz.so\", \"address\": \"0x4a1e\", \"language\": \"native\", "
        "\"color\": \"#b8c4d0\", \"reason\": \"no-symbol\", \"kind\": \"native\"}, "
        "{\"function\": \"fill\", \"language\": \"python\", \"color\": \"#f2d24b\", "
        "\"kind\": \"interpreted\"}, "
        "{\"function\": \"eval\", \"language\": \"c\", \"color\": \"#8fb8ea\", "
        "\"flags\": [\"internal\"], \"kind\": \"native\"}, "
        "{\"reason\": \"stack-copy-exhausted\", \"kind\": \"gap\"}]}\n");
}

TEST(svg_boxes_are_as_wide_as_their_samples)
{
    const char *svg = render((struct output_options){.format = "svg"}, recorded, fill_profile);
    /* Of 1168 pixels from 16 on, the gap's tower has three eighths and `mark` the rest. */
    assert_non_null(strstr(svg, "<title>mark\n5 samples (62.50%), 5 samples own\ncpp</title>"
                                "<rect x=\"454.00\" y=\"132\" width=\"729.25\""));
    assert_non_null(strstr(svg, "<title>fill\n3 samples (37.50%), 0 samples own\npython</title>"
                                "<rect x=\"16.00\" y=\"150\" width=\"437.25\""));
    assert_non_null(strstr(svg, ">kernel 37.5%<"));
    assert_non_null(strstr(svg, "8 samples: 0% lost, 37.5% incomplete, 0% unnamed"));
    assert_null(strstr(svg, "eval"));
}

static void fill_snapshot(struct profile *profile)
{
    struct sym_runtime runtime = {.name = "python", .version = "3.11.2", .module = "/bin/py"};
    assert_int_equal(profile_add_runtime(profile, 7, &runtime), 0);
    struct sample thread = {.origin = {.labels = {[LABEL_PROCESS] = "app", [LABEL_THREAD] = "w"},
                                       .pid = 7,
                                       .tid = 8,
                                       .flags = ORIGIN_HOLDS_LOCK | ORIGIN_HAS_CPU,
                                       .cpu_percent = 98}};
    struct sample task = {
        .origin = {.labels = {[LABEL_TASK] = "fetch", [LABEL_AWAITED_BY] = "main"}, .pid = 7}};
    assert_int_equal(profile_add_frames(profile, &thread, mixed, SYM_COUNT(mixed)), 0);
    assert_int_equal(profile_add_frames(profile, &task, mixed + 3, 1), 0);
}

TEST(a_snapshot_lists_runtimes_threads_and_tasks)
{
    assert_string_equal(render((struct output_options){.format = "text"},
                               (struct profile_options){.kind = PROFILE_SNAPSHOT}, fill_snapshot),
                        "Process 7 \"app\"\n"
                        "  runtime: python 3.11.2 (/bin/py)\n\n"
                        "Thread 8 \"w\" (98% CPU, holds the GIL)\n"
                        "    read_zero [kernel]\n"
                        "    copy at io.c:3 [c, inlined]\n"
                        "    ?? 0x4a1e in /lib/libz.so [native, no-symbol]\n"
                        "    fill [python]\n"
                        "    [gap: stack-copy-exhausted]\n\n"
                        "Task \"fetch\", awaited by \"main\"\n"
                        "    fill [python]\n");
}

static void fill_and_summarize(struct profile *profile)
{
    add(profile, 8, 6, mixed + 2, 2);
    add(profile, 8, 2, mixed + 3, 3);
    profile_add_lost(profile, 2);
    struct summary summary = summary_of(profile_tables(profile));
    char buffer[128];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    summary_describe(&summary, &text);
    assert_string_equal(buffer, "8 samples: 20.0% lost, 25.0% incomplete, 75.0% unnamed");
    assert_string_equal(summary.unnamed.module, "/lib/libz.so");
    assert_int_equal(summary.incomplete.reason, SYM_REASON_STACK_COPY_EXHAUSTED);
}

TEST(the_summary_blames_causes_and_text_puts_the_commonest_first)
{
    const char *text =
        render((struct output_options){.format = "text"}, recorded, fill_and_summarize);
    assert_true(sym_starts_with(text, "6 samples (75.0%): Process 7 \"app\", Thread 8 \"w\"\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_merges_threads_and_folds_only_internal_frames),
        cmocka_unit_test(json_hides_nothing_and_follows_the_filter_and_common_labels),
        cmocka_unit_test(svg_boxes_are_as_wide_as_their_samples),
        cmocka_unit_test(a_snapshot_lists_runtimes_threads_and_tasks),
        cmocka_unit_test(the_summary_blames_causes_and_text_puts_the_commonest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
