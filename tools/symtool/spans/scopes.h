/* Finds the origins that a scope covers, in constant time.
 *
 * A scope's shape says which labels and IDs it has. Few shapes occur, however many scopes do, so
 * the origins are grouped once for each shape that is asked for. */
#ifndef SYMTOOL_SPANS_SCOPES_H
#define SYMTOOL_SPANS_SCOPES_H

#include "profile/tables.h"

/* Bit N of a shape stands for label N. */
enum { SHAPE_PID = 1 << LABEL_COUNT, SHAPE_TID = SHAPE_PID << 1 };

uint32_t scope_shape(const struct origin *scope);
/* Of the origin's labels and IDs that are in the shape, which it must have. */
uint64_t scope_hash(const struct origin *origin, uint32_t shape);

/* The origins that one scope covers. */
struct origin_group {
    const struct origin *first; /* NULL if there are none */
    int32_t pid, tid;           /* each is 0 if they differ in it */
};

struct shape_groups {
    uint32_t shape;
    SYM_VECTOR(struct origin_group) groups; /* in the order of their first origins */
    struct sym_map indexes;                 /* hash -> index + 1 */
};

/* Set the first one or two, and zero the rest. The tables then gain no origins. */
struct scope_index {
    const struct tables *tables;
    bool only_sampled; /* leaves out the origins that have no total */
    SYM_VECTOR(struct shape_groups) shapes;
    bool failed; /* memory ran out */
};

struct origin_group scope_index_find(struct scope_index *index, const struct origin *scope);
/* A group for each distinct scope of that shape. Valid until the index's next call. */
const struct shape_groups *scope_index_list(struct scope_index *index, uint32_t shape);
void scope_index_free(struct scope_index *index);

#endif
