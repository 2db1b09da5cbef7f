#include "formats/read/raw_dump.h"

#include "cli/messages.h"
#include "cli/unverified.h"
#include "formats/read/tracking.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"

#include <inttypes.h>
#include <jansson.h>
#include <libsym/kit/text.h>
#include <unistd.h>

#define FORMAT_NAME "libsym-raw"
#define FORMAT_VERSION 1

struct raw_dump {
    struct import *import;
    sym_tracker *tracker; /* from the header on */
    uint32_t arch;
    struct sym_arena arena; /* the arrays of the event in hand */
    char problem[256];      /* what is wrong with that event, if anything */
    uint64_t broken;        /* a line that is no JSON, which only the last may be */
    bool warned_of_files;
};

/* The first problem is the one to tell. */
PRINTF_LIKE(2) static void complain(struct raw_dump *dump, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!dump->problem[0])
        vsnprintf(dump->problem, sizeof dump->problem, format, arguments);
    va_end(arguments);
}

static void *allocate(struct raw_dump *dump, size_t count, size_t size)
{
    void *memory = sym_arena_alloc(&dump->arena, count * size);
    if (!memory)
        complain(dump, "there is no memory for it");
    return memory;
}

/* ---- Fields ---- */

static const json_t *field(struct raw_dump *dump, const json_t *object, const char *key,
                           bool required)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_null(value))
        value = NULL;
    if (!value && required)
        complain(dump, "\"%s\" is missing", key);
    return value;
}

/* JSON's numbers lose bits in most languages, so a string may stand for one. */
static uint64_t as_number(struct raw_dump *dump, const json_t *value, const char *key)
{
    if (!value || (json_is_integer(value) && json_integer_value(value) >= 0))
        return (uint64_t)json_integer_value(value);
    double real = json_is_real(value) ? json_real_value(value) : -1;
    if (real >= 0 && real < 0x1p53 && (double)(uint64_t)real == real) /* such as 4242.0 */
        return (uint64_t)real;
    const char *text = json_string_value(value);
    uint64_t number = 0;
    if (!text || text[0] != '0' || (text[1] | 0x20) != 'x' || !scan(&text, "%x$", &number))
        complain(dump, "\"%s\" takes whole numbers from 0 up, or strings such as \"0x7f00\"", key);
    return number;
}

static uint64_t get_number(struct raw_dump *dump, const json_t *object, const char *key,
                           bool required)
{
    return as_number(dump, field(dump, object, key, required), key);
}

static int32_t get_id(struct raw_dump *dump, const json_t *object, const char *key, bool required)
{
    uint64_t id = get_number(dump, object, key, required);
    if (id > INT32_MAX)
        complain(dump, "\"%s\" is too large for an ID", key);
    return (int32_t)(id & INT32_MAX);
}

static const json_t *get_typed(struct raw_dump *dump, const json_t *object, const char *key,
                               json_type type, const char *description)
{
    const json_t *value = field(dump, object, key, false);
    if (!value || json_typeof(value) == type)
        return value;
    complain(dump, "\"%s\" must be %s", key, description);
    return NULL;
}

static const char *get_text(struct raw_dump *dump, const json_t *object, const char *key)
{
    return json_string_value(get_typed(dump, object, key, JSON_STRING, "a string"));
}

static bool get_flag(struct raw_dump *dump, const json_t *object, const char *key, bool otherwise)
{
    const json_t *value = field(dump, object, key, false);
    if (value && !json_is_boolean(value))
        complain(dump, "\"%s\" must be true or false", key);
    return value ? json_is_true(value) : otherwise;
}

/* ---- Samples ---- */

static const uint64_t *get_chain(struct raw_dump *dump, const json_t *object, const char *key,
                                 size_t *count)
{
    const json_t *array = get_typed(dump, object, key, JSON_ARRAY, "an array of addresses");
    size_t size = json_array_size(array);
    uint64_t *chain = size ? allocate(dump, size, sizeof *chain) : NULL;
    *count = chain ? size : 0;
    for (size_t i = 0; i < *count; i++)
        chain[i] = as_number(dump, json_array_get(array, i), key);
    return chain;
}

