#include "methods.h"

#include "jvm.h"
#include "lines.h"
#include "spelling.h"

#include <libsym/kit/text.h>

#define ACCESS_STATIC 0x8
#define ACCESS_BRIDGE 0x40
#define ACCESS_NATIVE 0x100
#define MAX_LAMBDA_POOL 128

/* Class files spell a character beyond U+FFFF as two surrogates of three bytes each. */
static void join_surrogates(char *string)
{
    char *to = string;
    for (const uint8_t *from = (const uint8_t *)string; *from;) {
        if (from[0] != 0xed || strnlen((const char *)from, 6) < 6 || from[1] >> 4 != 0xa ||
            from[3] != 0xed || from[4] >> 4 != 0xb) {
            *to++ = (char)*from++;
            continue;
        }
        uint32_t point = 0x10000 + ((from[1] & 0xfU) << 16 | (from[2] & 0x3fU) << 10 |
                                    (from[4] & 0xfU) << 6 | (from[5] & 0x3fU));
        struct sym_text text = sym_text_in(to, 5);
        sym_text_add_code_point(&text, point);
        to += text.length;
        from += 6;
    }
    *to = '\0';
}

static bool read_symbol(const struct jvm *jvm, struct sym_reader *reader, uint64_t symbol,
                        char *buffer, size_t capacity)
{
    size_t length = sym_read_field(reader, symbol, jvm->layout.klass.symbol_length);
    length = SYM_MIN(length, capacity - 1);
    sym_read_bytes(reader, symbol + jvm->layout.klass.symbol_body.offset, buffer, length);
    buffer[length] = '\0';
    /* No name is empty, and its coding has no zero byte. */
    reader->failed |= !length || strlen(buffer) != length;
    join_surrogates(buffer);
    return !reader->failed;
}

bool pool_read_text(const struct jvm *jvm, struct sym_reader *reader, uint64_t pool, uint64_t index,
                    char *buffer, size_t capacity)
{
    uint64_t length = sym_read_field(reader, pool, jvm->layout.pool.length);
    reader->failed |= index >= length;
    uint64_t symbol = sym_read_pointer(reader, pool + jvm->layout.pool.size + 8 * index);
    return read_symbol(jvm, reader, symbol, buffer, capacity);
}

bool class_read_name(const struct jvm *jvm, struct sym_reader *reader, uint64_t klass,
                     char name[MAX_JVM_NAME])
{
    return read_symbol(jvm, reader, sym_read_field(reader, klass, jvm->layout.klass.name), name,
                       MAX_JVM_NAME);
}

/* Empty if the class names none. */
static void read_source_file(const struct jvm *jvm, struct sym_reader *reader, uint64_t klass,
                             char file[MAX_JVM_NAME])
{
    const struct layout *layout = &jvm->layout;
    uint64_t pool = sym_read_field(reader, klass, layout->klass.pool);
    uint64_t index = layout->pool.source_index.width
                         ? sym_read_field(reader, pool, layout->pool.source_index)
                         : sym_read_field(reader, klass, layout->klass.source_index);
    file[0] = '\0';
    if (index)
        pool_read_text(jvm, reader, pool, index, file, MAX_JVM_NAME);
}

/* A lambda's class is named after the class that holds its body, and so refers to that class. */
static void read_host_file(const struct jvm *jvm, uint64_t pool, const char *name,
                           char file[MAX_JVM_NAME])
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t slots = pool + layout->pool.size;
    uint64_t count = sym_read_field(&reader, pool, layout->pool.length);
    if (layout->pool.classes.width) {
        uint64_t array = sym_read_field(&reader, pool, layout->pool.classes);
        slots = array + layout->vm.pointers_data.offset;
        count = sym_read_number(&reader, array, 4);
    }
    size_t length = spelling_host_length(name);
    for (uint64_t i = 0; length && i < count && i < MAX_LAMBDA_POOL; i++) {
        struct sym_reader trial = jvm_reader(jvm);
        char candidate[MAX_JVM_NAME];
        uint64_t klass = sym_read_pointer(&trial, slots + 8 * i);
        if (class_read_name(jvm, &trial, klass, candidate) && !strncmp(candidate, name, length) &&
            !candidate[length]) {
            read_source_file(jvm, &trial, klass, file);
            return;
        }
    }
}

static bool read_identity(const struct jvm *jvm, uint64_t address, struct method_identity *identity)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    identity->constant = sym_read_field(&reader, address, layout->method.constant);
    identity->pool = sym_read_field(&reader, identity->constant, layout->method.pool);
    identity->name_index = sym_read_field(&reader, identity->constant, layout->method.name_index);
    identity->code_size = sym_read_field(&reader, identity->constant, layout->method.code_size);
    return !reader.failed;
}

