#include "resolve/grouper.h"

#include "resolve/forms.h"
#include "resolve/words.h"

#include <libsym/kit/vector.h>
#include <xxhash.h>

/* How many other lines may stand inside a backtrace. The kernel puts registers there. Far more may
 * follow hs_err's headline, and gdb can print every variable between two frames. */
#define PATIENCE 3
#define KERNEL_PATIENCE 60
#define LONG_PATIENCE 1000

#define NUMBERING (REFERENCE_NUMBERED | REFERENCE_COUNTED)

static uint64_t hash(struct slice text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text.text, text.length, seed);
}

static uint64_t key_of(const struct reference *reference)
{
    return reference->absolute ?: hash(reference->module, hash(reference->name, reference->value));
}

/* Pasting may put a blank line after every line, so only one more than usual sets text apart. */
static bool is_set_apart(const struct grouper *grouper)
{
    return (grouper->open.frames > 1 || grouper->open.others) &&
           grouper->open.blanks > grouper->open.spacing * (grouper->open.others + 1);
}

/* Whether a frame is to be expected, so that less will do for one. */
static bool is_frame_due(const struct grouper *grouper)
{
    return grouper->announced ||
           (form_is_common(grouper->open.form) && grouper->open.evidence != EVIDENCE_ADDRESS &&
            !grouper->open.at_root && grouper->open.others <= PATIENCE && !is_set_apart(grouper));
}

enum form grouper_form_of_address(const struct grouper *grouper)
{
    if (grouper->in_map || (grouper->open.form == FORM_BPFTRACE && !grouper->open.blanks))
        return FORM_BPFTRACE;
    return ((is_frame_due(grouper) || grouper->alarmed) && !grouper->open.numbering) ||
                   grouper->open.form == FORM_KERNEL
               ? FORM_ANY
               : FORM_BARE;
}

bool grouper_wants_name(const struct grouper *grouper)
{
    return grouper->in_map ||
           (grouper_form_of_address(grouper) == FORM_BPFTRACE && grouper->open.frames > 1);
}

static bool is_in_kernels_trace(const struct grouper *grouper)
{
    return grouper->open.form == FORM_KERNEL && !grouper->open.at_root &&
           (grouper->announced || (!grouper->open.headline && !grouper->open.others));
}

/* The kernel prints an address alone where it has no symbol. */
static bool is_kernels_address(const struct grouper *grouper, const struct reference *reference)
{
    return is_in_kernels_trace(grouper) && reference->form == FORM_ANY &&
           reference->absolute >> 63 && reference->lead != LEAD_LABEL && !reference->name.length &&
           !(reference->flags & NUMBERING);
}

/* Registers and variables stand between the frames of the kernel and of debuggers. */
static bool is_among_details(const struct grouper *grouper)
{
    bool is_counting = grouper->open.numbering &&
                       (grouper->open.frames > 1 ||
                        (grouper->open.last_number <= 1 && grouper->open.evidence > EVIDENCE_NAME));
    return (grouper->open.form == FORM_KERNEL || is_counting) && !grouper->announced &&
           grouper->open.others <= 2 * PATIENCE;
}

/* Rust gives an inlined function no number, and some tools count in hexadecimal. */
static bool lacks_only_number(const struct grouper *grouper, const struct reference *reference)
{
    if (grouper->open.numbering != REFERENCE_COUNTED)
        return reference->flags & REFERENCE_JOINED;
    return reference->lead ? reference->lead == grouper->open.lead &&
                                 (reference->name.length || reference->module.length) &&
                                 grouper->open.last_number % 10 == 9
                           : grouper->open.last_name && slice_has(reference->name, "::");
}

