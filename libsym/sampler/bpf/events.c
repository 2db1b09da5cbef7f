#include "sampler/bpf/events.h"

#include "sampler/events/kernel_probes.h"
#include "sampler/outbox.h"
#include "sampler/priority.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#define UNFREED_FOR_EACH_DOUBLING 8192
#define BLOCKS_PER_BATCH 512

static bool has_uprobes(const struct events *events)
{
    return events->probes.sampler;
}

bool events_open(struct events *events, struct sampler *sampler, struct program *program,
                 struct sym_text *problem)
{
    static const char *const handlers[] = {
        [EVENT_COUNTER] = "on_counter",       [EVENT_SYSCALL] = "on_tracepoint",
        [EVENT_TRACEPOINT] = "on_tracepoint", [EVENT_KPROBE] = "on_kprobe",
        [EVENT_UPROBE] = "on_uprobe",         [EVENT_ALLOC] = "on_allocator"};
    const struct event *event = sampler->event;
    events->sampler = sampler;
    events->program = program;
    program->handler_name = handlers[event->kind];
    if (event->kind == EVENT_SYSCALL || event->kind == EVENT_TRACEPOINT) {
        if (!(events->tracepoint = tracepoint_find(event, problem)))
            program->handler_name = event->member ? "on_raw_tracepoint" : "on_raw_call";
        return events->tracepoint >= 0;
    }
    if (event->kind == EVENT_KPROBE)
        return probe_event_type("kprobe", problem) >= 0;
    if (event->kind == EVENT_COUNTER)
        return true;
    if (!probes_open(&events->probes, sampler, problem))
        return false;
    program->attach_type = events->probes.uprobes.has_multi ? UPROBES_MULTI_ATTACH_TYPE : 0;
    return true;
}

bool events_start(struct events *events, struct sym_text *problem)
{
    if (!events->sampler)
        return true;
    const struct event *event = events->sampler->event;
    int handler = events->program->handler;
    /* Or a new process could run ahead of its probes and its capture plan. */
    if (sampler_has(events->sampler, SYM_SAMPLER_MAY_HURRY))
        priority_take_more_time();
    if (event->kind == EVENT_COUNTER)
        return true;
    if (has_uprobes(events)) {
        events->probes.entry_program = handler;
        events->probes.return_program = events->program->return_handler;
        return probes_start(&events->probes, problem);
    }
    if (!sym_vector_reserve(&events->attachments, 1))
        return sampler_describe_shortage(ENOMEM, problem);
    int fd = event->kind == EVENT_KPROBE
                 ? kprobe_attach(event, handler, problem)
                 : tracepoint_attach(event, events->tracepoint, handler, problem);
    return fd >= 0 && sym_vector_push(&events->attachments, fd);
}

void events_close(struct events *events)
{
    probes_close(&events->probes);
    for (size_t i = 0; i < events->attachments.count; i++)
        close(events->attachments.items[i]);
    sym_vector_free(&events->attachments);
    sym_map_free_with(&events->unfreed, free);
}

static void set_controls(const struct events *events)
{
    uint32_t zero = 0;
    bpf_map_update_elem(events->program->event_controls, &zero, &events->controls, BPF_ANY);
}

void events_enable(struct events *events, bool enabled)
{
    events->controls.enabled = enabled;
    if (events->sampler)
        set_controls(events);
}

void events_take(struct events *events, const struct sym_record *record,
                 const struct sym_stack_trace *unwound)
{
    struct sampler *sampler = events->sampler;
    struct sym_stack_trace trace = *unwound;
    if (record->user[PROGRAM_USER_KIND] == PROGRAM_MMAP &&
        !probes_maps_arena(&events->probes, &trace))
        return;
    event_weigh(sampler->event, record->user[PROGRAM_USER_WEIGHT], &trace);
    trace.flags |= record->user[PROGRAM_USER_DRAWN] ? SYM_TRACE_ESTIMATED : 0;
    trace.cookie = NULL;
    if (!sampler->event->is_live) {
        sampler_emit(sampler, &trace);
        return;
    }
    struct sym_stack_trace *copy = trace_copy(&trace);
    sampler->holds_locations = true;
    if (copy && sym_map_put_pointer(&events->unfreed, record->user[PROGRAM_USER_SERIAL], copy))
        return;
    free(copy);
    sampler_note(sampler, SYM_ENOMEM);
}

static void forget_block(struct events *events, uint64_t serial)
{
    free(sym_map_get_pointer(&events->unfreed, serial));
    sym_map_remove(&events->unfreed, serial);
}

void events_note_free(struct events *events, const struct program_free *notice)
{
    forget_block(events, notice->serial);
}

void events_note_event(struct events *events, const struct sym_event *event)
{
    if (has_uprobes(events))
        probes_note_event(&events->probes, event);
    /* An exec frees everything. */
    const struct sym_stack_trace *trace;
    for (size_t i = 0; event->type == SYM_EVENT_EXEC && i < events->unfreed.capacity; i++)
        while ((trace = sym_map_pointer_at(&events->unfreed, i)) && trace->pid == event->pid)
            forget_block(events, events->unfreed.slots[i].key); /* which may refill the slot */
}

void events_note_attach(struct events *events, int32_t pid)
{
    if (has_uprobes(events))
        probes_note_attach(&events->probes, pid);
}

/* The more blocks are held, the fewer are sampled, so a leak of any size fits in memory. */
void events_update(struct events *events, const struct program_counts *counts)
{
    if (!events->sampler)
        return;
    struct sampler *sampler = events->sampler;
    sampler->event_ns = counts->busy_ns;
    if (has_uprobes(events)) {
        probes_review(&events->probes);
        sampler->event_ns += probes_trap_time(&events->probes, counts->traps);
    }
    sampler->holds_locations = events->unfreed.count;
    uint32_t doublings = (uint32_t)(events->unfreed.count / UNFREED_FOR_EACH_DOUBLING);
    if (doublings != events->controls.doublings) {
        events->controls.doublings = doublings;
        set_controls(events);
    }
}

/* The program's own table decides, since the notice of a free may have found the ring full. */
void events_settle(struct events *events)
{
    struct program_block blocks[BLOCKS_PER_BATCH];
    uint64_t serials[BLOCKS_PER_BATCH];
    uint32_t position = 0;
    for (int error = !events->sampler || !events->sampler->event->is_live; !error;) {
        uint32_t count = BLOCKS_PER_BATCH;
        error = bpf_map_lookup_and_delete_batch(events->program->blocks, &position, &position,
                                                blocks, serials, &count, NULL);
        for (uint32_t i = 0; (!error || error == -ENOENT) && i < count; i++) {
            const struct sym_stack_trace *trace = sym_map_get_pointer(&events->unfreed, serials[i]);
            if (trace)
                sampler_emit(events->sampler, trace);
        }
    }
    sym_map_free_with(&events->unfreed, free);
}
