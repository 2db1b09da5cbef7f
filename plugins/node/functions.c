#include "functions.h"

#include "isolate.h"

#include <libsym/kit/clock.h>

#define MAX_NAME 1024
#define ATTEMPTS 3 /* at a reading that the collector may spoil */
#define REREAD_NS (1000 * SYM_MILLISECOND_NS)

static int64_t scope_slot(int64_t index)
{
    return ARRAY_LENGTH + 8 * index;
}

/* After a function's locals come its name and a number, then the name that V8 inferred, and in
 * older versions its first and last character. */
static void read_scope(struct heap *heap, uint64_t scope, struct function *function,
                       struct sym_text *text)
{
    const struct layout *layout = heap->layout;
    int64_t locals = heap_integer(heap, scope, scope_slot(SCOPE_LOCAL_COUNT));
    int64_t at = layout->scope_locals + locals + (locals < MAX_INLINE_NAMES ? locals : 1);
    uint64_t name = heap_field(heap, scope, scope_slot(at));
    if (!is_small_integer(name))
        function->units = heap_text(heap, name, text);
    heap_integer(heap, scope, scope_slot(at + 1));
    uint64_t inferred = heap_field(heap, scope, scope_slot(at + 2));
    if (!text->length && heap_is_string(heap, inferred))
        heap_text(heap, inferred, text);
    at += is_object(inferred) ? 3 : 2;
    function->start = heap_integer(
        heap, scope, scope_slot(layout->scope_locals > SCOPE_START ? SCOPE_START : at));
    heap_require(heap, (uint32_t)function->start <= function->identity.source_length);
}

/* What the source map calls the name that begins at this character, or else `name`. */
static const char *original_name(const struct script *script, int64_t character, const char *name)
{
    struct origin origin;
    return script_locate(script, (int32_t)character, &origin) && origin.name ? origin.name : name;
}

/* A function begins at its parameters, which follow its name. */
static bool name_function(struct walker *walker, struct function *function)
{
    const struct script *script = function->script;
    const char *own = *function->spelling ? function->spelling : "<anonymous>";
    const struct class_name *class =
        function->units ? classes_at(&script->classes, (uint32_t)function->start) : NULL;
    char buffer[2 * MAX_NAME];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    if (class)
        sym_text_add(&text, original_name(script, class->character, class->text));
    if (!class || strcmp(class->text, own) != 0) { /* a constructor has the name of its class */
        sym_text_add(&text, class ? "." : "");
        int64_t spelt_at = function->units ? function->start - (int64_t)function->units : -1;
        sym_text_add(&text, original_name(script, spelt_at, own));
    }
    char *name = strdup(buffer);
    struct origin origin;
    if (script_locate(script, function->start, &origin))
        sym_text_printf(&text, ":%u:%u", origin.place.line + 1, origin.place.column + 1);
    char *raw = strdup(buffer);
    bool succeeded = walker_allocated(walker, name && raw);
    free(succeeded ? function->name : name);
    free(succeeded ? function->raw : raw);
    if (succeeded) {
        function->name = name;
        function->raw = raw;
        function->is_placed = script->line_starts.count;
    }
    return succeeded;
}

static uint64_t read_identity(struct heap *heap, uint64_t shared, struct identity *identity)
{
    heap_type(heap, shared);
    heap_field(heap, shared, heap->layout->shared_script);
    heap_field(heap, shared, heap->layout->shared_literal_id & ~7);
    uint64_t script = identity_read(&heap->reader, heap->layout, shared, identity);
    heap_require(heap, script);
    return script;
}

/* A reading that begins at a function which is known to be alive, or to have been when it was
 * saved. */
struct reading {
    struct heap heap;
    uint64_t shared, script;
};