static bool accepts_numbered(const struct grouper *grouper, struct reference *reference)
{
    uint32_t numbering = reference->flags & NUMBERING;
    bool is_next =
        numbering == grouper->open.numbering &&
        reference->number == grouper->open.last_number + (grouper->open.descending ? -1 : 1);
    /* Some tools list the source under each frame, with the numbers of its lines. */
    if (numbering != grouper->open.numbering && grouper->open.numbering && reference->number > 1 &&
        !grouper->announced)
        return false;
    if (reference->evidence != EVIDENCE_NAME)
        return true;
    bool is_signature = reference->name.length && slice_end(reference->name)[-1] == ')';
    if ((numbering == REFERENCE_NUMBERED || is_next || reference->number <= 1) &&
        (is_signature || slice_has(reference->name, "::")))
        reference->evidence = EVIDENCE_CUE;
    if (reference->name.length &&
        (is_next ? grouper->open.evidence >= EVIDENCE_CUE
                 : (grouper->announced || looks_like_module(reference->module)) &&
                       (reference->number <= 1 || grouper->heading.outermost_first)))
        reference->evidence = EVIDENCE_CUE;
    if (numbering == REFERENCE_NUMBERED)
        return is_next || reference->number <= 1 || grouper->announced ||
               (reference->line && reference->name.length);
    return is_next ? grouper->open.others <= PATIENCE || reference->line
                   : reference->place != PLACE_GAP &&
                         (reference->line || reference->module.length ||
                          reference->evidence == EVIDENCE_CUE || is_frame_due(grouper));
}

bool grouper_accepts(const struct grouper *grouper, struct reference *reference)
{
    if (is_kernels_address(grouper, reference)) {
        reference->form = FORM_KERNEL;
        reference->frame_kind = SYM_KIND_KERNEL;
        reference->evidence = EVIDENCE_SURE;
        reference->place = PLACE_ABSOLUTE;
        reference->value = reference->absolute;
        reference->module = (struct slice){0};
        reference->flags = 0;
    }
    if (grouper->in_hs_err && reference->form == FORM_ANY)
        return false;
    if (reference->evidence == EVIDENCE_SURE)
        return true;
    /* Each of glibc's frames has an address, so a plain word after one is a title or a key. */
    if (grouper->open.form == FORM_GLIBC && !grouper->announced &&
        reference->evidence == EVIDENCE_NAME && reference->name.length && !reference->line &&
        !looks_like_module(reference->module) &&
        skip_symbol(reference->name.text) == slice_end(reference->name))
        return false;
    if (reference->flags & NUMBERING)
        return accepts_numbered(grouper, reference);
    if (reference->place == PLACE_GAP)
        return grouper->open.frames &&
               (grouper->open.form != FORM_KERNEL || is_in_kernels_trace(grouper));
    if (is_among_details(grouper))
        return !grouper->open.others && lacks_only_number(grouper, reference);
    if (reference->evidence == EVIDENCE_NAME) {
        bool is_among_names = grouper->open.frames
                                  ? grouper->open.evidence == EVIDENCE_CUE &&
                                        !grouper->open.has_position && !grouper->open.others
                                  : grouper->announced && looks_like_symbol(reference->name);
        reference->evidence = is_among_names && !reference->line ? EVIDENCE_CUE : EVIDENCE_NAME;
        /* A logger's own line comes before its message. */
        if (reference->line)
            return reference->file.text > reference->name.text || grouper->announced ||
                   *slice_end(reference->file) == '"' ||
                   (matches(slice_end(reference->file), ":%d:%d: ") &&
                    looks_like_symbol(reference->name) && !*slice_end(reference->name)) ||
                   (grouper->open.frames && !grouper->open.has_position && !grouper->open.others);
        if ((grouper->alarmed || is_frame_due(grouper)) && looks_like_module(reference->module) &&
            matches(slice_end(reference->name), " at /")) {
            reference->evidence = EVIDENCE_CUE;
            return true;
        }
        return is_frame_due(grouper) && (is_among_names || *skip_symbol(reference->name.text) ||
                                         looks_like_module(reference->module));
    }
    /* Registers stand between frames where a trap was taken. */
    if (reference->lead == LEAD_LABEL && grouper->open.frames && grouper->open.lead != LEAD_LABEL &&
        !grouper->open.others && !reference->name.length && !reference->module.length &&
        !(reference->flags & REFERENCE_LAST) && grouper->open.has_position)
        return false;
    /* After a word, as in "caller 0x4011d6", an address needs a heading or others like it. */
    if (reference->lead == LEAD_WORD && reference->evidence == EVIDENCE_ADDRESS &&
        reference->place == PLACE_ABSOLUTE)
        return grouper->open.frames ? grouper->open.lead == LEAD_WORD : grouper->announced;
    if (grouper->announced)
        reference->evidence = EVIDENCE_CUE;
    return reference->evidence == EVIDENCE_CUE || grouper->open.evidence < EVIDENCE_CUE ||
           grouper_continues(grouper, reference);
}

