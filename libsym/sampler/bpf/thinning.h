/* The arithmetic that chooses which short waits and which events to capture. The eBPF program uses
 * it, and so does a unit test, so it calls nothing. */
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

/* Moves along the line by a chance below THINNING_ONE, and returns how many points it passed. */
static inline __u32 thinning_advance(struct thinning_line *line, __u64 chance, __u32 random)
{
    __u64 end = line->position + chance;
    __u32 points = line->point >= line->position && line->point < end;
    line->position = (__u32)end;
    if (end >= THINNING_ONE) {
        line->point = random;
        points += line->point < line->position;
    }
    return points;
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
    return stride == 1 ? 1 : thinning_advance(line, chance, random) * (__u32)stride;
}

/* ---- Events ---------------------------------------------------------------------------------- */

#define THINNING_MOST_STRIDE 0x7fffffffULL
#define THINNING_FIRST_ALLOWANCE 4096 /* captures on one CPU in a window */
#define THINNING_LAST_ALLOWANCE 128
#define THINNING_HALVING 8192            /* captures after which the allowance has halved */
#define THINNING_USUAL_REFILL (4U << 20) /* bytes, at most */

/* One CPU's events. All zeros is the start. */
struct thinning_pace {
    struct thinning_meter meter, refills;
    __u64 stride, captures;
    __u64 clock_ns; /* for a caller that keeps a time of its own */
};

/* A runtime refills its threads' buffers so seldom that traps and captures together can be kept to
 * about 2% of a CPU. A capture costs as much as two traps. The first captures are not held back,
 * since they cost some milliseconds in all, and a short recording has no others. */
static inline __u64 thinning_refill_allowance(struct thinning_pace *pace, __u64 now_ns)
{
    const __u64 most = 640, least = 192, first = 4096;
    __u64 spent = thinning_demand(&pace->refills, now_ns, 1) / 2;
    if (pace->captures < first)
        return THINNING_FIRST_ALLOWANCE;
    return spent < most - least ? most - spent : least;
}

/* The stride, of `least` or more, that keeps this CPU's captures within their allowance. That falls
 * as captures add up, so that a short recording is precise and a long one is cheap. An amount above
 * the stride is one capture however large it is, so it adds no more to the demand. */
static inline __u64 thinning_stride(struct thinning_pace *pace, __u64 now_ns, __u64 amount,
                                    __u64 least, int is_refill)
{
    __u64 allowance =
        (__u64)THINNING_FIRST_ALLOWANCE * THINNING_HALVING / (THINNING_HALVING + pace->captures);
    __u64 most = pace->stride > least ? pace->stride : least;
    allowance = allowance > THINNING_LAST_ALLOWANCE ? allowance : THINNING_LAST_ALLOWANCE;
    if (is_refill) {
        __u64 room = thinning_refill_allowance(pace, now_ns);
        allowance = room < allowance ? room : allowance;
        most = most > THINNING_USUAL_REFILL ? most : THINNING_USUAL_REFILL;
    }
    __u64 stride = thinning_demand(&pace->meter, now_ns, amount < most ? amount : most) / allowance;
    stride = stride > least ? stride : least;
    return pace->stride = stride < THINNING_MOST_STRIDE ? stride : THINNING_MOST_STRIDE;
}

/* For an amount below the stride: what its capture would weigh, or 0 to pass it over. The mean of
 * the result is the amount. The chance is rounded up, so that N events complete a stride of N. */
static inline __u64 thinning_weigh(struct thinning_line *line, __u64 amount, __u64 stride,
                                   __u32 random)
{
    return thinning_advance(line, (amount * THINNING_ONE + stride - 1) / stride, random) * stride;
}

#endif
