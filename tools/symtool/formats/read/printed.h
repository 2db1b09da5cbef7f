/* Stacks of frames that another tool has already named. */
#ifndef SYMTOOL_FORMATS_READ_PRINTED_H
#define SYMTOOL_FORMATS_READ_PRINTED_H

#include "formats/read/reader.h"
#include "profile/tables.h"

/* Above the library's own limit, which doesn't count inlined calls. */
#define PRINTED_MOST_FRAMES (1U << 18)

/* Set `import`, and zero the rest. When memory runs out, these set its error. */
struct printed_stack {
    struct import *import;
    SYM_VECTOR(uint32_t) frames; /* the profile's numbers for them */
    struct intern_table texts;
    SYM_VECTOR(uint32_t) text_frames;
    SYM_VECTOR(uint32_t) runs; /* each a count and that many frames */
    sym_stack *resolved;
};

void printed_stack_free(struct printed_stack *stack);

/* Gives `frame` a name as its programmer wrote it, with the language that the spelling shows, and
 * keeps what the frame knows besides. The strings are valid until the context is trimmed. */
void printed_spell(struct printed_stack *stack, const char *name, struct sym_frame *frame);

void printed_push(struct printed_stack *stack, const struct sym_frame *frame);

void printed_push_frames(struct printed_stack *stack, struct frame_list frames);

/* Pushes the frame that `text` stands for. `parse` is called once for each distinct text, with a
 * copy that it may change and point into, and returns false if that is no frame. */
bool printed_push_text(struct printed_stack *stack, const char *text, size_t length,
                       bool (*parse)(struct printed_stack *, char *text, struct sym_frame *));

/* Resolves an address into `resolved`, and returns the outermost of its frames, or NULL. */
const struct sym_frame *printed_look_up(sym_context *context, const struct sym_address *address,
                                        sym_stack *resolved);
/* The same, in the import's context and the stack's own `resolved`. */
const struct sym_frame *printed_look_up_here(struct printed_stack *stack,
                                             const struct sym_address *address);
/* `flags` are added to those of each frame that has a name. */
void printed_push_resolved(struct printed_stack *stack, const sym_stack *resolved, uint8_t flags);

/* sym_object_open(), under --sysroot. */
int printed_open_object(const struct printed_stack *stack, const char *path, const char *build_id,
                        uint32_t *object);

/* Keeps the frames from index `first` on under a key of the caller's map. Recalling pushes them
 * again, and is false if the key is new. */
void printed_remember(struct printed_stack *stack, struct sym_map *map, uint64_t key, size_t first);
bool printed_recall(struct printed_stack *stack, const struct sym_map *map, uint64_t key);

/* The frames so far. A stack that is too deep is cut, and ends in a gap. */
struct frame_list printed_frames(struct printed_stack *stack);
/* Adds the stack, which is leaf first, to the profile, and empties it. */
void printed_add(struct printed_stack *stack, const struct sample *sample);

/* Empties the stack, and gives its number for profile_add_numbered(), or NO_ID. */
uint32_t printed_number(struct printed_stack *stack);

#define KERNEL_NAME_SIZE 512

/* A kernel frame that has no name yet. */
struct sym_frame kernel_frame(uint64_t address);
/* A compiler's suffix, as in "poll.isra.0", is left to `raw`. */
void kernel_frame_set_name(struct sym_frame *frame, const char *name,
                           char buffer[static KERNEL_NAME_SIZE]);

/* Whether an input's number can be a thread's use of a CPU. */
static inline bool is_cpu_percent(float value)
{
    return value >= 0 && value < 1e6;
}

/* The enum sym_reason of this name, or 0. */
uint16_t reason_named(const char *name);

#endif
