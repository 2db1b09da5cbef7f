/* speedscope's own format: a profile for each thread, with its samples in the order of time. */
#include "outputs/frames.h"
#include "outputs/weighing.h"

#include <libsym/kit/text.h>

/* speedscope takes frames that differ in anything for different functions, so they have no line. */
struct shared_frame {
    const char *name, *file;
};

struct thread_key {
    const char *host, *task, *event;
    int32_t pid, tid;
    const char *process, *thread; /* only where there is no ID to go by */
};

struct thread_profile {
    const struct origin *origin; /* its latest */
    uint64_t sum;
};

struct placed_entry {
    uint64_t thread_sum, thread, time_ns, index;
};

struct speedscope_state {
    struct weighing weighing;
    struct intern_table names, frames, thread_keys;
    struct sym_map frame_indexes; /* the tables' frame -> index + 1 */
    SYM_VECTOR(struct thread_profile) threads;
    SYM_VECTOR(struct placed_entry) order;
    struct writer weights;
};

static uint32_t add_frame(struct speedscope_state *state, const char *name, const char *file)
{
    uint32_t id = intern(&state->names, name, strlen(name));
    if (id == NO_ID)
        return NO_ID;
    struct shared_frame frame = {state->names.entries.items[id].bytes, file};
    return intern(&state->frames, &frame, sizeof frame);
}

static uint32_t index_of(struct speedscope_state *state, const struct tables *tables, uint32_t id)
{
    uint64_t known = sym_map_get(&state->frame_indexes, id);
    if (known)
        return (uint32_t)(known - 1);
    char buffer[FRAME_LABEL_SIZE];
    const struct sym_frame *frame = tables_frame(tables, id);
    uint32_t index = add_frame(state, frame_label(frame, buffer), frame->file);
    return index != NO_ID && sym_map_put(&state->frame_indexes, id, index + 1) ? index : NO_ID;
}

static bool write_index(struct writer *out, uint32_t index, bool *any)
{
    if (*any)
        write_char(out, ',');
    write_decimal(out, index);
    *any = true;
    return index != NO_ID;
}

static bool write_stack(const struct view *view, const struct entry *entry)
{
    struct speedscope_state *state = view->state;
    char category[CATEGORY_SIZE];
    bool any = false, written = true;
    write_char(view->out, '[');
    if (weighing_category(&state->weighing, tables_origin(view->tables, entry->origin), category))
        written = write_index(view->out, add_frame(state, category, NULL), &any);
    struct frame_list stack = tables_stack(view->tables, entry->stack);
    bool folding = view_folds(view, stack);
    for (size_t i = stack.count; written && i--;)
        if (frame_is_shown(tables_frame(view->tables, stack.ids[i]), folding))
            written = write_index(view->out, index_of(state, view->tables, stack.ids[i]), &any);
    write_char(view->out, ']');
    return written;
}

static void write_text(struct writer *out, const char *before, const char *text)
{
    write_string(out, before);
    write_char(out, '"');
    write_escaped(out, text, ESCAPE_JSON);
    write_char(out, '"');
}

/* Such as: python3 4242, worker 4250, on web-1 */
static void write_name(struct writer *out, const struct origin *origin)
{
    const char *const *labels = origin->labels;
    char buffer[1024];
    struct sym_text name = sym_text_in(buffer, sizeof buffer);
    sym_text_add(&name, origin_label(origin));
    if (origin->pid)
        sym_text_printf(&name, " %d", origin->pid);
    const char *thread = labels[LABEL_TASK] ? labels[LABEL_TASK] : labels[LABEL_THREAD];
    if (thread || origin->tid)
        sym_text_printf(&name, ", %s", thread ? thread : "thread");
    if (origin->tid)
        sym_text_printf(&name, " %d", origin->tid);
    if (labels[LABEL_HOST])
        sym_text_printf(&name, ", on %s", labels[LABEL_HOST]);
    if (labels[LABEL_EVENT])
        sym_text_printf(&name, ": %s", labels[LABEL_EVENT]);
    write_text(out, "\"name\":", buffer);
}

