/* The arithmetic that chooses which short waits to capture. The eBPF program uses it, and so does a
 * unit test, so it calls nothing. */
#ifndef SAMPLER_BPF_THINNING_H
#define SAMPLER_BPF_THINNING_H

#include <linux/types.h>

#define THINNING_ONE (1ULL << 32)   /* one capture, in fixed point */
#define THINNING_PERIOD_NS 2000000U /* of a thread's time in short waits, for each capture */
#define THINNING_WINDOW_SHIFT 27    /* 134 ms */
#define THINNING_THREAD_ALLOWANCE (32 * THINNING_ONE) /* captures in a window */
#define THINNING_CPU_ALLOWANCE (128 * THINNING_ONE)

/* Measures the demand for captures, in short windows of time. */
struct thinning_meter {
    __u64 window, demand, previous_demand;
};

/* A thread's waits lie end to end on a line, each as long as its chance of capture. Every unit of
 * the line has one random point, and a wait is captured if it covers a point. Each wait so has
 * exactly its chance, and yet a run of waits gets its due number of captures to within two. */
struct thinning_line {
    __u32 position;
    __u32 point; /* in the present unit. Start with a random number. */
};

/* Adds to the demand, and returns the larger of the last two windows'. */
static inline __u64 thinning_demand(struct thinning_meter *meter, __u64 now_ns, __u64 more)
{
    __u64 window = now_ns >> THINNING_WINDOW_SHIFT;
    if (window != meter->window) {
        meter->previous_demand = window == meter->window + 1 ? meter->demand : 0;
        meter->demand = 0;
        meter->window = window;
    }
    meter->demand += more;
    return meter->demand > meter->previous_demand ? meter->demand : meter->previous_demand;
}

/* Whether a wait that begins now may be captured at once, to stand for itself alone. */
static inline int thinning_is_calm(struct thinning_meter *thread, struct thinning_meter *cpu,
                                   __u64 now_ns)
{
    if (thinning_demand(thread, now_ns, THINNING_ONE) > THINNING_THREAD_ALLOWANCE ||
        thinning_demand(cpu, now_ns, 0) >= THINNING_CPU_ALLOWANCE)
        return 0;
    cpu->demand += THINNING_ONE;
    return 1;
}

/* For a short wait that has just ended: how many like it a capture would stand for, or 0 to pass it
 * over. The mean of the result is 1. */
static inline __u32 thinning_draw(struct thinning_line *line, struct thinning_meter *cpu,
                                  __u64 now_ns, __u32 length_ns, __u32 random)
{
    __u64 stride = length_ns && length_ns < THINNING_PERIOD_NS ? THINNING_PERIOD_NS / length_ns : 1;
    __u64 chance = THINNING_ONE / stride;
    __u64 demand = thinning_demand(cpu, now_ns, chance);
    if (demand > THINNING_CPU_ALLOWANCE) {
        stride *= (demand - 1) / THINNING_CPU_ALLOWANCE + 1;
        chance = THINNING_ONE / stride;
    }
    if (stride == 1)
        return 1;
    __u64 end = line->position + chance;
    __u32 points = line->point >= line->position && line->point < end;
    line->position = (__u32)end;
    if (end >= THINNING_ONE) {
        line->point = random;
        points += line->point < line->position;
    }
    return points * (__u32)stride;
}

#endif
