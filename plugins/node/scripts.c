#include "scripts.h"

#include <libsym/kit/clock.h>
#include <limits.h>
#include <sys/stat.h>

#define MAX_SOURCE (128U << 20)
#define MAX_MAP_FILE (256 << 20)
#define MAP_COMMENT "//# sourceMappingURL="
#define LAST_LINES 4 /* that the comment may be among */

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

/* The caller frees it. NULL if there is none. */
static char *find_map_url(struct heap *heap, const struct script *script, const uint16_t *source,
                          size_t length)
{
    size_t count = script->line_starts.count;
    for (size_t line = count; line-- && count - line <= LAST_LINES;) {
        size_t start = script->line_starts.items[line], matched = 0;
        while (MAP_COMMENT[matched] && source[start + matched] == MAP_COMMENT[matched])
            matched++;
        if (MAP_COMMENT[matched])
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
static bool predates_process(const struct runtime *runtime, const struct stat *status)
{
    struct sym_process_info info = {.size = sizeof info};
    runtime->host->process_info(runtime->process, &info);
    uint64_t changed_ns = (uint64_t)status->st_ctim.tv_sec * 1000 * SYM_MILLISECOND_NS +
                          (uint64_t)status->st_ctim.tv_nsec;
    return changed_ns <= info.started_ns + 20 * SYM_MILLISECOND_NS;
}

static struct source_map *read_map_file(const struct runtime *runtime, const char *path,
                                        bool *starved)
{
    int fd = *path == '/' ? runtime->host->open_file(runtime->process, path) : SYM_ENOENT;
    *starved = fd == SYM_ENOMEM;
    if (fd < 0)
        return NULL;
    struct source_map *map = NULL;
    struct stat status;
    if (!fstat(fd, &status) && status.st_size <= MAX_MAP_FILE &&
        predates_process(runtime, &status)) {
        char *json = malloc((size_t)status.st_size + 1);
        *starved = !json;
        if (json && sym_read_file(fd, 0, json, (size_t)status.st_size))
            map = source_map_parse(json, (size_t)status.st_size, path, starved);
        free(json);
    }
    close(fd);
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
        return strdup(*name ? name : "<eval>");
    text = sym_text_in(path, sizeof path);
    url_resolve(name, "", &text);
    return strdup(path);
}

static void read_script(struct heap *heap, uint64_t address, struct script *script)
{
    script->first_line = heap_integer(heap, address, SCRIPT_LINE_OFFSET);
    script->file = read_file_name(heap, address);
    heap_allocated(heap, script->file);
    uint64_t string = heap_field(heap, address, SCRIPT_SOURCE);
    size_t length = 0;
    uint16_t *source =
        heap_is_string(heap, string) ? heap_units(heap, string, MAX_SOURCE, &length) : NULL;
    if (heap_verify(heap) && source && length < MAX_SOURCE &&
        heap_allocated(heap, find_lines(script, source, length) &&
                                 classes_find(source, length, &script->classes))) {
        char *url = find_map_url(heap, script, source, length);
        if (url)
            load_map(heap, script, url);
        free(url);
    }
    free(source);
}

const struct script *script_find(struct heap *heap, uint64_t address,
                                 const struct identity *identity)
{
    struct runtime *runtime = heap->walker->runtime;
    struct identity whole = {identity->ids >> 32, identity->source_length, 0};
    uint64_t key = identity_key(heap->walker, &whole);
    struct script *script = sym_map_get_pointer(&runtime->scripts, key);
    if (script)
        return script;
    script = calloc(1, sizeof *script);
    if (heap_allocated(heap, script))
        read_script(heap, address, script);
    if (heap->reader.failed ||
        !heap_allocated(heap, sym_map_put_pointer(&runtime->scripts, key, script))) {
        script_destroy(script);
        return NULL;
    }
    runtime->cached_bytes += sizeof *script + sym_vector_bytes(&script->line_starts) +
                             sym_vector_bytes(&script->classes.spans) +
                             source_map_bytes(script->map);
    return script;
}

void script_destroy(void *pointer)
{
    struct script *script = pointer;
    if (!script)
        return;
    free(script->file);
    sym_vector_free(&script->line_starts);
    classes_free(&script->classes);
    source_map_destroy(script->map);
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
