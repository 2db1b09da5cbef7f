/* The forms that the kernel prints. */
#include "formats/text/prefixes.h"
#include "resolve/forms.h"
#include "resolve/parsers.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

bool forms_is_kernel_entry(const char *name)
{
    static const char *const entries[] = {
        "entry_SYS", "entry_INT80", "ret_from_fork",        "secondary_startup",  "common_startup",
        "el0t_",     "el0_sync",    "__secondary_switched", "__primary_switched",
    };
    for (size_t i = 0; name && i < SYM_COUNT(entries); i++)
        if (sym_starts_with(name, entries[i]))
            return true;
    return false;
}

static bool ends_in(struct slice slice, const char *suffix)
{
    size_t length = strlen(suffix);
    return slice.length >= length && !memcmp(slice.text + slice.length - length, suffix, length);
}

/* What stands before the name tells a frame from a mention, as in "WARNING: ... at a.c:1
 * f+0x1/0x9".
 */
static bool read_lead(struct slice lead, struct reference *reference)
{
    static const char *const exact[] = {"IP:", "IP: 0010:", "pc :", "PC is at", "NIP:"};
    static const char *const ignored[] = {"lr :", "LR:", " at:"};
    for (size_t i = 0; i < SYM_COUNT(exact); i++) {
        /* Old kernels put addresses between "RIP:" and the name. */
        if (ends_in(lead, exact[i]) || (lead.length && matches(lead.text, "RIP: "))) {
            reference->kind = SYM_ADDRESS_EXACT;
            reference->flags |= REFERENCE_HEADLINE;
            return true;
        }
    }
    for (size_t i = 0; i < SYM_COUNT(ignored); i++)
        if (ends_in(lead, ignored[i]))
            return false;
    if (ends_in(lead, "?"))
        reference->flags |= REFERENCE_GUESSED;
    return !lead.length || strchr("?]:|>", lead.text[lead.length - 1]);
}

/* [<0>] name+0x1d3/0x2a0     ? name+0x1d3/0x2a0 [module]     RIP: 0010:name+0x1d3/0x2a0 */
bool parse_kernel(const char *text, struct reference *reference)
{
    const char *plus = strrchr(text, '+'), *at = plus, *name = plus;
    if (!plus || !scan(&at, "+%x/%x", &reference->value, &reference->size) ||
        (plus[2] | 0x20) != 'x')
        return false;
    while (name > text && is_symbol_character(name[-1]))
        name--;
    reference->kind = SYM_ADDRESS_RETURN;
    reference->flags = REFERENCE_NAME_OFFSET;
    if (name == plus || (*at && !is_blank(*at)) || !read_lead(slice_between(text, name), reference))
        return false;
    reference->form = FORM_KERNEL;
    reference->place = PLACE_SYMBOL;
    reference->frame_kind = SYM_KIND_KERNEL;
    reference->name = slice_between(name, plus);
    reference->name_offset = reference->value;
    if (scan(&at, " [")) /* a build ID may follow the module's name */
        reference->module = slice_between(at, at + strcspn(at, " ]"));
    if (strstr(at, " (P)")) /* arm64: from saved registers */
        reference->kind = SYM_ADDRESS_EXACT;
    return true;
}

/* The "app[4242]" that ends just before `end`. */
static void read_process(const char *text, const char *end, struct reference *reference)
{
    const char *bracket = find_last(text, end, "["), *at = bracket;
    if (!bracket || !scan(&at, "[%u]", &reference->pid))
        return;
    char lead[512]; /* without the PID, with which the name would be taken for a prefix */
    snprintf(lead, sizeof lead, "%.*s", (int)(bracket - text), text);
    const char *name = prefixes_skip(lead);
    scan(&name, "~traps: ");
    reference->process = slice_between(text + (name - lead), bracket);
}

/* "app[976,561a65461000+1000]": the file offset, then the mapping's start and size. Older
 * kernels print no offset. */
static void read_mapping(const char *name, struct reference *reference)
{
    const char *bracket = name;
    uint64_t offset, start, size;
    while ((bracket = strchr(bracket, '['))) {
        const char *at = bracket++;
        bool has_offset = scan(&at, "[%x,%x+%x]", &offset, &start, &size);
        if (!has_offset && !scan(&at, "[%x+%x]", &start, &size))
            continue;
        /* For an address in no mapping, those kernels name the next one. */
        if (reference->absolute - start >= size)
            return;
        reference->module = slice_between(name, bracket - 1);
        reference->place = has_offset ? PLACE_FILE : PLACE_CODE;
        reference->value = has_offset ? offset : reference->absolute - start;
        reference->size = size;
        return;
    }
}

/* app[42]: segfault at 8 ip 0000561a65461976 sp 00007ffd58345770 error 6 in app[976,...]
 * traps: app[42] trap invalid opcode ip:561a65461976 sp:7ffd58345770 error:0 in app[976,...] */
bool parse_segfault(const char *text, struct reference *reference)
{
    const char *start = strstr(text, ": segfault at "), *at = start;
    uint64_t ignored;
    if (!start || !scan(&at, ": segfault at %x ip %x sp ", &ignored, &reference->absolute)) {
        start = at = strstr(text, "traps: ") ? strstr(text, " ip:") : NULL;
        if (!start || !scan(&at, " ip:%x sp:", &reference->absolute))
            return false;
    }
    reference->form = FORM_SEGFAULT;
    reference->place = PLACE_ABSOLUTE;
    reference->value = reference->absolute;
    read_process(text, start, reference);
    if ((at = strstr(at, " in ")))
        read_mapping(at + strlen(" in "), reference);
    return true;
}
