/* A profile's stacks merged into a call tree, with a tower for each process name. */
#ifndef SYMTOOL_FORMATS_WRITE_TREE_H
#define SYMTOOL_FORMATS_WRITE_TREE_H

#include "formats/write/comparison.h"
#include "formats/write/diff.h"
#include "formats/write/names.h"
#include "formats/write/towers.h"

struct tree_function {
    const char *label;
    const struct sym_frame *frame; /* NULL for a process, a category and the root */
};

struct tree_node {
    uint32_t parent, function, depth;
    uint32_t measure; /* of `total` and `own`; NO_ID if it has samples of several */
    uint64_t total, own, samples;
    double scaled; /* `total`, where each measure's values are scaled to add up to its samples */
    struct marked marked, marked_before;
    bool total_estimated, own_estimated;
    uint64_t before; /* the part of `total` from the first of two profiles that are compared */
    double start;    /* the width to its left, with siblings in the order of their labels */
};

/* Node 0 is the root, and a parent comes before its children. All zeros is empty. */
struct tree {
    SYM_VECTOR(struct tree_node) nodes;
    SYM_VECTOR(struct tree_function) functions;
    struct weighing weighing, before; /* the units of the nodes */
    struct comparison comparison;
    struct towers towers;
    struct names names;         /* its functions are the first of `functions` */
    struct intern_table labels; /* of the rest */
    struct sym_map children;    /* parent and function -> node */
    shown_frames shown;
};

/* False when memory ran out. */
bool tree_build(struct tree *tree, const struct view *view);
void tree_free(void *tree);

struct change tree_change(const struct tree *tree, const struct tree_node *node);
/* As a part of the root's. In a comparison it follows the sum of the two figures, and unlike
 * measures weigh as their numbers of samples do. */
double tree_width(const struct tree *tree, const struct tree_node *node);

#endif
