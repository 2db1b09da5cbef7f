#include "frames.h"

#include "code.h"

#define FRAMES_MAX 200000
#define INSTRUCTION_SIZE 2

/* Besides 0 and SYM_ENOMEM, the functions below return the enum sym_reason for a gap. */
#define BROKEN SYM_REASON_INCONSISTENT_RUNTIME

struct chain {
    const struct frame_source *source;
    struct runtime *runtime;
    size_t first; /* in runtime->frames */

    /* Of the latest frame. */
    uint64_t previous;
    bool is_entry;
    uint64_t code_address;
    const struct code *code; /* NULL if it has gone */
};

static int unreadable(const struct chain *chain)
{
    return chain->source->sample_flags & SYM_SAMPLE_PLAN_TRUNCATED ? SYM_REASON_CAPTURE_TRUNCATED
                                                                   : BROKEN;
}

static int find_code(struct chain *chain, uint64_t address, const uint8_t *bytes)
{
    const struct layout *layout = &chain->runtime->binary.layout;
    uint64_t code_address = word_in(bytes, layout->frame_code) & REFERENCE_MASK, digest = 0;
    if (code_address == chain->code_address)
        return code_address ? 0 : BROKEN;
    if (chain->source->sample_flags & SYM_SAMPLE_PLAN_RAN &&
        !reader_is_late(chain->source->reader) &&
        !(digest = reader_note(chain->source->reader, code_address)))
        return unreadable(chain);
    struct code_user user = {layout->frame_globals ? word_in(bytes, layout->frame_globals) : 0,
                             address + layout->frame_locals};
    int error = code_find(chain->runtime, code_address, digest, user, &chain->code);
    chain->code_address = error && error != SYM_ENOENT ? 0 : code_address;
    return error == SYM_ENOENT ? 0 : error == SYM_EFORMAT ? BROKEN : error;
}

/* In a free-threaded build each thread specialises a copy of its own. */
static bool find_bytecode(struct chain *chain, const uint8_t *bytes, uint64_t *bytecode)
{
    const struct layout *layout = &chain->runtime->binary.layout;
    struct reader *reader = chain->source->reader;
    uint32_t index =
        layout->frame_bytecode_index ? (uint32_t)int_in(bytes, layout->frame_bytecode_index) : 0;
    uint64_t copies;
    *bytecode = chain->code_address + layout->code_bytecode;
    return !index ||
           (reader_read(reader, chain->code_address + layout->code_bytecodes, &copies, 8) &&
            reader_read(reader, copies + layout->bytecodes_entries + 8ULL * index, bytecode, 8));
}

static uint32_t line_at(const struct code *code, int64_t offset)
{
    return offset < 0 ? code->first_line : lines_find(code->rows, code->row_count, offset);
}

/* Up to 3.10. Only a generator that is not running has a saved depth of its value stack. */
static void place_by_index(struct chain *chain, const uint8_t *bytes, struct frame *frame)
{
    const struct layout *layout = &chain->runtime->binary.layout;
    int64_t offset = (int64_t)int_in(bytes, layout->frame_instruction) * layout->lasti_unit;
    frame->object = chain->code->object;
    frame->line = line_at(chain->code, offset);
    frame->suspended = chain->code->is_generator &&
                       (layout->frame_stack_depth ? int_in(bytes, layout->frame_stack_depth) >= 0
                                                  : word_in(bytes, layout->frame_stack_pointer));
}

/* A frame that has not reached its first traceable instruction is either still being set up, or a
 * shim that never will. A traceback shows neither. */
static int place_by_pointer(struct chain *chain, const uint8_t *bytes, struct frame *frame)
{
    const struct layout *layout = &chain->runtime->binary.layout;
    const struct code *code = chain->code;
    uint64_t bytecode;
    if (!find_bytecode(chain, bytes, &bytecode))
        return unreadable(chain);
    int64_t offset = (int64_t)(word_in(bytes, layout->frame_instruction) - bytecode);
    bool in_range = offset >= -INSTRUCTION_SIZE && offset <= code->length;
    /* A generator that moves to another thread changes its copy and its pointer one by one. */
    if (!in_range && !layout->frame_bytecode_index)
        return BROKEN;
    frame->in_generator = byte_in(bytes, layout->frame_owner) == layout->owner_generator;
    if (!in_range || offset >= code->first_traceable || frame->in_generator) {
        frame->object = code->object;
        frame->line = in_range ? line_at(code, offset) : 0;
    }
    return 0;
}

