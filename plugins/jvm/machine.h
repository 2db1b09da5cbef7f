/* What differs between the code that HotSpot generates for x86-64 and for arm64. A complete frame
 * ends alike on both, with its caller's frame pointer and then the return address. */
#ifndef JVM_MACHINE_H
#define JVM_MACHINE_H

#include "interpreter.h"
#include "shapes.h"

struct jvm_machine {
    uint32_t arch;
    uint32_t first_version, last_version; /* of the JDK */
    unsigned extra_slots;                 /* in an interpreted frame, above its bytecode pointer */
    unsigned bytecode_register;
    unsigned thrown_at_register;   /* the return address, while an exception is passed on */
    uint64_t kept_by_routines;     /* a bit for each register that the interpreter needs again */
    struct sym_code_rule no_frame; /* just after a call */

    /* Cheaply finds whether an interrupted method is building its frame or taking it down. */
    enum method_part (*shape_in_method)(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                        struct sym_code_rule *rule);
    /* Sets the walker's caller. False if no sound one was found. */
    bool (*leave_adapter)(struct walker *walker);
    /* Finds where a codelet that enters a method builds the frame. */
    void (*inspect_entry)(const struct interpreter *interpreter, struct codelet *codelet);
    /* As interpreter_step(). */
    int (*step_codelet)(struct walker *walker, const struct codelet *codelet);
};

/* NULL for any other machine. */
const struct jvm_machine *jvm_machine_of(uint32_t arch);

enum method_part x86_shape_in_method(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                     struct sym_code_rule *rule);
bool x86_leave_adapter(struct walker *walker);
void x86_inspect_entry(const struct interpreter *interpreter, struct codelet *codelet);
int x86_step_codelet(struct walker *walker, const struct codelet *codelet);

enum method_part arm64_shape_in_method(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                       struct sym_code_rule *rule);
bool arm64_leave_adapter(struct walker *walker);
void arm64_inspect_entry(const struct interpreter *interpreter, struct codelet *codelet);
int arm64_step_codelet(struct walker *walker, const struct codelet *codelet);
/* The register that passes an interpreted method its caller's stack pointer. */
unsigned arm64_sender_register(const struct jvm *jvm);

#endif
