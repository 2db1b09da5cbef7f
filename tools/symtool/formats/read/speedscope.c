/* speedscope's JSON: frames that all profiles share, and for each thread a profile of weighted
 * samples, or of the moments at which frames open and close. */
#include "cli/messages.h"
#include "formats/read/documents.h"
#include "formats/read/labels.h"
#include "formats/text/scan.h"
#include "formats/write/weighing.h"

#include <libsym/kit/text.h>

#define ESTIMATE_MARK (NO_ID - 1) /* in place of a frame */

struct speedscope {
    struct printed_stack *stack;
    SYM_VECTOR(uint32_t) frames; /* the profile's numbers for the shared frames */
    SYM_VECTOR(uint32_t) open;   /* the same for the stack in hand, root first */
    bool is_own;                 /* symtool wrote it */
    long double count_factor;
    /* Of the profile in hand: */
    struct origin origin;
    long double unit_ns; /* 0 unless it is of time */
};

static const char *language_of(const char *file)
{
    static const char *const endings[][2] = {
        {".py", "python"},      {".rb", "ruby"},        {".php", "php"},   {".js", "javascript"},
        {".mjs", "javascript"}, {".cjs", "javascript"}, {".java", "java"}, {".cs", "dotnet"},
    };
    for (size_t i = 0; file && i < SYM_COUNT(endings); i++)
        if (sym_ends_with(file, endings[i][0]))
            return endings[i][1];
    return file && sym_starts_with(file, "<frozen ") ? "python" : NULL;
}

static uint32_t add_frame(struct speedscope *reader, const json_t *object)
{
    const char *file = json_text_of(object, "file");
    char *name = strdup(json_text_of(object, "name") ?: "");
    if (!name)
        return NO_ID;
    double line = json_number_value(json_object_get(object, "line"));
    struct sym_frame frame = {.file = file && *file ? file : NULL,
                              .language = language_of(file),
                              .line = line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0};
    if (frame.language)
        frame.kind = strcmp(frame.language, "java") && strcmp(frame.language, "dotnet")
                         ? SYM_KIND_INTERPRETED
                         : SYM_KIND_JIT;
    uint32_t id = ESTIMATE_MARK;
    if (!reader->is_own || strcmp(name, ESTIMATED_LABEL) != 0) {
        label_parse(reader->stack, name, &frame);
        id = profile_add_frame(reader->stack->import->profile, &frame);
    }
    free(name);
    return id;
}

static bool read_frames(struct speedscope *reader, const char *list)
{
    for (const char *item = json_first(list); item; item = json_next(item)) {
        json_t *object = json_load_at(item);
        bool is_sound = json_is_object(object);
        uint32_t id = is_sound ? add_frame(reader, object) : 0;
        json_decref(object);
        if (id == NO_ID || !sym_vector_push(&reader->frames, id))
            reader->stack->import->error = SYM_ENOMEM;
        if (!is_sound || reader->stack->import->error)
            return false;
    }
    return list;
}

static bool open_frame(struct speedscope *reader, const char *at)
{
    long double index = json_number_at(at, -1);
    if (index < 0 || index >= reader->frames.count)
        return false;
    if (!sym_vector_push(&reader->open, reader->frames.items[(size_t)index]))
        reader->stack->import->error = SYM_ENOMEM;
    return !reader->stack->import->error;
}

static void add_sample(struct speedscope *reader, long double weight)
{
    struct sample sample = {reader->origin};
    if (!(weight > 0))
        return;
    if (reader->unit_ns) {
        sample.weight_ns = count_scaled(weight, reader->unit_ns);
    } else {
        sample.count = count_scaled(weight, reader->count_factor);
        sample.weight = sample.origin.labels[LABEL_UNIT] ? sample.count : 0;
    }
    for (size_t i = reader->open.count; i--;) {
        if (reader->open.items[i] == ESTIMATE_MARK)
            sample.origin.flags |= ORIGIN_ESTIMATED;
        else
            printed_push_frames(reader->stack, (struct frame_list){&reader->open.items[i], 1});
    }
    printed_add(reader->stack, &sample);
    import_show_progress(reader->stack->import);
}

static bool read_samples(struct speedscope *reader, const char *samples, const char *weights)
{
    const char *weight = json_first(weights), *sample = json_first(samples);
    for (; sample && weight && !reader->stack->import->error;
         sample = json_next(sample), weight = json_next(weight)) {
        reader->open.count = 0;
        for (const char *index = json_first(sample); index; index = json_next(index))
            if (!open_frame(reader, index))
                return false;
        long double amount = json_number_at(weight, -1);
        if (amount < 0 || *sample != '[')
            return false;
        add_sample(reader, amount);
    }
    return samples && !sample && !weight;
}

/* A frame that closes while others are open inside it ends those too. */
static bool close_frame(struct speedscope *reader, const char *at)
{
    if (!open_frame(reader, at))
        return false;
    uint32_t frame = reader->open.items[--reader->open.count];
    while (reader->open.count)
        if (reader->open.items[--reader->open.count] == frame)
            return true;
    return false;
}