static int read_frame(struct chain *chain, uint64_t address, struct frame *frame)
{
    const struct binary *binary = &chain->runtime->binary;
    const struct layout *layout = &binary->layout;
    uint8_t bytes[STRUCT_MAX];
    if (!reader_read(chain->source->reader, address, bytes, binary->frame_span))
        return unreadable(chain);
    *frame = (struct frame){.address = address};
    chain->previous = word_in(bytes, layout->frame_previous);
    chain->is_entry = layout->frame_is_entry && byte_in(bytes, layout->frame_is_entry);
    if (layout->owner_entry && byte_in(bytes, layout->frame_owner) == layout->owner_entry) {
        chain->is_entry = true;
        return 0;
    }

    int result = find_code(chain, address, bytes);
    if (result)
        return result;
    if (!chain->code)
        return code_intern(chain->runtime->host, NULL, NULL, &frame->object) ? SYM_ENOMEM : 0;
    if (!layout->lasti_unit)
        return place_by_pointer(chain, bytes, frame);
    place_by_index(chain, bytes, frame);
    return 0;
}

/* Brent's method: in a cycle, a frame meets the one at the last power of two. Cuts off the
 * repeats. */
static bool closes_cycle(struct chain *chain, uint64_t address)
{
    size_t count = chain->runtime->frames.count - chain->first;
    if (!count)
        return false;
    const struct frame *frames = chain->runtime->frames.items + chain->first;
    size_t mark = ((size_t)1 << (63 - __builtin_clzll(count))) - 1;
    if (frames[mark].address != address)
        return false;
    size_t period = count - mark, start = 0;
    while (start + period < count && frames[start].address != frames[start + period].address)
        start++;
    chain->runtime->frames.count = chain->first + start + period;
    return true;
}

static int append_frame(struct chain *chain, uint64_t address, uint64_t anchor)
{
    if (closes_cycle(chain, address))
        return BROKEN;
    if (chain->runtime->frames.count >= FRAMES_MAX)
        return SYM_REASON_TOO_DEEP;
    struct frame frame;
    int result = read_frame(chain, address, &frame);
    if (result)
        return result;
    frame.anchor = anchor;
    return sym_vector_push(&chain->runtime->frames, frame) ? 0 : SYM_ENOMEM;
}

static int read_list(struct chain *chain, uint64_t address)
{
    int result = 0;
    for (; address && !result; address = chain->previous)
        result = append_frame(chain, address, 0);
    return result;
}

/* A compiler may publish a call's first frame before it has filled in the entry frame under it, as
 * GCC does for arm64. That one then holds what an earlier call left. */
static bool is_unfinished_entry(const struct chain *chain, uint64_t address)
{
    const struct frame_source *source = chain->source;
    return address >= source->prologue_start && address < source->prologue_end &&
           (!chain->is_entry ||
            (source->is_before_dispatch && chain->runtime->binary.arch == SYM_ARCH_ARM64));
}

/* From 3.13: an entry frame lies on the C stack, and so anchors the frames that it precedes. */
static int read_by_entries(struct chain *chain, const struct state *state)
{
    struct runtime *runtime = chain->runtime;
    size_t unanchored = chain->first;
    for (uint64_t address = state->frame; address && address != state->base_frame;
         address = chain->previous) {
        int result = append_frame(chain, address, 0);
        if (result)
            return result;
        if (is_unfinished_entry(chain, address)) {
            runtime->frames.count--;
            return BROKEN;
        }
        while (chain->is_entry && unanchored < runtime->frames.count)
            runtime->frames.items[unanchored++].anchor = address;
    }
    return unanchored == runtime->frames.count ? 0 : BROKEN;
}

struct cframe {
    uint64_t address, frame, previous;
};

static bool read_cframe(struct chain *chain, const struct state *state, uint64_t address,
                        struct cframe *cframe)
{
    const struct layout *layout = &chain->runtime->binary.layout;
    uint8_t bytes[STRUCT_MAX];
    *cframe = (struct cframe){.address = address};
    if (address == state->address + layout->state_root_cframe)
        return true;
    if (!reader_read(chain->source->reader, address, bytes, (size_t)layout->cframe_previous + 8))
        return false;
    cframe->frame = word_in(bytes, layout->cframe_frame);
    cframe->previous = word_in(bytes, layout->cframe_previous);
    return cframe->previous != 0;
}

