#include "machine.h"

#include <string.h>

bool machine_runs(const struct machine_process *process)
{
    bool runs = false;
    for (size_t i = 0; i < THREADS; i++)
        runs |= process->threads[i].alive;
    return runs;
}

static void start(struct machine_process *process, uint64_t born_ns, unsigned name)
{
    *process = (struct machine_process){true, born_ns, name, .threads[0] = {true, name}};
}

/* A parent that has exec'd since the fork has nothing that the child had. */
static void fork_process(struct machine *machine, const struct happening *fork)
{
    const struct machine_process *parent = &machine->processes[fork->parent];
    struct machine_process *child = &machine->processes[fork->process];
    bool inherits = parent->known && parent->born_ns <= fork->time_ns;
    unsigned name = parent->threads[fork->parent_thread].name ?: parent->name;
    start(child, fork->time_ns, inherits ? name : 0);
    if (inherits)
        memcpy(child->files, parent->files, sizeof child->files);
}

struct sighting machine_apply(struct machine *machine, const struct happening *happening)
{
    struct machine_process *process = &machine->processes[happening->process];
    struct machine_thread *thread = &process->threads[happening->thread];
    uint32_t type = happening->type;
    bool is_fork = type == SYM_EVENT_FORK && happening->parent != happening->process;
    bool is_copy = (is_fork || type == SYM_EVENT_EXEC) && happening->time_ns == process->born_ns;
    if (is_copy || happening->time_ns < process->born_ns)
        return (struct sighting){.lost = true};
    if (!process->known && type != SYM_EVENT_EXIT)
        start(process, 0, 0);

    if (is_fork) {
        fork_process(machine, happening);
    } else if (type == SYM_EVENT_FORK) {
        *thread = (struct machine_thread){true, process->threads[happening->parent_thread].name};
    } else if (type == SYM_EVENT_EXEC) {
        start(process, happening->time_ns, happening->number);
    } else if (type == SYM_EVENT_EXIT) {
        thread->alive = false;
    } else if (type == SYM_EVENT_NAME) {
        *thread = (struct machine_thread){true, happening->number};
        process->name = happening->thread ? process->name : happening->number;
    } else if (type == SYM_EVENT_MAP) {
        process->files[happening->slot] = happening->number;
    }
    return (struct sighting){false, process->name, thread->name ?: process->name,
                             process->files[happening->slot]};
}
