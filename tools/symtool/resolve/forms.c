#include "resolve/forms.h"

#include "formats/text/prefixes.h"
#include "resolve/words.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

/* 0x7f058de12155 */
static bool parse_bare_address(const char *text, struct reference *reference)
{
    *reference = (struct reference){.form = FORM_BARE, .evidence = EVIDENCE_SURE};
    const char *start = text += *text == '$'; /* Pascal's 0x */
    if (!scan_hex(&text, &reference->value) || *text)
        return false;
    /* Such as "12", "face" or "20240101": an address only if more says so. */
    if (!has_0x(start))
        reference->evidence = text - start < 6 ? EVIDENCE_NAME : EVIDENCE_ADDRESS;
    return true;
}

/* The lines with which a tool says that it left frames out. */
static bool parse_gap(const char *text, struct reference *reference)
{
    *reference = (struct reference){.place = PLACE_GAP, .value = SYM_REASON_TOO_DEEP};
    if (matches(text, "[...]$") ||
        (matches(text, "...") && (!text[strspn(text, ". ")] || strstr(text, " frames"))) ||
        ((is_one_of(*text, "<.") || !strchr(text, ' ') || strstr(text, " frames")) &&
         !strstr(text, "0x") && (words_cues(slice_of(text)) & CUE_OMISSION)))
        return true;
    reference->value = SYM_REASON_BAD_FRAME;
    return matches(text, "Backtrace stopped:") || matches(text, "CORRUPTED$");
}

/* ---- Any form ---- */

static enum evidence weigh(const char *text, const struct parts *parts)
{
    const struct reference *frame = &parts->frame;
    bool in_file = looks_like_module(frame->module);
    bool has_address = frame->lead >= LEAD_PLAIN || (frame->lead && (parts->number || in_file));
    if (parts->offset && parts->has_hex_offset && (in_file || frame->lead == LEAD_BRACKET))
        return EVIDENCE_SURE;
    if (parts->is_dladdr && in_file && frame->lead == LEAD_BRACKET)
        return EVIDENCE_SURE;
    if (!has_address && !parts->offset)
        return frame->lead && !frame->line &&
                       (!looks_like_symbol(frame->name) || *slice_end(frame->name) == '"')
                   ? EVIDENCE_ADDRESS
                   : EVIDENCE_NAME;
    bool ends_line = frame->lead == LEAD_BRACKET && !strpbrk(parts->address, " \t");
    if (parts->number || frame->lead == LEAD_LABEL || ends_line || in_file ||
        (has_address && (parts->offset || frame->line)) ||
        (frame->lead == LEAD_SIGN && strchr(text, '@')) ||
        (has_address &&
         (parts->has_unknown || (!parts->is_prose && (words_cues(slice_of(text)) & CUE_HEADING)))))
        return EVIDENCE_CUE;
    return EVIDENCE_ADDRESS;
}

static void describe(const char *text, const struct parts *parts, struct reference *reference)
{
    *reference = parts->frame;
    reference->form = FORM_ANY;
    reference->kind = SYM_ADDRESS_RETURN;
    reference->flags |= REFERENCE_ANY_KIND;
    reference->evidence = weigh(text, parts);
    /* Beside a symbol's offset, the start of a page is where its module is mapped. */
    if ((reference->flags & REFERENCE_NAME_OFFSET) && reference->lead <= LEAD_SIGN &&
        !(reference->absolute & 0xfff))
        reference->absolute = 0;
    /* After a module, an offset that lacks the address's low bits counts from the name. */
    if (parts->has_module_offset && parts->numbers == 1 && reference->name.length &&
        parts->offset && !(reference->flags & REFERENCE_NAME_OFFSET) &&
        has_0x(parts->address ?: "") &&
        ((reference->absolute - parts->module_offset + 4) & 0xfff) > 8 &&
        !strchr(parts->offset, ')')) {
        reference->place = PLACE_SYMBOL;
        reference->value = reference->name_offset = parts->module_offset;
        reference->flags |= REFERENCE_NAME_OFFSET;
    } else if (parts->has_module_offset &&
               (reference->module.length || !(reference->flags & REFERENCE_NAME_OFFSET))) {
        reference->place = PLACE_MODULE;
        reference->value = parts->module_offset;
    } else if (reference->flags & REFERENCE_NAME_OFFSET) {
        reference->place = PLACE_SYMBOL;
        reference->value = reference->name_offset;
    } else if (reference->evidence != EVIDENCE_NAME) {
        reference->place = PLACE_ABSOLUTE;
        reference->value = reference->absolute;
    }
    if (reference->name.length > 1 && *reference->name.text == '.') /* PowerPC's entry points */
        reference->name = slice_between(reference->name.text + 1, slice_end(reference->name));
    /* No part of a name are its version, as in "write@@GLIBC_2.2.5", and "()" if it is mangled. */
    const char *sign = reference->name.length ? skip_symbol(reference->name.text) : NULL;
    if (sign && sign < slice_end(reference->name) &&
        (*sign == '@' ? !matches(sign, "@plt")
                      : *sign == '(' && matches(reference->name.text, "_Z")))
        reference->name.length = (size_t)(sign - reference->name.text);
}

