#include "resolve/placing.h"

#include "resolve/forms.h"

#include <libsym/kit/text.h>

#define PAGE_MASK UINT64_C(0xfff)

int placer_resolve_located(struct placer *placer)
{
    size_t count;
    const struct sym_location *locations = sym_stack_locations(placer->stack, &count);
    return count ? sym_resolve(placer->locator->context, locations, count, placer->stack)
                 : SYM_ENOENT;
}

int placer_resolve(struct placer *placer, const struct binary *binary, uint64_t value,
                   uint32_t kind, uint32_t flags)
{
    flags |= kind == SYM_ADDRESS_RETURN ? SYM_LOCATION_RETURN : 0;
    struct sym_location location = {value, binary->object, flags};
    return sym_resolve(placer->locator->context, &location, 1, placer->stack);
}

static void doubt(struct binary *binary, enum fit fit)
{
    binary->fit = SYM_MAX(binary->fit, fit);
}

static void forget_checks(struct binary *binary)
{
    binary->fit = FIT_GOOD;
    binary->confirmed = false;
}

/* ---- Which file ---- */

static const char *mapped_path(struct placer *placer, const struct reference *reference)
{
    if (!reference->absolute || reference->absolute >> 63 ||
        locator_find_absolute(placer->locator, reference->absolute, reference->kind,
                              placer->stack) ||
        placer_resolve_located(placer))
        return NULL;
    return outermost_frame(placer->stack)->module;
}

static int find_named(struct placer *placer, const struct reference *reference,
                      struct binary **binary)
{
    const char *path = reference->module.text;
    if (!path || reference->place == PLACE_ABSOLUTE)
        path = mapped_path(placer, reference);
    if (!path && !reference->build_id.text)
        return 0;
    if (path && *path != '/') {
        const struct listing *listing = locator_files(placer->locator);
        if (!listing)
            return SYM_ENOMEM;
        const struct listed_file *file = listing_find(listing, path);
        path = file ? file->path : path;
    }
    struct binary_request request = {path ? path : "", reference->build_id.text,
                                     reference->archive_offset, placer->folder};
    *binary = binaries_find(&placer->locator->binaries, &request);
    if (*binary)
        forget_checks(*binary);
    return *binary ? 0 : SYM_ENOMEM;
}

static int count_symbols(struct binary *binary, const char *name, size_t *count)
{
    *count = 0;
    if (binary && !binary_read_symbols(binary))
        return SYM_ENOMEM;
    if (binary)
        elf_facts_find(&binary->facts, name, count);
    return 0;
}

/* bpftrace prints no module, so the name must be in only one. */
static int find_by_symbol(struct placer *placer, const char *name, struct binary **binary)
{
    const struct listing *listing = locator_files(placer->locator);
    struct binary *given = placer->locator->binaries.given;
    size_t total = 0, count;
    int error = listing ? count_symbols(given, name, &total) : SYM_ENOMEM;
    *binary = total ? given : NULL;
    for (size_t i = 0; !error && !(given && *binary == given) && i < listing->files.count; i++) {
        struct binary_request request = {listing->files.items[i].path};
        struct binary *mapped = binaries_find(&placer->locator->binaries, &request);
        error = mapped ? count_symbols(mapped, name, &count) : SYM_ENOMEM;
        if (!error && count && mapped != *binary) {
            *binary = mapped;
            total += count;
        }
    }
    if (total != 1)
        *binary = NULL;
    return error;
}

static int find_binary(struct placer *placer, const struct reference *reference,
                       struct binary **binary)
{
    *binary = NULL;
    if (reference->place == PLACE_NONE || reference->place == PLACE_GAP)
        return 0;
    if (reference->frame_kind == SYM_KIND_KERNEL) {
        bool in_image = reference->place == PLACE_SYMBOL && !reference->module.text;
        *binary = in_image ? placer->locator->vmlinux : NULL;
    } else if (reference->form == FORM_BPFTRACE && reference->place == PLACE_SYMBOL) {
        int error = find_by_symbol(placer, reference->name.text, binary);
        if (error)
            return error;
    } else {
        return find_named(placer, reference, binary);
    }
    if (*binary)
        forget_checks(*binary);
    return 0;
}

/* ---- Where in it ---- */

