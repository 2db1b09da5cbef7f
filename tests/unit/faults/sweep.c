#include "sweep.h"

#include "failing.h"

#include <fcntl.h>
#include <stdlib.h>

#define MAX_CALLS 32
#define MAX_DESCRIPTOR 128

static char found_chars[MAX_TRANSCRIPT];

static bool has_line(const char *text, const char *line, size_t length)
{
    for (; *text; text = strchr(text, '\n') + 1)
        if (!strncmp(text, line, length))
            return true;
    return false;
}

bool differs_by_marks(const char *found, const char *expected)
{
    bool marked = false;
    for (const char *next; (next = strchr(found, '\n')); found = next + 1) {
        if (has_line(expected, found, (size_t)(next + 1 - found)))
            continue;
        if (*found != '!')
            return false;
        marked = true;
    }
    return marked;
}

void print_difference(const char *found, const char *expected)
{
    size_t line = 0;
    for (size_t at = 0; found[at] && found[at] == expected[at]; at++)
        line = found[at] == '\n' ? at + 1 : line;
    fprintf(stderr, "  expected: %.*s\n  found:    %.*s\n", (int)strcspn(expected + line, "\n"),
            expected + line, (int)strcspn(found + line, "\n"), found + line);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static int make(const struct call *call, struct world *world, bool *failed)
{
    struct sym_text found = sym_text_in(found_chars, sizeof found_chars);
    failing_enter();
    int error = call->make(world, &found);
    *failed = failing_leave();
    return found.overflowed ? SYM_ELIMIT : error;
}

static bool check_call(struct sweep *sweep, const struct call *call, struct world *world,
                       const char *expected)
{
    bool failed, again = false;
    int error = make(call, world, &failed);
    if (failed && (error ? error == SYM_ENOMEM : differs_by_marks(found_chars, expected))) {
        sweep->errors += error != 0;
        sweep->marked += !error;
        error = make(call, world, &failed);
        again = true;
    }
    if (!error && !strcmp(found_chars, expected))
        return true;
    fprintf(stderr, "%s, %s the failure, %s\n", call->name,
            again    ? "made again after"
            : failed ? "which met"
                     : "some time after",
            error ? sym_strerror(error) : "gave something else");
    if (!error)
        print_difference(found_chars, expected);
    return false;
}

static void end(struct world *world)
{
    world_clear(world);
    sym_context_destroy(world->context);
}

static bool run_trial(struct sweep *sweep, const struct call *calls, const struct subject *subject,
                      char *const *expected)
{
    size_t descriptors = count_descriptors();
    struct world world = {subject};
    bool fine = true;
    for (size_t i = 0; fine && calls[i].name; i++)
        fine = check_call(sweep, &calls[i], &world, expected[i]);
    end(&world);
    if (count_descriptors() == descriptors)
        return fine;
    fputs("a descriptor stayed open\n", stderr);
    return false;
}

void sweep_run(struct sweep *sweep, const struct call *calls, const struct subject *subject)
{
    char *expected[MAX_CALLS] = {0};
    struct sym_text transcript = sym_text_in(sweep->transcript, sizeof sweep->transcript);
    struct world world = {subject};
    bool failed, sound = true;
    failing_plan(0, false);
    for (size_t i = 0; sound && calls[i].name; i++) {
        int error = make(&calls[i], &world, &failed);
        sound = !error && (expected[i] = strdup(found_chars));
        if (!sound)
            fprintf(stderr, "%s, with no failure: %s\n", calls[i].name, sym_strerror(error));
        sym_text_add(&transcript, found_chars);
    }
    end(&world);
    sweep->problems += !sound;

    size_t count = sound ? failing_count() : 0;
    sweep->allocations += count;
    for (size_t number = 1; number <= count; number++) {
        if (sweep->most_repeats && failing_repeats(number) >= sweep->most_repeats)
            continue;
        failing_plan(number, sweep->lasting);
        sweep->trials++;
        if (run_trial(sweep, calls, subject, expected))
            continue;
        sweep->problems++;
        fprintf(stderr, "  allocation %zu", number);
        failing_print_callers();
    }
    for (size_t i = 0; i < MAX_CALLS; i++)
        free(expected[i]);
}