/* ---- Known forms ---- */

static void settle(struct reference *reference, enum form form, uint32_t kind)
{
    reference->form = form;
    reference->kind = kind;
    reference->evidence = EVIDENCE_SURE;
    reference->flags &= ~(uint32_t)REFERENCE_ANY_KIND;
}

/* #01 pc 00000000002a2cac  /data/app/base.apk!libx.so (offset 0x4000) (name+20) (BuildId: 47a6)
 * The address is the ELF file's, and a caller's has been moved back into its call. */
static void refine_tombstone(const struct parts *parts, struct reference *reference)
{
    settle(reference, FORM_TOMBSTONE, reference->number ? SYM_ADDRESS_ADJUSTED : SYM_ADDRESS_EXACT);
    reference->place = PLACE_ELF;
    reference->value = reference->absolute;
    reference->absolute = 0;
    reference->archive_offset = parts->has_module_offset ? parts->module_offset : 0;
}

/* #1  0x000056162a5a5215 - 1 name - /srv/app      #1  0x000056162a5a5215 name (app + 0x1215)
 * eu-stack pads both numbers. The second is how systemd-coredump prints the same. */
static bool is_eu_stacks(const struct parts *parts)
{
    return (parts->digits == 8 || parts->digits == 16) && parts->address == parts->number + 4 &&
           !matches(parts->address, "%w in ") && (!parts->offset || parts->offset[-1] == ' ');
}

/* #1 0x55cd66343461 in name a.c:14     #1 0x55cd66343461 (/srv/app+0x1461)     #1 name (app+0x1461)
 */
static bool is_sanitizers(const struct parts *parts, const char *after_number)
{
    bool has_module = parts->has_module_offset && parts->offset && parts->offset[-1] != ' ' &&
                      strchr(parts->offset, ')');
    if (after_number[0] != ' ' || after_number[1] == ' ' || parts->digits == 16)
        return false;
    if (!parts->address)
        return has_module;
    return parts->address == after_number + 1 &&
           (has_module || matches(parts->address, "0x%h in ") ||
            strstr(parts->address, "(<unknown module>)"));
}

/* The forms that begin with "#3". A debugger's first frame is where the thread was. Other tools
 * imitate the last two, but with plain return addresses. */
