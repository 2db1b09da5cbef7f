#include "frames.h"

#include "jvm.h"
#include "shapes.h"
#include "sites.h"

/* The call stub's frame holds saved registers and up to 255 arguments, which an adapter may copy.
 */
#define MAX_CALL_STUB_FRAME 8192
#define INTERPRETED_REACH 16384

bool walker_read(struct walker *walker, uint64_t address, uint64_t *value)
{
    const struct target *target = &walker->jvm->target;
    if (address < walker->frame.sp)
        return false;
    bool read = !target->host->read(target->process, address, value, 8, SYM_READ_CAPTURED);
    walker->off_the_copy |= !read;
    return read;
}

uint64_t walker_register(struct walker *walker, unsigned number)
{
    struct sym_registers *registers = &walker->step->registers;
    if (!sym_register_known(registers, number))
        walker->jvm->target.host->recover_registers(walker->walk, registers);
    return sym_register_known(registers, number) ? registers->value[number] : 0;
}

int walker_emit(struct walker *walker, struct sym_location location)
{
    return walker->jvm->target.host->emit(walker->walk, location, 0);
}

bool frame_follow(struct walker *walker, const struct sym_step_frame *frame,
                  struct sym_code_rule rule, struct sym_step_frame *caller)
{
    if (!shape_is_known(rule))
        return false;
    uint32_t reason = walker->jvm->target.host->apply_rule(walker->walk, &rule, frame, caller);
    walker->off_the_copy |=
        reason == SYM_REASON_STACK_COPY_EXHAUSTED || reason == SYM_REASON_MEMORY_UNREADABLE;
    return !reason;
}

const struct method *frame_method(struct walker *walker, const struct sym_step_frame *frame,
                                  uint32_t *index)
{
    uint64_t address, bytecode;
    uint64_t bytecode_at = frame->fp - 8 * (uint64_t)walker->jvm->layout.bytecode_slot;
    if (frame->fp % 8 || frame->fp <= frame->sp || bytecode_at < frame->sp ||
        !walker_read(walker, frame->fp - 8 * (uint64_t)SLOT_METHOD, &address) ||
        !walker_read(walker, bytecode_at, &bytecode))
        return NULL;
    const struct method *method = method_at(walker->jvm, address);
    *index = 0;
    if (!method || method->is_native)
        return method;
    /* While it collects, JDK 8 turns the pointer into an index. */
    uint64_t offset = bytecode <= UINT16_MAX ? bytecode : bytecode - method->code;
    *index = (uint32_t)offset;
    return offset < method->identity.code_size ? method : NULL;
}

/* Where the stack copy or the VM's memory gives out, nothing speaks against a frame. */
static bool interpreted_frame_is_sound(struct walker *walker, const struct sym_step_frame *frame)
{
    struct walker trial = *walker;
    uint32_t index;
    trial.off_the_copy = false;
    if (frame->fp <= frame->sp || frame->fp - frame->sp > MAX_INTERPRETED_FRAME)
        return false;
    return frame_method(&trial, frame, &index) || trial.off_the_copy || walker->jvm->history.gone ||
           !history_is_calm(&walker->jvm->history);
}

/* Between the two lie only the callee's arguments and the frame's own words. So the first place
 * that holds a return address, a method and a stack pointer of about this height is the frame's. */
bool frame_find_interpreted(struct walker *walker, struct sym_step_frame *frame)
{
    struct walker trial = *walker;
    struct sym_step_frame found = *frame;
    uint64_t fixed_part = 8 * (uint64_t)walker->jvm->layout.bytecode_slot, pc, last_sp;
    uint32_t index;
    for (found.fp = frame->sp + fixed_part; found.fp - frame->sp < INTERPRETED_REACH;
         found.fp += 8) {
        if (!walker_read(&trial, found.fp + 8, &pc) ||
            !walker_read(&trial, found.fp - 8 * (uint64_t)SLOT_LAST_SP, &last_sp))
            break;
        if ((int64_t)last_sp < 0) /* since JDK 22, in words from the frame pointer */
            last_sp = found.fp + 8 * last_sp;
        if (last_sp + 8 >= frame->sp && last_sp < found.fp &&
            code_heap_at(&walker->jvm->code_heaps, pc) && frame_method(&trial, &found, &index)) {
            frame->fp = found.fp;
            return true;
        }
    }
    return false;
}

static bool is_native_return(const struct target *target, uint64_t pc)
{
    struct sym_mapping mapping = {.size = sizeof mapping};
    return !target->host->mapping_at(target->process, pc, &mapping) &&
           (mapping.flags & SYM_MAPPING_EXECUTABLE) &&
           target->host->follows_call(target->process, pc);
}

bool frame_is_sound(struct walker *walker, struct sym_step_frame frame, bool by_method,
                    unsigned depth)
{
    struct jvm *jvm = walker->jvm;
    for (;; by_method = true) {
        if (frame.pc == jvm->call_stub_return)
            return frame.fp > frame.sp && frame.fp - frame.sp < MAX_CALL_STUB_FRAME;
        if (interpreter_holds(&jvm->interpreter, frame.pc))
            return interpreted_frame_is_sound(walker, &frame);
        if (!code_heap_at(&jvm->code_heaps, frame.pc))
            return !by_method && is_native_return(&jvm->target, frame.pc);
        uint32_t reason;
        const struct site *site = site_at(jvm, frame.pc, false, &reason);
        if (!site || site->kind == SITE_IMPOSSIBLE)
            return false;
        if (site->kind == SITE_RETURN_BARRIER || site->kind == SITE_UNDESCRIBED)
            return !by_method || site->blob->kind != BLOB_COMPILED || jvm->history.gone;
        struct walker trial = *walker;
        struct sym_step_frame callee = frame;
        /* Compiled frames are aligned. */
        if (frame.sp % 16)
            return false;
        if (!depth-- || !frame_follow(&trial, &callee, site->expected, &frame))
            return true;
    }
}

static bool runs_continuations(struct walker *walker, const struct sym_step_frame *frame)
{
    struct jvm *jvm = walker->jvm;
    uint32_t unused;
    if (interpreter_holds(&jvm->interpreter, frame->pc)) {
        const struct method *method = frame_method(walker, frame, &unused);
        return method && method->runs_continuations;
    }
    uint64_t pc = frame->pc;
    const struct site *site = site_at(jvm, pc, false, &unused);
    if (site && site->kind == SITE_DEOPTIMISED &&
        walker_read(walker, frame->sp + site->blob->original_pc_offset, &pc))
        site = site_at(jvm, pc, false, &unused);
    return site && site->kind == SITE_CALL && site->runs_continuations;
}

/* The VM finds this frame through the thread's own record, which has changed since the sample. */
bool frame_find_carrier(struct walker *walker, uint64_t reach, struct sym_step_frame *carrier)
{
    for (uint64_t height = 16; height <= reach; height += 8) {
        if (!frame_follow(walker, &walker->frame, shape_of_height(height), carrier))
            return false;
        struct walker trial = *walker;
        if (code_heap_at(&walker->jvm->code_heaps, carrier->pc) &&
            runs_continuations(&trial, carrier) && frame_is_sound(&trial, *carrier, true, 2))
            return true;
    }
    return false;
}
