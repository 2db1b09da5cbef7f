#include "resolve/answers.h"

#include "cli/messages.h"
#include "formats/write/format.h"
#include "formats/write/json.h"
#include "formats/write/text.h"
#include "profile/sink.h"

#include <unistd.h>

#define DEEPEST_INDENT 40

struct relay {
    struct sink sink;
    struct answers *answers;
    SYM_VECTOR(struct sym_frame) frames;
};

int answers_open(struct answers *answers, sym_context *context,
                 const struct output_options *options)
{
    static const struct profile_options snapshot = {.kind = PROFILE_SNAPSHOT};
    const struct format *format = output_format(options);
    *answers = (struct answers){.context = context,
                                .path = options->path,
                                .destination.out.fd = -1,
                                .annotating = format == &text_format};
    if (!answers->annotating && format != &json_format)
        return output_create_profile(options, &snapshot, context, &answers->profile);
    if (!destination_open(&answers->destination, options->path))
        return destination_fail(options->path, answers->destination.out.error, NULL);
    answers->terminal = isatty(answers->destination.out.fd);
    answers->color = destination_wants_color(&answers->destination);
    return STATUS_OK;
}

/* After a failure, a pipe or terminal still gets what was resolved, and a file is left as it was.
 */
int answers_close(struct answers *answers, int status)
{
    if (answers->relay)
        profile_discard(answers->relay);
    if (answers->profile) {
        if (!status)
            return profile_finish(answers->profile);
        profile_discard(answers->profile);
    } else if (!status && !destination_commit(&answers->destination)) {
        status = destination_fail(answers->path, answers->destination.out.error, NULL);
    }
    destination_close(&answers->destination, !status);
    return status;
}

void answers_flush(struct answers *answers)
{
    if (answers->profile ? profile_flush(answers->profile) != 0
                         : !writer_flush(&answers->destination.out))
        answers->failed = true;
}

static void end_record(struct answers *answers)
{
    answers->failed |= !writer_flush_if_full(&answers->destination.out);
}

/* A log is a target's text too, so a terminal gets it escaped. */
void answers_pass_line(struct answers *answers, const struct line *line)
{
    struct writer *out = &answers->destination.out;
    if (answers->terminal) {
        write_escaped(out, line->text, ESCAPE_TABBED);
        write_char(out, '\n');
    } else {
        write_bytes(out, line->bytes, line->length);
        char last = line->bytes[line->length - 1];
        answers->mid_line = last != '\n' && last != '\r';
    }
    end_record(answers);
}

void answers_end_line(struct answers *answers)
{
    if (answers->mid_line)
        write_char(&answers->destination.out, '\n');
    answers->mid_line = false;
}

static void write_frame_line(struct answers *answers, size_t indent, const struct sym_frame *frame)
{
    static const char spaces[DEEPEST_INDENT + 1] = "                                        ";
    write_bytes(&answers->destination.out, spaces, SYM_MIN(indent, DEEPEST_INDENT));
    text_write_frame(&answers->destination.out, frame, answers->color);
    write_char(&answers->destination.out, '\n');
}

void answers_annotate(struct answers *answers, size_t indent, const struct sym_frame *frame)
{
    answers_end_line(answers);
    write_frame_line(answers, indent, frame);
    end_record(answers);
}

void answers_add_stack(struct answers *answers, const struct sample *sample,
                       const struct sym_frame *frames, size_t count)
{
    if (answers->profile) {
        answers->failed |= profile_add_frames(answers->profile, sample, frames, count) != 0;
        return;
    }
    json_write_frames(&answers->destination.out, sample, frames, count);
    end_record(answers);
}

int answers_add_address(struct answers *answers, int32_t pid, uint64_t address, sym_stack *stack)
{
    size_t count;
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    if (answers->profile) {
        answers->failed |= profile_add(answers->profile, &(struct sample){.origin.pid = pid},
                                       locations, count) != 0;
        return 0;
    }
    int error = sym_resolve(answers->context, locations, count, stack);
    if (error)
        return error;
    struct writer *out = &answers->destination.out;
    if (answers->annotating) {
        size_t start = out->length;
        write_hex(out, address);
        size_t width = out->length - start;
        for (size_t i = 0; i < sym_stack_frame_count(stack); i++)
            write_frame_line(answers, i ? width + 1 : 1, sym_stack_frame(stack, i));
    } else {
        json_write_stack(out, &(struct sample){.origin.pid = pid}, stack);
    }
    end_record(answers);
    return 0;
}

static void write_sample(struct answers *answers, const struct sample *sample,
                         const struct sym_frame *frames, size_t count)
{
    struct writer *out = &answers->destination.out;
    answers_end_line(answers);
    write_format(out, "Process %d, thread %d", sample->origin.pid, sample->origin.tid);
    if (sample->origin.labels[LABEL_THREAD]) {
        write_string(out, " \"");
        write_escaped(out, sample->origin.labels[LABEL_THREAD], ESCAPE_TERMINAL);
        write_char(out, '"');
    }
    if (sample->count > 1) {
        write_string(out, ", samples: ");
        write_decimal(out, sample->count);
    }
    write_char(out, '\n');
    for (size_t i = 0; i < count; i++)
        answers_annotate(answers, 4, &frames[i]);
}

static bool relay_add(struct sink *sink, const struct tables *tables, const struct entry *entry)
{
    struct relay *relay = (struct relay *)sink;
    struct frame_list stack = tables_stack(tables, entry->stack);
    relay->frames.count = 0;
    for (size_t i = 0; i < stack.count; i++)
        if (!sym_vector_push(&relay->frames, *tables_frame(tables, stack.ids[i])))
            return false;
    struct sample sample = tables_sample(tables, entry);
    (relay->answers->annotating ? write_sample : answers_add_stack)(
        relay->answers, &sample, relay->frames.items, stack.count);
    return !relay->answers->failed;
}

static void relay_discard(struct sink *sink)
{
    sym_vector_free(&((struct relay *)sink)->frames);
    free(sink);
}

struct profile *answers_profile(struct answers *answers)
{
    static const struct profile_options snapshot = {.kind = PROFILE_SNAPSHOT};
    if (answers->profile || answers->relay)
        return answers->profile ? answers->profile : answers->relay;
    struct relay *relay = malloc(sizeof *relay);
    if (!relay)
        return NULL;
    *relay = (struct relay){{.add = relay_add, .discard = relay_discard}, answers};
    answers->relay = profile_create(answers->context, &snapshot, &relay->sink);
    return answers->relay;
}
