#include "sampler/bpf/wall.h"

#include "sampler/bpf/causes.h"
#include "sampler/priority.h"
#include "sampler/ptrace/snapshot.h"
#include <libsym/kit/perf.h>

#define CROWD 256                                   /* threads */
#define STOP_PATIENCE_NS (200 * SYM_MILLISECOND_NS) /* for threads in a run queue to get a CPU */
#define STOP_POLL_NS (5 * SYM_MILLISECOND_NS)

enum kernel_frame { FRAME_UNNAMED = 1, FRAME_NAMED, FRAME_SCHEDULER };

/* ---- The ledger's source --------------------------------------------------------------------- */

static struct program_wait look_up(void *user, uint32_t tid)
{
    const struct wall *wall = user;
    return program_look_up_wait(wall->program, tid);
}

static void visit(void *user, wait_visitor *visitor, void *visitor_user)
{
    const struct wall *wall = user;
    program_mark_woken(wall->program);
    program_visit_waits(wall->program, visitor, visitor_user);
}

static struct wait_names names_of(const struct sym_stack_trace *trace, bool wanted)
{
    return (struct wait_names){trace->process,       trace->thread,        wanted,
                               trace->kernel_name,   trace->container,     trace->pod,
                               trace->pod_name,      trace->pod_namespace, trace->container_name,
                               trace->systemd_unit,  trace->service,       trace->executable,
                               trace->virtual_thread};
}

static bool name(void *user, const struct program_wait *wait, struct wait_names *names)
{
    const struct sampler *sampler = ((const struct wall *)user)->sampler;
    struct sym_stack_trace trace = {sizeof trace, .pid = (int32_t)wait->pid,
                                    .tid = (int32_t)wait->tid};
    if (sym_tracker_label(sampler->tracker, &trace))
        return false;
    *names = names_of(&trace, selection_wants_thread(sampler->selection, &trace));
    return true;
}

static bool read_stack(void *user, const struct program_wait *wait, struct wait_stack *stack)
{
    struct wall *wall = user;
    if (!wall->registers.count)
        program_list_registers(wall->program, &wall->registers);
    struct snapshot snapshot = {
        .context = wall->sampler->context,
        .process = sampler_process(wall->sampler, (int32_t)wait->pid),
        .stack = wall->stack,
        .pid = (int32_t)wait->pid,
        .saved = sym_map_get_pointer(&wall->registers, wait->tid),
    };
    bool is_read = snapshot.process && !snapshot_take_blocked(&snapshot, (int32_t)wait->tid);
    wall->locations.count = 0;
    for (size_t i = 0; is_read && i < snapshot.locations.count; i++)
        is_read = sym_vector_push(&wall->locations, snapshot.locations.items[i]);
    sym_vector_free(&snapshot.locations);
    if (!is_read)
        return false;
    struct blockage blockage = {snapshot.call,
                                {snapshot.arguments[0], snapshot.arguments[1]},
                                true,
                                wall->locations.items,
                                wall->locations.count,
                                sym_trace_flags_of(snapshot.thread_flags)};
    *stack =
        (struct wait_stack){blockage.locations, blockage.count,
                            cause_of(&blockage, snapshot.context, wall->stack), blockage.flags};
    return true;
}

/* A trim of the context takes the names of all functions at once, the kernel's among them. */
static bool is_evicted(void *user, const struct sym_location *locations, size_t count)
{
    const struct wall *wall = user;
    const struct sym_frame *frame = count && location_is_in_kernel(locations)
                                        ? frame_of(locations, wall->sampler->context, wall->stack)
                                        : NULL;
    return frame && frame->reason == SYM_REASON_EVICTED;
}

static void add(void *user, const struct sym_stack_trace *trace)
{
    const struct wall *wall = user;
    sampler_emit(wall->sampler, trace);
}

static void add_lost(void *user, uint64_t count)
{
    const struct wall *wall = user;
    wall->sampler->lost += count;
}

bool wall_open(struct wall *wall)
{
    static const struct wait_source source = {look_up,    visit, name,    read_stack,
                                              is_evicted, add,   add_lost};
    wall->waits = (struct waits){&source, wall};
    return sym_stack_create(&wall->stack) == 0;
}

void wall_close(struct wall *wall)
{
    waits_free(&wall->waits);
    sym_stack_destroy(wall->stack);
    sym_vector_free(&wall->locations);
    sym_map_free(&wall->kernel_frames);
}

/* ---- Captured stacks ------------------------------------------------------------------------- */

struct program_wait wall_wait_of(const struct sym_record *record)
{
    return (struct program_wait){
        .began_ns = record->user[PROGRAM_USER_BEGAN],
        .ended_ns = record->user[PROGRAM_USER_ENDED],
        .queued_ns = record->user[PROGRAM_USER_QUEUED],
        .pid = record->pid,
        .tid = record->tid,
        .call = (int32_t)record->user[PROGRAM_USER_COUNT_AND_CALL],
        .count = (uint32_t)(record->user[PROGRAM_USER_COUNT_AND_CALL] >> 32),
        .captured = true,
    };
}

static enum kernel_frame classify(struct wall *wall, const struct sym_location *location)
{
    bool is_address = location->value >> 63; /* any other value is good only until a trim */
    enum kernel_frame kind = is_address ? sym_map_get(&wall->kernel_frames, location->value) : 0;
    if (kind)
        return kind;
    const struct sym_frame *frame = frame_of(location, wall->sampler->context, wall->stack);
    if (!frame || !frame->function)
        kind = FRAME_UNNAMED;
    else
        kind = sym_starts_with(frame->function, "__schedule") ? FRAME_SCHEDULER : FRAME_NAMED;
    if (is_address)
        sym_map_put(&wall->kernel_frames, location->value, kind);
    return kind;
}

