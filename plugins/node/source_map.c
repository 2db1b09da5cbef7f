#include "source_map.h"

#include <ctype.h>
#include <jansson.h>
#include <libsym/kit/vector.h>
#include <limits.h>

#define NONE UINT32_MAX

struct segment {
    uint64_t key; /* the generated line above the column */
    uint32_t source, name;
    struct place place;
};

typedef SYM_VECTOR(char *) string_vector;

struct source_map {
    SYM_VECTOR(struct segment) segments;
    string_vector sources, names; /* NULL where the map has no string */
    size_t string_bytes;
};

static int base64_digit(char c)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *found = c ? strchr(digits, c) : NULL;
    return found ? (int)(found - digits) : -1;
}

static void add_unescaped(const char *url, struct sym_text *path)
{
    for (; *url; url++) {
        char c = *url;
        if (c == '%' && isxdigit((uint8_t)url[1]) && isxdigit((uint8_t)url[2])) {
            c = (char)strtol((char[]){url[1], url[2], '\0'}, NULL, 16);
            url += 2;
        }
        sym_text_add_char(path, c);
    }
}

void url_resolve(const char *url, const char *base, struct sym_text *path)
{
    if (sym_starts_with(url, "file:///")) {
        add_unescaped(url + strlen("file://"), path);
        return;
    }
    if (url[strcspn(url, ":/")] == ':') {
        sym_text_add(path, url);
        return;
    }
    size_t folder = *url == '/' ? 0 : (size_t)(sym_base_name(base) - base);
    for (bool up; (up = folder > 1 && sym_starts_with(url, "../")) || sym_starts_with(url, "./");) {
        url += up ? 3 : 2;
        for (folder -= up; up && folder && base[folder - 1] != '/';)
            folder--;
    }
    sym_text_add_bytes(path, base, folder);
    add_unescaped(url, path);
}

static bool add_string(struct source_map *map, string_vector *strings, const char *string)
{
    char *copy = string ? strdup(string) : NULL;
    if ((string && !copy) || !sym_vector_push(strings, copy)) {
        free(copy);
        return false;
    }
    map->string_bytes += sizeof copy + (string ? strlen(string) : 0);
    return true;
}

static bool take_strings(struct source_map *map, const json_t *root, const char *base)
{
    const char *folder = json_string_value(json_object_get(root, "sourceRoot")) ?: "";
    const json_t *sources = json_object_get(root, "sources"),
                 *names = json_object_get(root, "names");
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const char *source = json_string_value(json_array_get(sources, i));
        char url[PATH_MAX], buffer[PATH_MAX];
        snprintf(url, sizeof url, "%s%s%s", folder,
                 *folder && !sym_ends_with(folder, "/") ? "/" : "", source ?: "");
        struct sym_text path = sym_text_in(buffer, sizeof buffer);
        url_resolve(url, base, &path);
        if (!add_string(map, &map->sources, source ? buffer : NULL))
            return false;
    }
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!add_string(map, &map->names, json_string_value(json_array_get(names, i))))
            return false;
    return true;
}

/* Adds one signed variable-length number to `value`. */
static bool take_delta(const char **text, uint32_t *value)
{
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 35; shift += 5) {
        int digit = base64_digit(**text);
        if (digit < 0)
            return false;
        ++*text;
        bits |= (uint64_t)(digit & 31) << shift;
        if (!(digit & 32)) {
            *value += (uint32_t)(bits & 1 ? -(bits >> 1) : bits >> 1);
            return *value <= INT32_MAX;
        }
    }
    return false;
}

/* A whole map, or a section of an index map, which begins at `start`. */
static bool take_section(struct source_map *map, const json_t *root, struct place start,
                         const char *base, bool *starved)
{
    const char *text = json_string_value(json_object_get(root, "mappings"));
    size_t first_source = map->sources.count, first_name = map->names.count;
    if (!text || (*starved = !take_strings(map, root, base)))
        return false;
    enum { COLUMN, SOURCE, SOURCE_LINE, SOURCE_COLUMN, NAME, FIELDS };
    uint32_t fields[FIELDS] = {[COLUMN] = start.column};
    for (uint64_t line = start.line; *text;) {
        if (*text == ';') {
            line++;
            fields[COLUMN] = 0;
        }
        if (*text == ';' || *text == ',') {
            text++;
            continue;
        }
        size_t count = 0;
        for (; *text && *text != ';' && *text != ','; count++)
            if (count == FIELDS || !take_delta(&text, &fields[count]))
                return false;
        bool has_source =
            count > SOURCE_COLUMN && fields[SOURCE] < map->sources.count - first_source;
        bool has_name = count > NAME && fields[NAME] < map->names.count - first_name;
        struct segment segment = {line << 32 | fields[COLUMN],
                                  has_source ? (uint32_t)first_source + fields[SOURCE] : NONE,
                                  has_name ? (uint32_t)first_name + fields[NAME] : NONE,
                                  {fields[SOURCE_LINE], fields[SOURCE_COLUMN]}};
        if ((*starved = !sym_vector_push(&map->segments, segment)))
            return false;
    }
    return true;
}

