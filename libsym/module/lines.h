/* A unit's line program, decoded as a stream.
 *
 * libdw's own decoder keeps every row in memory for good. It also sorts them by address, which
 * mixes the rows of discarded functions, starting at address 0, with those of real code. The unit
 * tests compare the two. */
#ifndef MODULE_LINES_H
#define MODULE_LINES_H

#include "module/pool.h"

#include <libsym/kit/cursor.h>
#include <libsym/kit/vector.h>

struct line_sections {
    struct sym_cursor lines, line_strings, strings, supplement_strings;
};

struct line_file {
    const char *name; /* NULL if it can't be read */
    uint64_t folder;
    uint32_t path; /* in the pool, once it was asked for */
};

typedef SYM_VECTOR(struct line_file) line_file_vector;

struct line_row {
    uint64_t start, end;
    uint64_t sequence; /* the address at which the row's sequence starts */
    uint64_t file;
    uint32_t line;
};

struct line_program {
    struct sym_cursor code;
    line_file_vector folders, files; /* folder 0 is that of the compilation */
    const uint8_t *operand_counts;
    uint8_t address_step, line_range, first_special;
    int8_t line_base;

    uint64_t address, file;
    uint32_t line;
    struct line_row open_row; /* whose end isn't known yet */
    bool in_sequence;
};

/* After a failure the program has no rows and no files. Deinitialise it in any case. */
int line_program_init(struct line_program *program, const struct line_sections *sections,
                      uint64_t offset, const char *build_folder);
void line_program_deinit(struct line_program *program);

/* The next row that covers any bytes. */
bool line_program_next(struct line_program *program, struct line_row *row);

uint32_t line_program_intern(struct line_program *program, struct line_file *file,
                             struct pool *pool);

/* The path of a file as an offset in the pool, or 0. */
static inline uint32_t line_program_file(struct line_program *program, uint64_t number,
                                         struct pool *pool)
{
    if (number >= program->files.count)
        return 0;
    struct line_file *file = &program->files.items[number];
    return file->path ? file->path : line_program_intern(program, file, pool);
}

/* Takes a length-prefixed part of a section. Its length also tells the size of its offsets. */
struct sym_cursor take_contribution(struct sym_cursor *section, size_t *offset_size);

#endif
