#include "resolve/cutter.h"

#include <libsym/kit/vector.h>

#define MOST_TRIES 8 /* of a kind of part in one line, which keeps the time linear */
#define PAGE_MASK 0xfff

/* ---- What is no part ---- */

/* Go prints arguments as numbers, as in "main.f({0x4011d6, 0x3}, ...)". */
static void cut_values(struct cutter *cutter)
{
    const char *opening = cutter->end[-1] == ')' ? find_last(cutter->rest, cutter->end, "(") : NULL;
    if (opening && is_symbol_character(opening[-1]) && !find_last(cutter->rest, opening, ".so") &&
        opening + 1 + strspn(opening + 1, "0123456789abcdefx{},.?_ ") == cutter->end - 1 &&
        is_one_of(opening[1], "0{.")) {
        cutter->parts->arguments = in_text(cutter, opening);
        cut(cutter, opening, cutter->end);
    }
}

/* A debugger prints the values of arguments, which may be addresses, paths or any other text. */
static void cut_arguments(struct cutter *cutter)
{
    const char *at = cutter->rest;
    while ((at = strchr(at, '('))) {
        const char *name = at + 1, *after = skip_symbol(name);
        bool is_apart = at[-1] == ' ' && word_start(cutter->rest, at - 1)[-1] != '<';
        if ((after > name && (*after == '=' || matches(after, "@entry=")) &&
             (is_apart || !is_listed(slice_between(name, after), "pc|ip|"))) ||
            (is_apart && (!*name || matches(name, "...)") || matches(name, ")$") ||
                          matches(name, ") at ") || matches(name, ") from "))))
            break;
        at = after;
    }
    if (!at)
        return;
    const char *end = find_last(at, cutter->end, ") at ") ?: find_last(at, cutter->end, ") from ");
    cutter->parts->arguments = in_text(cutter, at);
    cut(cutter, at, end ? end + 1 : cutter->end);
}

/* A frame inside a quoted string, such as a logger's message, ends with that string. */
static void cut_around_quotes(struct cutter *cutter)
{
    const char *hex = strcasestr(cutter->rest, "0x"), *opening = NULL;
    for (const char *at = cutter->text; hex && at < in_text(cutter, hex); at++)
        if (*at == '"')
            opening = opening ? NULL : cutter->rest + (at - cutter->text);
    if (!opening || (opening + 1 == hex && matches(hex + 2, "%h\"")))
        return;
    cut(cutter, strchrnul(hex, '"'), cutter->end);
    cut(cutter, cutter->rest, opening + 1);
}

/* ---- The file and line ---- */

/* A folder's name may hold blanks, and then the path's last word begins inside it. */
static const char *path_start(const char *end)
{
    const char *start = run_start(end), *word = word_start(start, end);
    const char *path = find_path(start, word);
    bool is_inside = memchr(word, '/', (size_t)(end - word)) && !find_path(word, word + 1);
    struct slice before = slice_between(path ?: word, word);
    return path && is_inside && !slice_has(before, ".so") && !slice_has(before, "+0x") ? path
                                                                                       : word;
}

static bool looks_like_source(struct slice word)
{
    const char *end = slice_end(word), *dot = find_last(word.text, end, ".");
    bool has_suffix = dot && dot > word.text && end - dot <= 6 && isalpha((unsigned char)dot[1]) &&
                      skip_symbol(dot) == end && !slice_is(slice_between(dot, end), ".so");
    return has_suffix ||
           (slice_has(word, "/") && isalpha((unsigned char)end[-1]) && !slice_has(word, ".so"));
}

/* a.c:14     a.c:14:3     a.c : 14 + 0x5     a.c(14)     ??:0 */
static void cut_source(struct cutter *cutter)
{
    struct reference *frame = cutter->frame;
    const char *at = cutter->rest;
    for (int tries = 0; tries < MOST_TRIES && (at = strpbrk(at, ":(")); at++) {
        const char *end = at, *file_end = at - (at[-1] == ' ' && *at == ':');
        uint64_t line = 0, ignored;
        if (!scan(&end, file_end < at ? ": %u" : ":%u", &line) && !scan(&end, ":?") &&
            !scan(&end, "(%u)", &line))
            continue;
        tries++;
        if (isalnum((unsigned char)*end) || *end == '/')
            continue;
        struct slice file = slice_between(path_start(file_end), file_end);
        if (file.length ? strspn(file.text, "?") < file.length && !looks_like_source(file) : line)
            continue;
        if (!scan(&end, ":%d"))
            scan(&end, ":?");
        if (scan(&end, " +~%x", &ignored))
            cutter->parts->has_hex_offset = true;
        /* Before the frame, it is where the logger was called. */
        bool counts = is_numbered(cutter) || file.text == cutter->rest || *end == '(' ||
                      !cutter->address || cutter->address < at;
        if (counts && line && file.length && *file.text != '?' && !frame->line) {
            frame->file = take(cutter, file);
            frame->line = line;
        }
        cut(cutter, counts ? file.text ?: at : run_start(at), end);
    }
}

/* ---- Modules and symbols with offsets ---- */

/* Whether the owner of an offset is a module, where its spelling doesn't show that. */
static bool is_module(const struct cutter *cutter, struct slice owner, uint64_t offset,
                      bool is_enclosed)
{
    uint64_t absolute = cutter->frame->absolute;
    if (cutter->frame->module.length || cutter->parts->is_dladdr ||
        cutter->parts->has_module_offset || slice_has(owner, "::") || slice_has(owner, "("))
        return false;
    /* A module is loaded at the start of a page, and has no code in its headers. */
    if (absolute)
        return !((absolute - offset) & PAGE_MASK) && offset >= (is_enclosed ? 0x100 : 0x1000);
    return is_enclosed;
}

