#include "resolve/forms.h"

#include "formats/text/prefixes.h"
#include "resolve/parsers.h"

#include <libsym/kit/vector.h>

/* 0x7f058de12155 */
static bool parse_bare_address(const char *text, struct reference *reference)
{
    reference->form = FORM_BARE;
    const char *start = text;
    if (!scan_hex(&text, &reference->value) || *text)
        return false;
    /* Such as "12" or "face": an address only if the options say so. */
    if (text - start < 6 && (start[1] | 0x20) != 'x')
        reference->flags = REFERENCE_GUESSED;
    return true;
}

/* The lines with which a tool says that it left frames out. */
static bool parse_gap(const char *text, struct reference *reference)
{
    static const struct {
        const char *pattern;
        enum form form;
        uint32_t reason;
    } gaps[] = {
        {"(More stack frames follow", FORM_GDB, SYM_REASON_TOO_DEEP},
        {"Backtrace stopped:", FORM_GDB, SYM_REASON_BAD_FRAME},
        {"...<more frames>...", FORM_HOTSPOT, SYM_REASON_TOO_DEEP},
        {"<truncated rest of calls>", FORM_PYTHON, SYM_REASON_TOO_DEEP},
    };
    for (size_t i = 0; i < SYM_COUNT(gaps); i++) {
        if (matches(text, gaps[i].pattern)) {
            *reference = (struct reference){
                .form = gaps[i].form, .place = PLACE_GAP, .value = gaps[i].reason};
            return true;
        }
    }
    return false;
}

/* The first that matches decides. */
static bool (*const forms[])(const char *text, struct reference *reference) = {
    parse_bare_address, parse_python, parse_numbered, parse_kernel,
    parse_hotspot,      parse_glibc,  parse_bpftrace, parse_gap,
};

bool forms_parse(const char *text, struct reference *reference)
{
    const char *body = skip_blanks(prefixes_skip(text));
    for (size_t i = 0; i < SYM_COUNT(forms); i++) {
        *reference = (struct reference){0};
        if (forms[i](body, reference))
            return true;
    }
    *reference = (struct reference){0};
    return parse_segfault(text, reference);
}
