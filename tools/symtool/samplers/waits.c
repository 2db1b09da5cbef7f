/* A wait's stack comes from the program, which captures it at the switch. That of a thread that was
 * blocked already, or whose long wait the program passed over in a storm, is read from /proc,
 * and the thread is never disturbed. */
#include "samplers/waits.h"

#include "samplers/machine.h"
#include "samplers/snapshot.h"

#include <bpf/bpf.h>

#define PIECE_NS (2 * SECOND_NS)
#define SEARCH_REST_FACTOR 100 /* searching takes about 1 part in this of one CPU */
#define NEGLIGIBLE_PART 64     /* of a wait, for its time in the run queue */

struct wait {
    struct sample sample; /* its labels are owned, and its time is where the next piece begins */
    struct program_wait facts;
    bool outdated;
    bool unwanted; /* under its thread's present name */
    size_t count;
    struct sym_location locations[];
};

static void copy_names(struct origin *to, const struct origin *from)
{
    const char *process = from->labels[LABEL_PROCESS], *thread = from->labels[LABEL_THREAD];
    to->labels[LABEL_PROCESS] = process ? strdup(process) : NULL;
    to->labels[LABEL_THREAD] = thread ? strdup(thread) : NULL;
}

static void free_names(struct origin *origin)
{
    free((char *)origin->labels[LABEL_PROCESS]);
    free((char *)origin->labels[LABEL_THREAD]);
}

static void destroy_wait(void *pointer)
{
    struct wait *wait = pointer;
    free_names(&wait->sample.origin);
    free(wait);
}

bool waits_open(struct waits *waits)
{
    return sym_stack_create(&waits->stack) == 0;
}

void waits_close(struct waits *waits)
{
    sym_map_free_with(&waits->open, destroy_wait);
    sym_vector_free(&waits->unsurveyed);
    sym_stack_destroy(waits->stack);
}

static struct wait *find(const struct waits *waits, int32_t tid)
{
    return sym_map_get_pointer(&waits->open, (uint32_t)tid);
}

static void forget(struct waits *waits, int32_t tid)
{
    struct wait *wait = find(waits, tid);
    sym_map_remove(&waits->open, (uint32_t)tid);
    if (wait)
        destroy_wait(wait);
}

static bool selects_by_name(const struct waits *waits)
{
    const struct selection *selection = waits->sampler->options.selection;
    return selection && selection->has_thread;
}

static bool is_wanted(const struct waits *waits, int32_t pid, int32_t tid)
{
    const struct selection *selection = waits->sampler->options.selection;
    struct origin origin = {.pid = pid, .tid = tid};
    return tracker_name(waits->recording->tracker, &origin, clock_now()) &&
           (!selection || selection_wants_thread(selection, pid, tid, origin.labels[LABEL_THREAD]));
}

/* ---- Beginnings ------------------------------------------------------------------------------ */

void waits_expect(struct waits *waits, const struct sym_record *record)
{
    waits->pending = (struct pending_wait){
        .tid = (int32_t)record->tid,
        .facts = {.began_ns = record->time_ns,
                  .queued_ns = record->user[PROGRAM_USER_QUEUED],
                  .long_ns = record->user[PROGRAM_USER_LONG],
                  .stride = (uint32_t)record->user[PROGRAM_USER_STRIDE]},
        .from_ns = record->time_ns,
        .blockage.call = (int32_t)record->user[PROGRAM_USER_CALL],
        .blockage.arguments = {record->registers[FIRST_ARGUMENT_SLOT],
                               record->registers[SECOND_ARGUMENT_SLOT]},
        .blockage.has_arguments = record->known != 0,
    };
}

int waits_hold(struct waits *waits, const struct sample *sample,
               const struct sym_location *locations, size_t count)
{
    struct blockage blockage = waits->pending.blockage;
    if (!blockage.locations) {
        blockage.locations = locations;
        blockage.count = count;
    }
    struct wait *wait = malloc(sizeof *wait + blockage.count * sizeof *locations);
    forget(waits, waits->pending.tid);
    if (!wait || !sym_map_put_pointer(&waits->open, (uint32_t)waits->pending.tid, wait)) {
        free(wait);
        return SYM_ENOMEM;
    }
    *wait = (struct wait){*sample, waits->pending.facts, .count = blockage.count};
    if (blockage.count)
        memcpy(wait->locations, blockage.locations, blockage.count * sizeof *locations);
    wait->sample.time_ns = waits->pending.from_ns;
    copy_names(&wait->sample.origin, &sample->origin);
    const char **labels = wait->sample.origin.labels;
    labels[LABEL_STATE] = blockage.call == PROGRAM_CALL_PREEMPTED
                              ? STATE_RUNQUEUE
                              : cause_of(&blockage, waits->recording->context, waits->stack);
    return 0;
}

