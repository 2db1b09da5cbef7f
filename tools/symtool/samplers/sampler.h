/* The ways to take samples of live processes, and the choice between them. */
#ifndef SYMTOOL_SAMPLERS_SAMPLER_H
#define SYMTOOL_SAMPLERS_SAMPLER_H

#include "samplers/recording.h"
#include "samplers/selection.h"

#include <libsym/kit/text.h>

#define SAMPLER_PROBLEM_SIZE 400

struct sampler_options {
    const struct selection *selection; /* or NULL, for `pid` and its descendants */
    int32_t pid;
    bool before_exec; /* the process is ours, and of interest only from its exec on */
    int32_t frequency;
    bool wall; /* time off the CPU counts too */
    bool verbose;
};

/* The first member of each sampler's own struct. */
struct sampler {
    const struct sampler_type *type;
    struct sampler_options options;
    uint64_t period_ns;
    const char *limitation;  /* what this user should know that it misses, or NULL */
    bool stops_interpreters; /* perf only: for exact frames, which it can't copy */
};

struct sampler_type {
    const char *name;
    size_t size;
    uint32_t process_flags; /* for the tracker */
    /* Acquires what needs a privilege. If it can't, it describes the cause and the remedy. */
    bool (*open)(struct sampler *sampler, struct sym_text *problem);
    /* Calls recording_begin(), then pushes events until the recording ends or a push fails. Says
     * what else went wrong, and returns an exit status. */
    int (*run)(struct sampler *sampler, struct recording *recording);
    void (*close)(struct sampler *sampler); /* also after an open that failed; may be NULL */
};

extern const struct sampler_type bpf_sampler, perf_sampler, ptrace_sampler;
extern const struct sampler_type *const sampler_types[]; /* best first; ends with NULL */

/* With no `type`, opens the best that is allowed. Says which, or what is wrong and returns NULL. */
struct sampler *sampler_open(const struct sampler_type *type,
                             const struct sampler_options *options);
void sampler_close(struct sampler *sampler);

/* Whether this user may use the sampler here, on `pid` unless that is 0. `note` gets the cause and
 * the remedy if not; else what the sampler would miss, or "". Prints nothing. */
bool sampler_check(const struct sampler_type *type, int32_t pid, char note[SAMPLER_PROBLEM_SIZE]);

#endif
