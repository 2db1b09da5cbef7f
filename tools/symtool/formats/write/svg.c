/* A flame graph coloured by language, or in a comparison by change. It holds no script, so it is
 * safe wherever a picture is. The root is at the top: otherwise one thin, deep stack would leave
 * the first screen empty. */
#include "formats/write/tree.h"
#include "profile/summary.h"

#include <inttypes.h>
#include <math.h>

enum {
    WIDTH = 1200,
    MARGIN = 16,
    ROW = 18,
    LEGEND_TOP = 66,
    LEGEND_ROW = 22,
    MAX_LANGUAGES = 32,
};

#define CHARACTER_WIDTH 6.65 /* of 11px monospace */
#define NARROWEST 0.1        /* pixels; narrower boxes are left out */
#define PROCESS_COLOR 0xe4e2dc
#define HATCHED UINT32_MAX /* in place of a colour */

static const char preamble[] =
    "<style>\n"
    "text{font:11px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#1c2128;"
    "white-space:pre}\n"
    ".title{font:600 17px system-ui,'DejaVu Sans',sans-serif}\n"
    ".note{font:12px system-ui,'DejaVu Sans',sans-serif;fill:#59636e}\n"
    ".unnamed{font-style:italic;fill:#48505a}\n"
    ".marked rect{stroke:#1c2128;stroke-width:.75;stroke-dasharray:3 2}\n"
    ".frame:hover rect{stroke:#1c2128}\n"
    "</style>\n"
    "<defs><pattern id=\"gap\" width=\"6\" height=\"6\" patternUnits=\"userSpaceOnUse\" "
    "patternTransform=\"rotate(45)\"><rect width=\"6\" height=\"6\" fill=\"#fdf1ef\"/>"
    "<rect width=\"2\" height=\"6\" fill=\"#f0bdb5\"/></pattern></defs>\n"
    "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n";

struct legend_item {
    const struct sym_frame *frame; /* any of that language */
    double own;                    /* as a part of the whole width */
    bool estimated;
    double x;
    int row;
};

struct legend {
    struct legend_item items[MAX_LANGUAGES];
    size_t count;
    int rows;
};

static const char *language_of(const struct sym_frame *frame)
{
    return frame->kind == SYM_KIND_GAP ? "gap" : frame->language;
}

static double pixels(double width)
{
    return width * (WIDTH - 2 * MARGIN);
}

static bool is_drawn(const struct tree *tree, const struct tree_node *node)
{
    return pixels(tree_width(tree, node)) >= NARROWEST;
}

static bool is_comparison(const struct tree *tree)
{
    return diff_is_comparison(tree->weighing.tables);
}

static uint32_t frame_color(const struct sym_frame *frame)
{
    return !frame ? PROCESS_COLOR : frame->kind == SYM_KIND_GAP ? HATCHED : frame->color & 0xffffff;
}

/* From blue for what vanished to red for what is new, as in web/src/views/flame-layout.js. */
static uint32_t change_color(struct change change)
{
    static const int unchanged[] = {228, 228, 226}, grew[] = {240, 112, 96},
                     shrank[] = {96, 160, 235};
    double ratio =
        change.is_clear ? (change.after - change.before) / (change.after + change.before) : 0;
    const int *far = ratio > 0 ? grew : shrank;
    uint32_t color = 0;
    for (size_t i = 0; i < 3; i++)
        color = color << 8 | (uint32_t)lround(unchanged[i] + (far[i] - unchanged[i]) * fabs(ratio));
    return color;
}

static int largest_first(const void *left, const void *right)
{
    const struct legend_item *a = left, *b = right;
    if (a->own != b->own)
        return a->own < b->own ? 1 : -1;
    return strcmp(language_of(a->frame), language_of(b->frame));
}

static void lay_out_legend(struct legend *legend, const struct tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        const struct sym_frame *frame = tree->functions.items[node->function].frame;
        size_t at = 0;
        while (frame && at < legend->count && legend->items[at].frame->language != frame->language)
            at++;
        if (!frame || at == MAX_LANGUAGES)
            continue;
        legend->count += at == legend->count;
        legend->items[at].frame = frame;
        if (node->own)
            legend->items[at].own +=
                tree_width(tree, node) * (double)node->own / (double)node->total;
        legend->items[at].estimated |= node->own_estimated;
    }
    qsort(legend->items, legend->count, sizeof *legend->items, largest_first);
    double x = MARGIN;
    for (size_t i = 0; i < legend->count; i++) {
        struct legend_item *item = &legend->items[i];
        double width = 34 + CHARACTER_WIDTH * (double)(strnlen(language_of(item->frame), 24) + 6);
        if (x + width > WIDTH - MARGIN) {
            x = MARGIN;
            legend->rows++;
        }
        item->x = x;
        item->row = legend->rows;
        x += width;
    }
    legend->rows++;
}

