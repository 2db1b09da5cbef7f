/* The files and the process in which to look for what a line refers to. */
#ifndef SYMTOOL_RESOLVE_LOCATOR_H
#define SYMTOOL_RESOLVE_LOCATOR_H

#include "cli/symbols.h"
#include "resolve/binaries.h"
#include "resolve/listing.h"

/* All zeros is the default. */
struct locator_options {
    const char *elf, *maps, *perf_map;
    int32_t pid;
    bool return_addresses;
};

extern const struct option_spec locator_option_specs[];

struct locator {
    sym_context *context;
    const struct locator_options *options;
    const struct symbol_options *symbols;
    struct binaries binaries;
    struct binary *vmlinux; /* or NULL */
    struct listing given;   /* by the options */
    struct listing quoted;  /* the latest in the text */
    char live_root[32];
    bool warned_of_unverified;
};

/* Says what is wrong and returns an exit status. Close the locator whatever that is, and don't move
 * it. The options outlive it. */
int locator_open(struct locator *locator, sym_context *context,
                 const struct locator_options *options, const struct symbol_options *symbols);
void locator_close(struct locator *locator);

/* Whether the options give mappings, so that those in the text are not needed. */
bool locator_has_mappings(const struct locator *locator);
/* Adds to `quoted`. */
int locator_add_mapping(struct locator *locator, const struct sym_mapping *mapping);
/* The listing that is in force. The second has its files, and is NULL when memory ran out. */
struct listing *locator_listing(struct locator *locator);
const struct listing *locator_files(struct locator *locator);

/* Says, for the first such file alone, that nothing shows it to be the one that ran. */
void locator_warn_of_unverified(struct locator *locator, const char *path);

/* These replace the stack's locations. SYM_ENOENT if nothing was named in which to look. */
int locator_find_absolute(struct locator *locator, uint64_t value, uint32_t kind, sym_stack *stack);
int locator_find_bare(struct locator *locator, uint64_t value, sym_stack *stack);
/* After the second has found it: false if no code can be at that address. */
bool locator_may_be_code(struct locator *locator, uint64_t value, const sym_stack *stack);

#endif
