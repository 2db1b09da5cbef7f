#include "resolve/queue.h"

#include "formats/text/scan.h"
#include "resolve/chain_gaps.h"
#include "resolve/loggers.h"

#define ANNOTATION_INDENT 4

int queue_add_line(struct queue *queue, const struct line *line)
{
    if (!queue->answers->annotating)
        return 0;
    queue->indent = (size_t)(skip_blanks(line->text) - line->text);
    if (!queue->backtraces.count) {
        answers_pass_line(queue->answers, line);
        return 0;
    }
    struct line copy = {sym_arena_copy(&queue->arena, line->bytes, line->length), line->length,
                        sym_arena_string(&queue->arena, line->text), line->number};
    return copy.bytes && copy.text && sym_vector_push(&queue->lines, copy) ? 0 : SYM_ENOMEM;
}

int queue_amend_frame(struct queue *queue, const struct reference *reference)
{
    struct reference *kept = &queue->references.items[queue->references.count - 1];
    *kept = *reference;
    struct slice *slices[] = {&kept->name, &kept->file, &kept->module, &kept->build_id,
                              &kept->process};
    kept->callee = (struct slice){0};
    int error = 0;
    for (size_t i = 0; i < SYM_COUNT(slices); i++) {
        struct slice *slice = slices[i];
        slice->text =
            slice->length ? sym_arena_copy(&queue->arena, slice->text, slice->length) : NULL;
        if (slice->length && !slice->text)
            error = SYM_ENOMEM;
    }
    queue->places.items[queue->references.count - 1] =
        (struct queued_place){queue->lines.count, queue->indent};
    return error;
}

int queue_add_frame(struct queue *queue, uint64_t line_number, const struct reference *reference)
{
    struct queued_backtrace backtrace = {.first = queue->references.count, .number = line_number};
    if (!sym_vector_push(&queue->places, (struct queued_place){0}) ||
        !sym_vector_push(&queue->references, *reference) ||
        (!queue->open && !sym_vector_push(&queue->backtraces, backtrace)))
        return SYM_ENOMEM;
    queue->open = true;
    queue->backtraces.items[queue->backtraces.count - 1].count++;
    return queue_amend_frame(queue, reference);
}

void queue_end_backtrace(struct queue *queue, struct heading heading)
{
    if (queue->open)
        queue->backtraces.items[queue->backtraces.count - 1].heading = heading;
    queue->open = false;
}

static void pass_lines(struct queue *queue, size_t *passed, size_t end)
{
    for (; *passed < end; ++*passed)
        answers_pass_line(queue->answers, &queue->lines.items[*passed]);
}

static void annotate(struct queue *queue, const struct queued_backtrace *backtrace, size_t *passed)
{
    for (size_t i = 0; i < queue->naming.frames.count; i++) {
        const struct sym_frame *frame = &queue->naming.frames.items[i];
        size_t index = backtrace->first + frame->location;
        const struct reference *reference = &queue->references.items[index];
        bool is_new_gap = frame->kind == SYM_KIND_GAP && reference->place != PLACE_GAP;
        if ((reference->flags & REFERENCE_AS_PRINTED) && !is_new_gap)
            continue;
        pass_lines(queue, passed, queue->places.items[index].lines);
        answers_annotate(queue->answers, queue->places.items[index].indent + ANNOTATION_INDENT,
                         frame);
    }
}

/* bpftrace prints its keys in the order that the script has them, and the kernel's is the leaf. */
static bool put_kernel_first(struct naming *naming, const struct reference *references)
{
    size_t count = naming->frames.count, user = 0;
    while (user < count &&
           references[naming->frames.items[user].location].frame_kind != SYM_KIND_KERNEL)
        user++;
    if (!user || user == count)
        return true;
    if (!sym_vector_reserve(&naming->frames, user))
        return false;
    struct sym_frame *frames = naming->frames.items;
    memcpy(frames + count, frames, user * sizeof *frames);
    memmove(frames, frames + user, count * sizeof *frames);
    return true;
}

static void reverse(struct sym_frame *frames, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct sym_frame frame = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = frame;
    }
}

/* The calls that are inlined at one address are already in order. */
static void put_leaf_first(struct sym_frame *frames, size_t count)
{
    reverse(frames, count);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && frames[end].location == frames[start].location)
            end++;
        reverse(frames + start, end - start);
    }
}

static int32_t as_id(uint64_t number)
{
    return number <= INT32_MAX ? (int32_t)number : 0;
}

