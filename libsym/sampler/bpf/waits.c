/* A wait's stack mostly comes from the eBPF program. If a wait lasts and the program hasn't
 * captured it, the stack is read from the blocked thread, which is never disturbed. */
#include "sampler/bpf/waits.h"

#include "sampler/bpf/causes.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>

#define PIECE_NS (2 * SYM_SECOND_NS)
#define SHORTEST_PIECE_NS (PIECE_NS / 2)
#define NEGLIGIBLE_PART 64 /* of a wait, for its time in the run queue */

enum stack_quality {
    STACK_MISSING, /* only a gap */
    STACK_PARTIAL, /* as when the thread blocked before its interpreter had a plan */
    STACK_WHOLE,
};

struct open_wait {
    struct program_wait facts;
    uint64_t written_to_ns;
    struct wait_names names; /* whose strings are in `text` */
    char *text;
    bool overdue; /* the program no longer has the wait, so the report of its end is due */

    enum stack_quality quality;
    const char *state;
    uint32_t flags;
    SYM_VECTOR(struct sym_location) locations;
};

static const struct sym_location gap = {.value = SYM_REASON_NOT_CAPTURED,
                                        .flags = SYM_LOCATION_GAP};

static void destroy_wait(void *pointer)
{
    struct open_wait *wait = pointer;
    free(wait->text);
    sym_vector_free(&wait->locations);
    free(wait);
}

void waits_free(struct waits *waits)
{
    sym_map_free_with(&waits->open, destroy_wait);
}

static struct open_wait *find(const struct waits *waits, uint32_t tid)
{
    return sym_map_get_pointer(&waits->open, tid);
}

static void forget(struct waits *waits, struct open_wait *wait)
{
    sym_map_remove(&waits->open, wait->facts.tid);
    destroy_wait(wait);
}

/* The report of the wait's end was lost. The program counts that only if it sent no stack. */
static void abandon(struct waits *waits, struct open_wait *wait)
{
    if (wait->facts.captured && wait->names.wanted)
        waits->source->add_lost(waits->user, 1);
    forget(waits, wait);
}

/* `visit` may forget the wait that it is given. */
static void for_each_open(struct waits *waits,
                          void (*visit)(struct waits *, struct open_wait *, uint64_t),
                          uint64_t time_ns)
{
    SYM_VECTOR(struct open_wait *) all = {0};
    for (size_t i = 0; i < waits->open.capacity; i++)
        if (waits->open.slots[i].value &&
            !sym_vector_push(&all, sym_map_pointer_at(&waits->open, i)))
            break;
    for (size_t i = 0; i < all.count; i++)
        visit(waits, all.items[i], time_ns);
    sym_vector_free(&all);
}

/* ---- Beginnings ------------------------------------------------------------------------------ */

/* When memory runs out, the wait has no names. */
static void set_names(struct open_wait *wait, const struct wait_names *names)
{
    wait->names = *names;
    const char **strings[] = {&wait->names.process,       &wait->names.thread,
                              &wait->names.kernel_name,   &wait->names.container,
                              &wait->names.pod,           &wait->names.pod_name,
                              &wait->names.pod_namespace, &wait->names.container_name,
                              &wait->names.systemd_unit,  &wait->names.service,
                              &wait->names.executable,    &wait->names.virtual_thread};
    size_t size = 1;
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        size += *strings[i] ? strlen(*strings[i]) + 1 : 0;
    free(wait->text);
    char *at = wait->text = malloc(size);
    for (size_t i = 0; i < SYM_COUNT(strings); i++) {
        const char *original = *strings[i];
        *strings[i] = original ? at : NULL;
        if (*strings[i])
            at = stpcpy(at, original) + 1;
    }
}

static void set_stack(struct open_wait *wait, const struct wait_stack *stack)
{
    wait->locations.count = 0;
    wait->state = stack->state;
    wait->flags = stack->flags;
    wait->quality = stack->count ? STACK_WHOLE : STACK_MISSING;
    for (size_t i = 0; i < stack->count && wait->quality != STACK_MISSING; i++) {
        const struct sym_location *location = &stack->locations[i];
        if (!sym_vector_push(&wait->locations, *location))
            wait->quality = STACK_MISSING;
        else if ((location->flags & SYM_LOCATION_GAP) && location->value == gap.value)
            wait->quality = STACK_PARTIAL;
    }
}

/* The open wait that a report is about, or NULL. A thread's earlier wait can't still be open. */
static struct open_wait *match(struct waits *waits, const struct program_wait *facts)
{
    struct open_wait *wait = find(waits, facts->tid);
    if (wait && wait->facts.began_ns < facts->began_ns) {
        abandon(waits, wait);
        return NULL;
    }
    return wait && wait->facts.began_ns == facts->began_ns ? wait : NULL;
}

/* Opens a wait with no stack yet. NULL, and counted as lost, if a later wait has the thread's place
 * or memory ran out. */
