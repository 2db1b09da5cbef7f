#include "resolve/grouper.h"

#include "resolve/forms.h"
#include "resolve/parsers.h"

#include <xxhash.h>

/* How many other lines may stand inside a backtrace. The kernel puts registers there. Far more may
 * follow hs_err's headline, and gdb can print every variable between two frames. */
#define KERNEL_PATIENCE 60
#define LONG_PATIENCE 1000

static uint64_t key_of(const struct reference *reference)
{
    uint64_t key =
        XXH3_64bits_withSeed(reference->name.text, reference->name.length, reference->value);
    return XXH3_64bits_withSeed(reference->module.text, reference->module.length, key);
}

bool grouper_wants_address(const struct grouper *grouper)
{
    return grouper->in_map || (grouper->open.form == FORM_BPFTRACE && !grouper->open.blanks);
}

bool grouper_wants_name(const struct grouper *grouper)
{
    return grouper->in_map || (grouper_wants_address(grouper) && grouper->open.frames > 1);
}

bool grouper_misses_frame(const struct grouper *grouper, const char *text)
{
    return grouper->in_map && grouper->open.form == FORM_BPFTRACE && !grouper->open.at_gap &&
           *text && !strchr(",@", *text) && !strstr(text, "]:");
}

/* A sanitizer's line and gdb's can look alike, so their numbers decide. */
static bool is_akin(enum form open, const struct reference *reference)
{
    bool alike = open == FORM_SANITIZER || open == FORM_GDB || open == FORM_EU_STACK;
    return open == reference->form ||
           (alike && (reference->flags & REFERENCE_NUMBERED) && reference->form != FORM_TOMBSTONE);
}

/* An oops, hs_err and gdb with a core each show the innermost frame before the backtrace. */
static bool repeats_headline(const struct grouper *grouper, const struct reference *reference)
{
    return grouper->open.frames == 1 && key_of(reference) == grouper->open.first_key &&
           !(reference->flags & (REFERENCE_GUESSED | REFERENCE_HEADLINE)) &&
           (grouper->open.headline || (reference->form == FORM_GDB && !reference->number));
}

/* Pasting may put a blank line after every line, so only one more than usual sets text apart. */
static bool is_set_apart(const struct grouper *grouper)
{
    return grouper->open.frames > 1 && grouper->open.blanks > grouper->open.spacing;
}

static bool kernel_continues(const struct grouper *grouper, const struct reference *reference)
{
    if (reference->flags & REFERENCE_HEADLINE) /* registers that an interrupt saved */
        return !grouper->open.others && !grouper->open.headline && !grouper->open.at_root;
    return !grouper->open.at_root || grouper->in_task || (reference->flags & REFERENCE_GUESSED) ||
           forms_is_kernel_entry(reference->name.text);
}

bool grouper_continues(const struct grouper *grouper, const struct reference *reference)
{
    if (!is_akin(grouper->open.form, reference))
        return false;
    if (reference->place == PLACE_GAP || repeats_headline(grouper, reference))
        return true;
    if (reference->flags & REFERENCE_NUMBERED)
        return reference->number > grouper->open.last_number;
    switch (reference->form) {
    case FORM_GLIBC:
    case FORM_PYTHON: /* only the first frame is a call of backtrace() */
        return !grouper->open.at_root && !(grouper->open.in_libc && is_set_apart(grouper)) &&
               (grouper->open.frames < 2 || key_of(reference) != grouper->open.first_key ||
                grouper->open.recursive);
    case FORM_KERNEL:
        return kernel_continues(grouper, reference);
    case FORM_BPFTRACE:
        return grouper->in_map || !is_set_apart(grouper);
    case FORM_HOTSPOT:
        return !grouper->open.headline && !(reference->flags & REFERENCE_HEADLINE);
    default:
        return false;
    }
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
    if (repeats_headline(grouper, reference) ||
        (grouper->after_oops && (reference->flags & REFERENCE_HEADLINE))) {
        reference->kind = SYM_ADDRESS_EXACT;
        reference->flags |= REFERENCE_REPEATED;
    }
}

