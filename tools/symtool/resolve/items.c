#include "resolve/items.h"

#include "resolve/words.h"

#include <libsym/kit/vector.h>
#include <limits.h>
#include <stdio.h>

#define LONGEST_FRAME 4096
#define NEARBY 64 /* characters. Looking no further keeps the time linear. */

char *items_next_line(char **rest)
{
    char *line = *rest, *to = line;
    const char *at = line;
    *rest = NULL;
    for (; *at; to++) {
        if (scan(&at, "\\r\\n") || scan(&at, "\\n") || scan(&at, "\n") ||
            (to > line && !is_blank(to[-1]) && scan(&at, "#012")) /* rsyslog */) {
            *rest = line + (at - line);
            break;
        }
        if (scan(&at, "\\t") || (!matches(at, "#011 ") && scan(&at, "#011"))) {
            *to = ' ';
        } else if (*at == '\xe2' && (at[1] & 0xfc) == 0x94 && at[2]) { /* a line of a box */
            *to = ' ';
            at += 3;
        } else if (matches(at, "\\u00") && hex_digit(at[4]) > 1 && hex_digit(at[5]) >= 0) {
            *to = (char)(hex_digit(at[4]) * 16 + hex_digit(at[5]));
            at += 6;
        } else if (*at == '\\' && is_one_of(at[1], "/\"")) {
            *to = at[1] == '/' ? '/' : '\''; /* so that only JSON's own quotes are double */
            at += 2;
        } else {
            *to = *at++;
        }
    }
    while (to > line && is_blank(to[-1]))
        to--;
    *to = '\0';
    return line;
}

static bool is_symbol_element(const char *at)
{
    const char *end = isdigit((unsigned char)*at) ? at : skip_symbol(at);
    return end > at && matches(end, "+0x") && !looks_like_module(slice_between(at, end));
}

/* The end of "0x4011d6", "0x4011d6:0x3ffb1f30" (with the stack pointer), "/lib/x.so+0x3dbaf" or
 * "name+0x85". */
static const char *scan_element(const char *at, uint64_t *value)
{
    const char *end = at;
    for (size_t left = isdigit((unsigned char)*at) ? NEARBY : PATH_MAX;
         left && (is_word_character(*end) || (*end && !is_one_of(*end, " \t,;|[]\"()}"))); left--)
        end++;
    if (is_one_of(*end, "([") || end == at)
        return NULL;
    const char *plus = find_last(at, end, "+0x");
    if (plus && !looks_like_module(slice_between(at, plus)) && !is_symbol_element(at))
        return NULL;
    const char *digits = plus ? plus + 1 : at;
    if ((!has_0x(digits) && end - at < 6) || !scan_hex(&digits, value))
        return NULL;
    if (scan(&digits, ":0x%h") && has_0x(digits - 1)) /* the next follows with no blank */
        return digits - 1;
    return digits == end ? end : NULL;
}

static inline const char *skip_separator(const char *at)
{
    at += strspn(at, " \t,;|");
    return scan(&at, "<-") || scan(&at, "->") ? skip_blanks(at) : at;
}

/* A few numbers before a name or a path are the columns of one frame. So are an address and its
 * offset in a module. */
static bool begins_list(const char *at)
{
    size_t count = 0;
    uint64_t values[4];
    size_t symbols = 0;
    bool has_module = false, is_bare = !has_0x(at) && hex_digit(*at) >= 0;
    for (const char *end; count < 4 && (end = scan_element(at, &values[count])); count++) {
        if (count && !symbols && values[count - 1] < LOWEST_CODE) /* memory, or registers */
            return false;
        symbols += is_symbol_element(at);
        if (!is_bare && hex_digit(*at) >= 0 && !has_0x(at) && !memchr(at, '+', (size_t)(end - at)))
            break;
        has_module ^= memchr(at, '+', (size_t)(end - at)) != NULL;
        at = skip_separator(end);
    }
    if (symbols)
        return symbols > 2;
    if (count == 2 && has_module && !((values[0] - values[1]) & 0xfff))
        return false;
    return count == 4 || (count > 1 && (!*at || is_one_of(*at, "]\")}"))) ||
           (count == 3 && !memchr(at, '/', strnlen(at, NEARBY)) &&
            !memchr(at, '+', strnlen(at, NEARBY)));
}

static bool ends_in_address(const char *line, const char *at)
{
    const char *end = at - (at > line && at[-1] == ']'), *digits = end;
    while (digits > line && end - digits < 16 && hex_digit(digits[-1]) >= 0)
        digits--;
    return end < at ? end - digits >= 6
                    : digits - line > 3 && digits < end && matches(digits - 3, "+0x");
}

