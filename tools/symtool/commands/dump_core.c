#include "cli/messages.h"
#include "commands/dump_parts.h"
#include "cores/core.h"

#include <libsym/kit/map.h>

/* A core has no names for its threads, but a runtime in it may. */
struct names {
    struct sym_map by_tid;
    struct sym_arena text;
    struct thread_facts facts;
};

static int note_name(void *user, const struct sym_thread *thread)
{
    struct names *names = user;
    if (!dump_note_facts(&names->facts, thread))
        return SYM_ENOMEM;
    if (!thread->name)
        return 0;
    const char *copy = sym_arena_string(&names->text, thread->name);
    return copy && sym_map_put_pointer(&names->by_tid, (uint64_t)thread->tid, copy) ? 0
                                                                                    : SYM_ENOMEM;
}

static int add_thread(const struct core *core, const struct sym_sample *thread,
                      struct sample sample, sym_stack *stack, struct profile *profile)
{
    int error = sym_unwind(core->process, thread, stack);
    if (error)
        return error;
    if (!sample.origin.labels[LABEL_THREAD])
        sample.origin.labels[LABEL_THREAD] = sym_stack_thread_name(stack);
    sample.origin.labels[LABEL_AWAITED_BY] = sym_stack_awaited_by(stack);
    if (sym_stack_thread_flags(stack) & SYM_THREAD_HOLDS_LOCK)
        sample.origin.flags |= ORIGIN_HOLDS_LOCK;
    size_t count;
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    profile_add(profile, &sample, locations, count); /* the profile reports a failure */
    return 0;
}

static int add_everything(const struct core *core, uint32_t list_flags, struct profile *profile)
{
    struct sample process = {.origin.pid = core->pid, .origin.labels[LABEL_PROCESS] = core->name};
    struct names names = {0};
    sym_stack *stack;
    int error = sym_stack_create(&stack);
    if (!error)
        error = sym_process_threads(core->process, SYM_LIST_LOCKS, note_name, &names);
    for (size_t i = 0; !error && i < core->threads.count; i++) {
        const struct sym_sample *thread = &core->threads.items[i];
        struct sample sample = process;
        sample.origin.labels[LABEL_THREAD] =
            sym_map_get_pointer(&names.by_tid, (uint64_t)thread->tid);
        sample.origin.tid = thread->tid;
        dump_label_facts(&names.facts, &sample.origin);
        error = add_thread(core, thread, sample, stack, profile);
    }
    if (!error)
        dump_add_listings(profile, core->process, process, list_flags);
    dump_free_facts(&names.facts);
    sym_map_free(&names.by_tid);
    sym_arena_free(&names.text);
    sym_stack_destroy(stack);
    return error ? message_error("can't read %s: %s", core->path, sym_strerror(error)) : STATUS_OK;
}

int dump_core(const char *path, const char *program, const char *sysroot, uint32_t list_flags,
              sym_context *context, struct profile *profile)
{
    struct core core;
    int status = core_open(&core, path);
    if (!status)
        status = core_attach(&core, context, sysroot, program);
    if (!status && core.signal)
        message_info("thread %d got signal %d (%s)", core.threads.items[0].tid, core.signal,
                     strsignal(core.signal));
    if (!status)
        status = add_everything(&core, list_flags, profile);
    if (status)
        profile_discard(profile);
    else
        status = profile_finish(profile);
    core_close(&core);
    return status;
}
