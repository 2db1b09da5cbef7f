#include "resolve/transcript_lines.h"

#include "formats/text/prefixes.h"
#include "resolve/forms.h"
#include "resolve/items.h"
#include "resolve/loggers.h"
#include "resolve/words.h"

#include <stdio.h>
#include <xxhash.h>

#define MOST_WRAPPED_LINES 3

static void make_frame(struct reference *reference, enum form form, enum evidence evidence)
{
    *reference = (struct reference){.form = form,
                                    .evidence = form == FORM_ANY ? evidence : EVIDENCE_SURE,
                                    .place = PLACE_ABSOLUTE,
                                    .value = reference->value,
                                    .absolute = reference->value,
                                    .kind = SYM_ADDRESS_RETURN,
                                    .flags = form == FORM_ANY ? REFERENCE_ANY_KIND : 0};
}

/* The functions that take a line return 1 if it was theirs, 0 if not, or a SYM_E code. */

static int take_markup(struct transcript *transcript, const char *text)
{
    int result = 0;
    for (const char *at = text; result >= 0 && (at = strstr(at, "{{{")); at += 3) {
        struct reference reference;
        int found = markup_take(&transcript->markup, at, &reference);
        result = found > 0 ? transcript_take_frame(transcript, &reference) ?: 1 : found ?: result;
    }
    return result;
}

static int take_sequel(struct transcript *transcript, const char *body)
{
    struct queue *queue = &transcript->queue;
    const struct grouper *grouper = &transcript->grouper;
    if (!queue->open || grouper->open.wrapping.title_length ||
        (grouper->open.others > MOST_WRAPPED_LINES && grouper->open.form != FORM_GDB))
        return 0;
    struct reference last = queue->references.items[queue->references.count - 1];
    /* addr2line puts the name on a line between the frame and its source. */
    char both[2 * sizeof transcript->model];
    bool has_name =
        grouper->open.others == 1 && !last.name.length &&
        snprintf(both, sizeof both, "%s %s", transcript->model, body) < (int)sizeof both;
    if (!(has_name && forms_parse_sequel(both, &last)) && !forms_parse_sequel(body, &last))
        return 0;
    transcript->grouper.open.has_position |= last.evidence == EVIDENCE_SURE;
    return transcript_pass_line(transcript) ?: queue_amend_frame(queue, &last) ?: 1;
}

static int take_whole(struct transcript *transcript, struct reference *reference, bool is_due)
{
    if (reference->form != FORM_BARE)
        return grouper_accepts(&transcript->grouper, reference)
                   ? transcript_take_frame(transcript, reference) ?: 1
                   : 0;
    enum form form = grouper_form_of_address(&transcript->grouper);
    if (form == FORM_BARE || (form == FORM_ANY && !is_due))
        return transcript_means_address(transcript, reference)
                   ? transcript_take_address(transcript, reference) ?: 1
                   : 0;
    make_frame(reference, form, EVIDENCE_CUE);
    return grouper_accepts(&transcript->grouper, reference)
               ? transcript_take_frame(transcript, reference) ?: 1
               : 0;
}

static int take_single(struct transcript *transcript, const char *text, const char *body)
{
    struct reference reference;
    enum form open = transcript->grouper.open.form;
    bool is_frame = forms_parse_body(text, body, &reference);
    bool is_numbered = is_frame && (reference.flags & (REFERENCE_NUMBERED | REFERENCE_COUNTED));
    /* Most lines have no source, and need not be parsed again. */
    bool may_go_on = reference.line || is_one_of(*body, "([") || open == FORM_GDB ||
                     open == FORM_EU_STACK || open == FORM_SEGFAULT ||
                     (is_frame ? !reference.lead && reference.module.length
                               : strstr(body, "??:") || strstr(body, "in /"));
    int result = !is_numbered && may_go_on ? take_sequel(transcript, body) : 0;
    return result || !is_frame
               ? result
               : take_whole(transcript, &reference, reference.evidence > EVIDENCE_NAME);
}

