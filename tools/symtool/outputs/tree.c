#include "outputs/tree.h"

#include "outputs/frames.h"

static uint32_t add_function(struct tree *tree, const char *label, const struct sym_frame *frame)
{
    uint32_t label_id = intern(&tree->labels, label, strlen(label));
    if (label_id == NO_ID)
        return NO_ID;
    label = tree->labels.entries.items[label_id].bytes;
    const char *key[] = {label, !frame ? NULL : frame->language ? frame->language : ""};
    uint32_t id = intern(&tree->function_keys, key, sizeof key);
    if (id == tree->functions.count &&
        !sym_vector_push(&tree->functions, (struct tree_function){label, frame}))
        return NO_ID;
    return id;
}

static uint32_t function_of(struct tree *tree, const struct tables *tables, uint32_t frame_id)
{
    uint64_t known = sym_map_get(&tree->frame_functions, frame_id);
    if (known)
        return (uint32_t)(known - 1);
    char buffer[FRAME_LABEL_SIZE];
    const struct sym_frame *frame = tables_frame(tables, frame_id);
    uint32_t id = add_function(tree, frame_label(frame, buffer), frame);
    return id != NO_ID && sym_map_put(&tree->frame_functions, frame_id, id + 1) ? id : NO_ID;
}

/* Adds samples to a child of `parent`, and returns it. */
static uint32_t descend(struct tree *tree, uint32_t parent, uint32_t function, uint64_t count)
{
    if (function == NO_ID)
        return NO_ID;
    uint64_t key = (uint64_t)parent << 32 | function;
    uint32_t child = (uint32_t)sym_map_get(&tree->children, key);
    if (!child) {
        child = (uint32_t)tree->nodes.count;
        struct tree_node node = {parent, function, tree->nodes.items[parent].depth + 1};
        if (!sym_vector_push(&tree->nodes, node) || !sym_map_put(&tree->children, key, child))
            return NO_ID;
    }
    tree->nodes.items[child].total += count;
    return child;
}

static bool add_total(struct tree *tree, const struct view *view, const struct entry *total)
{
    const char *process = origin_label(tables_origin(view->tables, total->origin));
    uint32_t node = descend(tree, 0, add_function(tree, process, NULL), total->count);
    struct frame_list stack = tables_stack(view->tables, total->stack);
    bool folding = view_folds(view, stack);
    for (size_t i = stack.count; node != NO_ID && i--;)
        if (frame_is_shown(tables_frame(view->tables, stack.ids[i]), folding))
            node = descend(tree, node, function_of(tree, view->tables, stack.ids[i]), total->count);
    if (node == NO_ID)
        return false;
    tree->nodes.items[node].own += total->count;
    tree->nodes.items[0].total += total->count;
    return true;
}

struct sibling {
    const char *label;
    uint32_t parent, node;
};

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    int order = strcmp(a->label, b->label);
    return order ? order : (a->node > b->node) - (a->node < b->node);
}

/* In this order, a node is placed before any of its children. */
static bool place_nodes(struct tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    struct sibling *order = calloc(tree->nodes.count, sizeof *order);
    if (!order)
        return false;
    size_t count = tree->nodes.count - 1;
    for (uint32_t i = 1; i <= count; i++)
        order[i - 1] =
            (struct sibling){tree->functions.items[nodes[i].function].label, nodes[i].parent, i};
    qsort(order, count, sizeof *order, compare_siblings);
    uint64_t next = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && order[i].parent != order[i - 1].parent)
            next = nodes[order[i].parent].start;
        nodes[order[i].node].start = next;
        next += nodes[order[i].node].total;
    }
    free(order);
    return true;
}

bool tree_build(struct tree *tree, const struct view *view)
{
    struct tree_node root = {.function = add_function(tree, "all", NULL)};
    if (root.function == NO_ID || !sym_vector_push(&tree->nodes, root))
        return false;
    for (size_t i = 0; i < view->tables->totals.count; i++)
        if (!add_total(tree, view, &view->tables->totals.items[i]))
            return false;
    return place_nodes(tree);
}

void tree_free(void *pointer)
{
    struct tree *tree = pointer;
    sym_vector_free(&tree->nodes);
    sym_vector_free(&tree->functions);
    intern_table_free(&tree->labels);
    intern_table_free(&tree->function_keys);
    sym_map_free(&tree->children);
    sym_map_free(&tree->frame_functions);
}
