/* Splits a line into numbers, words and signs. A C++ name is one word, and so is a path. */
#ifndef SYMTOOL_RESOLVE_TOKENS_H
#define SYMTOOL_RESOLVE_TOKENS_H

#include "resolve/words.h"

/* A sign's type is its character. */
enum token_type {
    TOKEN_END,
    TOKEN_HEX = 128, /* 0x4011d6 */
    TOKEN_DIGITS,    /* 14 or 004011d6, in a base that is not known */
    TOKEN_OFFSET,    /* +0x85     + 133     +0x85/0x2a0 */
    TOKEN_LINE,      /* after a file: ":14", ":14:3", " : 14", "(14)" or ":?" */
    TOKEN_ARGUMENTS, /* their values, which may be addresses, paths or any other text */
    TOKEN_OTHER,     /* a time, a version, "??" or "<unknown module>" */
    TOKEN_SOURCE,    /* the file before a line, or one with a suffix such as ".cc" */
    TOKEN_PATH,
    /* From the least to the most like a function's name. */
    TOKEN_WORD,
    TOKEN_SYMBOL,    /* has an underscore */
    TOKEN_SIGNATURE, /* has a scope or parameters */
};

struct token {
    const char *start, *end;
    uint64_t value; /* of an offset, a line, or a number read as hexadecimal */
    uint8_t type;
    uint8_t role;   /* of a word */
    uint8_t blanks; /* before it: 0, 1, or 2 for more or a tab */
    bool is_taken;  /* by a part of the frame */
};

/* Fills at most `most` tokens, up to the character `last` or the text's end. Returns their end. */
struct token *tokens_split(const char *text, char last, struct token *tokens, size_t most);

#endif
