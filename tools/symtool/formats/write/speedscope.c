/* speedscope's own format: a profile for each thread, with its samples in the order of time. */
#include "formats/write/frames.h"
#include "formats/write/names.h"
#include "formats/write/thread_rows.h"
#include "formats/write/weighing.h"

#include <libsym/kit/text.h>

/* speedscope takes frames that differ in anything for different functions, so they have no line. */
struct shared_frame {
    const char *name, *file;
    uint8_t marks;
};

/* A profile has one unit, so a thread has one for each measure. */
struct profile_key {
    struct thread_key thread;
    const char *event;
    uint64_t measure;
};

struct thread_profile {
    struct thread_names names;
    uint32_t measure;
    uint64_t sum;
};

struct placed_entry {
    uint64_t thread_sum, thread, time_ns, index;
};

struct speedscope_state {
    struct weighing weighing;
    struct names names;
    shown_frames shown;
    struct intern_table categories, profile_keys, seen_names;
    SYM_VECTOR(struct shared_frame) frames;
    uint32_t *plain_indexes;        /* for each frame of the tables, without marks: its index + 1 */
    struct sym_map frame_indexes;   /* a function and its marks, or a category -> index + 1 */
    struct sym_map origin_profiles; /* measure and origin -> profile + 1 */
    SYM_VECTOR(struct thread_profile) threads;
    SYM_VECTOR(struct placed_entry) order;
    struct writer weights;
};

static uint32_t add_frame(struct speedscope_state *state, uint64_t key, struct shared_frame frame)
{
    if (!sym_vector_push(&state->frames, frame) ||
        !sym_map_put(&state->frame_indexes, key, state->frames.count))
        return NO_ID;
    return (uint32_t)(state->frames.count - 1);
}

static uint32_t category_index(struct speedscope_state *state, const char *text)
{
    uint32_t id = intern(&state->categories, text, strlen(text));
    if (id == NO_ID)
        return NO_ID;
    uint64_t key = (uint64_t)NO_ID << 32 | id, known = sym_map_get(&state->frame_indexes, key);
    struct shared_frame frame = {state->categories.entries.items[id].bytes};
    return known ? (uint32_t)(known - 1) : add_frame(state, key, frame);
}

static uint32_t function_index(struct speedscope_state *state, struct shown_frame shown)
{
    uint64_t key = (uint64_t)shown.marks << 32 | names_function(&state->names, shown.id);
    uint64_t known = sym_map_get(&state->frame_indexes, key);
    if (known)
        return (uint32_t)(known - 1);
    const struct named_function *function = names_of(&state->names, shown.id);
    return add_frame(state, key,
                     (struct shared_frame){function->label, function->frame->file, shown.marks});
}

static uint32_t index_of(struct speedscope_state *state, struct shown_frame shown)
{
    if (shown.marks)
        return function_index(state, shown);
    if (!state->plain_indexes[shown.id])
        state->plain_indexes[shown.id] = function_index(state, shown) + 1;
    return state->plain_indexes[shown.id] - 1;
}

static bool write_index(struct writer *out, uint32_t index, bool *any)
{
    if (*any)
        write_char(out, ',');
    write_decimal(out, index);
    *any = true;
    return index != NO_ID;
}

