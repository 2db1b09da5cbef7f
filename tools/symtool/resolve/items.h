/* Takes a line apart where it holds several frames, or several lines. These write into the text. */
#ifndef SYMTOOL_RESOLVE_ITEMS_H
#define SYMTOOL_RESOLVE_ITEMS_H

#include <stdbool.h>

/* The first line of a text in which a logger has escaped the line endings, with its other escapes
 * undone. `rest` becomes NULL after the last. */
char *items_next_line(char **rest);

/* Set `rest`, and zero the others. */
struct items {
    char *rest;
    bool in_list;     /* the last item is one of a plain list of addresses */
    bool before_list; /* it is the text that leads up to one */
};

/* The next piece that may be a frame: an element of JSON, a link of a chain with arrows, or one of
 * a list of addresses. NULL after the last. A line with none of these is its own only item. */
char *items_next(struct items *items);

#endif
