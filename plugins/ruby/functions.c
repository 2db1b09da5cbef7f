#include "functions.h"

#include <ctype.h>

#define CACHE_BYTES_MAX (32U << 20)
#define NAME_MAX_BYTES (2 * STRING_MAX + 16)
#define UNLOADED_KEY 0

/* ---- Names ----------------------------------------------------------------------------------- */

/* A plan can't find an ID's name, so that is read now. The string may since have moved to where the
 * sample has a copy of another. So a copy counts only if the plan noted this ID for it. */
static bool read_id_once(struct runtime *runtime, uint64_t id, bool is_planned, struct string *name)
{
    struct sym_reader reader = stable_reader(runtime);
    struct sym_reader copies = sym_reader_of(runtime->host, runtime->process, SYM_READ_CAPTURED);
    uint64_t string = id_find_name(runtime, &reader, id), flags;
    if (is_planned && sym_try_read(&copies, string, &flags, sizeof flags) &&
        sym_read_u64(&copies, SYM_PLAN_NOTE_ADDRESS(string)) != id)
        return false;
    return string_read(&reader, runtime->binary.layout, string, name);
}

/* It may also move between the reads of its address and of its characters. */
static bool read_id(struct runtime *runtime, uint64_t id, bool is_planned, struct string *name)
{
    struct string again;
    if (!read_id_once(runtime, id, is_planned, name))
        return false;
    runtime->host->forget_reads(runtime->process);
    return read_id_once(runtime, id, is_planned, &again) &&
           !strcmp(string_text(name), string_text(&again));
}

/* The class goes between a label's qualifiers, such as "block in ", and its method's name. */
static void write_name(const struct callee *callee, const struct identity *identity,
                       struct sym_text name)
{
    const char *label = string_text(&identity->label), *method = label;
    for (const char *found; callee->iseq && (found = strstr(method, " in "));)
        method = found + strlen(" in ");
    sym_text_add_bytes(&name, label, (size_t)(method - label));
    /* An eval() in a method may be called "<main>". */
    if (!callee->iseq ||
        (identity->is_in_method && (method[0] != '<' || !isalpha((unsigned char)method[1]))))
        class_add_prefix(&identity->class, &name);
    sym_text_add(&name, method);
}

/* ---- The cache ------------------------------------------------------------------------------- */

static int keep(struct runtime *runtime, uint64_t key, struct sym_function description,
                struct function function, const struct function **kept)
{
    description.size = sizeof description;
    description.language = LANGUAGE;
    description.kind = SYM_KIND_INTERPRETED;
    int error = runtime->host->intern(runtime->host->context, &description, &function.object);
    if (error)
        return error;
    struct function *copy = sym_arena_alloc(&runtime->arena, sizeof *copy);
    if (!copy || !sym_map_put_pointer(&runtime->functions, key, copy))
        return SYM_ENOMEM;
    *copy = function;
    *kept = copy;
    return 0;
}

static int add_function(struct runtime *runtime, const struct callee *callee, bool is_planned,
                        struct identity *identity, const struct function **added)
{
    const struct layout *layout = runtime->binary.layout;
    char name[NAME_MAX_BYTES], raw[NAME_MAX_BYTES + 16];
    struct sym_function description = {.name = name};
    struct function function = {0};
    if (callee->iseq) {
        description.file = string_text(&identity->path);
        function.code = word_in(identity->body, BODY_CODE);
        function.words = (uint32_t)word_in(identity->body, BODY_WORDS);
        int32_t first_line = (int32_t)word_in(identity->body, layout->body_first_line);
        function.first_line = (uint32_t)SYM_MAX(first_line, 0) >> layout->first_line_is_tagged;
        if (!lines_keep(runtime, identity->body, &function.lines))
            return SYM_ENOMEM;
    } else {
        function.code = word_in(identity->definition, DEFINITION_CODE);
        if (!read_id(runtime, word_in(identity->definition, DEFINITION_ID), is_planned,
                     &identity->label))
            return SYM_ENOENT;
    }
    write_name(callee, identity, sym_text_in(name, sizeof name));
    /* The first line tells a block from its siblings, and a method from its namesakes. */
    if (callee->magic == MAGIC_BLOCK || (callee->magic == MAGIC_METHOD && !strpbrk(name, "#."))) {
        snprintf(raw, sizeof raw, "%s:%u", name, function.first_line);
        description.raw = raw;
    }
    return keep(runtime, identity->digest, description, function, added);
}

