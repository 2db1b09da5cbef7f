#include "states.h"

#include "objects.h"

/* From its member `locked` on, the GIL is two words, and twice a condition variable and a mutex. */
#define GIL_TAIL_SIZE (16 + 2 * (48 + 48))

static bool read_word(struct reader *reader, uint64_t address, uint64_t *word)
{
    return reader_read(reader, address, word, sizeof *word);
}

uint64_t reader_note(struct reader *reader, uint64_t number)
{
    struct sym_reader sample = reader_in(reader->runtime, SYM_READ_CAPTURED);
    return sym_read_u64(&sample, SYM_PLAN_NOTE_ADDRESS(number));
}

static uint64_t optional_word(const void *structure, int32_t offset)
{
    return offset ? word_in(structure, offset) : 0;
}

static bool read_state(struct reader *reader, uint64_t address, struct state *state)
{
    const struct layout *layout = &reader->runtime->binary.layout;
    uint8_t bytes[STRUCT_MAX];
    if (!reader_read(reader, address, bytes, reader->runtime->binary.state_span))
        return false;
    *state = (struct state){
        .address = address,
        .interpreter = word_in(bytes, layout->state_interp),
        .next = word_in(bytes, layout->state_next),
        .thread_id = word_in(bytes, layout->state_thread_id),
        .frame = optional_word(bytes, layout->state_frame),
        .cframe = optional_word(bytes, layout->state_cframe),
        .base_frame = optional_word(bytes, layout->state_base_frame),
        .native_id = (int32_t)optional_word(bytes, layout->state_native_id),
    };
    state->has_frames = layout->state_frame
                            ? state->frame && state->frame != state->base_frame
                            : state->cframe && state->cframe != address + layout->state_root_cframe;
    return true;
}

bool states_next(struct state_iterator *iterator, struct state *state)
{
    struct reader *reader = iterator->reader;
    const struct binary *binary = &reader->runtime->binary;
    while (!iterator->next || iterator->states_seen++ >= THREADS_MAX ||
           !read_state(reader, iterator->next, state) ||
           state->interpreter != iterator->interpreter) {
        uint64_t link = iterator->interpreter
                            ? iterator->interpreter + binary->layout.interp_next
                            : binary->runtime + binary->layout.runtime_interpreters;
        if (iterator->interpreters_seen++ >= INTERPRETERS_MAX ||
            !read_word(reader, link, &iterator->interpreter) || !iterator->interpreter ||
            !read_word(reader, iterator->interpreter + binary->layout.interp_threads,
                       &iterator->next))
            return false;
    }
    iterator->next = state->next;
    return true;
}

/* A thread is known by its thread pointer, or else by its ID. */
struct identity {
    uint64_t thread_pointer;
    int32_t native_id;
};

static bool is_of(const struct state *state, struct identity thread)
{
    return state->has_frames &&
           (thread.thread_pointer ? thread.thread_pointer - state->thread_id < THREAD_ID_REACH
                                  : thread.native_id && state->native_id == thread.native_id);
}

/* Before 3.11 a state lacks the thread's ID. The main thread's pointer is on record, and any other
 * thread's is the nearest above its stack. */
static uint64_t infer_thread_pointer(struct reader *reader, bool is_main, uint64_t stack_address)
{
    const struct binary *binary = &reader->runtime->binary;
    uint64_t nearest = 0;
    if (is_main)
        return read_word(reader, binary->runtime + binary->layout.runtime_main_thread, &nearest)
                   ? nearest
                   : 0;
    struct state_iterator iterator = {.reader = reader};
    struct state state;
    while (stack_address && states_next(&iterator, &state))
        if (state.thread_id > stack_address && (!nearest || state.thread_id < nearest))
            nearest = state.thread_id;
    return nearest;
}

