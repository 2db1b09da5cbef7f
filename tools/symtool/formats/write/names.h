/* Which function each frame belongs to, and what views call that function. Two functions never
 * share a label and a language, and one function never has two labels. All zeros is empty. */
#ifndef SYMTOOL_FORMATS_WRITE_NAMES_H
#define SYMTOOL_FORMATS_WRITE_NAMES_H

#include "formats/write/format.h"

struct named_function {
    /* frame_label(), and where that would collide, the least that tells the function apart, as in
     * "shop/views.py:index". Not yet escaped. */
    const char *label;
    const char *unplaced; /* the end of the label, without its file or module */
    /* One of its frames, which has a file if any does. Its language is the function's. */
    const struct sym_frame *frame;
    bool has_module; /* the label begins with its module */
    /* It is a line, file or module, from groups.h; whose frames may differ in these. */
    bool is_group, mixes_functions, mixes_languages;
};

struct names {
    SYM_VECTOR(struct named_function) functions;
    SYM_VECTOR(uint32_t) frame_functions; /* for each frame of the tables, its index in those */
    struct sym_arena labels;
};

/* What a format shows of a frame's language, as a static text. Namesakes that differ in it need no
 * more to tell them apart. */
typedef const char *language_sign(const struct sym_frame *frame);

/* For pprof and speedscope, which show names alone. */
language_sign no_language_sign;

/* Only the frames that the view shows in its totals can collide. The format tells languages apart
 * by `sign`; NULL means that it names them. Labels live as long as `names` and the tables do. False
 * when memory ran out. */
bool names_build_for(struct names *names, const struct view *view, language_sign *sign);
void names_free(struct names *names);

/* For a view that can show internal frames too. */
static inline bool names_build(struct names *names, const struct tables *tables)
{
    return names_build_for(names, &(struct view){.tables = tables, .show_internal = true}, NULL);
}

/* Equal for frames of one function, whatever their lines, addresses and flags. */
static inline uint32_t names_function(const struct names *names, uint32_t frame)
{
    return names->frame_functions.items[frame];
}

static inline const struct named_function *names_of(const struct names *names, uint32_t frame)
{
    return &names->functions.items[names_function(names, frame)];
}

static inline const char *names_label(const struct names *names, uint32_t frame)
{
    return names_of(names, frame)->label;
}

/* A hash of the function's name and of all that could tell it from a namesake, so it is the same
 * whether or not the tables hold one. */
uint64_t names_fingerprint(const struct named_function *function);

#endif
