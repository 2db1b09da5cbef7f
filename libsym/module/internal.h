/* What the files of this folder share: the store, a module and its lazily read parts. */
#ifndef MODULE_INTERNAL_H
#define MODULE_INTERNAL_H

#include "module/elf_file.h"
#include "module/module.h"
#include "module/spill.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <limits.h>
#include <stdarg.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct module_store {
    struct objects *objects;
    struct logger logger;
    uint32_t flags; /* enum sym_context_flags */
    int (*find_file)(void *user, const struct sym_file_request *request);
    SYM_VECTOR(char *) debug_dirs; /* the caller's, then SYSTEM_DEBUG_DIR */
    char *cache_dir;               /* or NULL */
    uint64_t cache_limit;
    struct descriptors descriptors;
    struct spill spill;
    /* Advances on slow paths only, so that a warm look-up seldom writes to its module. */
    _Atomic uint64_t epoch;

    pthread_mutex_t lock;
    SYM_VECTOR(struct module *) modules;
    struct sym_map by_key; /* to module numbers; a module has several keys */
};

struct module {
    struct object object;
    struct module_store *store;
    _Atomic(struct index *) index;
    _Atomic uint64_t last_use;
    struct module_info info;
    struct root *root;
    struct elf_file *binary; /* NULL for an absent module */
    /* Under the store's lock, to tell it from another file with its build ID. */
    struct file_identity first_identity;
    uint64_t likeness; /* 0 until it is needed */
    char build_id[BUILD_ID_TEXT];
    bool shares_build_id; /* with an earlier module that has other code */

    atomic_uint references;
    _Atomic uint64_t content_hash; /* 0 until it is needed */
    _Atomic size_t table_bytes, index_bytes, units_indexed;
    atomic_bool is_released; /* it has been unused since module_store_release() saw it */
    atomic_bool unsaved;     /* its index is worth caching */
    _Atomic(struct cfi *) cfi;
    _Atomic uint32_t debug_reason; /* why a debug file that was found is of no use */

    /* Held for what may take long: building the index, and asking the caller for a file. Nothing
     * that unwinding needs waits for it. It is taken before `lock`. */
    pthread_mutex_t index_lock;
    bool debug_requested;
    /* The caller has put off the debug file with this build ID, so the index is provisional. */
    atomic_bool is_awaiting;
    char awaited_id[BUILD_ID_TEXT];
    struct index *detailed_index;   /* see details.h */
    struct index *damaged_index;    /* from the cache, and maybe in use */
    struct index *outdated_indexes; /* from before such a file came, and maybe in use */

    /* Held to change the rest. */
    pthread_mutex_t lock;
    _Atomic(struct elf_file *) debug;
    _Atomic(struct symbols *) symbols;
    struct symbols *early_symbols; /* read before the caller gave a debug file, and maybe in use */
    struct symbol_list *symbol_list; /* with the variables and aliases, if they were asked for */
    _Atomic(struct go_table *) go;
    _Atomic(struct cython *) cython;
    atomic_bool go_sought;
    _Atomic uint8_t extension; /* enum extension: whether it is one of Python's */
    bool debug_sought;
    struct sym_arena strings;
    struct sym_map exported_names;
};

/* Unlocking also brings the count of bytes up to date. */
void module_lock(struct module *module);
void module_unlock(struct module *module);
void module_lock_index(struct module *module);
void module_unlock_index(struct module *module);
/* Frees all that can be read again. */
void module_drop_tables(struct module *module);
/* Leaves the store's list of modules to the caller. */
void module_destroy(struct module *module);

/* As module_resolve(), but Cython's functions keep the names and lines of their C. */
int module_resolve_plain(struct module *module, const struct sym_location *locations, size_t count,
                         uint32_t first, frame_vector *frames);
void module_store_forget_dead_keys(struct module_store *store);

/* A damaged or missing part costs only that part; running out of memory is the caller's to know. */
static inline int only_fatal(int error)
{
    return error == SYM_ENOMEM ? error : 0;
}

/* ---- Finding files (search.c) ---- */

/* Opens the regular file at a formatted path, which it leaves in `path`. Gives its descriptor. */
__attribute__((format(printf, 3, 0))) int open_formatted(struct module_store *store,
                                                         struct root *root, char path[PATH_MAX],
                                                         const char *format, va_list arguments);

/* These leave a file unshared, or NULL with an error. */
int search_binary(struct module_store *store, const struct module_source *source,
                  const char *build_id, struct elf_file **binary);
/* The file that dwz moved shared DWARF into. */
int search_supplement(struct module *module, struct elf_file *debug, struct elf_file **supplement);

/* Under the module's lock. Sets `module->debug`, unless the binary has DWARF or none is found. */
int search_debug_file(struct module *module);
/* Under the index lock alone. The same, and if that finds none, it asks the caller. */
int request_debug_file(struct module *module);
/* Asks again for the awaited debug file. Once it has come, the next look-up builds a new index. */
void request_awaited_file(struct module *module);
/* After those, the one of the two files that has the section, or NULL. */
struct elf_file *module_file_with(const struct module *module, const char *section);

/* ---- The dynamic segment (exports.c) ---- */

/* Describes .dynsym and .dynstr for a file without section headers. */
int dynamic_sections(struct elf_file *elf, GElf_Shdr *symbols, GElf_Shdr *strings);

#endif
