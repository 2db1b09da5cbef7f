/* Strings, arrays and IDs. Each function checks the object's type, and fails the reader if that is
 * wrong, as it is once the collector has moved or freed the object. */
#ifndef RUBY_OBJECTS_H
#define RUBY_OBJECTS_H

#include "runtime.h"

#define STRING_MAX 1024U /* bytes; the rest is cut off */

struct string {
    __u64 words[STRING_MAX / 8 + 1]; /* the characters, and a NUL */
    size_t span;                     /* how many bytes of them count in a digest */
    __u64 header[STRING_SPAN / 8];
};

/* A C literal never changes, and its page need not be mapped, as after a fork. So its place stands
 * for its characters. */
#define LITERAL_DIGEST (1U << STRING_LENGTH / 8 | 1U << STRING_POINTER / 8)
#define LITERAL_FLAGS (STRING_ON_HEAP | STRING_IS_LITERAL)

static inline const char *string_text(const struct string *string)
{
    return (const char *)string->words;
}

/* 0 for a value that is no pointer, such as nil. */
uint32_t object_type(struct sym_reader *reader, uint64_t object);

bool string_read(struct sym_reader *reader, const struct layout *layout, uint64_t object,
                 struct string *string);
uint64_t string_digest(uint64_t seed, const struct string *string);
uint64_t array_entry(struct sym_reader *reader, const struct layout *layout, uint64_t array,
                     uint64_t index);
/* The string that is the ID's name. The ID never changes its name, but the string may move. */
uint64_t id_find_name(struct runtime *runtime, struct sym_reader *reader, uint64_t id);

#endif
