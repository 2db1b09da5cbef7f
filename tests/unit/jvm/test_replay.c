/* A tape of a thread with interpreted, compiled, inlined and deoptimised frames, whole and damaged.
 */
#include "unit.h"

#include "replay.h"

#include <zlib.h>

#define FOLDER TEST_SOURCE_DIR "/replay/jvm/"
#define MAX_TAPE (1 << 20)
#define MAX_OUTPUT (1 << 16)
#define MUTATIONS 300
#define MAX_METADATA 1024 /* longer spans are the VM's tables, its strings and its interpreter */

const struct sym_plugin *sym_plugin_jvm(void);

static uint8_t tape[MAX_TAPE];
static size_t tape_length;
static char intact[MAX_OUTPUT], output[MAX_OUTPUT];

static char *play(char *buffer)
{
    struct sym_text text = sym_text_in(buffer, MAX_OUTPUT);
    replay(sym_plugin_jvm(), tape, tape_length, &text);
    return buffer;
}

static int load(void **state)
{
    (void)state;
    gzFile file = gzopen(FOLDER "25.tape.gz", "rb");
    int length = file ? gzread(file, tape, sizeof tape) : 0;
    gzclose(file);
    tape_length = length > 0 ? (size_t)length : 0;
    play(intact);
    return !tape_length;
}

static size_t count_frames(const char *text)
{
    size_t count = 0;
    for (; (text = strstr(text, "\nframe ")); text++)
        count++;
    return count;
}

TEST(the_tape_gives_the_threads_own_stack_trace)
{
    FILE *expected = fopen(FOLDER "expected.txt", "r");
    assert_non_null(expected);
    assert_true(sym_starts_with(intact, "runtime 25"));
    assert_null(strstr(intact, "\ngap "));
    size_t count = 0;
    const char *rest = intact;
    for (char line[256]; rest && fgets(line, sizeof line, expected); count++)
        rest = strstr(rest, line);
    fclose(expected);
    assert_non_null(rest);
    /* The others are the lambda's class and the call stub. */
    assert_int_equal(count_frames(intact), count + 2);
    assert_non_null(strstr(intact, "\nthread a name of more than fifteen characters\n"));
}

TEST(another_architecture_is_refused)
{
    struct tape_entry entry;
    const uint8_t *data;
    for (size_t next = 0; (data = replay_next(tape, tape_length, &next, &entry));)
        if (entry.kind == TAPE_PROCESS)
            tape[data - tape + offsetof(struct sym_process_info, arch)] = SYM_ARCH_OTHER;
    char gap[32];
    snprintf(gap, sizeof gap, "\ngap %d\n", SYM_REASON_UNSUPPORTED_RUNTIME);
    assert_non_null(strstr(play(output), gap));
    assert_null(strstr(output, ".java"));
}

static bool is_metadata(const struct tape_entry *entry)
{
    return entry->kind == TAPE_MEMORY && entry->length <= MAX_METADATA;
}

TEST(lost_memory_gives_a_gap_and_no_other_method)
{
    size_t gaps = 0;
    struct tape_entry entry;
    for (size_t at = 0, next = 0; replay_next(tape, tape_length, &next, &entry); at = next) {
        if (!is_metadata(&entry) || entry.length % 64 == 0) /* as strings are read */
            continue;
        tape[at] = UINT8_MAX; /* the entry's kind */
        play(output);
        tape[at] = TAPE_MEMORY;
        bool broke = !output[0] || strstr(output, "\ngap ");
        gaps += broke;
        assert_true(broke || count_frames(output) == count_frames(intact));
        char *rest = NULL;
        for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            if (strstr(line, ".java|") && !strstr(intact, line))
                fail_msg("without %#llx: %s", (unsigned long long)entry.key, line);
    }
    assert_true(gaps > 10);
}

/* The sanitizers and the time limit check the rest. */
TEST(damaged_memory_gives_a_bounded_stack)
{
    static uint8_t original[MAX_TAPE];
    memcpy(original, tape, tape_length);
    uint64_t random = 1;
    size_t gaps = 0;
    for (int round = 0; round < MUTATIONS; round++) {
        uint64_t earlier = 0;
        struct tape_entry entry;
        const uint8_t *data;
        for (size_t next = 0; (data = replay_next(tape, tape_length, &next, &entry));) {
            random = sym_plan_mix(random, next);
            bool chosen = round % 4 ? is_metadata(&entry) && random % 8 == 0
                                    : entry.kind == TAPE_MEMORY && !is_metadata(&entry);
            if (!chosen || entry.length < 8)
                continue;
            /* Addresses that were read make cycles, and structures of the wrong type. */
            uint64_t word = random & 16 ? earlier : random >> (random >> 58);
            memcpy(tape + (data - tape) + (random >> 8) % (entry.length / 8) * 8, &word, 8);
            earlier = entry.key;
        }
        assert_true(count_frames(play(output)) <= 2 * count_frames(intact));
        gaps += strstr(output, "\ngap ") != NULL;
        memcpy(tape, original, tape_length);
    }
    assert_true(gaps > MUTATIONS / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_tape_gives_the_threads_own_stack_trace, load),
        cmocka_unit_test_setup(another_architecture_is_refused, load),
        cmocka_unit_test_setup(lost_memory_gives_a_gap_and_no_other_method, load),
        cmocka_unit_test_setup(damaged_memory_gives_a_bounded_stack, load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
