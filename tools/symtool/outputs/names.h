/* Which function each frame belongs to, and what views call that function. Two functions never
 * share a label and a language, and one function never has two labels. All zeros is empty. */
#ifndef SYMTOOL_OUTPUTS_NAMES_H
#define SYMTOOL_OUTPUTS_NAMES_H

#include "profile/tables.h"

struct named_function {
    /* frame_label(), and where that would collide, the least that tells the function apart, as in
     * "shop/views.py:index". Not yet escaped. */
    const char *label;
    const struct sym_frame *frame; /* the first of its frames */
};

struct names {
    SYM_VECTOR(struct named_function) functions;
    SYM_VECTOR(uint32_t) frame_functions; /* for each frame of the tables, its index in those */
    struct intern_table labels;
};

/* Labels live as long as `names` and the tables do. False when memory ran out. */
bool names_build(struct names *names, const struct tables *tables);
void names_free(struct names *names);

/* Equal for frames of one function, whatever their lines, addresses and flags. */
static inline uint32_t names_function(const struct names *names, uint32_t frame)
{
    return names->frame_functions.items[frame];
}

static inline const char *names_label(const struct names *names, uint32_t frame)
{
    return names->functions.items[names_function(names, frame)].label;
}

#endif
