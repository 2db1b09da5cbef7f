/* One stored file in memory, and what is made of its samples. */
#ifndef SYMTOOL_STORE_LOAD_H
#define SYMTOOL_STORE_LOAD_H

#include "formats/write/names.h"
#include "profile/profile.h"
#include "profile/sink.h"
#include "store/files.h"

struct loaded {
    struct sink sink;
    struct profile *profile;
    const struct tables *tables; /* with a timeline */
};

/* Reads as much as is sound, which may be nothing, and says what is not. False when memory ran out.
 * loaded_free() follows in either case. */
bool load_file(struct loaded *loaded, const char *path);
/* The same for the current file. Sets what its name would say, which counts the samples of its
 * damaged chunks too. */
bool load_unnamed_file(struct loaded *loaded, const char *path, struct stored_file *file);
void loaded_free(struct loaded *loaded);

/* Gives a file that was cut short a proper end after its last whole chunk, if the disk allows, so
 * that not every later reader warns of it. False if it is known to hold no chunk. */
bool mend_file(int directory, const char *name);

/* 0 for a wait, and for an event that is not time. */
uint64_t entry_cpu_ns(const struct tables *tables, const struct entry *entry);

enum frame_detail {
    FRAMES_WHOLE,
    FRAMES_BY_LINE, /* no addresses where there are names, so that many more stacks are equal */
    FRAMES_LABELLED /* no addresses at all, and those without a name are called "[MODULE]" */
};

/* Copies stacks to other tables, each once. Set the first three or four, and zero the rest. */
struct copier {
    const struct tables *from;
    struct tables *to;
    enum frame_detail detail;
    const struct names *names;     /* of `from`, to call functions by their labels; or NULL */
    struct sym_map frames, stacks; /* a number in `from` -> that in `to`, plus 1 */
    SYM_VECTOR(uint32_t) stack;
};

/* NO_ID when memory ran out. */
uint32_t copier_copy_stack(struct copier *copier, uint32_t id);
void copier_free(struct copier *copier);

/* Runs a format that needs only whole tables, with a state of its own. False when memory ran out.
 */
bool render_tables(const struct format *format, struct view view);

#endif
