/* Tapes of a thread with generic, emitted and precompiled frames, whole and with memory lost. */
#include "unit.h"

#include "files.h"
#include "replay.h"

#include <libsym/kit/vector.h>

#define FOLDER TEST_SOURCE_DIR "/replay/dotnet/"
#define MAX_TAPE (2 << 20)
#define MAX_OUTPUT (1 << 16)

const struct sym_plugin *sym_plugin_dotnet(void);

static const char *const versions[] = {"8", "10"};

static uint8_t tape[MAX_TAPE];
static size_t tape_length;
static char intact[MAX_OUTPUT], output[MAX_OUTPUT];

static void play(char *buffer)
{
    struct sym_text text = sym_text_in(buffer, MAX_OUTPUT);
    replay(sym_plugin_dotnet(), tape, tape_length, &text);
}

static void load(const char *version)
{
    char path[4096];
    snprintf(path, sizeof path, FOLDER "%s.tape.gz", version);
    tape_length = replay_unzip(path, tape, sizeof tape);
    play(intact);
}

TEST(each_version_gives_the_threads_own_stack_trace)
{
    for (size_t i = 0; i < SYM_COUNT(versions); i++) {
        load(versions[i]);
        if (assert_has_lines(intact, FOLDER "expected.txt") < 5 || strstr(intact, "\ngap "))
            fail_msg("%s", intact);
        assert_true(sym_starts_with(intact + strlen("runtime "), versions[i]));
        assert_non_null(strstr(intact, "Shelf<int>.Slot.Rest<double>|"));
        assert_non_null(strstr(intact, "Thread.Sleep|"));
        assert_non_null(strstr(intact, "Emitted|"));
        assert_non_null(strstr(intact, "\nthread parked\n"));
    }
}

TEST(lost_memory_gives_no_other_line)
{
    for (size_t i = 0; i < SYM_COUNT(versions); i++) {
        load(versions[i]);
        size_t changed = 0;
        struct tape_entry entry;
        for (size_t at = 0, next = 0; replay_next(tape, tape_length, &next, &entry); at = next) {
            if (entry.kind != TAPE_MEMORY || at % 8)
                continue;
            tape[at] = UINT8_MAX; /* the entry's kind */
            play(output);
            tape[at] = TAPE_MEMORY;
            changed += strcmp(output, intact) != 0;
            char *rest = NULL;
            for (char *line = strtok_r(output, "\n", &rest); line;
                 line = strtok_r(NULL, "\n", &rest)) {
                const char *place = strstr(line, ".cs|");
                if (place && !sym_ends_with(place, "|0") && !strstr(intact, place))
                    fail_msg("without %#llx: %s", (unsigned long long)entry.key, line);
            }
        }
        assert_true(changed > 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_gives_the_threads_own_stack_trace),
        cmocka_unit_test(lost_memory_gives_no_other_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