bool grouper_misses_frame(const struct grouper *grouper, const char *text)
{
    if (!grouper->open.frames)
        return grouper->announced && matches(text, "?? ");
    if (!*text || grouper->open.at_gap)
        return false;
    if (grouper->in_map)
        return grouper->open.form == FORM_BPFTRACE && !strchr(",@", *text) && !strstr(text, "]:");
    return !grouper->open.others && !grouper->open.at_root && !grouper->open.headline &&
           !grouper->open.numbering && !is_set_apart(grouper) &&
           (strstr(text, "+0x") || strstr(text, "[0x") || matches(text, "[<") ||
            matches(text, "??") || matches(text, "<unknown"));
}

/* An oops, hs_err and gdb with a core each show the innermost frame before the backtrace. */
static bool repeats_headline(const struct grouper *grouper, const struct reference *reference)
{
    bool starts_count =
        (reference->flags & NUMBERING) && reference->number <= 1 && !grouper->open.numbering;
    return grouper->open.frames == 1 && key_of(reference) == grouper->open.first_key &&
           !(reference->flags & (REFERENCE_GUESSED | REFERENCE_HEADLINE)) &&
           (grouper->open.headline || starts_count ||
            (reference->form == FORM_GDB && !reference->number));
}

static bool kernel_continues(const struct grouper *grouper, const struct reference *reference)
{
    if (reference->flags & REFERENCE_HEADLINE) /* registers that an interrupt saved */
        return !grouper->open.others && !grouper->open.headline && !grouper->open.at_root;
    return !grouper->open.at_root || grouper->in_task || (reference->flags & REFERENCE_GUESSED) ||
           forms_is_kernel_entry(reference->name.text);
}

/* Some tools count down. A logger's number, such as its thread's, stays the same. */
static bool number_continues(const struct grouper *grouper, const struct reference *reference)
{
    uint64_t last = grouper->open.last_number;
    bool may_descend = grouper->open.frames == 1 && !grouper->open.at_gap &&
                       grouper->open.form != FORM_GDB && reference->number + 1 == last;
    return grouper->open.descending ? reference->number < last
                                    : reference->number > last || may_descend;
}

static bool unnumbered_continues(const struct grouper *grouper, const struct reference *reference)
{
    /* backtrace() is called in the first frame alone. */
    bool starts_again = grouper->open.frames > 1 && !grouper->open.recursive &&
                        key_of(reference) == grouper->open.first_key &&
                        (reference->form == FORM_GLIBC || grouper->open.others);
    bool is_unlike = reference->lead && grouper->open.lead &&
                     reference->lead != grouper->open.lead &&
                     SYM_MIN(reference->evidence, grouper->open.evidence) < EVIDENCE_SURE;
    bool is_apart = is_set_apart(grouper) && (reference->form != FORM_GLIBC ||
                                              grouper->open.in_libc || grouper->open.others);
    is_unlike |= reference->place == PLACE_NONE
                     ? grouper->open.in_list && grouper->open.has_position
                     : !grouper->open.has_position;
    return !grouper->open.at_root && !starts_again && !is_unlike && !is_apart &&
           (!grouper->open.others || grouper->open.evidence >= EVIDENCE_CUE);
}

