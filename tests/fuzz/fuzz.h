/* A fuzzing program is a table of targets and one of two drivers: libfuzzer.c, or replay_main.c for
 * any compiler. Both take `--target=NAME --root=FOLDER`, or `--list`. run.py starts them. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <libsym/kit/cursor.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <libsym/plan.h>

/* In the root folder, which stands for a target's file system. seeds.py fills it. */
#define SAMPLE_PATH "/lib/sample.so"

struct fuzz_target {
    const char *name;
    /* Whether the input was understood, as every seed must be. */
    bool (*run)(const uint8_t *data, size_t size);
    /* For a format that blind changes would only break. Returns the new size. May be NULL. */
    size_t (*mutate)(uint8_t *data, size_t size, size_t capacity, uint64_t random);
};

/* Each program defines this. It ends with a NULL name. */
extern const struct fuzz_target fuzz_targets[];

/* Each driver defines this: a blind change. Returns the new size. */
size_t fuzz_mutate(uint8_t *data, size_t size, size_t capacity);

extern const char *fuzz_root;

/* Reads the options that both drivers have. It exits after `--list`, and on wrong usage. */
const struct fuzz_target *fuzz_start(int argc, char **argv);
/* The value of an option such as "--root=", or NULL. */
const char *fuzz_option(int argc, char **argv, const char *prefix);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

static inline uint64_t fuzz_below(uint64_t *random, uint64_t bound)
{
    *random = sym_plan_mix(*random, 1);
    return bound ? (*random >> 8) % bound : 0;
}

/* Changes a few neighbouring bytes, and moves none. */
void fuzz_mutate_in_place(uint8_t *data, size_t size, uint64_t *random);

/* Makes the bytes the content of a file in memory. Its path stays the same. */
const char *fuzz_file(const void *data, size_t size);
/* A path in the root folder, valid until the next call. */
const char *fuzz_path(const char *inside);
/* The caller frees both results. */
uint8_t *fuzz_load(const char *path, size_t *size);
char *fuzz_string(const uint8_t *data, size_t size);

/* Reads all of a string, so that the sanitizer sees a bad one. Whether it has any text. */
bool fuzz_touch(const char *string);

#endif
