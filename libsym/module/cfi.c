/* libdw finds and runs the call frame programs. Its rows are copied into a form that needs no lock,
 * and equal ones are shared: a large binary has a few thousand. */
#include "module/cfi.h"

#include "arch/machine.h"
#include "module/fde_ranges.h"
#include "module/sframe.h"
#include "module/spill.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <libsym/kit/map.h>
#include <pthread.h>
#include <stdatomic.h>
#include <xxhash.h>

#define MAX_ROW_OPS 160
#define MAX_NOTES (3U << 15)

struct table {
    bool opened;
    void *image;
    Elf *elf;
    Dwarf *dwarf; /* for .debug_frame; it owns `frames` */
    Dwarf_CFI *frames;
};

struct cfi {
    struct module *module;
    atomic_size_t bytes;
    pthread_mutex_t lock; /* guards the rest */
    struct table tables[2];
    struct {
        bool opened;
        uint8_t *bytes;
        size_t size;
        uint64_t address;
    } sframe;
    struct sym_map shared; /* rows and notes, by the hash of their bytes */
    struct sym_map notes;  /* by their keys */
    fde_ranges ranges;
    bool has_ranges;
};

struct cfi *cfi_create(struct module *module)
{
    struct cfi *cfi = calloc(1, sizeof *cfi);
    if (!cfi)
        return NULL;
    cfi->module = module;
    cfi->bytes = sizeof *cfi;
    pthread_mutex_init(&cfi->lock, NULL);
    return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
    if (!cfi)
        return;
    for (size_t i = 0; i < SYM_COUNT(cfi->tables); i++) {
        struct table *table = &cfi->tables[i];
        if (table->dwarf)
            dwarf_end(table->dwarf);
        else if (table->frames)
            dwarf_cfi_end(table->frames);
        elf_end(table->elf);
        spill_free(module_spill(cfi->module), table->image);
    }
    free(cfi->sframe.bytes);
    sym_map_free_with(&cfi->shared, free);
    sym_map_free(&cfi->notes);
    spill_free(module_spill(cfi->module), cfi->ranges.items);
    pthread_mutex_destroy(&cfi->lock);
    free(cfi);
}

size_t cfi_bytes(const struct cfi *cfi)
{
    return cfi ? cfi->bytes : 0;
}

static int open_table(struct cfi *cfi, enum cfi_section section)
{
    struct table *table = &cfi->tables[section];
    if (table->opened)
        return table->frames ? 0 : SYM_ENOENT;

    size_t size = 0;
    int error = module_unwind_image(cfi->module, section == CFI_DEBUG_FRAME, &table->image, &size);
    table->opened = error != SYM_ENOMEM;
    if (error) {
        table->image = NULL;
        return table->opened ? SYM_ENOENT : error;
    }
    cfi->bytes += size;
    elf_version(EV_CURRENT);
    table->elf = elf_memory(table->image, size);
    if (table->elf && section == CFI_EH_FRAME) {
        table->frames = dwarf_getcfi_elf(table->elf);
    } else if (table->elf) {
        table->dwarf = dwarf_begin_elf(table->elf, DWARF_C_READ, NULL);
        table->frames = dwarf_getcfi(table->dwarf);
    }
    return table->frames ? 0 : SYM_ENOENT;
}

static bool set_offset(struct cfi_rule *rule, enum cfi_kind kind, uint64_t source, uint64_t offset)
{
    rule->kind = kind;
    rule->source = (uint8_t)source;
    rule->offset = (int32_t)offset;
    return source < SYM_REGISTER_COUNT && (uint64_t)rule->offset == offset;
}

/* The column of x86-64's return address is also its instruction pointer. */
static uint64_t register_number(const struct machine *machine, uint64_t column)
{
    if (machine->arch == SYM_ARCH_X86_64 && column >= machine->link)
        return column == machine->link ? SYM_REGISTER_PC : SYM_REGISTER_COUNT;
    return SYM_MIN(column, SYM_REGISTER_COUNT);
}

static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
    uint64_t offset = branch->offset + 3 + (uint64_t)(int16_t)branch->number;
    size_t index = 0;
    while (index < count && ops[index].offset != offset)
        index++;
    return index;
}

static bool copy_expression(const struct machine *machine, const Dwarf_Op *ops, size_t count,
                            struct cfi_row *row, struct cfi_rule *rule)
{
    if (count > (size_t)MAX_ROW_OPS - row->op_count)
        return false;
    rule->offset = row->op_count;
    rule->op_count = (uint8_t)count;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        struct cfi_op copy = {.operand = op->number, .code = op->atom};
        if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            copy = (struct cfi_op){op->number, DW_OP_bregx,
                                   register_number(machine, op->atom - DW_OP_breg0)};
        else if (op->atom == DW_OP_bregx)
            copy = (struct cfi_op){op->number2, DW_OP_bregx, register_number(machine, op->number)};
        else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
            copy = (struct cfi_op){op->atom - DW_OP_lit0, DW_OP_constu};
        else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
            copy.code = DW_OP_constu;
        else if (op->atom == DW_OP_bra || op->atom == DW_OP_skip)
            copy.operand = branch_target(ops, count, op);
        row->ops[row->op_count++] = copy;
    }
    return true;
}

