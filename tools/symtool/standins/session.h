/* What the stand-ins share: their binaries, their look-ups, and the loop of requests and answers.
 */
#ifndef SYMTOOL_STANDINS_SESSION_H
#define SYMTOOL_STANDINS_SESSION_H

#include "cli/symbols.h"
#include "cli/writer.h"
#include "profile/intern.h"
#include "standins/spelling.h"

struct standin_binary {
    uint32_t object;
    int error; /* of opening it */
};

struct standin {
    struct symbols symbols;
    struct writer out;
    struct intern_table binary_names;
    SYM_VECTOR(struct standin_binary) binaries;
    SYM_VECTOR(struct sym_source) sources; /* of the last look-up, innermost first */
    struct spellings spellings;
    int error; /* SYM_ENOMEM, which ends the loop */
};

/* These two say what is wrong and return an exit status. The session must not move. */
int standin_open(struct standin *standin, const struct symbol_options *options);
int standin_close(struct standin *standin, int status);

/* Opens a file once, by its path or else its build ID. `is_new` tells whether that was now. */
struct standin_binary standin_binary(struct standin *standin, const char *path,
                                     const char *build_id, bool *is_new);
/* Why a binary could not be opened. */
const char *standin_problem(int error);

/* Fills `sources`, and leaves it empty if no debug information covers the address. */
void standin_find_sources(struct standin *standin, uint32_t object, uint64_t address);
/* The symbol is all zeros if there is none. */
bool standin_find_symbol(struct standin *standin, uint32_t object, uint64_t address,
                         struct sym_object_symbol *symbol);
/* The address of "NAME" or "NAME+OFFSET", which ends at a blank. */
bool standin_find_name(struct standin *standin, uint32_t object, const char *text,
                       uint64_t *address);

/* Answers each of `requests`, or if there is none, each line of standard input. What was written is
 * sent before any wait for input, since a client waits for one answer before it asks again. */
int standin_serve(struct standin *standin, char **requests,
                  void (*answer)(void *user, const char *request), void *user);

/* Puts the words of each @FILE in its place. The result lasts as long as the process. */
void standin_expand_arguments(int *argc, char ***argv);

#endif
