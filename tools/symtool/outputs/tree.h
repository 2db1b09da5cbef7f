/* A profile's stacks merged into a call tree, with a tower for each process name. */
#ifndef SYMTOOL_OUTPUTS_TREE_H
#define SYMTOOL_OUTPUTS_TREE_H

#include "outputs/diff.h"
#include "outputs/weighing.h"

/* Frames with the same label and language are one function, whatever their lines. */
struct tree_function {
    const char *label;
    const struct sym_frame
        *frame; /* the first of them; NULL for a process, a category and the root */
};

struct tree_node {
    uint32_t parent, function, depth;
    uint64_t total, own;
    uint64_t before; /* the part of `total` from the first of two profiles that are compared */
    double start;    /* the width to its left, with siblings in the order of their labels */
};

/* Node 0 is the root, and a parent comes before its children. All zeros is empty. */
struct tree {
    SYM_VECTOR(struct tree_node) nodes;
    SYM_VECTOR(struct tree_function) functions;
    struct weighing weighing; /* the unit of the nodes */
    struct intern_table labels, function_keys;
    struct sym_map children;        /* parent and function -> node */
    struct sym_map frame_functions; /* frame -> function + 1 */
};

/* False when memory ran out. */
bool tree_build(struct tree *tree, const struct view *view);
void tree_free(void *tree);

struct shares tree_shares(const struct tree *tree, const struct tree_node *node);
/* As a part of the root's. Two profiles weigh the same, however long they ran. */
double tree_width(const struct tree *tree, const struct tree_node *node);

#endif
