#include "inputs/recordings/printed.h"

#define MOST_REMEMBERED_BYTES (32U << 20)

static void forget_texts(struct printed_stack *stack)
{
    intern_table_free(&stack->texts);
    sym_vector_free(&stack->text_frames);
}

void printed_stack_free(struct printed_stack *stack)
{
    forget_texts(stack);
    sym_vector_free(&stack->frames);
    sym_stack_destroy(stack->spelled);
}

void printed_spell(struct printed_stack *stack, const char *name, struct sym_frame *frame)
{
    sym_context *context = stack->import->context;
    struct sym_location location;
    frame->function = name;
    if ((!stack->spelled && sym_stack_create(&stack->spelled)) ||
        sym_locate_name(context, name, &location) ||
        sym_resolve(context, &location, 1, stack->spelled))
        return;
    const struct sym_frame *spelled = sym_stack_frame(stack->spelled, 0);
    frame->function = spelled->function;
    frame->raw = spelled->raw;
    frame->flags |= spelled->flags;
    if (!frame->file)
        frame->file = spelled->file;
    if (!frame->language && strcmp(spelled->language, "native") != 0)
        frame->language = spelled->language;
    if (spelled->kind != SYM_KIND_NATIVE)
        frame->kind = spelled->kind;
}

static void push_id(struct printed_stack *stack, uint32_t id)
{
    if (id == NO_ID || !sym_vector_push(&stack->frames, id))
        stack->import->error = SYM_ENOMEM;
}

void printed_push(struct printed_stack *stack, const struct sym_frame *frame)
{
    push_id(stack, profile_add_frame(stack->import->profile, frame));
}

bool printed_push_text(struct printed_stack *stack, const char *text, size_t length,
                       bool (*parse)(struct printed_stack *, char *text, struct sym_frame *))
{
    if (stack->texts.arena.bytes > MOST_REMEMBERED_BYTES)
        forget_texts(stack);
    uint32_t known = intern(&stack->texts, text, length);
    if (known == stack->text_frames.count) {
        struct sym_frame frame = {0};
        char *copy = strndup(text, length);
        bool is_frame = copy && parse(stack, copy, &frame);
        uint32_t id = is_frame ? profile_add_frame(stack->import->profile, &frame) : NO_ID;
        if (!copy || (is_frame && id == NO_ID) || !sym_vector_push(&stack->text_frames, id))
            known = NO_ID;
        free(copy);
    }
    if (known >= stack->text_frames.count) {
        stack->import->error = SYM_ENOMEM;
        return true;
    }
    if (stack->text_frames.items[known] == NO_ID)
        return false;
    push_id(stack, stack->text_frames.items[known]);
    return true;
}

void printed_add(struct printed_stack *stack, const struct sample *sample)
{
    struct import *import = stack->import;
    struct frame_list frames = {stack->frames.items, stack->frames.count};
    if (!import->error)
        import->error = profile_add_joined(import->profile, sample, frames, NULL, 0);
    stack->frames.count = 0;
}

uint16_t reason_named(const char *name)
{
    for (unsigned reason = 1; reason < SYM_REASON_COUNT_; reason++)
        if (!strcmp(name, sym_reason_name(reason)))
            return (uint16_t)reason;
    return 0;
}