static struct reading reading_begin(struct walker *walker, const struct identity *identity,
                                    uint64_t saved)
{
    struct reading reading = {saved ? heap_begin_saved(walker) : heap_begin(walker), saved, 0};
    struct heap *heap = &reading.heap;
    if (!saved && walker->isolate) {
        uint64_t script = isolate_find_script(heap, (int32_t)(identity->ids >> 32));
        reading.shared =
            heap_element(heap, heap_field(heap, script, SCRIPT_FUNCTIONS), (uint32_t)identity->ids);
    } else if (!saved) {
        reading.shared = heap->may_change ? 0 : identity->shared;
    }
    struct identity found;
    reading.script = read_identity(heap, reading.shared, &found);
    heap_require(heap, identity_equals(&found, identity));
    return reading;
}

/* These three parts of a function are each read by themselves. They end the reading, and return
 * whether it could be trusted. */
typedef bool part_reader(struct reading *reading, struct function *function);

static bool read_names(struct reading *reading, struct function *function)
{
    struct heap *heap = &reading->heap;
    char buffer[MAX_NAME];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    function->units = 0;
    if ((uint32_t)function->identity.ids) /* else it is the script's top level */
        read_scope(
            heap,
            heap_typed(heap, reading->shared, heap->layout->shared_scope, heap->layout->type_scope),
            function, &text);
    struct script *script = function->script ? NULL : script_read(heap, reading->script);
    if (!heap_end(heap)) {
        script_destroy(script);
        return false;
    }
    if (script)
        function->script = script_keep(heap->walker, &function->identity, script);
    function->spelling = strdup(buffer);
    return walker_allocated(heap->walker, function->script && function->spelling);
}

static bool read_positions(struct reading *reading, struct function *function)
{
    struct heap *heap = &reading->heap;
    struct positions positions = {0};
    positions_read_bytecode(heap, heap_field(heap, reading->shared, SHARED_DATA), &positions);
    if (!heap_end(heap) || !positions.digest) {
        sym_vector_free(&positions.rows);
        return !heap->reader.failed;
    }
    function->positions = positions;
    heap->walker->runtime->cached_bytes += sym_vector_bytes(&positions.rows);
    return true;
}

static bool read_text(struct reading *reading, struct function *function)
{
    script_read_text(&reading->heap, reading->script, function->script);
    return !reading->heap.reader.failed;
}

/* From what the plan saved if that is enough, and otherwise from the live heap. */
static bool read_part(struct walker *walker, const struct identity *identity, part_reader *read,
                      struct function *function)
{
    uint64_t saved = saved_shared(walker, identity);
    for (int attempt = !saved; attempt <= ATTEMPTS && !walker->error; attempt++) {
        struct reading reading = reading_begin(walker, identity, attempt ? 0 : saved);
        if (read(&reading, function))
            return true;
        if (attempt && (reading.heap.is_gone || !reading.heap.may_change || !walker->isolate))
            break;
    }
    return false;
}

/* Reads what a function lacks. V8 makes the position tables of the functions in its snapshot only
 * when it needs them. */
static void complete(struct walker *walker, const struct identity *identity,
                     struct function *function)
{
    struct script *script = function->script;
    if (!function->positions.digest)
        read_part(walker, identity, read_positions, function);
    if (!script->line_starts.count && walker->moment_ns >= script->reread_ns) {
        read_part(walker, identity, read_text, function);
        script->reread_ns = walker->moment_ns + REREAD_NS;
    }
    function->reread_ns = walker->error ? 0 : walker->moment_ns + REREAD_NS;
    script->reread_ns = walker->error ? 0 : script->reread_ns;
}