/* The kernel frames down to __schedule() are those of the capture: the eBPF program, its
 * tracepoint, and perhaps an interrupt. A named chain without __schedule() is not the wait's, and
 * becomes a gap. False when memory ran out. */
static bool cut_off_capture(struct wall *wall, struct blockage *blockage)
{
    const struct sym_location *locations = blockage->locations;
    size_t first = 0;
    bool is_named = false;
    for (; first < blockage->count && location_is_in_kernel(&locations[first]); first++) {
        enum kernel_frame kind = classify(wall, &locations[first]);
        if (kind == FRAME_SCHEDULER) {
            blockage->locations += first + 1;
            blockage->count -= first + 1;
            return true;
        }
        is_named |= kind == FRAME_NAMED;
    }
    if (!is_named)
        return true;
    wall->locations.count = 0;
    if (!sym_vector_reserve(&wall->locations, blockage->count))
        return false;
    wall->locations.items[0] =
        (struct sym_location){.value = SYM_REASON_NOT_CAPTURED, .flags = SYM_LOCATION_GAP};
    memcpy(wall->locations.items + 1, locations + first,
           (blockage->count - first) * sizeof *locations);
    blockage->locations = wall->locations.items;
    blockage->count -= first - 1;
    return true;
}

int wall_hold(struct wall *wall, const struct sym_record *record,
              const struct sym_stack_trace *trace, bool wanted)
{
    struct program_wait wait = wall_wait_of(record);
    struct blockage blockage = {
        wait.call,
        {record->registers[FIRST_ARGUMENT], record->registers[SECOND_ARGUMENT]},
        record->known != 0,
        trace->locations,
        trace->location_count,
        trace->flags};
    if (!cut_off_capture(wall, &blockage))
        return SYM_ENOMEM;
    struct wait_stack stack = {blockage.locations, blockage.count,
                               cause_of(&blockage, wall->sampler->context, wall->stack),
                               trace->flags};
    struct wait_names names = names_of(trace, wanted);
    waits_hold(&wall->waits, &wait, &stack, &names);
    return 0;
}

/* ---- Targets that come and go ---------------------------------------------------------------- */

void wall_expect_waiting_threads(struct wall *wall)
{
    if (!wall->adopt_from_ns)
        wall->adopt_from_ns = sym_now_ns();
}

static void end_thread(struct wall *wall, int32_t tid, uint64_t time_ns)
{
    waits_end_thread(&wall->waits, tid, time_ns);
    program_forget_thread(wall->program, (uint32_t)tid);
}

/* A process that has left the selection still has threads. */
static void end_process(struct wall *wall, int32_t pid, uint64_t time_ns)
{
    id_list tids = {0};
    procfs_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        end_thread(wall, tids.items[i], time_ns);
    sym_vector_free(&tids);
}

/* When a crowd of threads wakes at once, a fair share of the CPU is too little to empty the ring in
 * time. */
static void hurry_if_crowded(struct wall *wall)
{
    if (!sampler_has(wall->sampler, SYM_SAMPLER_MAY_HURRY) || wall->has_hurried ||
        (wall->new_threads < CROWD && wall->waits.open.count < CROWD))
        return;
    wall->has_hurried = true;
    priority_take_more_time();
}

void wall_note_event(struct wall *wall, const struct sym_event *event)
{
    const struct selection *selection = wall->sampler->selection;
    bool arrived = event->type == SYM_EVENT_EXEC ||
                   (event->type == SYM_EVENT_FORK && event->pid == event->tid);
    wall->new_threads += event->type == SYM_EVENT_FORK;
    wall->new_threads -= event->type == SYM_EVENT_EXIT && wall->new_threads;
    hurry_if_crowded(wall);
    if (event->type == SYM_EVENT_EXIT) {
        end_thread(wall, event->tid, event->time_ns);
        if (!sampler_process_runs(wall->sampler, event->pid))
            end_process(wall, event->pid, event->time_ns);
    } else if (event->type == SYM_EVENT_NAME) {
        waits_rename(&wall->waits, event->tid);
    } else if (arrived && selection && !selection_is_known_to_kernel(selection)) {
        wall_expect_waiting_threads(wall);
    }
}

/* ---- The run --------------------------------------------------------------------------------- */

void wall_start(struct wall *wall, bool has_targets)
{
    program_watch(wall->program, PROGRAM_WATCH_WAITS);
    if (has_targets)
        wall_expect_waiting_threads(wall);
    wall_update(wall, sym_now_ns());
}

void wall_update(struct wall *wall, uint64_t now_ns)
{
    if (wall->adopt_from_ns)
        program_adopt_waits(wall->program, wall->adopt_from_ns);
    wall->adopt_from_ns = 0;
    waits_update(&wall->waits, now_ns);
    hurry_if_crowded(wall);
    sym_map_free_with(&wall->registers, free);
}

void wall_stop(struct wall *wall, void (*drain)(void *user), void *user)
{
    program_watch(wall->program, PROGRAM_WATCH_ENDS);
    uint64_t stop_ns = sym_now_ns();
    waits_begin_stop(&wall->waits, stop_ns);
    drain(user);
    for (bool done = false; !done;) {
        done = waits_prepare_stop(&wall->waits) || sym_now_ns() > stop_ns + STOP_PATIENCE_NS;
        sym_map_free_with(&wall->registers, free);
        if (!done)
            sym_sleep_until(sym_now_ns() + STOP_POLL_NS);
        drain(user);
    }
    waits_stop(&wall->waits);
    program_watch(wall->program, PROGRAM_WATCH_NOTHING);
    program_forget_threads(wall->program);
    wall->adopt_from_ns = 0;
}