bool grouper_continues(const struct grouper *grouper, const struct reference *reference)
{
    uint32_t numbering = reference->flags & NUMBERING, open = grouper->open.numbering;
    if (!grouper->open.frames || (reference->flags & REFERENCE_FIRST))
        return false;
    if ((reference->place == PLACE_GAP && !numbering) || (reference->flags & REFERENCE_JOINED))
        return true;
    if (grouper->open.form != reference->form && (reference->place != PLACE_GAP) &&
        !(form_is_common(grouper->open.form) && form_is_common(reference->form)))
        return false;
    if (repeats_headline(grouper, reference))
        return true;
    /* A number that happens to come next does not join unlike frames across other lines. */
    if (open == REFERENCE_COUNTED && grouper->open.others > 1 && reference->lead &&
        grouper->open.lead && reference->lead != grouper->open.lead)
        return false;
    /* A paste may have lost its first sign. */
    if (numbering && open && grouper->open.frames == 1 && grouper->open.form == reference->form &&
        !grouper->open.others && reference->number == grouper->open.last_number + 1)
        return true;
    if ((numbering | open) & REFERENCE_NUMBERED)
        return numbering == open && number_continues(grouper, reference);
    if (numbering && open && (reference->number != grouper->open.last_number || grouper->announced))
        return number_continues(grouper, reference);
    switch (reference->form) {
    case FORM_KERNEL:
        return kernel_continues(grouper, reference);
    case FORM_BPFTRACE:
        return grouper->in_map || !is_set_apart(grouper);
    case FORM_HOTSPOT:
        return !grouper->open.headline && !(reference->flags & REFERENCE_HEADLINE);
    default:
        return unnumbered_continues(grouper, reference) &&
               !(numbering && !open && (reference->number <= 1 || grouper->open.in_list));
    }
}

bool grouper_skips_frames(const struct grouper *grouper, const struct reference *reference)
{
    uint64_t number = reference->number, last = grouper->open.last_number;
    if (!grouper->open.frames || grouper->open.at_gap || grouper->open.headline ||
        reference->place == PLACE_GAP)
        return false;
    if ((reference->flags & NUMBERING) && grouper->open.numbering && number != last)
        return number > last + 1 || number + 1 < last;
    return grouper->open.unread && !(reference->flags & REFERENCE_NUMBERED);
}

bool grouper_lacks_callee(const struct grouper *grouper, const struct reference *reference)
{
    return reference->callee.length && hash(reference->callee, 0) != grouper->open.last_name;
}

static bool is_root(const struct grouper *grouper, const struct reference *reference)
{
    if (reference->form == FORM_KERNEL)
        return reference->flags & REFERENCE_GUESSED ? grouper->open.at_root
                                                    : forms_is_kernel_entry(reference->name.text);
    return grouper->open.below_root || slice_is(reference->name, "_start") ||
           slice_is(reference->name, "clone") || slice_is(reference->name, "__clone");
}

static void set_kind(const struct grouper *grouper, struct reference *reference)
{
    bool unnumbered = reference->form == FORM_BPFTRACE || reference->form == FORM_HOTSPOT;
    if (unnumbered && (grouper->at_leaf || !grouper->open.frames)) {
        reference->kind = SYM_ADDRESS_EXACT;
        reference->flags |= REFERENCE_SECTION;
    }
    if (reference->form == FORM_SANITIZER && grouper->in_report)
        reference->flags &= ~(uint32_t)REFERENCE_ANY_KIND;
    /* Under a thread's heading, the form is surely eu-stack's own. */
    if (reference->form == FORM_EU_STACK && grouper->heading.tid) {
        reference->kind = reference->number ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT;
        reference->flags &= ~(uint32_t)REFERENCE_ANY_KIND;
    }
    if (repeats_headline(grouper, reference) ||
        (grouper->after_oops && (reference->flags & REFERENCE_HEADLINE))) {
        reference->kind = SYM_ADDRESS_EXACT;
        reference->flags |= REFERENCE_REPEATED;
    }
}