const struct function *function_cached(const struct runtime *runtime, uint64_t digest)
{
    return digest == UNLOADED_KEY ? NULL : sym_map_get_pointer(&runtime->functions, digest);
}

/* SYM_ENOENT unless the callee now has this digest. */
static int read_expected(struct runtime *runtime, struct sym_reader reader,
                         const struct callee *callee, bool is_planned, uint64_t digest,
                         struct identity *identity)
{
    identity_read_key(&reader, runtime->binary.layout, callee, identity);
    identity_read_class(runtime, &reader, callee, identity);
    if (!identity_read_code(runtime, &reader, callee, is_planned, identity))
        return SYM_ENOMEM;
    if (reader.failed || identity->digest != digest)
        return SYM_ENOENT;
    return callee->magic == MAGIC_METHOD && !identity->is_in_method ? SYM_EMISMATCH : 0;
}

static const struct function *find_by_key(const struct runtime *runtime,
                                          const struct sym_reader *reader,
                                          const struct identity *identity)
{
    return identity->has_key && !reader->failed ? function_cached(runtime, identity->key) : NULL;
}

/* A stopped thread keeps its objects alive, but another thread may compact them while they are
 * read. So what is new is read twice. */
static int find_unplanned(struct runtime *runtime, struct sym_reader reader,
                          const struct callee *callee, const struct function **function)
{
    struct identity identity;
    identity_read_key(&reader, runtime->binary.layout, callee, &identity);
    if ((*function = find_by_key(runtime, &reader, &identity)))
        return 0;
    identity_read_class(runtime, &reader, callee, &identity);
    if ((*function = find_by_key(runtime, &reader, &identity)))
        return 0;
    if (!identity_read_code(runtime, &reader, callee, false, &identity))
        return SYM_ENOMEM;
    if (reader.failed)
        return SYM_ENOENT;
    if ((*function = function_cached(runtime, identity.digest)) && !identity.has_key)
        return 0;

    runtime->host->forget_reads(runtime->process);
    int error = read_expected(runtime, reader, callee, false, identity.digest, &identity);
    if (!error && !*function)
        error = add_function(runtime, callee, false, &identity, function);
    if (!error && identity.has_key) /* only a cache */
        sym_map_put_pointer(&runtime->functions, identity.key, (void *)*function);
    return error;
}

int function_find(struct runtime *runtime, struct sym_reader reader, const struct callee *callee,
                  uint64_t digest, const struct function **function)
{
    if (!digest)
        return find_unplanned(runtime, reader, callee, function);
    /* Even UNREADABLE_DIGEST is looked for: that pages the names in, for the next sample. */
    struct identity identity;
    return read_expected(runtime, reader, callee, true, digest, &identity)
               ?: add_function(runtime, callee, true, &identity, function);
}

int function_unloaded(struct runtime *runtime, const struct function **function)
{
    *function = sym_map_get_pointer(&runtime->functions, UNLOADED_KEY);
    return *function ? 0
                     : keep(runtime, UNLOADED_KEY,
                            (struct sym_function){.reason = SYM_REASON_CODE_UNLOADED},
                            (struct function){0}, function);
}

void functions_limit(struct runtime *runtime)
{
    if (runtime->arena.bytes + sym_map_bytes(&runtime->functions) <= CACHE_BYTES_MAX)
        return;
    sym_map_free(&runtime->functions);
    sym_arena_free(&runtime->arena);
}
