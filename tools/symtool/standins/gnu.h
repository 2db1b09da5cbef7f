/* The requests and answers of GNU addr2line. */
#ifndef SYMTOOL_STANDINS_GNU_H
#define SYMTOOL_STANDINS_GNU_H

#include "standins/session.h"

struct gnu_settings {
    const char *path, *section; /* the second may be NULL */
    bool addresses, inlines, functions, pretty, base_names, demangle;
};

/* As standin_serve(). */
int gnu_serve(struct standin *standin, const struct gnu_settings *settings, char **requests);

#endif
