/* Finds the file that a line names, which is often on another machine's path, or only by name. */
#ifndef SYMTOOL_RESOLVE_BINARIES_H
#define SYMTOOL_RESOLVE_BINARIES_H

#include "resolve/elf_facts.h"
#include "resolve/folders.h"

#include <libsym/sym.h>

/* How well a file fits what a backtrace says of it. */
enum fit { FIT_GOOD, FIT_DOUBTFUL, FIT_WRONG };

struct binary {
    uint32_t object;         /* gives frames with a reason if the file was not found */
    const char *root, *path; /* where it was found; `path` is NULL if it was not */
    int extracted;           /* its copy from an APK or a compressed file, or -1 */
    bool assumed;            /* only -e says that this is the file */
    bool vouched_for;        /* the user named it, or the folder or process that it is in */
    bool symbols_read;
    struct elf_facts facts;
    struct sym_map code_blocks; /* by their numbers in the code segment, as far as they were read */
    /* For the backtrace in hand. */
    enum fit fit;
    bool confirmed;  /* by a build ID, or by where a function lies */
    bool lacks_name; /* of a frame */
    uint64_t bias;   /* where a frame shows it to be loaded, or 0 */
};

struct binary_request {
    const char *path;
    const char *build_id;    /* or NULL */
    uint64_t archive_offset; /* or 0 */
    const char *folder;      /* of the text, for a relative path; or NULL */
};

/* Set the first four, which outlive it, and zero the rest. */
struct binaries {
    sym_context *context;
    const char *root;              /* or NULL */
    const char *const *debug_dirs; /* ends with NULL */
    bool root_is_live;             /* a running process's, and so too large to search */
    struct binary *given;          /* by -e, or NULL */
    struct sym_map known;
    struct folders folders;
    bool folders_listed, kernel_listed;
    struct sym_arena arena;
};

/* These are NULL when memory ran out. The first takes the path as it is, and sets `error` as
 * sym_object_open() does. */
struct binary *binaries_open(struct binaries *binaries, const char *root, const char *path,
                             int *error);
struct binary *binaries_find(struct binaries *binaries, const struct binary_request *request);
/* A kernel module by the name that the kernel prints. `image` is vmlinux, or NULL. */
struct binary *binaries_find_module(struct binaries *binaries, const char *name,
                                    const char *build_id, const struct binary *image);
void binaries_free(struct binaries *binaries);

/* Reads the symbols into its facts, once. False when memory ran out. */
bool binary_read_symbols(struct binary *binary);
/* Whether a word of a line's module is this file's name, perhaps without a suffix such as ".debug".
 */
bool binary_is_called(const struct binary *binary, const char *module);
/* Reads the code at an ELF address. */
bool binary_read_code(struct binary *binary, uint64_t address, void *bytes, size_t length);

#endif
