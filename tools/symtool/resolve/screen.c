#include "resolve/screen.h"

#include "resolve/words.h"

#include <libsym/kit/vector.h>
#include <strings.h>

/* Of headings, of frames that have no 0x, and of mappings. Each has five letters or more. */
static const char *const keywords[] = {
    "backtrace",
    "back trace",
    "stack",
    "call trace",
    "calls from",
    "traceback",
    "frames:",
    "goroutine ",
    "segfault",
    "traps: ",
    "<task>",
    "</task>",
    "---[ end",
    "fatal error has",
    "starting program:",
    "core was gen",
    "attaching to p",
    "build fingerprint",
    "(lwp ",
    ", tid: ",
    "caught signal",
    "sanitizer",
    "signal 6",
    "unhandled",
    "signal 11",
    "signal (",
    "signal 4",
    "signal 7",
    "signal 8",
    "sigabrt",
    "sigsegv",
    "segmentation",
    "assertion",
    "panic",
    " r--p",
    " r-xp",
    " rw-p",
    " rwxp",
    " ---p",
    "{{{re",
    "{{{mo",
    "{{{mm",
    "{{{bt",
    "{{{pc",
    "{{{sy",
    "\"a\":\"",
    "\"o\":\"",
    "\"pc\":",
    " pc 0",
    "[inlined]",
    "(inlined)",
    "unknown  ",
    "<unknown>",
    "(unknown)",
    "  0: ",
    "  1: ",
    "frames\":",
    "consumption from",
};

static uint32_t letters_at(const char *at)
{
    uint32_t letters;
    memcpy(&letters, at, sizeof letters);
    return letters | 0x20202020;
}

static uint32_t slot_of(const char *at)
{
    return letters_at(at) * 0x9e3779b1U >> 18;
}

/* Each keyword is entered from its first and from its second letter, so that the search may step
 * by two. Above those two bits, a slot has the index of its first keyword. */
void screen_init(struct screen *screen)
{
    _Static_assert(SYM_COUNT(keywords) <= 64, "a slot has six bits for an index");
    for (size_t i = 0; i < SYM_COUNT(keywords); i++)
        for (size_t letter = 0; letter < 2; letter++) {
            uint8_t *slot = &screen->starts[slot_of(keywords[i] + letter)];
            *slot |= (uint8_t)((*slot ? 0 : i << 2) | (1 << letter));
        }
}

static bool is_keyword(const char *at, size_t first)
{
    uint32_t letters = letters_at(at);
    for (size_t i = first; i < SYM_COUNT(keywords); i++)
        if (letters_at(keywords[i]) == letters &&
            !strncasecmp(at, keywords[i], strlen(keywords[i])))
            return true;
    return false;
}

/* Whether the text around a number that begins with 0x is that of a frame. */
static bool is_frames_address(const struct screen *screen, const char *text, const char *at)
{
    const char *end = at, *lead = at;
    uint64_t value;
    if (!scan_hex(&end, &value))
        return false;
    while (lead > text && (is_blank(lead[-1]) || is_one_of(lead[-1], ":=.)]#\"")))
        lead--;
    const char *word = lead;
    while (word > text && lead - word < 5 && isalnum((unsigned char)word[-1]))
        word--;
    bool is_code = value - screen->code_start < screen->code_size;
    if (word == lead)
        return is_code || lead == text || (lead[-1] == '@' && *end != ']') ||
               (lead[-1] == '[' &&
                (!end[0] || end[1] != ' ' || !islower((unsigned char)end[2]) || lead - 1 == text));
    if (is_code &&
        (!isalnum((unsigned char)at[-1 - is_blank(at[-1])]) ? at[-1] != '=' : is_blank(at[-2])))
        return true;
    if (is_code && matches(end + (*end == ','), " 0x"))
        return true;
    if (word > text && !is_one_of(word[-1], " \t#[(\""))
        return false;
    if (isdigit((unsigned char)*word))
        return lead - word < 3;
    enum role role =
        lead - word > 1 && lead - word <= 3 ? words_role(slice_between(word, lead)) : 0;
    return role == ROLE_PC || role == ROLE_ADDRESS || (role == ROLE_AT && (is_code || *end == ':'));
}

static bool is_of_frame(const struct screen *screen, const char *text, const char *at)
{
    switch (*at) {
    case '+': /* but not a time zone */
        at += 1 + (at[1] == ' ');
        return isdigit((unsigned char)*at) && (*at != '0' || !isdigit((unsigned char)at[1]));
    case '#':
        return at[1] == '0' || (at[1] == '1' && !isdigit((unsigned char)at[2])) ||
               (at > text && at[-1] == '0') || matches(at, "# 0");
    case '@':
        return at == text || at[1] == '[' ||
               (at[1] == ' ' && strspn(at + 2, "0123456789abcdef") >= 6);
    default:
        return at > text && at[-1] == '0' && is_frames_address(screen, text, at - 1);
    }
}

bool screen_has_keyword(const struct screen *screen, const char *text, const char *end)
{
    for (const char *at = text; end - at >= 4; at += 2) {
        uint8_t starts = screen->starts[slot_of(at)];
        if (__builtin_expect(starts, 0) &&
            (((starts & 1) && is_keyword(at, starts >> 2)) ||
             ((starts & 2) && at > text && is_keyword(at - 1, starts >> 2))))
            return true;
    }
    return false;
}

bool screen_passes(const struct screen *screen, const char *text)
{
    const char *start = skip_blanks(text), *at = start;
    for (; *(at += strcspn(at, "+#@xX")); at++)
        if (is_of_frame(screen, start, at))
            return true;
    if (screen_has_keyword(screen, text, at) ||
        (is_one_of(*start, "01") && is_one_of(start[1], ":. ") && is_blank(start[2])) ||
        (*start == '/' && strstr(start, "::")) ||
        (start > text && *start == 'i' && matches(start, "in ")))
        return true;
    /* A bare address, perhaps after a prefix; eu-stack's "TID 7:"; and a method in hs_err. */
    const char *word = at;
    while (word > start && hex_digit(word[-1]) >= 0)
        word--;
    uint64_t value;
    if (at - word >= 6 && (word == start || is_blank(word[-1])) && scan_hex(&word, &value))
        return value - screen->code_start < screen->code_size || value >> 48 == 0xffff;
    return at > start && ((at[-1] == ':' && strstr(start, "TID ")) ||
                          (is_one_of(*start, "jJv") && is_blank(start[1])));
}
