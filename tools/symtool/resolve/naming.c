#include "resolve/naming.h"

#include "cli/messages.h"
#include "resolve/code.h"

#include <libsym/kit/text.h>
#include <xxhash.h>

#define LONGEST_NAME 4096
#define MOST_WARNINGS 20

/* A reference, and those after it that are the functions into which its own was inlined. */
struct call {
    struct reference *references;
    size_t index, count;
    size_t inlined;        /* references before it, of functions inlined into its own */
    struct binary *binary; /* or NULL */
};

static bool is_first_warning(struct naming *naming, const char *module, uint32_t topic)
{
    uint64_t key = XXH3_64bits_withSeed(module, strlen(module), topic);
    if (sym_map_get(&naming->warned, key) || naming->warned.count > MOST_WARNINGS ||
        !sym_map_put(&naming->warned, key, 1))
        return false;
    if (naming->warned.count > MOST_WARNINGS)
        message_warning("more files are missing or wrong; each frame gives its reason");
    return naming->warned.count <= MOST_WARNINGS;
}

static void warn_of_file(struct naming *naming, const struct reference *reference,
                         const struct sym_frame *frame)
{
    const char *module = frame->module && *frame->module ? frame->module : "a module";
    const char *build_id = reference->build_id.text;
    bool missing = frame->reason == SYM_REASON_NO_FILE && !frame->function &&
                   !strchr("[<", *module) && !strstr(module, "vdso");
    bool mismatch = frame->reason == SYM_REASON_BUILD_ID_MISMATCH;
    if ((!missing && !mismatch && frame->reason != SYM_REASON_BAD_FILE) ||
        !is_first_warning(naming, module, frame->reason))
        return;
    static const char remedy[] = "give the file that ran with -e, --sysroot or --debug-dir";
    if (missing)
        message_warning("%s was not found; %s", module, remedy);
    else if (!mismatch)
        message_warning("%s is truncated or is not an ELF file; %s", module, remedy);
    else if (frame->kind == SYM_KIND_KERNEL)
        message_warning("%s has another size in %s, so it gets no line; give --vmlinux the file of "
                        "the kernel that ran",
                        reference->name.text,
                        reference->module.text ?: naming->placer.locator->vmlinux->path);
    else if (build_id)
        message_warning("%s does not have the build ID %s, so it gives no names; %s", module,
                        build_id, remedy);
    else
        message_warning(
            "%s is another build, with its functions elsewhere, so it gives no names; %s", module,
            remedy);
}

static int add_frame(struct naming *naming, struct sym_frame frame, const struct call *call,
                     const struct reference *from)
{
    frame.location = (uint32_t)(from - (call->references - call->index));
    if ((call->references->flags & REFERENCE_GUESSED) ||
        (frame.function && (call->references->flags & REFERENCE_IN_DOUBT)))
        frame.flags |= SYM_FRAME_GUESSED;
    return sym_vector_push(&naming->frames, frame) ? 0 : SYM_ENOMEM;
}

/* ---- From the files ---- */

static int resolve_kernel_symbol(struct placer *placer, const struct reference *reference)
{
    struct sym_address address = {.size = sizeof address,
                                  .value = reference->value,
                                  .symbol = reference->name.text,
                                  .space = SYM_SPACE_KERNEL,
                                  .kind = reference->kind};
    int error = sym_locate(placer->locator->context, NULL, &address, placer->stack);
    return error ? error : placer_resolve_located(placer);
}

/* A call may be its function's last instruction, and then the printed name is the next one's. */
static bool name_may_be_wrong(const struct reference *reference)
{
    return reference->kind == SYM_ADDRESS_RETURN && (reference->flags & REFERENCE_NAME_OFFSET) &&
           !reference->name_offset;
}

/* Leaves the frames in the stack. SYM_ENOENT if there is nowhere to look. */
static int resolve(struct placer *placer, const struct call *call, uint32_t kind)
{
    const struct reference *reference = call->references;
    bool kernel = reference->frame_kind == SYM_KIND_KERNEL;
    int error;
    if (call->binary && call->binary->fit == FIT_WRONG)
        return SYM_ENOENT;
    if (call->binary && reference->place == PLACE_ELF)
        return placer_resolve(placer, call->binary, reference->value, kind,
                              kernel ? SYM_LOCATION_KERNEL : 0);
    /* This machine's kernel may not be the one that ran. */
    bool has_kallsyms = placer->locator->symbols->kallsyms;
    bool is_other_kernels = reference->absolute >> 63 && !has_kallsyms &&
                            (reference->form == FORM_ANY || reference->form == FORM_KERNEL);
    if (reference->form == FORM_BARE)
        error = locator_find_bare(placer->locator, reference->value, placer->stack);
    else if (kernel && reference->name.text)
        return name_may_be_wrong(reference) && has_kallsyms
                   ? resolve_kernel_symbol(placer, reference)
                   : SYM_ENOENT;
    else if (reference->place == PLACE_ABSOLUTE && !is_other_kernels)
        error = locator_find_absolute(placer->locator, reference->value, kind, placer->stack);
    else
        return SYM_ENOENT;
    return error ? error : placer_resolve_located(placer);
}

