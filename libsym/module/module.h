/* ELF modules, shared by every process that maps the same file. Every function may be called from
 * several threads at once, except the store's trim and destroy. */
#ifndef MODULE_MODULE_H
#define MODULE_MODULE_H

#include "base/guard.h"
#include "base/languages.h"
#include "base/objects.h"
#include "base/stack.h"

#include <libsym/kit/cursor.h>

struct module_store;
struct module; /* begins with a struct object */

/* Copies what it needs of `options`. `objects` outlives the store. */
int module_store_create(const struct sym_context_options *options, struct objects *objects,
                        struct module_store **store);
void module_store_destroy(struct module_store *store);
/* Adds its share to `bytes`, `modules`, `open_files`, `units_indexed` and `unsaved_indexes`. */
void module_store_stats(struct module_store *store, struct sym_stats *stats);
/* Returns `result`, and warns of the first SYM_EMFILE. */
int module_store_note(struct module_store *store, int result);
/* As sym_context_save_cache(). */
int module_store_save(struct module_store *store);
/* Drops modules that nothing refers to, then tables, the least recently used first. */
void module_store_trim(struct module_store *store, uint64_t budget);
/* See spill.h. `limit` is of the copies that stay in memory. */
int module_store_spill(struct module_store *store, const char *folder, size_t limit);
void module_store_rest(struct module_store *store);
struct guard *module_store_guard(const struct module_store *store);

/* These three need the store to themselves, as a trim does. The first closes the files of modules
 * that nothing refers to, and drops a module that could not open them again. */
void module_store_release(struct module_store *store);
/* Whether the module reads its bytes from that path. */
bool module_is_at(const struct module *module, const struct root *root, const char *path);
/* Has it read them from this copy, and takes over `fd`. True if that dropped its tables. */
bool module_move(struct module *module, int fd, struct root *root, const char *path);

struct file_range {
    uint64_t start, length;
};

struct module_source {
    const char *path;     /* as the target knows it */
    struct root *root;    /* where the path and its debug files are; the module takes a ref */
    int fd;               /* the file itself, which the store takes over; or -1 to go by `path` */
    const char *build_id; /* hexadecimal, perhaps padded with zeros to 20 bytes; or NULL */
    uint64_t inode;       /* unless it is 0, a file found by `path` must have it */
    const void *image;    /* the bytes of a module that has no file (the vDSO); copied */
    size_t image_size;
    struct file_range member; /* unless it is empty, the module is this part of `fd`, an archive */
    bool is_stalled;          /* the caller's attempt to open the file did */
};

/* Finds or makes the module, and gives the caller a reference. If the file is missing, is not ELF,
 * or is not the one asked for, the error says so and `module` is still set, to an absent module
 * whose frames carry the reason. `module` is NULL only with SYM_ENOMEM or SYM_ELIMIT. This is
 * cheap: headers and notes only. */
int module_open(struct module_store *store, const struct module_source *source,
                struct module **module);
struct module *module_ref(struct module *module);
void module_unref(struct module *module);

static inline uint32_t module_id(const struct module *module)
{
    return ((const struct object *)module)->id;
}

/* NULL unless the object is a module. */
static inline struct module *module_by_id(const struct objects *objects, uint32_t id)
{
    struct object *object = objects_get(objects, id);
    return object && object->type == OBJECT_MODULE ? (struct module *)object : NULL;
}

struct module_info {
    const char *path;
    const char *build_id;          /* or NULL */
    uint32_t reason;               /* not 0 for an absent module */
    uint32_t arch;                 /* enum sym_arch */
    uint64_t entry;                /* the ELF address at which a program starts, or 0 */
    uint64_t start, end;           /* the ELF addresses of all loaded segments */
    uint64_t code_start, code_end; /* and of the executable ones */
    bool is_32_bit;
    bool is_program; /* it can be run, and so is never unloaded */
};

const struct module_info *module_info(const struct module *module);

/* What identifies a file that has no build ID. The first call reads all of it. If that fails the
 * hash is 0, but only SYM_ENOMEM is returned. */
