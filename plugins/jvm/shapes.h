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

/* A rule whose `cfa_offset` is 0 says that the code did not tell. */
struct sym_code_rule shape_of_height(uint64_t bytes);
struct sym_code_rule shape_of_frame_pointer(void);

/* Cheaply finds whether an interrupted method is building its frame or taking it down. */
enum method_part shape_in_method(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                 struct sym_code_rule *rule);
/* Analyses the code from `begin` to `end`. `entry` is 0 if unknown. */
struct sym_code_rule shape_by_analysis(struct jvm *jvm, uint64_t begin, uint64_t end,
                                       uint64_t entry, uint64_t pc, bool exact);

#endif
