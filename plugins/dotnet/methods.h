/* From the runtime's MethodDesc to a method's names. */
#ifndef DOTNET_METHODS_H
#define DOTNET_METHODS_H

#include "formats/metadata.h"
#include "formats/spelling.h"
#include "runtime.h"

#include <limits.h>

struct method_names {
    char name[MAX_NAME_SIZE]; /* in C# */
    char raw[MAX_NAME_SIZE];  /* "Type::Method(parameters)", as in a perf map */
    char module_name[PATH_MAX];
    uint32_t reason; /* why the names are empty, if they are */
    bool unverified; /* as its assembly is */
    bool is_stub;

    uint64_t module; /* the runtime's Module */
    uint8_t module_id[GUID_SIZE];
    uint32_t row; /* in the MethodDef table; 0 for a dynamic method */
};

/* SYM_EFAULT if the runtime's structures can't be followed. Bad metadata is no error, but a
 * `reason`. `collectible` is that of the method's code. */
int method_read_names(struct runtime *runtime, uint64_t method, bool collectible,
                      struct method_names *names);

/* The runtime's MethodTable. */
struct type {
    uint64_t module, arguments, argument_count;
    uint32_t row;
};

bool type_read(const struct runtime *runtime, uint64_t address, struct type *type);
/* These two give SYM_EFORMAT for bad metadata. A type's name is without its arguments. */
int type_add_name(struct runtime *runtime, const struct type *type, struct sym_text *text);
int method_read_names_in(struct runtime *runtime, const struct type *type, const char *name,
                         struct method_names *names);

#endif
