/* Turns a unit's lines and scopes into rows. They come in any order and overlap, so each is painted
 * onto the bytes that it covers, later over earlier, and the runs are then read off. */
#ifndef MODULE_CANVAS_H
#define MODULE_CANVAS_H

#include "module/index.h"

struct canvas_piece {
    uint64_t start, end;
    size_t position; /* of its first byte in the layers */
    struct span *span;
};

struct canvas_line {
    uint32_t file, line;
};

struct canvas {
    struct index *index;
    uint32_t unit;
    SYM_VECTOR(struct canvas_piece) pieces;
    SYM_VECTOR(struct canvas_line) lines;
    uint32_t *line_layer, *scope_layer;
    size_t recent_piece;
    uint64_t budget; /* bytes that may still be painted */
    bool failed;     /* memory ran out */
    uint8_t remark;  /* for its spans */
};

/* For the span `only`, or if that is NULL, for all of the unit's that have no rows yet. SYM_ELIMIT
 * if the unit claims an absurd amount of code. Deinitialise it in any case. */
int canvas_init(struct canvas *canvas, struct index *index, uint32_t unit, const struct span *only);
void canvas_deinit(struct canvas *canvas);

bool canvas_overlaps(struct canvas *canvas, uint64_t start, uint64_t end);
void canvas_paint_line(struct canvas *canvas, uint64_t start, uint64_t end, uint32_t file,
                       uint32_t line);
void canvas_paint_scope(struct canvas *canvas, uint64_t start, uint64_t end, uint32_t scope);
/* A function if `parent` is 0, else a call inlined into it. Gives 0 when memory ran out. */
uint32_t canvas_add_scope(struct canvas *canvas, uint64_t name, uint32_t parent, uint32_t call_file,
                          uint32_t call_line);

/* Gives its spans their cells and rows. */
int canvas_finish(struct canvas *canvas);

#endif
