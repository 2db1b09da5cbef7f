/* From the address of a Method to its name and lines. */
#ifndef JVM_METHODS_H
#define JVM_METHODS_H

#include "history.h"
#include "spelling.h"

struct method_line {
    uint32_t index; /* of the line's first bytecode */
    uint32_t line;
};

struct method_identity {
    uint64_t constant, pool, name_index, code_size;
};

struct method {
    uint64_t checked; /* the number of the observation that it was last found at */
    uint64_t code;    /* the address of its bytecodes */
    struct method_identity identity;
    struct observation seen;
    uint32_t interpreted, compiled; /* its objects */
    /* It was running when the VM had unloaded this many classes, so it is there until that changes.
     */
    uint32_t alive_at_unloads;
    bool known_alive;
    bool is_native;
    bool runs_continuations, enters_continuation;
    uint32_t line_count;
    const struct method_line *lines;
};

/* NULL if no Method is there. */
const struct method *method_at(struct jvm *jvm, uint64_t address);
/* As of this instant, not of the latest observation: for a blob that may be newer than that. */
const struct method *method_now_at(struct jvm *jvm, uint64_t address);

/* The text of the Symbol in a slot of a constant pool. */
bool pool_read_text(const struct jvm *jvm, struct sym_reader *reader, uint64_t pool, uint64_t index,
                    char *buffer, size_t capacity);
/* With slashes between its packages. */
bool class_read_name(const struct jvm *jvm, struct sym_reader *reader, uint64_t klass,
                     char name[MAX_JVM_NAME]);

#endif