static struct identity identify(struct reader *reader, const struct sym_sample *sample,
                                uint64_t stack_address)
{
    struct runtime *runtime = reader->runtime;
    if (sample->thread_pointer)
        return (struct identity){sample->thread_pointer, 0};
    if (runtime->binary.layout.state_native_id)
        return (struct identity){0, runtime->host->inner_tid(runtime->process, sample->tid)};
    struct sym_process_info process = {.size = sizeof process};
    runtime->host->process_info(runtime->process, &process);
    return (struct identity){
        infer_thread_pointer(reader, process.pid == sample->tid, stack_address), 0};
}

static void find_noted(struct reader *reader, struct state_list *found)
{
    uint64_t address, first = reader->runtime->binary.runtime + 1;
    while (found->count < STATES_MAX && (address = reader_note(reader, first + found->count)) &&
           read_state(reader, address, &found->items[found->count]))
        found->count++;
}

/* One search serves every thread that it passes, or thousands of threads would each need their own.
 * A thread with several states gets an address where none can be. False when memory ran out. */
static bool remember(struct runtime *runtime, const struct state *state, struct identity sought)
{
    uint64_t key = sought.thread_pointer ? state->thread_id : (uint64_t)state->native_id;
    return sym_map_put(&runtime->states, key,
                       sym_map_get(&runtime->states, key) ? UINT64_MAX : state->address);
}

uint32_t states_find(struct reader *reader, const struct sym_sample *sample, uint64_t stack_address,
                     struct state_list *found)
{
    struct runtime *runtime = reader->runtime;
    const struct layout *layout = &runtime->binary.layout;
    found->count = 0;
    if (sample->flags & SYM_SAMPLE_PLAN_RAN) {
        find_noted(reader, found);
        return !found->count && sample->flags & SYM_SAMPLE_PLAN_TRUNCATED
                   ? SYM_REASON_CAPTURE_TRUNCATED
                   : 0;
    }

    uint64_t interpreter, second;
    if (!read_word(reader, runtime->binary.runtime + layout->runtime_interpreters, &interpreter))
        return sample->flags & SYM_SAMPLE_NO_LATE_READS ? SYM_REASON_NOT_CAPTURED
                                                        : SYM_REASON_MEMORY_UNREADABLE;
    if (!interpreter)
        return stack_address ? SYM_REASON_RUNTIME_NOT_READY : 0;

    struct identity thread = identify(reader, sample, stack_address);
    struct state *state = found->items;
    uint64_t latest =
        sym_map_get(&runtime->states, thread.thread_pointer ?: (uint64_t)thread.native_id);
    if (latest && read_word(reader, interpreter + layout->interp_next, &second) && !second &&
        read_state(reader, latest, state) && state->interpreter == interpreter &&
        is_of(state, thread)) {
        found->count = 1;
        return 0;
    }

    struct state_iterator iterator = {.reader = reader};
    bool is_complete = true;
    sym_map_free(&runtime->states);
    while (found->count < STATES_MAX && states_next(&iterator, &found->items[found->count])) {
        state = &found->items[found->count];
        is_complete &= remember(runtime, state, thread);
        found->count += is_of(state, thread);
    }
    if (!is_complete || found->count == STATES_MAX)
        sym_map_free(&runtime->states);
    return 0;
}

uint32_t state_gil_flags(struct reader *reader, const struct state *state, uint64_t futex)
{
    const struct binary *binary = &reader->runtime->binary;
    const struct layout *layout = &binary->layout;
    uint64_t gil = binary->runtime + layout->runtime_gil;
    uint8_t bytes[STRUCT_MAX];
    if (layout->interp_gil && !read_word(reader, state->interpreter + layout->interp_gil, &gil))
        return 0;
    bool holds = reader_read(reader, gil, bytes, (size_t)layout->gil_locked + 8) &&
                 int_in(bytes, layout->gil_locked) > 0 &&
                 word_in(bytes, layout->gil_holder) == state->address;
    /* A thread that is taking the GIL or giving it up may hold it, and yet wait for its mutex. */
    return (holds ? SYM_THREAD_HOLDS_LOCK : 0) |
           (futex - (gil + layout->gil_locked) < GIL_TAIL_SIZE ? SYM_THREAD_AWAITS_LOCK : 0);
}