static struct open_wait *open_wait(struct waits *waits, const struct program_wait *facts,
                                   const struct wait_names *names)
{
    struct open_wait *wait = find(waits, facts->tid) ? NULL : calloc(1, sizeof *wait);
    if (!wait || !sym_map_put_pointer(&waits->open, facts->tid, wait)) {
        free(wait);
        waits->source->add_lost(waits->user, SYM_MAX(facts->count, 1));
        return NULL;
    }
    wait->facts = *facts;
    wait->written_to_ns = facts->began_ns;
    set_names(wait, names);
    return wait;
}

static struct open_wait *open_uncaptured(struct waits *waits, const struct program_wait *facts)
{
    struct wait_names names;
    struct open_wait *wait =
        waits->source->name(waits->user, facts, &names) ? open_wait(waits, facts, &names) : NULL;
    if (wait)
        wait->state = cause_of(&(struct blockage){facts->call}, NULL, NULL);
    return wait;
}

void waits_hold(struct waits *waits, const struct program_wait *facts,
                const struct wait_stack *stack, const struct wait_names *names)
{
    if (facts->began_ns < waits->stopped_ns)
        return;
    struct open_wait *wait = match(waits, facts);
    if (wait)
        set_names(wait, names);
    else
        wait = open_wait(waits, facts, names);
    if (wait && wait->quality != STACK_WHOLE)
        set_stack(wait, stack);
}

/* ---- Ends ------------------------------------------------------------------------------------ */

static void write_piece(struct waits *waits, struct open_wait *wait, uint64_t until_ns,
                        uint32_t count)
{
    if (waits->stop_ns)
        until_ns = SYM_MIN(until_ns, waits->stop_ns);
    if (until_ns <= wait->written_to_ns)
        return;
    bool has_stack = wait->quality != STACK_MISSING;
    struct sym_stack_trace trace = {
        .size = sizeof trace,
        .locations = has_stack ? wait->locations.items : &gap,
        .location_count = has_stack ? wait->locations.count : 1,
        .pid = (int32_t)wait->facts.pid,
        .tid = (int32_t)wait->facts.tid,
        .time_ns = wait->written_to_ns,
        .count = SYM_MAX(count, 1),
        .weight_ns = (until_ns - wait->written_to_ns) * count,
        .state = wait->state,
        .process = wait->names.process,
        .thread = wait->names.thread,
        .kernel_name = wait->names.kernel_name,
        .container = wait->names.container,
        .pod = wait->names.pod,
        .pod_name = wait->names.pod_name,
        .pod_namespace = wait->names.pod_namespace,
        .container_name = wait->names.container_name,
        .systemd_unit = wait->names.systemd_unit,
        .service = wait->names.service,
        .executable = wait->names.executable,
        .virtual_thread = wait->names.virtual_thread,
        .flags = wait->flags | (count > 1 ? SYM_TRACE_ESTIMATED : 0),
    };
    wait->written_to_ns = until_ns;
    if (wait->names.wanted)
        waits->source->add(waits->user, &trace);
}

/* The last `queued_ns` of the wait passed in a run queue. */
static void close_wait(struct waits *waits, struct open_wait *wait, uint64_t time_ns,
                       uint64_t queued_ns, uint32_t count)
{
    uint64_t length = time_ns - SYM_MIN(wait->facts.began_ns, time_ns);
    if (queued_ns > SYM_MIN(length / NEGLIGIBLE_PART, SYM_MILLISECOND_NS) &&
        strcmp(wait->state, STATE_RUNQUEUE) != 0) {
        write_piece(waits, wait, time_ns - SYM_MIN(queued_ns, length), count);
        wait->state = STATE_RUNQUEUE;
    }
    write_piece(waits, wait, time_ns, count);
    forget(waits, wait);
}

void waits_end(struct waits *waits, const struct program_wait *facts)
{
    if (facts->began_ns < waits->stopped_ns)
        return;
    struct open_wait *wait = match(waits, facts);
    if (!wait && !facts->captured)
        wait = open_uncaptured(waits, facts);
    if (wait)
        close_wait(waits, wait, facts->ended_ns, facts->queued_ns, facts->count);
}

/* A wait that the program no longer has is left for its report, which says when it ended. */
void waits_end_thread(struct waits *waits, int32_t tid, uint64_t time_ns)
{
    struct open_wait *wait = find(waits, (uint32_t)tid);
    if (!wait)
        return;
    struct program_wait present = waits->source->look_up(waits->user, wait->facts.tid);
    if (present.began_ns == wait->facts.began_ns)
        close_wait(waits, wait, present.ended_ns ? present.ended_ns : time_ns, 0, 1);
}

/* ---- Waits that last ------------------------------------------------------------------------- */