static bool symbol_fits(const struct elf_symbol *symbol, const struct reference *reference)
{
    if (reference->size)
        return reference->size == symbol->room || reference->size == symbol->size;
    if (reference->absolute) /* a file is loaded at a page's start */
        return !((symbol->address + reference->value - reference->absolute) & PAGE_MASK);
    return reference->value <= SYM_MAX(symbol->size, symbol->room);
}

static int place_symbol(struct binary *binary, struct reference *reference)
{
    if (!binary_read_symbols(binary))
        return SYM_ENOMEM;
    size_t count, fitting = 0;
    const struct elf_symbol *symbols = elf_facts_find(&binary->facts, reference->name.text, &count);
    uint64_t address = 0;
    for (size_t i = 0; i < count; i++) {
        if (symbol_fits(&symbols[i], reference)) {
            address = symbols[i].address;
            fitting++;
        }
    }
    if (fitting == 1) {
        reference->place = PLACE_ELF;
        reference->value += address;
        binary->confirmed |= reference->absolute != 0;
    } else if (!fitting && reference->frame_kind != SYM_KIND_KERNEL) {
        doubt(binary, binary->path ? FIT_WRONG : FIT_GOOD);
    } else if (!fitting && count) {
        /* Most functions are the same in the next build of a kernel, so each is judged alone. */
        reference->flags |= REFERENCE_MISFIT;
        doubt(binary, FIT_DOUBTFUL);
    }
    return 0;
}

static int place_offset(struct placer *placer, const struct binary *binary,
                        struct reference *reference)
{
    struct sym_address address = {.size = sizeof address,
                                  .value = reference->value,
                                  .space = SYM_SPACE_FILE,
                                  .object = binary->object};
    int error = sym_locate(placer->locator->context, NULL, &address, placer->stack);
    size_t count;
    const struct sym_location *location = sym_stack_locations(placer->stack, &count);
    if (!error && !(location->flags & SYM_LOCATION_OFFSET)) {
        reference->place = PLACE_ELF;
        reference->value = location->value;
    }
    return error;
}

static int place(struct placer *placer, struct binary *binary, struct reference *reference)
{
    const struct elf_facts *facts = &binary->facts;
    switch (reference->place) {
    case PLACE_SYMBOL:
        return place_symbol(binary, reference);
    case PLACE_FILE:
        return place_offset(placer, binary, reference);
    case PLACE_BASE:
        reference->place = PLACE_ELF;
        if (facts->known)
            reference->value += facts->base;
        else if (reference->absolute && reference->absolute <= UINT32_MAX) /* not relocated */
            reference->value += (reference->absolute - reference->value) & ~PAGE_MASK;
        return 0;
    case PLACE_CODE:
        if (facts->code_segments == 1) {
            uint64_t page = elf_facts_page_size(facts, reference->size);
            reference->place = PLACE_ELF;
            reference->value += facts->code.address & ~(page ? page - 1 : PAGE_MASK);
        }
        return 0;
    default:
        return 0;
    }
}

/* ---- Whether it is the file that ran ---- */

static void check_listing(struct placer *placer, struct binary *binary,
                          const struct reference *reference)
{
    uint64_t size = reference->size;
    if (reference->form != FORM_SEGFAULT && binary->path) {
        const struct listed_file *file =
            listing_find(locator_listing(placer->locator), binary->path);
        size = file ? file->code_size : 0;
        binary->confirmed |= file && file->verified;
    }
    if (size && binary->facts.code_segments == 1 && !elf_facts_page_size(&binary->facts, size))
        doubt(binary, FIT_DOUBTFUL);
}

static int function_at(struct placer *placer, const struct binary *binary, uint64_t address,
                       struct sym_frame *function)
{
    int error = placer_resolve(placer, binary, address, SYM_ADDRESS_EXACT, 0);
    *function = error ? (struct sym_frame){0} : *outermost_frame(placer->stack);
    return error;
}

static bool same_function(const struct sym_frame *a, const struct sym_frame *b)
{
    return a->function && b->function &&
           !strcmp(a->raw ? a->raw : a->function, b->raw ? b->raw : b->function);
}