/* Has the tracker name the thread of a wait whose stack is known already. */
static void begin(struct waits *waits, int32_t pid, struct pending_wait pending)
{
    struct sym_sample nothing = {.size = sizeof nothing, .tid = pending.tid};
    waits->pending = pending;
    recording_push(
        waits->recording,
        &(struct event){.type = EVENT_SAMPLE, .pid = pid, .tid = pending.tid, .sample = &nothing});
    waits->pending.tid = 0;
}

/* ---- Ends ------------------------------------------------------------------------------------ */

static void add_piece(struct waits *waits, struct wait *wait, uint64_t until_ns, uint32_t stride)
{
    if (until_ns <= wait->sample.time_ns)
        return;
    wait->sample.count = stride;
    wait->sample.weight_ns = (until_ns - wait->sample.time_ns) * stride;
    if (!wait->unwanted)
        recording_add(waits->recording, &wait->sample, wait->locations, wait->count);
    wait->sample.time_ns = until_ns;
}

/* The last `queued_ns` of it passed in a run queue. */
static void end(struct waits *waits, struct wait *wait, uint64_t time_ns, uint64_t queued_ns)
{
    const char **state = &wait->sample.origin.labels[LABEL_STATE];
    uint64_t length = time_ns - SYM_MIN(wait->facts.began_ns, time_ns);
    uint32_t stride = length > wait->facts.long_ns ? 1 : SYM_MAX(wait->facts.stride, 1);
    if (queued_ns > SYM_MIN(length / NEGLIGIBLE_PART, MILLISECOND_NS) &&
        strcmp(*state, STATE_RUNQUEUE) != 0) {
        add_piece(waits, wait, time_ns - SYM_MIN(queued_ns, length), stride);
        *state = STATE_RUNQUEUE;
    }
    add_piece(waits, wait, time_ns, stride);
    forget(waits, wait->sample.origin.tid);
}

/* It was long, and ended before its stack could be read. Its time still counts. */
static void begin_unseen(struct waits *waits, const struct program_wake *wake)
{
    const struct sym_location gap = {.value = SYM_REASON_NOT_CAPTURED, .flags = SYM_LOCATION_GAP};
    if (is_wanted(waits, (int32_t)wake->wait.pid, (int32_t)wake->tid))
        begin(waits, (int32_t)wake->wait.pid,
              (struct pending_wait){(int32_t)wake->tid,
                                    wake->wait,
                                    wake->wait.began_ns,
                                    {.call = wake->wait.call, .locations = &gap, .count = 1}});
}

void waits_wake(struct waits *waits, const struct program_wake *wake)
{
    struct wait *wait = find(waits, (int32_t)wake->tid);
    if (wait && wait->facts.began_ns > wake->wait.began_ns)
        return; /* a later one, which was read from /proc while this report lay in the ring */
    if (wait && wait->facts.began_ns < wake->wait.began_ns)
        forget(waits, (int32_t)wake->tid);
    if (!find(waits, (int32_t)wake->tid) && wake->wait.began_ns && !wake->wait.stride)
        begin_unseen(waits, wake);
    wait = find(waits, (int32_t)wake->tid);
    if (wait)
        end(waits, wait, wake->time_ns - (wake->wait.stride > 1 ? wake->wait.capture_ns : 0),
            wake->queued_ns - SYM_MIN(wait->facts.queued_ns, wake->queued_ns));
}

void waits_end_thread(struct waits *waits, int32_t tid, uint64_t time_ns)
{
    struct wait *wait = find(waits, tid);
    if (wait)
        end(waits, wait, time_ns, 0);
    bpf_map_delete_elem(waits->program->threads, &tid);
}

void waits_end_process(struct waits *waits, int32_t pid, uint64_t time_ns)
{
    id_list tids = {0};
    procfs_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        waits_end_thread(waits, tids.items[i], time_ns);
    sym_vector_free(&tids);
}

/* ---- Waits that the program didn't capture --------------------------------------------------- */

