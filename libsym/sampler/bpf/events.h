/* Events in the bpf sampler: joins their sources to the eBPF program, and weighs their stacks. */
#ifndef SAMPLER_BPF_EVENTS_H
#define SAMPLER_BPF_EVENTS_H

#include "sampler/bpf/loader.h"
#include "sampler/events/probes.h"

#include <libsym/record.h>

/* All zeros is a closed one, on which every function but the first does nothing. */
struct events {
    struct sampler *sampler;
    struct program *program;
    int tracepoint;      /* as tracepoint_find() gave it */
    fd_list attachments; /* of a tracepoint or a kprobe */
    struct probes probes;
    struct sym_map unfreed; /* with SYM_SAMPLER_LIVE: a block's serial number, to its trace */
    struct program_event_controls controls;
};

/* Before the program is loaded, this checks the event, and says which of the programs it needs. The
 * second attaches those. Both describe the cause and the remedy if they can't. */
bool events_open(struct events *events, struct sampler *sampler, struct program *program,
                 struct sym_text *problem);
bool events_start(struct events *events, struct sym_text *problem);
void events_close(struct events *events);

void events_enable(struct events *events, bool enabled);
/* Takes the unwound stack of one of the program's records. */
void events_take(struct events *events, const struct sym_record *record,
                 const struct sym_stack_trace *trace);
void events_note_free(struct events *events, const struct program_free *notice);
/* Call these after the tracker has taken an event, and after it has attached a process. */
void events_note_event(struct events *events, const struct sym_event *event);
void events_note_attach(struct events *events, int32_t pid);
/* Call this after each batch. */
void events_update(struct events *events, const struct program_counts *counts);
/* Emits the blocks that were not freed. Call it once the program is off and its ring is empty. */
void events_settle(struct events *events);

#endif
