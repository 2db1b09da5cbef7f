#include "module/canvas.h"

#define MAX_UNIT_CODE ((uint64_t)1 << 27)

int canvas_init(struct canvas *canvas, struct index *index, uint32_t unit, const struct span *only)
{
    *canvas = (struct canvas){index, unit};
    size_t size = 0;
    uint32_t i = only ? (uint32_t)(only - index->spans) : index->first_span[unit];
    for (; i; i = only ? 0 : index->next_span[i]) {
        struct span *span = &index->spans[i];
        if (span->cells)
            continue;
        struct canvas_piece piece = {span->start, span[1].start, size, span};
        if (piece.end - piece.start > MAX_UNIT_CODE - size)
            return SYM_ELIMIT;
        if (!sym_vector_push(&canvas->pieces, piece))
            return SYM_ENOMEM;
        size += piece.end - piece.start;
    }
    canvas->budget = (uint64_t)size * (MAX_INLINE_DEPTH + 1);
    canvas->line_layer = calloc(2 * size + 1, sizeof(uint32_t));
    if (!canvas->line_layer || !sym_vector_push(&canvas->lines, (struct canvas_line){0}))
        return SYM_ENOMEM;
    canvas->scope_layer = canvas->line_layer + size;
    return 0;
}

void canvas_deinit(struct canvas *canvas)
{
    sym_vector_free(&canvas->pieces);
    sym_vector_free(&canvas->lines);
    free(canvas->line_layer);
}

/* The first piece that ends after `address`. */
static size_t first_piece(struct canvas *canvas, uint64_t address)
{
    const struct canvas_piece *pieces = canvas->pieces.items;
    size_t at = canvas->recent_piece;
    if (at < canvas->pieces.count && address >= pieces[at].start && address < pieces[at].end)
        return at;
    at = sym_count_up_to(pieces, canvas->pieces.count, sizeof *pieces, address);
    return canvas->recent_piece = at && address < pieces[at - 1].end ? at - 1 : at;
}

bool canvas_overlaps(struct canvas *canvas, uint64_t start, uint64_t end)
{
    size_t at = first_piece(canvas, start);
    return start < end && at < canvas->pieces.count && canvas->pieces.items[at].start < end;
}

static bool paint(struct canvas *canvas, uint32_t *layer, uint64_t start, uint64_t end,
                  uint32_t value)
{
    bool painted = false;
    for (size_t at = first_piece(canvas, start); at < canvas->pieces.count; at++) {
        const struct canvas_piece *piece = &canvas->pieces.items[at];
        uint64_t first = SYM_MAX(start, piece->start), last = SYM_MIN(end, piece->end);
        if (first >= last || last - first > canvas->budget)
            break;
        canvas->budget -= last - first;
        uint32_t *byte = layer + piece->position + (first - piece->start);
        for (size_t i = 0; i < last - first; i++)
            byte[i] = value;
        painted = true;
    }
    return painted;
}

void canvas_paint_line(struct canvas *canvas, uint64_t start, uint64_t end, uint32_t file,
                       uint32_t line)
{
    if (!sym_vector_reserve(&canvas->lines, 1))
        canvas->failed = true;
    else if (paint(canvas, canvas->line_layer, start, end, (uint32_t)canvas->lines.count))
        canvas->lines.items[canvas->lines.count++] = (struct canvas_line){file, line};
}

void canvas_paint_scope(struct canvas *canvas, uint64_t start, uint64_t end, uint32_t scope)
{
    paint(canvas, canvas->scope_layer, start, end, scope);
}

uint32_t canvas_add_scope(struct canvas *canvas, uint64_t name, uint32_t parent, uint32_t call_file,
                          uint32_t call_line)
{
    uint32_t offset = pool_allocate(&canvas->index->pool, sizeof(struct scope));
    if (!offset)
        return 0;
    *(struct scope *)pool_at(&canvas->index->pool, offset) =
        (struct scope){name, parent, call_file, call_line, canvas->unit};
    return parent ? offset : offset | SCOPE_IS_FUNCTION;
}

/* Marks in the cells where rows start, and returns how many do. */
static size_t mark_rows(const struct canvas *canvas, const struct canvas_piece *piece,
                        struct cell *cells)
{
    const uint32_t *lines = canvas->line_layer + piece->position;
    const uint32_t *scopes = canvas->scope_layer + piece->position;
    size_t count = 1, size = piece->end - piece->start;
    for (size_t first = 0; first < size; first += CELL_BYTES) {
        uint32_t starts = first == 0;
        for (size_t i = first + starts; i < SYM_MIN(first + CELL_BYTES, size); i++) {
            uint32_t differs = ((lines[i] ^ lines[i - 1]) | (scopes[i] ^ scopes[i - 1])) != 0;
            starts |= differs << (i - first);
            count += differs;
        }
        cells[first / CELL_BYTES].starts = starts;
    }
    return count;
}

static bool finish_piece(struct canvas *canvas, const struct canvas_piece *piece)
{
    struct pool *pool = &canvas->index->pool;
    size_t cell_count = (piece->end - piece->start + CELL_BYTES - 1) / CELL_BYTES;
    uint32_t cells_offset = pool_allocate(pool, cell_count * sizeof(struct cell));
    if (!cells_offset)
        return false;
    struct cell *cells = pool_at(pool, cells_offset);
    uint32_t next = pool_allocate(pool, mark_rows(canvas, piece, cells) * sizeof(struct row));
    if (!next)
        return false;
    for (size_t i = 0; i < cell_count; i++) {
        cells[i].rows = next - (uint32_t)sizeof(struct row);
        for (uint32_t starts = cells[i].starts; starts; starts &= starts - 1) {
            size_t byte = piece->position + i * CELL_BYTES + (size_t)__builtin_ctz(starts);
            struct canvas_line line = canvas->lines.items[canvas->line_layer[byte]];
            *(struct row *)pool_at(pool, next) =
                (struct row){line.file, line.line, canvas->scope_layer[byte]};
            next += sizeof(struct row);
        }
    }
    piece->span->cells = cells_offset;
    piece->span->remark = canvas->remark;
    return true;
}

int canvas_finish(struct canvas *canvas)
{
    if (canvas->failed || canvas->index->pool.exhausted)
        return SYM_ENOMEM;
    for (size_t i = 0; i < canvas->pieces.count; i++)
        if (!finish_piece(canvas, &canvas->pieces.items[i]))
            return SYM_ENOMEM;
    return 0;
}
