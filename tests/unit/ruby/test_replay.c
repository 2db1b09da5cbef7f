/* Tapes of a thread that is parked under every kind of frame, whole and with memory lost. */
#include "unit.h"

#include "replay.h"

#include <libsym/kit/vector.h>
#include <zlib.h>

#define FOLDER TEST_SOURCE_DIR "/replay/ruby/"

SYM_PLUGIN_DECLARE(ruby);

static const char *const builds[] = {"debian", "3.2", "3.3", "3.4", "4.0"};

struct playing {
    uint8_t tape[1 << 20];
    size_t length;
    char output[1 << 14];
};

static struct playing intact, damaged;

static void play(struct playing *playing)
{
    struct sym_text text = sym_text_in(playing->output, sizeof playing->output);
    replay(sym_plugin_ruby(), playing->tape, playing->length, &text);
}

static void load_build(const char *build)
{
    char path[4096];
    snprintf(path, sizeof path, FOLDER "%s.tape.gz", build);
    gzFile file = gzopen(path, "rb");
    assert_non_null(file);
    intact.length = gzfread(intact.tape, 1, sizeof intact.tape, file);
    gzclose(file);
    assert_in_range(intact.length, 1, sizeof intact.tape - 1);
    play(&intact);
}

/* The backtrace is 4.0's. Up to 3.3 a rescue clause is a frame of its own, before its method's. */
TEST(each_version_gives_the_backtrace)
{
    size_t length;
    char *expected = (char *)replay_load(FOLDER "expected.txt", &length);
    assert_non_null(expected);
    for (size_t i = 0; i < SYM_COUNT(builds); i++) {
        load_build(builds[i]);
        const char *rest = intact.output;
        size_t count = 0;
        for (char *line = expected, *end;
             rest && (end = memchr(line, '\n', length - (line - expected)));
             line = end + 1, count++) {
            line += strlen("frame ");
            rest = memmem(rest, strlen(rest), line, (size_t)(end + 1 - line));
            if (!rest)
                fail_msg("%s lacks %.*s:\n%s", builds[i], (int)(end - line), line, intact.output);
        }
        assert_true(count > 15);
        assert_null(strstr(intact.output, "\ngap "));
        assert_non_null(strstr(intact.output, "\nname every kind of frame, größer\n"));
        assert_non_null(strstr(intact.output, "\nthread deep through C\n"));
    }
    free(expected);
}

static bool is_known(const char *frame)
{
    return sym_starts_with(frame, "?|") || strstr(intact.output, frame);
}

TEST(lost_memory_gives_no_other_frame)
{
    for (size_t i = 0; i < SYM_COUNT(builds); i++) {
        load_build(builds[i]);
        damaged = intact;
        size_t changed = 0, next = 0;
        struct tape_entry entry;
        for (size_t at = 0; replay_next(intact.tape, intact.length, &next, &entry); at = next) {
            if (entry.kind != TAPE_MEMORY)
                continue;
            damaged.tape[at] = UINT8_MAX; /* the entry's kind */
            play(&damaged);
            damaged.tape[at] = TAPE_MEMORY;
            changed += strcmp(damaged.output, intact.output) != 0;
            for (char *rest = damaged.output, *line; (line = strsep(&rest, "\n"));)
                if (sym_starts_with(line, "frame ") && !is_known(line + strlen("frame ")))
                    fail_msg("%s without %#llx: %s", builds[i], (unsigned long long)entry.key,
                             line);
        }
        assert_true(changed > 20);
    }
}

static const char *unsteady;

/* Turns the first letter of each copy of that word into '@', or back. */
static void swap_word(void)
{
    size_t length = strlen(unsteady) - 1, next = 0;
    struct tape_entry entry;
    for (const uint8_t *data; (data = replay_next(intact.tape, intact.length, &next, &entry));)
        for (size_t at = 0; entry.kind == TAPE_MEMORY && at + length < entry.length; at++)
            if (data[at] == (uint8_t)*unsteady && !memcmp(data + at + 1, unsteady + 1, length))
                damaged.tape[data + at - intact.tape] ^= *unsteady ^ '@';
}

/* While one thread is stopped, another may compact, and put a string where the name was. */
TEST(a_name_that_changes_while_it_is_read_is_not_given)
{
    static const char *const words[] = {"Shop::Cart", "with_tax", "long.rb", "each_pair"};
    for (size_t i = 0; i < SYM_COUNT(builds); i++) {
        load_build(builds[i]);
        for (size_t word = 0; word < SYM_COUNT(words); word++) {
            unsteady = words[word];
            damaged = intact;
            replay_on_forget = swap_word;
            play(&damaged);
            replay_on_forget = NULL;
            assert_non_null(strstr(intact.output, unsteady));
            if (strstr(damaged.output, unsteady + 1) || !strstr(damaged.output, "frame ?|"))
                fail_msg("%s, changing %s:\n%s", builds[i], unsteady, damaged.output);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_gives_the_backtrace),
        cmocka_unit_test(lost_memory_gives_no_other_frame),
        cmocka_unit_test(a_name_that_changes_while_it_is_read_is_not_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
