/* The names and lines of what frames run.
 *
 * The collector frees and moves code, and addresses are used again, so a function is cached under a
 * digest of what identifies it. The plan notes that digest at the sample. A function that is new is
 * read afterwards, and is accepted only if it still has that digest. */
#ifndef RUBY_FUNCTIONS_H
#define RUBY_FUNCTIONS_H

#include "lines.h"

#define WORD_BIT(offset) (UINT64_C(1) << (offset) / 8)
#define METHOD_IDENTITY (WORD_BIT(METHOD_DEFINITION) | WORD_BIT(METHOD_OWNER))
#define DEFINITION_IDENTITY                                                                        \
    (WORD_BIT(DEFINITION_CODE) | WORD_BIT(DEFINITION_ID) | WORD_BIT(DEFINITION_SERIAL))

#define METHOD_KEPT (METHOD_SPAN - METHOD_DEFINITION) /* bytes, from the definition on */

static inline uint64_t body_identity(const struct layout *layout)
{
    return WORD_BIT(BODY_WORDS) | WORD_BIT(BODY_CODE) | WORD_BIT(layout->body_path) |
           WORD_BIT(layout->body_label) | WORD_BIT(layout->body_first_line) |
           WORD_BIT(layout->body_lines);
}

/* How much a digest must cover. Each takes in the one before. */
enum identity {
    BY_METHOD, /* a method's definition has a serial number, which is never used again */
    BY_BODY,   /* its blocks live as long as it does, but may move to each other's addresses */
    BY_TEXT,   /* any other code may be replaced by some of the same shape in the same place */
};

/* What a frame runs. */
struct callee {
    uint64_t iseq;   /* 0 for a C function */
    uint64_t method; /* the entry of the method that it is or is written in; else 0 */
    uint64_t vm;
    uint32_t magic;
    enum identity identity;
    bool entry_is_gone; /* so only the words of it that the plan kept can be read */
};

struct function {
    uint32_t object;
    uint32_t first_line;
    uint64_t code; /* of the instructions, or of the C function */
    uint32_t words;
    struct lines lines;
};

/* `digest` is the plan's, or 0 to take the function as it is now. SYM_ENOENT if it has gone or
 * can't be read, and SYM_EMISMATCH if the method and the code don't belong together. */
int function_find(struct runtime *runtime, const struct callee *callee, uint64_t digest,
                  const struct function **function);

/* Stands for one that has gone. */
int function_unloaded(struct runtime *runtime, const struct function **function);

/* Empties the cache if it has grown too large. Call it only between samples. */
void functions_limit(struct runtime *runtime);

#endif
