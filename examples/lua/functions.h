/* Lua functions: their code, file and lines, read once each. */
#ifndef LUA_FUNCTIONS_H
#define LUA_FUNCTIONS_H

#include "runtime.h"

#define STRING_MAX 1024    /* bytes that are read of a name or a path */
#define START_DIGESTED 128 /* bytes of a function's code, and of its lines */

struct function {
    uint64_t address, digest;
    struct proto proto;
    const char *file;
    const uint32_t *code;
    const uint32_t *lines;    /* of each instruction; 0 if they were stripped */
    const uint8_t *jumped_to; /* for each instruction and the end: whether a jump leads there */
};

/* The function that the proto at `address` was at the sample, until functions_forget(). SYM_ENOENT
 * if it has been freed since, and SYM_EFAULT if the sample lacks it. */
int function_find(struct runtime *runtime, const struct sym_sample *sample, uint64_t address,
                  const struct function **function);
/* Whether its proto is still there, and so whether what was just read of it can be trusted. */
bool function_lives(const struct runtime *runtime, const struct function *function);
void functions_forget(struct runtime *runtime);

/* `text` has room for STRING_MAX bytes and a NUL. */
bool read_string(const struct runtime *runtime, uint64_t address, char *text, size_t *length);

/* The variable or field whose value the instruction at `pc` calls, if the code shows it. */
bool name_of_callee(const struct runtime *runtime, const struct function *caller, uint32_t pc,
                    char name[STRING_MAX + 1]);

#endif
