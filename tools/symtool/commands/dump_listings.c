#include "commands/dump_parts.h"

#include <stdio.h>

#define HOLDER_SIZE 320

struct facts {
    const char *virtual_thread, *waits_for, *held_by;
    bool deadlocked;
};

/* Threads may share a name, so the holder's ID follows it. */
static struct facts facts_of(const struct sym_thread *thread, char holder[static HOLDER_SIZE])
{
    struct facts facts = {thread->virtual_thread, thread->waits_for, thread->held_by,
                          thread->flags & SYM_THREAD_DEADLOCKED};
    if (thread->held_by && thread->holder_tid) {
        snprintf(holder, HOLDER_SIZE, "%.300s (%d)", thread->held_by, thread->holder_tid);
        facts.held_by = holder;
    }
    return facts;
}

static void label_facts(const struct facts *facts, struct origin *origin)
{
    origin->labels[LABEL_VIRTUAL_THREAD] = facts->virtual_thread;
    origin->labels[LABEL_WAITS_FOR] = facts->waits_for;
    origin->labels[LABEL_HELD_BY] = facts->held_by;
    origin->flags |= facts->deadlocked ? ORIGIN_DEADLOCKED : 0;
}

bool dump_note_facts(struct thread_facts *all, const struct sym_thread *thread)
{
    if (!thread->virtual_thread && !thread->waits_for)
        return true;
    char holder[HOLDER_SIZE];
    struct facts *facts = sym_arena_alloc(&all->arena, sizeof *facts);
    if (!facts)
        return false;
    *facts = facts_of(thread, holder);
    const char **strings[] = {&facts->virtual_thread, &facts->waits_for, &facts->held_by};
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        if (*strings[i] && !(*strings[i] = sym_arena_string(&all->arena, *strings[i])))
            return false;
    return sym_map_put_pointer(&all->by_tid, (uint64_t)thread->tid, facts);
}

static bool is_same(const char *a, const char *b)
{
    return a && b && !strcmp(a, b);
}

static int confirm_thread(void *user, const struct sym_thread *thread)
{
    struct facts *facts = sym_map_get_pointer(user, (uint64_t)thread->tid);
    if (!facts)
        return 0;
    char holder[HOLDER_SIZE];
    struct facts now = facts_of(thread, holder);
    if (!is_same(facts->virtual_thread, now.virtual_thread))
        facts->virtual_thread = NULL;
    if (!is_same(facts->waits_for, now.waits_for))
        facts->waits_for = NULL;
    if (!facts->waits_for || !is_same(facts->held_by, now.held_by))
        facts->held_by = NULL;
    facts->deadlocked &= now.deadlocked && facts->held_by;
    return 0;
}

void dump_confirm_facts(struct thread_facts *facts, sym_process *process)
{
    if (facts->by_tid.count &&
        sym_process_threads(process, SYM_LIST_LOCKS, confirm_thread, &facts->by_tid))
        sym_map_free(&facts->by_tid);
}

void dump_label_facts(const struct thread_facts *all, struct origin *origin)
{
    const struct facts *facts = sym_map_get_pointer(&all->by_tid, (uint64_t)origin->tid);
    if (facts)
        label_facts(facts, origin);
}

void dump_free_facts(struct thread_facts *facts)
{
    sym_map_free(&facts->by_tid);
    sym_arena_free(&facts->arena);
}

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
    char holder[HOLDER_SIZE];
    struct facts facts = facts_of(task, holder);
    label_facts(&facts, &sample.origin);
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

void dump_add_listings(struct profile *profile, sym_process *process, struct sample sample,
                       uint32_t flags)
{
    struct listing listing = {profile, sample};
    sym_process_threads(process, SYM_LIST_TASKS | (flags ? flags | SYM_LIST_LOCKS : 0), add_task,
                        &listing);
    sym_process_runtimes(process, add_runtime, &listing);
    sym_process_modules(process, SYM_LIST_MANAGED_ONLY, add_module, &listing);
}
