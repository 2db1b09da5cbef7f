#include "formats/spelling.h"

#include "formats/metadata.h"

#include <libsym/kit/vector.h>

static const struct {
    const char *type, *keyword;
} keywords[] = {
    {"System.Boolean", "bool"},    {"System.Byte", "byte"},     {"System.Char", "char"},
    {"System.Decimal", "decimal"}, {"System.Double", "double"}, {"System.Int16", "short"},
    {"System.Int32", "int"},       {"System.Int64", "long"},    {"System.IntPtr", "nint"},
    {"System.Object", "object"},   {"System.SByte", "sbyte"},   {"System.Single", "float"},
    {"System.String", "string"},   {"System.UInt16", "ushort"}, {"System.UInt32", "uint"},
    {"System.UInt64", "ulong"},    {"System.UIntPtr", "nuint"}, {"System.__Canon", "__Canon"},
};

static struct slice between(const char *start, const char *end)
{
    return (struct slice){start, (size_t)(end - start)};
}

static struct slice after(struct slice slice, size_t count)
{
    count = SYM_MIN(count, slice.length);
    return (struct slice){slice.chars + count, slice.length - count};
}

static bool starts_with(struct slice slice, const char *prefix)
{
    size_t length = strlen(prefix);
    return slice.length >= length && !memcmp(slice.chars, prefix, length);
}

static bool equals(struct slice slice, const char *string)
{
    return slice.length == strlen(string) && starts_with(slice, string);
}

/* Takes what comes before the first `separator` that is neither escaped nor inside square brackets,
 * and leaves what comes after it. */
static struct slice take_until(struct slice *rest, char separator)
{
    size_t length = 0;
    for (int depth = 0; length < rest->length; length++) {
        char c = rest->chars[length];
        if (c == separator && !depth)
            break;
        if (c == '\\' && length + 1 < rest->length)
            length++;
        depth += (c == '[') - (c == ']');
    }
    struct slice taken = {rest->chars, length};
    *rest = after(*rest, length + 1);
    return taken;
}

/* The compiler names what it generates "<Origin>kind...". */
static bool split_generated(struct slice name, struct slice *origin, struct slice *kind)
{
    size_t depth = 0;
    for (size_t i = 0; starts_with(name, "<") && i < name.length; i++) {
        depth += name.chars[i] == '<';
        if (name.chars[i] == '>' && !--depth) {
            *origin = (struct slice){name.chars + 1, i - 1};
            *kind = after(name, i + 1);
            return true;
        }
    }
    return false;
}

/* In a type's name, the dots of the method that it came from are dashes. */
enum source { FROM_METHOD, FROM_TYPE, FROM_GENERATED_TYPE };

static void add_plain(struct sym_text *text, struct slice name, enum source source)
{
    for (size_t i = 0; i < name.length; i++) {
        i += source != FROM_METHOD && name.chars[i] == '\\' && i + 1 < name.length;
        bool dot = source == FROM_GENERATED_TYPE && name.chars[i] == '-';
        sym_text_add_char(text, dot ? '.' : name.chars[i]);
    }
}

static void add_member(struct sym_text *text, struct slice name, enum source source, unsigned depth)
{
    struct slice origin, kind;
    bool generated = depth < MAX_TYPE_DEPTH && split_generated(name, &origin, &kind);
    if (generated && equals(kind, "$")) { /* top-level statements */
        add_plain(text, origin, source);
    } else if (generated && starts_with(kind, "b__")) {
        add_member(text, origin, source, depth + 1);
        sym_text_add(text, origin.length ? ".<lambda>" : "<lambda>");
    } else if (generated && starts_with(kind, "g__")) {
        struct slice local = after(kind, 3);
        add_member(text, origin, source, depth + 1);
        sym_text_add_char(text, '.');
        add_plain(text, take_until(&local, '|'), source);
    } else {
        add_plain(text, name, source);
    }
}

/* Removes a suffix such as "`2", and returns its number. */
static size_t take_arity(struct slice *name)
{
    size_t length = name->length, arity = 0;
    for (size_t scale = 1; length && scale < 100000; scale *= 10, length--) {
        char digit = name->chars[length - 1];
        if (digit < '0' || digit > '9')
            break;
        arity += scale * (size_t)(digit - '0');
    }
    if (!arity || !length || name->chars[length - 1] != '`')
        return 0;
    name->length = length - 1;
    return arity;
}

static void add_argument(struct sym_text *text, struct slice type, unsigned depth);