static bool copy_cfa(const struct machine *machine, Dwarf_Frame *frame, struct cfi_row *row)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) || !count)
        return false;
    if (count == 1 && ops->atom == DW_OP_bregx)
        return set_offset(&row->cfa, CFI_REGISTER, register_number(machine, ops->number),
                          ops->number2);
    row->cfa.kind = CFI_EXPRESSION;
    return copy_expression(machine, ops, count, row, &row->cfa);
}

static bool copy_location(const struct machine *machine, const Dwarf_Op *ops, size_t count,
                          struct cfi_row *row, struct cfi_rule *rule)
{
    if (count == 1 && ops->atom == DW_OP_regx)
        return set_offset(rule, CFI_REGISTER, register_number(machine, ops->number), 0);
    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    count -= is_value;
    if (ops->atom == DW_OP_call_frame_cfa &&
        (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)))
        return set_offset(rule, is_value ? CFI_FROM_CFA : CFI_AT_CFA, 0,
                          count == 2 ? ops[1].number : 0);
    rule->kind = is_value ? CFI_EXPRESSION : CFI_AT_EXPRESSION;
    return copy_expression(machine, ops, count, row, rule);
}

static bool copy_register(const struct machine *machine, Dwarf_Frame *frame, unsigned column,
                          unsigned target, struct cfi_row *row)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, (int)column, storage, &ops, &count))
        return false;

    struct cfi_rule rule = {.target = (uint8_t)target};
    if (count) {
        if (!copy_location(machine, ops, count, row, &rule))
            return false;
        if (target == machine->sp && rule.kind == CFI_FROM_CFA && !rule.offset)
            return true;
    } else if (target != SYM_REGISTER_PC) {
        return true;
    } else if (ops && column == machine->link) {
        row->root = true;
        return true;
    } else if (!set_offset(&rule, CFI_REGISTER, register_number(machine, column), 0)) {
        /* libdw calls an unusual return column undefined until it is saved, but it is live. */
        return false;
    }
    row->rules[row->rule_count++] = rule;
    return true;
}

/* On arm64, the linkage table pushes two words before it jumps to glibc's lazy binder. The binder's
 * rules leave those out of its frame, and so put the return address above the CFA. */
static void mend_lazy_binder(struct cfi_row *row)
{
    const int32_t pushed = 16;
    struct cfi_rule *link = &row->rules[0];
    if (row->signal || row->cfa.kind != CFI_REGISTER || row->cfa.source != SYM_ARM64_SP ||
        link->kind != CFI_AT_CFA || link->offset != 8)
        return;
    row->cfa.offset += pushed;
    for (size_t i = 0; i < row->rule_count; i++)
        row->rules[i].offset -= row->rules[i].kind == CFI_AT_CFA ? pushed : 0;
    if (!row->cfa.offset) /* all has been popped */
        *link = (struct cfi_rule){SYM_REGISTER_PC, CFI_REGISTER, SYM_ARM64_LR};
}

static bool copy_row(const struct machine *machine, Dwarf_Frame *frame, struct cfi_row *row)
{
    bool signal = false;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &signal);
    if (return_column < 0 ||
        !copy_register(machine, frame, (unsigned)return_column, SYM_REGISTER_PC, row))
        return false;
    if (row->root)
        return true;
    row->signal = signal;
    for (unsigned number = 0; number < machine->register_count; number++)
        if ((signal || number != machine->link) &&
            !copy_register(machine, frame, number, number, row))
            return false;
    if (!copy_cfa(machine, frame, row))
        return false;
    if (machine->arch == SYM_ARCH_ARM64)
        mend_lazy_binder(row);
    return true;
}

/* The one copy of these bytes. NULL when memory ran out. */
static const void *share(struct cfi *cfi, const void *bytes, size_t size)
{
    uint64_t hash = XXH3_64bits(bytes, size);
    void *copy = sym_map_get_pointer(&cfi->shared, hash);
    if (copy)
        return copy;
    if (!(copy = malloc(size)) || !sym_map_put_pointer(&cfi->shared, hash, copy)) {
        free(copy);
        return NULL;
    }
    cfi->bytes += size + 2 * sizeof(struct sym_map_slot);
    return memcpy(copy, bytes, size);
}

static int share_row(struct cfi *cfi, const struct cfi_row *row, const struct cfi_row **shared)
{
    *shared = share(cfi, row, sizeof *row + row->op_count * sizeof *row->ops);
    return *shared ? 0 : SYM_ENOMEM;
}

