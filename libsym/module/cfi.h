/* A module's unwinding rules, from .eh_frame, .debug_frame and .sframe. Thread-safe. */
#ifndef MODULE_CFI_H
#define MODULE_CFI_H

#include "module/module.h"

struct cfi;

enum cfi_kind {
    CFI_REGISTER,      /* register `source`, plus `offset` */
    CFI_FROM_CFA,      /* the CFA, plus `offset` */
    CFI_AT_CFA,        /* in memory there */
    CFI_EXPRESSION,    /* what `op_count` operations give, from the one at index `offset` */
    CFI_AT_EXPRESSION, /* in memory there */
};

/* Where the caller's value of one register is. */
struct cfi_rule {
    uint8_t target; /* enum sym_register; the return address is SYM_REGISTER_PC */
    uint8_t kind;
    uint8_t source;
    uint8_t op_count;
    int32_t offset;
};

/* A DWARF operation. Every DW_OP_breg is a DW_OP_bregx, every constant a DW_OP_constu, and the
 * operand of a branch is the index of its target within the expression. */
struct cfi_op {
    uint64_t operand;
    uint32_t code;
    uint32_t source;
};

/* A register with no rule keeps its value if calls preserve it, and is lost otherwise. */
struct cfi_row {
    struct cfi_rule cfa;
    struct cfi_rule rules[SYM_REGISTER_COUNT];
    uint16_t rule_count, op_count;
    uint16_t signal; /* the caller was interrupted */
    uint8_t root;    /* the return address is undefined */
    uint8_t partial; /* registers other than the frame pointer may be saved with no rule */
    struct cfi_op ops[];
};

enum cfi_section { CFI_EH_FRAME, CFI_DEBUG_FRAME, CFI_SFRAME };

/* Reads nothing yet, and does not call the module. NULL when memory ran out. */
struct cfi *cfi_create(struct module *module);
void cfi_destroy(struct cfi *cfi);
size_t cfi_bytes(const struct cfi *cfi);

/* Whether the module describes most of its code; or SYM_ENOMEM. */
int cfi_present(struct cfi *cfi);

/* The row for an ELF address, which lives as long as `cfi`. Returns 0, SYM_ENOENT or SYM_ENOMEM.
 * This takes microseconds. */
int cfi_find(struct cfi *cfi, enum cfi_section section, uint64_t address,
             const struct cfi_row **row);

/* A cache of what the unwinder made of a row, for the module's other processes. A note may be
 * forgotten, but one that was found lives as long as `cfi`. Equal notes share their memory. */
const void *cfi_find_note(struct cfi *cfi, uint64_t key);
void cfi_add_note(struct cfi *cfi, uint64_t key, const void *note, size_t size);

/* Of the code that one entry of .eh_frame describes. Returns 0, SYM_ENOENT or SYM_ENOMEM. */
int cfi_find_bounds(struct cfi *cfi, uint64_t address, uint64_t *start, uint64_t *end);

#endif
