/* The capture plan. It copies what states.c, frames.c and code.c will read, in about their order,
 * and leaves all checking to them. name_plan.c adds the thread's name. */
#include "plan.h"

#include "code.h"
#include "frames.h"
#include "objects.h"

/* The default limit of recursion, with room for its error's handling and for the frames that a
 * traceback leaves out. Entry frames don't count. */
#define FRAMES_CAPTURED (1000 + 100)
#define LINES_CAPTURED (16 << 10) /* bytes; a longer table is read later */
#define NO_FILE 1                 /* no object has this address */

enum plan_register {
    INTERP = FIRST_OWN_REGISTER,
    STATE,
    RECALLED, /* the state is the one from an earlier sample, so the search may be spared */
    STATES,   /* how many have been noted */
    FRAME,
    PREVIOUS,
    OUTER, /* the frame that the list must come to, until it has */
    FRAMES,
    CODE,
    LAST_CODE,
    LAST_ENTRY,
    NAME,
    FILE_NAME, /* zero once it is copied */
    LAST_FILE,
    FILE_DIGEST, /* of LAST_FILE */
    TABLE,
    KEY,
    DIGEST,
    MARK,
};

enum plan_label {
    SEARCH,
    AT_INTERP,
    AT_STATE,
    NOT_THIS_STATE,
    NEXT_STATE,
    NEXT_INTERP,
    AT_FRAME,
    NOT_OUTER,
    HAVE_FRAME,
    NOT_ENTRY,
    HAVE_BYTECODE,
    AT_CODE,
    READ_CONTENTS,
    HAVE_FILE,
    UNKNOWN,
    PARTIAL,
    COPY_LINES,
    NOTE_CODE,
    NEXT_FRAME,
    LIST_END,
    HAVE_GIL,
    TOO_DEEP,
    DONE,
    NAME_THREAD,
    WHOLE,
    FIRST_STRING_LABEL,
};

enum string_label { HAVE_LENGTH, HAVE_DATA, COPY_DATA, STRING_LABELS };

/* Leaves STATE at a state of this thread that has frames, and FRAME at its top, or goes to DONE. */
static void plan_search(struct sym_planner *p, const struct binary *binary)
{
    const struct layout *layout = &binary->layout;
    sym_planner_set(p, A, ZERO, binary->runtime + layout->runtime_interpreters);
    sym_planner_load(p, INTERP, A, 0, DONE);
    if_equal(p, INTERP, ZERO, 0, DONE);
    sym_planner_load(p, A, INTERP, layout->interp_next, DONE);
    if_not_equal(p, A, ZERO, 0, AT_INTERP);
    sym_planner_recall(p, STATE, SYM_PLAN_THREAD_ID, AT_INTERP);
    sym_planner_set(p, RECALLED, ZERO, 1);
    sym_planner_goto(p, AT_STATE);

    sym_planner_label(p, NEXT_INTERP);
    sym_planner_load(p, INTERP, INTERP, layout->interp_next, DONE);
    if_equal(p, INTERP, ZERO, 0, DONE);
    sym_planner_label(p, AT_INTERP);
    sym_planner_set(p, RECALLED, ZERO, 0);
    sym_planner_load(p, STATE, INTERP, layout->interp_threads, DONE);
    sym_planner_goto(p, SEARCH);

    sym_planner_label(p, NOT_THIS_STATE);
    if_not_equal(p, RECALLED, ZERO, 0, AT_INTERP);
    sym_planner_label(p, NEXT_STATE);
    sym_planner_load(p, STATE, STATE, layout->state_next, NEXT_INTERP);
    sym_planner_label(p, SEARCH);
    if_equal(p, STATE, ZERO, 0, NEXT_INTERP);
    sym_planner_label(p, AT_STATE);
    sym_planner_load(p, A, STATE, layout->state_thread_id, NOT_THIS_STATE);
    sym_planner_add(p, A, SYM_PLAN_THREAD_POINTER, A, -1);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, THREAD_ID_REACH - 1, NOT_THIS_STATE);

    sym_planner_copy(p, STATE, 0, binary->state_span, NOT_THIS_STATE);
    sym_planner_field(p, A, layout->state_interp, UINT64_MAX);
    if_not_equal(p, A, INTERP, 0, NOT_THIS_STATE);
    sym_planner_field(p, FRAME, layout->state_frame ? layout->state_frame : layout->state_cframe,
                      UINT64_MAX);
    if_equal(p, FRAME, ZERO, 0, NOT_THIS_STATE);
    if (!layout->state_frame)
        if_equal(p, FRAME, STATE, (uint64_t)layout->state_root_cframe, NOT_THIS_STATE);
    if (layout->state_base_frame) {
        sym_planner_field(p, A, layout->state_base_frame, UINT64_MAX);
        if_equal(p, FRAME, A, 0, NOT_THIS_STATE);
    }
    sym_planner_set(p, STATES, STATES, 1);
    sym_planner_set(p, A, STATES, binary->runtime);
    sym_planner_note(p, A, STATE);
    sym_planner_remember(p, SYM_PLAN_THREAD_ID, STATE);
}