/* In a part of a line, a name or a number alone is too little to begin with. */
static bool may_be_item(const struct reference *reference, bool follows_frame, bool is_announced)
{
    if (reference->evidence != EVIDENCE_NAME)
        return true;
    if (follows_frame)
        return reference->place != PLACE_GAP || !(reference->flags & REFERENCE_COUNTED);
    return reference->line &&
           (is_announced || (reference->flags & (REFERENCE_NUMBERED | REFERENCE_COUNTED)));
}

static struct wrapping wrapping_of(const char *body, size_t title_length, size_t width)
{
    const char *last = strrchr(body, ' ') ?: body;
    return (struct wrapping){XXH3_64bits(body, title_length), XXH3_64bits(last, strlen(last)),
                             (uint32_t)title_length, (uint32_t)width};
}

/* A long list may be wrapped, with its title on each line. Whole backtraces under one title begin
 * or end alike, since the same code prints them and they have the same root. */
static bool continues_list(const struct grouper *grouper, const char *body)
{
    const struct wrapping *last = &grouper->open.wrapping;
    size_t length = last->title_length;
    if (!length || grouper->open.others || strnlen(body, length) < length)
        return false;
    struct wrapping next = wrapping_of(body, length, 0);
    uint64_t first;
    body += length;
    return next.title == last->title && next.last_word != last->last_word &&
           scan_hex(&body, &first) && first != grouper->open.first_key;
}

/* Takes the line apart, in a copy. */
static int take_frames(struct transcript *transcript, const char *text, const char *body)
{
    /* A line has one frame if it has no second number, or no blank but before its last address. */
    const char *sign = *body == '#' ? strpbrk(body + 1, "\"#") : strpbrk(body, " \t;|,{<");
    if (!sign || (sign > body && sign[-1] == ')' && matches(sign, " [0x%h]$")))
        return take_single(transcript, text, body);
    struct reference reference;
    char *copy = strdup(body), *item;
    if (!copy)
        return SYM_ENOMEM;
    struct grouper *grouper = &transcript->grouper;
    bool goes_on = continues_list(grouper, body), has_title = false, is_announced = false;
    struct wrapping last = goes_on ? grouper->open.wrapping : (struct wrapping){0};
    struct items items = {copy + last.title_length, .in_list = goes_on};
    size_t title_length = 0, width = 0;
    int result = 0;
    while (result >= 0 && (item = items_next(&items))) {
        if (item == copy && !items.rest && !items.in_list) {
            result = take_single(transcript, text, body);
            break;
        }
        if (items.in_list && !width++)
            title_length = (size_t)(item - copy);
        if (!forms_parse(item, &reference) ||
            (items.before_list && reference.evidence < EVIDENCE_SURE) ||
            (reference.form == FORM_BARE ? !items.in_list
                                         : !may_be_item(&reference, result, is_announced))) {
            has_title |= !result && strpbrk(item, "aeiouAEIOU");
            is_announced |= (words_cues(slice_of(item)) & CUE_HEADING) || strchr(item, '@');
            continue;
        }
        if (reference.form == FORM_BARE)
            make_frame(&reference, FORM_ANY, EVIDENCE_ADDRESS);
        if (reference.form == FORM_BPFTRACE) { /* which gives each frame a line */
            reference.form = FORM_ANY;
            reference.evidence = EVIDENCE_ADDRESS;
            reference.flags |= REFERENCE_ANY_KIND;
        }
        if (is_announced)
            reference.evidence = SYM_MAX(reference.evidence, EVIDENCE_CUE);
        if (!(reference.flags & (REFERENCE_NUMBERED | REFERENCE_COUNTED)))
            reference.flags |= result || goes_on    ? REFERENCE_JOINED
                               : has_title && width ? REFERENCE_FIRST
                                                    : 0;
        if (result || goes_on || grouper_accepts(grouper, &reference))
            result = transcript_take_frame(transcript, &reference) ?: 1;
    }
    /* Only a full line is followed by more. */
    if (result > 0 && (goes_on ? width == last.width : has_title))
        grouper->open.wrapping = wrapping_of(body, title_length, width);
    /* GlusterFS draws an arrow from each caller to its callee. */
    grouper->heading.outermost_first |= result > 0 && strstr(body, "] -->/");
    free(copy);
    return result;
}

