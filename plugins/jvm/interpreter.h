/* The template interpreter: a row of generated codelets, one for each bytecode or kind of entry. */
#ifndef JVM_INTERPRETER_H
#define JVM_INTERPRETER_H

#include "frames.h"

#include <libsym/kit/vector.h>

/* An operand stack and a callee's locals have up to 65,535 words each. */
#define MAX_INTERPRETED_FRAME (1U << 21)
#define CODE_SLACK 160 /* zeros after the copy of the code */

struct codelet {
    uint64_t begin, end;
    bool enters_method;
    /* In an entry that builds a frame: where it saves the return address. On x86-64 it first pops
     * that; on arm64 it goes on to save its caller's stack pointer. */
    uint64_t push, pop, save_sender;
};

struct interpreter {
    uint64_t begin, end;
    /* Read when a sample is first interrupted in it. */
    SYM_VECTOR(struct codelet) codelets;
    uint8_t *code;
};

/* False until the VM has made room for it. */
bool interpreter_start(struct jvm *jvm);
void interpreter_free(struct interpreter *interpreter);
/* The frame for an address in it, when there is no stack to tell the method. */
struct sym_function interpreter_function(void);

/* Emits the frame and finds its caller. Returns 0, an error, or why there is a gap. */
int interpreter_step(struct walker *walker);

/* The parts of that step, for each machine's `step_codelet`. They return as it does. */
int interpreter_step_complete(struct walker *walker);
int interpreter_emit_method(struct walker *walker, const struct method *method, uint32_t index);
/* A frame with no method, between two that have one. */
int interpreter_emit_passage(struct walker *walker);
int interpreter_check_caller(struct walker *walker, bool found);

static inline bool interpreter_holds(const struct interpreter *interpreter, uint64_t pc)
{
    return interpreter->begin <= pc && pc < interpreter->end;
}

#endif