/* As the program has it now; all zeros if the thread has not run under its eyes. */
static bool look_up(const struct waits *waits, int32_t tid, struct program_wait *facts)
{
    struct program_thread thread = {0};
    bool known = bpf_map_lookup_elem(waits->program->threads, &tid, &thread) == 0;
    *facts = thread.wait;
    return known;
}

static bool still_lasts(const struct waits *waits, int32_t tid, uint64_t began_ns)
{
    struct program_wait facts;
    return look_up(waits, tid, &facts) ? began_ns && facts.began_ns == began_ns : !began_ns;
}

static void read_blocked(struct waits *waits, int32_t pid, struct pending_wait pending)
{
    if (!is_wanted(waits, pid, pending.tid))
        return;
    if (!waits->registers.count)
        program_list_registers(waits->program, &waits->registers);
    struct snapshot snapshot = {.context = waits->recording->context,
                                .process = tracker_process(waits->recording->tracker, pid),
                                .stack = waits->stack,
                                .pid = pid,
                                .saved = sym_map_get_pointer(&waits->registers, pending.tid)};
    if (!snapshot_take_blocked(&snapshot, pending.tid) &&
        still_lasts(waits, pending.tid, pending.facts.began_ns)) {
        pending.blockage = (struct blockage){snapshot.call,
                                             {snapshot.arguments[0], snapshot.arguments[1]},
                                             true,
                                             snapshot.locations.items,
                                             snapshot.locations.count};
        begin(waits, pid, pending);
    }
    sym_vector_free(&snapshot.locations);
}

void waits_add_process(struct waits *waits, int32_t pid)
{
    if (!waits->unsurveyed.count)
        waits->surveyed_from_ns = clock_now();
    (void)sym_vector_push(&waits->unsurveyed, pid);
}

/* Reads its wait, from `time_ns` on, if the program has never seen it run. */
static void survey_thread(struct waits *waits, int32_t pid, int32_t tid, uint64_t time_ns)
{
    struct pending_wait pending = {tid, .from_ns = SYM_MAX(time_ns, waits->recording->began_ns)};
    if (find(waits, tid) || look_up(waits, tid, &pending.facts))
        return;
    pending.facts.queued_ns = procfs_thread_queued_time(pid, tid);
    read_blocked(waits, pid, pending);
}

static void survey_process(struct waits *waits, int32_t pid)
{
    id_list tids = {0};
    procfs_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        survey_thread(waits, pid, tids.items[i], waits->surveyed_from_ns);
    sym_vector_free(&tids);
}

struct search {
    struct waits *waits;
    uint64_t now_ns;
    bool unfinished; /* one may yet become long */
};

static void read_if_long(void *user, int32_t tid, const struct program_wait *facts)
{
    struct search *search = user;
    /* One that was captured may have been turned away under its thread's earlier name. */
    if (!facts->began_ns || (facts->stride && !selects_by_name(search->waits)) ||
        find(search->waits, tid))
        return;
    if (facts->began_ns + facts->long_ns >= search->now_ns)
        search->unfinished = true;
    else
        read_blocked(search->waits, (int32_t)facts->pid,
                     (struct pending_wait){tid, *facts, facts->began_ns});
}

static void search_for_long_waits(struct waits *waits, uint64_t now_ns)
{
    uint64_t uncaptured = program_count(waits->program).uncaptured;
    if (uncaptured == waits->uncaptured && !waits->search_due)
        return;
    waits->search_due = false;
    struct search search = {waits, now_ns};
    uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    program_visit_waits(waits->program, read_if_long, &search);
    /* One search alone may be slow, as when it loads a file, and must not hold up the next. */
    uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
    waits->search_at_ns = now_ns + SYM_MIN(cost_ns, waits->search_cost_ns) * SEARCH_REST_FACTOR;
    waits->search_cost_ns = cost_ns;
    if (!search.unfinished)
        waits->uncaptured = uncaptured;
}

/* ---- Names ----------------------------------------------------------------------------------- */

static bool has_same_label(const struct origin *a, const struct origin *b, size_t label)
{
    return !strcmp(a->labels[label] ? a->labels[label] : "",
                   b->labels[label] ? b->labels[label] : "");
}

/* A thread that has woken and named itself keeps its old name for the wait. The program learns of
 * that only at its next tick or switch, so /proc is asked first. */