static int find_in_sframe(struct cfi *cfi, const struct machine *machine, uint64_t address,
                          const struct cfi_row **row)
{
    if (!cfi->sframe.opened) {
        if (module_load_sframe(cfi->module, &cfi->sframe.bytes, &cfi->sframe.size,
                               &cfi->sframe.address) == SYM_ENOMEM)
            return SYM_ENOMEM;
        cfi->sframe.opened = true;
        cfi->bytes += cfi->sframe.size;
    }
    union {
        struct cfi_row row;
        char room[sizeof(struct cfi_row) + SFRAME_MAX_OPS * sizeof(struct cfi_op)];
    } draft;
    memset(&draft, 0, sizeof draft);
    struct sym_cursor bytes = sym_cursor_of(cfi->sframe.bytes, cfi->sframe.size);
    return sframe_find(machine, bytes, cfi->sframe.address, address, &draft.row)
               ? share_row(cfi, &draft.row, row)
               : SYM_ENOENT;
}

static int find_locked(struct cfi *cfi, enum cfi_section section, uint64_t address,
                       const struct cfi_row **row)
{
    const struct machine *machine = machine_of(module_info(cfi->module)->arch);
    if (machine && section == CFI_SFRAME)
        return find_in_sframe(cfi, machine, address, row);
    int error = machine ? open_table(cfi, section) : SYM_ENOENT;
    if (error)
        return error;
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(cfi->tables[section].frames, address, &frame))
        return SYM_ENOENT;

    union {
        struct cfi_row row;
        char room[sizeof(struct cfi_row) + MAX_ROW_OPS * sizeof(struct cfi_op)];
    } draft;
    memset(&draft.row, 0, sizeof draft.row);
    error = copy_row(machine, frame, &draft.row) ? share_row(cfi, &draft.row, row) : SYM_ENOENT;
    free(frame);
    return error;
}

int cfi_find(struct cfi *cfi, enum cfi_section section, uint64_t address,
             const struct cfi_row **row)
{
    pthread_mutex_lock(&cfi->lock);
    int error = find_locked(cfi, section, address, row);
    pthread_mutex_unlock(&cfi->lock);
    return error;
}

const void *cfi_find_note(struct cfi *cfi, uint64_t key)
{
    pthread_mutex_lock(&cfi->lock);
    const void *note = sym_map_get_pointer(&cfi->notes, key);
    pthread_mutex_unlock(&cfi->lock);
    return note;
}

void cfi_add_note(struct cfi *cfi, uint64_t key, const void *note, size_t size)
{
    pthread_mutex_lock(&cfi->lock);
    size_t before = sym_map_bytes(&cfi->notes);
    if (cfi->notes.count >= MAX_NOTES)
        sym_map_free(&cfi->notes);
    if ((note = share(cfi, note, size)))
        sym_map_put_pointer(&cfi->notes, key, note);
    cfi->bytes += sym_map_bytes(&cfi->notes) - before;
    pthread_mutex_unlock(&cfi->lock);
}

static int list_ranges(struct cfi *cfi)
{
    int error = open_table(cfi, CFI_EH_FRAME);
    if (error || cfi->has_ranges)
        return error;
    error = fde_ranges_list(cfi->tables[CFI_EH_FRAME].elf, &cfi->ranges);
    cfi->has_ranges = !error;
    size_t size = cfi->ranges.count * sizeof *cfi->ranges.items;
    cfi->bytes += size;
    if (!error)
        spill_offer(module_spill(cfi->module), cfi->ranges.items, size);
    return error;
}

int cfi_find_bounds(struct cfi *cfi, uint64_t address, uint64_t *start, uint64_t *end)
{
    pthread_mutex_lock(&cfi->lock);
    int error = list_ranges(cfi);
    pthread_mutex_unlock(&cfi->lock);
    if (error)
        return error;
    const struct fde_range *ranges = cfi->ranges.items;
    size_t below = sym_count_up_to(ranges, cfi->ranges.count, sizeof *ranges, address);
    if (!below || address >= ranges[below - 1].end)
        return SYM_ENOENT;
    *start = ranges[below - 1].start;
    *end = ranges[below - 1].end;
    return 0;
}

int cfi_present(struct cfi *cfi)
{
    enum { PROBES = 32, TINY_TEXT = 1024 };
    struct sym_symbol text;
    if (module_find_section(cfi->module, ".text", &text)) {
        pthread_mutex_lock(&cfi->lock);
        int error = open_table(cfi, CFI_EH_FRAME);
        pthread_mutex_unlock(&cfi->lock);
        return error == SYM_ENOMEM ? error : !error;
    }

    unsigned described = 0;
    for (unsigned i = 0; i < PROBES; i++) {
        uint64_t address = text.address + text.length / PROBES * i;
        const struct cfi_row *row;
        struct go_frame go;
        int error = cfi_find(cfi, CFI_EH_FRAME, address, &row);
        if (error == SYM_ENOENT)
            error = module_go_frame(cfi->module, address, &go);
        if (error == SYM_ENOENT)
            error = cfi_find(cfi, CFI_DEBUG_FRAME, address, &row);
        if (error == SYM_ENOENT)
            error = cfi_find(cfi, CFI_SFRAME, address, &row);
        if (error == SYM_ENOMEM)
            return error;
        described += !error;
    }
    /* Much of a tiny module is the compiler's start-up code, which is never described. */
    return described > (text.length < TINY_TEXT ? 0 : PROBES / 2);
}
