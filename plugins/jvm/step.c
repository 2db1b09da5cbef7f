#include "step.h"

#include "carriers.h"
#include "shapes.h"
#include "sites.h"

/* The stack arguments of a virtual thread's oldest thawed frame, and the carrier's record of it. */
#define CARRIER_REACH 4096
#define THAWING_REACH 65536

static enum sym_trust trust_in(const struct jvm *jvm, const struct blob *blob)
{
    return blob_is_method(blob)
               ? history_trust_code(&jvm->history, &blob->seen, (uint32_t)blob->identity.compile_id)
               : SYM_TRUST_SURE;
}

static int emit_site(struct jvm *jvm, sym_walk *walk, const struct site *site)
{
    uint32_t flags = sym_trust_flags(trust_in(jvm, site->blob));
    int error = 0;
    for (size_t i = 0; !error && i < site->count; i++) {
        struct sym_location location = site->frames[i];
        location.flags |= flags;
        error = jvm->target.host->emit(walk, location, 0);
    }
    return error;
}

static int emit_unnamed(struct jvm *jvm, sym_walk *walk, uint64_t pc, bool exact, uint32_t reason)
{
    uint32_t object = jvm_intern(
        jvm, (struct sym_function){.language = "java", .kind = SYM_KIND_JIT, .reason = reason});
    struct sym_location location = {pc, object, exact ? 0 : SYM_LOCATION_RETURN};
    return jvm->target.host->emit(walk, location, 0);
}

/* NULL unless the site is known to be what was sampled. */
static struct site *trusted_site(struct jvm *jvm, uint64_t pc, bool exact, uint32_t *reason)
{
    struct site *site = site_at(jvm, pc, exact, reason);
    if (!site || (site->kind != SITE_IMPOSSIBLE && trust_in(jvm, site->blob) != SYM_TRUST_NONE))
        return site;
    *reason = trust_in(jvm, site->blob) == SYM_TRUST_SURE ? SYM_REASON_BAD_FRAME
                                                          : SYM_REASON_CODE_UNLOADED;
    return NULL;
}

static bool try_rule(struct walker *walker, const struct site *site, struct sym_code_rule rule,
                     unsigned proof)
{
    /* A wrong rule may point anywhere, so only the expected one shows that the copy is too short.
     */
    struct walker trial = *walker;
    return frame_follow(&trial, &walker->frame, rule, &walker->caller) &&
           frame_is_sound(&trial, walker->caller, blob_is_method(site->blob), proof);
}

static bool guess_caller(struct walker *walker, const struct site *site)
{
    const struct jvm_machine *machine = walker->jvm->machine;
    /* A link register that leads back into this code may be left over from a call that it made. */
    bool may_lack_frame =
        walker->exact && walker->frame.link - site->begin > site->end - site->begin;
    const struct sym_code_rule guesses[] = {may_lack_frame ? machine->no_frame : shape_of_height(0),
                                            shape_of_height(site->blob->frame_size),
                                            shape_of_height(16), shape_of_frame_pointer()};
    /* A compiled method's frame pointer may still be that of an interpreted frame far above. */
    size_t count = SYM_COUNT(guesses) - (site->blob->kind == BLOB_COMPILED);
    walker->step->guessed = true;
    for (size_t i = 0; i < count; i++)
        if (try_rule(walker, site, guesses[i], GUESS_PROOF))
            return true;
    /* The stubs that pass an exception on hold its return address in a register. */
    if (!walker->exact || site->blob->kind != BLOB_STUB)
        return false;
    walker->caller = walker->frame;
    walker->caller.pc = walker_register(walker, machine->thrown_at_register);
    return frame_is_sound(walker, walker->caller, true, GUESS_PROOF);
}

/* In a method that never stops for the VM, Graal may keep its caller's frame pointer in any
 * register. The slot then holds whatever an earlier call left there. */
static void check_frame_pointer(struct walker *walker)
{
    struct sym_step_frame *caller = &walker->caller;
    if (interpreter_holds(&walker->jvm->interpreter, caller->pc))
        walker->step->guessed |= !frame_find_interpreted(walker, caller);
    else if (caller->pc == walker->jvm->call_stub_return)
        walker->step->guessed |= caller->fp != walker->frame.fp;
}

static bool find_caller(struct walker *walker, struct site *site)
{
    if (site->blob->kind == BLOB_ADAPTER)
        return walker->jvm->machine->leave_adapter(walker);
    bool followed = frame_follow(walker, &walker->frame, site->expected, &walker->caller);
    if (followed && walker->jvm->options.jvmci && site->blob->kind == BLOB_COMPILED)
        check_frame_pointer(walker);
    if (followed && frame_is_sound(walker, walker->caller, blob_is_method(site->blob), USUAL_PROOF))
        return true;
    if (walker->off_the_copy)
        return false;
    struct sym_code_rule analysis =
        site_analysis(walker->jvm, site, walker->frame.pc, walker->exact);
    return try_rule(walker, site, analysis, USUAL_PROOF) || guess_caller(walker, site);
}

static int cross_to_carrier(struct walker *walker, uint64_t reach)
{
    if (!frame_find_carrier(walker, reach, &walker->caller))
        return SYM_REASON_FROZEN_FRAMES;
    carrier_name_by_stack(walker);
    return walker_emit(walker, sym_location_gap(SYM_REASON_FROZEN_FRAMES));
}

/* The VM and its launcher, whose frames lead from a thread's start, or from JNI, into Java. */
static int is_machinery(void *runtime, uint32_t object)
{
    struct jvm *jvm = runtime;
    const struct sym_host *host = jvm->target.host;
    struct sym_symbol symbol;
    if (object == jvm->target.libjvm.object)
        return true;
    if (object != jvm->launcher && object != jvm->not_launcher)
        *(host->find_export(host->context, object, "JLI_Launch", &symbol) ? &jvm->not_launcher
                                                                          : &jvm->launcher) =
            object;
    return object == jvm->launcher;
}

