/* Functions' names. Without opcache every function is freed at the end of its request, and the next
 * request puts others at the same addresses. So nothing is kept by address: a function is known by
 * a digest of its names, which plan.c computes in the same way at the interrupt. */
#include "runtime.h"

struct string {
    size_t length;
    bool is_transient; /* it is freed with its request */
    __u64 words[NAME_BYTES / 8 + 1];
};

struct identity {
    struct string name, scope, file;
    uint32_t first_line;
    uint64_t digest;
};

static void read_string(struct sym_reader *reader, uint64_t address, struct string *string,
                        uint64_t *digest)
{
    struct php_string head = {0};
    if (address && sym_read_bytes(reader, address, &head, sizeof head))
        sym_reader_require(reader, (head.type & TYPE_MASK) == TYPE_STRING);
    string->is_transient = address && !(head.type & STRING_PERMANENT);
    string->length = reader->failed ? 0 : SYM_MIN(head.length, NAME_BYTES);
    string->words[string->length / 8] = 0;
    if (string->length)
        sym_read_bytes(reader, address + sizeof head, string->words, string->length);
    *digest = sym_plan_digest(*digest, string->words, string->length, UINT64_MAX);
}

static bool identify(const struct layout *layout, struct sym_reader *reader, uint64_t address,
                     bool is_user, struct identity *identity)
{
    struct php_function head;
    struct php_source source = {0};
    sym_read_bytes(reader, address, &head, sizeof head);
    uint64_t digest = is_user ? 0 : INTERNAL_DIGEST;
    identity->file.length = 0;
    identity->file.is_transient = false;
    if (is_user) {
        sym_read_bytes(reader, address + layout->function_file, &source, sizeof source);
        read_string(reader, source.file, &identity->file, &digest);
    }
    digest += source.first_line;
    read_string(reader, head.name, &identity->name, &digest);
    /* A file that a method includes has that method's scope. */
    uint64_t scope =
        head.name && head.scope ? sym_read_pointer(reader, head.scope + CLASS_NAME) : 0;
    digest += scope != 0; /* so that no end of a name can pass for a class */
    read_string(reader, scope, &identity->scope, &digest);
    identity->first_line = source.first_line;
    identity->digest = digest;
    return !reader->failed;
}

/* An anonymous class's name goes on past a NUL, with its file. */
static void add_string(struct sym_text *text, const struct string *string)
{
    const char *bytes = (const char *)string->words;
    sym_text_add_bytes(text, bytes, strnlen(bytes, string->length));
}

static int keep(struct runtime *runtime, const struct identity *identity, bool is_user,
                const struct function **kept)
{
    size_t room = identity->scope.length + strlen("::") + identity->name.length + 1;
    size_t size = sizeof(struct function) + room + identity->file.length + 1;
    struct function *function = calloc(1, size);
    if (!function || !sym_map_put_pointer(&runtime->functions, identity->digest, function)) {
        free(function);
        return SYM_ENOMEM;
    }
    struct sym_text name = sym_text_in(function->name, room);
    add_string(&name, &identity->scope);
    sym_text_add(&name, name.length ? "::" : "");
    add_string(&name, &identity->name);
    if (is_user)
        function->file = memcpy(function->name + room, identity->file.words, identity->file.length);
    function->digest = identity->digest;
    function->first_line = identity->first_line;
    runtime->function_bytes += size;
    *kept = function;
    return 0;
}

int function_find(struct runtime *runtime, struct sym_reader *reader,
                  const struct sym_sample *sample, uint64_t address, bool is_user,
                  const struct function **function)
{
    struct sym_reader notes = reader_of(runtime, SYM_READ_CAPTURED);
    uint64_t noted = NO_DIGEST;
    bool has_note = sample->flags & SYM_SAMPLE_PLAN_RAN && !reader->late &&
                    sym_try_read(&notes, SYM_PLAN_NOTE_ADDRESS(address), &noted, sizeof noted);
    if (has_note && noted != NO_DIGEST &&
        (*function = sym_map_get_pointer(&runtime->functions, noted)))
        return 0;

    /* With a note, what the sample lacks may be read now, and the digest vouches for it. */
    struct sym_reader names = has_note ? reader_of(runtime, SYM_READ_STABLE) : *reader;
    struct identity identity;
    if (!identify(runtime->binary.layout, &names, address, is_user, &identity))
        return has_note ? SYM_ENOENT : SYM_EFAULT;
    /* The plan has no digest if it found a page unmapped, as opcache's are until a worker touches
     * them. Those names outlast requests, but a script's don't outlast a reset of opcache. */
    bool is_unproven = has_note && noted == NO_DIGEST;
    if (is_unproven ? identity.file.is_transient || identity.name.is_transient ||
                          identity.scope.is_transient
                    : has_note && identity.digest != noted)
        return SYM_ENOENT;
    *function = sym_map_get_pointer(&runtime->functions, identity.digest);
    int error = *function ? 0 : keep(runtime, &identity, is_user, function);
    return error ?: is_unproven && is_user ? SYM_READ_WAS_LATE : 0;
}

/* As in a backtrace, the top level of a file is named after what brought it in. */
static const char *name_of_top_level(uint32_t inclusion)
{
    switch (inclusion) {
    case INCLUDE_EVAL:
        return "eval";
    case INCLUDE_PLAIN:
        return "include";
    case INCLUDE_ONCE:
        return "include_once";
    case INCLUDE_REQUIRE:
        return "require";
    case INCLUDE_REQUIRE_ONCE:
        return "require_once";
    default:
        return "{main}";
    }
}

int function_intern(struct runtime *runtime, const struct call *call, const struct call *caller,
                    uint32_t kind, uint32_t *object)
{
    const struct function *function = call->function;
    bool is_included = function && !function->name[0] && caller && caller->op.code == OP_INCLUDE;
    uint32_t inclusion = is_included ? caller->op.extended : 0;
    uint64_t key = sym_plan_mix(function ? function->digest : 0, (uint64_t)inclusion << 8 | kind);
    uint64_t known = sym_map_get(&runtime->objects, key);
    *object = (uint32_t)known;
    if (known)
        return 0;

    struct sym_function description = {.size = sizeof description, .language = "php", .kind = kind};
    char raw[2 * NAME_BYTES + 32];
    if (function) {
        description.name = function->name[0] ? function->name : name_of_top_level(inclusion);
        description.file = function->file;
        /* Only their lines tell these apart within a file. */
        if (sym_ends_with(function->name, "{closure}") || strstr(function->name, "@anonymous::")) {
            snprintf(raw, sizeof raw, "%s:%u", function->name, function->first_line);
            description.raw = raw;
        }
    } else {
        description.reason = SYM_REASON_CODE_UNLOADED;
    }
    int error = runtime->host->intern(runtime->host->context, &description, object);
    if (!error)
        sym_map_put(&runtime->objects, key, UINT64_C(1) << 32 | *object); /* only a cache */
    return error;
}

void functions_forget(struct runtime *runtime)
{
    sym_map_free_with(&runtime->functions, free);
    sym_map_free(&runtime->objects);
    sym_vector_free(&runtime->frameless);
    runtime->function_bytes = 0;
}
