#include "resolve/transcript.h"

#include "resolve/transcript_lines.h"
#include "resolve/words.h"

#include <libsym/kit/clock.h>

/* Some tools take a second or more over a frame, and a stack should not be cut there. */
#define PATIENCE_MS 2000
#define MOMENT_MS 150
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

int transcript_end_backtrace(struct transcript *transcript)
{
    struct queue *queue = &transcript->queue;
    queue_end_backtrace(queue, transcript->grouper.heading);
    grouper_end(&transcript->grouper);
    if (!queue->backtraces.count || (transcript->waiting && queue_bytes(queue) < MOST_HELD))
        return 0;
    return release(transcript);
}

int transcript_end_listing(struct transcript *transcript)
{
    if (!transcript->in_listing)
        return 0;
    transcript->in_listing = false;
    transcript->listings_follow |= transcript->waiting;
    return release(transcript);
}

int transcript_end_run(struct transcript *transcript)
{
    int error = release(transcript);
    listing_clear(&locator_of(transcript)->quoted);
    transcript->in_listing = transcript->listing_used = transcript->listings_follow = false;
    return error;
}

int transcript_take_mapping(struct transcript *transcript, const struct sym_mapping *mapping)
{
    struct locator *locator = locator_of(transcript);
    bool is_new = transcript->listing_used || mapping->start <= locator->quoted.last_start;
    int error = is_new ? transcript_end_listing(transcript) : 0;
    if (!error)
        error = transcript_end_backtrace(transcript);
    if (error || locator_has_mappings(locator))
        return error;
    if (is_new)
        listing_clear(&locator->quoted);
    transcript->in_listing = transcript->advanced = true;
    transcript->listing_used = false;
    return locator_add_mapping(locator, mapping);
}

int transcript_pass_line(struct transcript *transcript)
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

int transcript_add_gap(struct transcript *transcript)
{
    struct reference gap = {.form = FORM_ANY, .place = PLACE_GAP, .value = SYM_REASON_BAD_FRAME};
    return transcript_pass_line(transcript) ?: add_frame(transcript, &gap);
}

int transcript_take_frame(struct transcript *transcript, struct reference *reference)
{
    struct grouper *grouper = &transcript->grouper;
    int error = transcript_end_listing(transcript);
    if (!error && grouper_is_cut_short(grouper, reference))
        error = transcript_add_gap(transcript);
    if (!error && grouper->open.frames && !grouper_continues(grouper, reference))
        error = transcript_end_backtrace(transcript);
    error = error ?: transcript_pass_line(transcript);
    if (!error && grouper_skips_frames(grouper, reference))
        error = transcript_add_gap(transcript);
    if (!error && grouper_lacks_callee(grouper, reference))
        error = add_frame(transcript, &(struct reference){.form = reference->form,
                                                          .name = reference->callee,
                                                          .frame_kind = reference->frame_kind});
    error = error ?: add_frame(transcript, reference);
    return error || !(reference->flags & REFERENCE_LAST) ? error
                                                         : transcript_end_backtrace(transcript);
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
        return error && error != SYM_ENOENT ? error : transcript_pass_line(transcript);
    transcript->line_is_taken = true;
    return answers_add_address(queue->answers, locator->options->pid, value, stack);
}

int transcript_take_address(struct transcript *transcript, struct reference *reference)
{
    int error = transcript_end_listing(transcript) ?: transcript_end_backtrace(transcript);
    if (error || (!transcript_holds_lines(transcript) && !transcript->line_is_taken))
        return error ? error : answer_address(transcript, reference->value);
    transcript->addresses++;
    reference->place = PLACE_ABSOLUTE;
    reference->evidence = EVIDENCE_SURE;
    return transcript_pass_line(transcript) ?: queue_add_frame(&transcript->queue, transcript->line->number, reference) ?: transcript_end_backtrace(transcript);
}

/* As opposed to a log, in which a number by itself may be anything. */
static bool is_address_list(const struct transcript *transcript)
{
    return !transcript->last_form &&
           transcript->unknown.count <= transcript->addresses + MOST_TITLE_LINES;
}

bool transcript_means_address(struct transcript *transcript, const struct reference *reference)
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

/* ---- The text ---- */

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
        error = transcript_add_gap(transcript);
    else if (is_idle && !screen_passes(&transcript->screen, text))
        count_lines(&transcript->unknown, *text != '\0', transcript->queue.file, line->number);
    else
        error = transcript_read_line(transcript, text);
    error = error ?: transcript_pass_line(transcript);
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
    int error = transcript_end_run(transcript);
    transcript->grouper = (struct grouper){0};
    transcript->last_form = FORM_NONE;
    *transcript->record = '\0';
    markup_clear(&transcript->markup);
    return error;
}
