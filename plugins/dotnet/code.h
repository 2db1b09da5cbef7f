/* From an address to the code that holds it, by the runtime's own maps. */
#ifndef DOTNET_CODE_H
#define DOTNET_CODE_H

#include "formats/ready_to_run.h"
#include "runtime.h"

enum stub {
    STUB_NONE,
    STUB_PRECODE,
    STUB_JUMP,
    STUB_DISPATCH,
    STUB_RESOLVE,
    STUB_IMPORT,
    STUB_WRITE_BARRIER,
    STUB_OTHER,
    STUB_UNLISTED, /* any kind, up to .NET 7 */
};

struct code {
    enum stub stub;
    bool collectible; /* it may be freed, and its addresses used again */

    /* Of a method. */
    uint64_t start;
    uint64_t method; /* the runtime's MethodDesc */
    uint64_t header; /* if it was compiled at run time */
    const struct ready_to_run *precompiled;
    uint64_t base; /* what `function` counts from */
    struct runtime_function function;
};

/* SYM_ENOENT if the address is in none of the runtime's code ranges, and SYM_EFORMAT if it is in
 * one but in no code there; `collectible` is then set all the same. */
int code_find(struct runtime *runtime, uint64_t address, struct code *code);

/* Moves `address` back to where the code at or before it starts, in a code heap. */
bool code_find_start(struct runtime *runtime, uint64_t *address);

/* The MethodDesc of compiled code, if it still has this header. */
bool code_read_method(const struct runtime *runtime, uint64_t start, uint64_t header,
                      uint64_t *method);

/* What kind of stub an address outside every range is in, given that the runtime mapped it.
 * STUB_NONE if no code is there. */
enum stub code_classify_unlisted(const struct runtime *runtime, uint64_t address);

/* The rule for finding the caller at `pc`. */
bool code_find_rule(const struct runtime *runtime, const struct code *code, uint64_t pc, bool exact,
                    struct sym_code_rule *rule);

/* A MethodDesc of the module's image at `base`, to check the layout with. SYM_ENOENT if the image's
 * precompiled code isn't in use. */
int code_sample_method(struct runtime *runtime, uint64_t module, uint64_t base, uint64_t *method);

#endif
