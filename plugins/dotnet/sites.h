/* What is known of one instruction: its frame's name and line, and how to leave the frame. Sites
 * are cached, so a warm frame costs one look-up and reads nothing but the stack. */
#ifndef DOTNET_SITES_H
#define DOTNET_SITES_H

#include "runtime.h"

enum exit {
    EXIT_UNKNOWN,
    EXIT_BY_RULE,
    EXIT_FRAMELESS,  /* a stub that leaves the stack alone */
    EXIT_PUSHING,    /* a stub that may have pushed a word or two */
    EXIT_ANY_STUB,   /* either of those */
    EXIT_FREED_CODE, /* the rule went with the code */
};

struct site {
    struct sym_location location;
    struct sym_code_rule rule;
    struct compilation *compilation; /* NULL unless it is in a method that was found */
    uint8_t exit;                    /* enum exit */
    bool in_funclet;
};

/* What was at `pc` when the sample was taken. SYM_ENOENT if that isn't the runtime's code, and
 * SYM_EFAULT if its memory can't be read. */
int site_find(struct runtime *runtime, const struct sym_sample *sample, uint64_t pc, bool exact,
              struct site *site);

/* A site with no name, for this reason. */
int site_unnamed(struct runtime *runtime, uint64_t pc, bool exact, uint32_t reason,
                 struct site *site);

/* Whether the mapping at an address is one that only the runtime makes. */
bool in_runtime_mapping(const struct runtime *runtime, uint64_t address);

#endif