/* Beside an address, "name+0x124" says where a function begins. */
static int check_function_start(struct placer *placer, struct binary *binary,
                                const struct reference *reference)
{
    struct sym_frame here, first, before;
    uint64_t start = reference->value - reference->name_offset;
    int error = function_at(placer, binary, reference->value, &here);
    if (!error)
        error = function_at(placer, binary, start, &first);
    if (!error)
        error = function_at(placer, binary, start - 1, &before);
    if (error || !here.function)
        return error;
    if (same_function(&here, &first) && !same_function(&here, &before)) {
        binary->confirmed = true;
        return 0;
    }
    bool same_name = !strncmp(reference->name.text, here.function, strcspn(here.function, "(")) ||
                     (here.raw && !strcmp(reference->name.text, here.raw));
    doubt(binary, same_name ? FIT_DOUBTFUL : FIT_WRONG);
    return 0;
}

/* The tool that printed a line beside an address had the file that ran. */
static int check_line(struct placer *placer, struct binary *binary,
                      const struct reference *reference)
{
    int error = SYM_ENOENT;
    if (binary->confirmed || binary->vouched_for)
        return 0;
    if (reference->place == PLACE_ELF)
        error = placer_resolve(placer, binary, reference->value, reference->kind, 0);
    else if (reference->place == PLACE_ABSOLUTE &&
             !locator_find_absolute(placer->locator, reference->value, reference->kind,
                                    placer->stack))
        error = placer_resolve_located(placer);
    binary->confirmed = !error && sym_stack_frame(placer->stack, 0)->line == reference->line;
    return error == SYM_ENOMEM ? error : 0;
}

static int check(struct placer *placer, struct binary *binary, const struct reference *reference)
{
    if (reference->build_id.text || reference->frame_kind == SYM_KIND_KERNEL) {
        binary->confirmed = true;
        return 0;
    }
    doubt(binary, binary->assumed ? FIT_DOUBTFUL : FIT_GOOD);
    check_listing(placer, binary, reference);
    bool both = reference->form == FORM_HOTSPOT || reference->form == FORM_TOMBSTONE;
    if (!reference->name.text)
        return 0;
    if (both && reference->place == PLACE_ELF && (reference->flags & REFERENCE_NAME_OFFSET))
        return check_function_start(placer, binary, reference);
    return reference->line ? check_line(placer, binary, reference) : 0;
}

/* ---- The backtrace ---- */

static bool is_in_kernel(struct placer *placer, const struct reference *reference, bool look_up)
{
    const char *name = reference->name.text;
    if (reference->absolute || !name) /* a broken chain of frame pointers may end in any number */
        return (reference->flags & REFERENCE_SECTION) && reference->absolute >> 63;
    if (forms_is_kernel_entry(name) || sym_starts_with(name, "asm_exc_") ||
        sym_starts_with(name, "asm_sysvec_") || sym_starts_with(name, "do_syscall_"))
        return true;
    size_t count = 0;
    struct sym_address address = {
        .size = sizeof address, .symbol = name, .space = SYM_SPACE_KERNEL};
    return look_up && ((!count_symbols(placer->locator->vmlinux, name, &count) && count) ||
                       (placer->locator->symbols->kallsyms &&
                        !sym_locate(placer->locator->context, NULL, &address, placer->stack)));
}

/* bpftrace prints the kernel's names as it does a program's. Their outermost ones tell them apart.
 */
static void mark_kernel_sections(struct placer *placer, struct reference *references, size_t count)
{
    for (size_t start = 0, end; start < count; start = end) {
        bool kernel = false;
        for (end = start;
             end < count && (end == start || !(references[end].flags & REFERENCE_SECTION)); end++)
            kernel |= is_in_kernel(placer, &references[end], false);
        kernel = kernel || is_in_kernel(placer, &references[end - 1], true);
        for (size_t i = start; kernel && i < end; i++)
            if (!references[i].absolute || references[i].absolute >> 63)
                references[i].frame_kind = SYM_KIND_KERNEL;
    }
}

int placer_place(struct placer *placer, struct reference *references, size_t count)
{
    placer->binaries.count = 0;
    if (!sym_vector_reserve(&placer->binaries, count))
        return SYM_ENOMEM;
    if (references->form == FORM_BPFTRACE)
        mark_kernel_sections(placer, references, count);
    struct binary **binaries = placer->binaries.items;
    int error = 0;
    for (size_t i = 0; !error && i < count; i++)
        error = find_binary(placer, &references[i], &binaries[i]);
    for (size_t i = 0; !error && i < count; i++) {
        if (binaries[i])
            error = place(placer, binaries[i], &references[i]);
        if (binaries[i] && !error)
            error = check(placer, binaries[i], &references[i]);
    }
    return error;
}
