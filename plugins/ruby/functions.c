#include "functions.h"

#include "classes.h"
#include "objects.h"

#include <ctype.h>

#define CACHE_BYTES_MAX (32U << 20)
#define NAME_MAX_BYTES (2 * STRING_MAX + 16)
#define UNLOADED_KEY 0
#define EVAL_LABEL "<compiled>"
#define EVAL_DEPTH_MAX 16

/* The bytes behind a digest. */
struct source {
    uint64_t digest;
    __u64 method[METHOD_SPAN / 8], definition[DEFINITION_SPAN / 8], body[BODY_SPAN / 8];
    struct string label, path;
};

static void read_body(struct sym_reader *reader, const struct callee *callee, struct source *source)
{
    sym_reader_require(reader, (sym_read_u64(reader, callee->iseq) & IMEMO_MASK) == IMEMO_ISEQ);
    sym_read_bytes(reader, sym_read_pointer(reader, callee->iseq + ISEQ_BODY), source->body,
                   BODY_SPAN);
}

static bool read_text(struct sym_reader *reader, const struct layout *layout, struct source *source)
{
    uint64_t path = word_in(source->body, layout->body_path);
    if (object_type(reader, path) == TYPE_ARRAY) /* as it was given, and the real one */
        path = array_entry(reader, layout, path, 0);
    string_read(reader, layout, word_in(source->body, layout->body_label), &source->label);
    return string_read(reader, layout, path, &source->path);
}

/* plan.c digests the same bytes in the same order. */
static bool identify(struct sym_reader *reader, const struct layout *layout,
                     const struct callee *callee, struct source *source)
{
    uint64_t digest = callee->iseq;
    if (callee->method) {
        size_t skipped = callee->entry_is_gone ? METHOD_DEFINITION : 0;
        sym_read_bytes(reader, callee->method + skipped, (char *)source->method + skipped,
                       METHOD_SPAN - skipped);
        sym_reader_require(reader, skipped || (source->method[0] & IMEMO_MASK) == IMEMO_MENT);
        sym_read_bytes(reader, word_in(source->method, METHOD_DEFINITION), source->definition,
                       DEFINITION_SPAN);
        digest = sym_plan_digest(digest, source->method, METHOD_SPAN, METHOD_IDENTITY);
        digest = sym_plan_digest(digest, source->definition, DEFINITION_SPAN, DEFINITION_IDENTITY);
    }
    if (callee->identity >= BY_BODY) {
        read_body(reader, callee, source);
        digest = sym_plan_digest(digest, source->body, BODY_SPAN, body_identity(layout));
    }
    if (callee->identity >= BY_TEXT && read_text(reader, layout, source)) {
        digest = sym_plan_digest(digest, source->label.words, source->label.span, UINT64_MAX);
        digest = sym_plan_digest(digest, source->path.words, source->path.span, UINT64_MAX);
    }
    source->digest = digest;
    return !reader->failed;
}

/* ---- Names ----------------------------------------------------------------------------------- */

static bool is_in_method(const struct layout *layout, const struct callee *callee,
                         const struct source *source)
{
    return callee->method && word_in(source->definition, DEFINITION_CODE) ==
                                 word_in(source->body, layout->body_local_iseq);
}

/* From 3.4 the code of an eval() is called "<compiled>", and a backtrace gives it the label of the
 * code that it runs in. `buffer` may come to hold the label. */
static const char *find_label(const struct runtime *runtime, const struct source *source,
                              struct string *buffer)
{
    const struct layout *layout = runtime->binary.layout;
    struct sym_reader reader = stable_reader(runtime);
    const char *label = string_text(&source->label);
    uint64_t parent = word_in(source->body, layout->body_parent_iseq);
    for (int depth = 0; depth < EVAL_DEPTH_MAX; depth++) {
        while (layout->merges_rescue &&
               (sym_starts_with(label, "rescue in ") || sym_starts_with(label, "ensure in ")))
            label += strlen("rescue in ");
        if (strcmp(label, EVAL_LABEL) != 0 || !parent)
            break;
        sym_reader_require(&reader, (sym_read_u64(&reader, parent) & IMEMO_MASK) == IMEMO_ISEQ);
        uint64_t body = sym_read_pointer(&reader, parent + ISEQ_BODY);
        parent = sym_read_pointer(&reader, body + layout->body_parent_iseq);
        if (!string_read(&reader, layout, sym_read_u64(&reader, body + layout->body_label), buffer))
            return EVAL_LABEL;
        label = string_text(buffer);
    }
    return label;
}

