/* The parts of a frame that are words: its module and its name. */
#include "resolve/cutter.h"

void take_module_before(struct cutter *cutter, const char *end)
{
    const char *start = run_start(end);
    struct slice module = slice_between(find_path(start, end) ?: start, end);
    if (!looks_like_module(module))
        module = trim_filler(start, end);
    if (module.length && !cutter->frame->module.length)
        cutter->frame->module = take(cutter, module);
    cutter->parts->is_dladdr = true;
}

struct slice split_module(struct cutter *cutter, struct slice name)
{
    const char *sign = name.length ? name.text + strcspn(name.text, "!`:(< \1") : NULL;
    struct slice module = slice_between(name.text, sign);
    if (!module.length || sign >= slice_end(name) || !is_one_of(*sign, "!`:") ||
        matches(sign, "::") || slice_has(module, "operator") || slice_has(module, ".apk"))
        return name;
    cutter->frame->module = take(cutter, module);
    return trim_filler(sign + 1, slice_end(name));
}

const char *find_opening(const char *end)
{
    for (int depth = 0; end[-1] != CUT; end--)
        if ((depth += is_one_of(end[-1], ")]") - is_one_of(end[-1], "([")) < 0)
            return end - 1;
    return NULL;
}

/* ---- A module alone ---- */

/* Where a path ends that begins at `path`, in text that goes on to `end`. */
static const char *path_end(const char *path, const char *end, bool is_last_part)
{
    const char *slash = find_last(path, end, "/") ?: path;
    for (const char *at = slash; at < end; at++) {
        if (is_one_of(*at, "`,\"") || (*at == '!' && !matches(at - 4, ".apk")) ||
            (*at == '(' && !isdigit((unsigned char)at[1])) || matches(at, " : ") ||
            (is_blank(*at) && !is_last_part && !is_one_of(at[1], "([")))
            return at;
    }
    return end;
}

void cut_module(struct cutter *cutter)
{
    struct reference *frame = cutter->frame;
    /* app(0x4012d0) [0x4012d0] */
    const char *first = strstr(cutter->rest, "(\1");
    if (first && frame->lead == LEAD_BRACKET && !frame->module.length &&
        !is_one_of(first[-1], " \1") && matches(in_text(cutter, first), "(0x%h) [0x"))
        take_module_before(cutter, first);
    for (const char *at = cutter->rest, *end; *at && !frame->module.length; at = end + !!*end) {
        end = run_end(at);
        if (end == at)
            continue;
        const char *path = find_path(at, end), *library = find_last(at, end, ".so");
        if (!path && library && !isalpha((unsigned char)library[3]))
            path = word_start(at, library);
        bool is_before_bracket = frame->lead == LEAD_BRACKET && end + 1 == cutter->address;
        struct slice run = slice_between(at, end);
        if (!path && is_before_bracket && run.length && !frame->line && !slice_has(run, "::") &&
            !(frame->flags & REFERENCE_NUMBERED)) {
            /* app[0x4012d0]     app() [0x4012d0] */
            const char *last = slice_end(run), *word = word_start(at, last);
            const char *brackets = last[-1] == ')' ? find_opening(last - 1) : NULL;
            if (brackets ? brackets + 2 == last
                         : last == end || slice_has(slice_between(word, last), "/"))
                take_module_before(cutter, brackets ?: last);
            return;
        }
        /* Before a frame, a path is more likely a part of the logger's message. */
        if (!path || (!is_numbered(cutter) && end + 8 < cutter->address && end[1] != CUT))
            continue;
        bool is_last = (is_before_bracket && !is_blank(end[-1])) || slice_between(at, path).length;
        const char *last = path_end(path, end, is_last);
        cutter->parts->is_dladdr = is_before_bracket && (last == end || *last == '(');
        frame->module = take(cutter, trim_punctuation(path, last));
    }
}

/* ---- The name ---- */

/* "name [node]", "name (app)" and "name in app". Returns the name. */
static struct slice split_last_module(struct cutter *cutter, struct slice name)
{
    const char *end = slice_end(name), *last = word_start(name.text, end);
    struct slice module = slice_between(last, end);
    if (!name.length || cutter->frame->module.length || !module.length)
        return name;
    if (is_one_of(*last, "([") &&
        skip_symbol(last + 1) + strspn(skip_symbol(last + 1), "-") < end &&
        !slice_has(module, " ") && !slice_has(module, "::") && is_one_of(end[-1], ")]") &&
        (last > name.text || *last == '['))
        module = slice_between(last + 1, end - 1);
    else if (last - name.text < 5 || !matches(last - 4, " in "))
        return name;
    cutter->frame->module = take(cutter, module);
    return trim_filler(name.text, last);
}

static bool is_plain_word(struct slice text)
{
    return text.length && strcspn(text.text, " \t(<:\1") >= text.length;
}

