/* A tape is played as the sample of a thread that has run on. After a chosen number of reads, a
 * collection kills every function. Their objects stay in memory, as dead ones do, but the strings
 * that they point to become other strings. */
#include "unit.h"

#include "files.h"
#include "isolate.h"
#include "replay.h"

#define MAX_TAPE (1 << 20)
#define MAX_OUTPUT (1 << 14)
#define MOMENTS 40 /* that are tried, spread over the walk */

const struct sym_plugin *sym_plugin_node(void);

static uint8_t tape[MAX_TAPE];
static size_t tape_length;
static const struct sym_host *player;
static struct sym_host collecting;
static struct runtime *runtime;
static size_t reads, reads_before_collection;
static bool has_collected;

static const struct sym_sample *running_sample(sym_walk *walk)
{
    static struct sym_sample sample;
    sample = *player->sample(walk);
    sample.flags = 0;
    return &sample;
}

static void collect(uint64_t address, uint8_t *bytes, size_t length)
{
    static const char *const victims[] = {"park", "innermost", "turbofan", "sparkplug", "revive"};
    for (size_t i = 0; i < SYM_COUNT(victims); i++)
        if (length >= strlen(victims[i]) && !memcmp(bytes, victims[i], strlen(victims[i])))
            memset(bytes, '#', strlen(victims[i]));
    const struct isolate *isolate =
        sym_map_get_pointer(&runtime->isolates, (uint32_t)player->sample(NULL)->tid);
    uint64_t list = 0, word = 0;
    if (!isolate || player->read(NULL, isolate->script_list, &list, sizeof list, SYM_READ_STABLE))
        return;
    if (address == isolate->counter)
        bytes[0]++;
    memcpy(&word, bytes, SYM_MIN(length, sizeof word));
    if (length == sizeof word && address - list < 4096 && word % 4 == 3)
        memcpy(bytes, &(uint64_t){3}, sizeof word); /* a weak pointer that has been cleared */
}

static int read_memory(sym_process *process, uint64_t address, void *to, size_t length, int mode)
{
    int result = player->read(process, address, to, length, mode);
    has_collected = reads++ >= reads_before_collection;
    if (result >= 0 && has_collected)
        collect(address, to, length);
    return result;
}

static int create(const struct sym_host *host, void **state)
{
    collecting = *(player = host);
    collecting.sample = running_sample;
    collecting.read = read_memory;
    *state = &collecting;
    return 0;
}

static int attach(void *state, sym_process *process, const struct sym_mapped_module *module,
                  void **attached)
{
    int error = sym_plugin_node()->attach(state, process, module, attached);
    runtime = *attached;
    return error;
}

static const char *play(size_t moment)
{
    static char output[MAX_OUTPUT];
    struct sym_plugin plugin = *sym_plugin_node();
    plugin.create = create;
    plugin.attach = attach;
    reads = 0;
    reads_before_collection = moment;
    struct sym_text text = sym_text_in(output, sizeof output);
    replay(&plugin, tape, tape_length, &text);
    return output;
}

TEST(a_collection_at_any_moment_lends_no_name)
{
    for (int version = 18; version <= 26; version += 2) {
        char path[sizeof TEST_SOURCE_DIR + 32];
        snprintf(path, sizeof path, TEST_SOURCE_DIR "/replay/node/%d.tape.gz", version);
        tape_length = replay_unzip(path, tape, sizeof tape);
        snprintf(path, sizeof path, TEST_SOURCE_DIR "/replay/node/%d.txt", version);
        assert_has_lines(play(SIZE_MAX), path);
        size_t total = reads, partly_named = 0;
        for (size_t moment = 0; moment < total; moment += total / MOMENTS) {
            const char *output = play(moment);
            assert_true(has_collected);
            if (strchr(output, '#'))
                fail_msg("Node %d, after %zu reads: %s", version, moment, output);
            partly_named += strstr(output, "frame park|") && !strstr(output, "frame revive|");
        }
        assert_true(partly_named);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_collection_at_any_moment_lends_no_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
