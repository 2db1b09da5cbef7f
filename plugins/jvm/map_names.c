#include "map_names.h"

#include "interpreter.h"
#include "stubs.h"

#include <libsym/kit/text.h>

struct split {
    const char *class_name, *method;
};

/* What the names of other runtimes hold, and those of Java's classes and types do not. */
#define FOREIGN "<>*&:;`!,{}() "

static bool is_plain(const char *name)
{
    return *name && !name[strcspn(name, FOREIGN "[]")];
}

/* HotSpot's own: "java.lang.String[] pkg.Class.method(int, long)". */
static bool split_declaration(char *text, struct split *split)
{
    char *space = strchr(text, ' '), *arguments = strrchr(text, '(');
    if (!space || !arguments || arguments < space || !sym_ends_with(arguments, ")") ||
        text + strcspn(text, FOREIGN) != space)
        return false;
    *arguments = '\0';
    char *dot = strrchr(space, '.');
    if (!dot)
        return false;
    *dot = '\0';
    *split = (struct split){space + 1, dot + 1};
    return is_plain(split->class_name) && dot[1] && !strchr(dot + 1, ':');
}

/* The agents': "Lpkg/Class;::method", with "." or nothing for "::", and perhaps a signature. With
 * its option dottedclass, perf-map-agent writes "pkg.Class::method". */
static bool split_reference(char *text, bool present, struct split *split)
{
    /* Unfolded inlined calls are "outer->inner", or "inner in outer". */
    for (char *arrow; (arrow = strstr(text, "->"));)
        text = arrow + 2;
    text[strcspn(text, "( ")] = '\0';
    char *end = strchr(text, ';');
    bool descriptor = text[0] == 'L' && end;
    if (!descriptor && !(end = strstr(text, "::")))
        return false;
    *end++ = '\0';
    *split = (struct split){text + descriptor, end + strspn(end, ":.")};
    /* Java's packages are in lower case, and .NET's namespaces are not. */
    bool packaged = strchr(text, '.') && text[0] >= 'a' && text[0] <= 'z';
    return is_plain(split->class_name) && *split->method && !strpbrk(split->method, ":[") &&
           (descriptor || packaged || present);
}

static bool is_stub(const char *name)
{
    return (stub_blob_kind(name) != BLOB_STUB && !strstr(name, "nmethod")) ||
           !strcmp(name, "call_stub") || !strcmp(name, "itable stub") ||
           !strcmp(name, "vtable stub");
}

bool map_name_read(const char *name, const char *file, bool present, struct spelling *spelling,
                   struct sym_function *function)
{
    if (!strcmp(name, "Interpreter")) {
        *function = interpreter_function();
        return true;
    }
    if (is_stub(name)) {
        *function = stub_function(name, stub_blob_kind(name) != BLOB_ROUTINES);
        return true;
    }
    char first[2 * MAX_JVM_NAME], second[sizeof first];
    size_t size = strlen(name) + 1;
    struct split split;
    if (size > sizeof first || (!split_declaration(memcpy(first, name, size), &split) &&
                                !split_reference(memcpy(second, name, size), present, &split)))
        return false;
    spell_method(split.class_name, split.method, file, false, spelling);
    *function = spelling_function(spelling, file, SYM_KIND_JIT);
    return true;
}
