/* The result buffer, which every layer fills. */
#ifndef BASE_STACK_H
#define BASE_STACK_H

#include <libsym/kit/vector.h>
#include <libsym/plugin.h>

typedef SYM_VECTOR(struct sym_location) location_vector;
typedef SYM_VECTOR(struct sym_frame) frame_vector;

/* An interpreter's frame, before it has its place among the native ones. */
struct anchored_location {
    struct sym_location location;
    uint64_t anchor;
};

typedef SYM_VECTOR(struct anchored_location) anchored_vector;

struct sym_stack {
    location_vector locations;
    frame_vector frames;
    uint32_t thread_flags;
    uint64_t return_slot;                                         /* as in struct sym_stack_trace */
    char thread_name[256], virtual_thread[256], awaited_by[1024]; /* empty if unknown */

    /* Scratch space of the unwinder, kept here so that a warm unwinding allocates nothing. */
    SYM_VECTOR(struct sym_native_frame) native;
    anchored_vector interpreted;
};

#endif
