#include "commands/dump_parts.h"

struct listing {
    struct profile *profile;
    struct sample sample;
};

static int add_task(void *user, const struct sym_thread *task)
{
    struct listing *listing = user;
    if (!(task->flags & SYM_THREAD_TASK))
        return 0;
    struct sample sample = listing->sample;
    sample.origin.labels[LABEL_TASK] = task->name;
    sample.origin.labels[LABEL_AWAITED_BY] = task->awaited_by;
    return profile_add(listing->profile, &sample, task->locations, task->location_count);
}

static int add_runtime(void *user, const struct sym_runtime *runtime)
{
    struct listing *listing = user;
    return profile_add_runtime(listing->profile, listing->sample.origin.pid, runtime);
}

static int add_module(void *user, const struct sym_module *module)
{
    struct listing *listing = user;
    return profile_add_module(listing->profile, listing->sample.origin.pid, module);
}

void dump_add_listings(struct profile *profile, sym_process *process, struct sample sample)
{
    struct listing listing = {profile, sample};
    sym_process_threads(process, SYM_LIST_TASKS, add_task, &listing);
    sym_process_runtimes(process, add_runtime, &listing);
    sym_process_modules(process, SYM_LIST_MANAGED_ONLY, add_module, &listing);
}
