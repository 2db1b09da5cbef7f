/* After a header comes a sorted array of functions (FDEs), and then the rows (FREs) of each. A row
 * has the offset at which it begins, a byte of information, and up to 15 words of one width. */
#include "module/sframe.h"

#include <dwarf.h>

#define MAGIC 0xdee2
#define FLAG_SORTED 1
#define FLAG_RELATIVE 4 /* a function's start counts from its own field, not from the section */
#define ABI_ARM64 2
#define ABI_X86_64 3
#define FUNCTION_REPEATS 0x10 /* its rows describe each block, as of a linkage table */
#define FUNCTION_SIGNAL 0x80
#define TYPE_MASK 0x1f /* of the second byte of information */
#define TYPE_FLEXIBLE 1
#define CONTROL_REGISTER 1
#define CONTROL_LOAD 2
#define BLOCK_OF_VERSION_1 16
#define ROW_FROM_SP 1

static const struct layout {
    uint8_t function_size, start_width;
} layouts[] = {[1] = {17, 4}, [2] = {20, 4}, [3] = {16, 8}};

struct table {
    uint8_t version, flags;
    int64_t fixed_fp, fixed_return; /* offsets from the CFA that rows leave out, or 0 */
    uint32_t function_count;
    uint64_t address, functions_address;
    struct sym_cursor functions, rows;
};

struct function {
    uint32_t size, row_count;
    uint8_t information, type, block_size;
    struct sym_cursor rows;
};

static int64_t take_signed(struct sym_cursor *cursor, unsigned width)
{
    unsigned spare = 64 - 8 * width;
    return (int64_t)(sym_cursor_uint(cursor, width) << spare) >> spare;
}

static bool read_header(const struct machine *machine, struct sym_cursor bytes, struct table *table)
{
    uint16_t magic = sym_cursor_u16(&bytes);
    table->version = sym_cursor_u8(&bytes);
    table->flags = sym_cursor_u8(&bytes);
    uint8_t abi = sym_cursor_u8(&bytes);
    if (magic != MAGIC || !table->version || table->version >= SYM_COUNT(layouts) ||
        !(table->flags & FLAG_SORTED) ||
        abi != (machine->arch == SYM_ARCH_X86_64 ? ABI_X86_64 : ABI_ARM64))
        return false;
    table->fixed_fp = take_signed(&bytes, 1);
    table->fixed_return = take_signed(&bytes, 1);
    uint8_t auxiliary_size = sym_cursor_u8(&bytes);
    table->function_count = sym_cursor_u32(&bytes);
    sym_cursor_u32(&bytes); /* the number of rows */
    uint32_t rows_size = sym_cursor_u32(&bytes);
    uint64_t functions = sym_cursor_u32(&bytes), rows = sym_cursor_u32(&bytes);
    uint64_t end = bytes.position + auxiliary_size;
    table->functions_address = table->address + end + functions;
    table->functions =
        sym_cursor_slice(&bytes, end + functions,
                         (uint64_t)table->function_count * layouts[table->version].function_size);
    table->rows = sym_cursor_slice(&bytes, end + rows, rows_size);
    return !table->functions.failed && !table->rows.failed;
}

/* Leaves `functions` at the rest of the entry. */
static uint64_t take_start(struct table *table, uint32_t index)
{
    const struct layout *layout = &layouts[table->version];
    uint64_t offset = (uint64_t)index * layout->function_size;
    uint64_t base =
        table->flags & FLAG_RELATIVE ? table->functions_address + offset : table->address;
    sym_cursor_seek(&table->functions, offset);
    return base + (uint64_t)take_signed(&table->functions, layout->start_width);
}

/* Version 3 keeps a function's attributes in front of its rows. A signal frame is left to the
 * unwinder, which knows the trampolines. */
static bool take_function(struct table *table, struct function *function)
{
    struct sym_cursor *entry = &table->functions, *rows = &function->rows;
    function->size = sym_cursor_u32(entry);
    *rows = table->rows;
    sym_cursor_seek(rows, sym_cursor_u32(entry));
    if (table->version < 3) {
        function->row_count = sym_cursor_u32(entry);
        function->information = sym_cursor_u8(entry);
        function->block_size = table->version == 1 ? BLOCK_OF_VERSION_1 : sym_cursor_u8(entry);
        return true;
    }
    function->row_count = sym_cursor_u16(rows);
    function->information = sym_cursor_u8(rows);
    function->type = sym_cursor_u8(rows) & TYPE_MASK;
    function->block_size = sym_cursor_u8(rows);
    return function->type <= TYPE_FLEXIBLE && !(function->information & FUNCTION_SIGNAL);
}

static unsigned word_count(uint8_t information)
{
    return information >> 1 & 15;
}

static unsigned word_width(uint8_t information)
{
    return 1U << (information >> 5 & 3);
}

/* A cursor at the information of the last row that begins at or before `offset`. */
static struct sym_cursor find_row(struct function *function, uint64_t offset)
{
    struct sym_cursor found = {.failed = true}, *rows = &function->rows;
    size_t start_width = (size_t)1 << (function->information & 15);
    for (uint32_t i = 0; i < function->row_count && !rows->failed; i++) {
        if (sym_cursor_uint(rows, start_width) > offset)
            break;
        found = *rows;
        uint8_t information = sym_cursor_u8(rows);
        sym_cursor_take(rows, (uint64_t)word_count(information) * word_width(information));
    }
    found.failed |= rows->failed;
    return found;
}