/* Whether the next frame's number stands here, as in a backtrace that has lost its line endings. */
static bool begins_next_frame(const char *line, const char *at)
{
    uint64_t number;
    const char *end = at;
    bool has_sign = scan(&end, " #%u", &number) || scan(&end, " frame #%u", &number);
    if (!(has_sign ? is_one_of(*end, " :") : is_blank(at[1]) && scan(&end, " %u: ", &number)) ||
        !number)
        return false;
    char last[32];
    snprintf(last, sizeof last, has_sign ? "#%u%c" : "%u:%c", (unsigned)number - 1,
             has_sign ? *end : ' ');
    return find_last(SYM_MAX(line, at - LONGEST_FRAME), at, last);
}

/* The length of what parts two items here, or 0. */
static size_t separator_length(const char *line, const char *at)
{
    const char *end = at;
    bool has_address = at > line && at[-1] != ')' && is_one_of(at[is_blank(*at)], "-<;|(/.[") &&
                       ends_in_address(line, at);
    if (has_address && is_one_of(at[is_blank(*at)], "-<;|(") &&
        (scan(&end, " -> ") || scan(&end, " -->") || scan(&end, " (--> ") || scan(&end, "~<-~") ||
         scan(&end, "~;~") || scan(&end, "~|~")))
        return (size_t)(end - at);
    /* Frames that follow each other with only a blank between, in a program's or a kernel's form.
     */
    if (*at == ' ' && has_address && at[-1] == ']' &&
        (at[1] == '[' ? find_last(SYM_MAX(line, at - NEARBY), at, ")") != NULL
                      : is_one_of(at[1], "/.")) &&
        strstr(at + 2, "[0x"))
        return 1;
    if (*at == ' ' && at > line && at[1 + (at[1] == '[')] == '<' &&
        (matches(at, " [<%h>]") || matches(at, " <%h>{")) &&
        (hex_digit(at[-1]) >= 0 || is_one_of(at[-1], "]}")) &&
        find_last(SYM_MAX(line, at - NEARBY), at, at[-1] == '}' ? "+" : "/0x"))
        return 1;
    if (*at == '<' && at[1] == '-' && at > line && is_symbol_character(at[2]) &&
        (at[-1] == ')' || find_last(SYM_MAX(line, at - 8), at, "+")))
        return 2;
    if (*at == ' ' && at > line && at[-1] != ' ' && is_one_of(at[1], " #f") &&
        begins_next_frame(line, at))
        return 1;
    if (*at == '{')
        return matches(at, "{~\"") || (at[1] == ' ' && matches(skip_symbol(at + 2), ": "));
    if (*at == '}' && at > line)
        return at[-1] == ' ' ||
               ((at[-1] == '"' || matches(at, "},") || matches(at, "}]")) &&
                memrchr(SYM_MAX(line, at - NEARBY), '"', (size_t)SYM_MIN(at - line, NEARBY)));
    /* Between the strings of an array, where the next string is no key. */
    if (at > line && is_one_of(at[-1], "\"'") && *at == ',' && scan(&end, ",~") && *end == at[-1]) {
        const char *closing = strchr(end + 1, *end);
        return closing && !matches(closing + 1, "~:") ? (size_t)(end - at) : 0;
    }
    return 0;
}

char *items_next(struct items *items)
{
    char *item = items->rest;
    if (!item)
        return NULL;
    uint64_t value;
    const char *end = items->in_list || begins_list(item) ? scan_element(item, &value) : NULL;
    if (items->in_list && *item == '0' &&
        is_one_of(item[1], " ,")) /* as "%#x" prints a null pointer */
        end = item + 1;
    items->before_list = false;
    if ((items->in_list = end)) {
        items->rest = *end ? item + (skip_separator(end + (*end != '0')) - item) : NULL;
        *(char *)(memchr(item, ':', (size_t)(end - item)) ?: item + (end - item)) = '\0';
        return item;
    }
    /* A debugger's arguments may be any text, and a dump of memory is no list of frames. */
    bool is_whole = matches(item, "0x%h: ") || matches(item, "0x%h <%c>: ");
    for (char *at = item; *(at += strcspn(at, " \t<;|{},#=[:\"(")); at++) {
        size_t length = is_one_of(*at, " <;|{},") ? separator_length(item, at) : 0;
        is_whole |= *at == '#' && matches(at, "#%d ");
        bool may_lead =
            is_one_of(*at, " \t=[:\"") || (*at == '(' && (at == item || is_blank(at[-1])));
        items->before_list =
            !length && !is_whole && may_lead &&
            (hex_digit(at[1]) >= 0 || is_one_of(at[1], "/.l") || is_symbol_element(at + 1)) &&
            begins_list(at + 1);
        if (items->before_list || (length && (!is_whole || is_one_of(*at, ", ")))) {
            *at = '\0';
            items->rest = at + (length ?: 1);
            return item;
        }
    }
    items->rest = NULL;
    return item;
}
