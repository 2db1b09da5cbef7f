/* Every version's tape, whole and damaged, against PHP's own backtrace. */
#include "unit.h"

#include "replay.h"

#include <libsym/kit/vector.h>
#include <zlib.h>

#define FILE_MAX (1 << 20)
#define JIT_FRAME "frame [opcache JIT]||0\n"

const struct sym_plugin *sym_plugin_php(void);

static const char *const versions[] = {"7.4", "8.0", "8.1", "8.2", "8.4", "8.5"};
static char tape[FILE_MAX], expected[FILE_MAX];
static size_t tape_length;

/* zlib reads a plain file as it is. */
static size_t load_file(const char *version, const char *suffix, char *bytes)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/replay/php/%s%s", TEST_SOURCE_DIR, version, suffix);
    gzFile file = gzopen(path, "rb");
    assert_non_null(file);
    int length = gzread(file, bytes, FILE_MAX - 1);
    gzclose(file);
    assert_in_range(length, 1, FILE_MAX - 2);
    bytes[length] = '\0';
    return (size_t)length;
}

static void load(const char *version)
{
    tape_length = load_file(version, ".tape.gz", tape);
    load_file(version, ".txt", expected);
}

/* What the walk gave, which follows the version and the steps. */
static const char *play(void)
{
    static char output[FILE_MAX];
    struct sym_text text = sym_text_in(output, sizeof output);
    replay(sym_plugin_php(), tape, tape_length, &text);
    const char *frames = strchr(output, '\n');
    assert_non_null(frames);
    for (frames++; sym_starts_with(frames, JIT_FRAME);)
        frames += strlen(JIT_FRAME);
    return frames;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

TEST(each_version_gives_its_own_backtrace)
{
    for (size_t i = 0; i < SYM_COUNT(versions); i++) {
        load(versions[i]);
        assert_string_equal(play(), expected);
    }
}

TEST(frames_never_go_missing_without_a_gap)
{
    for (size_t i = 0; i < SYM_COUNT(versions); i++) {
        load(versions[i]);
        size_t gaps = 0;
        struct tape_entry entry;
        for (size_t at = 0, next = 0; replay_next(tape, tape_length, &next, &entry); at = next) {
            if (entry.kind != TAPE_MEMORY)
                continue;
            tape[at] = INT8_MAX; /* the entry's kind */
            const char *frames = play();
            tape[at] = TAPE_MEMORY;
            gaps += strstr(frames, "gap ") != NULL;
            /* Without its instruction, a frame has no line, nor a callee that has no frame. */
            size_t lost = strstr(frames, ".php|0\n") && !strstr(frames, "implode");
            assert_true(count_lines(frames) + lost == count_lines(expected) ||
                        strstr(frames, "gap "));
        }
        assert_true(gaps > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_gives_its_own_backtrace),
        cmocka_unit_test(frames_never_go_missing_without_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