int module_content_hash(struct module *module, uint64_t *hash);

/* Whether the module's file now holds something else. This costs a system call. */
bool module_is_overwritten(struct module *module);

/* By the load segments. Where two share a page of the file, an executable one wins. */
bool module_offset_to_address(const struct module *module, uint64_t offset, uint64_t *address);
/* The absolute address minus the ELF address, given an executable mapping of the file. */
bool module_bias(const struct module *module, uint64_t start, uint64_t end, uint64_t offset,
                 uint64_t *bias);

/* The file's bytes at an ELF address. Returns how many of the first it could read. */
size_t module_read(struct module *module, uint64_t address, void *buffer, size_t length);

/* These return 0, SYM_ENOENT or SYM_ENOMEM, and neither parse DWARF nor call `find_file`.
 * `find_export` reads .dynsym alone, and keeps no table. `find_symbol` finds data as well as
 * functions. `symbol_at` respects symbol sizes, and knows PLT slots and Go's functions. */
int module_find_export(struct module *module, const char *name, struct sym_symbol *symbol);
int module_find_symbol(struct module *module, const char *name, struct sym_symbol *symbol);
int module_symbol_at(struct module *module, uint64_t address, struct sym_symbol *symbol);
int module_find_section(struct module *module, const char *name, struct sym_symbol *section);

/* Calls `visit` for each function of that name, and returns what sym_object_entries() does. */
int module_list_namesakes(struct module *module, const char *name,
                          int (*visit)(void *user, const struct sym_symbol *), void *user);
/* Where code is in the file. False unless an executable segment has the address. */
bool module_code_offset(const struct module *module, uint64_t address, uint64_t *offset);
/* Whether the binary itself has a full symbol table. */
bool module_has_symtab(const struct module *module);

/* Appends the frames of `count` locations of this module, whose indexes begin at `first`. */
int module_resolve(struct module *module, const struct sym_location *locations, size_t count,
                   uint32_t first, frame_vector *frames);

/* As sym_object_sources(), sym_object_variable() and sym_object_symbol_at(). */
int module_sources(struct module *module, uint64_t address,
                   int (*visit)(void *user, const struct sym_source *), void *user);
int module_variable(struct module *module, uint64_t address, struct sym_source *variable);
int module_any_symbol_at(struct module *module, uint64_t address, struct sym_object_symbol *symbol);

/* Fills in the path, build ID, reason, SYM_MODULE_SYMBOLS and SYM_MODULE_LINES. */
int module_describe(struct module *module, struct sym_module *description);

/* Writes the demangled name, and returns its language; LANGUAGE_NATIVE if it isn't mangled. */
enum language demangle(const char *name, char *buffer, size_t size);

/* ---- For the unwinding rules (cfi.h), which the module owns ---- */

/* An ELF file in memory with only the unwinding sections, uncompressed and at their own addresses,
 * for elf_memory(): .eh_frame and .eh_frame_hdr (also where only PT_GNU_EH_FRAME shows them), or
 * with `debug`, .debug_frame from the binary or its debug file. It is for spill_free(). SYM_ENOENT
 * if there are none. */
int module_unwind_image(struct module *module, bool debug, void **image, size_t *size);
/* .sframe, also where only its segment shows it, and its ELF address. The caller frees `bytes`. */
int module_load_sframe(struct module *module, uint8_t **bytes, size_t *size, uint64_t *address);

struct spill *module_spill(const struct module *module);

struct go_frame {
    uint64_t start, end; /* of the function */
    uint64_t sp_delta;   /* how far the stack pointer is below its value at the function's entry */
    const char *name;
    bool top_frame; /* the root of a goroutine or thread */
    bool writes_sp; /* switches stacks, so the delta may not hold */
};

/* From .gopclntab. SYM_ENOENT if the address isn't Go code. */
int module_go_frame(struct module *module, uint64_t address, struct go_frame *frame);

/* Made on first use by cfi_create(); the store calls cfi_bytes() and cfi_destroy(). NULL when
 * memory ran out. */
struct cfi *module_cfi(struct module *module);

#endif
