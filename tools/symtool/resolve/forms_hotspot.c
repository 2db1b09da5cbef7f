/* The frames of a crashed JVM's hs_err file. A letter says what kind of code each is in. */
#include "resolve/forms.h"
#include "resolve/words.h"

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
    if (letter == 'V' || letter == 'C') { /* V  [libjvm.so+0xed2f94]  Unsafe_PutLong+0x124 */
        bool is_placed = *at == '[' && reference->place == PLACE_MODULE;
        reference->place = is_placed ? PLACE_BASE : reference->place;
        return is_placed || (has_0x(at) && matches(at + 2, "%h$"));
    }
    *reference = (struct reference){0};
    switch (letter) {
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

bool forms_refine_hotspot(const char *text, struct reference *reference)
{
    bool is_headline = scan(&text, "# "); /* under "# Problematic frame:" */
    if (!is_one_of(*text, "VCjJv"))
        return false;
    struct reference frame = *reference;
    if (!read_frame(text, &frame))
        return false;
    *reference = frame;
    reference->form = FORM_HOTSPOT;
    reference->evidence = EVIDENCE_SURE;
    reference->kind = is_headline ? SYM_ADDRESS_EXACT : SYM_ADDRESS_RETURN;
    reference->flags =
        (frame.flags & REFERENCE_NAME_OFFSET) | (is_headline ? REFERENCE_HEADLINE : 0);
    return true;
}