/* The frames of one call of the eval loop end with an entry frame, whose predecessor is the
 * innermost frame of the call before. */
static int read_call(struct chain *chain, const struct cframe *cframe, const struct cframe *outer)
{
    chain->is_entry = true;
    for (uint64_t address = cframe->frame; address != outer->frame; address = chain->previous) {
        int result = address ? append_frame(chain, address, cframe->address) : BROKEN;
        if (result)
            return result;
    }
    return chain->is_entry ? 0 : BROKEN;
}

/* A cframe may still point at a frame that has been popped, which lies in the free part of the
 * thread's data stack. */
static void hide_popped(struct chain *chain, const struct state *state)
{
    struct runtime *runtime = chain->runtime;
    uint64_t free_part[2];
    if (!reader_read(chain->source->reader, state->address + runtime->binary.layout.state_stack_top,
                     free_part, sizeof free_part))
        return;
    for (size_t i = chain->first; i < runtime->frames.count; i++) {
        struct frame *frame = &runtime->frames.items[i];
        if (frame->address < free_part[0] || frame->address >= free_part[1])
            break;
        frame->object = 0;
    }
}

/* A call that has only begun can show a generator that it resumes, but no other frame: that one
 * is left over from an earlier call, though its links may still hold. */
static bool shows_a_function(const struct chain *chain)
{
    const struct frame *frames = chain->runtime->frames.items;
    for (size_t i = chain->first; i < chain->runtime->frames.count; i++)
        if (frames[i].object && !frames[i].in_generator)
            return true;
    return false;
}

/* 3.11 and 3.12. The eval loop publishes its cframe before it fills it in. */
static int read_by_cframes(struct chain *chain, const struct state *state)
{
    const struct frame_source *source = chain->source;
    struct cframe cframe, outer;
    if (!read_cframe(chain, state, state->cframe, &cframe))
        return unreadable(chain);
    for (; cframe.previous; cframe = outer) {
        bool is_new =
            cframe.address >= source->prologue_start && cframe.address < source->prologue_end;
        if (!read_cframe(chain, state, cframe.previous, &outer))
            return cframe.previous >= source->stack_known_to && !is_new
                       ? read_list(chain, cframe.frame)
                       : BROKEN;
        if (outer.previous && outer.address <= cframe.address)
            return BROKEN;
        int result = read_call(chain, &cframe, &outer);
        if (result > 0 && is_new) /* the call has no frame yet */
            chain->runtime->frames.count = chain->first;
        else if (result)
            return result;
        else if (cframe.address == state->cframe)
            hide_popped(chain, state);
        if (is_new && source->is_before_dispatch && shows_a_function(chain))
            return BROKEN;
    }
    return 0;
}

int frames_read(const struct frame_source *source, const struct state *state)
{
    struct runtime *runtime = source->reader->runtime;
    struct chain chain = {.source = source, .runtime = runtime, .first = runtime->frames.count};
    int32_t style = runtime->binary.layout.frame_style;
    int result = style == FRAMES_OBJECTS   ? read_list(&chain, state->frame)
                 : style == FRAMES_CFRAMES ? read_by_cframes(&chain, state)
                                           : read_by_entries(&chain, state);
    if (result <= 0)
        return result;
    struct frame gap = {.gap = (uint16_t)result};
    if (style == FRAMES_CFRAMES && runtime->frames.count > chain.first)
        gap.anchor = runtime->frames.items[runtime->frames.count - 1].anchor;
    return sym_vector_push(&runtime->frames, gap) ? 0 : SYM_ENOMEM;
}

int frames_read_detached(struct reader *reader, uint64_t innermost)
{
    struct runtime *runtime = reader->runtime;
    struct frame_source source = {.reader = reader};
    struct chain chain = {.source = &source, .runtime = runtime, .first = runtime->frames.count};
    int result = read_list(&chain, innermost);
    if (result <= 0)
        return result;
    return sym_vector_push(&runtime->frames, (struct frame){.gap = (uint16_t)result}) ? 0
                                                                                      : SYM_ENOMEM;
}

int frames_read_one(struct reader *reader, uint64_t address, struct frame *frame)
{
    struct frame_source source = {.reader = reader};
    struct chain chain = {.source = &source, .runtime = reader->runtime};
    int result = read_frame(&chain, address, frame);
    return result > 0 ? SYM_EFORMAT : result;
}
