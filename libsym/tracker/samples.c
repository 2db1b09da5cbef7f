/* From a sample to its stack trace. */
#include "tracker/tracker.h"

#include "base/stack.h"
#include "process/procfs.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>

#define REMEDY_SIZE 2048

/* Returns the handle to ask for the thread's names, or NULL. Reads the kernel's name if no event
 * gave it. */
static sym_process *prepare_names(const sym_tracker *tracker, const struct tracked_process *process,
                                  struct thread *thread, int32_t tid)
{
    struct thread_stat stat;
    if (!processes_are_live(&tracker->processes) || process->exited)
        return NULL;
    if (!thread->kernel_name && procfs_thread_stat(process->pid, tid, &stat))
        replace_name(&thread->kernel_name, stat.name);
    return process->handle;
}

/* The trace has its thread's name, if that is known. */
static void set_other_labels(const sym_tracker *tracker, struct tracked_process *process,
                             const struct thread *thread, uint64_t time_ns,
                             struct sym_stack_trace *trace)
{
    if (processes_are_live(&tracker->processes))
        labels_update(&process->labels, trace->pid, trace->tid, process->name, time_ns);
    trace->thread = trace->thread ?: process->name;
    trace->kernel_name = thread->kernel_name;
    trace->process = process->name;
    labels_apply(&process->labels, trace);
}

static int add_remedy(void *user, const struct sym_runtime *runtime)
{
    struct sym_text *text = user;
    if (runtime->state == SYM_RUNTIME_UNSUPPORTED && runtime->remedy)
        sym_text_printf(text, "%s%s: %s", text->length ? " " : "", runtime->module ?: runtime->name,
                        runtime->remedy);
    return 0;
}

/* Only the process knows what keeps its runtime from being read, and it may be gone by the end. */
static const char *explain_gaps(struct tracked_process *process, const location_vector *locations,
                                char buffer[static REMEDY_SIZE])
{
    for (size_t i = 0; i < locations->count && !process->explained; i++) {
        const struct sym_location *location = &locations->items[i];
        if (!(location->flags & SYM_LOCATION_GAP) ||
            location->value != SYM_REASON_UNSUPPORTED_RUNTIME)
            continue;
        struct sym_text text = sym_text_in(buffer, REMEDY_SIZE);
        process->explained = true;
        sym_process_runtimes(process->handle, add_remedy, &text);
        return text.length ? buffer : NULL;
    }
    return NULL;
}

/* The unwinder has said whether the user's part reaches a root, but the event knows better why not.
 */
static bool explain_end(location_vector *locations, const struct sym_event *event)
{
    bool has_user_part = event->sample->registers.known || event->sample->user_count;
    bool ends_in_gap =
        locations->count && (locations->items[locations->count - 1].flags & SYM_LOCATION_GAP);
    if (has_user_part && !ends_in_gap)
        return true;
    locations->count -= ends_in_gap;
    return sym_vector_push(locations, (struct sym_location){event->gap, 0, SYM_LOCATION_GAP});
}

static int unwind_in_turn(sym_tracker *tracker, const struct tracked_process *process,
                          const struct sym_sample *sample)
{
    if (!tracker->ahead)
        return sym_unwind(process->handle, sample, tracker->stack);
    if (sample == tracker->item_sample &&
        ahead_take(tracker->ahead, tracker->item, process, tracker->stack))
        return 0;
    struct sym_sample whole;
    int error = 0;
    if (sample == tracker->item_sample && tracker->item->kind == QUEUED_BPF && !sample->windows) {
        error = record_decode(tracker->item->bytes, &tracker->windows, &whole);
        sample = &whole;
    }
    uint64_t began_ns = sym_now_ns();
    error = error ?: sym_unwind(process->handle, sample, tracker->stack);
    ahead_note_work(tracker->ahead, began_ns, sym_now_ns());
    return error;
}

static struct sym_sample kernel_part_of(const struct sym_sample *sample)
{
    return (struct sym_sample){sizeof *sample, sample->tid, .time_ns = sample->time_ns,
                               .kernel_chain = sample->kernel_chain,
                               .kernel_count = sample->kernel_count};
}

static int unwind(sym_tracker *tracker, const struct tracked_process *process,
                  const struct sym_event *event)
{
    const struct sym_sample *sample = event->sample;
    struct sym_sample kernel_part;
    /* After the report of an exit, the mappings that we know may not be the process's. */
    if (process->exited && processes_are_followed(&tracker->processes)) {
        kernel_part = kernel_part_of(sample);
        sample = &kernel_part;
    }
    int error = unwind_in_turn(tracker, process, sample);
    if (!error && event->gap && sample == event->sample &&
        !explain_end(&tracker->stack->locations, event))
        return SYM_ENOMEM;
    return error;
}