static void refine_numbered(const char *number, const struct parts *parts,
                            struct reference *reference)
{
    const char *after = number + 1 + strspn(number + 1, "0123456789");
    uint32_t kind = reference->number ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT;
    bool has_address =
        parts->address && skip_blanks(after) == parts->address && has_0x(parts->address);
    if (matches(after, " pc %h") && parts->address && !has_0x(parts->address)) {
        refine_tombstone(parts, reference);
    } else if (matches(after, " <signal handler called>")) {
        settle(reference, FORM_GDB, kind);
        reference->name = slice_between(after, strchr(after, '>') + 1);
        reference->flags |= REFERENCE_SIGNAL;
    } else if (parts->arguments && parts->arguments[-1] == ' ' &&
               (has_address || reference->name.length)) {
        settle(reference, FORM_GDB, kind);
    } else if (has_address && is_eu_stacks(parts)) {
        settle(reference, FORM_EU_STACK, SYM_ADDRESS_RETURN);
        reference->flags |= REFERENCE_ANY_KIND;
        reference->place = reference->place == PLACE_MODULE ? PLACE_BASE : reference->place;
    } else if (is_sanitizers(parts, after)) {
        settle(reference, FORM_SANITIZER, SYM_ADDRESS_ADJUSTED);
        reference->flags |= reference->build_id.length ? 0 : REFERENCE_ANY_KIND;
        reference->place = reference->place == PLACE_MODULE ? PLACE_ELF : reference->place;
    }
}

/* ==42==    by 0x4011D5: name (a.c:14)
 * "at" marks the first frame, and a caller's address has been moved back into its call. */
static bool refine_valgrind(const char *text, const struct parts *parts,
                            struct reference *reference)
{
    const char *verb = parts->address && parts->address - text >= 3 ? parts->address - 3 : "";
    bool is_first = matches(verb, "at 0x%h: ");
    if ((!is_first && !matches(verb, "by 0x%h: ")) || (verb > text && !strstr(text, "== ")))
        return false;
    settle(reference, FORM_VALGRIND, is_first ? SYM_ADDRESS_EXACT : SYM_ADDRESS_ADJUSTED);
    reference->flags = is_first ? REFERENCE_FIRST : 0;
    reference->place = PLACE_ABSOLUTE;
    reference->value = reference->absolute;
    return true;
}

/* backtrace() gives return addresses, and "+0x12e3" counts from the load bias. With no position at
 * all, that bias is zero. */
static void refine_dladdr(const struct parts *parts, struct reference *reference)
{
    enum evidence evidence = reference->evidence;
    settle(reference, FORM_GLIBC, SYM_ADDRESS_RETURN);
    if (parts->is_dladdr && !looks_like_module(reference->module))
        reference->evidence = evidence;
    if (!parts->is_dladdr && !parts->offset) /* Python's words are no name */
        reference->name = (struct slice){0};
    bool is_plain_offset =
        reference->place == PLACE_MODULE && parts->offset && is_one_of(parts->offset[-1], "( ");
    bool is_unmoved = reference->place == PLACE_ABSOLUTE && reference->absolute <= UINT32_MAX;
    if (reference->module.length && (is_plain_offset || is_unmoved))
        reference->place = PLACE_ELF;
}

/* A report of a fault names the instruction itself, and is no part of a backtrace. */
static void refine_fault(const char *text, const struct parts *parts, struct reference *reference)
{
    bool is_fault = reference->lead >= LEAD_PLAIN && !parts->offset &&
                    !looks_like_symbol(reference->name) &&
                    (!reference->name.length || reference->lead == LEAD_LABEL) &&
                    (words_cues(slice_of(text)) & CUE_FAULT);
    if (is_fault)
        reference->name = (struct slice){0};
    /* "[exception RIP: name+18]" stands between the frames that have numbers. */
    bool is_interrupted = !parts->address && *text == '[' &&
                          (reference->flags & REFERENCE_NAME_OFFSET) &&
                          (words_cues(slice_between(text, reference->name.text)) & CUE_PC);
    reference->flags |= is_interrupted ? REFERENCE_JOINED : 0;
    if (parts->is_pc || is_fault || is_interrupted)
        reference->kind = SYM_ADDRESS_EXACT;
    if (is_fault) {
        reference->flags |= REFERENCE_FIRST | REFERENCE_LAST;
        reference->evidence = SYM_MAX(reference->evidence, EVIDENCE_CUE);
    }
}