static bool is_trampoline(const char *name)
{
    return name && (!strcmp(name, "__restore_rt") || !strcmp(name, "__kernel_rt_sigreturn"));
}

/* A handler returns to the first byte of a trampoline, which no call stands before. */
static bool is_signal_frame(struct placer *placer, const struct call *call)
{
    const struct reference *reference = call->references;
    if ((reference->flags & REFERENCE_SIGNAL) || is_trampoline(reference->name.text))
        return true;
    if ((reference->kind != SYM_ADDRESS_RETURN && !(reference->flags & REFERENCE_ANY_KIND)) ||
        reference->frame_kind != SYM_KIND_NATIVE || !call->binary ||
        resolve(placer, call, SYM_ADDRESS_EXACT))
        return false;
    const struct sym_frame *frame = outermost_frame(placer->stack);
    return is_trampoline(frame->function) || code_returns_from_signal(call->binary, frame->address);
}

/* bpftrace looks a return address up as it is, so its line may be the one after the call. */
static bool has_exact_line(const struct reference *reference)
{
    return reference->line && reference->name.text && reference->form != FORM_BPFTRACE;
}

/* A known form's name comes from the same tables as ours. Another tool may know better. */
static bool contradicts_name(const sym_stack *stack, const struct reference *reference)
{
    if (!reference->name.text || reference->form != FORM_ANY ||
        (reference->flags & REFERENCE_ALIAS))
        return false;
    for (size_t i = 0; i < sym_stack_frame_count(stack); i++) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        if (placer_is_name_of(reference->name.text, frame->function) ||
            placer_is_name_of(reference->name.text, frame->raw))
            return false;
    }
    return true;
}

/* The tool that printed a line had the right file, which ours may not be. */
static bool is_better(const sym_stack *stack, const struct call *call)
{
    const struct sym_frame *leaf = sym_stack_frame(stack, 0);
    if (!outermost_frame(stack)->function || contradicts_name(stack, call->references))
        return false;
    if (has_exact_line(call->references))
        return leaf->line == call->references->line;
    return leaf->file || (call->inlined + call->count == 1 && !call->references->line);
}

static const char *module_of(struct naming *naming, const struct reference *reference)
{
    if (reference->frame_kind != SYM_KIND_KERNEL)
        return reference->module.text;
    if (!reference->module.text)
        return "[kernel]";
    char name[256];
    snprintf(name, sizeof name, "[%s]", reference->module.text);
    return sym_arena_string(&naming->arena, name);
}

static int add_resolved(struct naming *naming, const struct call *call)
{
    const struct reference *reference = call->references;
    const sym_stack *stack = naming->placer.stack;
    bool doubtful = call->binary && call->binary->fit == FIT_DOUBTFUL;
    if (doubtful && reference->frame_kind != SYM_KIND_KERNEL &&
        is_first_warning(naming, call->binary->path ?: "", SYM_REASON_NONE))
        message_warning("%s may not be the file that ran, so its frames are marked as guessed",
                        call->binary->path ?: reference->module.text);
    const struct binary *binary = call->binary;
    bool unverified = binary && binary->path && !binary->confirmed && !binary->vouched_for;
    if (unverified && !doubtful)
        locator_warn_of_unverified(naming->placer.locator, binary->path);
    int error = 0;
    for (size_t i = 0; !error && i < sym_stack_frame_count(stack); i++) {
        struct sym_frame frame = *sym_stack_frame(stack, i);
        /* The whole backtrace says more of a file than its mapping does. */
        if (binary && binary->path)
            frame.flags &= (uint8_t)~SYM_FRAME_GUESSED;
        frame.flags |= doubtful || unverified ? SYM_FRAME_GUESSED : 0;
        if (reference->archive_offset || (binary && binary->extracted >= 0))
            frame.module = module_of(naming, reference);
        error = add_frame(naming, frame, call, reference);
    }
    return error;
}

/* ---- As printed ---- */