/* The class goes between a label's qualifiers, such as "block in ", and its method's name. */
static void name_code(struct runtime *runtime, struct sym_reader *reader,
                      const struct callee *callee, const struct source *source,
                      struct sym_text *name)
{
    const struct layout *layout = runtime->binary.layout;
    struct string buffer;
    const char *label = find_label(runtime, source, &buffer);
    if (is_in_method(layout, callee, source)) {
        const char *method = label;
        for (const char *found; (found = strstr(method, " in "));)
            method = found + strlen(" in ");
        sym_text_add_bytes(name, label, (size_t)(method - label));
        struct string defined;
        if (callee->entry_is_gone) /* and so nothing kept the code alive, or the class in place */
            sym_reader_require(reader,
                               id_read_name(runtime, reader,
                                            word_in(source->definition, DEFINITION_ID), &defined) &&
                                   !strcmp(string_text(&defined), method));
        else if (method[0] != '<' ||
                 !isalpha((unsigned char)method[1])) /* "<main>", of an eval() */
            class_add_prefix(runtime, reader, callee->vm, word_in(source->method, METHOD_OWNER),
                             name);
        label = method;
    } else {
        sym_reader_require(reader, !callee->entry_is_gone);
    }
    sym_text_add(name, label);
}

/* Reads what `identify` left out. */
static bool read_name(struct runtime *runtime, struct sym_reader *reader,
                      const struct callee *callee, struct source *source,
                      char buffer[static NAME_MAX_BYTES])
{
    struct sym_text name = sym_text_in(buffer, NAME_MAX_BYTES);
    if (callee->iseq) {
        if (callee->identity < BY_BODY)
            read_body(reader, callee, source);
        if (callee->identity == BY_TEXT || read_text(reader, runtime->binary.layout, source))
            name_code(runtime, reader, callee, source, &name);
    } else if (id_read_name(runtime, reader, word_in(source->definition, DEFINITION_ID),
                            &source->label)) {
        class_add_prefix(runtime, reader, callee->vm, word_in(source->method, METHOD_OWNER), &name);
        sym_text_add(&name, string_text(&source->label));
    }
    return !reader->failed;
}

/* A collection may have run between two reads, and put another string where a name was. */
static bool is_unchanged(struct runtime *runtime, const struct callee *callee,
                         const struct source *source, const char *name)
{
    struct sym_reader reader = stable_reader(runtime);
    struct source again;
    char name_again[NAME_MAX_BYTES];
    runtime->host->forget_reads(runtime->process);
    return identify(&reader, runtime->binary.layout, callee, &again) &&
           again.digest == source->digest &&
           read_name(runtime, &reader, callee, &again, name_again) && !strcmp(name, name_again) &&
           (!callee->iseq || !strcmp(string_text(&source->path), string_text(&again.path)));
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

static int add_function(struct runtime *runtime, const struct callee *callee, struct source *source,
                        const struct function **added)
{
    const struct layout *layout = runtime->binary.layout;
    struct sym_reader reader = stable_reader(runtime);
    char name[NAME_MAX_BYTES], raw[NAME_MAX_BYTES + 16];
    if (!read_name(runtime, &reader, callee, source, name))
        return SYM_ENOENT;
    if (callee->magic == MAGIC_METHOD && !is_in_method(layout, callee, source))
        return SYM_EMISMATCH;

    struct sym_function description = {.name = name,
                                       .flags = callee->entry_is_gone ? SYM_FRAME_GUESSED : 0};
    struct function function = {0};
    if (callee->iseq) {
        description.file = string_text(&source->path);
        function.code = word_in(source->body, BODY_CODE);
        function.words = (uint32_t)word_in(source->body, BODY_WORDS);
        int32_t first_line = (int32_t)word_in(source->body, layout->body_first_line);
        function.first_line = (uint32_t)SYM_MAX(first_line, 0) >> layout->first_line_is_tagged;
        if (!lines_read(runtime, &reader, source->body, &function.lines))
            return SYM_ENOMEM;
        /* The first line tells a block from its siblings, and a method from its namesakes. */
        if (callee->magic == MAGIC_BLOCK ||
            (callee->magic == MAGIC_METHOD && !strpbrk(name, "#."))) {
            snprintf(raw, sizeof raw, "%s:%u", name, function.first_line);
            description.raw = raw;
        }
    } else {
        function.code = word_in(source->definition, DEFINITION_CODE);
    }
    if (reader.failed || !is_unchanged(runtime, callee, source, name))
        return SYM_ENOENT;
    return keep(runtime, source->digest, description, function, added);
}

static const struct function *cached(const struct runtime *runtime, uint64_t digest)
{
    return digest == UNLOADED_KEY ? NULL : sym_map_get_pointer(&runtime->functions, digest);
}

int function_find(struct runtime *runtime, const struct callee *callee, uint64_t digest,
                  const struct function **function)
{
    if ((*function = cached(runtime, digest)))
        return 0;
    struct sym_reader reader = stable_reader(runtime);
    struct source source;
    if (identify(&reader, runtime->binary.layout, callee, &source) &&
        (!digest || digest == source.digest)) {
        *function = cached(runtime, source.digest);
        return *function ? 0 : add_function(runtime, callee, &source, function);
    }
    /* UnboundMethod#bind, by which templates are run, makes an entry for one call alone. */
    struct callee orphan = *callee;
    orphan.entry_is_gone = true;
    reader = stable_reader(runtime);
    if (!digest || !callee->method || !callee->iseq ||
        !identify(&reader, runtime->binary.layout, &orphan, &source) || digest != source.digest)
        return SYM_ENOENT;
    return add_function(runtime, &orphan, &source, function);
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
