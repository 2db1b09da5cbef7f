#include "sampler/perf/huge_frames.h"

#include "sampler/perf/events.h"

#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <libsym/plan.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SAVED_REGISTERS 128 /* bytes below the return address */
#define OUTER_SIZE (96U << 10)
#define SHORTEST_PAUSE_NS (10 * SYM_MILLISECOND_NS)
#define LONGEST_PAUSE_NS SYM_SECOND_NS
#define IDLE_NS (5 * SYM_SECOND_NS)

static void unwatch(struct watched_frame *frame)
{
    if (frame->is_watched) {
        close(frame->watchpoint);
        close(frame->memory);
    }
    frame->is_watched = false;
    frame->read_ns = 0;
}

/* A store traps, so the watchpoint turns itself off at the first. */
static void watch(struct watched_frame *frame, const struct sym_stack_trace *trace)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/task/%d/mem", trace->pid, trace->tid);
    frame->slot = trace->return_slot;
    frame->memory = open(path, O_RDONLY | O_CLOEXEC);
    frame->watchpoint = perf_open((struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                                           .bp_type = HW_BREAKPOINT_W,
                                                           .bp_addr = frame->slot,
                                                           .bp_len = HW_BREAKPOINT_LEN_8,
                                                           .sample_period = 1,
                                                           .disabled = 1,
                                                           .exclude_kernel = 1,
                                                           .exclude_hv = 1},
                                  trace->tid, -1);
    frame->is_watched = true;
    if (frame->memory < 0 || ioctl(frame->watchpoint, PERF_EVENT_IOC_REFRESH, 1))
        unwatch(frame);
    frame->watched_ns = sym_now_ns();
    frame->pause_ns = SYM_MIN(SYM_MAX(2 * frame->pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
}

static bool is_unwritten(const struct watched_frame *frame)
{
    uint64_t stores;
    return read(frame->watchpoint, &stores, sizeof stores) == sizeof stores && !stores;
}

static struct watched_frame *find_frame(struct huge_frames *self, int32_t tid)
{
    struct watched_frame *spare = NULL;
    for (struct watched_frame *frame = self->frames; frame < self->frames + WATCHED_FRAMES;
         frame++) {
        if (frame->tid == tid)
            return frame;
        spare = frame->tid ? spare : frame;
    }
    if (spare)
        *spare = (struct watched_frame){tid};
    return spare;
}

/* With the outer part as it is now. Returns a digest of the locations from `first` on, or 0. */
static uint64_t unwind_whole(struct huge_frames *self, const struct watched_frame *frame,
                             sym_process *process, struct sym_sample sample, size_t first)
{
    if ((!self->stack && sym_stack_create(&self->stack)) ||
        (!self->outer && !(self->outer = malloc(OUTER_SIZE))))
        return 0;
    uint64_t start = frame->slot - SAVED_REGISTERS, digest = 1;
    ssize_t length = pread(frame->memory, self->outer, OUTER_SIZE, (off_t)start);
    struct sym_window windows[] = {sample.windows[0], {start, (size_t)length, self->outer}};
    sample.windows = windows;
    sample.window_count = SYM_COUNT(windows);
    if (length <= 0 || sym_unwind(process, &sample, self->stack))
        return 0;
    size_t count;
    const struct sym_location *locations = sym_stack_locations(self->stack, &count);
    for (size_t i = first; i < count; i++)
        digest = sym_plan_mix(sym_plan_mix(digest, locations[i].value), locations[i].object);
    return digest;
}

/* The callers are read again for each sample, and must be those of the first reading. That catches
 * a store which the watchpoint can't see: the kernel's, or another thread's. */
void huge_frames_complete(struct huge_frames *self, sym_process *process,
                          const struct sym_sample *sample, struct sym_stack_trace *trace)
{
    struct watched_frame *frame = find_frame(self, trace->tid);
    if (!frame || !process || sample->window_count != 1)
        return;
    frame->seen_ns = trace->time_ns;
    if (frame->is_watched && frame->slot == trace->return_slot && is_unwritten(frame)) {
        if (trace->time_ns <= frame->watched_ns || trace->time_ns <= frame->read_ns)
            return;
        uint64_t callers = unwind_whole(self, frame, process, *sample, trace->location_count - 1);
        if (callers && frame->read_ns && callers == frame->callers) {
            trace->locations = sym_stack_locations(self->stack, &trace->location_count);
            frame->pause_ns = 0;
        } else {
            frame->callers = callers;
            frame->read_ns = sym_now_ns();
        }
    } else if (trace->time_ns >= frame->watched_ns + frame->pause_ns) {
        unwatch(frame);
        watch(frame, trace);
    }
}

void huge_frames_expire(struct huge_frames *self, uint64_t now_ns)
{
    for (struct watched_frame *frame = self->frames; frame < self->frames + WATCHED_FRAMES;
         frame++) {
        if (frame->tid && now_ns > frame->seen_ns + IDLE_NS) {
            unwatch(frame);
            frame->tid = 0;
        }
    }
}

void huge_frames_free(struct huge_frames *self)
{
    huge_frames_expire(self, UINT64_MAX);
    sym_stack_destroy(self->stack);
    free(self->outer);
}
