/* The tables that all profiles of one request share. */
#ifndef SYMTOOL_FORMATS_OTLP_DICTIONARY_H
#define SYMTOOL_FORMATS_OTLP_DICTIONARY_H

#include "formats/otlp/profiles.pb-c.h"
#include "formats/write/frames.h"
#include "formats/write/names.h"

/* Each is its field's number, less 1. */
enum table {
    TABLE_MAPPINGS,
    TABLE_LOCATIONS,
    TABLE_FUNCTIONS,
    TABLE_LINKS,
    TABLE_STRINGS,
    TABLE_ATTRIBUTES,
    TABLE_STACKS,
    TABLE_COUNT
};

struct dictionary {
    const struct view *view;
    const struct names *names;
    struct intern_table tables[TABLE_COUNT]; /* of packed entries, so equal ones are one */
    uint64_t bytes;                          /* that they take in a request, at most */
    bool failed;                             /* memory ran out */

    struct sym_map stacks;    /* a stack of the view, and whether it is an estimate -> index + 1 */
    struct intern_table runs; /* the shown frames of a location */
    SYM_VECTOR(int32_t) placed; /* the location of each of those */
    struct writer packed, text;
    shown_frames shown;
    SYM_VECTOR(int32_t) stack;
};

void dictionary_init(struct dictionary *dictionary, const struct view *view,
                     const struct names *names);
void dictionary_deinit(struct dictionary *dictionary);

/* Each gives the index of an entry, which it adds if that is new. A string may be NULL. */
int32_t dictionary_string(struct dictionary *dictionary, const char *string);
int32_t dictionary_text_attribute(struct dictionary *dictionary, const char *key, const char *text);
int32_t dictionary_number_attribute(struct dictionary *dictionary, const char *key, int64_t number);
int32_t dictionary_link(struct dictionary *dictionary, const struct span *span);
int32_t dictionary_stack(struct dictionary *dictionary, uint32_t stack, bool is_estimate);

/* Valid UTF-8 with no terminal escapes, until the dictionary's next call. */
char *dictionary_clean(struct dictionary *dictionary, const char *text);

/* Appends the fields of the Dictionary message. */
void dictionary_write(const struct dictionary *dictionary, struct writer *out);

/* A message's fields, and a field that holds bytes. Messages that follow one another are one
 * message, so a large one can be written in parts. */
void write_message(struct writer *out, const void *message);
void write_field(struct writer *out, unsigned number, const void *bytes, size_t length);

#endif
