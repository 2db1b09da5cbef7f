/* A thread is one row of a view, whatever names it had. */
#ifndef SYMTOOL_FORMATS_WRITE_THREAD_ROWS_H
#define SYMTOOL_FORMATS_WRITE_THREAD_ROWS_H

#include "profile/tables.h"

/* Equal, as bytes, for the origins of one thread in one set of tables. */
struct thread_key {
    const char *host, *container, *task;
    const char *process, *thread; /* only where there is no ID to go by */
    int32_t pid, tid;
};

struct thread_key thread_key_of(const struct origin *origin);

/* The names that a row's samples have. All zeros is none. */
struct thread_names {
    const struct origin *latest;
    uint32_t count;
};

/* `seen` is one for all rows of a view. False when memory ran out. */
bool thread_names_add(struct thread_names *names, struct intern_table *seen, uint32_t row,
                      const struct origin *origin);

#define OTHER_NAMES_SIZE 40

/* " and 3 other names", or "". */
const char *thread_names_others(const struct thread_names *names,
                                char buffer[static OTHER_NAMES_SIZE]);

#endif