static void write_rectangle(struct writer *out, double x, int y, double width, int height,
                            uint32_t color)
{
    write_format(out, "<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" rx=\"2\" ", x, y,
                 width, height);
    if (color == HATCHED)
        write_string(out, "fill=\"url(#gap)\"/>");
    else
        write_format(out, "fill=\"#%06x\"/>", color);
}

static void write_legend(struct writer *out, const struct legend *legend)
{
    for (size_t i = 0; i < legend->count; i++) {
        const struct legend_item *item = &legend->items[i];
        int y = LEGEND_TOP + item->row * LEGEND_ROW;
        write_string(out, "<g class=\"legend\">");
        write_rectangle(out, item->x, y, 13, 13, frame_color(item->frame));
        write_format(out, "<text x=\"%.2f\" y=\"%d\">", item->x + 18, y + 11);
        write_clipped(out, language_of(item->frame), 24, ESCAPE_XML);
        write_format(out, " %s%.1f%%</text></g>\n", item->estimated ? "~" : "", 100 * item->own);
    }
}

static void write_change_legend(struct writer *out, const struct comparison *comparison)
{
    static const struct {
        struct change change;
        const char *text;
    } items[] = {{{1, 0, true}, "- shrank"}, {{0, 1, true}, "+ grew"}, {{1, 1}, "no clear change"}};
    for (size_t i = 0; i < SYM_COUNT(items); i++) {
        double x = MARGIN + 110 * (double)i;
        write_rectangle(out, x, LEGEND_TOP, 13, 13, change_color(items[i].change));
        write_format(out, "<text x=\"%.2f\" y=\"%d\">%s</text>\n", x + 18, LEGEND_TOP + 11,
                     items[i].text);
    }
    write_format(out, "<text class=\"note\" x=\"%d\" y=\"%d\">", MARGIN + 370, LEGEND_TOP + 11);
    comparison_write_caption(out, comparison, ESCAPE_XML);
    write_string(out, " A box is as wide as its mean in the two profiles.</text>\n");
}

static const char *describe_marks(const struct tree_node *node, char buffer[static MARKS_SIZE])
{
    return diff_describe_marks(node->marked_before, node->before, node->marked,
                               node->total - node->before, buffer);
}

static void write_figure(struct writer *out, const struct tree *tree, double figure, bool estimated)
{
    char buffer[AMOUNT_SIZE];
    if (comparison_is_in_percent(&tree->comparison))
        write_format(out, "%s%.2f", estimated ? "~" : "", 100 * figure);
    else
        write_string(out, comparison_number(&tree->comparison, figure, false, estimated, buffer));
    write_escaped(out, comparison_unit(&tree->comparison, buffer), ESCAPE_XML);
}

static void write_amounts(struct writer *out, const struct tree *tree, const struct tree_node *node)
{
    const char *about = node->total_estimated ? "~" : "";
    char buffer[AMOUNT_SIZE];
    if (is_comparison(tree)) {
        struct change change = tree_change(tree, node);
        write_figure(out, tree, change.before, node->total_estimated);
        write_string(out, " before, ");
        write_figure(out, tree, change.after, node->total_estimated);
        write_string(out, " after");
    } else if (node->measure == NO_ID) {
        write_format(out, "%s%" PRIu64 " samples of several events", about, node->samples);
    } else {
        const struct measure *measure = &tree->weighing.measures[node->measure];
        write_escaped(out, measure_describe(measure, node->total, node->total_estimated, buffer),
                      ESCAPE_XML);
        write_format(out, " (%s%.2f%%), ", about,
                     100.0 * (double)node->total / (double)measure->sum);
        write_escaped(out, measure_describe(measure, node->own, node->own_estimated, buffer),
                      ESCAPE_XML);
        write_string(out, " own");
    }
}

static void write_tooltip(struct writer *out, const struct tree *tree, const struct tree_node *node)
{
    const struct tree_function *function = &tree->functions.items[node->function];
    const struct sym_frame *frame = function->frame;
    write_string(out, "<title>");
    write_escaped(out, function->label, ESCAPE_XML);
    write_char(out, '\n');
    write_amounts(out, tree, node);
    if (frame) {
        write_char(out, '\n');
        write_escaped(out, language_of(frame), ESCAPE_XML);
        char marks[MARKS_SIZE];
        write_escaped(out, describe_marks(node, marks), ESCAPE_XML);
        if (!frame->function) {
            write_string(out, ": ");
            write_escaped(out, sym_reason_remedy(frame->reason), ESCAPE_XML);
        }
    }
    write_string(out, "</title>");
}

