#include "functions.h"

#include <libsym/kit/clock.h>

#define MAX_NAME 1024
#define SCOPE_LOCAL_COUNT 2 /* slots of a ScopeInfo */
#define SCOPE_START 3       /* where the locals begin later than this */
#define MAX_INLINE_NAMES 75 /* from this many locals on, one hash table holds their names */
#define REREAD_NS (1000 * SYM_MILLISECOND_NS)

static int64_t scope_slot(int64_t index)
{
    return ARRAY_LENGTH + 8 * index;
}

struct spelling {
    char buffer[MAX_NAME];
    size_t units; /* of a name that the function was given; 0 for one that V8 inferred */
};

/* After a function's locals come its name and a number, then the name that V8 inferred, and in
 * older versions its first and last character. */
static void read_scope(struct heap *heap, uint64_t scope, struct function *function,
                       struct spelling *spelling)
{
    const struct layout *layout = heap->layout;
    struct sym_text text = sym_text_in(spelling->buffer, sizeof spelling->buffer);
    int64_t locals = heap_integer(heap, scope, scope_slot(SCOPE_LOCAL_COUNT));
    int64_t at = layout->scope_locals + locals + (locals < MAX_INLINE_NAMES ? locals : 1);
    uint64_t name = heap_field(heap, scope, scope_slot(at));
    if (!is_small_integer(name))
        spelling->units = heap_text(heap, name, &text);
    heap_integer(heap, scope, scope_slot(at + 1));
    uint64_t inferred = heap_field(heap, scope, scope_slot(at + 2));
    if (!text.length && heap_is_string(heap, inferred))
        heap_text(heap, inferred, &text);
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
static void name_function(struct heap *heap, struct function *function,
                          const struct spelling *spelling)
{
    const struct script *script = function->script;
    const char *own = *spelling->buffer ? spelling->buffer : "<anonymous>";
    const struct class_name *class =
        spelling->units ? classes_at(&script->classes, (uint32_t)function->start) : NULL;
    char buffer[2 * MAX_NAME];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    if (class)
        sym_text_add(&text, original_name(script, class->character, class->text));
    if (!class || strcmp(class->text, own) != 0) { /* a constructor has the name of its class */
        sym_text_add(&text, class ? "." : "");
        int64_t spelt_at = spelling->units ? function->start - (int64_t)spelling->units : -1;
        sym_text_add(&text, original_name(script, spelt_at, own));
    }
    function->name = strdup(buffer);
    struct origin origin;
    if (script_locate(script, function->start, &origin))
        sym_text_printf(&text, ":%u:%u", origin.place.line + 1, origin.place.column + 1);
    function->raw = strdup(buffer);
    heap_allocated(heap, function->name && function->raw);
}

static void read_function(struct heap *heap, uint64_t shared, uint64_t script,
                          struct function *function)
{
    struct spelling spelling = {0};
    uint64_t scope = heap_typed(heap, shared, heap->layout->shared_scope, heap->layout->type_scope);
    if ((uint32_t)function->identity.ids) /* else it is the script's top level */
        read_scope(heap, scope, function, &spelling);
    positions_read_bytecode(heap, heap_field(heap, shared, SHARED_DATA), &function->positions);
    if (!heap->reader.failed)
        function->script = script_find(heap, script, &function->identity);
    if (heap_verify(heap))
        name_function(heap, function, &spelling);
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

const struct function *function_read(struct heap *heap, uint64_t shared)
{
    struct runtime *runtime = heap->walker->runtime;
    struct identity identity;
    uint64_t script = read_identity(heap, shared, &identity);
    if (heap->reader.failed)
        return NULL;
    uint64_t key = identity_key(heap->walker, &identity);
    struct function *function = sym_map_get_pointer(&runtime->functions, key);
    if (function)
        return function;
    function = calloc(1, sizeof *function);
    if (heap_allocated(heap, function)) {
        function->identity = identity;
        function->read_ns = heap->walker->sample->time_ns;
        read_function(heap, shared, script, function);
    }
    if (heap->reader.failed ||
        !heap_allocated(heap, sym_map_put_pointer(&runtime->functions, key, function))) {
        function_destroy(function);
        return NULL;
    }
    runtime->cached_bytes +=
        sizeof *function + 2 * strlen(function->raw) + sym_vector_bytes(&function->positions.rows);
    return function;
}

/* V8 makes the position tables of the functions in its snapshot only when it needs them. */
static void reread_positions(struct walker *walker, struct function *function, uint64_t shared)
{
    struct heap heap = heap_begin(walker);
    struct identity now;
    struct positions positions = {0};
    function->read_ns = walker->sample->time_ns;
    read_identity(&heap, shared, &now);
    if (heap_require(&heap, identity_equals(&now, &function->identity)))
        positions_read_bytecode(&heap, heap_field(&heap, shared, SHARED_DATA), &positions);
    if (positions.digest && heap_verify(&heap)) {
        function->positions = positions;
        walker->runtime->cached_bytes += sym_vector_bytes(&positions.rows);
    } else {
        sym_vector_free(&positions.rows);
    }
}

const struct function *function_find(struct walker *walker, const struct identity *identity)
{
    struct function *known =
        sym_map_get_pointer(&walker->runtime->functions, identity_key(walker, identity));
    if (known && !known->positions.digest && walker->sample->time_ns > known->read_ns + REREAD_NS)
        reread_positions(walker, known, identity->shared);
    if (known || !identity->ids)
        return known;
    /* What lies there now may be another thread's function, which must not be kept as this one's.
     */
    struct heap heap = heap_begin(walker);
    struct identity now;
    read_identity(&heap, identity->shared, &now);
    heap_require(&heap, identity_equals(&now, identity));
    const struct function *function = function_read(&heap, identity->shared);
    return function && identity_equals(&function->identity, identity) ? function : NULL;
}

void function_destroy(void *pointer)
{
    struct function *function = pointer;
    if (!function)
        return;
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
    uint64_t key = sym_plan_mix(sym_plan_mix(kind, (uintptr_t)function), (uintptr_t)origin.file);
    uint32_t object = (uint32_t)sym_map_get(objects, key);
    if (!object) {
        object = intern(walker, (struct sym_function){.name = function->name,
                                                      .raw = function->raw,
                                                      .file = origin.file,
                                                      .kind = kind});
        if (object)
            walker_allocated(walker, sym_map_put(objects, key, object));
    }
    flags |= character < 0 ? SYM_FRAME_APPROXIMATE : 0;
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
