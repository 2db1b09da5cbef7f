/* libiberty's demanglers, with a bound on their output. */
#ifndef SYMTOOL_CLI_DEMANGLE_H
#define SYMTOOL_CLI_DEMANGLE_H

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora */
#endif
#include <libsym/kit/text.h>

typedef int demangler(const char *mangled, int options, demangle_callbackref collect, void *user);

/* Adds to `text`. False if the name isn't mangled in that way, or the result doesn't fit. */
bool demangle_into(struct sym_text *text, demangler *expand, const char *mangled, int options);

#endif
