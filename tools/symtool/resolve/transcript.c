#include "resolve/transcript.h"

#include "formats/text/prefixes.h"
#include "resolve/forms.h"
#include "resolve/items.h"
#include "resolve/loggers.h"
#include "resolve/words.h"

#include <jansson.h>
#include <libsym/kit/clock.h>

/* Some tools take a second or more over a frame, and a stack should not be cut there. */
#define PATIENCE_MS 2000
#define MOMENT_MS 150
#define MOST_WRAPPED_LINES 3
#define MOST_TITLE_LINES 3
#define LONGEST_LINE (1U << 20) /* that is searched for a frame */
/* Far more than lies between the frames of an hs_err file and its mappings. */
#define MOST_HELD (16 << 20)

static struct locator *locator_of(const struct transcript *transcript)
{
    return transcript->queue.naming.placer.locator;
}

static int release(struct transcript *transcript)
{
    queue_end_backtrace(&transcript->queue, transcript->grouper.heading);
    transcript->waiting = false;
    return queue_drain(&transcript->queue);
}

static int end_backtrace(struct transcript *transcript)
{
    struct queue *queue = &transcript->queue;
    queue_end_backtrace(queue, transcript->grouper.heading);
    grouper_end(&transcript->grouper);
    if (!queue->backtraces.count || (transcript->waiting && queue_bytes(queue) < MOST_HELD))
        return 0;
    return release(transcript);
}

static int end_listing(struct transcript *transcript)
{
    if (!transcript->in_listing)
        return 0;
    transcript->in_listing = false;
    transcript->listings_follow |= transcript->waiting;
    return release(transcript);
}

static int end_run(struct transcript *transcript)
{
    int error = release(transcript);
    listing_clear(&locator_of(transcript)->quoted);
    transcript->in_listing = transcript->listing_used = transcript->listings_follow = false;
    return error;
}

static int take_mapping(struct transcript *transcript, const struct sym_mapping *mapping)
{
    struct locator *locator = locator_of(transcript);
    bool is_new = transcript->listing_used || mapping->start <= locator->quoted.last_start;
    int error = is_new ? end_listing(transcript) : 0;
    if (!error)
        error = end_backtrace(transcript);
    if (error || locator_has_mappings(locator))
        return error;
    if (is_new)
        listing_clear(&locator->quoted);
    transcript->in_listing = transcript->advanced = true;
    transcript->listing_used = false;
    return locator_add_mapping(locator, mapping);
}

static int pass_line(struct transcript *transcript)
{
    bool was_taken = transcript->line_is_taken;
    transcript->line_is_taken = true;
    return was_taken ? 0 : queue_add_line(&transcript->queue, transcript->line);
}

static bool needs_mappings(const struct transcript *transcript, const struct reference *reference)
{
    const struct locator *locator = locator_of(transcript);
    const struct binary *given = locator->binaries.given;
    bool absolute =
        reference->place == PLACE_ABSOLUTE && !(reference->value >> 63) &&
        !(given && given->facts.fixed && elf_facts_is_code(&given->facts, reference->value)) &&
        reference->form != FORM_SEGFAULT && reference->form != FORM_SANITIZER &&
        (reference->evidence == EVIDENCE_SURE ||
         (transcript->grouper.open.frames > 1 && reference->evidence == EVIDENCE_CUE));
    return (absolute || reference->form == FORM_HOTSPOT) && !locator_has_mappings(locator) &&
           (!locator->quoted.process || transcript->listings_follow);
}

static int add_frame(struct transcript *transcript, struct reference *reference)
{
    struct queue *queue = &transcript->queue;
    grouper_add(&transcript->grouper, reference);
    /* Of the two, the stack keeps the second, which the frames after it may go on from. */
    if ((reference->flags & REFERENCE_REPEATED) && queue->open) {
        queue->references.items[queue->references.count - 1].flags |= REFERENCE_REPEATED;
        reference->flags &= ~(uint32_t)REFERENCE_REPEATED;
    }
    if (reference->evidence == EVIDENCE_SURE ||
        (transcript->grouper.open.frames > 1 && reference->name.length))
        transcript->last_form = reference->form;
    transcript->listing_used |= reference->evidence == EVIDENCE_SURE;
    transcript->waiting |= needs_mappings(transcript, reference);
    transcript->advanced = true;
    return queue_add_frame(queue, transcript->line->number, reference);
}

