#include "formats/read/printed.h"

#include <stdio.h>

#define MOST_REMEMBERED_BYTES (32U << 20)
#define SINGLE_FRAME (UINT64_C(1) << 63)

static void forget_texts(struct printed_stack *stack)
{
    intern_table_free(&stack->texts);
    sym_vector_free(&stack->text_frames);
}

void printed_stack_free(struct printed_stack *stack)
{
    forget_texts(stack);
    sym_vector_free(&stack->frames);
    sym_vector_free(&stack->runs);
    sym_stack_destroy(stack->resolved);
}

void printed_spell(struct printed_stack *stack, const char *name, struct sym_frame *frame)
{
    sym_context *context = stack->import->context;
    struct sym_location location;
    frame->function = name;
    if ((!stack->resolved && sym_stack_create(&stack->resolved)) ||
        sym_locate_name(context, name, &location) ||
        sym_resolve(context, &location, 1, stack->resolved))
        return;
    const struct sym_frame *spelled = sym_stack_frame(stack->resolved, 0);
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

void printed_push_frames(struct printed_stack *stack, struct frame_list frames)
{
    for (size_t i = 0; i < frames.count; i++)
        push_id(stack, frames.ids[i]);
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

const struct sym_frame *printed_look_up(sym_context *context, const struct sym_address *address,
                                        sym_stack *resolved)
{
    size_t count;
    if (sym_locate(context, NULL, address, resolved))
        return NULL;
    const struct sym_location *locations = sym_stack_locations(resolved, &count);
    if (!count || sym_resolve(context, locations, count, resolved))
        return NULL;
    return sym_stack_frame(resolved, sym_stack_frame_count(resolved) - 1);
}

const struct sym_frame *printed_look_up_here(struct printed_stack *stack,
                                             const struct sym_address *address)
{
    if (!stack->resolved && sym_stack_create(&stack->resolved))
        return NULL;
    return printed_look_up(stack->import->context, address, stack->resolved);
}

void printed_push_resolved(struct printed_stack *stack, const sym_stack *resolved, uint8_t flags)
{
    for (size_t i = 0; i < sym_stack_frame_count(resolved); i++) {
        struct sym_frame frame = *sym_stack_frame(resolved, i);
        frame.flags |= frame.function ? flags : 0;
        printed_push(stack, &frame);
    }
}

int printed_open_object(const struct printed_stack *stack, const char *path, const char *build_id,
                        uint32_t *object)
{
    struct sym_object_options options = {sizeof options, path, stack->import->symbols->sysroot,
                                         build_id};
    return sym_object_open(stack->import->context, &options, object);
}

/* A map's value is a single frame, which is usual, or else a place in `runs`. */
void printed_remember(struct printed_stack *stack, struct sym_map *map, uint64_t key, size_t first)
{
    size_t count = stack->frames.count - first;
    uint64_t value = count == 1 ? SINGLE_FRAME | stack->frames.items[first] : stack->runs.count + 1;
    bool kept = count == 1 || sym_vector_push(&stack->runs, (uint32_t)count);
    for (size_t i = 0; count > 1 && kept && i < count; i++)
        kept = sym_vector_push(&stack->runs, stack->frames.items[first + i]);
    if (!kept || !sym_map_put(map, key, value))
        stack->import->error = SYM_ENOMEM;
}

bool printed_recall(struct printed_stack *stack, const struct sym_map *map, uint64_t key)
{
    uint64_t value = sym_map_get(map, key);
    if (value & SINGLE_FRAME)
        push_id(stack, (uint32_t)value);
    else
        for (size_t i = 0; value && i < stack->runs.items[value - 1]; i++)
            push_id(stack, stack->runs.items[value + i]);
    return value;
}

struct frame_list printed_frames(struct printed_stack *stack)
{
    if (stack->frames.count > PRINTED_MOST_FRAMES) {
        stack->frames.count = PRINTED_MOST_FRAMES;
        printed_push(stack,
                     &(struct sym_frame){.kind = SYM_KIND_GAP, .reason = SYM_REASON_TOO_DEEP});
    }
    return (struct frame_list){stack->frames.items, stack->frames.count};
}

void printed_add(struct printed_stack *stack, const struct sample *sample)
{
    struct import *import = stack->import;
    struct frame_list frames = printed_frames(stack);
    if (!import->error)
        import->error = profile_add_joined(import->profile, sample, frames, NULL, 0);
    stack->frames.count = 0;
}

uint32_t printed_number(struct printed_stack *stack)
{
    struct import *import = stack->import;
    struct frame_list frames = printed_frames(stack);
    uint32_t id = import->error ? NO_ID : profile_add_stack(import->profile, frames);
    if (id == NO_ID && !import->error)
        import->error = SYM_ENOMEM;
    stack->frames.count = 0;
    return id;
}

struct sym_frame kernel_frame(uint64_t address)
{
    return (struct sym_frame){.module = "[kernel]",
                              .language = "kernel",
                              .address = address,
                              .reason = SYM_REASON_NO_KERNEL_SYMBOLS,
                              .kind = SYM_KIND_KERNEL};
}

void kernel_frame_set_name(struct sym_frame *frame, const char *name,
                           char buffer[static KERNEL_NAME_SIZE])
{
    int length = *name ? (int)strcspn(name + 1, ". ") + 1 : 0;
    snprintf(buffer, KERNEL_NAME_SIZE, "%.*s", length, name);
    frame->function = buffer;
    frame->raw = strcmp(buffer, name) != 0 ? name : NULL;
    frame->reason = SYM_REASON_NONE;
}

uint16_t reason_named(const char *name)
{
    for (unsigned reason = 1; strcmp(sym_reason_name(reason), "unknown") != 0; reason++)
        if (!strcmp(name, sym_reason_name(reason)))
            return (uint16_t)reason;
    return 0;
}
