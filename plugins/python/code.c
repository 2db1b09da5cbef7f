#include "code.h"

#include "classes.h"
#include "objects.h"

#define CACHE_BYTES_MAX (16U << 20)
#define LINE_TABLE_MAX (16U << 20)
#define NESTED_FLAG 0x10      /* CO_NESTED */
#define GENERATOR_FLAGS 0x2a0 /* CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR */
#define UTF8_MAX (2 * STRING_MAX + 1)

/* All that a digest covers. Names are taken from these bytes, and not read a second time. */
struct source {
    uint64_t address;
    __u64 header[STRUCT_MAX / 8];
    struct raw_string name, file;
    __u64 table_start[LINES_DIGESTED / 8];
    uint64_t table, table_length;
    uint64_t header_digest, digest;
};

void code_cache_clear(struct code_cache *cache)
{
    sym_map_free(&cache->by_digest);
    sym_arena_free(&cache->arena);
}

static int intern_function(const struct sym_host *host, const char *name, const char *raw,
                           const char *file, uint32_t *object)
{
    struct sym_function function = {
        .size = sizeof function,
        .name = name,
        .raw = raw,
        .file = file,
        .language = LANGUAGE,
        .kind = SYM_KIND_INTERPRETED,
        .reason = name ? SYM_REASON_NONE : SYM_REASON_CODE_UNLOADED,
    };
    return host->intern(host->context, &function, object);
}

int code_intern(const struct sym_host *host, const char *name, const char *file, uint32_t *object)
{
    return intern_function(host, name, NULL, file, object);
}

static bool read_header(struct runtime *runtime, struct source *source)
{
    const struct binary *binary = &runtime->binary;
    if (!read_stable(runtime, source->address, source->header, binary->code_span))
        return false;
    /* A program that names a type itself has its own copy of it, at another address. */
    uint64_t type = word_in(source->header, binary->layout.object_type);
    source->header_digest =
        sym_plan_digest(source->address, source->header, binary->code_span, binary->code_identity);
    return type == binary->code_type || type_is(runtime, type, "code");
}

static bool read_table_start(struct runtime *runtime, struct source *source)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t object = word_in(source->header, layout->code_lines);
    uint8_t header[STRUCT_MAX];
    if (!read_stable(runtime, object, header, (size_t)layout->object_size + 8) ||
        (word_in(header, layout->object_type) != runtime->binary.bytes_type &&
         !object_has(runtime, object, TYPE_IS_BYTES)))
        return false;
    source->table = object + layout->bytes_data;
    source->table_length = word_in(header, layout->object_size);
    memset(source->table_start, 0, sizeof source->table_start);
    return read_stable(runtime, source->table, source->table_start,
                       SYM_MIN(source->table_length, LINES_DIGESTED));
}

/* plan.c digests the same bytes in the same order. */
static bool read_contents(struct runtime *runtime, struct source *source)
{
    const struct layout *layout = &runtime->binary.layout;
    if (!string_read_raw(runtime, word_in(source->header, layout->code_name), &source->name) ||
        !string_read_raw(runtime, word_in(source->header, layout->code_file), &source->file) ||
        !read_table_start(runtime, source))
        return false;
    uint64_t digest = source->header_digest +
                      sym_plan_digest(0, source->file.words, source->file.length, UINT64_MAX);
    digest = sym_plan_digest(digest, source->name.words, source->name.length, UINT64_MAX);
    source->digest = sym_plan_digest(digest, source->table_start,
                                     SYM_MIN(source->table_length, LINES_DIGESTED), UINT64_MAX);
    return true;
}

/* Lambdas, comprehensions and the "_" of singledispatch, whose names don't say which they are. */
static bool is_anonymous(const char *name)
{
    return (sym_ends_with(name, ">") && strcmp(name, "<module>") != 0) || !strcmp(name, "_") ||
           sym_ends_with(name, "._");
}

static int intern_source(struct runtime *runtime, const struct source *source,
                         struct code_user user, uint32_t *object)
{
    const struct layout *layout = &runtime->binary.layout;
    char name[UTF8_MAX], qualified[UTF8_MAX], file[UTF8_MAX];
    struct sym_text name_text = sym_text_in(name, sizeof name);
    struct sym_text qualified_text = sym_text_in(qualified, sizeof qualified);
    struct sym_text file_text = sym_text_in(file, sizeof file);
    string_decode(&source->name, &name_text);
    string_decode(&source->file, &file_text);