/* The name as the library's plugins take it from other tools. */
static void write_name(struct sym_text *text, const struct reference *reference)
{
    const char *name = reference->name.text, *dot = strrchr(name, '.');
    if (reference->form == FORM_HOTSPOT && dot && reference->frame_kind != SYM_KIND_NATIVE) {
        sym_text_add_char(text, 'L');
        for (; name < dot; name++)
            sym_text_add_char(text, (char)(*name == '.' ? '/' : *name));
        sym_text_printf(text, ";::%s", dot + 1);
    } else if (reference->frame_kind == SYM_KIND_KERNEL) { /* without the compiler's ".isra.0" */
        sym_text_add_bytes(text, name, strcspn(name + 1, ".") + 1);
    } else {
        sym_text_add(text, name);
    }
}

/* Each plugin is asked about a name, which takes longer than all else that is done for a frame. */
static const struct sym_frame *spell(struct naming *naming, const char *name)
{
    sym_context *context = naming->placer.locator->context;
    uint64_t key = XXH3_64bits(name, strlen(name));
    struct spelling *spelling = &naming->spellings[key % SYM_COUNT(naming->spellings)];
    if (spelling->key != key && sym_locate_name(context, name, &spelling->location))
        return NULL;
    spelling->key = key;
    return sym_resolve(context, &spelling->location, 1, naming->placer.stack)
               ? NULL
               : outermost_frame(naming->placer.stack);
}

static int take_printed_name(struct naming *naming, const struct reference *reference,
                             struct sym_frame *frame)
{
    char name[LONGEST_NAME];
    struct sym_text text = sym_text_in(name, sizeof name);
    write_name(&text, reference);
    const struct sym_frame *spelled = spell(naming, name);
    if (!spelled)
        return SYM_ENOMEM;
    frame->function = spelled->function;
    frame->raw = spelled->raw;
    frame->flags = spelled->flags;
    frame->file = reference->file.text;
    frame->line = (uint32_t)reference->line;
    if (reference->frame_kind == SYM_KIND_KERNEL) {
        frame->raw = strcmp(frame->function, reference->name.text) ? reference->name.text : NULL;
    } else {
        bool stub = reference->frame_kind == SYM_KIND_STUB;
        frame->language = stub ? "java" : spelled->language;
        frame->flags |= stub ? SYM_FRAME_INTERNAL : 0;
    }
    if (frame->reason != SYM_REASON_BUILD_ID_MISMATCH)
        frame->reason = SYM_REASON_NONE;
    return 0;
}

static uint32_t why_not_resolved(struct placer *placer, const struct call *call)
{
    const struct reference *reference = call->references;
    if ((reference->flags & REFERENCE_MISFIT) || (call->binary && call->binary->fit == FIT_WRONG))
        return SYM_REASON_BUILD_ID_MISMATCH;
    if (reference->frame_kind == SYM_KIND_KERNEL)
        return SYM_REASON_NO_KERNEL_SYMBOLS;
    if (!call->binary)
        return reference->place == PLACE_SYMBOL ? SYM_REASON_NO_FILE : SYM_REASON_NO_MAPPING;
    /* Every address of a file that is not there has the reason why. */
    bool absent = !call->binary->path &&
                  !placer_resolve(placer, call->binary, UINT64_MAX, SYM_ADDRESS_EXACT, 0);
    return absent ? outermost_frame(placer->stack)->reason : SYM_REASON_NO_SYMBOL;
}

/* All that is known of the frame but its name. */
static struct sym_frame describe(struct naming *naming, const struct call *call, bool resolved)
{
    const struct reference *reference = call->references;
    if (resolved) {
        struct sym_frame frame = *outermost_frame(naming->placer.stack);
        frame.function = frame.raw = frame.file = NULL;
        frame.line = 0;
        frame.flags &= (uint8_t)~SYM_FRAME_GUESSED;
        if (reference->archive_offset || !frame.module)
            frame.module = reference->module.text;
        return frame;
    }
    return (struct sym_frame){
        .size = sizeof(struct sym_frame),
        .module = module_of(naming, reference),
        .address = reference->place == PLACE_ELF ? reference->value : reference->absolute,
        .language = reference->frame_kind == SYM_KIND_KERNEL ? "kernel" : "native",
        .reason = (uint16_t)why_not_resolved(&naming->placer, call),
        .kind = (uint8_t)reference->frame_kind,
    };
}