static void plan_gil(struct sym_planner *p, const struct binary *binary)
{
    const struct layout *layout = &binary->layout;
    if (layout->interp_gil) {
        sym_planner_copy(p, INTERP, layout->interp_gil, 8, HAVE_GIL);
        sym_planner_field(p, A, 0, UINT64_MAX);
    } else {
        sym_planner_set(p, A, ZERO, binary->runtime + layout->runtime_gil);
    }
    sym_planner_copy(p, A, 0, (uint32_t)layout->gil_locked + 8, HAVE_GIL);
    sym_planner_label(p, HAVE_GIL);
}

/* From the cframe in FRAME to its frame. If that one is stale, the list won't come to OUTER. */
static void plan_cframe(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_copy(p, STATE, layout->state_stack_top, 16, LIST_END);
    sym_planner_copy(p, FRAME, 0, (uint32_t)layout->cframe_previous + 8, LIST_END);
    sym_planner_field(p, FRAME, layout->cframe_frame, UINT64_MAX);
    sym_planner_field(p, A, layout->cframe_previous, UINT64_MAX);
    sym_planner_load(p, OUTER, A, layout->cframe_frame, AT_FRAME);
}

void plan_string(struct sym_planner *p, const struct binary *binary, int string, int labels,
                 int if_unreadable)
{
    const struct layout *layout = &binary->layout;
    uint64_t usual = (uint64_t)(layout->string_ascii | layout->string_compact);
    uint64_t narrow = (uint64_t)layout->string_narrow;
    sym_planner_copy(p, string, 0, binary->string_span, if_unreadable);
    sym_planner_field(p, LENGTH, layout->string_length, UINT64_MAX);
    sym_planner_field(p, A, layout->string_state, usual);
    if_equal(p, A, ZERO, usual, labels + COPY_DATA);

    /* Any other string's characters are elsewhere. `string` is moved to where an ASCII one would
     * be that had its characters there. */
    sym_planner_field(p, B, layout->string_state, narrow);
    if_not_equal(p, B, ZERO, 0, labels + HAVE_LENGTH);
    sym_planner_add(p, LENGTH, LENGTH, LENGTH, 1);
    sym_planner_field(p, B, layout->string_state, narrow << 1);
    if_not_equal(p, B, ZERO, 0, labels + HAVE_LENGTH);
    sym_planner_add(p, LENGTH, LENGTH, LENGTH, 1);
    sym_planner_label(p, labels + HAVE_LENGTH);
    sym_planner_set(p, string, string, (uint64_t)layout->string_compact_data);
    if_equal(p, A, ZERO, (uint64_t)layout->string_compact, labels + HAVE_DATA);
    sym_planner_load(p, string, string, 0, if_unreadable);
    sym_planner_label(p, labels + HAVE_DATA);
    sym_planner_set(p, string, string, -(uint64_t)layout->string_ascii_data);

    sym_planner_label(p, labels + COPY_DATA);
    sym_planner_copy_sized(p, string, layout->string_ascii_data, LENGTH, STRING_MAX, if_unreadable);
}