    bool is_qualified = false;
    if (layout->function_qualname && name[0] != '<') {
        struct method_search search = {
            .code = source->address,
            .name = word_in(source->header, layout->code_name),
            .globals = user.globals,
            .first_argument = int_in(source->header, layout->code_argument_count)
                                  ? pointer_at(runtime, user.first_local_address)
                                  : 0,
        };
        is_qualified =
            string_read(runtime, classes_qualified_name(runtime, &search), &qualified_text) &&
            qualified_text.length > name_text.length && sym_ends_with(qualified, name) &&
            qualified[qualified_text.length - name_text.length - 1] == '.';
    }
    const char *function = is_qualified ? qualified : name;
    bool lacks_scope = layout->function_qualname && !is_qualified &&
                       int_in(source->header, layout->code_flags) & NESTED_FLAG;
    if (!is_anonymous(function) && !lacks_scope)
        return code_intern(runtime->host, function, file, object);
    /* The first line tells the function from others of its name in its file. */
    char raw[UTF8_MAX + 16];
    snprintf(raw, sizeof raw, "%s:%u", function,
             (uint32_t)int_in(source->header, layout->code_first_line));
    return intern_function(runtime->host, function, raw, file, object);
}

/* A table that can't be read whole leaves the code without lines. */
static struct code *decode_code(struct runtime *runtime, const struct source *source)
{
    const struct layout *layout = &runtime->binary.layout;
    size_t length = source->table_length <= LINE_TABLE_MAX ? source->table_length : 0;
    uint8_t *table = malloc(length + 1);
    if (!table)
        return NULL;
    bool has_lines = length == source->table_length &&
                     read_stable(runtime, source->table, table, length) &&
                     !memcmp(table, source->table_start, SYM_MIN(length, LINES_DIGESTED));

    enum line_format format = (enum line_format)layout->line_format;
    uint32_t first_line = (uint32_t)int_in(source->header, layout->code_first_line);
    size_t count = has_lines ? lines_decode(format, table, length, first_line, NULL) : 0;
    struct code *code =
        sym_arena_alloc(&runtime->codes.arena, sizeof *code + count * sizeof *code->rows);
    if (code) {
        *code = (struct code){.first_line = first_line, .row_count = (uint32_t)count};
        if (count)
            lines_decode(format, table, length, first_line, code->rows);
        if (layout->code_bytecode) {
            code->length = 2 * (uint32_t)word_in(source->header, layout->object_size);
            code->first_traceable =
                2 * (uint32_t)int_in(source->header, layout->code_first_traceable);
        } else {
            code->is_generator = int_in(source->header, layout->code_flags) & GENERATOR_FLAGS;
        }
    }
    free(table);
    return code;
}

static int add_code(struct runtime *runtime, const struct source *source, struct code_user user,
                    bool header_is_key, const struct code **added)
{
    struct code_cache *cache = &runtime->codes;
    if (cache->arena.bytes + cache->by_digest.capacity * sizeof(struct sym_map_slot) >
        CACHE_BYTES_MAX)
        code_cache_clear(cache);
    struct code *code = decode_code(runtime, source);
    int error = code ? intern_source(runtime, source, user, &code->object) : SYM_ENOMEM;
    if (error)
        return error;
    if (!sym_map_put_pointer(&cache->by_digest, source->digest, code) ||
        (header_is_key && !sym_map_put_pointer(&cache->by_digest, source->header_digest, code)))
        return SYM_ENOMEM;
    *added = code;
    return 0;
}

__attribute__((noinline)) static int read_code(struct runtime *runtime, uint64_t address,
                                               uint64_t digest, struct code_user user,
                                               const struct code **code)
{
    const struct sym_map *known = &runtime->codes.by_digest;
    int32_t version = runtime->binary.layout.code_version;
    int failure = digest ? SYM_ENOENT : SYM_EFORMAT;
    struct source source;
    source.address = address;
    if (!read_header(runtime, &source))
        return failure;

    /* From 3.12 each code object has a number of its own, so its header is enough to know it. */
    bool header_is_key = version && int_in(source.header, version);
    if (header_is_key && !digest && (*code = sym_map_get_pointer(known, source.header_digest)))
        return 0;
    /* The plan notes the header's digest alone where a string's page was not in memory. */
    if (!read_contents(runtime, &source) ||
        (digest && digest != source.digest && digest != source.header_digest))
        return failure;
    *code = sym_map_get_pointer(known, source.digest);
    return *code ? 0 : add_code(runtime, &source, user, header_is_key, code);
}

int code_find(struct runtime *runtime, uint64_t address, uint64_t digest, struct code_user user,
              const struct code **code)
{
    *code = digest ? sym_map_get_pointer(&runtime->codes.by_digest, digest) : NULL;
    return *code ? 0 : read_code(runtime, address, digest, user, code);
}