static unsigned patience_after(const struct grouper *grouper, const struct reference *reference)
{
    if (grouper->open.numbering == REFERENCE_NUMBERED ||
        (grouper->open.headline && reference->form == FORM_HOTSPOT))
        return grouper->open.evidence == EVIDENCE_SURE  ? LONG_PATIENCE
               : grouper->open.evidence == EVIDENCE_CUE ? KERNEL_PATIENCE
                                                        : 0;
    if ((reference->flags & REFERENCE_REPEATED) || reference->form == FORM_BPFTRACE ||
        reference->form == FORM_SEGFAULT ||
        (grouper->open.evidence < EVIDENCE_CUE && grouper->open.frames == 1))
        return 0;
    if (grouper->open.frames == 1 && grouper->open.evidence < EVIDENCE_SURE)
        return grouper->open.numbering ? 2 * PATIENCE : 1;
    if (grouper->open.headline || grouper->in_task || reference->form == FORM_GDB)
        return KERNEL_PATIENCE;
    return grouper->open.numbering ? 6 * PATIENCE : PATIENCE;
}

void grouper_add(struct grouper *grouper, struct reference *reference)
{
    bool is_gap = reference->place == PLACE_GAP;
    if (is_gap && grouper->open.frames)
        reference->form = grouper->open.form;
    bool is_repeated = repeats_headline(grouper, reference);
    set_kind(grouper, reference);
    grouper->open.frames -= is_repeated && reference->form == FORM_GDB;
    reference->android = grouper->android;
    if (!grouper->open.frames) {
        grouper->open.first_key = key_of(reference);
    } else if (grouper->open.frames == 1) {
        grouper->open.spacing = grouper->open.others ? 0 : grouper->open.blanks;
        grouper->open.recursive = key_of(reference) == grouper->open.first_key;
    }
    if (reference->flags & NUMBERING) {
        grouper->open.descending =
            grouper->open.numbering && reference->number < grouper->open.last_number;
        grouper->heading.outermost_first |=
            grouper->open.descending && (reference->flags & REFERENCE_NUMBERED);
        grouper->open.numbering = reference->flags & NUMBERING;
        grouper->open.last_number = reference->number;
    }
    if (!grouper->open.frames ||
        (grouper->open.form != FORM_GDB && grouper->open.frames == 1 && grouper->open.at_gap))
        grouper->open.form = reference->form;
    grouper->open.headline = !grouper->open.frames++ && (reference->flags & REFERENCE_HEADLINE);
    grouper->open.evidence = SYM_MAX(grouper->open.evidence,
                                     grouper->announced ? SYM_MAX(reference->evidence, EVIDENCE_CUE)
                                                        : reference->evidence);
    grouper->open.has_position |= reference->place != PLACE_NONE || (reference->flags & NUMBERING);
    grouper->open.lead = reference->lead ?: grouper->open.lead;
    grouper->open.last_name = reference->name.length ? hash(reference->name, 0) : 0;
    grouper->open.others = grouper->open.unread = grouper->open.blanks = grouper->announced =
        grouper->alarmed = 0;
    grouper->open.at_gap = is_gap;
    grouper->open.in_list = reference->flags & REFERENCE_JOINED;
    grouper->open.wrapping.title_length = 0;
    grouper->open.at_root = is_root(grouper, reference);
    grouper->open.below_root = slice_is(reference->name, "__libc_start_main");
    grouper->open.in_libc = slice_has(reference->module, "libc.so");
    grouper->open.patience = patience_after(grouper, reference);
    grouper->at_leaf = grouper->after_oops = false;
    grouper->in_hs_err = grouper->open.form == FORM_HOTSPOT;
}

void grouper_end(struct grouper *grouper)
{
    if (grouper->open.frames)
        grouper->heading = (struct heading){0};
    grouper->heading.count = 0;
    memset(&grouper->open, 0, sizeof grouper->open);
}
