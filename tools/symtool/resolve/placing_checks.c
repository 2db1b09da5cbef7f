/* Whether a file is the one that ran, by all that a backtrace says of it. */
#include "resolve/code.h"
#include "resolve/placing.h"
#include "resolve/words.h"

#include <libsym/kit/text.h>

#define MOST_DEMANGLED 20000

/* ---- Symbols by their printed names ---- */

/* Whether a printed name is this function's. It may have a return type and parameters too. */
bool placer_is_name_of(const char *printed, const char *function)
{
    size_t length = function ? strlen(function) : 0;
    for (const char *at = printed; length && (at = strstr(at, function)); at++) {
        const char *after = at + length;
        if ((at == printed || is_one_of(at[-1], " *&")) &&
            (!*after || is_one_of(*after, "([@. ") || matches(after, "::h%h$")))
            return true;
    }
    return false;
}

static bool is_demangled_as(struct placer *placer, const struct elf_symbol *symbol,
                            const char *printed, struct slice word)
{
    struct sym_location location;
    sym_context *context = placer->locator->context;
    /* Ceph adds "()" to the names of C. */
    if (*symbol->name != '_' || !is_one_of(symbol->name[1], "ZR"))
        return *symbol->name == *printed && placer_is_name_of(printed, symbol->name);
    return memmem(symbol->name, strlen(symbol->name), word.text, word.length) &&
           !sym_locate_name(context, symbol->name, &location) &&
           !sym_resolve(context, &location, 1, placer->stack) &&
           placer_is_name_of(printed, outermost_frame(placer->stack)->function);
}

/* An identifier of a demangled name that the mangled one holds too: the last before its brackets.
 */
static struct slice plain_word(const char *printed)
{
    const char *start = printed;
    scan(&start, "(anonymous namespace)::");
    const char *end = strstr(start, "operator") ?: start + strlen(start);
    end = SYM_MIN(end, start + strcspn(start, "(<["));
    while (end > start && !is_symbol_character(end[-1]))
        end--;
    const char *word = end;
    while (word > start && is_symbol_character(word[-1]))
        word--;
    if (matches(word, "h%h$") && word - start > 2) /* Rust's hash */
        return (struct slice){word, 0};
    return (struct slice){word, (size_t)(end - word)};
}

/* The frame's ELF address if it is in this symbol, or else 0. A file is loaded at a page's start.
 */
static uint64_t fit_symbol(const struct elf_symbol *symbol, const struct reference *reference)
{
    uint64_t address = symbol->address + reference->name_offset;
    if (reference->size) /* in a module, the last function of a section has no next */
        return reference->size == symbol->room || reference->size == symbol->size ||
                       (reference->module.text && (!symbol->room || symbol->room >> 31) &&
                        reference->size > symbol->size)
                   ? address
                   : 0;
    if (!(reference->flags & REFERENCE_NAME_OFFSET)) {
        uint64_t offset = (reference->absolute - symbol->address) & PAGE_MASK;
        return offset <= symbol->size && symbol->size <= offset + PAGE_MASK ? address + offset : 0;
    }
    if (reference->absolute)
        return (address - reference->absolute) & PAGE_MASK ? 0 : address;
    return reference->name_offset <= SYM_MAX(symbol->size, symbol->room) ? address : 0;
}

/* The library lays the sections of a kernel module out. */
static int relocate(struct placer *placer, const struct binary *binary,
                    const struct reference *reference, uint64_t *value)
{
    struct sym_address address = {.size = sizeof address,
                                  .value = reference->name_offset,
                                  .symbol = reference->name.text,
                                  .space = SYM_SPACE_ELF,
                                  .object = binary->object};
    int error = sym_locate(placer->locator->context, NULL, &address, placer->stack);
    size_t count;
    if (!error)
        *value = sym_stack_locations(placer->stack, &count)->value;
    return error;
}

static void judge_misfit(struct binary *binary, struct reference *reference, bool has_name)
{
    bool is_sure = reference->form == FORM_GLIBC || reference->form == FORM_BPFTRACE;
    if (!binary->path || !(reference->flags & REFERENCE_NAME_OFFSET) ||
        (reference->line && is_sure))
        return;
    if (reference->frame_kind == SYM_KIND_KERNEL) {
        /* Most functions are the same in the next build of a kernel, so each is judged alone. */
        reference->flags |= has_name ? REFERENCE_MISFIT : 0;
        binary_doubt(binary, has_name ? FIT_DOUBTFUL : FIT_GOOD);
    } else if (has_name) {
        binary_doubt(binary, is_sure ? FIT_WRONG : FIT_DOUBTFUL);
    } else if (is_sure && !(reference->flags & REFERENCE_ON_TRIAL)) {
        /* Some tools read a debug file's names, and demanglers differ. */
        bool is_plain = !*skip_symbol(reference->name.text);
        binary->lacks_name |= is_plain && (binary->facts.has_all_symbols ||
                                           !sym_starts_with(reference->name.text, "__"));
    }
}

