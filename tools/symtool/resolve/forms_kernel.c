/* The forms that the kernel prints. */
#include "formats/text/prefixes.h"
#include "resolve/forms.h"
#include "resolve/words.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

bool forms_is_kernel_entry(const char *name)
{
    static const char *const entries[] = {
        "entry_SYS", "entry_INT80", "ret_from_fork",        "secondary_startup",  "common_startup",
        "el0t_",     "el0_sync",    "__secondary_switched", "__primary_switched",
    };
    for (size_t i = 0; name && i < SYM_COUNT(entries); i++)
        if (name[0] == entries[i][0] && name[1] == entries[i][1] &&
            sym_starts_with(name, entries[i]))
            return true;
    return false;
}

static bool ends_in(struct slice slice, const char *suffix)
{
    size_t length = strlen(suffix);
    return slice.length >= length && !memcmp(slice.text + slice.length - length, suffix, length);
}

/* [<0>] name+0x1d3/0x2a0     ? name+0x1d3/0x2a0 [module]     RIP: 0010:name+0x1d3/0x2a0
 * [<c01f3200>] (callee) from [<c01f32a0>] (name+0x3c/0x5c)
 * What stands before the name tells a frame from a mention, as in "WARNING: at a.c:1 f+0x1/0x9". */
bool forms_refine_kernel(const char *text, const struct parts *parts, struct reference *reference)
{
    const char *name = parts->offset, *after = parts->offset;
    while (name > text && is_symbol_character(name[-1]))
        name--;
    struct slice lead = slice_between(text, name - (name > text && name[-1] == '('));
    *reference = (struct reference){.form = FORM_KERNEL,
                                    .evidence = EVIDENCE_SURE,
                                    .place = PLACE_SYMBOL,
                                    .kind = SYM_ADDRESS_RETURN,
                                    .frame_kind = SYM_KIND_KERNEL,
                                    .flags = REFERENCE_NAME_OFFSET,
                                    .name = slice_between(name + (*name == '.'), parts->offset)};
    if (name == parts->offset || !scan(&after, "+%x/%x", &reference->value, &reference->size))
        return false;
    reference->name_offset = reference->value;
    if (parts->frame.line && parts->frame.file.text > name) {
        reference->file = parts->frame.file;
        reference->line = parts->frame.line;
    }
    const char *from = find_last(text, name, " from ");
    if (from) {
        const char *end = from - (from > text && from[-1] == ')');
        while (end > text && is_symbol_character(end[-1]))
            end--;
        reference->callee = slice_between(end, skip_symbol(end));
    }
    unsigned cues = words_cues(lead);
    if ((cues & CUE_LINK) || ends_in(lead, " at:"))
        return false;
    if (cues & CUE_PC)
        reference->flags |= REFERENCE_HEADLINE;
    else if (lead.length && !from && !is_one_of(slice_end(lead)[-1], "?]:|>)\"+-*") &&
             !parts->address &&
             !(parts->number && skip_blanks(parts->number + strcspn(parts->number, " ")) == name))
        return false;
    if (ends_in(lead, "?") || strstr(after, "(unreliable)"))
        reference->flags |= REFERENCE_GUESSED;
    if ((reference->flags & REFERENCE_HEADLINE) ||
        strstr(after, " (P)")) /* arm64's saved registers */
        reference->kind = SYM_ADDRESS_EXACT;
    if (scan(&after, " [") && *after != '<' && is_one_of(*skip_symbol(after), " ]-")) {
        const char *end = after + strcspn(after, " ]"), *digits = end;
        reference->module = slice_between(after, end);
        if (scan(&digits, " %h]") && digits - end > 40)
            reference->build_id = slice_between(end, digits - 1);
    }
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
bool forms_parse_mapping(const char *name, struct reference *reference)
{
    if (!scan(&name, "~in "))
        return false;
    const char *bracket = name;
    uint64_t offset, start, size;
    while ((bracket = strchr(bracket, '['))) {
        const char *at = bracket++;
        bool has_offset = scan(&at, "[%x,%x+%x]", &offset, &start, &size);
        if (!has_offset && !scan(&at, "[%x+%x]", &start, &size))
            continue;
        /* For an address in no mapping, those kernels name the next one. */
        if (reference->absolute - start >= size)
            return true;
        reference->module = slice_between(name, bracket - 1);
        reference->place = has_offset ? PLACE_FILE : PLACE_CODE;
        reference->value = has_offset ? offset : reference->absolute - start;
        reference->size = size;
        return true;
    }
    return false;
}

/* app[42]: segfault at 8 ip 0000561a65461976 sp 00007ffd58345770 error 6 in app[976,...]
 * traps: app[42] trap invalid opcode ip:561a65461976 sp:7ffd58345770 error:0 in app[976,...] */
bool forms_parse_segfault(const char *text, struct reference *reference)
{
    *reference = (struct reference){.evidence = EVIDENCE_SURE, .flags = REFERENCE_FIRST};
    const char *start = strstr(text, "segfault at "), *at = start;
    uint64_t ignored;
    if (!start || !scan(&at, "segfault at %x %a %x ", &ignored, &reference->absolute)) {
        start = at = strstr(text, "traps: ") ? strstr(text, " ip:") : NULL;
        if (!start || !scan(&at, " ip:%x sp:", &reference->absolute))
            return false;
    }
    reference->form = FORM_SEGFAULT;
    reference->place = PLACE_ABSOLUTE;
    reference->value = reference->absolute;
    read_process(text, start, reference);
    if ((at = strstr(at, " in ")) && forms_parse_mapping(at, reference))
        reference->flags |= REFERENCE_LAST;
    return true;
}
