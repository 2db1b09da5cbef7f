/* A store, and a folder for copies of the sample libraries. */
#ifndef TESTS_MODULE_FIXTURE_H
#define TESTS_MODULE_FIXTURE_H

#include "module/module.h"
#include "unit.h"

#include <limits.h>

#define SAMPLE(name) SAMPLE_DIR "/" name ".elf"

struct fixture {
    struct objects objects;
    struct module_store *store;
    frame_vector frames;
    char folder[64];
    char path[PATH_MAX]; /* the last result of fixture_path() */
};

struct bytes {
    uint8_t *items;
    size_t count;
};

void fixture_init(struct fixture *fixture, struct sym_context_options options);
void fixture_deinit(struct fixture *fixture);

struct bytes read_whole(const char *path);
const char *fixture_path(struct fixture *fixture, const char *name);
/* Writes over the file if it exists, keeping its inode. */
const char *fixture_write(struct fixture *fixture, const char *name, struct bytes bytes);
const char *fixture_copy(struct fixture *fixture, const char *name, const char *source);

struct module *fixture_open(struct fixture *fixture, const char *path);
struct sym_stats fixture_stats(struct fixture *fixture);
/* Where second_total() is in a sample. */
struct sym_symbol sample_function(const char *path);
/* The outermost frame; all of them are left in `frames`. */
struct sym_frame fixture_resolve(struct fixture *fixture, struct module *module, uint64_t value,
                                 uint32_t flags);

#endif