static int deliver(sym_tracker *tracker, struct tracked_process *process, struct thread *thread,
                   const struct sym_event *event, uint64_t time_ns)
{
    const sym_stack *stack = tracker->stack;
    char remedy[REMEDY_SIZE];
    struct sym_stack_trace trace = {
        .size = sizeof trace,
        .locations = stack->locations.items,
        .location_count = stack->locations.count,
        .pid = event->pid,
        .tid = event->tid,
        .time_ns = event->time_ns ?: event->sample->time_ns,
        .count = event->count ?: 1,
        .weight_ns = event->weight_ns,
        .weight = event->weight,
        .unit = event->unit,
        .event_name = event->event_name,
        .state = event->state,
        .remedy = explain_gaps(process, &stack->locations, remedy),
        .virtual_thread = sym_stack_virtual_thread(stack),
        .awaited_by = sym_stack_awaited_by(stack),
        .cookie = event->cookie,
        .return_slot = stack->return_slot,
        .flags = sym_trace_flags_of(stack->thread_flags),
    };
    replace_name(&thread->kernel_name, event->name);
    if (event->tid == event->pid)
        replace_name(&process->name, event->name);
    sym_process *asked = prepare_names(tracker, process, thread, event->tid);
    trace.thread = threads_name_sample(&process->threads, thread, asked, stack, time_ns);
    set_other_labels(tracker, process, thread, time_ns, &trace);
    tracker->stats.samples += trace.count;
    return tracker->options.on_stack ? tracker->options.on_stack(tracker->options.user, &trace) : 0;
}

/* Whether the process's mappings are those of the sample's moment. */
static bool is_known_at(const struct tracked_process *process, const struct sym_event *event,
                        uint64_t time_ns)
{
    return !process->stale && time_ns >= process->read_ns &&
           (!event->time_ns || event->time_ns >= process->born_ns);
}

static int lose(sym_tracker *tracker, const struct sym_event *event, int error)
{
    tracker->stats.lost += event->count ?: 1;
    return error == SYM_ENOMEM ? error : 0;
}

/* /proc may show a later program, so the stack has no label but those of the cgroup. */
static int handle_unmapped(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns)
{
    struct tracked_process stranger = {event->pid, .labels.knows_program = true, .exited = true};
    struct sym_process_options options = {
        sizeof options, event->pid,
        .flags = processes_are_live(&tracker->processes) ? SYM_PROCESS_EVENTS : SYM_PROCESS_OFFLINE,
        .arch = tracker->options.arch};
    struct sym_sample kernel_part = kernel_part_of(event->sample);
    struct thread *thread = threads_get(&stranger.threads, event->tid);
    int error = thread ? sym_process_create(tracker->processes.context, &options, &stranger.handle)
                       : SYM_ENOMEM;
    error = error ?: sym_unwind(stranger.handle, &kernel_part, tracker->stack);
    location_vector *locations = &tracker->stack->locations;
    while (!error && locations->count &&
           (locations->items[locations->count - 1].flags & SYM_LOCATION_GAP))
        locations->count--;
    if (!error &&
        !sym_vector_push(locations, (struct sym_location){event->gap, 0, SYM_LOCATION_GAP}))
        error = SYM_ENOMEM;
    error =
        error ? lose(tracker, event, error) : deliver(tracker, &stranger, thread, event, time_ns);
    tracked_process_deinit(&stranger);
    return error;
}

int tracker_handle_sample(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns)
{
    if (event->gap == SYM_REASON_NO_MAPPING)
        return handle_unmapped(tracker, event, time_ns);
    const struct sym_sample *sample = event->sample;
    struct tracked_process *process = tracker_process_of(tracker, event);
    struct thread *thread = process ? threads_get(&process->threads, event->tid) : NULL;
    if (!thread)
        return lose(tracker, event, SYM_ENOMEM);
    if (processes_are_followed(&tracker->processes) && !sample->kernel_count) {
        if (!sample->registers.known && !sample->user_count && !event->gap)
            return lose(tracker, event, 0);
        /* It runs after all: its PID was used again unseen, or it exec'd a set-user-ID program,
         * for which the kernel reports an exit. */
        if (process->exited)
            return lose(tracker, event, tracker_report_stale(tracker, event->pid));
    }
    if (!is_known_at(process, event, event->time_ns ? time_ns : UINT64_MAX))
        return lose(tracker, event, 0);
    int error = unwind(tracker, process, event);
    if (error)
        return lose(tracker, event, error);
    return deliver(tracker, process, thread, event, time_ns);
}

int tracker_label(sym_tracker *tracker, struct sym_stack_trace *trace)
{
    struct tracked_process *process = processes_find(&tracker->processes, trace->pid);
    if (!process)
        return SYM_ESRCH;
    struct thread *thread = threads_get(&process->threads, trace->tid);
    if (!thread)
        return SYM_ENOMEM;
    uint64_t now = sym_now_ns();
    sym_process *asked = prepare_names(tracker, process, thread, trace->tid);
    trace->thread = threads_name_now(&process->threads, thread, asked, now);
    set_other_labels(tracker, process, thread, now, trace);
    return 0;
}