/* Up to 3.11 the names of every frame are digested, and neighbours mostly share their file's. */
static void plan_file(struct sym_planner *p, const struct binary *binary)
{
    bool shares = !binary->layout.code_version;
    if (shares) {
        if_equal(p, FILE_NAME, LAST_FILE, 0, HAVE_FILE);
        sym_planner_set(p, LAST_FILE, FILE_NAME, 0);
    }
    plan_string(p, binary, FILE_NAME, FIRST_STRING_LABEL + STRING_LABELS, PARTIAL);
    sym_planner_digest(p, FILE_DIGEST, ZERO, UINT64_MAX);
    if (shares)
        sym_planner_set(p, FILE_NAME, ZERO, 0);
    sym_planner_label(p, HAVE_FILE);
}

/* What most frames come to, so it goes on to the next by itself. */
static void plan_known(struct sym_planner *p)
{
    sym_planner_rewind(p, MARK);
    sym_planner_note(p, CODE, DIGEST);
    sym_planner_set(p, FRAME, PREVIOUS, 0);
    if_not_equal(p, FRAME, OUTER, 0, HAVE_FRAME);
    sym_planner_goto(p, AT_FRAME);
}

/* Notes CODE's digest, and keeps the bytes behind it only if they are new. */
static void plan_code(struct sym_planner *p, const struct binary *binary)
{
    const struct layout *layout = &binary->layout;
    sym_planner_label(p, AT_CODE);
    sym_planner_mark(p, MARK);
    sym_planner_copy(p, CODE, 0, binary->code_span, LIST_END);
    sym_planner_digest(p, KEY, CODE, binary->code_identity);
    if (layout->code_version) {
        sym_planner_field(p, A, layout->code_version, UINT32_MAX);
        if_equal(p, A, ZERO, 0, READ_CONTENTS);
        sym_planner_recall(p, DIGEST, KEY, READ_CONTENTS);
        plan_known(p);
    }

    sym_planner_label(p, READ_CONTENTS);
    sym_planner_field(p, NAME, layout->code_name, UINT64_MAX);
    sym_planner_field(p, FILE_NAME, layout->code_file, UINT64_MAX);
    sym_planner_field(p, TABLE, layout->code_lines, UINT64_MAX);
    plan_file(p, binary);
    sym_planner_add(p, DIGEST, KEY, FILE_DIGEST, 1);
    plan_string(p, binary, NAME, FIRST_STRING_LABEL, PARTIAL);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);
    sym_planner_copy(p, TABLE, 0, (uint32_t)layout->object_size + 8, PARTIAL);
    sym_planner_field(p, LENGTH, layout->object_size, UINT64_MAX);
    sym_planner_copy_sized(p, TABLE, layout->bytes_data, LENGTH, LINES_DIGESTED, PARTIAL);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);
    if (!layout->code_version) {
        sym_planner_recall(p, A, DIGEST, UNKNOWN);
        plan_known(p);
    }

    sym_planner_label(p, UNKNOWN);
    if (!layout->code_version) { /* again, if the file's name was spared */
        sym_planner_set(p, LAST_FILE, ZERO, NO_FILE);
        if_not_equal(p, FILE_NAME, ZERO, 0, AT_CODE);
    }
    sym_planner_remember(p, layout->code_version ? KEY : DIGEST, DIGEST);
    if (layout->function_qualname) { /* the first argument, whose class may hold the function */
        sym_planner_copy(p, FRAME, layout->frame_locals, 8, COPY_LINES);
        sym_planner_field(p, A, 0, UINT64_MAX);
        sym_planner_copy(p, A, layout->object_type, 8, COPY_LINES);
    }
    sym_planner_label(p, COPY_LINES);
    sym_planner_copy_sized(p, TABLE, layout->bytes_data, LENGTH, LINES_CAPTURED, NOTE_CODE);
    sym_planner_label(p, NOTE_CODE);
    sym_planner_note(p, CODE, DIGEST);
    sym_planner_goto(p, NEXT_FRAME);

    sym_planner_label(p, PARTIAL);
    if (!layout->code_version)
        sym_planner_set(p, LAST_FILE, ZERO, NO_FILE);
    sym_planner_note(p, CODE, KEY);
}

