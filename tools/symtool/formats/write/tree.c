#include "formats/write/tree.h"

/* Of a box that is no frame. */
static uint32_t add_label(struct tree *tree, const char *label)
{
    uint32_t id = intern(&tree->labels, label, strlen(label));
    if (id == NO_ID)
        return NO_ID;
    size_t function = tree->names.functions.count + id;
    if (function == tree->functions.count &&
        !sym_vector_push(&tree->functions,
                         (struct tree_function){tree->labels.entries.items[id].bytes}))
        return NO_ID;
    return (uint32_t)function;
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

/* One total of the view, as each node on its path counts it. */
struct contribution {
    struct amount amount;
    uint64_t samples;
    double scaled;
    bool before;
};

static uint32_t add_to_node(struct tree *tree, uint32_t id, const struct contribution *part,
                            unsigned marks)
{
    if (id == NO_ID)
        return NO_ID;
    struct tree_node *node = &tree->nodes.items[id];
    node->measure =
        !node->samples || node->measure == part->amount.measure ? part->amount.measure : NO_ID;
    node->total += part->amount.value;
    node->before += part->before ? part->amount.value : 0;
    node->samples += part->samples;
    node->scaled += part->scaled;
    node->total_estimated |= part->amount.estimated;
    if (marks)
        marked_add(part->before ? &node->marked_before : &node->marked, marks, part->amount.value);
    return id;
}

static bool add_total(struct tree *tree, const struct view *view, const struct entry *total)
{
    bool before = diff_is_before(view->tables, total);
    const struct weighing *weighing = before ? &tree->before : &tree->weighing;
    struct contribution part = {weighing_amount(weighing, total), total->count, .before = before};
    const struct measure *measure = &weighing->measures[part.amount.measure];
    part.scaled = (double)part.amount.value / (double)measure->sum * (double)measure->samples;

    const char *process = towers_label(&tree->towers, total->origin);
    uint32_t node = add_to_node(tree, 0, &part, 0);
    node = add_to_node(tree, descend(tree, node, add_label(tree, process)), &part, 0);
    char category[CATEGORY_SIZE];
    if (weighing_category(weighing, total, category))
        node = add_to_node(tree, descend(tree, node, add_label(tree, category)), &part, 0);
    if (!view_show(view, total->stack, &tree->shown))
        return false;
    for (size_t i = tree->shown.count; i--;) {
        struct shown_frame shown = tree->shown.items[i];
        node = add_to_node(tree, descend(tree, node, names_function(&tree->names, shown.id)), &part,
                           shown.marks);
    }
    if (node == NO_ID)
        return false;
    tree->nodes.items[node].own += part.amount.value;
    tree->nodes.items[node].own_estimated |= part.amount.estimated;
    return true;
}

struct change tree_change(const struct tree *tree, const struct tree_node *node)
{
    return comparison_change(&tree->comparison, tree->comparison.basis, node->total, node->before);
}

double tree_width(const struct tree *tree, const struct tree_node *node)
{
    const struct tree_node *root = tree->nodes.items;
    if (!diff_is_comparison(tree->weighing.tables))
        return root->measure == NO_ID ? node->scaled / root->scaled
                                      : (double)node->total / (double)SYM_MAX(root->total, 1);
    struct change own = tree_change(tree, node), whole = tree_change(tree, root);
    return (own.before + own.after) / (whole.before + whole.after);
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
    tree->before = diff_weighing(view->tables, true);
    tree->weighing = diff_weighing(view->tables, false);
    tree->comparison = comparison_of(view);
    if (!names_build_for(&tree->names, view, NULL) || !towers_build(&tree->towers, view->tables))
        return false;
    for (size_t i = 0; i < tree->names.functions.count; i++) {
        const struct named_function *function = &tree->names.functions.items[i];
        if (!sym_vector_push(&tree->functions,
                             (struct tree_function){function->label, function->frame}))
            return false;
    }
    struct tree_node root = {.parent = NO_ID, .function = add_label(tree, "all")};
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
    names_free(&tree->names);
    towers_free(&tree->towers);
    sym_map_free(&tree->children);
    sym_vector_free(&tree->shown);
}
