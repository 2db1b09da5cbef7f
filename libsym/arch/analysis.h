/* Reading machine code with capstone, where nothing describes it. Thread-safe, and slow: callers
 * cache the results. */
#ifndef ARCH_ANALYSIS_H
#define ARCH_ANALYSIS_H

#include <libsym/plugin.h>
#include <stdbool.h>

/* The rule at `pc`, an instruction's first byte. SYM_ENOENT if the code doesn't show it. */
int analyze_code(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule);

/* The same, but the CFA may be counted from any register, as where assembly keeps its old stack
 * pointer in one while it aligns the stack. Only an interrupted frame has all of them. */
int analyze_interrupted_code(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule);

/* For a function that switches stacks, and whose entry is known. The CFA is counted from the stack
 * pointer if that is surely still on the caller's stack, and otherwise from the frame pointer. */
int analyze_switching_code(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule);

/* Whether `pc` is in the code that a program starts with, given that it starts at `code->entry`. */
bool in_program_entry(const struct sym_code *code, uint64_t pc);

#define MAX_CALL_LENGTH 8

/* Whether the bytes, up to MAX_CALL_LENGTH of them, end in a call. */
bool ends_in_call(uint32_t arch, const uint8_t *bytes, size_t length);

#endif
