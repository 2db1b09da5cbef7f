/* The files that a query reads, as they are now or as they were for an earlier answer. */
#ifndef SYMTOOL_SERVE_INPUTS_H
#define SYMTOOL_SERVE_INPUTS_H

#include "serve/query.h"
#include "store/load.h"

/* Set the first, and zero the rest. */
struct inputs {
    struct stored_file live; /* the current file's times, as the recorder knows them */
    file_list files;         /* the finished ones that matter */
    struct loaded current;   /* whose `tables` is NULL if there is none */
    struct stored_file current_file;
    struct snapshot snapshot;
};

/* Reads the working directory. It keeps to `snapshot`, and sets that if it is all zeros. Returns 0
 * or an errno. inputs_free() follows in either case. */
int inputs_find(struct inputs *inputs, uint64_t from_ms, uint64_t to_ms, struct snapshot *snapshot);
void inputs_free(struct inputs *inputs);

/* When, within the range, the server was recording. Its times are since 1970. */
struct coverage inputs_coverage(const struct inputs *inputs, struct time_range range);

typedef bool input_visitor(void *user, const struct stored_file *file, const struct tables *tables);

/* Loads one at a time. False if the visitor was, or memory ran out. */
bool inputs_visit(const struct inputs *inputs, input_visitor *visitor, void *user);

#endif