static void update_names(struct waits *waits, struct wait *wait)
{
    struct origin *held = &wait->sample.origin, present = *held;
    struct thread_stat stat;
    if (!tracker_name(waits->recording->tracker, &present, clock_now()) ||
        (has_same_label(held, &present, LABEL_THREAD) &&
         has_same_label(held, &present, LABEL_PROCESS)) ||
        !procfs_thread_stat(held->pid, held->tid, &stat) || stat.state == 'R' ||
        !still_lasts(waits, held->tid, wait->facts.began_ns))
        return;
    free_names(held);
    copy_names(held, &present);
    wait->unwanted = !is_wanted(waits, held->pid, held->tid);
}

void waits_rename(struct waits *waits, int32_t pid, int32_t tid, uint64_t time_ns)
{
    struct wait *wait = find(waits, tid);
    if (wait)
        update_names(waits, wait);
    else if (selects_by_name(waits))
        survey_thread(waits, pid, tid, time_ns);
}

/* ---- Waits that last ------------------------------------------------------------------------- */

static void list_open(const struct waits *waits, id_list *tids)
{
    for (size_t i = 0; i < waits->open.capacity; i++)
        if (waits->open.slots[i].value && !sym_vector_push(tids, (int32_t)waits->open.slots[i].key))
            return;
}

/* A trim of the context takes the names of all functions at once, the kernel's among them. */
static bool has_lost_its_names(const struct waits *waits, const struct wait *wait)
{
    return wait->count && location_is_in_kernel(wait->locations) &&
           !sym_resolve(waits->recording->context, wait->locations, 1, waits->stack) &&
           sym_stack_frame(waits->stack, 0)->reason == SYM_REASON_EVICTED;
}

/* As when the thread blocked before its interpreter had a plan. /proc can still show its frames. */
static bool was_not_captured(const struct wait *wait)
{
    for (size_t i = 0; i < wait->count; i++)
        if ((wait->locations[i].flags & SYM_LOCATION_GAP) &&
            wait->locations[i].value == SYM_REASON_NOT_CAPTURED)
            return true;
    return false;
}

/* The program sees the end of a wait up to one period late, so pieces stop that far back. One that
 * it has twice ceased to know had the report of its end lost. */
static void add_pieces(struct waits *waits, uint64_t now_ns)
{
    id_list tids = {0};
    list_open(waits, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        struct wait *wait = find(waits, tids.items[i]);
        if (has_lost_its_names(waits, wait) || was_not_captured(wait)) {
            read_blocked(waits, wait->sample.origin.pid,
                         (struct pending_wait){tids.items[i], wait->facts, wait->sample.time_ns});
            wait = find(waits, tids.items[i]);
        }
        if (!wait || wait->sample.time_ns + PIECE_NS / 2 > now_ns)
            continue;
        update_names(waits, wait);
        if (still_lasts(waits, tids.items[i], wait->facts.began_ns)) {
            add_piece(waits, wait, now_ns - waits->sampler->period_ns, 1);
        } else if (wait->outdated) {
            recording_push_lost(waits->recording, now_ns, 1);
            forget(waits, tids.items[i]);
        } else {
            wait->outdated = true;
        }
    }
    sym_vector_free(&tids);
}

void waits_update(struct waits *waits, uint64_t now_ns)
{
    for (size_t i = 0; i < waits->unsurveyed.count; i++)
        survey_process(waits, waits->unsurveyed.items[i]);
    waits->unsurveyed.count = 0;
    waits->search_due |= now_ns >= waits->pieces_at_ns && selects_by_name(waits);
    if (now_ns >= waits->search_at_ns)
        search_for_long_waits(waits, now_ns);
    if (now_ns >= waits->pieces_at_ns) {
        add_pieces(waits, now_ns);
        waits->pieces_at_ns = now_ns + PIECE_NS;
    }
    sym_map_free_with(&waits->registers, free);
}

void waits_end_all(struct waits *waits, uint64_t time_ns)
{
    waits->search_due = selects_by_name(waits);
    search_for_long_waits(waits, time_ns);
    sym_map_free_with(&waits->registers, free);
    id_list tids = {0};
    list_open(waits, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        struct wait *wait = find(waits, tids.items[i]);
        update_names(waits, wait);
        if (still_lasts(waits, tids.items[i], wait->facts.began_ns))
            end(waits, wait, time_ns, 0);
    }
    sym_vector_free(&tids);
    sym_map_free_with(&waits->open, destroy_wait);
    waits->unsurveyed.count = 0;
    program_forget_threads(waits->program);
}
