/* The frames of bpftrace's stacks:
 *
 *   name+122        name+122@/src/a.c:14        7f058de12155 name+122 (/lib/x.so)
 *                   [inlined] name@/src/a.c:9   7f058de12155 name (inlined)
 *                                               7f058de12155 0x7f058de12155 ([unknown])
 */
#include "resolve/forms.h"
#include "resolve/words.h"

/* "a.c:14" or "a.c:14:3". False if it has no line. */
static bool read_source(const char *start, const char *end, struct reference *reference)
{
    const char *colon = strchr(start, ':');
    reference->file = slice_between(start, colon ?: end);
    return colon && scan(&colon, ":%u", &reference->line);
}

/* The "+122" after the name, which may hold a plus itself. Leaves `rest` after it. */
static const char *find_offset(const char *name, uint64_t *offset, const char **rest)
{
    for (const char *plus = name + strlen(name); (plus = find_last(name + 1, plus, "+"));) {
        *rest = plus;
        if (scan(rest, "+%u", offset) && (!**rest || **rest == '@' || matches(*rest, " (")))
            return plus;
    }
    return NULL;
}

/* Without a symbol's version, as in "write@@GLIBC_2.2.5". "@plt" is a part of the name. */
static struct slice without_version(const char *name, const char *end)
{
    const char *sign = skip_symbol(name), *version = sign + strspn(sign, "@");
    bool versioned = sign < version && version < end && skip_symbol(version) == end &&
                     (version - sign > 1 || isupper((unsigned char)*version));
    return slice_between(name, versioned ? sign : end);
}

static bool read_inlined(const char *name, struct reference *reference)
{
    const char *end = name + strlen(name),
               *tag = reference->absolute ? strstr(name, " (inlined)") : NULL;
    if (tag && matches(tag, " (inlined)$")) {
        end = tag;
    } else if (!reference->absolute && scan(&name, "[inlined] ")) {
        const char *sign = strchr(name, '@');
        if (sign && read_source(sign + 1, end, reference))
            end = sign;
        else
            reference->file = (struct slice){0};
    } else {
        return false;
    }
    reference->place = PLACE_NONE;
    reference->flags = REFERENCE_INLINED;
    reference->name = slice_between(name, end);
    return reference->name.length;
}

static bool read_named(const char *name, struct reference *reference)
{
    const char *rest, *plus = *name ? find_offset(name, &reference->name_offset, &rest) : NULL;
    if (!plus || (*rest == '@' && !read_source(rest + 1, rest + strlen(rest), reference)) ||
        (is_blank(*rest) && !reference->absolute))
        return false;
    reference->name = without_version(name, plus);
    reference->flags = REFERENCE_NAME_OFFSET;
    if (!reference->absolute) {
        reference->place = PLACE_SYMBOL;
        reference->value = reference->name_offset;
    }
    return reference->name.length;
}

static bool is_unnamed(const char *name, uint64_t address)
{
    uint64_t again;
    return scan_hex(&name, &again) && again == address && (!*name || matches(name, " ("));
}

static bool read_frame(const char *text, struct reference *reference)
{
    *reference = (struct reference){
        .form = FORM_BPFTRACE, .evidence = EVIDENCE_SURE, .kind = SYM_ADDRESS_RETURN};
    const char *name = text;
    uint64_t address;
    if (scan(&name, "%x ", &address) && name - text > 6) {
        reference->place = PLACE_ABSOLUTE;
        reference->value = reference->absolute = address;
        if (is_unnamed(name, address))
            return true;
    } else {
        name = text;
    }
    return read_inlined(name, reference) || read_named(name, reference);
}

/* Where any text may stand, the name must look like a function's. Only a C++ name holds spaces, and
 * then arguments too. */
bool forms_parse_bpftrace(const char *text, bool is_due, struct reference *reference)
{
    if ((!is_due && (is_one_of(*text, ".=") || has_0x(text))) || !read_frame(text, reference))
        return false;
    if (is_due)
        return true;
    if (slice_has(reference->name, "0x"))
        return false;
    if (!reference->name.length || (reference->flags & REFERENCE_INLINED))
        return reference->absolute || reference->line;
    const char *name = reference->name.text, *end = name + reference->name.length;
    const char *plain = skip_symbol(name);
    return (isalpha((unsigned char)*name) || is_one_of(*name, "_(<")) &&
           !slice_has(reference->name, ": ") &&
           (plain == end || *plain == '/' || end[-1] == ')' || matches(plain, "@plt+") ||
            find_last(name, end, "::"));
}
