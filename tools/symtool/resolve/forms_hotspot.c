/* The frames of a crashed JVM's hs_err file. A letter says what kind of code each is in. */
#include "resolve/parsers.h"

/* V  [libjvm.so+0xed2f94]  Unsafe_PutLong+0x124  (unsafe.cpp:298)     C  0x00007fd039ed2f94 */
static bool read_native(const char *at, struct reference *reference)
{
    if (at[0] == '0' && (at[1] | 0x20) == 'x') {
        reference->place = PLACE_ABSOLUTE;
        bool found = scan(&at, "%x$", &reference->absolute);
        reference->value = reference->absolute;
        return found;
    }
    const char *plus = at, *name = NULL;
    while (*at == '[' && !name && (plus = strchr(plus + 1, '+'))) {
        name = plus;
        if (!scan(&name, "+%x]", &reference->value))
            name = NULL;
    }
    if (!name)
        return false;
    reference->place = PLACE_BASE;
    reference->module = slice_between(at + 1, plus);
    const char *end = name + strlen(name), *source = strstr(name + strspn(name, " "), "  (");
    const char *colon = source ? strrchr(source, ':') : NULL, *line = colon;
    if (colon && scan(&line, ":%u)$", &reference->line)) {
        reference->file = slice_between(source + strlen("  ("), colon);
        end = source;
    }
    const char *offset = plus = find_last(name, end, "+");
    if (plus && scan(&offset, "+%x", &reference->name_offset) && offset == end) {
        reference->flags |= REFERENCE_NAME_OFFSET;
        end = plus;
    }
    reference->name = slice_between(name, end);
    return true;
}

/* pkg.Class.method(JJ)V, after which "+25" is an index into bytecode, and no address. */
static bool read_method(const char *at, struct reference *reference)
{
    const char *end = at + strcspn(at, "( ");
    reference->name = slice_between(at, end);
    return *end == '(' && memchr(at, '.', (size_t)(end - at)) && strchr(end, ')');
}

static bool read_frame(const char *at, struct reference *reference)
{
    char letter = *at++;
    if (!scan(&at, " "))
        return false;
    reference->form = FORM_HOTSPOT;
    reference->kind = SYM_ADDRESS_RETURN;
    switch (letter) {
    case 'V':
    case 'C':
        return read_native(at, reference);
    case 'j':
        reference->frame_kind = SYM_KIND_INTERPRETED;
        return read_method(at, reference);
    case 'J': /* J 6245% c1 C.main([Ljava/lang/String;)V (27 bytes) @ 0x00007f2ce51a0914 */
        reference->frame_kind = SYM_KIND_JIT;
        while (scan(&at, "%d%r ") || scan(&at, "%a%d ") || scan(&at, "%a "))
            continue;
        return read_method(at, reference);
    case 'v': /* v  ~StubRoutines::call_stub 0x00007f2ce4600fa6 */
        reference->frame_kind = SYM_KIND_STUB;
        if (!(*at == '~' && matches(at + 1, "%a")) && !matches(at, "blob 0"))
            return false;
        at += *at == '~';
        reference->name = slice_between(at, strcasestr(at, " 0x") ?: at + strlen(at));
        return reference->name.length;
    default:
        return false;
    }
}

bool parse_hotspot(const char *text, struct reference *reference)
{
    const char *at = text;
    while (*at && !(strchr("VCjJv", *at) && is_blank(at[1]) && (at == text || is_blank(at[-1]))))
        at++;
    if (!*at || !read_frame(at, reference))
        return false;
    if (at - text >= 2 && at[-2] == '#') { /* under "# Problematic frame:" */
        reference->flags |= REFERENCE_HEADLINE;
        reference->kind = SYM_ADDRESS_EXACT;
    }
    return true;
}
