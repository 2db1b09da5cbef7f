#include "resolve/placing.h"

#include "resolve/code.h"
#include "resolve/forms.h"
#include "resolve/words.h"

#include <elf.h>
#include <libsym/kit/text.h>

#define VALGRIND_BIAS 0x108000 /* where it loads a program */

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

static void forget_checks(struct binary *binary)
{
    binary->fit = FIT_GOOD;
    binary->confirmed = binary->lacks_name = false;
    binary->bias = 0;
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
    if (!path ||
        (reference->place == PLACE_ABSOLUTE && (reference->form != FORM_GLIBC || *path != '/')))
        path = mapped_path(placer, reference) ?: reference->form == FORM_GDB ? NULL : path;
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

static int find_in_kernel(struct placer *placer, const struct reference *reference,
                          struct binary **binary)
{
    struct locator *locator = placer->locator;
    if (reference->place != PLACE_SYMBOL || !reference->module.text) {
        *binary = reference->place == PLACE_SYMBOL ? locator->vmlinux : NULL;
        return 0;
    }
    struct binary *module = binaries_find_module(&locator->binaries, reference->module.text,
                                                 reference->build_id.text, locator->vmlinux);
    *binary = module && module->path ? module : NULL;
    return module ? 0 : SYM_ENOMEM;
}

/* A plain word may be either, as in "app+0x1215", "0x4011d6 in app" and "f() [0x4011d6]". */
static void take_name_as_module(struct reference *reference)
{
    reference->module = reference->name;
    reference->name = (struct slice){0};
    reference->flags &= ~(uint32_t)REFERENCE_NAME_OFFSET;
    reference->place = reference->place == PLACE_SYMBOL ? PLACE_MODULE : reference->place;
}

static void take_module_as_name(struct reference *reference)
{
    reference->name = reference->module;
    reference->module = (struct slice){0};
    reference->form = FORM_ANY;
    reference->place = reference->absolute ? PLACE_ABSOLUTE : PLACE_SYMBOL;
    if (!reference->absolute) {
        reference->name_offset = reference->value;
        reference->flags |= REFERENCE_NAME_OFFSET;
    }
}

static int find_binary(struct placer *placer, struct reference *reference, struct binary **binary)
{
    struct binary *given = placer->locator->binaries.given;
    int error = 0;
    size_t count = 0;
    *binary = NULL;
    if (reference->place == PLACE_NONE || reference->place == PLACE_GAP)
        return 0;
    if (reference->form == FORM_ANY && reference->name.text && !reference->module.text &&
        binary_is_called(given, reference->name.text) &&
        !count_symbols(given, reference->name.text, &count) && !count)
        take_name_as_module(reference);
    bool may_be_name = reference->form == FORM_GLIBC
                           ? reference->value == reference->absolute
                           : reference->form == FORM_ANY && reference->place == PLACE_MODULE &&
                                 !reference->absolute;
    if (may_be_name && !reference->name.text && reference->module.text &&
        !*skip_symbol(reference->module.text) && !binary_is_called(given, reference->module.text) &&
        !count_symbols(given, reference->module.text, &count) && count)
        take_module_as_name(reference);
    if (reference->frame_kind == SYM_KIND_KERNEL)
        error = find_in_kernel(placer, reference, binary);
    else if (reference->place == PLACE_SYMBOL && !reference->module.text && !reference->absolute)
        error = find_by_symbol(placer, reference->name.text, binary);
    else
        error = find_named(placer, reference, binary);
    /* With nothing to say where the frame is, the file of -e gets a trial. */
    if (!*binary && form_is_common(reference->form) && !reference->module.text &&
        !locator_listing(placer->locator)->count && !placer->locator->options->pid) {
        *binary = given;
        reference->flags |= given ? REFERENCE_ON_TRIAL : 0;
    }
    if (*binary)
        forget_checks(*binary);
    return error;
}

/* ---- Where in it ---- */

static void set_address(struct reference *reference, uint64_t address)
{
    reference->place = PLACE_ELF;
    reference->value = address;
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

/* An offset counts from the load bias or from the module's start. They differ in a program that is
 * not relocated, whose absolute addresses are its own. */
static void place_in_module(const struct binary *binary, struct reference *reference)
{
    const struct elf_facts *facts = &binary->facts;
    bool from_bias = elf_facts_is_code(facts, reference->value);
    bool from_start = facts->base && elf_facts_is_code(facts, facts->base + reference->value);
    if (facts->fixed && elf_facts_is_code(facts, reference->absolute)) {
        set_address(reference, reference->absolute);
        return;
    }
    if (from_bias && from_start)
        reference->flags |= REFERENCE_GUESSED;
    set_address(reference, reference->value + (from_start && !from_bias ? facts->base : 0));
}

/* Before Android 11, a tombstone may give the offset in the file. That is another number in the
 * files that lld links. */
static void place_in_tombstone(const struct binary *binary, struct reference *reference)
{
    const struct elf_facts *facts = &binary->facts;
    uint64_t other = reference->value - facts->code.offset + facts->code.address;
    if (reference->android >= 11 || other == reference->value || !elf_facts_is_code(facts, other))
        return;
    reference->flags |= REFERENCE_IN_DOUBT;
    if (reference->android || !elf_facts_is_code(facts, reference->value))
        reference->value = other;
}

/* By the address in the process, once other frames have had their say of where the file lies. */
static void place_absolute(const struct binary *binary, struct reference *reference)
{
    const struct elf_facts *facts = &binary->facts;
    uint64_t absolute = reference->absolute;
    uint64_t bias = reference->form == FORM_VALGRIND && !facts->fixed ? VALGRIND_BIAS : 0;
    if ((facts->fixed || binary->bias) && elf_facts_is_code(facts, absolute - binary->bias)) {
        set_address(reference, absolute - binary->bias);
    } else if (!facts->fixed && !binary->bias && elf_facts_is_code(facts, absolute - bias) &&
               (reference->form == FORM_ANY || bias)) {
        /* No library lies so low, so the tool has most likely taken the bias off. */
        set_address(reference, absolute - bias);
        reference->flags |= REFERENCE_IN_DOUBT;
    } else if (reference->form == FORM_ANY && reference->module.text && absolute < facts->base &&
               elf_facts_is_code(facts, facts->base + absolute)) {
        set_address(reference, facts->base + absolute); /* or the module's start */
        reference->flags |= REFERENCE_IN_DOUBT;
    }
}

/* Of several numbers in a line, the frame's is the one that follows a call. */
static void choose_address(struct binary *binary, struct reference *reference)
{
    if (reference->form != FORM_ANY || reference->lead == LEAD_LABEL ||
        elf_facts_is_code(&binary->facts, reference->absolute))
        return;
    for (size_t i = 0; i < SYM_COUNT(reference->others); i++)
        if (code_follows_call(binary, reference->others[i]) == CALL_FOUND)
            reference->value = reference->absolute = reference->others[i];
}

static int place(struct placer *placer, struct binary *binary, struct reference *reference)
{
    const struct elf_facts *facts = &binary->facts;
    switch (reference->place) {
    case PLACE_ABSOLUTE:
        if (mapped_path(placer, reference))
            return 0;
        choose_address(binary, reference);
        return reference->name.text && !facts->fixed
                   ? placer_place_symbol(placer, binary, reference)
                   : 0;
    case PLACE_SYMBOL:
        return placer_place_symbol(placer, binary, reference);
    case PLACE_MODULE:
        if (!(reference->flags & REFERENCE_ON_TRIAL))
            place_in_module(binary, reference);
        else if (reference->name.text &&
                 (reference->absolute || (reference->flags & REFERENCE_NAME_OFFSET)))
            return placer_place_symbol(placer, binary, reference);
        return 0;
    case PLACE_ELF:
        if (reference->form == FORM_TOMBSTONE)
            place_in_tombstone(binary, reference);
        else if (facts->fixed && elf_facts_is_code(facts, reference->absolute))
            reference->value = reference->absolute;
        return 0;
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

static void place_rest(struct placer *placer, struct binary **binary, struct reference *reference)
{
    if (reference->place != PLACE_ELF && reference->absolute && form_is_common(reference->form) &&
        !mapped_path(placer, reference))
        place_absolute(*binary, reference);
    /* An offset in a module that has no name, as in "(()+0x12890)". */
    uint64_t address = (*binary)->facts.base + reference->value;
    if (reference->place == PLACE_MODULE &&
        (!reference->absolute || !((*binary)->bias || (*binary)->facts.fixed)) &&
        code_follows_call(*binary, address) == CALL_FOUND) {
        set_address(reference, address);
        reference->flags |= REFERENCE_GUESSED;
    }
    /* Nothing says where the file was loaded. */
    bool is_lost = reference->place == PLACE_ABSOLUTE && (*binary)->path &&
                   form_is_common(reference->form) && !mapped_path(placer, reference);
    if (is_lost || (reference->place != PLACE_ELF && (reference->flags & REFERENCE_ON_TRIAL)))
        *binary = NULL;
}

/* The code shows whether an address follows a call, where the line does not say so. */
static void read_code(struct placer *placer, struct binary *binary, struct reference *reference,
                      bool is_leaf)
{
    uint64_t address = reference->value;
    if (reference->place == PLACE_ABSOLUTE && reference->form != FORM_BARE && !(address >> 63) &&
        !locator_find_absolute(placer->locator, address, SYM_ADDRESS_EXACT, placer->stack)) {
        size_t count;
        const struct sym_location *location = sym_stack_locations(placer->stack, &count);
        if (!count || !location->object)
            return;
        address = location->value;
    } else if (!binary || reference->place != PLACE_ELF ||
               !elf_facts_is_code(&binary->facts, address)) {
        return;
    }
    reference->flags |= REFERENCE_IN_CODE;
    enum call_search found = binary ? code_follows_call(binary, address) : CALL_UNREADABLE;
    reference->flags |= found == CALL_FOUND ? REFERENCE_CALLED : 0;
    bool needs_proof =
        reference->evidence < EVIDENCE_CUE || (reference->flags & REFERENCE_IN_DOUBT);
    if (found == CALL_ABSENT && needs_proof && code_follows_call(binary, address + 1) == CALL_FOUND)
        reference->flags |= REFERENCE_IN_CALL;
    if ((reference->flags & (REFERENCE_CALLED | REFERENCE_IN_CALL)) && reference->form == FORM_ANY)
        reference->flags &= ~(uint32_t)REFERENCE_IN_DOUBT;
    if (!(reference->flags & REFERENCE_ANY_KIND) || found == CALL_UNREADABLE ||
        (is_leaf && reference->kind == SYM_ADDRESS_EXACT))
        return;
    /* With instructions of one size, an address that was moved back may follow another call. */
    if (found == CALL_ABSENT || reference->kind != SYM_ADDRESS_ADJUSTED ||
        binary->facts.machine == EM_X86_64)
        reference->kind = found == CALL_FOUND ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT;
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
    /* "pc" before every address does not show that the first is exact. */
    bool is_label_of_all = count > 1 && references[1].kind == SYM_ADDRESS_EXACT;
    int error = 0;
    for (size_t i = 0; !error && i < count; i++)
        error = find_binary(placer, &references[i], &binaries[i]);
    for (size_t i = 0; !error && i < count; i++) {
        error = binaries[i] ? place(placer, binaries[i], &references[i]) : 0;
        if (binaries[i] && references[i].place == PLACE_ELF &&
            references[i].absolute > references[i].value &&
            !((references[i].absolute - references[i].value) & PAGE_MASK) &&
            !binaries[i]->facts.fixed)
            binaries[i]->bias = references[i].absolute - references[i].value;
    }
    for (size_t i = 0; !error && i < count; i++) {
        if (binaries[i])
            place_rest(placer, &binaries[i], &references[i]);
        if (references[i].evidence < EVIDENCE_SURE || (references[i].flags & REFERENCE_ANY_KIND))
            read_code(placer, binaries[i], &references[i], !i && !is_label_of_all);
        if (binaries[i])
            error = placer_check(placer, binaries[i], &references[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (binaries[i] && binaries[i]->lacks_name)
            binary_doubt(binaries[i], binaries[i]->confirmed ? FIT_DOUBTFUL : FIT_WRONG);
    return error;
}