static int add_stack(struct queue *queue, const struct queued_backtrace *backtrace)
{
    const struct reference *references = &queue->references.items[backtrace->first];
    if (references->form == FORM_BPFTRACE && !put_kernel_first(&queue->naming, references))
        return SYM_ENOMEM;
    struct sym_frame *frames = queue->naming.frames.items;
    size_t kept = 0;
    for (size_t i = 0; i < queue->naming.frames.count; i++)
        if (!(references[frames[i].location].flags & REFERENCE_REPEATED))
            frames[kept++] = frames[i];
    struct sample sample = {.count = backtrace->heading.count};
    sample.origin.tid = as_id(backtrace->heading.tid);
    sample.origin.pid = as_id(references->pid ?: backtrace->heading.pid)
                            ?: queue->naming.placer.locator->options->pid;
    sample.origin.labels[LABEL_PROCESS] = references->process.text;
    if (backtrace->heading.outermost_first)
        put_leaf_first(frames, kept);
    /* Naming may show that an unread line came after a root, and so between two backtraces. */
    sym_context *context = queue->naming.placer.locator->context;
    for (size_t start = 0, end = 1; end <= kept; end++) {
        const char *name = frames[end - 1].function;
        if (end < kept && (frames[end].kind != SYM_KIND_GAP || !form_is_common(references->form) ||
                           !name || sym_function_role(context, name) != SYM_ROLE_ROOT))
            continue;
        answers_add_stack(queue->answers, &sample, frames + start, end - start);
        start = ++end;
    }
    return 0;
}

/* What only resembles frames must be borne out by the files, or by more of its kind. */
static bool is_backtrace(const struct queued_backtrace *backtrace,
                         const struct reference *references)
{
    /* Alone and outside a map, "count+1" is hardly a stack. */
    if (backtrace->count == 1 && references->form == FORM_BPFTRACE)
        return references->absolute || backtrace->heading.count;
    size_t likely = 0;
    for (const struct reference *at = references; at < references + backtrace->count; at++) {
        uint32_t proof = at->evidence == EVIDENCE_CUE ? REFERENCE_IN_CODE : REFERENCE_CALLED;
        if (at->evidence == EVIDENCE_SURE || (at->flags & proof))
            return true;
        bool is_likely = at->evidence == EVIDENCE_CUE || (at->line && at->name.text) ||
                         (at->flags & REFERENCE_IN_CALL);
        likely = is_likely ? likely + 1 : 0;
        if (likely > 1)
            return true;
    }
    return false;
}

static int answer(struct queue *queue, const struct queued_backtrace *backtrace, size_t *passed)
{
    struct reference *references = &queue->references.items[backtrace->first];
    loggers_drop_constants(references, backtrace->count);
    int error = placer_place(&queue->naming.placer, references, backtrace->count);
    if (error || !is_backtrace(backtrace, references))
        return error;
    error = naming_name(&queue->naming, references, backtrace->count);
    if (!error && references->form == FORM_BPFTRACE)
        error = chain_gaps_insert(&queue->naming, references);
    if (error)
        return error;
    size_t unplaced = queue->naming.unplaced;
    count_lines(&queue->unplaced, unplaced, queue->file, backtrace->number);
    count_lines(&queue->answered, backtrace->count - unplaced, queue->file, backtrace->number);
    if (!queue->answers->annotating)
        return add_stack(queue, backtrace);
    annotate(queue, backtrace, passed);
    return 0;
}

int queue_drain(struct queue *queue)
{
    size_t passed = 0;
    int error = 0;
    for (size_t i = 0; !error && !queue->answers->failed && i < queue->backtraces.count; i++)
        error = answer(queue, &queue->backtraces.items[i], &passed);
    pass_lines(queue, &passed, queue->lines.count);
    queue->lines.count = queue->references.count = queue->places.count = queue->backtraces.count =
        0;
    sym_arena_free(&queue->arena);
    return error;
}

size_t queue_bytes(const struct queue *queue)
{
    return queue->arena.bytes + queue->lines.count * sizeof(struct line) +
           queue->references.count * sizeof(struct reference) +
           queue->backtraces.count * sizeof(struct queued_backtrace);
}

void queue_free(struct queue *queue)
{
    naming_free(&queue->naming);
    sym_vector_free(&queue->lines);
    sym_vector_free(&queue->references);
    sym_vector_free(&queue->places);
    sym_vector_free(&queue->backtraces);
    sym_arena_free(&queue->arena);
}
