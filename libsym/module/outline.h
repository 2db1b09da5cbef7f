/* Where each part of a large unit's code is described.
 *
 * Link-time optimisation can put a whole program into one unit, and painting that for a few
 * addresses would take longer than all else. An outline is a quick pass over the unit, after which
 * one function can be painted alone, with the same result. */
#ifndef MODULE_OUTLINE_H
#define MODULE_OUTLINE_H

#include "module/lines.h"
#include "module/units.h"

/* A run of rows of the line program. */
struct outline_stretch {
    struct code_range code;
    struct line_position from;
    size_t end; /* in the program's bytes */
};

/* One range of a function that is not inside another. */
struct outline_function {
    struct code_range code;
    void *die;
};

struct outline {
    struct line_program lines;
    SYM_VECTOR(struct outline_stretch) stretches;
    SYM_VECTOR(struct outline_function) functions; /* in the order of their DIEs */
    /* Bytes of code that may still be painted alone. Past that, the whole unit is the cheaper. */
    int64_t allowance;
    size_t bytes;
};

/* Whether most of the unit's DWARF describes code, and there is much of it. */
bool outline_pays(const struct unit *unit, size_t line_bytes);

/* Fills in an outline that has only its `lines`. */
int outline_draw(struct outline *outline, struct unit_view *view);
void outline_destroy(struct outline *outline);

/* Paints a canvas of one span. SYM_ENOENT if that takes the whole unit. */
int outline_paint(struct outline *outline, struct unit_view *view, struct canvas *canvas);

#endif