/* A row's words, and the row that they become. */
struct draft {
    const struct machine *machine;
    struct sym_cursor words;
    unsigned width;
    struct cfi_rule return_address, fp; /* with no `target` while they have no rule */
    struct cfi_row *row;
};

static struct cfi_rule saved_at(uint8_t target, int64_t offset)
{
    return (struct cfi_rule){
        .target = offset ? target : 0, .kind = CFI_AT_CFA, .offset = (int32_t)offset};
}

/* The offsets of the CFA, the return address and the frame pointer, but for those that are fixed.
 */
static void take_plain(struct draft *draft, uint8_t base)
{
    draft->row->cfa =
        (struct cfi_rule){.kind = CFI_REGISTER,
                          .source = base,
                          .offset = (int32_t)take_signed(&draft->words, draft->width)};
    if (!draft->return_address.target && sym_cursor_left(&draft->words))
        draft->return_address = saved_at(SYM_REGISTER_PC, take_signed(&draft->words, draft->width));
    if (!draft->fp.target && sym_cursor_left(&draft->words))
        draft->fp = saved_at(draft->machine->fp, take_signed(&draft->words, draft->width));
}

/* A control word says what an offset counts from, and whether the result is an address to load. A
 * control word of 0 stands alone, and leaves `rule` as it is. */
static void take_flexible(struct draft *draft, uint8_t target, struct cfi_rule *rule)
{
    uint64_t control =
        sym_cursor_left(&draft->words) ? sym_cursor_uint(&draft->words, draft->width) : 0;
    if (!control)
        return;
    int64_t offset = take_signed(&draft->words, draft->width);
    uint64_t source = control >> 3;
    draft->words.failed |= source >= draft->machine->register_count;
    *rule = (struct cfi_rule){target, CFI_REGISTER, (uint8_t)source, .offset = (int32_t)offset};
    if (!(control & CONTROL_REGISTER)) {
        rule->kind = control & CONTROL_LOAD ? CFI_AT_CFA : CFI_FROM_CFA;
    } else if (control & CONTROL_LOAD) {
        struct cfi_row *row = draft->row;
        *rule =
            (struct cfi_rule){target, CFI_AT_EXPRESSION, .op_count = 1, .offset = row->op_count};
        row->ops[row->op_count++] =
            (struct cfi_op){(uint64_t)offset, DW_OP_bregx, (uint32_t)source};
    }
}

static bool take_flexible_row(struct draft *draft)
{
    struct cfi_row *row = draft->row;
    row->cfa.kind = CFI_FROM_CFA; /* which is no rule for the CFA itself */
    take_flexible(draft, 0, &row->cfa);
    if (row->cfa.kind == CFI_AT_EXPRESSION) {
        row->cfa.kind = CFI_EXPRESSION;
        row->cfa.op_count++;
        row->ops[row->op_count++] = (struct cfi_op){.code = DW_OP_deref};
    }
    take_flexible(draft, SYM_REGISTER_PC, &draft->return_address);
    take_flexible(draft, draft->machine->fp, &draft->fp);
    return row->cfa.kind == CFI_REGISTER || row->cfa.kind == CFI_EXPRESSION;
}

static bool copy_row(const struct machine *machine, const struct table *table, uint8_t type,
                     struct sym_cursor bytes, struct cfi_row *row)
{
    uint8_t information = sym_cursor_u8(&bytes);
    unsigned count = word_count(information), width = word_width(information);
    struct draft draft = {machine,
                          sym_cursor_slice(&bytes, bytes.position, (uint64_t)count * width),
                          width,
                          saved_at(SYM_REGISTER_PC, table->fixed_return),
                          saved_at(machine->fp, table->fixed_fp),
                          row};
    if (draft.words.failed || width > sizeof(int32_t))
        return false;
    if (!count) { /* which version 1 gave no meaning */
        row->root = true;
        return table->version > 1;
    }
    if (type != TYPE_FLEXIBLE)
        take_plain(&draft, information & ROW_FROM_SP ? machine->sp : machine->fp);
    else if (!take_flexible_row(&draft))
        return false;

    const struct cfi_rule in_link = {SYM_REGISTER_PC, CFI_REGISTER, machine->link};
    row->rules[row->rule_count++] = draft.return_address.target ? draft.return_address : in_link;
    if (draft.fp.target)
        row->rules[row->rule_count++] = draft.fp;
    row->partial = true;
    return !draft.words.failed && (draft.return_address.target || !machine->call_push);
}

bool sframe_find(const struct machine *machine, struct sym_cursor bytes, uint64_t table_address,
                 uint64_t address, struct cfi_row *row)
{
    struct table table = {.address = table_address};
    if (!read_header(machine, bytes, &table))
        return false;
    uint32_t below = 0; /* how many functions start at or before the address */
    for (uint32_t above = table.function_count; below < above;) {
        uint32_t middle = below + (above - below) / 2;
        if (take_start(&table, middle) <= address)
            below = middle + 1;
        else
            above = middle;
    }
    if (!below)
        return false;
    uint64_t offset = address - take_start(&table, below - 1);
    struct function function = {0};
    if (!take_function(&table, &function) || offset >= function.size)
        return false;
    if (function.information & FUNCTION_REPEATS) {
        if (!function.block_size)
            return false;
        offset %= function.block_size;
    }
    return copy_row(machine, &table, function.type, find_row(&function, offset), row);
}