static void plan_frames(struct sym_planner *p, const struct binary *binary)
{
    const struct layout *layout = &binary->layout;
    sym_planner_label(p, AT_FRAME);
    if (layout->frame_style == FRAMES_CFRAMES) {
        if_not_equal(p, FRAME, OUTER, 0, NOT_OUTER);
        sym_planner_set(p, OUTER, ZERO, 0);
        sym_planner_label(p, NOT_OUTER);
    }
    if_equal(p, FRAME, ZERO, 0, LIST_END); /* a fault costs more than a test */
    sym_planner_label(p, HAVE_FRAME);
    sym_planner_copy(p, FRAME, 0, binary->frame_span, LIST_END);
    sym_planner_field(p, PREVIOUS, layout->frame_previous, UINT64_MAX);
    if (layout->owner_entry) {
        sym_planner_field(p, A, layout->frame_owner, UINT8_MAX);
        if_not_equal(p, A, ZERO, (uint64_t)layout->owner_entry, NOT_ENTRY);
        if_equal(p, FRAME, LAST_ENTRY, 0, LIST_END); /* one that is half written may loop */
        sym_planner_set(p, LAST_ENTRY, FRAME, 0);
        sym_planner_goto(p, NEXT_FRAME);
        sym_planner_label(p, NOT_ENTRY);
    }
    if_equal(p, FRAMES, ZERO, FRAMES_CAPTURED, TOO_DEEP);
    sym_planner_set(p, FRAMES, FRAMES, 1);
    sym_planner_field(p, CODE, layout->frame_code, REFERENCE_MASK);
    if (layout->frame_bytecode_index) {
        sym_planner_field(p, A, layout->frame_bytecode_index, UINT32_MAX);
        if_equal(p, A, ZERO, 0, HAVE_BYTECODE);
        sym_planner_copy(p, CODE, layout->code_bytecodes, 8, LIST_END);
        sym_planner_field(p, B, 0, UINT64_MAX);
        sym_planner_add(p, B, B, A, 8);
        sym_planner_copy(p, B, layout->bytecodes_entries, 8, LIST_END);
        sym_planner_label(p, HAVE_BYTECODE);
    }
    if_equal(p, CODE, LAST_CODE, 0, NEXT_FRAME);
    sym_planner_set(p, LAST_CODE, CODE, 0);
    plan_code(p, binary);
    sym_planner_label(p, NEXT_FRAME);
    sym_planner_set(p, FRAME, PREVIOUS, 0);
    sym_planner_goto(p, AT_FRAME);

    sym_planner_label(p, LIST_END);
    if (layout->frame_style == FRAMES_CFRAMES) {
        sym_planner_set(p, FRAME, OUTER, 0);
        sym_planner_set(p, LAST_ENTRY, ZERO, 0);
        if_not_equal(p, FRAME, ZERO, 0, AT_FRAME);
    }
}

int runtime_capture_plan(void *attached, struct sym_plan *plan)
{
    const struct binary *binary = &((const struct runtime *)attached)->binary;
    if (!binary->supported)
        return SYM_ENOENT;
    struct sym_planner planner, *p = &planner;
    sym_planner_init(p, plan);
    plan_search(p, binary);
    plan_gil(p, binary);
    if (binary->layout.frame_style == FRAMES_CFRAMES)
        plan_cframe(p, &binary->layout);
    plan_frames(p, binary);
    if_equal(p, RECALLED, ZERO, 0, NEXT_STATE);
    sym_planner_label(p, DONE);
    if_equal(p, STATES, ZERO, 0, WHOLE);
    sym_planner_label(p, NAME_THREAD);
    plan_thread_name(p, binary);
    if_equal(p, TRUNCATED, ZERO, 0, WHOLE);
    sym_planner_stop(p, true);
    sym_planner_label(p, TOO_DEEP);
    sym_planner_set(p, TRUNCATED, ZERO, 1);
    sym_planner_goto(p, NAME_THREAD);
    sym_planner_label(p, WHOLE);
    sym_planner_stop(p, false);
    return sym_planner_finish(p) ? 0 : SYM_EUNSUPPORTED;
}
