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

/* The child of `parent`, which is added if it is new. */
static uint32_t descend(struct tree *tree, uint32_t parent, uint32_t function)
{
    if (parent == NO_ID || function == NO_ID)
        return NO_ID;
    uint64_t key = (uint64_t)parent << 32 | function;
    uint32_t child = (uint32_t)sym_map_get(&tree->children, key);
    if (!child) {
        child = (uint32_t)tree->nodes.count;
        struct tree_node node = {parent, function, tree->nodes.items[parent].depth + 1};
        if (!sym_vector_push(&tree->nodes, node) || !sym_map_put(&tree->children, key, child))
            return NO_ID;
    }
    return child;
}

static bool add_total(struct tree *tree, const struct view *view, const struct entry *total)
{
    const struct origin *origin = tables_origin(view->tables, total->origin);
    uint32_t node = descend(tree, 0, add_function(tree, origin_label(origin), NULL));
    char buffer[CATEGORY_SIZE];
    const char *category = weighing_category(&tree->weighing, origin, buffer);
    if (category)
        node = descend(tree, node, add_function(tree, category, NULL));
    uint64_t value = weighing_value(&tree->weighing, total);
    struct frame_list stack = tables_stack(view->tables, total->stack);
    bool folding = view_folds(view, stack);
    for (size_t i = stack.count; node != NO_ID && i--;)
        if (frame_is_shown(tables_frame(view->tables, stack.ids[i]), folding))
            node = descend(tree, node, function_of(tree, view->tables, stack.ids[i]));
    if (node == NO_ID)
        return false;
    tree->nodes.items[node].own += value;
    for (; node != NO_ID; node = tree->nodes.items[node].parent) {
        tree->nodes.items[node].total += value;
        tree->nodes.items[node].before += origin->flags & ORIGIN_BEFORE ? value : 0;
    }
    return true;
}

struct shares tree_shares(const struct tree *tree, const struct tree_node *node)
{
    const struct tree_node *root = tree->nodes.items;
    return shares_of(node->total, node->before, root->total, root->before);
}

double tree_width(const struct tree *tree, const struct tree_node *node)
{
    struct shares shares = tree_shares(tree, node);
    return (shares.before + shares.after) / (tree->nodes.items[0].before ? 2 : 1);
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
    double next = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && order[i].parent != order[i - 1].parent)
            next = nodes[order[i].parent].start;
        nodes[order[i].node].start = next;
        next += tree_width(tree, &nodes[order[i].node]);
    }
    free(order);
    return true;
}

bool tree_build(struct tree *tree, const struct view *view)
{
    tree->weighing = weighing_of(view->tables);
    struct tree_node root = {.parent = NO_ID, .function = add_function(tree, "all", NULL)};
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