/* A section's start ends the last segment of the section before. */
static bool take_sections(struct source_map *map, const json_t *sections, const char *base,
                          bool *starved)
{
    for (size_t i = 0; i < json_array_size(sections); i++) {
        const json_t *section = json_array_get(sections, i);
        const json_t *offset = json_object_get(section, "offset");
        uint64_t line = (uint64_t)json_integer_value(json_object_get(offset, "line"));
        uint64_t column = (uint64_t)json_integer_value(json_object_get(offset, "column"));
        const json_t *part = json_object_get(section, "map"); /* else it has a URL, of old */
        size_t first = map->segments.count;
        if (!offset || (line | column) > INT32_MAX ||
            (part && !take_section(map, part, (struct place){(uint32_t)line, (uint32_t)column},
                                   base, starved)))
            return false;
        struct segment end = {line << 32 | column, NONE, NONE, {0, 0}};
        if ((first == map->segments.count || map->segments.items[first].key != end.key) &&
            (*starved = !sym_vector_push(&map->segments, end)))
            return false;
    }
    return true;
}

/* A byte order mark, and the line by which a server keeps a map from being run as a script. */
static size_t preamble_length(const char *json, size_t length)
{
    size_t skipped = length >= 3 && !memcmp(json, "\xef\xbb\xbf", 3) ? 3 : 0;
    if (length - skipped >= 4 && !memcmp(json + skipped, ")]}'", 4))
        while (skipped < length && json[skipped] != '\n')
            skipped++;
    return skipped;
}

struct source_map *source_map_parse(const char *json, size_t length, const char *base,
                                    bool *starved)
{
    json_error_t error;
    size_t skipped = preamble_length(json, length);
    json_t *root = json_loadb(json + skipped, length - skipped, JSON_ALLOW_NUL, &error);
    *starved = !root && json_error_code(&error) == json_error_out_of_memory;
    const json_t *sections = json_object_get(root, "sections");
    struct source_map *map = NULL;
    if (json_integer_value(json_object_get(root, "version")) == 3) {
        map = calloc(1, sizeof *map);
        *starved = !map;
        if (map && (sections ? take_sections(map, sections, base, starved)
                             : take_section(map, root, (struct place){0, 0}, base, starved))) {
            sym_vector_sort(&map->segments, sym_compare_keys);
        } else {
            source_map_destroy(map);
            map = NULL;
        }
    }
    json_decref(root);
    return map;
}

struct source_map *source_map_decode(char *base64, const char *base, bool *starved)
{
    size_t length = 0;
    uint32_t bits = 0, held = 0;
    int digit;
    for (const char *at = base64; (digit = base64_digit(*at)) >= 0; at++) {
        bits = bits << 6 | (uint32_t)digit;
        if ((held += 6) >= 8)
            base64[length++] = (char)(bits >> (held -= 8));
    }
    return source_map_parse(base64, length, base, starved);
}

static void free_strings(string_vector *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    sym_vector_free(strings);
}

void source_map_destroy(struct source_map *map)
{
    if (!map)
        return;
    free_strings(&map->sources);
    free_strings(&map->names);
    sym_vector_free(&map->segments);
    free(map);
}

size_t source_map_bytes(const struct source_map *map)
{
    return map ? sym_vector_bytes(&map->segments) + map->string_bytes : 0;
}

bool source_map_find(const struct source_map *map, struct place place, struct origin *origin)
{
    uint64_t key = (uint64_t)place.line << 32 | place.column;
    size_t count =
        sym_count_up_to(map->segments.items, map->segments.count, sizeof(struct segment), key);
    const struct segment *segment = count ? &map->segments.items[count - 1] : NULL;
    if (!segment || segment->key >> 32 != place.line || segment->source >= map->sources.count ||
        !map->sources.items[segment->source])
        return false;
    bool is_named = segment->key == key && segment->name < map->names.count;
    *origin = (struct origin){map->sources.items[segment->source],
                              is_named ? map->names.items[segment->name] : NULL, segment->place};
    return true;
}
