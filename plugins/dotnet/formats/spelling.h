/* From the runtime's names to C#'s. Names from memory and from perf maps both pass through here. */
#ifndef DOTNET_FORMATS_SPELLING_H
#define DOTNET_FORMATS_SPELLING_H

#include <libsym/kit/text.h>

#define MAX_NAME_SIZE 4096

/* The type that the runtime prints for a method that has none. */
#define DYNAMIC_METHOD_TYPE "dynamicClass"

/* Part of a string. */
struct slice {
    const char *chars;
    size_t length;
};

static inline struct slice slice_of(const char *string)
{
    return (struct slice){string, strlen(string)};
}

struct runtime_name {
    struct slice type;      /* "Shop.Cache`2+<>c[System.Int32,TValue]" */
    struct slice method;    /* "<GetOrAdd>b__3_5" */
    struct slice arguments; /* of a generic method, as in "System.Int32,TResult"; may be empty */
};

void spell_method(struct sym_text *text, const struct runtime_name *name);

/* A name in a perf map or jitdump. The slices point into it. */
struct map_name {
    struct slice assembly;
    struct runtime_name name; /* of a stub, the `method` alone: the runtime's word for its kind */
    bool is_stub;
};

/* False if the name isn't of a form that the runtime writes. */
bool map_name_parse(const char *text, struct map_name *parsed);

#endif
