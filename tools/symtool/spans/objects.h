/* The outermost JSON objects of a file, one at a time: a document, the items of an array, or one
 * on each line of a log. Whatever stands between them is passed over. */
#ifndef SYMTOOL_SPANS_OBJECTS_H
#define SYMTOOL_SPANS_OBJECTS_H

#include "formats/text/lines.h"

#include <jansson.h>

struct objects {
    /* Borrows the object, which began on that line. False when memory ran out. */
    bool (*take)(void *user, const json_t *object, uint64_t line);
    /* Sees the text of an object that is not valid JSON. */
    void (*skip)(void *user, const char *text, size_t length);
    void *user;

    /* Results, zero at first. */
    uint64_t broken;
    char first_fault[JSON_ERROR_TEXT_LENGTH + 32]; /* "line 3: ..." */
};

/* Says what is wrong, apart from broken objects, and returns an exit status. */
int objects_read(struct objects *objects, struct lines *lines);

#endif
