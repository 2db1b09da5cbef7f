/* V8's .cpuprofile: a tree of calls, and for each sample its node and the microseconds since the
 * sample before. */
#include "cli/messages.h"
#include "formats/read/documents.h"

#include <libsym/kit/text.h>

#define LATEST_US 9e15

struct node {
    uint64_t id, hits;
    uint32_t frame; /* NO_ID for the root */
    uint32_t stack; /* NO_ID until a sample needs it */
};

struct timed_sample {
    uint64_t time_ns, order;
    struct node *node;
};

struct cpuprofile {
    struct printed_stack *stack;
    SYM_VECTOR(struct node) nodes;
    struct sym_map indexes, parents; /* from a node's ID; each value is one more */
    SYM_VECTOR(struct timed_sample) samples;
};

static bool stored(struct cpuprofile *reader, bool succeeded)
{
    if (!succeeded)
        reader->stack->import->error = SYM_ENOMEM;
    return succeeded;
}

static uint64_t number_of(const json_t *value)
{
    double number = json_number_value(value); /* tools that rewrite JSON may turn 1 into 1.0 */
    return number > 0 && number < (double)INT64_MAX ? (uint64_t)number : 0;
}

/* V8's own entries, such as "(garbage collector)", have no script. Lines count from 0. */
static uint32_t add_frame(struct cpuprofile *reader, const json_t *call)
{
    const char *name = json_text_of(call, "functionName"), *url = json_text_of(call, "url");
    const json_t *line = json_object_get(call, "lineNumber");
    bool has_line = json_is_number(line) && json_number_value(line) >= 0;
    struct sym_frame frame = {.function = name, .language = "javascript", .kind = SYM_KIND_JIT};
    if (url && *url) {
        frame.file = sym_starts_with(url, "file:///") ? url + strlen("file://") : url;
        frame.line = has_line ? (uint32_t)number_of(line) + 1 : 0;
    } else if (name && *name == '(') {
        frame = (struct sym_frame){.function = name};
    }
    /* A file has many, and views would add them up. */
    char anonymous[sizeof "(anonymous):4294967295"];
    snprintf(anonymous, sizeof anonymous, frame.line ? "(anonymous):%u" : "(anonymous)",
             frame.line);
    frame.function = name && *name ? name : anonymous;
    uint32_t id = profile_add_frame(reader->stack->import->profile, &frame);
    stored(reader, id != NO_ID);
    return id;
}

/* A node lists its children, or names its parent. */
static bool add_node(struct cpuprofile *reader, const json_t *object)
{
    const json_t *call = json_object_get(object, "callFrame"),
                 *parent = json_object_get(object, "parent");
    const json_t *children = json_object_get(object, "children");
    if (!json_is_object(call))
        return false;
    bool is_root = !strcmp(json_text_of(call, "functionName") ?: "", "(root)");
    struct node node = {number_of(json_object_get(object, "id")),
                        number_of(json_object_get(object, "hitCount")),
                        is_root ? NO_ID : add_frame(reader, call), NO_ID};
    bool kept = sym_vector_push(&reader->nodes, node) &&
                sym_map_put(&reader->indexes, node.id, reader->nodes.count) &&
                (!parent || sym_map_put(&reader->parents, node.id, number_of(parent) + 1));
    for (size_t i = 0; kept && i < json_array_size(children); i++)
        kept = sym_map_put(&reader->parents, number_of(json_array_get(children, i)), node.id + 1);
    return stored(reader, kept) && !reader->stack->import->error;
}

static struct node *find_node(const struct cpuprofile *reader, uint64_t id)
{
    uint64_t place = sym_map_get(&reader->indexes, id);
    return place ? &reader->nodes.items[place - 1] : NULL;
}

/* False if a parent is missing, or the parents go round in a circle. */
static bool add_sample(struct cpuprofile *reader, struct node *leaf, const struct sample *sample)
{
    struct import *import = reader->stack->import;
    const struct node *node = leaf;
    for (size_t depth = 0; leaf->stack == NO_ID && !import->error; depth++) {
        if (!node || depth == reader->nodes.count)
            return false;
        if (node->frame != NO_ID)
            printed_push_frames(reader->stack, (struct frame_list){&node->frame, 1});
        uint64_t parent = sym_map_get(&reader->parents, node->id);
        if (parent)
            node = find_node(reader, parent - 1);
        else
            leaf->stack = printed_number(reader->stack);
    }
    if (!import->error)
        import->error = profile_add_numbered(import->profile, sample, leaf->stack);
    import_show_progress(import);
    return !import->error;
}

static int compare_samples(const void *left, const void *right)
{
    const struct timed_sample *a = left, *b = right;
    return sym_compare_keys(a, b) ?: sym_compare_keys(&a->order, &b->order);
}

/* A delta may be negative, since V8 doesn't store samples in order. */
static bool list_samples(struct cpuprofile *reader, const char *document)
{
    long double us = json_number_at(json_find(document, "startTime"), 0);
    const char *deltas = json_find(document, "timeDeltas"), *delta = json_first(deltas);
    for (const char *at = json_first(json_find(document, "samples")); at; at = json_next(at)) {
        long double id = json_number_at(at, -1);
        struct node *node = id >= 0 && id < INT64_MAX ? find_node(reader, (uint64_t)id) : NULL;
        if (!node || (deltas && !delta))
            return false;
        us += json_number_at(delta, 0);
        delta = delta ? json_next(delta) : NULL;
        uint64_t time_ns = deltas && us > 0 && us < LATEST_US ? (uint64_t)(us * 1000) : 0;
        if (!stored(reader,
                    sym_vector_push(&reader->samples,
                                    (struct timed_sample){time_ns, reader->samples.count, node})))
            return false;
    }
    sym_vector_sort(&reader->samples, compare_samples);
    return true;
}

/* A sample lasts until the next, as in Chrome's own viewer. The last is as long as the one before.
 */
static bool add_samples(struct cpuprofile *reader)
{
    const struct timed_sample *samples = reader->samples.items;
    size_t count = reader->samples.count;
    struct sample sample = {0};
    for (size_t i = 0; i < count; i++) {
        sample.time_ns = samples[i].time_ns;
        if (i + 1 < count && sample.time_ns)
            sample.weight_ns = SYM_MAX(samples[i + 1].time_ns - sample.time_ns, 1);
        if (!add_sample(reader, samples[i].node, &sample))
            return false;
    }
    for (size_t i = 0; !count && i < reader->nodes.count; i++) {
        struct node *node = &reader->nodes.items[i];
        if (node->hits && !add_sample(reader, node, &(struct sample){.count = node->hits}))
            return false;
    }
    return true;
}

int cpuprofile_read(struct printed_stack *stack, const char *document)
{
    struct cpuprofile reader = {stack};
    bool is_sound = true;
    for (const char *at = json_first(json_find(document, "nodes")); is_sound && at;
         at = json_next(at)) {
        json_t *node = json_load_at(at);
        is_sound = add_node(&reader, node);
        json_decref(node);
    }
    is_sound = is_sound && list_samples(&reader, document) && add_samples(&reader);
    sym_vector_free(&reader.nodes);
    sym_map_free(&reader.indexes);
    sym_map_free(&reader.parents);
    sym_vector_free(&reader.samples);
    if (is_sound || stack->import->error)
        return STATUS_OK;
    return message_error("%s is damaged: its nodes and samples don't fit together; get a good copy",
                         stack->import->name);
}
