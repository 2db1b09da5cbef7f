#include "resolve/transcript.h"

#include "formats/text/prefixes.h"
#include "formats/text/scan.h"
#include "resolve/forms.h"

#include <jansson.h>
#include <libsym/kit/clock.h>

/* Some tools take a second or more over a frame, and a stack should not be cut there. */
#define PATIENCE_MS 2000
#define MOMENT_MS 150
#define MOST_WRAPPED_LINES 3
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

static bool needs_mappings(const struct transcript *transcript, const struct reference *reference)
{
    const struct locator *locator = locator_of(transcript);
    bool absolute = reference->place == PLACE_ABSOLUTE && !(reference->value >> 63) &&
                    (reference->form == FORM_GDB || reference->form == FORM_EU_STACK ||
                     reference->form == FORM_BPFTRACE);
    return (absolute || reference->form == FORM_HOTSPOT) && !locator_has_mappings(locator) &&
           (!locator->quoted.process || transcript->listings_follow);
}

static int take_frame(struct transcript *transcript, const struct line *line,
                      struct reference *reference)
{
    int error = grouper_continues(&transcript->grouper, reference) ? 0 : end_backtrace(transcript);
    if (error)
        return error;
    grouper_add(&transcript->grouper, reference);
    /* Of the two, the stack keeps the second, which the frames after it may go on from. */
    if ((reference->flags & REFERENCE_REPEATED) && transcript->queue.open) {
        transcript->queue.references.items[transcript->queue.references.count - 1].flags |=
            REFERENCE_REPEATED;
        reference->flags &= ~(uint32_t)REFERENCE_REPEATED;
    }
    transcript->last_form = reference->form;
    transcript->waiting |= needs_mappings(transcript, reference);
    transcript->listing_used = transcript->advanced = true;
    error = queue_add_frame(&transcript->queue, line, reference);
    return error || reference->form != FORM_SEGFAULT ? error : end_backtrace(transcript);
}

static int answer_address(struct transcript *transcript, const struct line *line, uint64_t value)
{
    struct queue *queue = &transcript->queue;
    struct locator *locator = locator_of(transcript);
    sym_stack *stack = queue->naming.placer.stack;
    int error = locator_find_bare(locator, value, stack);
    transcript->addresses++;
    count_lines(error ? &queue->unplaced : &queue->answered, 1, queue->file, line->number);
    if (error)
        return error == SYM_ENOENT ? queue_add_line(queue, line) : error;
    return answers_add_address(queue->answers, locator->options->pid, value, stack);
}

static int take_address(struct transcript *transcript, const struct line *line,
                        struct reference *reference)
{
    int error = end_backtrace(transcript);
    if (error || !transcript_holds_lines(transcript))
        return error ? error : answer_address(transcript, line, reference->value);
    transcript->addresses++;
    reference->place = PLACE_ABSOLUTE;
    error = queue_add_frame(&transcript->queue, line, reference);
    return error ? error : end_backtrace(transcript);
}

static int take_reference(struct transcript *transcript, const struct line *line,
                          struct reference *reference)
{
    int error = end_listing(transcript);
    if (error || reference->form != FORM_BARE)
        return error ? error : take_frame(transcript, line, reference);
    reference->flags = 0;
    if (!grouper_wants_address(&transcript->grouper))
        return take_address(transcript, line, reference);
    reference->form = FORM_BPFTRACE;
    reference->place = PLACE_ABSOLUTE;
    reference->kind = SYM_ADDRESS_RETURN;
    reference->absolute = reference->value;
    return take_frame(transcript, line, reference);
}

static int take_other(struct transcript *transcript, const struct line *line, const char *body)
{
    struct queue *queue = &transcript->queue;
    if (queue->open && transcript->grouper.open.others <= MOST_WRAPPED_LINES) {
        struct reference last = queue->references.items[queue->references.count - 1];
        if (forms_parse_sequel(body, &last))
            return queue_amend_frame(queue, line, &last);
    }
    struct sym_mapping mapping;
    int error;
    if (listing_parse(body, &mapping)) {
        error = take_mapping(transcript, &mapping);
        return error ? error : queue_add_line(queue, line);
    }
    count_lines(&transcript->unknown, *body != '\0', queue->file, line->number);
    error = *body ? end_listing(transcript) : 0;
    enum boundary boundary = grouper_pass(&transcript->grouper, body);
    if (!error && boundary)
        error = end_backtrace(transcript);
    if (!error && boundary == BOUNDARY_RUN)
        error = end_run(transcript);
    grouper_read_heading(&transcript->grouper, body);
    return error ? error : queue_add_line(queue, line);
}

static bool is_meant(const struct transcript *transcript, const struct reference *reference)
{
    if (reference->place == PLACE_GAP)
        return transcript->queue.open && grouper_continues(&transcript->grouper, reference);
    if (reference->form != FORM_BARE || transcript->grouper.in_map)
        return true;
    const struct locator_options *options = locator_of(transcript)->options;
    if (transcript->last_form == FORM_HOTSPOT) /* hs_err lists its threads by address */
        return false;
    if (options->elf || (reference->flags & REFERENCE_GUESSED))
        return options->elf;
    /* Among backtraces, a number that no option accounts for is some other one. */
    return !transcript->last_form || grouper_wants_address(&transcript->grouper) || options->pid ||
           options->maps || options->perf_map;
}

static int take_text(struct transcript *transcript, const struct line *line, const char *text)
{
    struct reference reference;
    if (forms_parse(text, &reference) && is_meant(transcript, &reference))
        return take_reference(transcript, line, &reference);
    const char *body = skip_blanks(prefixes_skip(text));
    if (grouper_wants_name(&transcript->grouper) && forms_parse_bpftrace_frame(body, &reference))
        return take_reference(transcript, line, &reference);
    if (!grouper_misses_frame(&transcript->grouper, body))
        return take_other(transcript, line, body);
    reference = (struct reference){
        .form = FORM_BPFTRACE, .place = PLACE_GAP, .value = SYM_REASON_BAD_FRAME};
    return take_reference(transcript, line, &reference);
}

/* Docker's log files and `journalctl -o json` hold each line in a JSON object. */
static char *unwrap(const char *text)
{
    json_t *object = json_loads(text, 0, NULL);
    const char *message =
        json_string_value(json_object_get(object, "log") ?: json_object_get(object, "MESSAGE"));
    char *copy = message ? strdup(message) : NULL;
    json_decref(object);
    if (copy)
        lines_clean(copy, copy, strlen(copy));
    return copy;
}

int transcript_take(struct transcript *transcript, const struct line *line)
{
    /* A list of a million addresses for -e should not pay for the other forms. */
    const char *at = line->text;
    uint64_t value;
    if (!transcript->last_form && !transcript->grouper.in_map &&
        locator_of(transcript)->options->elf && scan_hex(&at, &value) && !*at)
        return answer_address(transcript, line, value);
    const char *text = line->length <= LONGEST_LINE ? line->text : "";
    char *inner = text[0] == '{' && matches(text, "{~\"") ? unwrap(text) : NULL;
    int error = take_text(transcript, line, inner ? inner : text);
    free(inner);
    bool full = transcript_holds_lines(transcript) &&
                queue_bytes(&transcript->queue) > 2 * (size_t)MOST_HELD;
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
    return error;
}