static bool is_hidden(const struct jvm *jvm, struct sym_reader *reader, uint64_t address,
                      const struct method *method)
{
    const struct release *release = jvm->layout.release;
    uint64_t base = release->hidden_in_const_method ? method->identity.constant : address;
    return sym_read_field(reader, base + release->hidden_offset, jvm->layout.method.hidden_near) &
           release->hidden_bit;
}

static bool read_names(struct jvm *jvm, uint64_t address, struct method *method)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t pool = method->identity.pool;
    /* A pool and its cache point at each other. The VM's own method-handle methods have no cache.
     */
    uint64_t cache = sym_read_field(&reader, pool, layout->pool.cache);
    if (cache && sym_read_field(&reader, cache, layout->pool.cache_pool) != pool)
        return false;

    char class_name[MAX_JVM_NAME], name[MAX_JVM_NAME], file[MAX_JVM_NAME];
    char host_file[MAX_JVM_NAME] = "";
    uint64_t klass = sym_read_field(&reader, pool, layout->pool.holder);
    class_read_name(jvm, &reader, klass, class_name);
    pool_read_text(jvm, &reader, pool, method->identity.name_index, name, sizeof name);
    read_source_file(jvm, &reader, klass, file);
    uint64_t access = sym_read_field(&reader, address, layout->method.access);
    bool hidden = is_hidden(jvm, &reader, address, method);
    if (reader.failed)
        return false;
    if (!file[0])
        read_host_file(jvm, pool, class_name, host_file);

    /* Scala gives an object's class static forwarders, which have no lines and no flag. */
    bool bridge = (access & ACCESS_BRIDGE) || ((access & ACCESS_STATIC) && !method->line_count);
    struct spelling spelling;
    spell_method(class_name, name, file[0] ? file : host_file, bridge, &spelling);
    spelling.internal |= hidden || !cache;
    method->is_native = access & ACCESS_NATIVE;
    method->runs_continuations = !strcmp(spelling.raw, "jdk.internal.vm.Continuation.run");
    method->enters_continuation =
        !strcmp(spelling.raw, "jdk.internal.vm.Continuation.enterSpecial");
    jvm->has_continuations |= method->runs_continuations;
    method->interpreted = jvm_intern(jvm, spelling_function(&spelling, file, SYM_KIND_INTERPRETED));
    method->compiled = jvm_intern(jvm, spelling_function(&spelling, file, SYM_KIND_JIT));
    return !jvm->error;
}

static bool is_same(const struct method *known, const struct method *read)
{
    return known && known->interpreted == read->interpreted &&
           !memcmp(&known->identity, &read->identity, sizeof read->identity) &&
           known->line_count == read->line_count &&
           (!read->line_count ||
            !memcmp(known->lines, read->lines, read->line_count * sizeof *read->lines));
}

static struct method *keep(struct jvm *jvm, uint64_t address, struct method *method)
{
    method->seen = history_now(jvm);
    method->lines = (const void *)sym_arena_copy(&jvm->arena, method->lines,
                                                 method->line_count * sizeof *method->lines);
    if (method->lines)
        return jvm_keep(jvm, &jvm->methods, address, method, sizeof *method);
    jvm->error = SYM_ENOMEM;
    return NULL;
}

static struct method *read_method(struct jvm *jvm, uint64_t address,
                                  const struct method_identity *identity, struct method *known)
{
    struct method method = {.identity = *identity,
                            .code = identity->constant + jvm->layout.method.constant_size};
    line_vector lines = {0};
    struct method *result = NULL;
    bool sound = lines_read(jvm, &method, &lines);
    method.lines = lines.items;
    method.line_count = (uint32_t)lines.count;
    if (sound && read_names(jvm, address, &method))
        result = is_same(known, &method) ? known : keep(jvm, address, &method);
    sym_vector_free(&lines);
    return result;
}

const struct method *method_now_at(struct jvm *jvm, uint64_t address)
{
    const struct history *history = &jvm->history;
    struct method *method = sym_map_get_pointer(&jvm->methods, address);
    if (history->gone)
        return method;
    struct method_identity identity;
    if (address % 8 || !read_identity(jvm, address, &identity))
        return NULL;
    /* A class that is loaded in the place of its like differs in nothing but its names. */
    if (!method || !method->known_alive || method->alive_at_unloads != history_unloads(history) ||
        memcmp(&identity, &method->identity, sizeof identity) != 0)
        method = read_method(jvm, address, &identity, method);
    if (method) {
        method->checked = history->count;
        method->known_alive = history_is_calm(history);
        method->alive_at_unloads = history_unloads(history);
    }
    return method;
}

const struct method *method_at(struct jvm *jvm, uint64_t address)
{
    const struct method *method = sym_map_get_pointer(&jvm->methods, address);
    return method && method->checked == jvm->history.count ? method : method_now_at(jvm, address);
}