static int take_other(struct transcript *transcript, const char *body, const char *whole)
{
    if (grouper_misses_frame(&transcript->grouper, body))
        return transcript_add_gap(transcript);
    count_lines(&transcript->unknown, *body != '\0', transcript->queue.file,
                transcript->line->number);
    int error = *body ? transcript_end_listing(transcript) : 0;
    if (*body)
        *(char *)mempcpy(transcript->model, body, strnlen(body, sizeof transcript->model - 1)) =
            '\0';
    struct slice text = slice_of(*body ? body : whole);
    bool may_matter = (transcript->grouper.open.frames && !transcript->grouper.open.numbering) ||
                      screen_has_keyword(&transcript->screen, text.text, slice_end(text));
    unsigned cues = may_matter ? words_cues(text) : 0;
    enum boundary boundary = grouper_pass(&transcript->grouper, body, cues);
    if (!error && boundary)
        error = transcript_end_backtrace(transcript);
    if (!error && boundary == BOUNDARY_RUN)
        error = transcript_end_run(transcript);
    grouper_read_heading(&transcript->grouper, body, cues);
    return error;
}

static int take_text(struct transcript *transcript, const char *text)
{
    const char *whole = skip_blanks(prefixes_skip(text));
    const char *body =
        transcript->grouper.in_map ? whole : loggers_skip_fields(whole, whole > skip_blanks(text));
    struct reference reference;
    struct sym_mapping mapping;
    if (!*body)
        return take_other(transcript, body, whole);
    if (listing_parse(body, &mapping))
        return transcript_take_mapping(transcript, &mapping);
    if (grouper_wants_name(&transcript->grouper) && forms_parse_bpftrace(body, true, &reference))
        return transcript_take_frame(transcript, &reference);
    const char *own = loggers_skip_shared(transcript->model, body, body > whole);
    int result = strchr(body, '{') && strstr(body, "{{{") ? take_markup(transcript, body)
                                                          : take_frames(transcript, text, own);
    return result ? SYM_MIN(result, 0) : take_other(transcript, body, whole);
}

/* Whether the line is a key with a plain value, which is no whole frame. */
static bool is_field(const char *body, const char *end)
{
    return (matches(body, "\"%c:") || matches(skip_symbol(body), ": ")) &&
           !isdigit((unsigned char)body[*body == '"']) && !is_one_of(end[-1], "[{") &&
           !strstr(body, "+0x") && !strstr(body, "[0x");
}

/* Where a frame is due, the lines of a record with a key on each are read as one. */
static int take_line(struct transcript *transcript, const char *text)
{
    char *record = transcript->record;
    const char *body = skip_blanks(text), *end = strchr(body, '\0');
    size_t length = strlen(record), room = sizeof transcript->record - length;
    if (length && is_field(body, end) && (size_t)(end - body) + 1 < room) {
        snprintf(record + length, room, " %s", body);
        return 0;
    }
    int error = length > 1 ? take_text(transcript, record + 1) : 0;
    bool opens = end > body && end[-1] == '{' && !strpbrk(body, ":=") &&
                 (transcript->grouper.announced || transcript->grouper.open.frames);
    snprintf(record, sizeof transcript->record, "%s", opens ? "{" : "");
    return error || opens ? error : take_text(transcript, text);
}

int transcript_read_line(struct transcript *transcript, const char *text)
{
    char *copy = loggers_unwrap(text);
    const char *sign = strpbrk(text, "\\\xe2{");
    if (!copy && !(sign && strpbrk(sign, "\\\xe2")) && !strstr(text, "#01"))
        return sign || *transcript->record ? take_line(transcript, text)
                                           : take_text(transcript, text);
    copy = copy ?: strdup(text);
    int error = copy ? 0 : SYM_ENOMEM;
    for (char *rest = copy; !error && rest;)
        error = take_line(transcript, items_next_line(&rest));
    free(copy);
    return error;
}
