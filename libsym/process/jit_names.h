/* The names that a JIT writes down for its code: a perf map, a jitdump, or both. */
#ifndef PROCESS_JIT_NAMES_H
#define PROCESS_JIT_NAMES_H

#include "process/jitdump.h"
#include "process/perf_map.h"

#include <libsym/kit/map.h>

struct space;

/* The descriptor that a map or a dump owns, and its device if it is remote. */
struct jit_file {
    int fd;
    uint64_t remote;
    uint64_t device, inode; /* only of the calling process's, which may close the descriptor */
};

struct jit_file jit_file_of(const struct space *space, int fd);

struct jit_names {
    struct perf_map *map;
    struct jitdump *dump;
    struct jit_file map_file, dump_file;
    bool given;                           /* by the caller, so never looked for */
    bool warned;                          /* that a file is too large */
    bool warned_of_age;                   /* that a file is an earlier process's */
    bool map_unverified, dump_unverified; /* the file may hold another process's names */
    uint64_t dump_modified_ns;            /* of a dump that has yet to be judged; else 0 */
    uint64_t polled_ns;                   /* when the files were last checked for growth */
    uint64_t looked_ns;                   /* when the map was last looked for */
    struct sym_map known;                 /* the host's: an entry's key to its object and line */
};

/* A file of either format, by a path of the caller's. */
int jit_names_use_file(struct jit_names *names, const char *path);
/* Takes over the descriptor, which may be an error. */
int jit_names_use_dump(struct jit_names *names, int fd);
void jit_names_deinit(struct jit_names *names);

/* Finding is cheap, and describing reads the file. Both may set `space->starved`. */
bool jit_names_find(struct space *space, uint64_t address, uint64_t time_ns,
                    struct jit_entry *entry);
bool jit_names_describe(struct space *space, const struct jit_entry *entry,
                        struct jit_description *description);

#endif
