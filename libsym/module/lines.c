#include "module/lines.h"

#include <dwarf.h>
#include <libsym/kit/text.h>
#include <libsym/sym.h>
#include <limits.h>

struct header {
    struct sym_cursor bytes;
    const struct line_sections *sections;
    size_t offset_size;
};

struct sym_cursor take_contribution(struct sym_cursor *section, size_t *offset_size)
{
    uint64_t length = sym_cursor_u32(section);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
        length = sym_cursor_u64(section);
    struct sym_cursor part = sym_cursor_slice(section, section->position, length);
    sym_cursor_take(section, length);
    return part;
}

static const char *string_in(struct header *header, struct sym_cursor section)
{
    sym_cursor_seek(&section, sym_cursor_uint(&header->bytes, header->offset_size));
    return sym_cursor_string(&section);
}

/* Gives a string or a number, whichever the form holds. */
static const char *read_field(struct header *header, uint64_t form, uint64_t *number)
{
    struct sym_cursor *bytes = &header->bytes;
    *number = 0;
    switch (form) {
    case DW_FORM_string:
        return sym_cursor_string(bytes);
    case DW_FORM_line_strp:
        return string_in(header, header->sections->line_strings);
    case DW_FORM_strp:
        return string_in(header, header->sections->strings);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return string_in(header, header->sections->supplement_strings);
    case DW_FORM_udata:
        *number = sym_cursor_uleb(bytes);
        break;
    case DW_FORM_data1:
        *number = sym_cursor_u8(bytes);
        break;
    case DW_FORM_data2:
        *number = sym_cursor_u16(bytes);
        break;
    case DW_FORM_data4:
        *number = sym_cursor_u32(bytes);
        break;
    case DW_FORM_data8:
        *number = sym_cursor_u64(bytes);
        break;
    case DW_FORM_data16:
        sym_cursor_take(bytes, 16);
        break;
    case DW_FORM_block:
        sym_cursor_take(bytes, sym_cursor_uleb(bytes));
        break;
    default:
        bytes->failed = true;
    }
    return NULL;
}

/* In DWARF 5, a list of folders or files begins with the fields that each entry has. */
static bool read_described_list(struct header *header, line_file_vector *list)
{
    size_t field_count = sym_cursor_u8(&header->bytes);
    struct sym_cursor description = header->bytes;
    for (size_t i = 0; i < 2 * field_count; i++)
        sym_cursor_uleb(&header->bytes);
    uint64_t count = sym_cursor_uleb(&header->bytes);
    for (uint64_t i = 0; i < count && field_count && !header->bytes.failed; i++) {
        struct line_file entry = {0};
        struct sym_cursor fields = description;
        for (size_t field = 0; field < field_count; field++) {
            uint64_t content = sym_cursor_uleb(&fields), number;
            const char *string = read_field(header, sym_cursor_uleb(&fields), &number);
            if (content == DW_LNCT_path)
                entry.name = string;
            else if (content == DW_LNCT_directory_index)
                entry.folder = number;
        }
        if (!sym_vector_push(list, entry))
            return false;
    }
    return true;
}

/* Before DWARF 5, entries are numbered from 1, and a list ends with an empty name. */
static bool read_old_list(struct sym_cursor *bytes, const char *first, bool of_files,
                          line_file_vector *list)
{
    struct line_file entry = {first};
    do {
        if (!sym_vector_push(list, entry))
            return false;
        entry.name = sym_cursor_string(bytes);
        if (entry.name && entry.name[0] && of_files) {
            entry.folder = sym_cursor_uleb(bytes);
            sym_cursor_uleb(bytes); /* its time */
            sym_cursor_uleb(bytes); /* its size */
        }
    } while (entry.name && entry.name[0]);
    return true;
}

static void start_sequence(struct line_program *program)
{
    program->state.address = 0;
    program->state.file = program->state.line = 1;
    program->state.column = 0;
    program->state.in_sequence = false;
}

