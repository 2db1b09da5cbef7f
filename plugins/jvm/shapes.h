/* The shape of a frame at an instruction that the VM does not describe, from the code around it. */
#ifndef JVM_SHAPES_H
#define JVM_SHAPES_H

#include "blobs.h"

enum method_part {
    PART_BODY,
    PART_PROLOGUE,
    PART_EPILOGUE,
    PART_CALL_STUB, /* which the method calls to reach an interpreted callee: no frame of its own */
};

/* A rule with no register says that the code did not tell. A height of 0 gives such a rule. */
static inline bool shape_is_known(struct sym_code_rule rule)
{
    return rule.cfa_register;
}

struct sym_code_rule shape_of_height(uint64_t bytes);
struct sym_code_rule shape_of_frame_pointer(void);

/* Analyses the code from `begin` to `end`. `entry` is 0 if unknown. */
struct sym_code_rule shape_by_analysis(struct jvm *jvm, uint64_t begin, uint64_t end,
                                       uint64_t entry, uint64_t pc, bool exact);

#endif
