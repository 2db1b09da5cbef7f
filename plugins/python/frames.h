/* Reading a thread state's list of frames. */
#ifndef PYTHON_FRAMES_H
#define PYTHON_FRAMES_H

#include "states.h"

/* From 3.14 a frame's references to objects carry tags in their low bits. */
#define REFERENCE_MASK (~(uint64_t)3)

struct frame_source {
    struct reader *reader;
    uint32_t sample_flags;
    /* The stack is unwound this far, so a copy of it may lack what lies above. */
    uint64_t stack_known_to;
    /* If the sample is of the eval loop's first instructions, that call's part of the stack. */
    uint64_t prologue_start, prologue_end;
    bool is_before_dispatch; /* so early in them that the call can have run no bytecode */
};

/* Appends the state's frames to `runtime->frames`, leaf first, and a gap if the list breaks. From
 * 3.11 on they get their anchors. Fails only when memory runs out. */
int frames_read(const struct frame_source *source, const struct state *state);

/* As frames_read(), for a list that belongs to no thread, such as a suspended greenlet's. */
int frames_read_detached(struct reader *reader, uint64_t innermost);

/* A frame that is on no thread's list, such as a suspended coroutine's. Returns 0, SYM_ENOMEM, or
 * SYM_EFORMAT if it is no frame. */
int frames_read_one(struct reader *reader, uint64_t address, struct frame *frame);

#endif