void grouper_add(struct grouper *grouper, struct reference *reference)
{
    set_kind(grouper, reference);
    if (!grouper->open.frames) {
        grouper->open.form = reference->form;
        grouper->open.first_key = key_of(reference);
    } else if (grouper->open.frames == 1) {
        grouper->open.spacing = grouper->open.blanks;
        grouper->open.recursive = key_of(reference) == grouper->open.first_key;
    }
    grouper->open.headline = !grouper->open.frames && (reference->flags & REFERENCE_HEADLINE);
    grouper->open.frames++;
    grouper->open.last_number = reference->number;
    grouper->open.others = grouper->open.blanks = 0;
    grouper->open.at_gap = reference->place == PLACE_GAP;
    grouper->open.at_root = is_root(grouper, reference);
    grouper->open.below_root = slice_is(reference->name, "__libc_start_main");
    struct slice module = reference->module;
    grouper->open.in_libc = module.length && memmem(module.text, module.length, "libc.so", 7);
    if ((reference->flags & REFERENCE_NUMBERED) ||
        (grouper->open.headline && reference->form == FORM_HOTSPOT))
        grouper->open.patience = LONG_PATIENCE;
    else if (reference->flags & REFERENCE_REPEATED)
        grouper->open.patience = 0;
    else
        grouper->open.patience = grouper->open.headline || grouper->in_task ? KERNEL_PATIENCE : 0;
    grouper->at_leaf = grouper->after_oops = false;
}

/* @[
 *     kernel frames
 * ,
 *     user frames
 * , name]: 5 */
static enum boundary pass_in_map(struct grouper *grouper, const char *text)
{
    const char *end = strstr(text, "]:");
    grouper->at_leaf = grouper->in_map = *text == ',' && !end;
    if (end)
        scan(&end, "]: %u$", &grouper->heading.count);
    return grouper->in_map ? BOUNDARY_NONE : BOUNDARY_BACKTRACE;
}

/* "<IRQ>", "</NMI>", "Code: 48 8d", "RSP: 0018:ffff", "R10: 0000" */
static bool is_kernel_detail(const char *text)
{
    size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
    return matches(text, "<%a>$") || matches(text, "</%a>$") || matches(text, "Code: ") ||
           (length >= 2 && length <= 4 && text[length] == ':');
}

static bool begins_run(const char *text)
{
    return strstr(text, "A fatal error has been detected by the Java") ||
           matches(text, "Starting program:") || matches(text, "Core was generated by") ||
           matches(text, "Attaching to process");
}

static bool begins_thread(const char *text)
{
    return matches(text, "TID %d:") || matches(text, "Thread %d (") ||
           matches(text, "Thread %d.%d (") || matches(text, "pid: %d, tid: %d,") ||
           matches(text, "Stack trace of thread %d:");
}

enum boundary grouper_pass(struct grouper *grouper, const char *text)
{
    if (!*text) {
        grouper->open.blanks++;
        return BOUNDARY_NONE;
    }
    if (grouper->in_map)
        return pass_in_map(grouper, text);
    grouper->after_oops = strstr(text, "---[ end trace");
    grouper->open.others++;
    if (*text == '@' && strchr(text, '[') && !strstr(text, "]:")) {
        grouper->in_map = true;
        return BOUNDARY_BACKTRACE;
    }
    if (strstr(text, "<TASK>"))
        grouper->in_task = true;
    if (strstr(text, "</TASK>") || grouper->after_oops) {
        grouper->in_task = false;
        return BOUNDARY_BACKTRACE;
    }
    if (strstr(text, "Call Trace:") || strstr(text, "Call trace:") ||
        strstr(text, "Native frames:") || strstr(text, "Java frames:"))
        return grouper->open.headline ? BOUNDARY_NONE : BOUNDARY_BACKTRACE;
    if (begins_run(text))
        return BOUNDARY_RUN;
    if (grouper->open.form == FORM_KERNEL && is_kernel_detail(text))
        return BOUNDARY_NONE;
    return begins_thread(text) || grouper->open.others > grouper->open.patience ? BOUNDARY_BACKTRACE
                                                                                : BOUNDARY_NONE;
}

void grouper_read_heading(struct grouper *grouper, const char *text)
{
    if (!begins_thread(text))
        return;
    struct heading *heading = &grouper->heading;
    const char *gdb = strstr(text, "(LWP ");
    *heading = (struct heading){0};
    if (gdb)
        scan(&gdb, "(LWP %u", &heading->tid);
    else if (!scan(&text, "TID %u", &heading->tid) &&
             !scan(&text, "Stack trace of thread %u", &heading->tid))
        scan(&text, "pid: %u, tid: %u", &heading->pid, &heading->tid);
}

void grouper_end(struct grouper *grouper)
{
    if (grouper->open.frames)
        grouper->heading = (struct heading){0};
    grouper->heading.count = 0;
    memset(&grouper->open, 0, sizeof grouper->open);
}
