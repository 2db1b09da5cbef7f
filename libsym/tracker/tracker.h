/* The tracker's state, and what its files share. */
#ifndef TRACKER_TRACKER_H
#define TRACKER_TRACKER_H

#include "process/record.h"
#include "tracker/ahead.h"
#include "tracker/budget.h"
#include "tracker/perf_decoder.h"
#include "tracker/plan_requests.h"
#include "tracker/processes.h"
#include "tracker/queue.h"

/* Puts the times of a live recording on CLOCK_MONOTONIC. All zeros if they are on it already. */
struct foreign_clock {
    bool in_use;
    int64_t offset_ns;  /* the least by which a record's arrival has followed its time */
    uint64_t latest_ns; /* that was given out, so that times never run backwards */
};

/* Holds the listing of tasks to its share of the time. */
struct task_pacing {
    uint64_t tick_ns, due_ns;
    bool puts_off; /* the events of that tick */
};

struct sym_tracker {
    struct sym_tracker_options options; /* which own their strings */
    struct sym_tracker_stats stats;
    struct process_table processes;
    struct plan_requests plans;
    struct queue queue;
    struct sym_map formats;
    struct perf_decoder decoder;
    struct foreign_clock clock;
    struct budget budget;
    struct task_pacing task_pacing;
    struct guard *guard; /* these two are NULL without SYM_TRACKER_THREADS */
    struct ahead *ahead;
    /* The record that is being handled, and its sample; else NULL. */
    const struct queued *item;
    const struct sym_sample *item_sample;
    sym_stack *stack;
    window_vector windows; /* of the eBPF record in hand */
    uint64_t flushed_ns;
    uint64_t swept_ns;
    uint64_t weighed_ns; /* when the budget was last looked at */
    bool budget_due, release_due;
    bool in_turn; /* a flush or a perf record is being handled */
};

/* events.c. These return 0, SYM_ENOMEM or what a callback did. The event's own sized structs are of
 * this version. */
int tracker_handle(sym_tracker *tracker, const struct sym_event *event);
int tracker_attach(sym_tracker *tracker, int32_t pid);
/* The process of a sample or a mapping, which is adopted if it is unknown. NULL when memory ran
 * out. */
struct tracked_process *tracker_process_of(sym_tracker *tracker, const struct sym_event *event);
/* Tells `on_stale`, or else attaches it. Any pointer to a process is invalid afterwards. */
int tracker_report_stale(sym_tracker *tracker, int32_t pid);

/* A live event's time on CLOCK_MONOTONIC, or now if it has none. Offline, it is unchanged. */
uint64_t tracker_time(sym_tracker *tracker, uint64_t time_ns);

/* samples.c */
int tracker_handle_sample(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns);
int tracker_label(sym_tracker *tracker, struct sym_stack_trace *trace);

/* tasks.c */
int tracker_handle_tasks(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns);

/* upkeep.c. The first forgets what has gone, if that is due at that time. The second sees to the
 * plans and the budget, after a flush up to that time. */
void tracker_pass_time(sym_tracker *tracker, uint64_t time_ns);
void tracker_keep_up(sym_tracker *tracker, uint64_t until_ns);

#endif
