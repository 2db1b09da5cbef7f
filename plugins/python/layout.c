#include "layout.h"

#include <libsym/kit/cursor.h>
#include <libsym/kit/vector.h>

#define MEMBER(name) offsetof(struct layout, name)
#define MOVES_MAX 56
#define OFFSET_MAX (1 << 20)
#define RELEASE_CANDIDATE 0xc

/* The member is at `distance` from the offset that _Py_DebugOffsets holds at `position`. */
struct move {
    uint16_t member, position;
    int16_t distance;
};

static const struct row {
    struct layout layout;
    struct move moves[MOVES_MAX];
} rows[] = {
#include "layouts.inc"
};

/* Every _Py_DebugOffsets begins with a cookie, the version, and whether it is free-threaded. */
static uint64_t published_word(const uint8_t *published, size_t position)
{
    struct sym_cursor cursor = sym_cursor_of(published, PUBLISHED_SIZE);
    sym_cursor_seek(&cursor, position);
    return sym_cursor_u64(&cursor);
}

uint32_t layout_published_version(const uint8_t *published)
{
    return memcmp(published, "xdebugpy", 8) ? 0 : (uint32_t)published_word(published, 8);
}

/* The end of the last of some members, each of which is at most a word. */
static uint32_t span_of(const int32_t *offsets, size_t count)
{
    int32_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = SYM_MAX(last, offsets[i]);
    return ((uint32_t)last + 8 + 7) & ~7U;
}

#define SPAN(...) span_of((const int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}) / 4)

uint32_t layout_state_span(const struct layout *l)
{
    return SPAN(l->state_next, l->state_interp, l->state_thread_id, l->state_native_id,
                l->state_frame, l->state_cframe, l->state_base_frame);
}

uint32_t layout_frame_span(const struct layout *l)
{
    return SPAN(l->frame_previous, l->frame_code, l->frame_globals, l->frame_instruction,
                l->frame_owner, l->frame_is_entry, l->frame_bytecode_index, l->frame_stack_depth,
                l->frame_stack_pointer);
}

uint32_t layout_code_span(const struct layout *l)
{
    return SPAN(l->object_type, l->object_size, l->code_name, l->code_file, l->code_lines,
                l->code_first_line, l->code_flags, l->code_argument_count, l->code_version,
                l->code_first_traceable);
}

uint32_t layout_string_span(const struct layout *l)
{
    return SPAN(l->object_type, l->string_length, l->string_state);
}

uint64_t layout_code_identity(const struct layout *l)
{
    const int32_t members[] = {l->object_type, l->object_size,     l->code_name,   l->code_file,
                               l->code_lines,  l->code_first_line, l->code_version};
    uint64_t words = 0;
    for (size_t i = 0; i < SYM_COUNT(members); i++)
        if (members[i])
            words |= (uint64_t)1 << members[i] / 8;
    return words;
}

static bool apply_moves(const struct row *row, const uint8_t *published, struct layout *layout)
{
    for (const struct move *move = row->moves; move < row->moves + MOVES_MAX && move->position;
         move++) {
        uint64_t offset = published_word(published, move->position) + (uint64_t)move->distance;
        if (!offset || offset > OFFSET_MAX)
            return false;
        int32_t value = (int32_t)offset;
        memcpy((char *)layout + move->member, &value, sizeof value);
    }
    return layout_state_span(layout) <= STRUCT_MAX && layout_frame_span(layout) <= STRUCT_MAX &&
           layout_code_span(layout) <= STRUCT_MAX && layout_string_span(layout) <= STRUCT_MAX &&
           layout->object_head == row->layout.object_head &&
           layout->object_type == row->layout.object_type;
}

bool layout_find(uint32_t version, const uint8_t *published, struct layout *layout)
{
    /* Structures, and the table that describes them, settle with the release candidates. */
    if (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return false;
    bool publishes = layout_published_version(published) == version;
    uint64_t free_threaded = publishes ? published_word(published, 16) : 0;
    for (const struct row *row = rows; row < rows + SYM_COUNT(rows); row++) {
        if ((uint32_t)row->layout.minor != (version >> 16 & 0xff) ||
            (uint64_t)row->layout.free_threaded != free_threaded)
            continue;
        *layout = row->layout;
        return publishes == (row->moves[0].position != 0) && apply_moves(row, published, layout);
    }
    return false;
}
