#include "holders.h"

#define CALLS_MAX 65536 /* in all states together */
#define STATES_MAX 1024

struct search {
    struct runtime *runtime;
    const struct sym_sample *sample;
    bool late; /* the states were read after the thread ran on */
    int error;
};

static void read_calls(struct search *search, struct state *state, uint64_t address)
{
    struct runtime *runtime = search->runtime;
    state->first = runtime->calls.count;
    while (!state->gap && !search->error &&
           address != state->address + offsetof(struct lua_state, base_call)) {
        struct call call = {.address = address};
        if (runtime->calls.count == CALLS_MAX)
            state->gap = SYM_REASON_TOO_DEEP;
        else if (!read_volatile(runtime, address, &call.info, sizeof call.info))
            state->gap = reason_unread(search->sample);
        else if (!sym_vector_push(&runtime->calls, call))
            search->error = SYM_ENOMEM;
        address = call.info.previous;
    }
    state->unclaimed = state->end = runtime->calls.count;
}

/* The index of the running state that a register points to, or NONE. */
static size_t state_in(struct search *search, const struct holder *holder, unsigned number)
{
    struct runtime *runtime = search->runtime;
    uint64_t address = holder->registers.value[number];
    if (!sym_register_known(&holder->registers, number) || address % 8 ||
        address < LOWEST_POINTER || address >= HIGHEST_POINTER)
        return NONE;
    for (size_t i = 0; i < runtime->states.count; i++)
        if (runtime->states.items[i].address == address)
            return i;

    struct lua_state read;
    int result =
        runtime->host->read(runtime->process, address, &read, sizeof read, SYM_READ_VOLATILE);
    if (result < 0 || read.tag != TAG_STATE || read.base_call.previous ||
        !(read.base_call.flags & CALL_C) || (read.status && !read.error_jump) ||
        runtime->states.count == STATES_MAX)
        return NONE;
    search->late |= result == SYM_READ_WAS_LATE;
    struct state state = {.address = address, .error_jump = read.error_jump, .next = NONE};
    read_calls(search, &state, read.call);
    if (sym_vector_push(&runtime->states, state))
        return runtime->states.count - 1;
    search->error = SYM_ENOMEM;
    return NONE;
}

static bool is_in_register(const struct holder *holder, uint64_t value)
{
    for (unsigned number = 0; number < SYM_REGISTER_PC; number++)
        if (holder->registers.value[number] == value &&
            sym_register_known(&holder->registers, number))
            return true;
    return false;
}

static bool is_lua(const struct runtime *runtime, size_t call)
{
    return !(runtime->calls.items[call].info.flags & CALL_C);
}

static void claim(struct runtime *runtime, struct holder *holder, size_t state, size_t call)
{
    holder->state = state;
    holder->call = runtime->states.items[state].unclaimed = call;
}

/* `may_be_between` says that the holder may be between two calls, and so point to neither. */
static void match_execute(struct search *search, struct holder *holder, bool may_be_between)
{
    struct runtime *runtime = search->runtime;
    size_t seen = NONE, waiting = NONE;
    for (unsigned number = 0; number < SYM_REGISTER_PC; number++) {
        size_t index = state_in(search, holder, number);
        if (index == NONE)
            continue;
        const struct state *state = &runtime->states.items[index];
        for (size_t call = state->first; call < state->unclaimed; call++) {
            if (is_lua(runtime, call) &&
                is_in_register(holder, runtime->calls.items[call].address)) {
                claim(runtime, holder, index, call);
                return;
            }
        }
        seen = index;
        if (state->first < state->unclaimed && is_lua(runtime, state->first))
            waiting = index;
    }
    /* A return unlinks its call before the register follows. If the call was the holder's last,
     * nothing is missing. */
    if (seen == NONE || !may_be_between || search->late || runtime->states.items[seen].gap)
        holder->gap = reason_unread(search->sample);
    else if (waiting != NONE)
        claim(runtime, holder, waiting, runtime->states.items[waiting].first);
}

/* The resumed state is the one whose errors would be caught below this frame. */
static void match_resume(struct search *search, struct holder *holder, uint64_t lowest_sp)
{
    for (unsigned number = 0; number < SYM_REGISTER_PC && holder->state == NONE; number++) {
        size_t index = state_in(search, holder, number);
        struct state *state = index == NONE ? NULL : &search->runtime->states.items[index];
        if (state && !state->has_resume && state->error_jump >= lowest_sp &&
            state->error_jump < holder->sp) {
            state->has_resume = true;
            holder->state = index;
        }
    }
}

int holders_find(struct runtime *runtime, sym_walk *walk)
{
    const struct sym_host *host = runtime->host;
    runtime->holders.count = runtime->states.count = runtime->calls.count = 0;
    size_t count;
    const struct sym_native_frame *frames = host->native_frames(walk, &count);
    for (size_t i = 0; i < count; i++) {
        bool is_resume = is_within(runtime->binary.resume, &frames[i]);
        if (!is_resume && !is_within(runtime->binary.execute, &frames[i]))
            continue;
        struct holder holder = {
            .sp = frames[i].sp, .is_resume = is_resume, .is_leaf = !i, .state = NONE};
        int error = host->native_registers(walk, i, &holder.registers);
        if (error || !sym_vector_push(&runtime->holders, holder))
            return error ? error : SYM_ENOMEM;
    }

    /* From the root, because in its first and last instructions a holder has an outer one's values
     * in its registers. */
    struct search search = {.runtime = runtime, .sample = host->sample(walk)};
    struct holder *holders = runtime->holders.items;
    bool all_matched = true;
    for (size_t i = runtime->holders.count; i--;) {
        if (!holders[i].is_resume)
            match_execute(&search, &holders[i], all_matched && !i);
        all_matched &= !holders[i].gap;
    }
    for (size_t i = 0; i < runtime->holders.count; i++)
        if (holders[i].is_resume)
            match_resume(&search, &holders[i], frames[0].sp);
    return search.error;
}
