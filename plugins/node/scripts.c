#include "scripts.h"

#include <libsym/kit/clock.h>
#include <limits.h>

#define MAX_SOURCE (128U << 20)
#define MAX_MAP_FILE (256 << 20)
#define NO_FILE "<eval>"
#define LAST_LINES 4 /* that a comment for tools may be among */

static bool ends_line(const uint16_t *source, size_t at)
{
    uint16_t c = source[at]; /* a NUL follows the last */
    return c == '\n' || (c == '\r' && source[at + 1] != '\n') || (c | 1) == 0x2029;
}

static bool find_lines(struct script *script, const uint16_t *source, size_t length)
{
    if (!sym_vector_push(&script->line_starts, 0))
        return false;
    for (size_t i = 0; i < length; i++)
        if (ends_line(source, i) && !sym_vector_push(&script->line_starts, i + 1))
            return false;
    return true;
}

/* The URL that follows `comment`, for the caller to free. NULL if there is none. */
static char *find_url(struct heap *heap, const struct script *script, const uint16_t *source,
                      size_t length, const char *comment)
{
    size_t count = script->line_starts.count;
    for (size_t line = count; line-- && count - line <= LAST_LINES;) {
        size_t start = script->line_starts.items[line], matched = 0;
        while (comment[matched] && source[start + matched] == comment[matched])
            matched++;
        if (comment[matched])
            continue;
        size_t end = start += matched;
        while (end < length && source[end] > ' ')
            end++;
        size_t capacity = 3 * (end - start) + 1;
        char *url = malloc(capacity);
        if (heap_allocated(heap, url)) {
            struct sym_text text = sym_text_in(url, capacity);
            sym_text_add_utf16(&text, source + start, end - start);
        }
        return url;
    }
    return NULL;
}

/* A map that was written after the process began may be that of a later build. The start is known
 * only to a clock tick, and never too late. */
static bool predates_process(const struct runtime *runtime, uint64_t changed_ns)
{
    struct sym_process_info info = {.size = sizeof info};
    runtime->host->process_info(runtime->process, &info);
    return changed_ns <= info.started_ns + 20 * SYM_MILLISECOND_NS;
}

static struct source_map *read_map_file(const struct runtime *runtime, const char *path,
                                        bool *starved)
{
    char *json = NULL;
    size_t size;
    uint64_t changed_ns;
    int error = *path == '/' ? runtime->host->load_file(runtime->process, path, MAX_MAP_FILE, &json,
                                                        &size, &changed_ns)
                             : SYM_ENOENT;
    *starved = error == SYM_ENOMEM;
    struct source_map *map = !error && predates_process(runtime, changed_ns)
                                 ? source_map_parse(json, size, path, starved)
                                 : NULL;
    free(json);
    return map;
}

static void load_map(struct heap *heap, struct script *script, char *url)
{
    bool starved = false;
    char *encoded = sym_starts_with(url, "data:") ? strstr(url, ";base64,") : NULL;
    if (encoded) {
        script->map = source_map_decode(encoded + strlen(";base64,"), script->file, &starved);
    } else {
        char buffer[PATH_MAX];
        struct sym_text path = sym_text_in(buffer, sizeof buffer);
        url_resolve(url, script->file, &path);
        script->map = read_map_file(heap->walker->runtime, buffer, &starved);
    }
    heap_allocated(heap, !starved);
}

static char *read_file_name(struct heap *heap, uint64_t address)
{
    char name[PATH_MAX], path[PATH_MAX];
    struct sym_text text = sym_text_in(name, sizeof name);
    uint64_t string = heap_field(heap, address, SCRIPT_NAME);
    if (heap_is_string(heap, string))
        heap_text(heap, string, &text);
    if (!sym_starts_with(name, "file:///"))
        return strdup(*name ? name : NO_FILE);
    text = sym_text_in(path, sizeof path);
    url_resolve(name, "", &text);
    return strdup(path);
}

struct script *script_read(struct heap *heap, uint64_t address)
{
    struct script *script = calloc(1, sizeof *script);
    heap_allocated(heap, script);
    if (!script)
        return NULL;
    script->first_line = heap_integer(heap, address, SCRIPT_LINE_OFFSET);
    script->file = read_file_name(heap, address);
    heap_allocated(heap, script->file);
    return script;
}

static void forget_text(struct script *script)
{
    sym_vector_free(&script->line_starts);
    classes_free(&script->classes);
    source_map_destroy(script->map);
    script->map = NULL;
}

void script_read_text(struct heap *heap, uint64_t address, struct script *script)
{
    size_t length;
    uint16_t *source =
        heap_units(heap, heap_field(heap, address, SCRIPT_SOURCE), MAX_SOURCE, &length);
    if (heap_end(heap) && length < MAX_SOURCE &&
        heap_allocated(heap, find_lines(script, source, length) &&
                                 classes_find(source, length, &script->classes))) {
        char *url = strcmp(script->file, NO_FILE)
                        ? NULL
                        : find_url(heap, script, source, length, "//# sourceURL=");
        if (url) {
            free(script->file);
            script->file = url;
        }
        url = find_url(heap, script, source, length, "//# sourceMappingURL=");
        if (url)
            load_map(heap, script, url);
        free(url);
    }
    free(source);
    if (heap->reader.failed)
        forget_text(script);
    heap->walker->runtime->cached_bytes += sym_vector_bytes(&script->line_starts) +
                                           sym_vector_bytes(&script->classes.spans) +
                                           source_map_bytes(script->map);
}

static uint64_t script_key(const struct walker *walker, const struct identity *identity)
{
    struct identity whole = {.ids = identity->ids >> 32, .source_length = identity->source_length};
    return identity_key(walker, &whole);
}

struct script *script_known(const struct walker *walker, const struct identity *identity)
{
    return sym_map_get_pointer(&walker->runtime->scripts, script_key(walker, identity));
}

struct script *script_keep(struct walker *walker, const struct identity *identity,
                           struct script *script)
{
    struct runtime *runtime = walker->runtime;
    if (!walker_allocated(
            walker, sym_map_put_pointer(&runtime->scripts, script_key(walker, identity), script))) {
        script_destroy(script);
        return NULL;
    }
    runtime->cached_bytes += sizeof *script + strlen(script->file);
    return script;
}

void script_destroy(void *pointer)
{
    struct script *script = pointer;
    if (!script)
        return;
    free(script->file);
    forget_text(script);
    free(script);
}

bool script_locate(const struct script *script, int32_t character, struct origin *origin)
{
    *origin = (struct origin){.file = script->file};
    if (character < 0 || !script->line_starts.count)
        return false;
    size_t line = sym_count_up_to(script->line_starts.items, script->line_starts.count,
                                  sizeof(uint64_t), (uint64_t)character) -
                  1;
    origin->place = (struct place){
        (uint32_t)line, (uint32_t)((uint64_t)character - script->line_starts.items[line])};
    if (script->map && source_map_find(script->map, origin->place, origin))
        return true;
    origin->place.line += (uint32_t)script->first_line;
    return origin->place.line < INT32_MAX;
}
