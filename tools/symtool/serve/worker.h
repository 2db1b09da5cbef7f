/* Each query is answered by a new process, with limits on its time and memory. So no query can
 * bloat, stall or crash the one that records. */
#ifndef SYMTOOL_SERVE_WORKER_H
#define SYMTOOL_SERVE_WORKER_H

#include "serve/query.h"
#include "store/store.h"

/* `symtool serve` with this first argument is such a process. It is not for users. */
#define WORKER_ARGUMENT "--answer-query"
#define MOST_PARAMETERS 64

/* Returns a descriptor of the answer, which the caller closes, or -1 with the outcome's error set.
 * Gives up at once if the socket `client` is closed. */
int worker_ask(struct store *store, bool compares, char **words, int client,
               struct outcome *outcome);

/* `arguments` are those after WORKER_ARGUMENT. Returns an exit status. */
int worker_main(char **arguments);

#endif