/* -1 for one that unwinding doesn't use. */
static int register_number(uint32_t arch, const char *name)
{
    static const char *const x86[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"};
    bool arm = arch == SYM_ARCH_ARM64;
    if (!strcmp(name, "pc") || !strcmp(name, "rip"))
        return SYM_REGISTER_PC;
    if (!strcmp(name, "sp"))
        return arm ? SYM_ARM64_SP : SYM_X86_RSP;
    if (!strcmp(name, "fp"))
        return arm ? SYM_ARM64_FP : SYM_X86_RBP;
    uint64_t number;
    if (arm)
        return !strcmp(name, "lr")                                      ? SYM_ARM64_LR
               : scan(&name, "x%u$", &number) && number <= SYM_ARM64_LR ? (int)number
                                                                        : -1;
    for (size_t i = 0; i < SYM_COUNT(x86); i++)
        if (!strcmp(name, x86[i]))
            return (int)i;
    return scan(&name, "r%u$", &number) && number >= SYM_X86_R8 && number <= 15 ? (int)number : -1;
}

static void read_registers(struct raw_dump *dump, const json_t *object,
                           struct sym_registers *registers)
{
    json_t *all = (json_t *)get_typed(dump, object, "registers", JSON_OBJECT, "an object"), *value;
    const char *name;
    json_object_foreach(all, name, value)
    {
        int number = register_number(dump->arch, name);
        if (number >= 0 && !json_is_null(value)) {
            registers->value[number] = as_number(dump, value, name);
            registers->known |= UINT64_C(1) << number;
        }
    }
    if (all && dump->arch == SYM_ARCH_OTHER)
        complain(dump, "registers can be unwound only for x86_64 and arm64, so give \"chain\"");
    if (all && !(registers->known >> SYM_REGISTER_PC))
        complain(dump, "\"registers\" lacks \"pc\"");
}

static struct sym_window read_window(struct raw_dump *dump, const json_t *object)
{
    const char *digits = get_text(dump, object, "bytes");
    size_t length = digits ? strlen(digits) : 0;
    uint8_t *bytes = allocate(dump, length / 2, 1);
    bool good = digits && length % 2 == 0;
    for (size_t i = 0; good && bytes && i < length / 2; i++) {
        int high = hex_digit(digits[2 * i]), low = hex_digit(digits[2 * i + 1]);
        good = high >= 0 && low >= 0;
        bytes[i] = (uint8_t)(16 * high + low);
    }
    if (!good)
        complain(dump, "a window's \"bytes\" must be a string with two hexadecimal digits a byte");
    return (struct sym_window){get_number(dump, object, "address", true), length / 2, bytes};
}

static void read_sample(struct raw_dump *dump, const json_t *object, struct sym_sample *sample)
{
    sample->thread_pointer = get_number(dump, object, "thread_pointer", false);
    sample->pac_mask = get_number(dump, object, "pac_mask", false);
    sample->user_chain = get_chain(dump, object, "chain", &sample->user_count);
    sample->kernel_chain = get_chain(dump, object, "kernel_chain", &sample->kernel_count);
    sample->flags = get_flag(dump, object, "frame_pointers", false) ? SYM_SAMPLE_FRAME_POINTERS : 0;
    read_registers(dump, object, &sample->registers);
    const json_t *array = get_typed(dump, object, "windows", JSON_ARRAY, "an array");
    size_t count = json_array_size(array);
    struct sym_window *windows = count ? allocate(dump, count, sizeof *windows) : NULL;
    for (size_t i = 0; windows && i < count; i++)
        windows[sample->window_count++] = read_window(dump, json_array_get(array, i));
    sample->windows = windows;
    if (!sample->user_count && !sample->kernel_count && !sample->registers.known)
        complain(dump, "a sample needs \"chain\", \"kernel_chain\" or \"registers\"");
    if (sample->user_count && sample->registers.known)
        complain(dump, "a sample has either \"chain\" or \"registers\"");
}

/* ---- Events ---- */

/* With --sysroot, the user vouches for the files. A jitdump is judged by the library. */
static void doubt_file(struct raw_dump *dump, struct sym_mapping *mapping)
{
    if ((mapping->build_id && *mapping->build_id) || dump->import->symbols->sysroot ||
        mapping->flags != SYM_MAPPING_EXECUTABLE || !mapping->path ||
        sym_ends_with(mapping->path, ".dump") || access(mapping->path, F_OK))
        return;
    mapping->flags |= SYM_MAPPING_UNVERIFIED;
    if (!dump->warned_of_files)
        warn_of_unverified_file(dump->import->name, mapping->path);
    dump->warned_of_files = true;
}

static void read_mapping(struct raw_dump *dump, const json_t *object, struct sym_mapping *mapping)
{
    mapping->start = get_number(dump, object, "start", true);
    mapping->end = get_number(dump, object, "end", true);
    mapping->offset = get_number(dump, object, "offset", false);
    mapping->path = get_text(dump, object, "path");
    mapping->build_id = get_text(dump, object, "build_id");
    mapping->flags = (get_flag(dump, object, "executable", true) ? SYM_MAPPING_EXECUTABLE : 0) |
                     (get_flag(dump, object, "removed", false) ? SYM_MAPPING_REMOVED : 0);
    if (mapping->start >= mapping->end)
        complain(dump, "a mapping's \"end\" must be above its \"start\"");
    doubt_file(dump, mapping);
}

/* False for a type that this version doesn't know. */
static bool read_event(struct raw_dump *dump, const json_t *object, const char *type,
                       struct sym_event *event)
{
    static const struct {
        const char *name;
        enum sym_event_type type;
    } types[] = {{"process", SYM_EVENT_EXEC},  {"thread", SYM_EVENT_NAME},
                 {"exit", SYM_EVENT_EXIT},     {"mapping", SYM_EVENT_MAP},
                 {"sample", SYM_EVENT_SAMPLE}, {"lost", SYM_EVENT_LOST}};
    size_t i = 0;
    while (i < SYM_COUNT(types) && strcmp(type, types[i].name) != 0)
        i++;
    if (i == SYM_COUNT(types))
        return false;
    event->type = types[i].type;
    event->pid = get_id(dump, object, "pid", event->type != SYM_EVENT_LOST);
    event->tid = get_id(dump, object, "tid", event->type == SYM_EVENT_NAME) ?: event->pid;
    event->parent_pid = get_id(dump, object, "forked_from", false);
    if (event->type == SYM_EVENT_EXEC && event->parent_pid)
        event->type = SYM_EVENT_FORK;
    event->time_ns = get_number(dump, object, "time_ns", false);
    event->name = get_text(dump, object, event->type == SYM_EVENT_SAMPLE ? "thread" : "name");
    event->count = get_number(dump, object, "count", false);
    event->weight_ns = get_number(dump, object, "weight_ns", false);
    event->weight = get_number(dump, object, "weight", false);
    event->unit = get_text(dump, object, "unit");
    event->event_name = get_text(dump, object, "event");
    event->state = get_text(dump, object, "state");
    return true;
}

static enum line_result take_event(struct raw_dump *dump, const json_t *object, const char *type)
{
    struct sym_event event = {.size = sizeof event};
    if (!read_event(dump, object, type, &event))
        return LINE_SKIPPED;
    struct sym_mapping mapping = {.size = sizeof mapping, .time_ns = event.time_ns};
    struct sym_sample sample = {.size = sizeof sample, .tid = event.tid, .time_ns = event.time_ns};
    event.mapping = &mapping;
    event.sample = &sample;
    if (event.type == SYM_EVENT_MAP)
        read_mapping(dump, object, &mapping);
    if (event.type == SYM_EVENT_SAMPLE)
        read_sample(dump, object, &sample);
    /* The order of the lines counts, whatever their times. */
    if (event.type != SYM_EVENT_SAMPLE)
        event.time_ns = 0;
    if (!dump->problem[0])
        dump->import->error = sym_tracker_event(dump->tracker, &event, SYM_FEED_NOW)
                                  ?: sym_tracker_flush(dump->tracker, 0);
    return LINE_TAKEN;
}

static uint32_t arch_named(const char *name)
{
    if (!strcmp(name, "x86_64") || !strcmp(name, "amd64"))
        return SYM_ARCH_X86_64;
    return !strcmp(name, "arm64") || !strcmp(name, "aarch64") ? SYM_ARCH_ARM64 : SYM_ARCH_OTHER;
}

/* Dumps may be joined, so a header may come again. */
static void take_header(struct raw_dump *dump, const json_t *object)
{
    uint64_t version = get_number(dump, object, "version", true);
    if (version != FORMAT_VERSION)
        complain(dump, "the format's version is %" PRIu64 ", and this symtool reads version %d",
                 version, FORMAT_VERSION);
    field(dump, object, "arch", true);
    const char *arch = get_text(dump, object, "arch");
    if (!arch || dump->problem[0])
        return;
    dump->arch = arch_named(arch);
    tracking_end(dump->import, dump->tracker);
    dump->tracker = tracking_begin(dump->import, SYM_TRACKER_OFFLINE, dump->arch, NULL);
    if (!dump->tracker)
        complain(dump, "there is no memory for it");
}

static bool is_header(const json_t *object)
{
    const char *format = json_string_value(json_object_get(object, "format"));
    return format && !strcmp(format, FORMAT_NAME);
}

static const char *body_of(const char *text)
{
    text = skip_blanks(text);
    return *text == '{' ? text : skip_blanks(prefixes_skip(text));
}

static bool claims(const char *text)
{
    if (!strchr(text, '{') || !strstr(text, FORMAT_NAME))
        return false;
    json_t *object = json_loads(body_of(text), 0, NULL);
    bool claimed = is_header(object);
    json_decref(object);
    return claimed;
}

static enum line_result fail(const struct raw_dump *dump, uint64_t number)
{
    message_error("line %" PRIu64 " of %s: %s; see docs/raw-dump.md for the format", number,
                  dump->import->name, dump->problem);
    return LINE_FAILED;
}

static enum line_result take_object(struct raw_dump *dump, const json_t *object)
{
    if (is_header(object)) {
        take_header(dump, object);
        return LINE_TAKEN;
    }
    if (!dump->tracker)
        return LINE_SKIPPED;
    field(dump, object, "type", true);
    const char *type = get_text(dump, object, "type");
    return type ? take_event(dump, object, type) : LINE_SKIPPED;
}

static enum line_result take(void *state, const struct line *line)
{
    struct raw_dump *dump = state;
    const char *body = body_of(line->text);
    bool unread = !*line->text && line->bytes[0] == '{';
    if (!unread && *body != '{')
        return *body ? LINE_SKIPPED : LINE_TAKEN;
    if (dump->broken)
        return fail(dump, dump->broken);
    json_error_t error;
    json_t *object = json_loads(body, JSON_ALLOW_NUL, &error);
    if (!object) {
        if (!dump->tracker)
            return LINE_SKIPPED;
        if (unread)
            complain(dump, "it is over 16 MiB long, or holds a zero byte");
        if (json_error_code(&error) == json_error_numeric_overflow)
            complain(dump, "a number is over 2^63, so write it as a string such as \"0xffff0000\"");
        complain(dump, "%s", error.text);
        dump->broken = line->number;
        bool cut = line->bytes[line->length - 1] != '\n' && line->length < LINES_LONGEST;
        return cut ? LINE_TAKEN : fail(dump, line->number);
    }
    enum line_result result = take_object(dump, object);
    json_decref(object);
    sym_arena_free(&dump->arena);
    return dump->problem[0] ? fail(dump, line->number) : result;
}

static void *open_dump(struct import *import)
{
    struct raw_dump *dump = calloc(1, sizeof *dump);
    if (dump)
        dump->import = import;
    return dump;
}

static int close_dump(void *state, bool complete)
{
    struct raw_dump *dump = state;
    if (complete && dump->broken)
        message_warning("%s ends in the middle of line %" PRIu64 "; the events before it were read",
                        dump->import->name, dump->broken);
    tracking_end(dump->import, dump->tracker);
    free(dump);
    return STATUS_OK;
}

const struct line_reader raw_dump_reader = {"a raw dump", claims, open_dump, take, close_dump};