static void take_offset(struct cutter *cutter, const char *plus, const char *end, uint64_t offset)
{
    struct parts *parts = cutter->parts;
    struct reference *frame = cutter->frame;
    const char *last = plus - (plus[-1] == ' ');
    const char *opening = is_one_of(*end, ")]") ? find_opening(plus) : NULL;
    const char *start =
        opening ? opening + 1 : SYM_MIN(name_start(cutter->rest, last), path_start(last));
    end += opening != NULL;
    if (!opening && start[-1] == '(' && is_symbol_character(start[-2])) /* the line was cut short */
        opening = start - 1;
    struct slice owner = slice_between(start, last);
    bool is_path = looks_like_module(owner) && !slice_has(owner, "`") &&
                   (!slice_has(owner, "!") || slice_has(owner, ".apk!"));
    if (!is_path)
        owner = has_0x(start) ? (struct slice){0} : split_module(cutter, trim_filler(start, last));
    if (opening && *opening == '(' && !is_path && opening[-1] != CUT) {
        struct slice before = slice_between(run_start(opening), opening);
        struct slice word =
            slice_between(name_start(before.text, slice_end(before)), slice_end(before));
        bool is_name = start == plus && (slice_has(word, "::") ||
                                         (slice_has(word, "!") && !slice_has(word, ".apk")));
        if (is_name)
            owner = split_module(cutter, word);
        else if (!is_blank(opening[-1]) || find_path(before.text, slice_end(before)) ||
                 slice_has(before, ".so") ||
                 (frame->lead == LEAD_BRACKET && cutter->address > plus))
            take_module_before(cutter, opening);
        else if (start == plus && before.length &&
                 run_start(opening) > cutter->rest) /* name (+0x26) */
            owner = trim_filler(word.text, slice_end(word));
    }
    if (is_path || !owner.length || (!frame->size && is_module(cutter, owner, offset, opening))) {
        frame->module = owner.length ? take(cutter, owner) : frame->module;
        parts->module_offset = offset;
        parts->has_module_offset = true;
    } else if (frame->size || !(frame->flags & REFERENCE_NAME_OFFSET)) {
        frame->name = take(cutter, owner);
        frame->name_offset = offset;
        frame->flags |= REFERENCE_NAME_OFFSET;
    }
    parts->offset = in_text(cutter, plus);
    cut(cutter, opening ?: start, end);
}

/* +0x85     + 0x85     +0x85/0x2a0     +133 */
static void cut_offsets(struct cutter *cutter)
{
    const char *plus = cutter->rest;
    for (int tries = 0; tries < MOST_TRIES && (plus = strchr(plus, '+')); plus++) {
        const char *digits = plus + 1 + (plus[1] == ' '), *end = digits;
        uint64_t offset, size = 0;
        bool is_hex = has_0x(digits);
        if (is_hex ? !scan_hex(&end, &offset) : !scan(&end, "%u", &offset))
            continue;
        if (!is_hex && hex_digit(*end) >= 0 && (end = digits, !scan_hex(&end, &offset)))
            continue;
        if (*end == '/' && has_0x(end + 1))
            scan(&end, "/%x", &size);
        /* In decimal it may be a time zone, a version or a sum, unless more shows a frame. */
        bool may_be_decimal = (is_numbered(cutter) || cutter->frame->lead >= LEAD_PLAIN) &&
                              plus[-1] != '+' && !is_one_of(*end, "/.:") &&
                              (!isdigit((unsigned char)plus[-1]) || plus[-3] != ':');
        if (isalnum((unsigned char)*end) || (!is_hex && !may_be_decimal))
            continue;
        /* What follows "module(position) [address]" is no part of the frame. */
        if (cutter->parts->is_dladdr && (!is_hex || (cutter->address && plus > cutter->address)))
            break;
        tries++;
        cutter->parts->has_hex_offset |= is_hex;
        cutter->parts->is_prose |= matches(end, ">:"); /* disassembly */
        cutter->frame->size = size;
        take_offset(cutter, plus, end, offset);
    }
}

void parts_find(const char *text, struct parts *parts)
{
    *parts = (struct parts){0};
    size_t length = strnlen(text, PARTS_LONGEST);
    if (length == PARTS_LONGEST)
        return;
    /* The margins let a search look a few characters beyond either end. */
    enum { MARGIN = 16 };
    char copy[MARGIN + PARTS_LONGEST + MARGIN];
    memset(copy, CUT, MARGIN);
    memset(mempcpy(copy + MARGIN, text, length), 0, MARGIN);
    struct cutter cutter = {parts, &parts->frame, text, copy + MARGIN, copy + MARGIN + length};
    cut_frame_number(&cutter);
    if ((parts->frame.flags & REFERENCE_NUMBERED) || matches(text, "0x%h in "))
        cut_arguments(&cutter);
    else
        cut_values(&cutter);
    cut_around_quotes(&cutter);
    cut_labelled_values(&cutter);
    cut_addresses(&cutter);
    cut_source(&cutter);
    cut_offsets(&cutter);
    cut_module(&cutter);
    cut_name(&cutter);
    /* "/lib/x.so @ 0x7f1000 [0x7f11d6]" gives the module's start. */
    if (cutter.page && parts->frame.module.length && !parts->offset && !parts->has_module_offset &&
        parts->frame.absolute - cutter.page - 1 < UINT32_MAX) {
        parts->module_offset = parts->frame.absolute - cutter.page;
        parts->has_module_offset = true;
    }
}
