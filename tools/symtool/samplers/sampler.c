#include "samplers/sampler.h"

#include "cli/messages.h"
#include "samplers/tracer.h"

#include <sys/resource.h>
#include <unistd.h>

const struct sampler_type *const sampler_types[] = {&bpf_sampler, &perf_sampler, &ptrace_sampler,
                                                    NULL};

/* 0.6% longer than was asked for, so that samples drift through work that repeats at the very same
 * rate, instead of meeting the same part of it each time. */
static uint64_t period_for(int32_t frequency)
{
    return (uint64_t)(1.00618034 * SECOND_NS / frequency);
}

/* Every sampler holds descriptors for each thread. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static struct sampler *try_open(const struct sampler_type *type,
                                const struct sampler_options *options,
                                char note[SAMPLER_PROBLEM_SIZE])
{
    struct sym_text problem = sym_text_in(note, SAMPLER_PROBLEM_SIZE);
    struct sampler *sampler = calloc(1, type->size);
    if (!sampler) {
        sym_text_add(&problem, "memory ran out");
        return NULL;
    }
    *sampler = (struct sampler){type, *options, period_for(options->frequency)};
    raise_descriptor_limit();
    if (type->open(sampler, &problem))
        return sampler;
    sampler_close(sampler);
    return NULL;
}

static void stop_interpreters_if_allowed(struct sampler *sampler)
{
    char reason[SAMPLER_PROBLEM_SIZE];
    struct sym_text problem = sym_text_in(reason, sizeof reason);
    sampler->stops_interpreters = tracer_may_stop(sampler->options.pid, &problem);
    if (!sampler->stops_interpreters)
        message_info("an interpreter's frames will be marked late, as it can't be stopped: %s",
                     reason);
    else if (sampler->limitation)
        sampler->limitation = "time in the kernel isn't sampled, but for an interpreter's; for all "
                              "of it, run with sudo, or use --sampler ptrace";
}

static struct sampler *open_best(const struct sampler_options *options)
{
    char note[SAMPLER_PROBLEM_SIZE] = "", why_not_best[SAMPLER_PROBLEM_SIZE] = "";
    for (size_t i = 0; sampler_types[i]; i++) {
        struct sampler *sampler = try_open(sampler_types[i], options, i ? note : why_not_best);
        if (!sampler)
            continue;
        if (sampler->type == &perf_sampler)
            stop_interpreters_if_allowed(sampler);
        if (i)
            message_info("sampling with %s at %d Hz%s (not %s: %s)", sampler->type->name,
                         options->frequency,
                         sampler->stops_interpreters ? ", and interpreters by brief stops" : "",
                         sampler_types[0]->name, why_not_best);
        else
            message_info("sampling with %s at %d Hz", sampler->type->name, options->frequency);
        return sampler;
    }
    message_error("no sampler is allowed: %s", note);
    return NULL;
}

/* The others can neither filter in the kernel nor see a thread as it blocks. */
static struct sampler *open_only_bpf(const struct sampler_type *type,
                                     const struct sampler_options *options)
{
    const char *feature = options->wall ? "--mode wall needs" : "-a, --cgroup and --target need";
    char note[SAMPLER_PROBLEM_SIZE] = "leave out --sampler";
    struct sampler *sampler =
        !type || type == &bpf_sampler ? try_open(&bpf_sampler, options, note) : NULL;
    if (!sampler)
        message_error("%s the bpf sampler: %s", feature, note);
    else if (!type)
        message_info("sampling with bpf at %d Hz", options->frequency);
    return sampler;
}

struct sampler *sampler_open(const struct sampler_type *type, const struct sampler_options *options)
{
    if (options->wall || options->selection)
        return open_only_bpf(type, options);
    char note[SAMPLER_PROBLEM_SIZE];
    struct sampler *sampler = type ? try_open(type, options, note) : open_best(options);
    if (type && !sampler)
        message_error("can't use the %s sampler: %s", type->name, note);
    if (sampler && sampler->limitation)
        message_info("%s", sampler->limitation);
    return sampler;
}

void sampler_close(struct sampler *sampler)
{
    if (sampler && sampler->type->close)
        sampler->type->close(sampler);
    free(sampler);
}

bool sampler_check(const struct sampler_type *type, int32_t pid, char note[SAMPLER_PROBLEM_SIZE])
{
    struct sampler_options options = {.pid = pid ? pid : getpid(), .frequency = 1};
    struct sampler *sampler = try_open(type, &options, note);
    if (!sampler)
        return false;
    snprintf(note, SAMPLER_PROBLEM_SIZE, "%s", sampler->limitation ? sampler->limitation : "");
    sampler_close(sampler);
    return true;
}