static int leave_call_stub(struct walker *walker, const struct site *site)
{
    if (!frame_follow(walker, &walker->frame, site->expected, &walker->caller))
        return SYM_REASON_BAD_FRAME;
    walker->jvm->target.host->fold_callers(walker->walk, is_machinery, walker->jvm);
    return 0;
}

static int leave_site(struct walker *walker, struct site *site)
{
    struct jvm *jvm = walker->jvm;
    if (site->thaws)
        return cross_to_carrier(walker, THAWING_REACH);
    if (site->kind == SITE_CALL)
        return frame_follow(walker, &walker->frame, site->expected, &walker->caller) &&
                       code_heap_at(&jvm->code_heaps, walker->caller.pc)
                   ? 0
                   : SYM_REASON_BAD_FRAME;
    if (walker->frame.pc == jvm->call_stub_return)
        return leave_call_stub(walker, site);
    bool found = find_caller(walker, site);
    /* The frames that the deoptimiser pushes hold stale words until it has filled them. */
    if (site->blob->kind == BLOB_DEOPTIMISER &&
        (!found || walker->step->guessed ||
         interpreter_holds(&jvm->interpreter, walker->caller.pc)))
        return SYM_REASON_INCONSISTENT_RUNTIME;
    if (found)
        return 0;
    return jvm->history.gone ? SYM_REASON_MEMORY_UNREADABLE : SYM_REASON_NO_UNWIND_INFO;
}

/* Emits the frame and finds its caller. Returns 0, an error, or why there is a gap. */
static int step_blob(struct walker *walker)
{
    struct jvm *jvm = walker->jvm;
    uint32_t reason = SYM_REASON_BAD_FRAME;
    struct site *site = trusted_site(jvm, walker->frame.pc, walker->exact, &reason);
    if (site && site->kind == SITE_DEOPTIMISED) {
        const struct blob *blob = site->blob;
        uint64_t original;
        reason = SYM_REASON_BAD_FRAME;
        site = walker_read(walker, walker->frame.sp + blob->original_pc_offset, &original) &&
                       original - blob->code <= blob->code_end - blob->code
                   ? trusted_site(jvm, original, false, &reason)
                   : NULL;
    }
    if (!site) {
        int error = emit_unnamed(jvm, walker->walk, walker->frame.pc, walker->exact, reason);
        return error ? error : (int)reason;
    }
    if (site->kind == SITE_RETURN_BARRIER)
        return cross_to_carrier(walker, CARRIER_REACH);
    walker->in_routine = site->blob->kind == BLOB_ROUTINES;
    int error = emit_site(jvm, walker->walk, site);
    int result = error ? error : leave_site(walker, site);
    if (!result && site->enters_continuation && !walker->exact)
        carrier_name_by_stack(walker);
    return result;
}

int step_give_up(struct jvm *jvm, sym_walk *walk, const struct sym_step *step, uint32_t reason,
                 bool emitted)
{
    const struct sym_host *host = jvm->target.host;
    uint64_t pc = step->frame.pc;
    int error = 0;
    if (!emitted &&
        host->emit_from_perf_map(walk, pc, step->exact ? SYM_ADDRESS_EXACT : SYM_ADDRESS_RETURN))
        error = emit_unnamed(jvm, walk, pc, step->exact, reason);
    if (!error)
        error = host->emit(walk, sym_location_gap(reason), 0);
    return error ? error : SYM_STEP_END;
}

int step_frame(struct jvm *jvm, sym_walk *walk, struct sym_step *step)
{
    struct walker walker = {
        .jvm = jvm, .walk = walk, .step = step, .frame = step->frame, .exact = step->exact};
    if (!code_heap_at(&jvm->code_heaps, walker.frame.pc))
        return SYM_STEP_NOT_MINE;
    history_turn_to(jvm, jvm->target.host->sample(walk));
    int result = interpreter_holds(&jvm->interpreter, walker.frame.pc) ? interpreter_step(&walker)
                                                                       : step_blob(&walker);
    if (result < 0)
        return result;
    if (result && walker.off_the_copy)
        result =
            jvm->history.stopped ? SYM_REASON_MEMORY_UNREADABLE : SYM_REASON_STACK_COPY_EXHAUSTED;
    if (result)
        return step_give_up(jvm, walk, step, (uint32_t)result, true);

    /* The interpreter calls routines that keep to the C convention, and relies on it. */
    if (walker.in_routine && interpreter_holds(&jvm->interpreter, walker.caller.pc))
        step->preserved = jvm->machine->kept_by_routines;
    step->frame = walker.caller;
    return SYM_STEP_FRAME;
}

int step_describe(struct jvm *jvm, sym_walk *walk, uint64_t address, uint32_t kind)
{
    const struct sym_host *host = jvm->target.host;
    if (!code_heap_at(&jvm->code_heaps, address))
        return SYM_ENOENT;
    if (interpreter_holds(&jvm->interpreter, address))
        return host->emit(walk, sym_location_line(jvm_intern(jvm, interpreter_function()), 0, 0),
                          0);
    history_turn_to(jvm, host->sample(walk));
    uint32_t reason = 0;
    bool exact = kind != SYM_ADDRESS_RETURN;
    const struct site *site = trusted_site(jvm, address, exact, &reason);
    if (site)
        return emit_site(jvm, walk, site);
    return host->emit_from_perf_map(walk, address, kind)
               ? emit_unnamed(jvm, walk, address, exact, reason)
               : 0;
}