int line_program_init(struct line_program *program, const struct line_sections *sections,
                      uint64_t offset, const char *build_folder)
{
    *program = (struct line_program){.build_folder = build_folder};
    struct sym_cursor section = sections->lines;
    struct header header = {.sections = sections};
    sym_cursor_seek(&section, offset);
    struct sym_cursor code = take_contribution(&section, &header.offset_size);
    uint16_t version = sym_cursor_u16(&code);
    if (version >= 5)
        sym_cursor_u16(&code); /* the sizes of an address and a segment */
    uint64_t header_size = sym_cursor_uint(&code, header.offset_size);
    header.bytes = sym_cursor_slice(&code, code.position, header_size);
    sym_cursor_take(&code, header_size);

    program->address_step = sym_cursor_u8(&header.bytes);
    sym_cursor_take(&header.bytes, version >= 4 ? 2 : 1); /* operations, and default_is_stmt */
    program->line_base = (int8_t)sym_cursor_u8(&header.bytes);
    program->line_range = sym_cursor_u8(&header.bytes);
    program->first_special = sym_cursor_u8(&header.bytes);
    program->operand_counts = sym_cursor_take(&header.bytes, (uint64_t)program->first_special - 1);
    if (version < 2 || version > 5 || !program->line_range || header.bytes.failed)
        return SYM_EFORMAT;

    bool stored = version >= 5
                      ? read_described_list(&header, &program->folders) &&
                            read_described_list(&header, &program->files)
                      : read_old_list(&header.bytes, build_folder, false, &program->folders) &&
                            read_old_list(&header.bytes, NULL, true, &program->files);
    if (!stored || header.bytes.failed) {
        program->files.count = 0;
        return stored ? SYM_EFORMAT : SYM_ENOMEM;
    }
    program->code = code;
    program->lists_first_folder = version >= 5;
    start_sequence(program);
    return 0;
}

void line_program_deinit(struct line_program *program)
{
    sym_vector_free(&program->folders);
    sym_vector_free(&program->files);
}

static void add_component(struct sym_text *path, const char *name)
{
    if (!name || !name[0])
        return;
    if (name[0] == '/')
        path->length = 0;
    else if (path->length && path->chars[path->length - 1] != '/')
        sym_text_add_char(path, '/');
    while (path->length && sym_starts_with(name, "./"))
        name += 2;
    sym_text_add(path, name);
}

static uint32_t intern_parts(const struct line_program *program, const struct line_file *file,
                             struct pool *pool)
{
    uint32_t offset = pool_allocate(pool, sizeof(struct sym_source_file));
    /* Before DWARF 5, folder 0 is not listed, and stands for the build folder. */
    const char *folder =
        file->folder < program->folders.count ? program->folders.items[file->folder].name : NULL;
    if (offset)
        *(struct sym_source_file *)pool_at(pool, offset) = (struct sym_source_file){
            program->build_folder, program->lists_first_folder || file->folder ? folder : NULL,
            file->name};
    return offset;
}

uint32_t line_program_intern(struct line_program *program, struct line_file *file,
                             struct pool *pool)
{
    if (!file->name || !file->name[0])
        return 0;
    if (program->is_detailed)
        return file->path = intern_parts(program, file, pool);
    char chars[PATH_MAX];
    struct sym_text path = sym_text_in(chars, sizeof chars);
    if (file->folder < program->folders.count) {
        add_component(&path, program->folders.items[0].name);
        if (file->folder)
            add_component(&path, program->folders.items[file->folder].name);
    }
    add_component(&path, file->name);
    return file->path = pool_intern(pool, chars);
}

/* Starts a row here, and tells whether that ended one which covers any bytes. */
static inline bool emit(struct line_program *program, struct line_row *row, bool is_detailed)
{
    *row = program->state.open_row;
    row->end = program->state.address;
    bool ended = program->state.in_sequence && row->start < row->end;
    struct line_row *opened = &program->state.open_row;
    if (!program->state.in_sequence)
        opened->sequence = program->state.address;
    opened->start = program->state.address;
    opened->file = program->state.file;
    opened->line = program->state.line;
    if (is_detailed) {
        opened->column = program->state.column;
        opened->discriminator = program->state.discriminator;
        program->state.discriminator = 0;
    }
    program->state.in_sequence = true;
    return ended;
}

__attribute__((always_inline)) static inline bool
run_extended(struct line_program *program, struct line_row *row, bool is_detailed)
{
    uint64_t length = sym_cursor_uleb(&program->code);
    struct sym_cursor operands = sym_cursor_slice(&program->code, program->code.position, length);
    sym_cursor_take(&program->code, length);
    uint8_t opcode = sym_cursor_u8(&operands);
    if (opcode == DW_LNE_set_address)
        program->state.address = sym_cursor_uint(&operands, length - 1);
    if (is_detailed && opcode == DW_LNE_set_discriminator)
        program->state.discriminator = (uint32_t)sym_cursor_uleb(&operands);
    if (opcode != DW_LNE_end_sequence)
        return false;
    bool ended = emit(program, row, is_detailed);
    start_sequence(program);
    return ended;
}

static void advance(struct line_program *program, uint64_t instructions)
{
    program->state.address += instructions * program->address_step;
}