/* Sets `is_prose` and returns nothing if the text is words and no name. */
static struct slice as_name(struct cutter *cutter, struct slice text, bool may_have_prefix)
{
    const char *colon = find_last(text.text, slice_end(text), ": ");
    cutter->parts->is_prose |=
        colon && !cutter->address && !is_numbered(cutter) && cutter->frame->line;
    text = split_last_module(cutter, colon ? slice_between(colon + 1, slice_end(text)) : text);
    if (!text.length)
        return text;
    const char *end = slice_end(text), *last = name_start(text.text, end);
    if (*text.text == '(' && end[-1] == ')' && find_opening(end - 1) == text.text)
        return as_name(cutter, trim_filler(text.text + 1, end - 1), false);
    if (is_one_of(*text.text, "+=%/\\0123456789")) {
        cutter->parts->is_prose |= !cutter->address;
        return (struct slice){0};
    }
    struct slice word = slice_between(last, end);
    if (may_have_prefix) {
        if (*end == ':') /* the logger names its caller */
            return (struct slice){0};
        bool is_whole = cutter->frame->lead != LEAD_LABEL && last == text.text &&
                        islower((unsigned char)*last) && skip_symbol(last) == end;
        return is_whole || looks_like_symbol(word) ? split_module(cutter, word) : (struct slice){0};
    }
    struct slice first = slice_between(text.text, last);
    if (is_plain_word(first) && is_numbered(cutter) && cutter->address && cutter->frame->line &&
        !cutter->frame->module.length && is_plain_word(word)) {
        cutter->frame->module = take(cutter, first);
        return word;
    }
    /* Only a name in C++ has several words: "void f<int>(int)", "vtable for A". */
    if (last > text.text && !slice_has(text, "::") &&
        (!looks_like_symbol(word) || !slice_has(word, "("))) {
        cutter->parts->is_prose = true;
        return (struct slice){0};
    }
    return split_module(cutter, text);
}

/* The text that is left on either side of the address. */
struct sides {
    struct slice before, after, further;
    bool may_have_prefix; /* `before` begins the line */
};

static struct sides find_sides(const struct cutter *cutter)
{
    struct sides sides = {0};
    for (const char *at = cutter->rest + strspn(cutter->rest, "\1"), *end;
         *at && !sides.further.length; at = end + strspn(end, "\1")) {
        end = run_end(at);
        struct slice run = trim_filler(at, end);
        if (!run.length)
            continue;
        if (cutter->address ? at > cutter->address : sides.before.length) {
            *(sides.after.length ? &sides.further : &sides.after) = run;
        } else {
            sides.before = run;
            sides.may_have_prefix = at == cutter->rest || in_text(cutter, at)[-1] == '"';
        }
    }
    return sides;
}

void cut_name(struct cutter *cutter)
{
    struct reference *frame = cutter->frame;
    struct parts *parts = cutter->parts;
    struct sides sides = find_sides(cutter);
    /* The module has a column of its own in "3  app  0x4011d6 name" and "app a.c:14 name()". */
    if (!frame->module.length && is_plain_word(sides.after) && looks_like_symbol(sides.further)) {
        frame->module = take(cutter, sides.after);
        sides.after = sides.further;
    } else if (!frame->module.length && is_plain_word(sides.before) && frame->lead == LEAD_PLAIN &&
               !frame->line &&
               (is_numbered(cutter) ? !(frame->flags & REFERENCE_NUMBERED)
                                    : strspn(slice_end(sides.before), " \t") > 1)) {
        frame->module = take(cutter, sides.before);
        sides.before = (struct slice){0};
    }
    parts->is_prose |= is_numbered(cutter) && !parts->offset && !parts->is_dladdr &&
                       sides.before.length && !looks_like_symbol(sides.before) &&
                       !is_plain_word(sides.before) && slice_has(sides.before, " ") &&
                       !slice_has(sides.before, "(");
    /* Other text around that form is a logger's, unless addr2line has added a name and line. */
    bool has_addition = frame->line && sides.after.length && !frame->name.length;
    if (parts->is_dladdr &&
        (parts->offset || (!has_addition && (!sides.before.length || *sides.before.text != '('))))
        return;
    if (!frame->name.length && sides.before.length &&
        (!sides.after.length || !cutter->address || frame->lead == LEAD_BRACKET ||
         (is_numbered(cutter) && looks_like_symbol(sides.before))))
        frame->name =
            take(cutter, as_name(cutter, sides.before,
                                 sides.may_have_prefix && (cutter->address || parts->offset)));
    if (!frame->name.length)
        frame->name = take(cutter, as_name(cutter, sides.after, false));
    else if (split_last_module(cutter, sides.after).length && !cutter->address && !parts->offset)
        parts->is_prose = true;
}