static void write_box(struct writer *out, const struct tree *tree, const struct tree_node *node,
                      int root_y)
{
    const struct tree_function *function = &tree->functions.items[node->function];
    double x = MARGIN + pixels(node->start), width = pixels(tree_width(tree, node));
    struct change change = tree_change(tree, node);
    bool shows_change = is_comparison(tree) && node->depth;
    int y = root_y + (int)node->depth * ROW;
    char buffer[MARKS_SIZE];
    const char *marks = describe_marks(node, buffer);
    size_t marks_length = strlen(marks);
    write_string(out, marks_length ? "<g class=\"frame marked\">" : "<g class=\"frame\">");
    write_tooltip(out, tree, node);
    write_rectangle(out, x, y, width > 2 ? width - 0.75 : width, ROW - 1,
                    shows_change ? change_color(change) : frame_color(function->frame));
    double characters = (width - 7) / CHARACTER_WIDTH;
    if (shows_change && characters >= 20) {
        char note[AMOUNT_SIZE];
        comparison_number(&tree->comparison, change.after - change.before, true,
                          node->total_estimated, note);
        write_format(out, "<text x=\"%.2f\" y=\"%d\" text-anchor=\"end\">%s</text>", x + width - 5,
                     y + 12, note);
        characters -= (double)SYM_MAX(strlen(note) + 1, 7);
    }
    if (characters >= 3) {
        bool unnamed = function->frame && !function->frame->function;
        write_format(out, "<text x=\"%.2f\" y=\"%d\"%s>", x + 4, y + 12,
                     unnamed ? " class=\"unnamed\"" : "");
        bool marks_fit = characters >= (double)(strlen(function->label) + marks_length);
        write_clipped(out, function->label, (size_t)characters, ESCAPE_XML);
        write_escaped(out, marks_fit ? marks : "", ESCAPE_XML);
        write_string(out, "</text>");
    }
    write_string(out, "</g>\n");
}

static void write_heading(const struct view *view, const struct tree *tree, int height)
{
    struct writer *out = view->out;
    write_format(out,
                 "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                 "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                 "viewBox=\"0 0 %d %d\">\n%s<text class=\"title\" x=\"%d\" y=\"30\">",
                 WIDTH, height, WIDTH, height, preamble, MARGIN);
    write_clipped(out, view->title ? view->title : "Flame graph", 100, ESCAPE_XML);
    write_format(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"51\">", MARGIN);
    char buffer[768];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    if (is_comparison(tree))
        comparison_describe_whole(&tree->comparison, &text);
    sym_text_add(&text, text.length ? ". " : "");
    struct summary summary = summary_of(view->tables);
    summary_describe(&summary, &text);
    write_escaped(out, buffer, ESCAPE_XML);
    if (!is_comparison(tree))
        write_string(out, ". Callees hang below their callers. The legend counts each sample's "
                          "innermost frame");
    write_string(out, ".</text>\n");
}

static bool finish(struct view *view)
{
    struct tree *tree = view->state;
    if (!tree_build(tree, view))
        return false;
    uint32_t depth = 0;
    for (size_t i = 0; i < tree->nodes.count; i++)
        if (is_drawn(tree, &tree->nodes.items[i]))
            depth = SYM_MAX(depth, tree->nodes.items[i].depth);
    struct legend legend = {.rows = is_comparison(tree)};
    if (!is_comparison(tree))
        lay_out_legend(&legend, tree);
    int root_y = LEGEND_TOP + legend.rows * LEGEND_ROW + 8;

    write_heading(view, tree, root_y + (int)(depth + 1) * ROW + MARGIN);
    if (is_comparison(tree))
        write_change_legend(view->out, &tree->comparison);
    else
        write_legend(view->out, &legend);
    for (size_t i = 0; i < tree->nodes.count && writer_flush_if_full(view->out); i++)
        if (is_drawn(tree, &tree->nodes.items[i]))
            write_box(view->out, tree, &tree->nodes.items[i], root_y);
    write_string(view->out, "</svg>\n");
    return true;
}

const struct format svg_format = {
    .name = "svg",
    .suffix = ".svg",
    .state_size = sizeof(struct tree),
    .finish = finish,
    .free_state = tree_free,
};
