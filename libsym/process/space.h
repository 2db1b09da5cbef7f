/* One address space: its mappings, memory, root and perf map. */
#ifndef PROCESS_SPACE_H
#define PROCESS_SPACE_H

#include "process/gdb_jit.h"
#include "process/jit_names.h"
#include "process/mappings.h"
#include "process/memory.h"

struct space {
    struct module_store *store;
    const struct logger *logger;
    int32_t pid, inner_pid;
    int32_t view_tid; /* whose folder in /proc is read: the main thread's is empty once it exits */
    uint32_t arch;    /* never SYM_ARCH_HOST */
    uint32_t flags;   /* enum sym_process_flags */
    uint64_t started_ns;                  /* on CLOCK_REALTIME; 0 if unknown */
    uint64_t seen_from_ns, seen_until_ns; /* offline, as in struct sym_lifetime */
    uint32_t owner;                       /* its user */
    bool nested;                          /* in a PID namespace below ours */
    struct root *root;
    bool root_given; /* by the caller */
    struct mappings mappings;
    struct memory memory;
    const char *held_file; /* a path to the file of the mapping that is being added; or NULL */
    char *chroot_prefix;   /* what /proc puts before the paths inside a chroot; or NULL */
    uint64_t refreshed_ns, checked_ns;
    uint64_t modules_added; /* counts up, so that plugins know when to look again */
    struct sym_map inner_tids;
    struct jit_names jit_names;
    struct gdb_jit *gdb_jit;
    uint64_t retry_at_ns;
    bool *is_unforked;      /* for the calling process, in memory that a fork zeroes; else NULL */
    bool has_stalled_files; /* some module is absent for that reason */
    bool borrows_mappings;  /* they are another process's, until the refresh */
    bool starved; /* a look-up ran out of memory, so its answer may be out of date or incomplete */
};

/* A space whose mappings are polled has none until space_refresh(). */
int space_init(struct space *space, struct module_store *store, const struct logger *logger,
               const struct sym_process_options *options);
/* Of the calling process. It holds no descriptor for the memory, and needs no privilege. */
int space_init_own(struct space *space, struct module_store *store, const struct logger *logger);
int space_init_fork(struct space *space, const struct space *parent, int32_t pid);
void space_deinit(struct space *space);
size_t space_bytes(const struct space *space);

/* Call this on a new space, and then space_refresh(). The mappings that prove to be those of the
 * relative, as a forked worker's are, then take no memory of their own. */
int space_borrow_mappings(struct space *space, const struct space *relative);

int space_map(struct space *space, const struct sym_mapping *mapping);
int space_map_text(struct space *space, const char *text, size_t length);
int space_refresh(struct space *space);

/* For a caller that has no error to return. */
void space_try_refresh(struct space *space);

/* As mappings_find(). If nothing is there and no one reports this process's mappings, it reads
 * /proc again, though not often; that ends the life of every earlier `struct mapping` pointer. */
const struct mapping *space_find(struct space *space, uint64_t address, uint64_t time_ns);

/* Where no one reports mappings, a library can be swapped for another unseen. This checks that the
 * modules of these locations are still in memory, and refreshes if one isn't. */
void space_check_modules(struct space *space, const struct sym_location *locations, size_t count);

/* SYM_ENOMEM if a look-up was starved since the last call. */
static inline int space_take_error(struct space *space)
{
    bool starved = space->starved;
    space->starved = false;
    return starved ? SYM_ENOMEM : 0;
}

static inline bool space_has_forked(const struct space *space)
{
    return space->is_unforked && !*space->is_unforked;
}

/* Makes the calling process's space that of the child which the caller now is. */
int space_follow_fork(struct space *space);

static inline bool space_is_live(const struct space *space)
{
    return !(space->flags & SYM_PROCESS_OFFLINE);
}

static inline bool space_is_polled(const struct space *space)
{
    return !(space->flags & (SYM_PROCESS_OFFLINE | SYM_PROCESS_EVENTS));
}

/* The kernel's page for a uretprobe's trampoline, and for the instructions that uprobes replace. */
static inline bool mapping_is_of_uprobes(const struct mapping *mapping)
{
    return mapping->path && mapping->path[0] == '[' && !strncmp(mapping->path, "[uprobes", 8);
}

/* Code, from the module's file or else from memory. Returns how many of the first bytes it read. */
size_t space_read_code(struct space *space, uint64_t address, void *buffer, size_t length);
/* Whether a call instruction ends just before the address. */
bool space_follows_call(struct space *space, uint64_t address);

/* Gives an executable mapping its module, if it has one. */
int space_load_module(struct space *space, struct mapping *mapping, const char *build_id);

/* Sets the `module` of any mapping of an ELF file, and nothing else. */
int space_load_file(struct space *space, struct mapping *mapping);

/* If an executable mapping that is about to be added holds a copy of a module's code, in that
 * code's own place, this gives it that module and its path. */
int space_adopt_moved_code(struct space *space, struct mapping *mapping);
/* The same for the mappings on each side of a file's, which has just been added. */
int space_revisit_neighbours(struct space *space, uint64_t start, uint64_t end);

/* Where the ELF file that holds the code at `offset` lies in an archive. Its name goes into `name`,
 * which is left empty if the archive doesn't give it. False if there is none. */
bool archive_find_member(struct guard *guard, int fd, uint64_t offset, struct file_range *member,
                         char *name, size_t size);

/* Loads again the modules whose files had stalled, though not often. */
int space_retry_stalled(struct space *space);

/* A descriptor of the file behind a mapping, or an error. */
int space_open_mapped(const struct space *space, const struct mapping *mapping);

/* Where the main thread's stack ends, if the address lies in it; else 0. */
uint64_t space_main_stack_end(const struct space *space, uint64_t address);

int32_t space_inner_tid(struct space *space, int32_t tid);

#endif
