/* Finds what a line refers to in the ELF file or the process that the options name. */
#ifndef SYMTOOL_INPUTS_LOCATOR_H
#define SYMTOOL_INPUTS_LOCATOR_H

#include "cli/options.h"
#include "inputs/forms.h"

/* All zeros is the default. */
struct locator_options {
    const char *elf, *maps, *perf_map;
    int32_t pid;
    bool return_addresses;
};

extern const struct option_spec locator_option_specs[];

struct locator {
    sym_context *context;
    sym_process *process; /* or NULL */
    uint32_t object;      /* or 0 */
    bool return_addresses;
};

/* Says what is wrong and returns an exit status. Close the locator whatever that is. */
int locator_open(struct locator *locator, sym_context *context,
                 const struct locator_options *options, const char *sysroot);
void locator_close(struct locator *locator);

/* Replaces the stack's locations. SYM_ENOENT if nothing was named in which to look. */
int locator_find(const struct locator *locator, const struct reference *reference,
                 sym_stack *stack);

#endif
