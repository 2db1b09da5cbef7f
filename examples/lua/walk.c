/* The `walk` hook: one thread's Lua frames, each anchored in the machine's frame that runs it. */
#include "frames.h"
#include "functions.h"

#include <libsym/kit/text.h>

#define CACHED_MAX 65536 /* entries in each cache, before it starts afresh */

static bool is_machinery(struct runtime *runtime, uint64_t address)
{
    static const char *const prefixes[] = {"luaD_", "luaV_execute", "lua_callk", "lua_pcallk",
                                           "lua_resume"};
    uint64_t known = sym_map_get(&runtime->machinery, address);
    if (known)
        return known == 2;
    const struct sym_host *host = runtime->host;
    struct sym_symbol symbol;
    /* With no name, a frame of the interpreter tells a reader nothing. */
    bool found = host->symbol_at(host->context, runtime->binary.object, address, &symbol) != 0;
    for (size_t i = 0; !found && i < SYM_COUNT(prefixes); i++)
        found = sym_starts_with(symbol.name, prefixes[i]);
    sym_map_put(&runtime->machinery, address, found ? 2 : 1); /* only a cache */
    return found;
}

/* Flags the interpreter's own frames. One that can't be read gets a gap instead. */
static int review_native(struct runtime *runtime, sym_walk *walk)
{
    size_t count;
    struct sym_native_frame *frames = runtime->host->native_frames(walk, &count);
    for (size_t i = 0; i < count; i++) {
        struct sym_location *location = &frames[i].location;
        if (location->object != runtime->binary.object)
            continue;
        if (!runtime->binary.supported)
            return runtime->host->emit(walk, sym_location_gap(SYM_REASON_UNSUPPORTED_RUNTIME),
                                       frames[i].sp);
        if (is_machinery(runtime, location->value - !!(location->flags & SYM_LOCATION_RETURN)))
            location->flags |= SYM_FRAME_INTERNAL;
    }
    return 0;
}

static int emit_gap(struct runtime *runtime, sym_walk *walk, uint32_t reason, uint64_t anchor)
{
    return runtime->host->emit(walk, sym_location_gap(reason), anchor);
}

static uint16_t flags_of(const struct runtime *runtime, size_t call)
{
    return runtime->calls.items[call].info.flags;
}

/* A luaV_execute runs the calls from its current one to the one that it was called for. */
static int emit_execute(struct runtime *runtime, sym_walk *walk, struct state *state,
                        const struct holder *holder)
{
    /* Lua calls inside its current one have either not begun, or just been ended by an error. But
     * between two holders, only C may lie. */
    size_t call = holder->call;
    int error = 0;
    for (size_t i = state->next; !error && i < call; i++) {
        if (!(flags_of(runtime, i) & CALL_C)) {
            error = emit_gap(runtime, walk, SYM_REASON_INCONSISTENT_RUNTIME, holder->sp);
            break;
        }
    }
    if (call > (state->next == NONE ? state->first : state->next) &&
        flags_of(runtime, call - 1) & CALL_C)
        call--;
    for (bool done = false; !error && !done; call++) {
        if (call == state->end) {
            error = emit_gap(runtime, walk,
                             state->gap ? state->gap : SYM_REASON_INCONSISTENT_RUNTIME, holder->sp);
            break;
        }
        error = frame_emit(runtime, walk, state, call, holder);
        done = flags_of(runtime, call) & CALL_FRESH;
    }
    state->next = call;
    return error;
}

/* The calls that no luaV_execute runs: those of a coroutine that lost theirs by yielding. */
static int emit_rest(struct runtime *runtime, sym_walk *walk, struct state *state,
                     const struct holder *holder)
{
    size_t call = state->next;
    if (call == NONE) {
        /* It is running a continuation in C, or else no call has begun. */
        call = state->first;
        if (call < state->end && !(flags_of(runtime, call) & CALL_C))
            call = state->end;
    }
    int error = 0;
    bool any = call < state->end;
    for (; !error && call < state->end; call++)
        error = frame_emit(runtime, walk, state, call, holder);
    state->next = state->end;
    return !error && any && state->gap ? emit_gap(runtime, walk, state->gap, holder->sp) : error;
}

/* Whether some of the state's calls of Lua are left, with no holder after this one to take them. */
static bool is_stranded(const struct runtime *runtime, size_t holder)
{
    size_t index = runtime->holders.items[holder].state;
    while (++holder < runtime->holders.count)
        if (runtime->holders.items[holder].state == index)
            return false;
    const struct state *state = &runtime->states.items[index];
    for (size_t call = state->next; call < state->end; call++)
        if (!(flags_of(runtime, call) & CALL_C))
            return true;
    return false;
}

static int emit_holders(struct runtime *runtime, sym_walk *walk)
{
    int error = 0;
    struct state *outermost = NULL;
    for (size_t i = 0; !error && i < runtime->holders.count; i++) {
        const struct holder *holder = &runtime->holders.items[i];
        outermost = holder->state == NONE ? NULL : &runtime->states.items[holder->state];
        if (holder->gap)
            error = emit_gap(runtime, walk, holder->gap, holder->sp);
        else if (outermost && holder->is_resume)
            error = emit_rest(runtime, walk, outermost, holder);
        else if (outermost)
            error = emit_execute(runtime, walk, outermost, holder);
        if (!error && outermost && i + 1 < runtime->holders.count && is_stranded(runtime, i))
            error = emit_gap(runtime, walk, reason_unread(runtime->host->sample(walk)), holder->sp);
    }
    /* If the machine's stack broke, the calls beyond are still known. With no anchor, the host puts
     * them past a gap. */
    return !error && outermost ? emit_rest(runtime, walk, outermost, &(struct holder){0}) : error;
}

int runtime_walk(void *attached, sym_walk *walk)
{
    struct runtime *runtime = attached;
    if (runtime->functions.count > CACHED_MAX || runtime->objects.count > CACHED_MAX)
        functions_forget(runtime);
    int error = review_native(runtime, walk);
    if (error || !runtime->binary.supported)
        return error;
    error = holders_find(runtime, walk);
    return error ? error : emit_holders(runtime, walk);
}
