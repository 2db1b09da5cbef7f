/* Options as tables, from which both parsing and --help follow. */
#ifndef SYMTOOL_CLI_OPTIONS_H
#define SYMTOOL_CLI_OPTIONS_H

#include "cli/command.h"

#include <stddef.h>

/* Each says the type of the field that it sets. A field keeps its value if the option is absent. */
enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_FLAG_OFF, /* bool, which it clears */
    OPTION_OPTIONAL, /* const char *: the value of --name=VALUE, or "" without one */
    OPTION_STRING,   /* const char * */
    OPTION_STRINGS,  /* struct option_strings: it may be repeated */
    OPTION_NUMBER,   /* int32_t, above zero: a PID or a frequency */
    OPTION_SECONDS,  /* double, above zero; written as 1.5, 200ms, 30s, 5m, 2h or 7d */
    OPTION_CHOICE,   /* int: the index of the word in an `argument` such as "cpu|wall" */
};

#define OPTION_MAX_REPEATS 32

struct option_strings {
    const char *items[OPTION_MAX_REPEATS + 1]; /* ends with NULL */
    size_t count;
};

/* {'p', "pid", "PID", OPTION_NUMBER, offsetof(struct settings, pid), "the process to read"} */
struct option_spec {
    long letter; /* or 0; as wide as its neighbours, so that tables hold no avoidable padding */
    const char *name;
    const char *argument; /* NULL for a flag */
    enum option_type type;
    size_t offset;
    const char *help;
};

struct option_group {
    const struct option_spec *specs; /* ends with {0} */
    void *values;                    /* the struct that the offsets are in */
};

/* `groups` ends with {0}. Returns the operands, which are the tail of `argv` and end with NULL. On
 * --help or wrong usage it prints what is due and exits, so call it before acquiring anything. */
char **options_parse(const struct command *command, int argc, char **argv,
                     const struct option_group *groups);

/* As OPTION_SECONDS reads it. False if it is no such time. */
bool options_parse_seconds(const char *text, double *field);

#endif
