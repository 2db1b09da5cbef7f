/* Which of the machine's frames runs which of Lua's calls. */
#ifndef LUA_HOLDERS_H
#define LUA_HOLDERS_H

#include "runtime.h"

#define NONE SIZE_MAX

struct call {
    uint64_t address;
    struct call_info info;
};

/* A state's calls are `runtime->calls` from `first` up to `end`, innermost first. */
struct state {
    uint64_t address, error_jump;
    size_t first, end;
    uint32_t gap;     /* why the list ends before its base, if it does */
    size_t unclaimed; /* the calls before this one are left for inner holders */
    size_t next;      /* the first that is not yet emitted; NONE before any is */
    bool has_resume;  /* among the holders */
};

/* A frame of luaV_execute or of lua_resume. */
struct holder {
    struct sym_registers registers;
    uint64_t sp;
    bool is_resume, is_leaf;
    uint32_t gap; /* why its calls are missing, if they are */
    size_t state; /* NONE if it runs nothing */
    size_t call;  /* the innermost that a luaV_execute runs */
};

/* Fills the runtime's `holders`, leaf first, and the `states` and `calls` that they run. */
int holders_find(struct runtime *runtime, sym_walk *walk);

/* Why frames that this sample should hold can't be read. */
static inline uint32_t reason_unread(const struct sym_sample *sample)
{
    if (sample->flags & SYM_SAMPLE_PLAN_TRUNCATED)
        return SYM_REASON_CAPTURE_TRUNCATED;
    return (sample->flags & (SYM_SAMPLE_NO_LATE_READS | SYM_SAMPLE_PLAN_RAN)) ==
                   SYM_SAMPLE_NO_LATE_READS
               ? SYM_REASON_NOT_CAPTURED
               : SYM_REASON_INCONSISTENT_RUNTIME;
}

static inline bool is_within(struct extent extent, const struct sym_native_frame *frame)
{
    uint64_t back = frame->location.flags & SYM_LOCATION_RETURN ? 1 : 0;
    return frame->pc - back - extent.start < extent.length;
}

#endif
