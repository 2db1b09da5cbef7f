#include "sampler/choice.h"

#include "sampler/targets/access.h"

#include <errno.h>

static const struct sampler_method *const methods[] = {[SYM_SAMPLER_BPF] = &bpf_method,
                                                       [SYM_SAMPLER_PERF] = &perf_method,
                                                       [SYM_SAMPLER_PTRACE] = &ptrace_method};

/* 0.6% longer than was asked for, so that samples drift through work that repeats at the very same
 * rate, instead of meeting the same part of it each time. */
static uint64_t period_for(uint32_t frequency)
{
    return (uint64_t)(1.00618034 * SYM_SECOND_NS / frequency);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sym_tracker_destroy(sampler->tracker);
    if (sampler->method->close)
        sampler->method->close(sampler);
    free(sampler);
}

struct sampler *sampler_try(uint32_t method, const struct sampler *settings,
                            struct sym_text *problem)
{
    struct sampler *sampler = calloc(1, methods[method]->size);
    if (!sampler) {
        sampler_describe_shortage(ENOMEM, problem);
        return NULL;
    }
    *sampler = *settings;
    sampler->method = methods[method];
    sampler->period_ns = period_for(settings->options.frequency);
    if (sampler->method->open(sampler, problem))
        return sampler;
    sampler_free(sampler);
    return NULL;
}

static void stop_interpreters_if_allowed(struct sampler *sampler)
{
    struct sym_problem reason;
    struct sym_text text = sym_text_in(reason.text, sizeof reason.text);
    sampler->stops_threads = access_may_stop(sampler->options.pid, &text);
    if (!sampler->stops_threads)
        sampler_log(sampler, SYM_LOG_INFO,
                    "an interpreter's frames will be marked late, as it can't be stopped: %s",
                    reason.text);
    else if (sampler->limitation)
        sampler->limitation = "time in the kernel isn't sampled, but for an interpreter's; for all "
                              "of it, run with sudo, or use the ptrace sampler";
}

static struct sampler *open_best(const struct sampler *settings, struct sym_text *problem)
{
    struct sym_problem reasons[SYM_COUNT(methods)];
    for (uint32_t method = SYM_SAMPLER_BPF; method < SYM_COUNT(methods); method++) {
        struct sym_text reason = sym_text_in(reasons[method].text, sizeof reasons->text);
        struct sampler *sampler = sampler_try(method, settings, &reason);
        if (sampler && method == SYM_SAMPLER_PERF)
            stop_interpreters_if_allowed(sampler);
        if (sampler && method != SYM_SAMPLER_BPF)
            sampler_log(sampler, SYM_LOG_INFO, "sampling with %s at %u Hz%s (not bpf: %s)",
                        sym_sampler_method_name(method), settings->options.frequency,
                        method == SYM_SAMPLER_PERF && sampler->stops_threads
                            ? ", and interpreters by brief stops"
                            : "",
                        reasons[SYM_SAMPLER_BPF].text);
        if (sampler)
            return sampler;
    }
    sym_text_printf(problem, "no sampler is allowed: %s", reasons[SYM_SAMPLER_PTRACE].text);
    return NULL;
}

/* The others can neither filter in the kernel nor see a thread as it blocks. */
static struct sampler *open_only_bpf(const struct sampler *settings, struct sym_text *problem)
{
    sym_text_printf(problem, "%s the bpf sampler: ",
                    sampler_has(settings, SYM_SAMPLER_WALL)
                        ? "wall mode needs"
                        : "the whole machine, a cgroup and a pattern need");
    if (settings->options.method <= SYM_SAMPLER_BPF)
        return sampler_try(SYM_SAMPLER_BPF, settings, problem);
    sym_text_printf(problem, "don't ask for %s", sym_sampler_method_name(settings->options.method));
    return NULL;
}

void sampler_begin_event_problem(const struct sampler *settings, struct sym_text *problem)
{
    sym_text_printf(problem, "can't record %.200s: ", settings->event->name);
}

/* perf can sample its own events, though it reads an interpreter's frames late. */
static struct sampler *open_for_event(const struct sampler *settings, struct sym_text *problem)
{
    uint32_t method = settings->options.method;
    bool perf_can = settings->event->kind == EVENT_COUNTER && !settings->selection;
    sampler_begin_event_problem(settings, problem);
    if (method == SYM_SAMPLER_PTRACE || (method == SYM_SAMPLER_PERF && !perf_can)) {
        sym_text_printf(problem, "it needs the bpf sampler; don't ask for %s",
                        sym_sampler_method_name(method));
        return NULL;
    }
    struct sampler *sampler = sampler_try(method ?: SYM_SAMPLER_BPF, settings, problem);
    struct sym_problem reason;
    struct sym_text text = sym_text_in(reason.text, sizeof reason.text);
    if (!sampler && !method && perf_can &&
        (sampler = sampler_try(SYM_SAMPLER_PERF, settings, &text)))
        sampler_log(sampler, SYM_LOG_INFO, "sampling with perf, since bpf %s", problem->chars);
    return sampler;
}

static void warn_of_throttling(const struct sampler *sampler)
{
    int limit = procfs_setting("perf_event_max_sample_rate", SYM_SAMPLER_MAX_FREQUENCY);
    if ((int)sampler->options.frequency > limit && sampler->method != &ptrace_method)
        sampler_log(sampler, SYM_LOG_WARNING,
                    "%u Hz is above kernel.perf_event_max_sample_rate, which is %d, so the kernel "
                    "will throttle sampling and times will fall short; lower the frequency",
                    sampler->options.frequency, limit);
}

struct sampler *sampler_choose(const struct sampler *settings, struct sym_text *problem)
{
    uint32_t method = settings->options.method;
    struct sampler *sampler;
    if (settings->event) {
        sampler = open_for_event(settings, problem);
    } else if (sampler_has(settings, SYM_SAMPLER_WALL) || settings->selection) {
        sampler = open_only_bpf(settings, problem);
    } else if (method) {
        sym_text_printf(problem, "can't use the %s sampler: ", sym_sampler_method_name(method));
        sampler = sampler_try(method, settings, problem);
    } else {
        sampler = open_best(settings, problem);
    }
    if (!sampler)
        return NULL;
    if (!method && sampler->method == &bpf_method && !settings->event)
        sampler_log(sampler, SYM_LOG_INFO, "sampling with bpf at %u Hz",
                    settings->options.frequency);
    if (sampler->limitation)
        sampler_log(sampler, SYM_LOG_INFO, "%s", sampler->limitation);
    warn_of_throttling(sampler);
    return sampler;
}