static bool read_events(struct speedscope *reader, const char *events, const char *end)
{
    long double last = 0;
    reader->open.count = 0;
    for (const char *event = json_first(events); event && !reader->stack->import->error;
         event = json_next(event)) {
        const char *type = json_find(event, "type"), *frame = json_find(event, "frame");
        long double now = json_number_at(json_find(event, "at"), last);
        if (reader->open.count)
            add_sample(reader, now - last);
        last = now;
        if (!type || !(matches(type, "\"O\"") ? open_frame : close_frame)(reader, frame))
            return false;
    }
    if (reader->open.count)
        add_sample(reader, json_number_at(end, last) - last);
    return true;
}

/* Cuts the text at the last `separator`, and gives what followed it; or NULL. */
static char *cut_last(char *text, const char *separator, const char *pattern)
{
    char *found = NULL;
    for (char *at = text; (at = strstr(at, separator)); at++)
        found = at;
    if (!found || !matches(found + strlen(separator), pattern))
        return NULL;
    *found = '\0';
    return found + strlen(separator);
}

static int32_t cut_id(char *text)
{
    const char *digits = cut_last(text, " ", "%d$");
    return digits ? (int32_t)strtoul(digits, NULL, 10) : 0;
}

/* symtool's "PROCESS[ PID][, THREAD[ TID]][, on HOST][: EVENT][, in UNIT]". A process's own name
 * may hold a colon or end in a number, so IDs and events are looked for only beside a thread. */
static void parse_own_name(char *name, struct origin *origin)
{
    const char **labels = origin->labels;
    labels[LABEL_UNIT] = cut_last(name, ", in ", "%w$") ?: labels[LABEL_UNIT];
    char *thread = strstr(name, ", ");
    labels[LABEL_PROCESS] = name;
    if (!thread)
        return;
    labels[LABEL_EVENT] = cut_last(thread, ": ", "%a%r$");
    labels[LABEL_HOST] = cut_last(thread, ", on ", "%w$");
    if (*thread) {
        cut_last(thread, " and ", "%d other name");
        origin->tid = cut_id(thread + 2);
        labels[LABEL_THREAD] = strcmp(thread + 2, "thread") ? thread + 2 : NULL;
        *thread = '\0';
    }
    origin->pid = cut_id(name);
}

static long double unit_in_ns(const char *unit)
{
    static const char *const units[] = {"\"nanoseconds\"", "\"microseconds\"", "\"milliseconds\"",
                                        "\"seconds\""};
    long double ns = 1;
    for (size_t i = 0; unit && i < SYM_COUNT(units); i++, ns *= 1000)
        if (sym_starts_with(unit, units[i]))
            return ns;
    return 0;
}

static bool read_profile(struct speedscope *reader, const char *profile)
{
    const char *unit = json_find(profile, "unit"), *events = json_find(profile, "events");
    json_t *title = json_load_at(json_find(profile, "name"));
    char *name = strdup(json_string_value(title) ?: "");
    json_decref(title);
    if (!name) {
        reader->stack->import->error = SYM_ENOMEM;
        return false;
    }
    reader->unit_ns = unit_in_ns(unit);
    reader->origin =
        (struct origin){.labels[LABEL_UNIT] = unit && matches(unit, "\"bytes\"") ? "bytes" : NULL};
    if (reader->is_own)
        parse_own_name(name, &reader->origin);
    else
        reader->origin.labels[LABEL_THREAD] = *name ? name : NULL;
    bool is_sound =
        events ? read_events(reader, events, json_find(profile, "endValue"))
               : read_samples(reader, json_find(profile, "samples"), json_find(profile, "weights"));
    free(name);
    return is_sound;
}

static long double find_count_factor(const char *profiles, const char *input)
{
    struct count_scale scale = {0};
    for (const char *profile = json_first(profiles); profile; profile = json_next(profile)) {
        if (unit_in_ns(json_find(profile, "unit")))
            continue;
        for (const char *at = json_first(json_find(profile, "weights")); at; at = json_next(at))
            count_scale_add(&scale, json_number_at(at, 0));
        for (const char *at = json_first(json_find(profile, "events")); at; at = json_next(at))
            count_scale_add(&scale, json_number_at(json_find(at, "at"), 0));
    }
    return count_scale_finish(&scale, input);
}

int speedscope_read(struct printed_stack *stack, const char *document)
{
    struct import *import = stack->import;
    const char *profiles = json_find(document, "profiles"),
               *exporter = json_find(document, "exporter");
    struct speedscope reader = {stack, .is_own = exporter && matches(exporter, "\"symtool@"),
                                .count_factor = find_count_factor(profiles, import->name)};
    bool is_sound = read_frames(&reader, json_find(json_find(document, "shared"), "frames"));
    for (const char *at = json_first(profiles); is_sound && at; at = json_next(at))
        is_sound = read_profile(&reader, at);
    sym_vector_free(&reader.frames);
    sym_vector_free(&reader.open);
    if (is_sound || import->error)
        return STATUS_OK;
    return message_error("%s is damaged: its frames, samples and weights don't fit together; get a "
                         "good copy",
                         import->name);
}
