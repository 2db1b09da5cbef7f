/* The evidence of which function a frame belongs to. A variant is the frames that are equal but for
 * their lines, addresses and marks. Variants with the same name are namesakes. */
#ifndef SYMTOOL_FORMATS_WRITE_VARIANTS_H
#define SYMTOOL_FORMATS_WRITE_VARIANTS_H

#include "formats/write/format.h"

/* Bounds the work on a name that thousands of functions share, such as "<module>": a variant is
 * compared with this many of those whose files are most like its own. */
#define NEAREST_NAMESAKES 64

/* A variant's `owners` in the tables of a comparison. */
enum { OWNER_BEFORE = 1, OWNER_AFTER = 2 };

/* What can tell namesakes apart. NULL is "unknown", and equal texts are the same pointer. */
struct traits {
    const char *package;    /* on the JVM; "" for the default package */
    const char *file;       /* a normal path */
    const char *file_name;  /* its last component */
    const char *module;     /* as the frame has it */
    const char *parameters; /* "(int, char) const" */
    const char *serial;     /* "#2" or ":14", for one of several in a class, file or module */
};

struct variant {
    const struct sym_frame *frame; /* the first of its frames */
    const char *name;              /* frame_label() */
    const char *family;            /* frame_family() */
    uint64_t owners;    /* a bit for each process whose samples show it; 0 if no sample does */
    uint64_t low, high; /* of its frames' addresses */
    uint32_t ordinal;   /* from 1 up, if its module has several symbols of its name; else 0 */
    uint32_t name_id;   /* names are numbered as they are met */
    uint32_t sign;      /* the number of what the format shows of its language */
    uint32_t id;        /* its index before sorting */
    uint32_t leader;    /* the index of the variant that stands for its function */
    bool is_vague;      /* it fits several functions, and so joins none */
    struct traits traits;
};

/* All zeros is empty. */
struct variants {
    SYM_VECTOR(struct variant) list;
    SYM_VECTOR(uint32_t) of_frames; /* for each frame of the tables, its variant's `id` */
    bool is_comparison;
    struct sym_map by_key;  /* the hash of what its frames share -> a variant + 1 */
    struct sym_map by_name; /* a name -> its number + 1 */
    struct intern_table texts;
    struct writer scratch;
    bool failed; /* memory ran out */
};

/* Finds the variants of the view's frames, without their traits. */
bool variants_collect(struct variants *variants, const struct view *view);
void variants_free(struct variants *variants);

/* Fills in a variant's traits, which only namesakes need. */
void variant_read_traits(struct variants *variants, struct variant *variant);

/* The variants' own copy of the text; "" and `failed` when memory ran out. */
const char *variants_keep(struct variants *variants, const char *text, size_t length);

/* Whether the named frame's symbol is of a kind that means one function throughout a module. */
bool frame_is_global(const struct sym_frame *frame);

static inline bool frame_is_inlined(const struct sym_frame *frame)
{
    return frame->flags & SYM_FRAME_INLINED;
}

#endif
