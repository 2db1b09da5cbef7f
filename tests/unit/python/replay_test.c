/* Every version's tape, whole and damaged, against the interpreter's own traceback. */
#include "unit.h"

#include "replay.h"

#include <libsym/kit/vector.h>

#define OUTPUT_MAX (1 << 16)
#define MUTATIONS 200

const struct sym_plugin *sym_plugin_python(void);

static const struct {
    const char *name, *version;
} builds[] = {
    {"debian", "3.11"}, {"debug", "3.11"}, {"3.8", "3.8"},    {"3.9", "3.9"},
    {"3.10", "3.10"},   {"3.11", "3.11"},  {"3.12", "3.12"},  {"3.13", "3.13"},
    {"3.13t", "3.13"},  {"3.14", "3.14"},  {"3.14t", "3.14"}, {"3.15", "3.15"},
};

static uint8_t *load(const char *name, const char *suffix, size_t *length)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/replay/python/%s%s", TEST_SOURCE_DIR, name, suffix);
    uint8_t *bytes = replay_load(path, length);
    assert_non_null(bytes);
    return bytes;
}

static const char *play(const uint8_t *tape, size_t length)
{
    static char output[OUTPUT_MAX];
    struct sym_text text = sym_text_in(output, sizeof output);
    replay(sym_plugin_python(), tape, length, &text);
    return output;
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* Before 3.11, only a method's qualified name can be had. */
static void expect_traceback(char *expected, size_t size, bool names_closures)
{
    size_t length;
    uint8_t *bytes = load("expected", ".txt", &length);
    snprintf(expected, size, "name parked ☃\n%.*sthread parked ☃\n", (int)length, bytes);
    free(bytes);
    const char *scope = "Box.__init__.<locals>.";
    char *at = strstr(expected, scope);
    if (at && !names_closures)
        memmove(at, at + strlen(scope), strlen(at + strlen(scope)) + 1);
}

TEST(each_version_gives_its_own_traceback)
{
    for (size_t i = 0; i < SYM_COUNT(builds); i++) {
        char expected[1024];
        expect_traceback(expected, sizeof expected, strtol(builds[i].version + 2, NULL, 10) >= 11);
        size_t length;
        uint8_t *tape = load(builds[i].name, ".tape", &length);
        const char *output = play(tape, length);
        assert_true(sym_starts_with(output + strlen("runtime "), builds[i].version));
        assert_int_equal(count_of(output, "free-threaded"), sym_ends_with(builds[i].name, "t"));
        assert_string_equal(strchr(output, '\n') + 1, expected);
        free(tape);
    }
}

TEST(frames_never_go_missing_without_a_gap)
{
    for (size_t i = 0; i < SYM_COUNT(builds); i++) {
        size_t length, gaps = 0;
        uint8_t *tape = load(builds[i].name, ".tape", &length);
        size_t frames = count_of(play(tape, length), "frame ");
        struct tape_entry entry;
        for (size_t at = 0, next = 0; replay_next(tape, length, &next, &entry); at = next) {
            if (entry.kind != TAPE_MEMORY || entry.length < 16) /* most are of thread names */
                continue;
            tape[at] = UINT8_MAX; /* the entry's kind */
            const char *output = play(tape, length);
            tape[at] = TAPE_MEMORY;
            gaps += count_of(output, "gap ");
            assert_true(count_of(output, "frame ") == frames || strstr(output, "gap "));
        }
        assert_true(gaps > 0);
        free(tape);
    }
}

/* The sanitizers and the time limit check the rest. */
TEST(damaged_memory_gives_no_more_frames)
{
    uint64_t random = 1;
    for (size_t i = 0; i < SYM_COUNT(builds); i++) {
        for (int round = 0; round < MUTATIONS; round++) {
            size_t length;
            uint8_t *tape = load(builds[i].name, ".tape", &length);
            uint64_t earlier = 0;
            struct tape_entry entry;
            const uint8_t *data;
            for (size_t next = 0; (data = replay_next(tape, length, &next, &entry));) {
                random = sym_plan_mix(random, next);
                if (entry.kind != TAPE_MEMORY || entry.length < 8 || random % 16)
                    continue;
                /* Addresses that were read make cycles, and objects of the wrong type. */
                uint64_t word = random & 16 ? earlier : random >> (random >> 58);
                memcpy(tape + (data - tape) + (random >> 8) % (entry.length / 8) * 8, &word, 8);
                earlier = entry.key;
            }
            assert_true(count_of(play(tape, length), "frame ") < 16);
            free(tape);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_gives_its_own_traceback),
        cmocka_unit_test(frames_never_go_missing_without_a_gap),
        cmocka_unit_test(damaged_memory_gives_no_more_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
