/* Comparing the paths of source files and modules, and dotted package names. Each is a list of
 * components, of which the last say the most. */
#ifndef SYMTOOL_FORMATS_WRITE_PLACES_H
#define SYMTOOL_FORMATS_WRITE_PLACES_H

#include "cli/writer.h"

/* Writes the path with single slashes, and without "." and "..". */
void place_write_normal(struct writer *out, const char *path);

/* How many last components the two have in common. */
size_t place_common_tail(const char *a, const char *b, char separator);
/* Its last `count` components, or all of it. */
const char *place_tail(const char *place, size_t count, char separator);
/* An order in which places with a long common tail are neighbours. */
int place_compare_tails(const char *a, const char *b);

/* Of normal paths: they are equal, or one is relative and is the end of the other. */
bool place_is_same(const char *a, const char *b);
/* They differ only in folders that name a release, as /srv/v1/app.py and /srv/v2/app.py do. */
bool place_differs_by_release(const char *a, const char *b);

/* The length of a module's base name without its extension and version: "libz" of "libz.so.1.3". */
size_t place_stem_length(const char *base_name);
bool place_has_same_stem(const char *a, const char *b);

#endif
