/* The forms that programs print from backtrace() and dladdr(). Every address is a return address,
 * and the name is that of the exported symbol that holds it, which may be the one after the call.
 */
#include "resolve/parsers.h"

/* "name+0x85", "+0x12e3" from the load bias, or nothing where that bias is zero. */
static bool read_position(const char *start, const char *end, struct reference *reference)
{
    reference->kind = SYM_ADDRESS_RETURN;
    reference->place = reference->module.length ? PLACE_ELF : PLACE_ABSOLUTE;
    reference->value = reference->absolute;
    if (start == end)
        return true;
    const char *plus = find_last(start, end, "+"), *at = plus;
    if (!plus || !scan(&at, "+%x", &reference->value) || at != end)
        return false;
    reference->name = slice_between(start, plus);
    if (reference->name.length) {
        reference->place = PLACE_SYMBOL;
        reference->name_offset = reference->value;
        reference->flags = REFERENCE_NAME_OFFSET;
    }
    return true;
}

/* The "[0x556eb8c912e3]" that ends the line, or NULL. */
static const char *find_address(const char *text, uint64_t *address)
{
    const char *bracket = strrchr(text, '['), *at = bracket;
    bool found = bracket && scan(&at, "[%x]$", address) && (bracket[2] | 0x20) == 'x';
    return found ? bracket : NULL;
}

/* The bracket that opens the one before `end`. A program may have demangled the name in it. */
static const char *find_opening(const char *start, const char *end)
{
    for (size_t depth = 0; end > start;) {
        end--;
        depth += *end == ')';
        if (*end == '(' && !--depth)
            return end;
    }
    return NULL;
}

/* ./app(next+0x0)[0x556eb8c912e3]   ./app() [0x4012d0]   ./app[0x4012d0]   [0x4016da] */
bool parse_glibc(const char *text, struct reference *reference)
{
    const char *bracket = find_address(text, &reference->absolute);
    if (!bracket)
        return false;
    reference->form = FORM_GLIBC;
    const char *end = bracket > text && bracket[-1] == ' ' ? bracket - 1 : bracket;
    const char *opening = end > text && end[-1] == ')' ? find_opening(text, end) : NULL;
    const char *path = *text == '/' || *text == '.' ? NULL : find_path(text, opening ?: end);
    path = path ? path : text;
    reference->module = slice_between(path, opening ?: end);
    if (opening && read_position(opening + 1, end - 1, reference))
        return true;
    /* Brackets that hold no position are the file's own, as in "./app (1)[0x4012d0]". */
    reference->module = slice_between(path, end);
    bool prose = end != bracket || (memchr(path, ' ', (size_t)(end - path)) && !strchr(path, '/'));
    return !prose && read_position(end, end, reference);
}

/* Binary file "/usr/bin/python3.14", at +0x1a972f [0x5579a1b2c72f] */
bool parse_python(const char *text, struct reference *reference)
{
    const char *at = strstr(text, "Binary file ");
    const char *bracket = at ? find_address(at, &reference->absolute) : NULL;
    if (!bracket)
        return false;
    reference->form = FORM_PYTHON;
    if (scan(&at, "Binary file '<unknown>'"))
        return read_position(at, at, reference);
    const char *quote = scan(&at, "Binary file \"") ? find_last(at, bracket, "\"") : NULL;
    if (!quote)
        return false;
    reference->module = slice_between(at, quote);
    if (!scan(&quote, "\", at "))
        return read_position(at, at, reference);
    struct slice position = slice_between(quote, bracket);
    return position.length &&
           read_position(position.text, position.text + position.length, reference);
}