static int add_gap(struct transcript *transcript)
{
    struct reference gap = {.place = PLACE_GAP, .value = SYM_REASON_BAD_FRAME};
    return pass_line(transcript) ?: add_frame(transcript, &gap);
}

static int take_frame(struct transcript *transcript, struct reference *reference)
{
    struct grouper *grouper = &transcript->grouper;
    int error = end_listing(transcript);
    if (!error && grouper->open.frames && !grouper_continues(grouper, reference))
        error = end_backtrace(transcript);
    error = error ?: pass_line(transcript);
    if (!error && grouper_skips_frames(grouper, reference))
        error = add_gap(transcript);
    if (!error && grouper_lacks_callee(grouper, reference))
        error = add_frame(transcript, &(struct reference){.form = reference->form,
                                                          .name = reference->callee,
                                                          .frame_kind = reference->frame_kind});
    error = error ?: add_frame(transcript, reference);
    return error || !(reference->flags & REFERENCE_LAST) ? error : end_backtrace(transcript);
}

/* ---- Bare addresses ---- */

static int answer_address(struct transcript *transcript, uint64_t value)
{
    struct queue *queue = &transcript->queue;
    struct locator *locator = locator_of(transcript);
    sym_stack *stack = queue->naming.placer.stack;
    int error = locator_find_bare(locator, value, stack);
    transcript->addresses++;
    count_lines(error ? &queue->unplaced : &queue->answered, 1, queue->file,
                transcript->line->number);
    if (error || (queue->answers->annotating && !transcript->line_is_taken &&
                  !locator_may_be_code(locator, value, stack)))
        return error && error != SYM_ENOENT ? error : pass_line(transcript);
    transcript->line_is_taken = true;
    return answers_add_address(queue->answers, locator->options->pid, value, stack);
}

static int take_address(struct transcript *transcript, struct reference *reference)
{
    int error = end_listing(transcript) ?: end_backtrace(transcript);
    if (error || (!transcript_holds_lines(transcript) && !transcript->line_is_taken))
        return error ? error : answer_address(transcript, reference->value);
    transcript->addresses++;
    reference->place = PLACE_ABSOLUTE;
    reference->evidence = EVIDENCE_SURE;
    return pass_line(transcript) ?: queue_add_frame(&transcript->queue, transcript->line->number, reference) ?: end_backtrace(transcript);
}

/* As opposed to a log, in which a number by itself may be anything. */
static bool is_address_list(const struct transcript *transcript)
{
    return !transcript->last_form &&
           transcript->unknown.count <= transcript->addresses + MOST_TITLE_LINES;
}

static bool is_address_meant(struct transcript *transcript, const struct reference *reference)
{
    struct locator *locator = locator_of(transcript);
    sym_stack *stack = transcript->queue.naming.placer.stack;
    bool has_prefix = strpbrk(skip_blanks(transcript->line->text), "|");
    if (is_address_list(transcript) && (!has_prefix || reference->evidence == EVIDENCE_SURE))
        return locator->options->elf || reference->evidence > EVIDENCE_NAME;
    /* A number in decimal digits alone is more likely an ID. */
    return !transcript->grouper.in_hs_err && reference->evidence > EVIDENCE_NAME &&
           !locator_find_bare(locator, reference->value, stack) &&
           locator_may_be_code(locator, reference->value, stack);
}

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

/* ---- Lines ---- */

/* The functions that take a line return 1 if it was theirs, 0 if not, or a SYM_E code. */

static int take_markup(struct transcript *transcript, const char *text)
{
    int result = 0;
    for (const char *at = text; result >= 0 && (at = strstr(at, "{{{")); at += 3) {
        struct reference reference;
        int found = markup_take(&transcript->markup, at, &reference);
        result = found > 0 ? take_frame(transcript, &reference) ?: 1 : found ?: result;
    }
    return result;
}

