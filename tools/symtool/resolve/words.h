/* The words that mean something in a crash log, and slices of a line. */
#ifndef SYMTOOL_RESOLVE_WORDS_H
#define SYMTOOL_RESOLVE_WORDS_H

#include "formats/text/scan.h"
#include "resolve/reference.h"

#include <ctype.h>
#include <string.h>

/* The sets are constants, so this unrolls into a few comparisons. */
static inline __attribute__((always_inline)) bool is_one_of(char c, const char *set)
{
    size_t count = strlen(set);
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        if (set[i] == c)
            return true;
    return false;
}

enum { CHARACTER_OF_SYMBOL = 1, CHARACTER_OF_WORD = 2, CHARACTER_AFTER_PATH = 4 };
extern const uint8_t character_classes[256];

static inline bool is_symbol_character(char c)
{
    return character_classes[(uint8_t)c] & CHARACTER_OF_SYMBOL;
}

static inline bool is_word_character(char c)
{
    return character_classes[(uint8_t)c] & CHARACTER_OF_WORD;
}

static inline const char *skip_symbol(const char *at)
{
    while (is_symbol_character(*at))
        at++;
    return at;
}

static inline bool has_0x(const char *at)
{
    return at[0] == '0' && (at[1] | 0x20) == 'x' && hex_digit(at[2]) >= 0;
}

static inline const char *slice_end(struct slice slice)
{
    return slice.length ? slice.text + slice.length : slice.text;
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice.length == strlen(text) && !memcmp(slice.text, text, slice.length);
}

/* The last place from `start` up to `end` at which `word` begins, or NULL. */
static inline const char *find_last(const char *start, const char *end, const char *word)
{
    size_t length = strlen(word);
    if (end <= start || (size_t)(end - start) < length)
        return NULL;
    for (const char *at = end - length + 1; (at = memrchr(start, *word, (size_t)(at - start)));)
        if (!memcmp(at, word, length))
            return at;
    return NULL;
}

static inline bool slice_has(struct slice slice, const char *text)
{
    return find_last(slice.text, slice_end(slice), text);
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

/* Without blanks at either end. */
struct slice slice_between(const char *start, const char *end);

bool looks_like_module(struct slice word);
bool looks_like_symbol(struct slice word);

/* What a word says of the value after it. */
enum role {
    ROLE_NONE,
    ROLE_PC,
    ROLE_ADDRESS,
    ROLE_ANY_ADDRESS,
    ROLE_BASE,
    ROLE_OFFSET,
    ROLE_NAME_OFFSET,
    ROLE_OTHER_NUMBER,
    ROLE_BUILD_ID,
    ROLE_LINE,
    ROLE_NAME,
    ROLE_MODULE,
    ROLE_FILE,
    ROLE_FRAME,
    /* These only join the parts of a frame, or stand for one that is not known. */
    ROLE_AT,
    ROLE_IN,
    ROLE_UNKNOWN,
    ROLE_MACHINE, /* after a module */
    ROLE_COUNT,
};

/* What a word says of its line, wherever it stands. */
enum cue {
    CUE_HEADING = 1 << 0, /* a backtrace follows */
    CUE_ALARM = 1 << 1,   /* a crash, so that one may follow */
    CUE_FAULT = 1 << 2,   /* an address is the instruction that failed */
    CUE_THREAD = 1 << 3,
    CUE_PC = 1 << 4, /* the kernel's names for two registers */
    CUE_LINK = 1 << 5,
    CUE_LEVEL = 1 << 6,    /* of a logger */
    CUE_OMISSION = 1 << 7, /* of frames */
                           /* These two classify the suffix of a file's name. */
    CUE_SOURCE = 1 << 8,
    CUE_MANAGED = 1 << 9, /* of a language whose frames other tools know */
    CUE_CHECK = 1 << 15,  /* has failed, so that what follows is another backtrace */
};

/* These take any case. */
enum role words_role(struct slice word);
unsigned words_suffix(struct slice file);
unsigned words_cues(struct slice text);

#endif