/* A line with no position needs a number, or a name that is plainly a function's. */
static bool may_be_named_frame(const char *text, const struct parts *parts,
                               struct reference *reference)
{
    struct slice name = reference->name;
    reference->absolute = 0;
    reference->lead = LEAD_NONE;
    if (words_suffix(reference->file) & CUE_MANAGED)
        return false;
    if (parts->number) {
        if (!name.length && !reference->module.length && !reference->line) {
            reference->place = PLACE_GAP;
            reference->value = SYM_REASON_BAD_FRAME;
        }
        /* A number alone also begins each line of source that a debugger lists. */
        return !matches(parts->number, "%d ") || reference->line ||
               (name.length && !parts->is_prose && !*slice_end(name)) ||
               looks_like_module(reference->module);
    }
    if (parts->is_prose || !name.length)
        return false;
    return reference->line || reference->module.length || parts->arguments ||
           (name.text - text >= 3 && matches(name.text - 3, "at ") && !*slice_end(name)) ||
           matches(slice_end(name), " at %c:?") || slice_has(name, "::") ||
           *skip_symbol(name.text) == '(' ||
           (name.text == text + strspn(text, "=> ") && !*slice_end(name) &&
            !isupper((unsigned char)*name.text));
}

static bool may_be_frame(const char *text, const struct parts *parts, struct reference *reference)
{
    /* Memory, or a sentence such as "starts at 0x11 <f+1> and ends at 0x1b <f+11>". */
    if (parts->offset
            ? parts->numbers > 1 && !parts->number &&
                  (reference->lead == LEAD_WORD || strstr(text, "> and ")) && strstr(text, " at 0x")
            : parts->is_dump)
        return false;
    if (parts->numbers > 3 && !parts->number && !parts->offset &&
        !reference->line) { /* registers */
        reference->name = reference->module = (struct slice){0};
        return parts->is_pc && reference->absolute >= LOWEST_CODE;
    }
    if (reference->evidence == EVIDENCE_SURE)
        return !parts->is_prose || reference->form != FORM_ANY || !reference->lead;
    if (reference->lead && reference->absolute < LOWEST_CODE && !parts->number && !parts->offset)
        return false;
    if (reference->evidence == EVIDENCE_NAME)
        return may_be_named_frame(text, parts, reference);
    bool is_numbered = (reference->flags & REFERENCE_NUMBERED) && !parts->offset &&
                       parts->address && has_0x(parts->address);
    return !parts->is_prose || is_numbered || reference->lead == LEAD_LABEL ||
           (reference->flags & REFERENCE_LAST);
}

bool forms_parse(const char *text, struct reference *reference)
{
    return forms_parse_body(text, skip_blanks(prefixes_skip(text)), reference);
}

bool forms_parse_body(const char *text, const char *body, struct reference *reference)
{
    /* Most frames begin with a number or a path, and are none of these. */
    if (*body != '#' && *body != '/') {
        if (parse_bare_address(body, reference) || parse_gap(body, reference) ||
            forms_parse_segfault(text, reference) || forms_parse_bpftrace(body, false, reference))
            return true;
        /* Each repeats a frame of the backtrace. */
        if (strstr(body, "Sanitizer: ") || matches(body, "SUMMARY: "))
            return false;
    }
    struct parts parts;
    parts_find(body, &parts);
    describe(body, &parts, reference);
    if (reference->size && (!parts.address || !has_0x(parts.address) || reference->absolute >> 63))
        return forms_refine_kernel(body, &parts, reference);
    reference->size = 0;
    if (reference->line && reference->name.length && !parts.number &&
        sym_ends_with(body, " [inline]")) {
        /* As syzbot adds to the kernel's traces. */
        settle(reference, FORM_KERNEL, SYM_ADDRESS_RETURN);
        reference->frame_kind = SYM_KIND_KERNEL;
        reference->flags = REFERENCE_INLINED;
        return true;
    }
    if (forms_refine_hotspot(body, reference))
        return true;
    if (parts.number && *parts.number == '#')
        refine_numbered(parts.number, &parts, reference);
    else if (parts.arguments && parts.address && matches(parts.address, "0x%h in ") &&
             (parts.number || parts.address == body)) /* where gdb has stopped, or "#" was lost */
        settle(reference, FORM_GDB, reference->number ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT);
    if (reference->form != FORM_ANY || refine_valgrind(body, &parts, reference))
        return true;
    if (reference->lead == LEAD_BRACKET && (parts.is_dladdr || strstr(body, "Binary file ")))
        refine_dladdr(&parts, reference);
    else if (!parts.number)
        refine_fault(body, &parts, reference);
    return may_be_frame(body, &parts, reference);
}