static bool still_lasts(const struct waits *waits, struct open_wait *wait)
{
    struct program_wait present = waits->source->look_up(waits->user, wait->facts.tid);
    wait->facts.woken = present.woken;
    return present.began_ns == wait->facts.began_ns && !present.ended_ns;
}

/* A thread that has woken and then named itself keeps its old name for the wait. */
static bool update_names(struct waits *waits, struct open_wait *wait)
{
    struct wait_names names;
    bool named = waits->source->name(waits->user, &wait->facts, &names);
    bool lasts = still_lasts(waits, wait);
    if (named && lasts)
        set_names(wait, &names);
    return lasts;
}

void waits_rename(struct waits *waits, int32_t tid)
{
    struct open_wait *wait = find(waits, (uint32_t)tid);
    if (wait)
        update_names(waits, wait);
}

/* Brings the names and the stack up to date, and says whether the wait lasts. */
static bool refresh(struct waits *waits, struct open_wait *wait)
{
    const struct wait_source *source = waits->source;
    if (!update_names(waits, wait))
        return false;
    if (wait->quality == STACK_WHOLE &&
        source->is_evicted(waits->user, wait->locations.items, wait->locations.count))
        wait->quality = STACK_PARTIAL;
    if (!wait->names.wanted || wait->quality == STACK_WHOLE)
        return true;
    struct wait_stack stack;
    bool is_read = source->read(waits->user, &wait->facts, &stack);
    if (!still_lasts(waits, wait)) /* the stack may be that of a later wait */
        return false;
    if (is_read)
        set_stack(wait, &stack);
    return true;
}

/* As refresh(), but also notes what the program knows of a wait that has ended. The reports must be
 * taken once more before an overdue wait is abandoned. */
static bool review(struct waits *waits, struct open_wait *wait)
{
    if (refresh(waits, wait))
        return true;
    struct program_wait present = waits->source->look_up(waits->user, wait->facts.tid);
    wait->overdue = present.began_ns != wait->facts.began_ns;
    if (!wait->overdue)
        wait->facts.ended_ns = present.ended_ns;
    return false;
}

struct search {
    struct waits *waits;
    uint64_t began_by_ns;
};

static void open_if_old(void *user, const struct program_wait *facts)
{
    const struct search *search = user;
    if (facts->began_ns && facts->began_ns <= search->began_by_ns &&
        !find(search->waits, facts->tid))
        open_uncaptured(search->waits, facts);
}

static void open_older_than(struct waits *waits, uint64_t age_ns, uint64_t now_ns)
{
    struct search search = {waits, now_ns - SYM_MIN(age_ns, now_ns)};
    waits->source->visit(waits->user, open_if_old, &search);
}

/* Only the report of its end can bring its stack, or tell when its time in the run queue began. */
static bool needs_report(const struct open_wait *wait)
{
    return wait->names.wanted && (wait->quality == STACK_MISSING || wait->facts.woken);
}

static void write_lasting(struct waits *waits, struct open_wait *wait, uint64_t now_ns)
{
    if (wait->overdue)
        abandon(waits, wait);
    else if (wait->written_to_ns + SHORTEST_PIECE_NS <= now_ns && review(waits, wait) &&
             !needs_report(wait))
        write_piece(waits, wait, now_ns, 1);
}

void waits_update(struct waits *waits, uint64_t now_ns)
{
    if (now_ns < waits->pieces_at_ns)
        return;
    waits->pieces_at_ns = now_ns + PIECE_NS;
    open_older_than(waits, SHORTEST_PIECE_NS, now_ns);
    for_each_open(waits, write_lasting, now_ns);
}

/* ---- Stopping -------------------------------------------------------------------------------- */

static void review_at_stop(struct waits *waits, struct open_wait *wait, uint64_t time_ns)
{
    (void)time_ns;
    review(waits, wait);
}

void waits_begin_stop(struct waits *waits, uint64_t time_ns)
{
    waits->stop_ns = time_ns;
}

bool waits_prepare_stop(struct waits *waits)
{
    open_older_than(waits, PROGRAM_LONG_WAIT_NS, waits->stop_ns);
    for_each_open(waits, review_at_stop, waits->stop_ns);
    for (size_t i = 0; i < waits->open.capacity; i++) {
        const struct open_wait *wait = sym_map_pointer_at(&waits->open, i);
        if (wait && !wait->overdue && needs_report(wait))
            return false;
    }
    return true;
}

static void close_at_stop(struct waits *waits, struct open_wait *wait, uint64_t time_ns)
{
    if (wait->overdue)
        abandon(waits, wait);
    else
        close_wait(waits, wait, wait->facts.ended_ns ? wait->facts.ended_ns : time_ns, 0, 1);
}

void waits_stop(struct waits *waits)
{
    for_each_open(waits, close_at_stop, waits->stop_ns);
    waits->stopped_ns = waits->stop_ns;
    waits->stop_ns = 0;
}