static bool write_stack(const struct view *view, const struct entry *entry, bool estimated)
{
    struct speedscope_state *state = view->state;
    char category[CATEGORY_SIZE];
    bool any = false, written = view_show(view, entry->stack, &state->shown);
    write_char(view->out, '[');
    if (weighing_category(&state->weighing, entry, category))
        written &= write_index(view->out, category_index(state, category), &any);
    if (estimated)
        written &= write_index(view->out, category_index(state, ESTIMATED_LABEL), &any);
    for (size_t i = state->shown.count; written && i--;)
        written = write_index(view->out, index_of(state, state->shown.items[i]), &any);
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
static void write_name(struct writer *out, const struct thread_profile *profile,
                       const struct measure *measure)
{
    const struct origin *origin = profile->names.latest;
    const char *const *labels = origin->labels;
    char buffer[1024], others[OTHER_NAMES_SIZE];
    struct sym_text name = sym_text_in(buffer, sizeof buffer);
    sym_text_add(&name, origin_label(origin));
    if (origin->pid)
        sym_text_printf(&name, " %d", origin->pid);
    const char *thread = labels[LABEL_TASK] ? labels[LABEL_TASK] : labels[LABEL_THREAD];
    if (thread || origin->tid)
        sym_text_printf(&name, ", %s", thread ? thread : "thread");
    if (origin->tid)
        sym_text_printf(&name, " %d", origin->tid);
    sym_text_add(&name, thread_names_others(&profile->names, others));
    if (labels[LABEL_HOST])
        sym_text_printf(&name, ", on %s", labels[LABEL_HOST]);
    if (labels[LABEL_EVENT])
        sym_text_printf(&name, ": %s", labels[LABEL_EVENT]);
    /* speedscope has no place for a unit but time and bytes. */
    const char *unit = measure_unit(measure);
    if (measure->by_weight && measure->kind == MEASURE_UNIT &&
        !(labels[LABEL_EVENT] && !strcmp(labels[LABEL_EVENT], unit)))
        sym_text_printf(&name, ", in %s", unit);
    write_text(out, "\"name\":", buffer);
}

static const char *unit_of(const struct measure *measure)
{
    if (measure_is_time(measure))
        return "nanoseconds";
    return strcmp(measure_unit(measure), "bytes") ? "none" : "bytes";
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
    const struct measure *measure = &state->weighing.measures[thread->measure];
    write_name(out, thread, measure);
    write_format(out, ",\"type\":\"sampled\",\"unit\":\"%s\",\"startValue\":0,\"endValue\":",
                 unit_of(measure));
    write_decimal(out, thread->sum);
    write_string(out, ",\"samples\":[");
    state->weights.length = 0;
    for (size_t i = first; i < state->order.count && order[i].thread == order[first].thread; i++) {
        const struct entry *entry = &timeline[order[i].index];
        write_string(out, i > first ? "," : "");
        write_string(&state->weights, i > first ? "," : "");
        struct amount amount = weighing_amount(&state->weighing, entry);
        if (!write_stack(view, entry, amount.estimated))
            return false;
        write_decimal(&state->weights, amount.value);
        writer_flush_if_full(out);
        *place = i + 1;
    }
    write_string(out, "],\"weights\":[");
    write_bytes(out, state->weights.bytes, state->weights.length);
    write_string(out, "]}");
    return !state->weights.error;
}

static uint32_t profile_of(struct speedscope_state *state, uint32_t origin_id, uint32_t measure)
{
    uint64_t place = (uint64_t)measure << 32 | origin_id;
    uint64_t known = sym_map_get(&state->origin_profiles, place);
    if (known)
        return (uint32_t)(known - 1);
    const struct origin *origin = tables_origin(state->weighing.tables, origin_id);
    struct profile_key key = {thread_key_of(origin), origin->labels[LABEL_EVENT], measure};
    uint32_t id = intern(&state->profile_keys, &key, sizeof key);
    if (id == NO_ID ||
        (id == state->threads.count &&
         !sym_vector_push(&state->threads, (struct thread_profile){.measure = measure})))
        return NO_ID;
    return sym_map_put(&state->origin_profiles, place, id + 1) ? id : NO_ID;
}

/* Returns the number of the entry's profile. */
static uint32_t add_to_profile(struct speedscope_state *state, const struct entry *entry)
{
    const struct origin *origin = tables_origin(state->weighing.tables, entry->origin);
    struct amount amount = weighing_amount(&state->weighing, entry);
    uint32_t id = profile_of(state, entry->origin, amount.measure);
    if (id == NO_ID)
        return NO_ID;
    struct thread_profile *profile = &state->threads.items[id];
    profile->sum += amount.value;
    return thread_names_add(&profile->names, &state->seen_names, id, origin) ? id : NO_ID;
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
        uint32_t thread = add_to_profile(state, entry);
        if (thread == NO_ID ||
            !sym_vector_push(&state->order, (struct placed_entry){0, thread, entry->time_ns, i}))
            return false;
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
    state->plain_indexes = calloc(view->tables->frames.entries.count + 1, sizeof(uint32_t));
    if (!state->plain_indexes || !names_build_for(&state->names, view, no_language_sign) ||
        !sort_by_thread(state, view->tables))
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
    for (size_t i = 0; i < state->frames.count && writer_flush_if_full(out); i++) {
        const struct shared_frame *frame = &state->frames.items[i];
        write_string(out, i ? ",\n{\"name\":\"" : "\n{\"name\":\"");
        write_escaped(out, frame->name, ESCAPE_JSON);
        write_string(out, marks_suffix(frame->marks));
        write_char(out, '"');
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
    names_free(&state->names);
    sym_vector_free(&state->shown);
    intern_table_free(&state->categories);
    sym_vector_free(&state->frames);
    intern_table_free(&state->profile_keys);
    intern_table_free(&state->seen_names);
    free(state->plain_indexes);
    sym_map_free(&state->frame_indexes);
    sym_map_free(&state->origin_profiles);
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
