/* The JSON Lines that symtool writes. Frames repeat, and are most of the text, so each is cut out
 * of its line and parsed only the first time that it comes. */
#include "formats/read/json_text.h"
#include "formats/read/printed.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"
#include "profile/bounded.h"
#include "profile/custom_labels.h"
#include "profile/marks.h"

#include <libsym/kit/text.h>

#define FRAMES_KEY "\"frames\""

struct json_lines {
    struct printed_stack stack;  /* first, for parse_frame() */
    json_t *frame;               /* holds the strings of the last frame that was parsed */
    char raw[BOUNDED_NAME_SIZE]; /* and this one of them */
    SYM_VECTOR(char) rest;       /* the line without its frames */
};

/* Just inside the bracket of the object's array of frames, or NULL. */
static const char *find_frames(const char *at)
{
    if (!scan(&at, "~{"))
        return NULL;
    while (at && *(at += strcspn(at, "\"{["))) {
        if (scan(&at, FRAMES_KEY "~:~["))
            return at;
        at = *at == '"' ? json_skip_string(at) : json_skip_container(at);
    }
    return NULL;
}

static uint64_t number_of(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    double value = json_number_value(number);
    if (value <= 0 || value >= (double)INT64_MAX)
        return 0;
    /* Tools that rewrite JSON may turn 1 into 1.0. */
    return json_is_integer(number) ? (uint64_t)json_integer_value(number) : (uint64_t)value;
}

static uint8_t flags_of(const json_t *names)
{
    uint8_t flags = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        for (size_t j = 0; name && j < SYM_COUNT(frame_flag_names); j++)
            flags |= strcmp(name, frame_flag_names[j]) ? 0 : 1 << j;
    }
    return flags;
}

static bool parse_frame(struct printed_stack *stack, char *text, struct sym_frame *frame)
{
    struct json_lines *reader = (struct json_lines *)stack;
    json_decref(reader->frame);
    const json_t *object = reader->frame = json_loads(text, 0, NULL);
    const char *address = json_text_of(object, "address"), *color = json_text_of(object, "color");
    const char *kind = json_text_of(object, "kind"), *reason = json_text_of(object, "reason");
    *frame = (struct sym_frame){
        .function = json_text_of(object, "function"),
        .raw = json_text_of(object, "raw"),
        .file = json_text_of(object, "file"),
        .module = json_text_of(object, "module"),
        .build_id = json_text_of(object, "build_id"),
        .language = json_text_of(object, "language"),
        .line = (uint32_t)number_of(object, "line"),
        .color = color && *color == '#' ? (uint32_t)strtoul(color + 1, NULL, 16) & 0xffffff : 0,
        .reason = reason ? reason_named(reason) : 0,
        .flags = flags_of(json_object_get(object, "flags")),
    };
    uint64_t value;
    if (address && scan(&address, "%x$", &value))
        frame->address = value;
    for (unsigned i = 0; kind && i <= SYM_KIND_GAP; i++)
        if (!strcmp(kind, sym_kind_name(i)))
            frame->kind = (uint8_t)i;
    const char *start = json_text_of(object, "function_address");
    if (start && frame_may_be_bounded(frame) && scan(&start, "%x$", &value))
        frame_set_bounds(frame, value, reader->raw);
    return json_is_object(object);
}

/* Returns where the array's closing bracket is, or NULL. */
static const char *push_frames(struct json_lines *reader, const char *at)
{
    for (at = skip_blanks(at); *at == '{'; scan(&at, "~,~")) {
        const char *end = json_skip_container(at);
        if (!end || !printed_push_text(&reader->stack, at, (size_t)(end - at), parse_frame))
            return NULL;
        at = end;
    }
    return matches(at, "~]") ? at : NULL;
}

static json_t *parse_rest(struct json_lines *reader, const char *text, const char *frames,
                          const char *after)
{
    size_t head = (size_t)(frames - text), tail = strlen(after);
    if (!sym_vector_reserve(&reader->rest, head + tail + 1) || !reader->rest.items) {
        reader->stack.import->error = SYM_ENOMEM;
        return NULL;
    }
    memcpy(mempcpy(reader->rest.items, text, head), after, tail + 1);
    return json_loadb(reader->rest.items, head + tail, 0, NULL);
}

static enum line_result take(void *state, const struct line *line)
{
    struct json_lines *reader = state;
    const char *text = skip_blanks(*line->text == '{' ? line->text : prefixes_skip(line->text));
    if (!*text)
        return LINE_TAKEN;
    reader->stack.frames.count = 0;
    const char *frames = find_frames(text), *after = frames ? push_frames(reader, frames) : NULL;
    json_t *object = after ? parse_rest(reader, text, frames, after) : NULL;
    if (!object)
        return LINE_SKIPPED;
    const json_t *cpu = json_object_get(object, "cpu_percent");
    if (!json_is_number(cpu) || !is_cpu_percent((float)json_number_value(cpu)))
        cpu = NULL;
    struct sample sample = {
        .origin = {.pid = (int32_t)number_of(object, "pid"),
                   .tid = (int32_t)number_of(object, "tid"),
                   .flags =
                       (json_is_true(json_object_get(object, "gil")) ? ORIGIN_HOLDS_LOCK : 0) |
                       (json_is_true(json_object_get(object, "deadlocked")) ? ORIGIN_DEADLOCKED
                                                                            : 0) |
                       (cpu ? ORIGIN_HAS_CPU : 0) |
                       (json_is_true(json_object_get(object, "estimated")) ? ORIGIN_ESTIMATED : 0),
                   .cpu_percent = (float)json_number_value(cpu)},
        .time_ns = number_of(object, "time_ns"),
        .count = number_of(object, "count"),
        .weight_ns = number_of(object, "weight_ns"),
        .weight = number_of(object, "weight"),
    };
    for (size_t i = 0; i < LABEL_COUNT; i++)
        sample.origin.labels[i] = json_text_of(object, label_name(i));
    struct custom_labels custom;
    custom.text[0] = '\0';
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(object, label_name(LABEL_CUSTOM)), key, value)
        custom_labels_add(&custom, key, json_string_value(value) ?: "");
    sample.origin.labels[LABEL_CUSTOM] = *custom.text ? custom.text : NULL;
    bool counted = sample.count || !json_object_get(object, "count");
    if (counted)
        printed_add(&reader->stack, &sample);
    json_decref(object);
    return counted ? LINE_TAKEN : LINE_SKIPPED;
}

static bool claims(const char *text)
{
    const char *frames = strchr(text, '{') ? find_frames(prefixes_skip(text)) : NULL;
    return frames && strstr(frames, "\"kind\"");
}

static void *open_json_lines(struct import *import)
{
    struct json_lines *reader = calloc(1, sizeof *reader);
    if (reader)
        reader->stack.import = import;
    return reader;
}

static int close_json_lines(void *state, bool complete)
{
    struct json_lines *reader = state;
    (void)complete;
    json_decref(reader->frame);
    sym_vector_free(&reader->rest);
    printed_stack_free(&reader->stack);
    free(reader);
    return STATUS_OK;
}

const struct line_reader json_lines_reader = {"JSON Lines", claims, open_json_lines, take,
                                              close_json_lines};