/* Writes the thread whose entries start at `*place`, and moves that past them. */
static bool write_thread(const struct view *view, size_t *place)
{
    struct speedscope_state *state = view->state;
    struct writer *out = view->out;
    const struct placed_entry *order = state->order.items;
    const struct entry *timeline = view->tables->timeline.items;
    size_t first = *place;
    const struct thread_profile *thread = &state->threads.items[order[first].thread];
    write_string(out, first ? ",\n{" : "\n{");
    write_name(out, thread->origin);
    write_format(out, ",\"type\":\"sampled\",\"unit\":\"%s\",\"startValue\":0,\"endValue\":",
                 state->weighing.by_time ? "nanoseconds" : "none");
    write_decimal(out, thread->sum);
    write_string(out, ",\"samples\":[");
    state->weights.length = 0;
    for (size_t i = first; i < state->order.count && order[i].thread == order[first].thread; i++) {
        const struct entry *entry = &timeline[order[i].index];
        write_string(out, i > first ? "," : "");
        write_string(&state->weights, i > first ? "," : "");
        if (!write_stack(view, entry))
            return false;
        write_decimal(&state->weights, weighing_value(&state->weighing, entry));
        writer_flush_if_full(out);
        *place = i + 1;
    }
    write_string(out, "],\"weights\":[");
    write_bytes(out, state->weights.bytes, state->weights.length);
    write_string(out, "]}");
    return !state->weights.error;
}

static uint32_t thread_of(struct speedscope_state *state, const struct origin *origin)
{
    const char *const *labels = origin->labels;
    struct thread_key key = {labels[LABEL_HOST],
                             labels[LABEL_TASK],
                             labels[LABEL_EVENT],
                             origin->pid,
                             origin->tid,
                             origin->pid ? NULL : labels[LABEL_PROCESS],
                             origin->tid ? NULL : labels[LABEL_THREAD]};
    uint32_t id = intern(&state->thread_keys, &key, sizeof key);
    if (id == NO_ID || (id == state->threads.count &&
                        !sym_vector_push(&state->threads, (struct thread_profile){0})))
        return NO_ID;
    state->threads.items[id].origin = origin;
    return id;
}

/* The busiest thread is first, since speedscope opens that. */
static int compare_places(const void *left, const void *right)
{
    const struct placed_entry *a = left, *b = right;
    int order = sym_compare_keys(&b->thread_sum, &a->thread_sum);
    order = order ? order : sym_compare_keys(&a->thread, &b->thread);
    order = order ? order : sym_compare_keys(&a->time_ns, &b->time_ns);
    return order ? order : sym_compare_keys(&a->index, &b->index);
}

static bool sort_by_thread(struct speedscope_state *state, const struct tables *tables)
{
    for (size_t i = 0; i < tables->timeline.count; i++) {
        const struct entry *entry = &tables->timeline.items[i];
        uint32_t thread = thread_of(state, tables_origin(tables, entry->origin));
        if (thread == NO_ID ||
            !sym_vector_push(&state->order, (struct placed_entry){0, thread, entry->time_ns, i}))
            return false;
        state->threads.items[thread].sum += weighing_value(&state->weighing, entry);
    }
    for (size_t i = 0; i < state->order.count; i++)
        state->order.items[i].thread_sum = state->threads.items[state->order.items[i].thread].sum;
    sym_vector_sort(&state->order, compare_places);
    return true;
}

static bool finish(struct view *view)
{
    struct speedscope_state *state = view->state;
    struct writer *out = view->out;
    state->weighing = weighing_of(view->tables);
    if (!sort_by_thread(state, view->tables))
        return false;
    write_text(out, "{\"$schema\":", "https://www.speedscope.app/file-format-schema.json");
    write_format(out, ",\"exporter\":\"symtool@%s\"", sym_version());
    if (view->title)
        write_text(out, ",\"name\":", view->title);
    write_string(out, ",\"activeProfileIndex\":0,\"profiles\":[");
    for (size_t place = 0; place < state->order.count;)
        if (!write_thread(view, &place))
            return false;
    write_string(out, "],\n\"shared\":{\"frames\":[");
    for (size_t i = 0; i < state->frames.entries.count && writer_flush_if_full(out); i++) {
        const struct shared_frame *frame = state->frames.entries.items[i].bytes;
        write_text(out, i ? ",\n{\"name\":" : "\n{\"name\":", frame->name);
        if (frame->file)
            write_text(out, ",\"file\":", frame->file);
        write_char(out, '}');
    }
    write_string(out, "]}}\n");
    return true;
}

static void free_state(void *pointer)
{
    struct speedscope_state *state = pointer;
    intern_table_free(&state->names);
    intern_table_free(&state->frames);
    intern_table_free(&state->thread_keys);
    sym_map_free(&state->frame_indexes);
    sym_vector_free(&state->threads);
    sym_vector_free(&state->order);
    writer_free(&state->weights);
}

const struct format speedscope_format = {
    .name = "speedscope",
    .suffix = ".speedscope.json",
    .wants_timeline = true,
    .state_size = sizeof(struct speedscope_state),
    .finish = finish,
    .free_state = free_state,
};