static int take_sequel(struct transcript *transcript, const char *body)
{
    struct queue *queue = &transcript->queue;
    const struct grouper *grouper = &transcript->grouper;
    if (!queue->open ||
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
    return pass_line(transcript) ?: queue_amend_frame(queue, &last) ?: 1;
}

static int take_whole(struct transcript *transcript, struct reference *reference, bool is_due)
{
    if (reference->form != FORM_BARE)
        return grouper_accepts(&transcript->grouper, reference)
                   ? take_frame(transcript, reference) ?: 1
                   : 0;
    enum form form = grouper_form_of_address(&transcript->grouper);
    if (form == FORM_BARE || (form == FORM_ANY && !is_due))
        return is_address_meant(transcript, reference) ? take_address(transcript, reference) ?: 1
                                                       : 0;
    make_frame(reference, form, EVIDENCE_CUE);
    return grouper_accepts(&transcript->grouper, reference) ? take_frame(transcript, reference) ?: 1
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

/* Takes the line apart, in a copy. */
static int take_frames(struct transcript *transcript, const char *text, const char *body)
{
    /* A line has one frame if it has no second number, or no blank but before its last address. */
    const char *sign = *body == '#' ? strpbrk(body + 1, "\"#") : strpbrk(body, " \t;|,{<");
    if (!sign || (sign > body && sign[-1] == ')' && matches(sign, " [0x%h]$")))
        return take_single(transcript, text, body);
    struct reference reference;
    char *copy = strdup(body), *item;
    struct items items = {copy};
    int result = copy ? 0 : SYM_ENOMEM;
    bool has_title = false, has_list = false, is_announced = false;
    while (result >= 0 && (item = items_next(&items))) {
        if (item == copy && !items.rest && !items.in_list) {
            result = take_single(transcript, text, body);
            break;
        }
        has_list |= items.in_list;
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
            reference.flags |= result                  ? REFERENCE_JOINED
                               : has_title && has_list ? REFERENCE_FIRST
                                                       : 0;
        if (result || grouper_accepts(&transcript->grouper, &reference))
            result = take_frame(transcript, &reference) ?: 1;
    }
    /* GlusterFS draws an arrow from each caller to its callee. */
    transcript->grouper.heading.outermost_first |= result > 0 && strstr(body, "] -->/");
    free(copy);
    return result;
}

static int take_other(struct transcript *transcript, const char *body, const char *whole)
{
    if (grouper_misses_frame(&transcript->grouper, body))
        return add_gap(transcript);
    count_lines(&transcript->unknown, *body != '\0', transcript->queue.file,
                transcript->line->number);
    int error = *body ? end_listing(transcript) : 0;
    if (*body)
        *(char *)mempcpy(transcript->model, body, strnlen(body, sizeof transcript->model - 1)) =
            '\0';
    struct slice text = slice_of(*body ? body : whole);
    bool may_matter = (transcript->grouper.open.frames && !transcript->grouper.open.numbering) ||
                      screen_has_keyword(&transcript->screen, text.text, slice_end(text));
    unsigned cues = may_matter ? words_cues(text) : 0;
    enum boundary boundary = grouper_pass(&transcript->grouper, body, cues);
    if (!error && boundary)
        error = end_backtrace(transcript);
    if (!error && boundary == BOUNDARY_RUN)
        error = end_run(transcript);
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
        return take_mapping(transcript, &mapping);
    if (grouper_wants_name(&transcript->grouper) && forms_parse_bpftrace(body, true, &reference))
        return take_frame(transcript, &reference);
    const char *own = loggers_skip_shared(transcript->model, body);
    int result =
        strstr(body, "{{{") ? take_markup(transcript, body) : take_frames(transcript, text, own);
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

/* A logger's object has plain fields, and only its message holds frames. */
static const char *find_message(json_t *object)
{
    const char *key, *message = NULL;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        const char *text = json_string_value(value);
        if (text && (!strcasecmp(key, "message") || !strcmp(key, "msg")))
            message = text;
        else if (json_is_object(value) || json_is_array(value) ||
                 (text && (has_0x(text) || strchr(text, '\n'))))
            return NULL;
    }
    return message;
}

static char *unwrap(const char *text)
{
    json_t *object = json_loads(text, 0, NULL);
    const char *message =
        json_string_value(json_object_get(object, "log") ?: json_object_get(object, "MESSAGE"))
            ?: find_message(object);
    char *copy = message ? strdup(message) : NULL;
    json_decref(object);
    if (copy)
        lines_clean(copy, copy, strlen(copy));
    return copy;
}

/* The same in logfmt, whose escapes are left as they are. */
static char *unwrap_logfmt(const char *text)
{
    const char *start = strstr(text, " msg=\""), *end = start ? start += strlen(" msg=\"") : NULL;
    while (end && *end && *end != '"')
        end += 1 + (*end == '\\' && end[1]);
    return start && !strstr(end, "\\n") && (find_last(start, end, "0x") || !strstr(text, "0x"))
               ? strndup(start, (size_t)(end - start))
               : NULL;
}

static int take_escaped(struct transcript *transcript, const char *text)
{
    char *copy = text[0] == '{' && matches(text, "{~\"") ? unwrap(text)
                 : strchr(text, '"')                     ? unwrap_logfmt(text)
                                                         : NULL;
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

void transcript_init(struct transcript *transcript)
{
    const struct locator *locator = locator_of(transcript);
    const struct binary *given = locator->binaries.given;
    if (given) {
        transcript->screen.code_start = given->facts.code.address;
        transcript->screen.code_size = given->facts.code_end - given->facts.code.address + 1;
    }
    if (locator->given.process || (given && !given->facts.code_segments))
        transcript->screen = (struct screen){.code_size = UINT64_MAX};
    screen_init(&transcript->screen);
}

int transcript_take(struct transcript *transcript, const struct line *line)
{
    const char *text = line->length <= LONGEST_LINE ? line->text : "", *at = text;
    transcript->line = line;
    transcript->line_is_taken = false;
    bool is_idle = grouper_is_idle(&transcript->grouper) && !transcript->in_listing;
    uint64_t value;
    int error = 0;
    if (is_idle && is_address_list(transcript)) {
        /* A list of a million addresses for -e should not pay for the other forms. */
        if (locator_of(transcript)->options->elf && !transcript_holds_lines(transcript) &&
            scan_hex(&at, &value) && !*at)
            return answer_address(transcript, value);
        is_idle = false;
    }
    /* A line with a NUL in it has no text, and may have been a frame. */
    const struct grouper *grouper = &transcript->grouper;
    if (!*text && grouper->open.frames && !grouper->open.others && !grouper->open.blanks &&
        !grouper->open.at_gap && !grouper->open.at_root &&
        (line->length > LONGEST_LINE || memchr(line->bytes, 0, line->length)))
        error = add_gap(transcript);
    else if (is_idle && !screen_passes(&transcript->screen, text))
        count_lines(&transcript->unknown, *text != '\0', transcript->queue.file, line->number);
    else
        error = take_escaped(transcript, text);
    error = error ?: pass_line(transcript);
    bool full = transcript_holds_lines(transcript) &&
                queue_bytes(&transcript->queue) > (size_t)MOST_HELD * (is_idle ? 1 : 2);
    return error || !full ? error : release(transcript);
}

/* The grouper's backtrace stays open, so that frames which still come keep their kind. */
int transcript_pause(struct transcript *transcript)
{
    uint64_t now_ns = sym_now_ns();
    if (transcript->advanced)
        transcript->advanced_at_ns = now_ns;
    transcript->advanced = false;
    bool patient = transcript->waiting || !transcript->queue.answers->annotating;
    uint64_t waited_ms = (now_ns - transcript->advanced_at_ns) / SYM_MILLISECOND_NS;
    return waited_ms < (patient ? PATIENCE_MS : MOMENT_MS) ? 0 : release(transcript);
}

int transcript_end(struct transcript *transcript)
{
    int error = end_run(transcript);
    transcript->grouper = (struct grouper){0};
    transcript->last_form = FORM_NONE;
    *transcript->record = '\0';
    markup_clear(&transcript->markup);
    return error;
}
