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
    uint32_t file, line;
    uint32_t column, discriminator; /* from line_program_next_detailed() only */
};

struct line_state {
    uint64_t address;
    uint32_t file, line;
    uint32_t discriminator;
    uint16_t column;
    bool in_sequence;
    struct line_row open_row; /* whose end isn't known yet */
};

struct line_program {
    struct sym_cursor code;
    line_file_vector folders, files; /* folder 0 is that of the compilation */
    const char *build_folder;
    const uint8_t *operand_counts;
    bool lists_first_folder;
    bool is_detailed; /* see details.h; the caller sets it */
    uint8_t address_step, line_range, first_special;
    int8_t line_base;
    struct line_state state;
};

/* A place between two rows, from which the program can be run again. */
struct line_position {
    size_t offset;
    struct line_state state;
};

/* After a failure the program has no rows and no files. Deinitialise it in any case. */
int line_program_init(struct line_program *program, const struct line_sections *sections,
                      uint64_t offset, const char *build_folder);
void line_program_deinit(struct line_program *program);

/* The next row that covers any bytes. */
bool line_program_next(struct line_program *program, struct line_row *row);
/* The same, with columns and discriminators. Don't mix the two in one program. */
bool line_program_next_detailed(struct line_program *program, struct line_row *row);

/* What each of a program's opcodes does, for those that a table can describe. */
struct line_effects {
    struct line_effect {
        uint16_t address;
        int16_t line;
        bool is_plain, has_operand, starts_row;
        uint8_t opcode; /* if it is a standard one */
    } of[256];
};

void line_effects_init(struct line_effects *effects, const struct line_program *program);
/* Passes over rows much faster than line_program_next(), up to the offset `limit` or an unusual
 * opcode. They lie between where the open row started before and where it starts afterwards. */
void line_program_skim(struct line_program *program, const struct line_effects *effects,
                       size_t limit);

static inline struct line_position line_program_position(const struct line_program *program)
{
    return (struct line_position){program->code.position, program->state};
}

static inline void line_program_seek(struct line_program *program, const struct line_position *to)
{
    program->code.position = to->offset;
    program->code.failed = false;
    program->state = to->state;
}

uint32_t line_program_intern(struct line_program *program, struct line_file *file,
                             struct pool *pool);

/* The path of a file as an offset in the pool, or 0. A detailed program gives the offset of a
 * struct sym_source_file. */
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
