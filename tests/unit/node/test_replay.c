/* A tape of each version, of a thread with frames of every tier, whole and with parts missing. */
#include "unit.h"

#include "files.h"
#include "replay.h"

#define FOLDER TEST_SOURCE_DIR "/replay/node/"
#define MAX_TAPE (1 << 20)
#define MAX_OUTPUT (1 << 14)

const struct sym_plugin *sym_plugin_node(void);

static uint8_t tape[MAX_TAPE];
static size_t tape_length;
static char intact[MAX_OUTPUT], output[MAX_OUTPUT];

static char *play(char *buffer)
{
    struct sym_text text = sym_text_in(buffer, MAX_OUTPUT);
    replay(sym_plugin_node(), tape, tape_length, &text);
    return buffer;
}

static void load(int version)
{
    char path[sizeof FOLDER + 32];
    snprintf(path, sizeof path, FOLDER "%d.tape.gz", version);
    tape_length = replay_unzip(path, tape, sizeof tape);
    play(intact);
}

TEST(each_tape_gives_the_threads_own_stack_trace)
{
    for (int version = 18; version <= 26; version += 2) {
        load(version);
        char line[sizeof FOLDER + 256];
        snprintf(line, sizeof line, "runtime %d ", version);
        assert_true(sym_starts_with(intact, line));
        assert_null(strstr(intact, "\ngap "));
        snprintf(line, sizeof line, FOLDER "%d.txt", version);
        assert_true(assert_has_lines(intact, line) > 15);
    }
}

/* A frame may then have another line, or none, but never another function. */
TEST(lost_memory_gives_no_other_function)
{
    load(24);
    size_t changed = 0;
    struct tape_entry entry;
    for (size_t at = 0, next = 0; replay_next(tape, tape_length, &next, &entry); at = next) {
        if (entry.kind != TAPE_MEMORY)
            continue;
        tape[at] = UINT8_MAX; /* the entry's kind */
        changed += strcmp(play(output), intact) != 0;
        tape[at] = TAPE_MEMORY;
        char *rest = NULL;
        for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
            if (!sym_starts_with(line, "frame "))
                continue;
            strrchr(line, '|')[1] = '\0';
            if (!strstr(intact, line))
                fail_msg("without %#llx: %s", (unsigned long long)entry.key, line);
        }
    }
    assert_true(changed > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_tape_gives_the_threads_own_stack_trace),
        cmocka_unit_test(lost_memory_gives_no_other_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
