/* What the searches for a frame's parts share. */
#ifndef SYMTOOL_RESOLVE_PARTS_READER_H
#define SYMTOOL_RESOLVE_PARTS_READER_H

#include "resolve/parts.h"
#include "resolve/tokens.h"

#include <libsym/kit/vector.h>

#define PAGE_MASK 0xfff

struct reader {
    struct parts *parts;
    struct reference *frame;
    struct token *first, *end;
    struct token *address; /* or NULL */
    struct token *offset;  /* the last that was taken, or NULL */
    bool has_loggers_keys; /* such as a time or a message */
    unsigned rank;         /* of that address among the line's numbers */
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_FREE(each, reader)                                                                     \
    for (struct token *each = (reader)->first; each < (reader)->end; each++)                       \
        if (!each->is_taken)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct slice take(struct token *first, struct token *last)
{
    for (struct token *token = first; token <= last; token++)
        token->is_taken = true;
    return (struct slice){first->start, (size_t)(last->end - first->start)};
}

static inline uint64_t in_decimal(const struct token *token)
{
    uint64_t value = 0;
    for (const char *at = token->start; at < token->end && isdigit((unsigned char)*at); at++)
        value = value * 10 + (uint64_t)(*at - '0');
    return value;
}

static inline bool is_free(const struct token *token)
{
    return token->type && !token->is_taken;
}

/* Whether the token could be a function's or a module's name. */
static inline bool is_name(const struct token *token)
{
    return !token->is_taken && token->type >= TOKEN_WORD && token->role < ROLE_AT;
}

static inline bool is_unknown(const struct token *token)
{
    return token->role == ROLE_UNKNOWN ||
           (token->type == TOKEN_OTHER && is_one_of(*token->start, "?(<["));
}

/* Takes the source, the offsets, the module and the name, once the numbers have been taken. */
void parts_find_words(struct reader *reader);

#endif
