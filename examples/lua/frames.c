#include "frames.h"

#include "functions.h"

#include <libsym/kit/text.h>

/* A call of a Lua function. */
struct site {
    const struct function *function; /* NULL if it is not known */
    uint32_t pc;                     /* of the instruction that last called anything */
};

/* SYM_EMISMATCH if the call is half made: a return or a tail call is overwriting its function. */
static int find_site(struct runtime *runtime, sym_walk *walk, const struct call_info *call,
                     struct site *site)
{
    struct value closure;
    uint64_t proto;
    const struct function *function;
    if (!read_volatile(runtime, call->function, &closure, sizeof closure))
        return SYM_EFAULT;
    if (closure.tag != VALUE_CLOSURE)
        return SYM_EMISMATCH;
    if (!read_volatile(runtime, closure.pointer + CLOSURE_PROTO, &proto, sizeof proto))
        return SYM_EFAULT;
    int error = function_find(runtime, runtime->host->sample(walk), proto, &function);
    if (error)
        return error;
    uint64_t next = (call->saved_pc - function->proto.code) / 4;
    if (next > function->proto.code_count)
        return SYM_EMISMATCH;
    *site = (struct site){function, next ? (uint32_t)next - 1 : 0};
    return 0;
}

/* The running function saves its pc only when it calls, so in a loop of arithmetic the saved one is
 * stale. The true one is in a register, just past its instruction. 0 if that leaves a doubt. */
static uint32_t running_line(const struct function *function, const struct holder *holder)
{
    uint32_t line = 0;
    for (unsigned number = 0; number < SYM_REGISTER_PC; number++) {
        uint64_t next = (holder->registers.value[number] - function->proto.code) / 4;
        if (!sym_register_known(&holder->registers, number) || next > function->proto.code_count)
            continue;
        uint32_t found = function->lines[next ? next - 1 : 0];
        if ((line && found != line) || (holder->is_leaf && function->jumped_to[next]))
            return 0;
        line = found;
    }
    return line;
}

/* `callee` is NULL for a C function, and `object` is 0 if that has no name. */
static int intern(struct runtime *runtime, const struct function *callee, struct site caller,
                  uint32_t *object)
{
    uint64_t key = sym_plan_mix(1, callee ? callee->digest : 0);
    if (caller.function)
        key = sym_plan_mix(sym_plan_mix(key, caller.function->digest), caller.pc);
    uint64_t known = sym_map_get(&runtime->objects, key);
    *object = (uint32_t)known;
    if (known)
        return 0;

    char name[STRING_MAX + 32], place[STRING_MAX + 16];
    struct sym_function description = {
        .size = sizeof description, .name = name, .language = "lua", .kind = SYM_KIND_STUB};
    bool named = caller.function && name_of_callee(runtime, caller.function, caller.pc, name) &&
                 function_lives(runtime, caller.function);
    if (callee) {
        snprintf(place, sizeof place, "%s:%u", sym_base_name(callee->file),
                 callee->proto.first_line);
        if (!named)
            snprintf(name, sizeof name, "function <%s>", place);
        if (!callee->proto.first_line)
            description.name = "main chunk";
        description.raw = place;
        description.file = callee->file;
        description.kind = SYM_KIND_INTERPRETED;
    }
    const struct sym_host *host = runtime->host;
    int error = callee || named ? host->intern(host->context, &description, object) : 0;
    if (!error)
        sym_map_put(&runtime->objects, key, UINT64_C(1) << 32 | *object); /* only a cache */
    return error;
}

static int emit_unloaded(struct runtime *runtime, sym_walk *walk, uint64_t anchor)
{
    const struct sym_host *host = runtime->host;
    struct sym_function unloaded = {.size = sizeof unloaded,
                                    .language = "lua",
                                    .kind = SYM_KIND_INTERPRETED,
                                    .reason = SYM_REASON_CODE_UNLOADED};
    uint32_t object;
    int error = host->intern(host->context, &unloaded, &object);
    return error ? error : host->emit(walk, sym_location_line(object, 0, 0), anchor);
}

int frame_emit(struct runtime *runtime, sym_walk *walk, const struct state *state, size_t call,
               const struct holder *holder)
{
    const struct sym_host *host = runtime->host;
    const struct call_info *info = &runtime->calls.items[call].info;
    bool is_innermost = call == state->first;
    struct site site = {0}, caller = {0};
    int error = info->flags & CALL_C ? 0 : find_site(runtime, walk, info, &site);
    if (error == SYM_ENOENT)
        return emit_unloaded(runtime, walk, holder->sp);
    if (error == SYM_EMISMATCH && is_innermost) /* it has as good as returned */
        return 0;
    if (error == SYM_EMISMATCH || error == SYM_EFAULT)
        return host->emit(walk, sym_location_gap(reason_unread(host->sample(walk))), holder->sp);

    const struct call_info *outer =
        call + 1 < state->end ? &runtime->calls.items[call + 1].info : NULL;
    if (!error && outer && !(info->flags & CALL_TAIL) &&
        !(outer->flags & (CALL_C | CALL_IN_HOOK | CALL_FINALIZING)) &&
        find_site(runtime, walk, outer, &caller) == SYM_ENOMEM)
        error = SYM_ENOMEM;
    uint32_t object;
    if (error || (error = intern(runtime, site.function, caller, &object)) || !object)
        return error;
    uint32_t line = !site.function ? 0
                    : is_innermost ? running_line(site.function, holder)
                                   : site.function->lines[site.pc];
    return host->emit(walk, sym_location_line(object, line, 0), holder->sp);
}