/* Compiled twice, so that the rows without columns cost no more for them. */
__attribute__((always_inline)) static inline bool next_row(struct line_program *program,
                                                           struct line_row *row, bool is_detailed)
{
    struct sym_cursor *code = &program->code;
    while (sym_cursor_left(code)) {
        uint8_t opcode = sym_cursor_u8(code);
        if (opcode >= program->first_special) {
            unsigned change = opcode - program->first_special;
            advance(program, change / program->line_range);
            program->state.line +=
                (uint32_t)(program->line_base + (int)(change % program->line_range));
            if (emit(program, row, is_detailed))
                return true;
            continue;
        }
        switch (opcode) {
        case 0:
            if (run_extended(program, row, is_detailed))
                return true;
            break;
        case DW_LNS_copy:
            if (emit(program, row, is_detailed))
                return true;
            break;
        case DW_LNS_advance_pc:
            advance(program, sym_cursor_uleb(code));
            break;
        case DW_LNS_advance_line:
            program->state.line += (uint32_t)sym_cursor_sleb(code);
            break;
        case DW_LNS_set_file:
            program->state.file = (uint32_t)sym_cursor_uleb(code);
            break;
        case DW_LNS_set_column:
            program->state.column = (uint16_t)sym_cursor_uleb(code);
            break;
        case DW_LNS_const_add_pc:
            advance(program, (255U - program->first_special) / program->line_range);
            break;
        case DW_LNS_fixed_advance_pc:
            program->state.address += sym_cursor_u16(code);
            break;
        default:
            for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
                sym_cursor_uleb(code);
        }
    }
    return false;
}

bool line_program_next(struct line_program *program, struct line_row *row)
{
    return next_row(program, row, false);
}

bool line_program_next_detailed(struct line_program *program, struct line_row *row)
{
    return next_row(program, row, true);
}

void line_effects_init(struct line_effects *effects, const struct line_program *program)
{
    *effects = (struct line_effects){0};
    unsigned first = program->first_special, range = program->line_range;
    for (unsigned opcode = first; opcode < SYM_COUNT(effects->of); opcode++)
        effects->of[opcode] = (struct line_effect){
            (uint16_t)((opcode - first) / range * program->address_step),
            (int16_t)(program->line_base + (int)((opcode - first) % range)), true, false, true};
    for (unsigned opcode = 1; opcode < first; opcode++) {
        unsigned operands = program->operand_counts[opcode - 1];
        bool takes_one = opcode >= DW_LNS_advance_pc && opcode <= DW_LNS_set_column;
        if (takes_one || opcode == DW_LNS_copy || opcode == DW_LNS_const_add_pc)
            operands = takes_one;
        effects->of[opcode] = (struct line_effect){
            opcode == DW_LNS_const_add_pc ? (255 - first) / range * program->address_step : 0,
            .is_plain = operands <= 1 && opcode != DW_LNS_fixed_advance_pc,
            .has_operand = operands == 1, .starts_row = opcode == DW_LNS_copy,
            .opcode = (uint8_t)opcode};
    }
}

/* Not `condition ? a : b`, which becomes a branch that no processor could predict. */
static inline uint64_t choose(bool condition, uint64_t a, uint64_t b)
{
    return b ^ ((a ^ b) & -(uint64_t)condition);
}

void line_program_skim(struct line_program *program, const struct line_effects *effects,
                       size_t limit)
{
    enum { LONGEST_PLAIN = 3 }; /* an opcode and two bytes of a number */
    if (sym_cursor_left(&program->code) < LONGEST_PLAIN || !program->state.in_sequence)
        return;
    limit = SYM_MIN(limit, program->code.length - LONGEST_PLAIN);
    const uint8_t *at = program->code.bytes + program->code.position;
    const uint8_t *end = program->code.bytes + limit;
    struct line_state state = program->state;
    while (at < end) {
        const struct line_effect *effect = &effects->of[at[0]];
        unsigned is_long = at[1] >> 7;
        if (!at[0] && at[1] == 2 && at[2] == DW_LNE_set_discriminator) {
            at += 4;
            continue;
        }
        if (!effect->is_plain || (effect->has_operand & is_long & at[2] >> 7))
            break;
        uint32_t number = (at[1] & 0x7fU) | (uint32_t)choose(is_long, (uint32_t)at[2] << 7, 0);
        uint32_t sign = 0x40U << 7 * is_long;
        at += 1 + (effect->has_operand << is_long);
        state.address += effect->address + choose(effect->opcode == DW_LNS_advance_pc,
                                                  (uint64_t)number * program->address_step, 0);
        state.line +=
            (uint32_t)effect->line +
            (uint32_t)choose(effect->opcode == DW_LNS_advance_line, (number ^ sign) - sign, 0);
        state.file = (uint32_t)choose(effect->opcode == DW_LNS_set_file, number, state.file);
        struct line_row *row = &state.open_row;
        row->start = choose(effect->starts_row, state.address, row->start);
        row->file = (uint32_t)choose(effect->starts_row, state.file, row->file);
        row->line = (uint32_t)choose(effect->starts_row, state.line, row->line);
    }
    program->state = state;
    program->code.position = (size_t)(at - program->code.bytes);
}
