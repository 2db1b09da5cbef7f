/* Each allocation of a plugin fails in turn, on the tapes of every version of its runtime. A hook
 * that returns SYM_ENOMEM is called again, and the output must then be the tape's own. */
#include "unit.h"

#include "failing.h"
#include "replay.h"
#include "sweep.h"

#include <dlfcn.h>
#include <glob.h>
#include <zlib.h>

#define MAX_TAPE (4 << 20)
#define MAX_OUTPUT (1 << 16)

static const struct sym_plugin *plugin;
static struct sym_text output;
static size_t errors;

/* Whether the hook failed, and then what it wrote is taken back. */
static bool must_repeat(int result, size_t length)
{
    bool failed = failing_leave();
    if (result != SYM_ENOMEM)
        return false;
    assert_true(failed);
    errors++;
    output.chars[output.length = length] = '\0';
    return true;
}

#define RETURN_AFTER_REPEATS(call)                                                                 \
    for (size_t length = output.length;;) {                                                        \
        failing_enter();                                                                           \
        int result = call;                                                                         \
        if (!must_repeat(result, length))                                                          \
            return result;                                                                         \
    }

static int attach(void *state, sym_process *process, const struct sym_mapped_module *module,
                  void **runtime)
{
    RETURN_AFTER_REPEATS(plugin->attach(state, process, module, runtime))
}

static int step(void *runtime, sym_walk *walk, struct sym_step *frame)
{
    const struct sym_step before = *frame;
    RETURN_AFTER_REPEATS((*frame = before, plugin->step(runtime, walk, frame)))
}

static int walk_all(void *runtime, sym_walk *walk)
{
    RETURN_AFTER_REPEATS(plugin->walk(runtime, walk))
}

static int threads(void *runtime, uint32_t flags,
                   int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    RETURN_AFTER_REPEATS(plugin->threads(runtime, flags, visit, user))
}

static void play(const uint8_t *tape, size_t length, size_t failing, char chars[MAX_OUTPUT])
{
    struct sym_plugin hooks = *plugin;
    hooks.attach = attach;
    hooks.step = hooks.step ? step : NULL;
    hooks.walk = hooks.walk ? walk_all : NULL;
    hooks.threads = threads;
    output = sym_text_in(chars, MAX_OUTPUT);
    failing_plan(failing, false);
    replay(&hooks, tape, length, &output);
}

static void sweep_tape(const char *path)
{
    static uint8_t tape[MAX_TAPE];
    static char expected[MAX_OUTPUT], found[MAX_OUTPUT];
    gzFile file = gzopen(path, "rb"); /* which also reads a plain file */
    int length = gzread(file, tape, sizeof tape);
    gzclose(file);
    assert_in_range(length, 1, sizeof tape - 1);
    play(tape, (size_t)length, 0, expected);
    assert_non_null(strstr(expected, "\nframe "));
    errors = 0;
    for (size_t number = failing_count(); number; number--) {
        play(tape, (size_t)length, number, found);
        if (strcmp(found, expected) == 0)
            continue;
        print_difference(found, expected);
        failing_print_callers();
        fail_msg("allocation %zu of %s", number, path);
    }
    assert_true(errors > 2);
}

static void sweep_tapes(void **name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s%s.so", PLUGIN_PREFIX, (const char *)*name);
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    plugin = ((const struct sym_plugin *(*)(void))dlsym(library, "sym_plugin_v1"))();
    snprintf(path, sizeof path, "%s/replay/%s/*.tape*", TEST_SOURCE_DIR, (const char *)*name);
    glob_t tapes;
    assert_int_equal(glob(path, 0, NULL, &tapes), 0);
    for (size_t i = 0; i < tapes.gl_pathc; i++)
        sweep_tape(tapes.gl_pathv[i]);
    globfree(&tapes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"python", sweep_tapes, .initial_state = "python"},
        {"jvm", sweep_tapes, .initial_state = "jvm"},
        {"dotnet", sweep_tapes, .initial_state = "dotnet"},
        {"ruby", sweep_tapes, .initial_state = "ruby"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
