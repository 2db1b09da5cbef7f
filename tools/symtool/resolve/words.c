#include "resolve/words.h"

#include <strings.h>

#define MOST_TRIMS 32

struct slice slice_between(const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return start < end ? (struct slice){start, (size_t)(end - start)} : (struct slice){0};
}

const char *find_last(const char *start, const char *end, const char *word)
{
    size_t length = strlen(word);
    if (end <= start || (size_t)(end - start) < length)
        return NULL;
    for (const char *at = end - length + 1; (at = memrchr(start, *word, (size_t)(at - start)));)
        if (!memcmp(at, word, length))
            return at;
    return NULL;
}

bool is_listed(struct slice word, const char *list)
{
    for (const char *entry = list; word.length && *list; list++) {
        if (*list != '|')
            continue;
        if ((size_t)(list - entry) == word.length && !strncasecmp(entry, word.text, word.length))
            return true;
        entry = list + 1;
    }
    return false;
}

/* Whether a word of the list stands at `at`, and is no part of a longer word, a path or a name. */
static bool begins_with_listed(const char *at, const char *list)
{
    for (const char *bar; (bar = strchr(list, '|')); list = bar + 1) {
        size_t length = (size_t)(bar - list);
        if (*list != (*at | 0x20) || strncasecmp(at, list, length))
            continue;
        const char *after = at + length + (at[length] == '.');
        if (is_one_of(bar[-1], ":=")
                ? *after != ':'
                : !is_symbol_character(*after) && *after != '/' && !matches(after, "::"))
            return true;
    }
    return false;
}

bool mentions(const char *text, const char *list)
{
    bool is_initial[256] = {0};
    for (const char *entry = list; *entry; entry = strchr(entry, '|') + 1)
        is_initial[(uint8_t)*entry] = true;
    for (const char *at = text; *at; at++)
        if (is_initial[(uint8_t)*at | 0x20] && (at == text || !is_symbol_character(at[-1])) &&
            begins_with_listed(at, list))
            return true;
    return false;
}

/* Whether the character is one of the signs in a name such as "operator<<". */
static bool is_in_operator(const char *start, const char *at)
{
    for (int signs = 0; signs < 3 && at > start && is_one_of(at[-1], "<>=-!|*&"); signs++)
        at--;
    return at - start >= 8 && !memcmp(at - 8, "operator", 8);
}

const char *word_start(const char *start, const char *end)
{
    for (int depth = 0, angles = 0; end > start && end[-1] != CUT; end--) {
        char c = end[-1];
        if (isalnum((unsigned char)c))
            continue;
        depth += is_one_of(c, ")]}") - is_one_of(c, "([{");
        if (!depth && is_one_of(c, "<>") && !is_in_operator(start, end - 1))
            angles += c == '<' ? -1 : end - 1 == start || !is_one_of(end[-2], "-=");
        if (depth < 0 || angles < 0 || (!depth && !angles && (is_blank(c) || c == '"')))
            break;
    }
    return end;
}

const char *name_start(const char *start, const char *end)
{
    const char *word = word_start(start, end);
    for (int i = 0; i < 4 && word - start > 1 && is_blank(word[-1]); i++) {
        struct slice first = {word, (size_t)(skip_symbol(word) - word)};
        if (!is_listed(first, "const|volatile|") && *word != '&' && !matches(word, "[clone ") &&
            !is_in_operator(start, word - 1))
            break;
        word = word_start(start, word - 1);
    }
    return word;
}

const char *find_path(const char *start, const char *end)
{
    for (const char *at = start; at < end; at++) {
        const char *slash = at + (*at == '.') + (*at == '.' && at[1] == '.');
        if (*slash == '/' && (is_symbol_character(slash[1]) || (slash[1] & 0x80)) &&
            (at == start || is_one_of(at[-1], " \t([\"'")))
            return at;
    }
    return NULL;
}

static bool is_filler(struct slice word)
{
    static const char *const remarks[] = {
        "unknown",    "unresolved",    "no sym",     "null",        "nil",
        "inline",     "discriminator", "?",          "unavailable", "source unav",
        "symbol not", "mapped at",     "anonymous:", "deleted",     "missing"};
    bool bracketed = is_one_of(*word.text, "(<[") && is_one_of(slice_end(word)[-1], ")>]");
    for (size_t i = 0; bracketed && i < sizeof remarks / sizeof *remarks; i++)
        if (!strncasecmp(word.text + 1, remarks[i], strlen(remarks[i])) && !slice_has(word, "::"))
            return true;
    if (bracketed && matches(word.text + 1, "%h %h %h %h")) /* bytes of code */
        return true;
    return strspn(word.text, "0123456789?()[]<>:.*") >= word.length ||
           is_listed(word, "in|at|by|from|n/a|unknown|unknownfunction|unknown function|"
                           "unknown symbol|inlined|non-go function|");
}

static int count_open(struct slice text, const char brackets[static 2])
{
    int depth = 0;
    for (size_t i = 0; i < text.length; i++)
        depth += (text.text[i] == brackets[0]) - (text.text[i] == brackets[1]);
    return depth;
}

struct slice trim_punctuation(const char *start, const char *end)
{
    struct slice text = slice_between(start, end);
    for (int i = 0; i < MOST_TRIMS && text.length; i++) {
        const char *first = text.text, *last = slice_end(text) - 1;
        if ((is_one_of(*last, ",:;-@|([{<\"'`!=") && !is_in_operator(first, last)) ||
            (is_one_of(*last, ")]}") &&
             count_open(text, *last == ')'   ? "()"
                              : *last == ']' ? "[]"
                                             : "{}") < 0 &&
             !is_one_of(*first, ")]}")))
            text = slice_between(first, last);
        else if (is_one_of(*first, ",:;-@|)]}>\"'`!=#") ||
                 (*first == '<' && !slice_has(text, ">")) ||
                 (is_one_of(*first, "([") && count_open(text, *first == '(' ? "()" : "[]") > 0))
            text = slice_between(first + 1, last + 1);
        else
            break;
    }
    return text;
}

struct slice trim_filler(const char *start, const char *end)
{
    struct slice text = trim_punctuation(start, end);
    for (int i = 0; i < MOST_TRIMS && text.length; i++) {
        start = text.text;
        end = slice_end(text);
        const char *last = word_start(start, end), *blank = start + strcspn(start, " \t");
        if (is_filler(text))
            return (struct slice){0};
        if (last < end && is_filler(slice_between(last, end)))
            text = trim_punctuation(start, last);
        else if (blank < end && is_filler(slice_between(start, blank)))
            text = trim_punctuation(blank, end);
        else
            break;
    }
    return text;
}

bool looks_like_module(struct slice word)
{
    const char *end = slice_end(word), *suffix = find_last(word.text, end, ".so");
    return word.length && (find_path(word.text, word.text + 1) ||
                           (suffix && (suffix + 3 == end || !isalpha((unsigned char)suffix[3]))));
}

bool looks_like_symbol(struct slice word)
{
    return word.length && !isdigit((unsigned char)*word.text) &&
           (slice_has(word, "::") || slice_has(word, "_") ||
            (slice_end(word)[-1] == ')' && *word_start(word.text, slice_end(word)) != '('));
}
