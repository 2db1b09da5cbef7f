/* The values of the page's JSON: text, and tables of numbers packed a column at a time. */
#ifndef SYMTOOL_FORMATS_WRITE_HTML_COLUMNS_H
#define SYMTOOL_FORMATS_WRITE_HTML_COLUMNS_H

#include "cli/writer.h"

/* Set `name`, and zero the rest. */
struct column {
    const char *name;
    struct writer packed;
    uint64_t count;
    int64_t last;
};

/* The page holds exactly the values up to 2^52. */
void column_add(struct column *column, int64_t value);

/* Writes `,"name":{...}`, and frees the columns, which end with {0}. */
void page_write_table(struct writer *out, const char *name, struct column *columns);

/* A JSON string with no `<`, which decodes to the text as a terminal would get it. NULL is "". */
void page_write_text(struct writer *out, const char *text);
/* The same, but tabs stay. */
void page_write_code(struct writer *out, const char *text);

/* Writes `"name":"text",`. */
void page_write_member(struct writer *out, const char *name, const char *text);

#endif
