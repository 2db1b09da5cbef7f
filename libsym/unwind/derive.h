/* Works out rules, from whatever describes the code or from the code itself. This is slow. Each
 * function returns 0 or SYM_ENOMEM, and gives a usable answer either way. */
#ifndef UNWIND_DERIVE_H
#define UNWIND_DERIVE_H

#include "unwind/rules.h"

/* `mapping` has a module. */
int derive_rule(const struct rules *rules, const struct mapping *mapping, uint64_t pc, bool exact,
                struct rule *rule);
int derive_generated_rule(const struct rules *rules, const struct mapping *mapping, uint64_t pc,
                          bool exact, struct rule *rule);
/* Sets `row` to NULL if there is none. */
int derive_row(const struct mapping *mapping, uint64_t address, const struct cfi_row **row);

/* Points `code` at what can be read of the mapping, up to `reach` bytes on each side of the pc. */
void read_code_near(const struct rules *rules, const struct mapping *mapping, uint64_t pc,
                    size_t reach, uint8_t *buffer, struct sym_code *code);

#endif