static struct function *create(struct walker *walker, const struct identity *identity)
{
    struct runtime *runtime = walker->runtime;
    struct function *function = malloc(sizeof *function);
    if (!walker_allocated(walker, function))
        return NULL;
    *function = (struct function){.identity = *identity, .script = script_known(walker, identity)};
    if (read_part(walker, identity, read_names, function)) {
        complete(walker, identity, function);
        /* A name without its class or line is better than none only if there is no other hope. */
        if ((function->script->line_starts.count || saved_shared(walker, identity)) &&
            name_function(walker, function) &&
            walker_allocated(walker,
                             sym_map_put_pointer(&runtime->functions,
                                                 identity_key(walker, identity), function))) {
            runtime->cached_bytes += sizeof *function + 3 * strlen(function->raw);
            return function;
        }
    }
    function_destroy(function);
    return NULL;
}

const struct function *function_find(struct walker *walker, const struct identity *identity)
{
    struct function *function =
        sym_map_get_pointer(&walker->runtime->functions, identity_key(walker, identity));
    if (!function)
        return identity->ids ? create(walker, identity) : NULL;
    if ((!function->positions.digest || !function->is_placed) &&
        walker->moment_ns >= function->reread_ns)
        complete(walker, identity, function);
    if (!function->is_placed && function->script->line_starts.count)
        name_function(walker, function);
    return function;
}

const struct function *function_read(struct heap *heap, uint64_t shared)
{
    struct identity identity;
    read_identity(heap, shared, &identity);
    const struct function *function =
        heap->reader.failed ? NULL : function_find(heap->walker, &identity);
    return heap_require(heap, function && !heap->walker->error) ? function : NULL;
}

void function_destroy(void *pointer)
{
    struct function *function = pointer;
    if (!function)
        return;
    free(function->spelling);
    free(function->name);
    free(function->raw);
    sym_vector_free(&function->positions.rows);
    free(function);
}

static uint32_t intern(struct walker *walker, struct sym_function description)
{
    const struct sym_host *host = walker->runtime->host;
    uint32_t object = 0;
    description.size = sizeof description;
    description.language = description.language ?: LANGUAGE;
    walker->error = walker->error ?: host->intern(host->context, &description, &object);
    return object;
}

void function_emit(struct walker *walker, const struct function *function, uint32_t kind,
                   int32_t character, uint32_t flags)
{
    struct sym_map *objects = &walker->runtime->objects;
    struct origin origin;
    bool has_line =
        script_locate(function->script, character < 0 ? function->start : character, &origin);
    uint64_t key =
        sym_plan_mix(sym_plan_mix(sym_plan_mix(kind, function->is_placed), (uintptr_t)function),
                     (uintptr_t)origin.file);
    uint32_t object = (uint32_t)sym_map_get(objects, key);
    if (!object) {
        object = intern(walker, (struct sym_function){.name = function->name,
                                                      .raw = function->raw,
                                                      .file = origin.file,
                                                      .kind = kind});
        if (object)
            walker_allocated(walker, sym_map_put(objects, key, object));
    }
    flags |= character < 0 || !function->is_placed ? SYM_FRAME_APPROXIMATE : 0;
    walker_emit(walker, sym_location_line(object, has_line ? origin.place.line + 1 : 0, flags));
}

void stub_emit(struct walker *walker, enum stub stub)
{
    static const struct sym_function stubs[STUB_COUNT] = {
        [STUB_BUILTIN] = {.name = "V8 builtin",
                          .language = "native",
                          .kind = SYM_KIND_STUB,
                          .flags = SYM_FRAME_INTERNAL},
        [STUB_REGEXP] = {.name = "RegExp", .kind = SYM_KIND_STUB},
        [STUB_WASM] = {.name = "WebAssembly", .kind = SYM_KIND_STUB},
        [STUB_UNLOADED] = {.kind = SYM_KIND_JIT, .reason = SYM_REASON_CODE_UNLOADED},
        [STUB_NOT_CAPTURED] = {.kind = SYM_KIND_JIT, .reason = SYM_REASON_NOT_CAPTURED},
    };
    uint32_t *object = &walker->runtime->stubs[stub];
    if (!*object)
        *object = intern(walker, stubs[stub]);
    walker_emit(walker, sym_location_line(*object, 0, 0));
}