bool forms_parse_sequel(const char *text, struct reference *reference)
{
    const char *at = text;
    uint64_t base, offset;
    /* eu-stack's "[94d9d2f5]@0x56162a5a4000+0x1214" has been moved back into the call. */
    if (reference->form == FORM_EU_STACK && scan(&at, "[%h]@%x+%x$", &base, &offset)) {
        reference->build_id = slice_between(text + 1, strchr(text, ']'));
        reference->place = PLACE_BASE;
        reference->kind = SYM_ADDRESS_ADJUSTED;
        reference->flags &= ~(uint32_t)REFERENCE_ANY_KIND;
        reference->value = offset;
        return true;
    }
    if (reference->form == FORM_SEGFAULT && !reference->module.length)
        return forms_parse_mapping(text, reference);
    if (!form_is_common(reference->form) || reference->place == PLACE_GAP)
        return false;
    /* A mailer has wrapped glibc's form. */
    if (!reference->lead && (reference->module.length || reference->place) &&
        scan(&at, "[%x]$", &reference->absolute)) {
        reference->lead = LEAD_BRACKET;
        reference->evidence = EVIDENCE_SURE;
        if (reference->place == PLACE_NONE) {
            reference->place = PLACE_ABSOLUTE;
            reference->value = reference->absolute;
        }
        return true;
    }
    if (!strpbrk(text, ":/("))
        return false;
    /* gdb wraps a frame at the terminal's width: "    b=2) at a.c:14". After a logger's prefix, an
     * arrow or the indentation shows where the rest begins. */
    const char *end = text + strlen(text);
    const char *start = reference->form == FORM_GDB ? find_last(text, end, ") at ") : NULL;
    if (!start && !strstr(text, "0x"))
        start = find_last(text, end, " -> ") ?: find_last(text, end, "    at ");
    text = start ? start + 1 : text;
    if (matches(text, "??:") || matches(text, "-> ??:")) /* addr2line knew no line */
        return !strstr(text, "0x");
    struct parts parts;
    parts_find(text, &parts);
    const struct reference *more = &parts.frame;
    /* A name is another frame's, unless it is what this one lacks or repeats. */
    bool is_own_name = reference->place != PLACE_NONE && !reference->line && !parts.address &&
                       (!reference->name.length ||
                        !strncmp(reference->name.text, more->name.text ?: "", more->name.length));
    /* A module's offset is this frame's if it has the low bits of the address. */
    bool is_own_offset = parts.has_module_offset && reference->place == PLACE_ABSOLUTE &&
                         !((reference->absolute - parts.module_offset) & 0xfff);
    bool is_own_module = more->module.length && !reference->module.length &&
                         (is_own_offset || *text == '(' || matches(text, "from ") ||
                          (!more->name.length && strstr(text, "in /")));
    if (parts.number || (parts.offset && !is_own_offset) || parts.is_prose ||
        (more->name.length && !is_own_name) ||
        (more->lead && (more->lead != LEAD_LABEL || !more->line || reference->lead)) ||
        !(more->line || is_own_module))
        return false;
    if (is_own_offset) {
        reference->place = PLACE_MODULE;
        reference->value = parts.module_offset;
    }
    if (!reference->line) {
        reference->file = more->file;
        reference->line = more->line;
    }
    reference->name = reference->name.length ? reference->name : more->name;
    reference->module = reference->module.length ? reference->module : more->module;
    if (parts.has_hex_offset &&
        more->line) { /* Go's "/src/a.go:14 +0x1d", under a name with its arguments */
        reference->evidence = EVIDENCE_SURE;
        end = slice_end(reference->name);
        if (reference->name.length && end[-1] == ')')
            reference->name = slice_between(reference->name.text,
                                            find_last(reference->name.text, end, "(") ?: end);
    }
    return true;
}