static int add_printed(struct naming *naming, const struct call *call, bool resolved)
{
    const struct sym_frame known = describe(naming, call, resolved);
    struct reference *reference = call->references, *last = reference + call->count - 1;
    if (!name_may_be_wrong(reference))
        reference -= call->inlined;
    int error = 0;
    for (; !error && reference <= last; reference++) {
        struct sym_frame frame = known;
        if (reference->name.text && !name_may_be_wrong(reference))
            error = take_printed_name(naming, reference, &frame);
        if (!reference->name.text && reference->line) {
            frame.file = reference->file.text;
            frame.line = (uint32_t)reference->line;
        }
        frame.flags |= reference < last ? SYM_FRAME_INLINED : 0;
        frame.color = sym_language_color(frame.language);
        bool unplaced = !resolved && !frame.function && reference->place == PLACE_ABSOLUTE &&
                        !call->binary && reference->form != FORM_SEGFAULT;
        naming->unplaced += unplaced;
        bool is_no_code =
            reference->evidence < EVIDENCE_SURE && !(reference->flags & REFERENCE_IN_CODE);
        if ((!frame.reason && (reference->form != FORM_MARKUP || !frame.raw)) || unplaced ||
            is_no_code)
            reference->flags |= REFERENCE_AS_PRINTED;
        warn_of_file(naming, reference, &frame);
        if (!error)
            error = add_frame(naming, frame, call, reference);
    }
    return error;
}

/* ---- The backtrace ---- */

static int add_call(struct naming *naming, const struct call *call)
{
    struct reference *reference = call->references;
    if (reference->place == PLACE_GAP) {
        struct sym_frame gap = {
            .size = sizeof gap, .reason = (uint16_t)reference->value, .kind = SYM_KIND_GAP};
        reference->flags |= REFERENCE_AS_PRINTED;
        return add_frame(naming, gap, call, reference);
    }
    int error = resolve(&naming->placer, call, reference->kind);
    if (error && error != SYM_ENOENT)
        return error;
    if (error || !is_better(naming->placer.stack, call))
        return add_printed(naming, call, !error);
    for (size_t i = !has_exact_line(reference); i < call->count; i++)
        call->references[i].flags |= REFERENCE_AS_PRINTED;
    return add_resolved(naming, call);
}

static bool same_text(struct slice a, struct slice b)
{
    return a.length == b.length && (!a.length || !memcmp(a.text, b.text, a.length));
}

/* gdb gives the function around an inlined call no address, and the others repeat the address. So
 * does recursion, which comes back to the same name. */
static bool is_around(const struct reference *first, const struct reference *next)
{
    if (!form_is_common(next->form) || ((first->flags | next->flags) & REFERENCE_SIGNAL) ||
        next->place == PLACE_GAP || !next->name.text ||
        ((next->flags & REFERENCE_NAME_OFFSET) && !next->line) ||
        ((next->flags & REFERENCE_NUMBERED) && next->number == first->number))
        return false;
    if (next->place == PLACE_NONE)
        return next->form == FORM_GDB ||
               (first->absolute && next->line &&
                !(next->flags & (REFERENCE_NUMBERED | REFERENCE_COUNTED | REFERENCE_INLINED)));
    return next->form != FORM_GDB && next->absolute == first->absolute &&
           (next->absolute ||
            (next->value == first->value && same_text(next->module, first->module))) &&
           (!same_text(next->name, first->name) || next->line != first->line);
}

/* Moves from the functions that bpftrace calls inlined to the one that has their address. */
static void pass_inlined(struct call *call, struct reference *references, size_t count)
{
    uint32_t kind = references[call->index].kind;
    for (call->inlined = 0; call->index + 1 < count; call->inlined++, call->index++) {
        const struct reference *next = &references[call->index + 1];
        if (!(next[-1].flags & REFERENCE_INLINED) || (next->flags & REFERENCE_SECTION) ||
            next->place == PLACE_GAP)
            break;
    }
    references[call->index].kind = kind;
}

int naming_name(struct naming *naming, struct reference *references, size_t count)
{
    naming->frames.count = naming->unplaced = 0;
    sym_arena_free(&naming->arena);
    int error = 0;
    bool interrupted = false;
    for (struct call call = {0}; !error && (call.index += call.count) < count;) {
        pass_inlined(&call, references, count);
        call.references = &references[call.index];
        call.binary = naming->placer.binaries.items[call.index];
        call.count = 1;
        while (call.index + call.count < count &&
               is_around(call.references, &call.references[call.count]))
            call.count++;
        bool signal = !interrupted && is_signal_frame(&naming->placer, &call);
        if ((signal || interrupted) && call.references->kind == SYM_ADDRESS_RETURN)
            call.references->kind = SYM_ADDRESS_EXACT;
        interrupted = signal;
        error = add_call(naming, &call);
    }
    return error;
}

void naming_free(struct naming *naming)
{
    sym_vector_free(&naming->placer.binaries);
    sym_vector_free(&naming->frames);
    sym_map_free(&naming->warned);
    sym_arena_free(&naming->arena);
}