static void add_arguments(struct sym_text *text, struct slice *arguments, size_t count,
                          unsigned depth)
{
    size_t added = 0;
    for (; added < count && arguments->length; added++) {
        sym_text_add_char(text, added ? ',' : '<');
        add_argument(text, take_until(arguments, ','), depth + 1);
    }
    if (added)
        sym_text_add_char(text, '>');
}

/* Returns whether the innermost type is the state machine of an async method or an iterator, which
 * is written as that method. A closure's class is left out, if what follows names its origin. */
static bool add_type(struct sym_text *text, struct slice type, bool origin_follows, unsigned depth)
{
    struct slice arguments = type, origin, kind;
    struct slice path = take_until(&arguments, '[');
    arguments.length -= arguments.length > 0;
    bool state_machine = false;
    for (bool first = true; path.length; first = false) {
        struct slice name = take_until(&path, '+');
        size_t arity = take_arity(&name);
        bool generated = !first && split_generated(name, &origin, &kind);
        bool closure = generated && !origin.length && starts_with(kind, "c");
        state_machine =
            generated && origin.length && (equals(kind, "d") || starts_with(kind, "d__"));
        if (closure && (path.length || origin_follows)) {
            while (arity--)
                take_until(&arguments, ',');
            continue;
        }
        if (!first)
            sym_text_add_char(text, '.');
        if (closure)
            sym_text_add(text, "<closure>");
        else if (state_machine)
            add_member(text, origin, FROM_GENERATED_TYPE, 0);
        else
            add_plain(text, name, FROM_TYPE);
        /* Nested types share one list, from which each takes its own. */
        add_arguments(text, &arguments, path.length ? arity : SIZE_MAX, depth);
    }
    return state_machine;
}

static void add_argument(struct sym_text *text, struct slice type, unsigned depth)
{
    for (size_t i = 0; i < SYM_COUNT(keywords); i++) {
        if (equals(type, keywords[i].type)) {
            sym_text_add(text, keywords[i].keyword);
            return;
        }
    }
    if (depth > MAX_TYPE_DEPTH)
        add_plain(text, type, FROM_TYPE);
    else
        add_type(text, type, false, depth);
}

void spell_method(struct sym_text *text, const struct runtime_name *name)
{
    if (equals(name->type, DYNAMIC_METHOD_TYPE)) {
        add_plain(text, name->method.length ? name->method : slice_of("<dynamic>"), FROM_METHOD);
        return;
    }
    if (add_type(text, name->type, starts_with(name->method, "<"), 0) &&
        equals(name->method, "MoveNext"))
        return;
    sym_text_add_char(text, '.');
    add_member(text, name->method, FROM_METHOD, 0);
    struct slice arguments = name->arguments;
    add_arguments(text, &arguments, SIZE_MAX, 0);
}

/* "stub<7> GenerateLookupStub<GenerateLookupStub>". .NET 10 leaves the number out. */
static bool parse_stub(const char *text, struct map_name *parsed)
{
    if (!sym_starts_with(text, "stub<") && !sym_starts_with(text, "stub "))
        return false;
    const char *space = strchr(text, ' '), *open = space ? strchr(space, '<') : NULL;
    if (!open || !sym_ends_with(open, ">") || !open[2])
        return false;
    struct slice kind = slice_of(open + 1);
    kind.length--;
    *parsed = (struct map_name){.name.method = kind, .is_stub = true};
    return true;
}

/* Where the list that ends at `close` opens, after `start`; else NULL. */
static const char *find_opening(const char *start, const char *close)
{
    size_t depth = 0;
    for (const char *c = close; c >= start; c--) {
        depth += *c == ')';
        if (*c == '(' && !--depth)
            return c;
    }
    return NULL;
}

/* "instance void [Assembly] Type::Method(parameters)[Tier]". The return type may name assemblies
 * too, but no space follows those. */
bool map_name_parse(const char *text, struct map_name *parsed)
{
    if (parse_stub(text, parsed))
        return true;
    const char *open = text, *close;
    do {
        if (!(open = strstr(open, " [")))
            return false;
        open += 2;
        close = open + strcspn(open, "[]");
    } while (!sym_starts_with(close, "] "));
    const char *type = close + 2, *colons = strstr(type, "::"), *end = strrchr(type, ')');
    const char *parameters = colons && end ? find_opening(colons + 2, end) : NULL;
    if (!parameters || colons == type || (end[1] && (end[1] != '[' || !sym_ends_with(end, "]"))))
        return false;
    *parsed = (struct map_name){
        .assembly = between(open, close),
        .name = {between(type, colons), between(colons + 2, parameters), slice_of("")},
    };
    return true;
}