int placer_place_symbol(struct placer *placer, struct binary *binary, struct reference *reference)
{
    if (!binary_read_symbols(binary))
        return SYM_ENOMEM;
    const char *name = reference->name.text;
    size_t count, fitting = 0, named = 0;
    const struct elf_symbol *symbols = elf_facts_find(&binary->facts, name, &count);
    bool is_demangled = !count && *skip_symbol(name);
    struct slice word = plain_word(name);
    if (is_demangled) {
        symbols = binary->facts.symbols.items;
        count = binary->facts.symbols.count;
    }
    uint64_t address = 0, start = 0, size = 0, by_call = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t found = fit_symbol(&symbols[i], reference);
        /* To find a name that does not fit, a large file would need all its names demangled. */
        if (is_demangled && ((!found && count > MOST_DEMANGLED) ||
                             !is_demangled_as(placer, &symbols[i], name, word)))
            continue;
        named++;
        start = symbols[i].address;
        size = symbols[i].size;
        fitting += found && found != address;
        address = found ?: address;
    }
    /* Beside the name, a number may be no address of code, and an offset may lack its 0x. */
    if (named == 1 && reference->form == FORM_ANY && reference->name_offset &&
        !binary->facts.is_relocatable &&
        (!fitting || (reference->offset_in_hex && !reference->absolute))) {
        uint64_t readings[] = {reference->offset_in_hex, reference->name_offset};
        for (size_t i = 0; i < SYM_COUNT(readings); i++)
            if (readings[i] && readings[i] <= size &&
                code_follows_call(binary, start + readings[i]) == CALL_FOUND)
                by_call = start + readings[i];
    }
    fitting += !fitting && by_call && !((by_call - reference->absolute) & PAGE_MASK);
    address = fitting ? by_call ?: address : 0;
    /* A name alone leaves much room, so the code must bear it out. */
    if (fitting == 1 && !(reference->flags & REFERENCE_NAME_OFFSET) &&
        code_follows_call(binary, address) != CALL_FOUND &&
        code_follows_call(binary, address + 1) != CALL_FOUND)
        return 0;
    int error = fitting == 1 && binary->facts.is_relocatable
                    ? relocate(placer, binary, reference, &address)
                    : 0;
    if (fitting == 1 && !error && (named == 1 || !binary->facts.is_relocatable)) {
        reference->place = PLACE_ELF;
        reference->value = address;
        reference->flags |= REFERENCE_ALIAS;
        binary->confirmed |= reference->absolute != 0;
    } else if (!fitting) {
        if (!by_call || reference->absolute)
            judge_misfit(binary, reference, named);
        reference->place = by_call ? PLACE_ELF : reference->place;
        reference->value = by_call ?: reference->value;
    }
    return error == SYM_ENOMEM ? error : 0;
}

/* ---- Placed frames ---- */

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
        binary_doubt(binary, FIT_DOUBTFUL);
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
                                struct reference *reference)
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
        reference->flags &= ~(uint32_t)REFERENCE_IN_DOUBT;
        return 0;
    }
    bool same_name = !strncmp(reference->name.text, here.function, strcspn(here.function, "(")) ||
                     (here.raw && !strcmp(reference->name.text, here.raw));
    binary_doubt(binary, same_name ? FIT_DOUBTFUL : FIT_WRONG);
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

/* A function may have several names, such as gsignal and raise. */
static void note_alias(const struct binary *binary, struct reference *reference, uint64_t address)
{
    size_t count;
    const struct elf_symbol *symbols = elf_facts_find(&binary->facts, reference->name.text, &count);
    for (size_t i = 0; i < count; i++)
        if (address - symbols[i].address <= symbols[i].size)
            reference->flags |= REFERENCE_ALIAS;
}

int placer_check(struct placer *placer, struct binary *binary, struct reference *reference)
{
    bool has_name_offset = reference->flags & REFERENCE_NAME_OFFSET;
    if (reference->name.text && reference->place == PLACE_ELF &&
        !(reference->flags & REFERENCE_ALIAS) && reference->form == FORM_ANY) {
        if (!binary_read_symbols(binary))
            return SYM_ENOMEM;
        note_alias(binary, reference, reference->value);
    }
    if (reference->form == FORM_TOMBSTONE && (reference->flags & REFERENCE_IN_DOUBT) &&
        has_name_offset) {
        /* The name shows which reading is right. */
        struct reference by_name = *reference;
        const struct binary before = *binary;
        int error = placer_place_symbol(placer, binary, &by_name);
        binary->fit = before.fit;
        uint64_t distance = binary->facts.code.address - binary->facts.code.offset;
        if (error)
            return error;
        if (by_name.value + distance == reference->value ||
            by_name.value - distance == reference->value)
            reference->value = by_name.value;
        if ((by_name.flags & REFERENCE_ALIAS) && by_name.value == reference->value)
            reference->flags &= ~(uint32_t)REFERENCE_IN_DOUBT;
    }
    if (reference->build_id.text || reference->frame_kind == SYM_KIND_KERNEL) {
        binary->confirmed = true;
        return 0;
    }
    binary_doubt(binary, binary->assumed && !binary->confirmed ? FIT_DOUBTFUL : FIT_GOOD);
    check_listing(placer, binary, reference);
    bool both = reference->form == FORM_HOTSPOT || reference->form == FORM_TOMBSTONE;
    if (!reference->name.text)
        return 0;
    if (both && reference->place == PLACE_ELF && has_name_offset)
        return check_function_start(placer, binary, reference);
    return reference->line ? check_line(placer, binary, reference) : 0;
}
