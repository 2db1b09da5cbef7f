/* Which class a method was written in. V8 keeps no link from one to the other, so this comes from
 * the script's text. */
#ifndef NODE_CLASSES_H
#define NODE_CLASSES_H

#include <libsym/kit/vector.h>

struct class_name {
    char *text;
    uint32_t character; /* where the script spells it */
};

struct class_span {
    uint64_t start;
    size_t name; /* an index plus one, or 0 outside the members of a class that has a name */
};

struct classes {
    SYM_VECTOR(struct class_name) names;
    SYM_VECTOR(struct class_span) spans;
};

/* False if memory ran out. Finds none in a text whose brackets don't seem to match. */
bool classes_find(const uint16_t *source, size_t length, struct classes *classes);
void classes_free(struct classes *classes);

/* The class in whose body this character lies, outside any further brackets; or NULL. */
const struct class_name *classes_at(const struct classes *classes, uint32_t character);

#endif
